//! A stretch of time.

use std::cmp::Reverse;

/// No instant in a capture is later than this, a little over a year, so that sums of times cannot overflow.
pub const LATEST: u64 = 1 << 55;

/// The nanoseconds from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    /// The first instant.
    pub start: u64,
    /// The first instant after it.
    pub end: u64,
}

impl Interval {
    /// All of time.
    pub const ALWAYS: Self = Self::new(0, u64::MAX);

    /// From `start` to `end`.
    #[inline]
    pub const fn new(start: u64, end: u64) -> Self {
        Self { start, end }
    }

    /// Its length.
    #[inline]
    pub fn ns(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Whether it holds no instant.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// Whether it holds this instant.
    #[inline]
    pub fn contains(self, time: u64) -> bool {
        (self.start..self.end).contains(&time)
    }

    /// Whether it holds any part of `event` or, if that is empty, its instant.
    #[inline]
    pub fn meets(self, event: Self) -> bool {
        event.start < self.end && (event.end > self.start || event.start == self.start)
    }

    /// What both hold, which may be empty.
    #[inline]
    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The shortest interval that holds both.
    #[inline]
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// What any of them holds, as intervals that are in order and do not touch.
    pub fn union(mut intervals: Vec<Self>) -> Vec<Self> {
        intervals.sort_unstable();
        Self::union_of_sorted(intervals).collect()
    }

    /// The same for intervals that come in order of start.
    pub fn union_of_sorted(intervals: impl IntoIterator<Item = Self>) -> impl Iterator<Item = Self> {
        let mut intervals = intervals.into_iter().filter(|interval| !interval.is_empty()).peekable();
        std::iter::from_fn(move || {
            let mut joined = intervals.next()?;
            while let Some(next) = intervals.next_if(|next| next.start <= joined.end) {
                joined = joined.hull(next);
            }
            Some(joined)
        })
    }

    /// Orders by start, and an interval before those that it encloses.
    #[inline]
    pub fn outer_first(self) -> (u64, Reverse<u64>) {
        (self.start, Reverse(self.end))
    }
}
