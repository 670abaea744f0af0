//! Restores what a trace leaves unsaid: whose work is whose, and on which thread some things happened.

use std::collections::BTreeSet;
use std::mem;

use nvtx_trace::FastMap;

use super::trace::{Lane, Record};
use crate::import::builder::Builder;

/// Moves calls and overhead to the threads that they belong to, and returns the lanes that gained some.
/// Each lane's lists must be in time order.
pub(super) fn rehome(lanes: &mut [Lane], builder: &mut Builder) -> BTreeSet<usize> {
    let mut changed = rehome_calls(lanes);
    changed.extend(rehome_overhead(lanes, builder));
    changed
}

/// Old releases number a thread one way for its operators and another for its CUDA calls. A call
/// names the operator that made it, which gives the thread away.
fn rehome_calls(lanes: &mut [Lane]) -> BTreeSet<usize> {
    let is_stray = |lane: &Lane| lane.ranges.is_empty() && !lane.calls.is_empty();
    let mut changed = BTreeSet::new();
    if !lanes.iter().any(is_stray) {
        return changed;
    }
    let mut operators = FastMap::default();
    for (index, lane) in lanes.iter().enumerate() {
        let numbered = lane.ranges.iter().filter(|range| range.operator != 0);
        operators.extend(numbered.map(|range| ((lane.pid, range.operator), (index, range.start, range.end))));
    }
    for stray in 0..lanes.len() {
        let home = lanes[stray].calls.iter().find_map(|call| {
            let &(home, start, end) = operators.get(&(lanes[stray].pid, call.operator))?;
            (start <= call.start && call.end <= end).then_some(home)
        });
        if let Some(home) = home.filter(|_| is_stray(&lanes[stray])) {
            let calls = mem::take(&mut lanes[stray].calls);
            lanes[home].calls.extend(calls);
            changed.insert(home);
        }
    }
    changed.iter().for_each(|&home| lanes[home].calls.sort_by_key(|call| call.start));
    changed
}

/// Overhead is written on a row of its own. It belongs to the thread whose call encloses it.
fn rehome_overhead(lanes: &mut [Lane], builder: &mut Builder) -> BTreeSet<usize> {
    let rows = lanes.iter_mut().filter(|lane| lane.calls.is_empty() && lane.ranges.is_empty());
    let mut loose: Vec<Record> = rows.flat_map(|lane| mem::take(&mut lane.overhead)).collect();
    let mut changed = BTreeSet::new();
    if loose.is_empty() {
        return changed;
    }
    loose.sort_by_key(|overhead| overhead.start);
    let calls =
        lanes.iter().enumerate().flat_map(|(index, lane)| lane.calls.iter().map(move |call| (call, index)));
    let mut calls: Vec<_> = calls.map(|(call, index)| (call.start, call.end, index)).collect();
    calls.sort();
    let mut calls = calls.into_iter().peekable();
    // The calls begun so far, the latest last. One that ends too soon for this record is of no use to the next.
    let mut begun = Vec::new();
    for overhead in loose {
        begun.extend(std::iter::from_fn(|| calls.next_if(|call| call.0 <= overhead.start)));
        while begun.pop_if(|call| call.1 < overhead.start).is_some() {}
        match begun.last() {
            Some(&(_, end, home)) if overhead.end <= end => {
                lanes[home].overhead.push(overhead);
                changed.insert(home);
            }
            _ => builder
                .count("Overhead records left out because no CUDA call encloses them to tell their thread"),
        }
    }
    changed
}

/// Finds the process that submitted a piece of work. Only a merged trace has several.
pub(super) struct Owners {
    first: i64,
    /// With several processes: the correlation id, operator, start and pid of every call, in that order.
    calls: Vec<(u32, u32, i64, i64)>,
}

impl Owners {
    pub(super) fn new(lanes: &[Lane]) -> Self {
        let callers = || lanes.iter().filter(|lane| !lane.calls.is_empty());
        let first = callers()
            .chain(lanes.iter().filter(|lane| !lane.ranges.is_empty()))
            .next()
            .map_or(0, |lane| lane.pid);
        let mut calls = Vec::new();
        if callers().any(|lane| lane.pid != first) {
            for lane in callers() {
                calls.extend(
                    lane.calls.iter().map(|call| (call.correlation, call.operator, call.start, lane.pid)),
                );
            }
            calls.sort_unstable();
        }
        Self { first, calls }
    }

    /// The pid. Every process counts its correlation ids from 1, so the operator and then time break a tie.
    pub(super) fn of(&self, work: &Record, builder: &mut Builder) -> i64 {
        let same_id = equal_range(&self.calls, |call| call.0, work.correlation);
        let same_operator = equal_range(same_id, |call| call.1, work.operator);
        let candidates = if same_operator.is_empty() { same_id } else { same_operator };
        let earlier = &candidates[..candidates.partition_point(|call| call.2 <= work.start)];
        if let [.., other, latest] = earlier
            && other.3 != latest.3
        {
            builder.count(
                "Pieces of work that several processes could have submitted, given to the latest to call",
            );
        }
        earlier.last().or(candidates.first()).map_or(self.first, |call| call.3)
    }
}

fn equal_range<T>(sorted: &[T], key: impl Fn(&T) -> u32, wanted: u32) -> &[T] {
    &sorted[sorted.partition_point(|item| key(item) < wanted)
        ..sorted.partition_point(|item| key(item) <= wanted)]
}
