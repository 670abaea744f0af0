//! A server's totals grow with its traffic, so a quicker server that is given the same time has greater ones.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::{Comparison, Subject};
use super::measure::Key;
use crate::analysis::Analysis;
use crate::base::{Durations, portion, sum};

/// With fewer calls, a range is no part of the traffic.
const FEWEST_CALLS: u64 = 100;

/// How many calls a run has of the futures and start/end ranges that it has many of.
fn requests(analysis: &Analysis) -> u64 {
    let rows = analysis.summary().tables.ranges.iter().filter(|row| row.lifetime_median_ns.is_some());
    sum(rows.map(|row| row.count).filter(|&count| count >= FEWEST_CALLS))
}

/// What two runs of a server served.
pub(super) struct Traffic {
    requests: [u64; 2],
    /// The ranges that last most of a run.
    lasting: BTreeSet<Key>,
    /// For each range with many calls, its totals if every call were as long as the upper quartile. Those leave out the
    /// few calls in which a busy machine descheduled it.
    without_stalls: BTreeMap<Key, [u64; 2]>,
}

impl Traffic {
    /// None unless both runs serve requests.
    pub(super) fn new(before: &Analysis, after: &Analysis) -> Option<Self> {
        let requests = Some([before, after].map(requests)).filter(|requests| !requests.contains(&0))?;
        let (mut lasting, mut calls) = (BTreeSet::new(), BTreeMap::<Key, [Durations; 2]>::new());
        for (run, summary) in [before, after].map(Analysis::summary).into_iter().enumerate() {
            for row in &summary.tables.ranges {
                calls.entry(Key::range(&row.site)).or_default()[run].merge(&row.durations);
                lasting.extend((row.total_ns > summary.extent.ns() / 2).then(|| Key::range(&row.site)));
            }
        }
        calls.retain(|_, runs| runs.iter().any(|calls| calls.count() >= FEWEST_CALLS));
        let total = |calls: Durations| calls.count().saturating_mul(calls.percentile(75));
        let without_stalls = calls.into_iter().map(|(key, runs)| (key, runs.map(total))).collect();
        Some(Self { requests, lasting, without_stalls })
    }

    /// Pairs of figures that must have moved as `row` has, with the first of each scaled to the second's traffic. There are
    /// none if it does not grow with the traffic. `steps` are those of both runs.
    pub(super) fn at_same_traffic(&self, key: &Key, row: &Comparison, steps: [u64; 2]) -> Vec<[u64; 2]> {
        let without_stalls = self.without_stalls.get(key);
        if key.subject == Subject::Range && without_stalls.is_none() && !self.lasting.contains(key) {
            return Vec::new();
        }
        let [first, second] = self.requests;
        let [first_steps, second_steps] = if row.per_step { steps } else { [1; 2] };
        let scaled =
            portion(row.before_ns, second.saturating_mul(first_steps), first.saturating_mul(second_steps));
        let without_stalls = without_stalls.map(|&[before, after]| {
            [portion(before, second, first), after].map(|ns| ns / second_steps.max(1))
        });
        std::iter::once([scaled, row.after_ns]).chain(without_stalls).collect()
    }
}
