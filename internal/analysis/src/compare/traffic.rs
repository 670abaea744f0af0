//! A server's totals grow with its traffic, so a quicker server that is given the same time has greater ones.

use std::collections::BTreeSet;

use super::comparison::Subject;
use super::measure::Key;
use crate::analysis::Analysis;
use crate::base::{portion, sum};

/// With fewer calls, a range is no part of the traffic.
const FEWEST_CALLS: u64 = 100;

/// How many calls a run has of the futures and start/end ranges that it has many of.
pub(super) fn requests(analysis: &Analysis) -> u64 {
    let rows = analysis.summary().tables.ranges.iter().filter(|row| row.lifetime_median_ns.is_some());
    sum(rows.map(|row| row.count).filter(|&count| count >= FEWEST_CALLS))
}

/// What two runs of a server served.
pub(super) struct Traffic {
    requests: [u64; 2],
    /// The ranges that have many calls, or that last most of a run.
    growing: BTreeSet<Key>,
}

impl Traffic {
    /// None unless both runs serve requests.
    pub(super) fn new(before: &Analysis, after: &Analysis) -> Option<Self> {
        let requests = Some([before, after].map(requests)).filter(|requests| !requests.contains(&0))?;
        let growing = [before, after].map(Analysis::summary).into_iter().flat_map(|summary| {
            let rows = summary.tables.ranges.iter();
            rows.filter(|row| row.count >= FEWEST_CALLS || row.total_ns > summary.extent.ns() / 2)
        });
        Some(Self { requests, growing: growing.map(|row| Key::range(&row.site)).collect() })
    }

    /// What a figure of the first run would be with the second's traffic, if it grows with that. A figure that is for a
    /// step needs the `steps` of both runs.
    pub(super) fn scale(&self, key: &Key, ns: u64, steps: Option<[u64; 2]>) -> Option<u64> {
        let ([first, second], [first_steps, second_steps]) = (self.requests, steps.unwrap_or([1; 2]));
        (key.subject != Subject::Range || self.growing.contains(key))
            .then(|| portion(ns, second.saturating_mul(first_steps), first.saturating_mul(second_steps)))
    }
}
