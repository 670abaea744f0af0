//! Exact order statistics in little memory.

use std::fmt;

use nvtx_trace::FastMap;

use super::sums::{add, portion, sum};

/// A multiset of durations. Past the first few, equal ones are only counted. That bounds it: `k`
/// distinct durations take at least `k²/2` ns to happen, so a second holds at most 45,000.
#[derive(Clone, Default)]
pub(crate) struct Durations {
    first: Vec<u64>,
    counts: FastMap<u64, u64>,
}

/// How many durations are listed before counting begins.
const LISTED: usize = 64;

/// The figures of a [`Durations`]; all 0 if it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Statistics {
    /// How many there are.
    pub count: u64,
    /// Their sum.
    pub total: u64,
    /// The shortest.
    pub min: u64,
    /// The median.
    pub median: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The longest.
    pub max: u64,
    /// The interquartile range.
    pub spread: u64,
}

impl Durations {
    #[inline]
    pub(crate) fn add(&mut self, ns: u64) {
        if self.first.len() < LISTED { self.first.push(ns) } else { self.add_many(ns, 1) }
    }

    #[inline]
    pub(crate) fn add_many(&mut self, ns: u64, count: u64) {
        match self.counts.get_mut(&ns) {
            Some(known) => *known += count,
            None if count > 0 => _ = self.counts.insert(ns, count),
            None => {}
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.first.iter().for_each(|&ns| self.add(ns));
        other.counts.iter().for_each(|(&ns, &count)| self.add_many(ns, count));
    }

    /// What is left when `some` of them are taken away.
    pub(crate) fn without(mut self, some: &Self) -> Self {
        for (ns, count) in some.runs() {
            let mut to_remove = count;
            if let Some(counted) = self.counts.get_mut(&ns) {
                let removed = to_remove.min(*counted);
                (*counted, to_remove) = (*counted - removed, to_remove - removed);
            }
            self.first.extract_if(.., |listed| *listed == ns).take(to_remove as usize).for_each(drop);
        }
        self.counts.retain(|_, count| *count > 0);
        self
    }

    pub(crate) fn count(&self) -> u64 {
        self.runs().map(|(_, count)| count).sum()
    }

    pub(crate) fn count_from(&self, least_ns: u64) -> u64 {
        self.runs().filter(|&(ns, _)| ns >= least_ns).map(|(_, count)| count).sum()
    }

    pub(crate) fn total(&self) -> u64 {
        sum(self.runs().map(|(ns, count)| ns.saturating_mul(count)))
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let count = self.count();
        let Some(last) = count.checked_sub(1) else { return Statistics::default() };
        let nth = self.by_rank();
        let [low, median, high, p99] = [25, 50, 75, 99].map(|percent| interpolate(&nth, last, percent));
        Statistics {
            count,
            total: self.total(),
            min: nth(0),
            median,
            p99,
            max: nth(last),
            spread: high - low,
        }
    }

    /// The duration that this many in a hundred do not exceed, or 0.
    pub(crate) fn percentile(&self, percent: u64) -> u64 {
        self.count().checked_sub(1).map_or(0, |last| interpolate(self.by_rank(), last, percent))
    }

    /// The lower of the middle durations, or 0.
    pub(crate) fn low_median(&self) -> u64 {
        self.count().checked_sub(1).map_or(0, |last| self.by_rank()(last / 2))
    }

    /// The duration that the middle nanosecond is in, with the durations laid end to end in order.
    /// Unlike the median, many slivers beside a few long ones do not move it.
    pub(crate) fn weighted_median(&self) -> u64 {
        let (half, mut passed) = (self.total() / 2, 0);
        for (ns, count) in self.sorted_runs() {
            add(&mut passed, ns.saturating_mul(count));
            if passed > half {
                return ns;
            }
        }
        0
    }

    /// Gives the duration at each rank, from 0 for the shortest.
    pub(crate) fn by_rank(&self) -> impl Fn(u64) -> u64 {
        let (mut runs, mut passed) = (self.sorted_runs(), 0);
        for (_, count) in &mut runs {
            passed += *count;
            *count = passed;
        }
        move |rank| runs[runs.partition_point(|&(_, through)| through <= rank)].0
    }

    /// Durations, each with how often it occurs.
    fn runs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.first.iter().map(|&ns| (ns, 1)).chain(self.counts.iter().map(|(&ns, &count)| (ns, count)))
    }

    fn sorted_runs(&self) -> Vec<(u64, u64)> {
        let mut runs: Vec<_> = self.runs().collect();
        runs.sort_unstable();
        runs
    }
}

/// A percentile of the ranks up to `last`. Between two ranks it is interpolated, as spreadsheets and NumPy do.
fn interpolate(nth: impl Fn(u64) -> u64, last: u64, percent: u64) -> u64 {
    let (low, high) = (nth(last * percent / 100), nth((last * percent).div_ceil(100)));
    low + portion(high - low, last * percent % 100, 100)
}

impl FromIterator<u64> for Durations {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut durations = Self::default();
        values.into_iter().for_each(|ns| durations.add(ns));
        durations
    }
}

impl PartialEq for Durations {
    fn eq(&self, other: &Self) -> bool {
        self.statistics() == other.statistics()
    }
}

impl fmt::Debug for Durations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
