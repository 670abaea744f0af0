//! Cursors that say what is innermost on a thread as time moves forward.
//!
//! The innermost interval is the last begun of those open. So one that ends before a later one
//! does can never be innermost again, and dropping it keeps the stack nested even where intervals
//! overlap without nesting.

use nvtx_trace::list::{Iter, Row};
use nvtx_trace::{List, Payload, Range, Thread};

use super::paths::{PathId, Paths, Position};

/// The rows of a list that have not yet begun.
struct Upcoming<'a, T: Row> {
    rows: Iter<'a, T>,
    /// The index of the first of them.
    index: u64,
    /// When it begins, once that is known. Most questions are answered from this alone.
    next_start: u64,
}

impl<'a, T: Row> Upcoming<'a, T> {
    fn new(list: &'a List<T>) -> Self {
        Self { rows: list.iter(), index: 0, next_start: 0 }
    }

    /// The next row that is open at `time`, with its index. If there is none, lowers `until` to when one may be.
    #[inline(always)]
    fn open_at(&mut self, time: u64, until: &mut u64) -> Option<(u64, &T)> {
        while self.next_start <= time {
            let Some(interval) = self.rows.peek().map(T::interval) else {
                self.next_start = u64::MAX;
                break;
            };
            self.next_start = interval.start;
            if interval.start <= time {
                self.index += 1;
                if interval.end > time {
                    return Some((self.index - 1, &self.rows.next_slice(1)[0]));
                }
                self.rows.next();
            }
        }
        *until = self.next_start.min(*until);
        None
    }
}

/// Over CUDA calls or overhead records.
pub(crate) struct InnermostCursor<'a, T: Row> {
    upcoming: Upcoming<'a, T>,
    open: Vec<(u64, T)>,
}

impl<'a, T: Row> InnermostCursor<'a, T> {
    pub(crate) fn new(list: &'a List<T>) -> Self {
        Self { upcoming: Upcoming::new(list), open: Vec::new() }
    }

    /// The innermost row at `time`, with its index in the list. Lowers `until` to when that may next change.
    #[inline]
    pub(crate) fn at(&mut self, time: u64, until: &mut u64) -> Option<&(u64, T)> {
        while let Some((index, row)) = self.upcoming.open_at(time, until) {
            while self.open.pop_if(|(_, open)| open.interval().end <= row.interval().end).is_some() {}
            self.open.push((index, *row));
        }
        while self.open.pop_if(|(_, open)| open.interval().end <= time).is_some() {}
        self.open.last().inspect(|(_, open)| *until = open.interval().end.min(*until))
    }
}

/// A range that is open.
#[derive(Clone, Copy)]
pub(crate) struct OpenRange {
    pub end: u64,
    pub position: Position,
    /// For a push/pop range of the allocator or GC hook: its index on the thread, and the bytes that it handled.
    pub hook_bytes: Option<(u64, u64)>,
}

/// Over one of a thread's two lists of ranges.
struct RangeStack<'a> {
    upcoming: Upcoming<'a, Range>,
    /// They are push/pop ranges. Start/end ranges do not nest.
    nests: bool,
    open: Vec<OpenRange>,
}

impl RangeStack<'_> {
    #[inline]
    fn at(&mut self, time: u64, until: &mut u64, paths: &mut Paths) -> Option<&OpenRange> {
        while let Some((index, range)) = self.upcoming.open_at(time, until) {
            // A start/end range with a task spans a future's life, and is never blamed.
            if !self.nests && range.task != 0 {
                continue;
            }
            while self.open.pop_if(|open| open.end < range.end).is_some() {}
            let parent =
                self.open.last().filter(|_| self.nests).map_or(PathId::ROOT, |open| open.position.path);
            let bytes = match range.payload {
                Some(Payload::Unsigned(bytes)) => Some(bytes),
                Some(Payload::Signed(bytes)) => Some(bytes.unsigned_abs()),
                _ => None,
            };
            let bytes =
                bytes.filter(|_| self.nests && paths.sites.hook(paths.sites.of(range.label)).is_some());
            let position = paths.enter(parent, range.label);
            self.open.push(OpenRange {
                end: range.end,
                position,
                hook_bytes: bytes.map(|bytes| (index, bytes)),
            });
        }
        while self.open.pop_if(|open| open.end <= time).is_some() {}
        self.open.last().inspect(|open| *until = open.end.min(*until))
    }
}

/// Over push/pop ranges and, where none is open, start/end ranges.
pub(crate) struct RangeCursor<'a> {
    ranges: RangeStack<'a>,
    spans: RangeStack<'a>,
}

impl<'a> RangeCursor<'a> {
    pub(crate) fn new(thread: &'a Thread) -> Self {
        let stack = |list, nests| RangeStack { upcoming: Upcoming::new(list), nests, open: Vec::new() };
        Self { ranges: stack(&thread.ranges, true), spans: stack(&thread.spans, false) }
    }

    /// The innermost range at `time`. Lowers `until` to when that may next change.
    #[inline]
    pub(crate) fn at(&mut self, time: u64, until: &mut u64, paths: &mut Paths) -> Option<&OpenRange> {
        self.ranges.at(time, until, paths).or_else(|| self.spans.at(time, until, paths))
    }

    #[inline]
    pub(crate) fn position_at(&mut self, time: u64, paths: &mut Paths) -> Position {
        self.at(time, &mut 0, paths).map(|open| open.position).unwrap_or_default()
    }
}
