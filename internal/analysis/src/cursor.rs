//! Cursors that say what is innermost on a thread as time moves forward.
//!
//! The innermost interval is the last begun of those open. So one that ends before a later one
//! does can never be innermost again, and dropping it keeps the stack nested even where intervals
//! overlap without nesting.

use nvtx_trace::{Call, Ranges, Thread};

use super::paths::{Path, Paths};

/// Over API calls or overhead records.
pub(super) struct CallCursor<'a> {
    calls: &'a [Call],
    next: usize,
    open: Vec<usize>,
}

impl<'a> CallCursor<'a> {
    pub(super) fn new(calls: &'a [Call]) -> Self {
        Self { calls, next: 0, open: Vec::new() }
    }

    /// The index of the innermost call at `time`. Lowers `until` to when that may next change.
    pub(super) fn at(&mut self, time: u64, until: &mut u64) -> Option<usize> {
        while let Some(call) = self.calls.get(self.next) {
            if call.start > time {
                *until = call.start.min(*until);
                break;
            }
            if call.end > time {
                self.open.push(self.next);
            }
            self.next += 1;
        }
        while self.open.pop_if(|&mut index| self.calls[index].end <= time).is_some() {}
        self.open.last().copied().inspect(|&index| *until = self.calls[index].end.min(*until))
    }
}

/// A range that is open.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub end: u64,
    pub path: Path,
    /// Its index among the thread's push/pop ranges, if it is one.
    pub pushed: Option<usize>,
}

struct Nest<'a> {
    ranges: &'a Ranges,
    pushed: bool,
    next: usize,
    open: Vec<Open>,
}

impl Nest<'_> {
    fn at(&mut self, time: u64, until: &mut u64, paths: &mut Paths) -> Option<Open> {
        while self.next < self.ranges.len() {
            let range = self.ranges.get(self.next);
            if range.start > time {
                *until = range.start.min(*until);
                break;
            }
            // A start/end range with a task spans a future's life, and is never blamed.
            if range.end > time && (self.pushed || range.task == 0) {
                while self.open.pop_if(|open| open.end < range.end).is_some() {}
                let parent = self.open.last().filter(|_| self.pushed).map_or(Path::ROOT, |open| open.path);
                let path = paths.child(parent, range.label);
                self.open.push(Open { end: range.end, path, pushed: self.pushed.then_some(self.next) });
            }
            self.next += 1;
        }
        while self.open.pop_if(|open| open.end <= time).is_some() {}
        self.open.last().copied().inspect(|open| *until = open.end.min(*until))
    }
}

/// Over push/pop ranges and, where none is open, start/end ranges.
pub(super) struct RangeCursor<'a>([Nest<'a>; 2]);

impl<'a> RangeCursor<'a> {
    pub(super) fn new(thread: &'a Thread) -> Self {
        let nest = |ranges, pushed| Nest { ranges, pushed, next: 0, open: Vec::new() };
        Self([nest(&thread.ranges, true), nest(&thread.spans, false)])
    }

    /// The innermost range at `time`. Lowers `until` to when that may next change.
    pub(super) fn at(&mut self, time: u64, until: &mut u64, paths: &mut Paths) -> Option<Open> {
        self.0.iter_mut().find_map(|nest| nest.at(time, until, paths))
    }

    pub(super) fn path_at(&mut self, time: u64, paths: &mut Paths) -> Path {
        self.at(time, &mut 0, paths).map_or(Path::ROOT, |open| open.path)
    }
}
