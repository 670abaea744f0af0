//! Exact order statistics in little memory.

use std::fmt;

use nvtx_trace::FastMap;

/// A multiset of durations. Past the first few, equal ones are only counted. That bounds it: `k`
/// distinct durations take at least `k²/2` ns to happen, so a second holds at most 45,000.
#[derive(Clone, Default)]
pub(crate) struct Durations {
    first: Vec<u64>,
    counts: FastMap<u64, u64>,
}

const LISTED: usize = 64;

/// The figures of a [`Durations`]; all 0 if it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub count: u64,
    pub total: u64,
    pub min: u64,
    pub median: u64,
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
        if count > 0 {
            *self.counts.entry(ns).or_default() += count;
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.first.iter().for_each(|&ns| self.add(ns));
        other.counts.iter().for_each(|(&ns, &count)| self.add_many(ns, count));
    }

    pub(crate) fn summary(&self) -> Summary {
        let listed = self.first.iter().map(|&ns| (ns, 1));
        let mut runs: Vec<(u64, u64)> = listed.chain(self.counts.iter().map(|(&ns, &n)| (ns, n))).collect();
        runs.sort_unstable();
        let (mut count, mut total) = (0, 0u64);
        for (ns, run) in &mut runs {
            total = total.saturating_add(ns.saturating_mul(*run));
            count += *run;
            *run = count;
        }
        let Some(last) = count.checked_sub(1) else { return Summary::default() };
        let nth = |rank: u64| runs[runs.partition_point(|&(_, through)| through <= rank)].0;
        // Between two ranks a quartile is interpolated, as spreadsheets and NumPy do.
        let quartile = |quarters: u64| {
            let (low, high) = (nth(last * quarters / 4), nth((last * quarters).div_ceil(4)));
            low + (u128::from(high - low) * u128::from(last * quarters % 4) / 4) as u64
        };
        let spread = quartile(3) - quartile(1);
        Summary { count, total, min: nth(0), median: quartile(2), max: nth(last), spread }
    }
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
        self.summary() == other.summary()
    }
}

impl fmt::Debug for Durations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
