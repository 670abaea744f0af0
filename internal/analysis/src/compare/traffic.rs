//! A server's totals grow with its traffic, so a quicker server that is given the same time has greater ones.

use std::collections::BTreeMap;

use super::measure::Key;
use crate::analysis::Analysis;
use crate::base::{Durations, Statistics, sum};

/// With fewer calls, a range is no part of the traffic.
const FEWEST_CALLS: u64 = 100;

/// How many calls a run has of the futures and start/end ranges that it has many of.
pub(super) fn requests(analysis: &Analysis) -> u64 {
    let rows = analysis.summary().tables.ranges.iter().filter(|row| row.lifetime_median_ns.is_some());
    sum(rows.map(|row| row.count).filter(|&count| count >= FEWEST_CALLS))
}

/// For each busy range, its calls in both runs. Empty unless both serve requests, and not equally many.
pub(super) fn calls(before: &Analysis, after: &Analysis) -> BTreeMap<Key, [Statistics; 2]> {
    let served = [before, after].map(requests);
    if served.contains(&0) || served[0] == served[1] {
        return BTreeMap::new();
    }
    let mut all: BTreeMap<Key, [Durations; 2]> = BTreeMap::new();
    for (index, analysis) in [before, after].into_iter().enumerate() {
        for row in &analysis.summary().tables.ranges {
            all.entry(Key::range(&row.site)).or_default()[index].merge(&row.durations);
        }
    }
    let all = all.into_iter().map(|(key, runs)| (key, runs.each_ref().map(Durations::statistics)));
    all.filter(|(_, runs)| runs.iter().any(|calls| calls.count >= FEWEST_CALLS)).collect()
}
