//! Finds the calls of a budget's range, and tells which of them are the test's.

use std::collections::BTreeSet;

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, EventKind, FastMap, Id, Interval, Name, Range, Thread, ThreadId, enumerate};

use super::{Budget, Threads, Unknown};
use crate::narrow::{FilterError, labels_named};

/// The function from which Rust's test harness calls each test.
const HARNESS: &str = "test::__rust_begin_short_backtrace";

/// A push/pop range, a start/end range, or a future with all its polls.
#[derive(Clone, Copy, Debug)]
pub(super) struct RangeCall {
    /// From its first instant to its last.
    pub life: Interval,
    /// The thread that it began on.
    pub thread: ThreadId,
    /// It is known to be the test's.
    pub is_ours: bool,
    pub is_warm_up: bool,
    pub is_cut_short: bool,
}

/// A time in which one thread is in a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stay {
    pub time: Interval,
    pub thread: ThreadId,
    /// An index into [`RangeCalls::calls`].
    pub call: usize,
}

pub(super) struct RangeCalls {
    /// In the order of their starts.
    pub calls: Vec<RangeCall>,
    /// In the order of their starts.
    pub stays: Vec<Stay>,
    /// The checking thread, if it recorded anything.
    pub home: Option<ThreadId>,
    /// For each thread, whether it is known to run another test.
    pub is_another_test: Vec<bool>,
}

impl RangeCalls {
    /// Fails unless there is a call to judge.
    pub(super) fn new(capture: &Capture, budget: &Budget, tid: u64) -> Result<Self, Unknown> {
        let home = enumerate(&capture.threads).find(|(_, thread)| thread.tid == tid).map(|(id, _)| id);
        let is_another_test =
            capture.threads.iter().map(|thread| thread.tid != tid && runs_a_test(capture, thread)).collect();
        let mut found = Self { calls: Vec::new(), stays: Vec::new(), home, is_another_test };
        let mut ran_elsewhere = false;
        for fits in labels_named(capture, &budget.range) {
            found.gather(capture, &fits, budget.threads);
            if found.calls.iter().any(|call| call.is_ours) {
                return found.skip_warm_up(budget.warm_up);
            }
            ran_elsewhere |= !found.calls.is_empty();
        }
        Err(if ran_elsewhere {
            Unknown::RanElsewhere
        } else {
            Unknown::NeverRan { present: found.names_present(capture) }
        })
    }

    /// The test's calls after its warm-up.
    pub(super) fn judged(&self) -> impl Iterator<Item = &RangeCall> {
        self.calls.iter().filter(|call| call.is_ours && !call.is_warm_up)
    }

    fn threads<'a>(&self, capture: &'a Capture) -> impl Iterator<Item = (ThreadId, &'a Thread)> {
        enumerate::<ThreadId, _>(&capture.threads).filter(|&(id, _)| !self.is_another_test[id])
    }

    /// `fits` says for each label whether it is the range's.
    fn gather(&mut self, capture: &Capture, fits: &[bool], threads: Threads) {
        let (mut pieces, mut lives) = (Vec::new(), Vec::new());
        for (id, thread) in self.threads(capture) {
            let mut outer_end = 0;
            for range in thread.ranges.iter().filter(|range| fits[range.label.index()]) {
                // A recursive call is part of the outer one.
                if range.end > outer_end {
                    outer_end = range.end;
                    pieces.push((id, range));
                }
            }
            for span in thread.spans.iter().filter(|span| fits[span.label.index()]) {
                if span.task == 0 { pieces.push((id, span)) } else { lives.push(span) }
            }
        }
        pieces.sort_by_key(|(_, range)| range.start);

        let (mut calls, mut futures) = (Vec::new(), FastMap::default());
        let stays = pieces.into_iter().map(|(thread, range)| {
            let time = range.interval();
            let call =
                if range.task == 0 { calls.len() } else { *futures.entry(range.task).or_insert(calls.len()) };
            if call == calls.len() {
                calls.push(RangeCall {
                    life: time,
                    thread,
                    is_ours: false,
                    is_warm_up: false,
                    is_cut_short: false,
                });
            }
            calls[call].extend(&range);
            calls[call].is_ours |= threads == Threads::All || Some(thread) == self.home;
            Stay { time, thread, call }
        });
        self.stays = stays.collect();
        for life in lives {
            if let Some(&call) = futures.get(&life.task) {
                calls[call].extend(&life);
            }
        }
        self.calls = calls;
    }

    fn skip_warm_up(mut self, count: usize) -> Result<Self, Unknown> {
        let (mut skipped, mut warm_at) = (0, 0);
        for call in &mut self.calls {
            call.is_warm_up = if call.is_ours { skipped < count } else { call.life.end <= warm_at };
            if call.is_ours && call.is_warm_up {
                (skipped, warm_at) = (skipped + 1, warm_at.max(call.life.end));
            }
        }
        if self.judged().next().is_none() { Err(Unknown::OnlyWarmUp { calls: skipped }) } else { Ok(self) }
    }

    fn names_present(&self, capture: &Capture) -> Vec<String> {
        let ranges = self.threads(capture).flat_map(|(_, thread)| thread.ranges.iter().chain(&thread.spans));
        let names: BTreeSet<_> =
            ranges.map(|range| &capture.strings[capture.labels[range.label].name]).collect();
        names.into_iter().take(FilterError::LISTED + 1).map(str::to_owned).collect()
    }
}

impl RangeCall {
    fn extend(&mut self, piece: &Range) {
        self.life.end = self.life.end.max(piece.end);
        self.is_cut_short |= piece.cut_short;
    }
}

/// Whether the harness is on the stack of one of a thread's CUDA calls. That needs call sites with names.
fn runs_a_test(capture: &Capture, thread: &Thread) -> bool {
    let stacks = thread.events.of(EventKind::CallSite).iter().filter_map(|event| match event.name {
        Name::Stack(stack) => Some(stack),
        _ => None,
    });
    let mut frames = stacks.collect::<BTreeSet<_>>().into_iter().flat_map(|stack| &capture.stacks[stack]);
    frames.any(|frame| capture.strings[frame.function].starts_with(HARNESS))
}
