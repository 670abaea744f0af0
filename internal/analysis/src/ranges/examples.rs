//! The few calls of each site that are kept whole: its slowest, and a sample of all.

use std::cmp::Reverse;

use nvtx_trace::list::Row;
use nvtx_trace::{Interval, Range, ThreadId};

/// How many of a site's slowest calls are kept.
pub(crate) const SLOWEST: usize = 5;
/// The size of its sample.
const SAMPLED: usize = 32;

/// Where one range is in a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub thread: ThreadId,
    /// It is among the thread's start/end ranges.
    pub is_span: bool,
    pub time: Interval,
}

/// One call of a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RangeCall {
    /// For a future, this spans its life.
    pub range: Range,
    /// For a future, that of its longest recorded range.
    pub place: Place,
}

impl RangeCall {
    #[inline]
    pub(crate) fn new(thread: ThreadId, is_span: bool, range: Range) -> Self {
        Self { range, place: Place { thread, is_span, time: range.interval() } }
    }

    #[inline]
    pub(crate) fn latency_ns(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// Some of the calls that it has been offered.
#[derive(Clone, Default)]
pub(crate) struct Examples {
    offered: u64,
    slowest: Highest<SLOWEST>,
    sample: Highest<SAMPLED>,
}

impl Examples {
    #[inline]
    pub(crate) fn offer(&mut self, call: &RangeCall) {
        self.offered += 1;
        self.slowest.offer(call.latency_ns(), call);
        self.sample.offer(scramble(self.offered), call);
    }

    /// Slowest first.
    pub(crate) fn slowest(&self) -> impl Iterator<Item = RangeCall> {
        self.slowest.calls.iter().map(|&(_, call)| call)
    }

    /// Calls from all over the run, chosen with no regard to their latency or to any rhythm in it.
    pub(crate) fn sample(&self) -> impl Iterator<Item = RangeCall> {
        self.sample.calls.iter().map(|&(_, call)| call)
    }
}

/// The `N` calls with the highest scores, highest first.
#[derive(Clone, Default)]
struct Highest<const N: usize> {
    /// The least score that gets a place.
    bar: u64,
    calls: Vec<(u64, RangeCall)>,
}

impl<const N: usize> Highest<N> {
    #[inline]
    fn offer(&mut self, score: u64, call: &RangeCall) {
        if score >= self.bar {
            self.insert(score, *call);
        }
    }

    #[cold]
    fn insert(&mut self, score: u64, call: RangeCall) {
        self.calls.truncate(N - 1);
        self.calls.push((score, call));
        self.calls.sort_by_key(|&(score, _)| Reverse(score));
        if let Some(&(least, _)) = self.calls.get(N - 1) {
            self.bar = least.saturating_add(1);
        }
    }
}

/// A number that looks random, and is the same on every run.
#[inline]
fn scramble(number: u64) -> u64 {
    const ODD_GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let once = number.wrapping_mul(ODD_GOLDEN_RATIO);
    (once ^ once >> 32).wrapping_mul(ODD_GOLDEN_RATIO)
}
