//! What a table must say about adding up.

use std::cmp::Ordering;

use crate::events::Events;
use crate::memory::Memory;
use crate::ranges::RangeSums;

/// What the rows of a table are made from.
pub(crate) struct TableInput<'a> {
    pub events: &'a Events,
    pub ranges: &'a RangeSums,
    pub memory: &'a Memory,
}

/// The row of a table.
pub(crate) trait Totals: Sized {
    /// The merged rows of one capture.
    fn add_up(input: &TableInput) -> Vec<Self>;

    /// Makes one row of those that are about the same thing, whether they come from threads, ranks or
    /// anything else. A table of things that never recur, such as threads, leaves this out.
    fn merge(_rows: &mut Vec<Self>) {}

    /// Works out what follows from the sums, and puts the rows in order.
    fn finish(_rows: &mut [Self], _has_gpu: bool) {}

    /// Takes out the figures that depend on when the GPU was idle, as rows that can be merged back.
    /// Inputs that share a GPU get these from their joint analysis instead.
    fn take_idle_figures(_rows: &mut Vec<Self>) -> Vec<Self> {
        Vec::new()
    }
}

/// Sorts rows by `identity`, and has `add` move each into the first of those that it is equal to.
pub(super) fn merge_by<R: Default>(
    rows: &mut Vec<R>,
    identity: impl Fn(&R, &R) -> Ordering,
    add: impl Fn(&mut R, R),
) {
    rows.sort_by(&identity);
    rows.dedup_by(|row, sum| {
        let is_same = identity(row, sum).is_eq();
        if is_same {
            add(sum, std::mem::take(row));
        }
        is_same
    });
}

/// Adds names to a list that is sorted and has no repeats.
pub(super) fn merge_names(sum: &mut Vec<String>, names: Vec<String>) {
    sum.extend(names);
    sum.sort_unstable();
    sum.dedup();
}
