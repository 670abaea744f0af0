//! Pairs one stream's pushes with its pops, in constant time each and in bounded memory.
//!
//! A range is whole only when it is popped, but is listed by when it was pushed. So the latest ranges
//! wait in a window, in which nearly all of them close. Those that outlast it are listed apart, and the
//! two lists, each in order, are merged at the end.

use std::cmp::Reverse;
use std::{iter, mem};

use super::spans::End;
use crate::FastMap;
use crate::ids::{Id, Str};
use crate::intern::Strings;
use crate::interval::Interval;
use crate::list::{List, Row, RowReader, RowWriter};
use crate::model::Range;

/// How many ranges wait to be closed before they are listed.
const WINDOW: usize = 1024;

crate::ids! {
    /// One domain's stack of open ranges.
    pub(super) struct DomainStack;
}

/// The push/pop ranges of one stream. A range's *ordinal* is the number of pushes before its own.
#[derive(Default)]
pub(super) struct Nesting {
    domains: FastMap<Str, DomainStack>,
    /// For each domain, the ordinals of its open ranges, outermost first.
    stacks: Vec<Vec<u64>>,
    /// The latest ranges, by ordinal from `window_start`. Those that are open are marked `cut_short`.
    window: Vec<Range>,
    window_start: u64,
    /// The ranges that closed inside the window.
    short: List<Range>,
    /// The ranges that outlasted the window: by ordinal while they are open, and then in a list.
    long_open: FastMap<u64, Range>,
    long: List<LongRange>,
}

impl Nesting {
    pub(super) fn stack_of(&mut self, domain: Str) -> DomainStack {
        *self.domains.entry(domain).or_insert_with(|| {
            self.stacks.push(Vec::new());
            DomainStack::new(self.stacks.len() - 1)
        })
    }

    /// Opens a range. Its end is ignored.
    #[inline(always)]
    pub(super) fn push(&mut self, stack: DomainStack, range: Range) {
        if self.window.len() == WINDOW {
            self.empty_window();
        }
        self.stacks[stack].push(self.window_start + self.window.len() as u64);
        self.window.push(Range { cut_short: true, ..range });
    }

    /// Closes the domain's innermost range, and says whether there was one.
    #[inline(always)]
    pub(super) fn pop(&mut self, stack: DomainStack, end: End, strings: &mut Strings) -> bool {
        let Some(ordinal) = self.stacks[stack].pop() else { return false };
        match ordinal.checked_sub(self.window_start) {
            Some(index) => close(&mut self.window[index as usize], end, strings),
            None => self.close_long(ordinal, end, strings),
        }
        true
    }

    /// Cuts every open range short at `end`, and returns how many there were.
    pub(super) fn cut_open_ranges(&mut self, end: u64) -> u64 {
        if self.stacks.iter().all(Vec::is_empty) {
            return 0;
        }
        self.empty_window();
        self.stacks.iter_mut().for_each(Vec::clear);
        let mut open: Vec<_> = mem::take(&mut self.long_open).into_iter().collect();
        open.sort_unstable_by_key(|&(ordinal, _)| ordinal);
        for &(ordinal, range) in &open {
            self.long.push(LongRange { range: Range { end: end.max(range.start), ..range }, ordinal });
        }
        open.len() as u64
    }

    /// Adds the closed ranges to `list`, each after `convert`. Of two with the same times, the
    /// outer comes first.
    pub(super) fn move_into(mut self, list: &mut List<Range>, mut convert: impl FnMut(&mut Range)) {
        self.empty_window();
        self.long.finish();
        let mut long = self.long.iter().map(|long| long.range).peekable();
        self.short.consume(|ranges| {
            let Some(last) = ranges.last().map(Range::key) else { return };
            let among_them = iter::from_fn(|| long.next_if(|long| long.key() <= last)).collect();
            insert_in_order(ranges, among_them);
            ranges.iter_mut().for_each(&mut convert);
            list.extend_from_slice(ranges);
        });
        for mut range in long {
            convert(&mut range);
            list.push(range);
        }
    }

    #[inline(never)]
    fn close_long(&mut self, ordinal: u64, end: End, strings: &mut Strings) {
        if let Some(mut range) = self.long_open.remove(&ordinal) {
            close(&mut range, end, strings);
            self.long.push(LongRange { range, ordinal });
        }
    }

    #[inline(never)]
    fn empty_window(&mut self) {
        self.window.retain(|range| {
            if range.cut_short {
                self.long_open.insert(self.window_start, *range);
            }
            self.window_start += 1;
            !range.cut_short
        });
        self.short.extend_from_slice(&self.window);
        self.window.clear();
    }
}

#[inline(always)]
fn close(range: &mut Range, end: End, strings: &mut Strings) {
    (range.end, range.cut_short) = (end.time, false);
    end.add_payload(range, strings);
}

/// Merges `outer` into `ranges`, each of which is in order of start. In a tie, one of `outer` comes first.
fn insert_in_order(ranges: &mut Vec<Range>, outer: Vec<Range>) {
    let Some(first) = outer.first() else { return };
    let place = ranges.partition_point(|range| range.start < first.start);
    ranges.splice(place..place, outer);
    ranges[place..].sort_by_key(Range::key);
}

/// Long ranges are listed as they close, inner first, so it takes their ordinals to break ties.
#[derive(Clone, Copy, Debug)]
struct LongRange {
    range: Range,
    ordinal: u64,
}

impl Row for LongRange {
    type Key = ((u64, Reverse<u64>), u64);

    fn key(&self) -> Self::Key {
        (self.range.key(), self.ordinal)
    }

    fn interval(&self) -> Interval {
        self.range.interval()
    }

    fn write(&self, out: &mut RowWriter) {
        self.range.write(out);
        out.serial::<0>(self.ordinal);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { range: Range::read(input)?, ordinal: input.serial::<0>()? })
    }
}
