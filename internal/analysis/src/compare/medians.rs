//! Compares the median lifetime of futures and of start/end ranges, which their totals do not show. A future's total
//! is of its polls alone, and clients that each wait for an answer keep a start/end range open all the time anyway.

use super::comparison::{Comparison, Subject};
use super::latencies::Latencies;
use super::measure::Key;

/// A comparison for each of the ranges that has lifetimes in both runs.
pub(super) fn compare(ranges: &[(Key, [Latencies; 2])]) -> impl Iterator<Item = Comparison> {
    ranges.iter().filter(|(_, runs)| runs.iter().all(|run| run.are_lifetimes)).map(|(key, runs)| {
        let [before_ns, after_ns] = runs.each_ref().map(|run| run.all.statistics().median);
        Comparison {
            subject: Subject::Latency,
            name: key.name.clone(),
            domain: key.domain.clone(),
            before_ns,
            after_ns,
            spread_ns: spread(&runs[0]).max(spread(&runs[1])),
            matters: runs.iter().any(|run| run.percent_of_run >= 2),
            ..Comparison::default()
        }
    })
}

/// The interquartile range of the calls, and how far their median wandered from period to period.
fn spread(run: &Latencies) -> u64 {
    let medians =
        || run.periods.iter().filter(|calls| calls.count() > 0).map(|calls| calls.statistics().median);
    run.all.statistics().spread + medians().max().unwrap_or(0) - medians().min().unwrap_or(0)
}
