//! Compares the 99th percentile of each range's latency.
//!
//! A tail is the noisiest figure there is: one stall makes it, and so does a busy machine. So its spread is
//! made of all that could have moved it without any change to the program.

use std::collections::BTreeSet;

use super::comparison::{Comparison, Subject};
use super::latencies::Latencies;
use super::measure::Key;
use crate::analysis::Analysis;
use crate::base::Durations;

/// What being descheduled once may cost on a quiet machine, and on a busy one.
const QUIET_MACHINE_NS: u64 = 1_000_000;
const BUSY_MACHINE_NS: u64 = 15_000_000;
/// A busy machine lengthens the tails of all busy ranges, though some this many times more than others.
const UNEVENNESS: u64 = 4;

/// The tail of one range in one run.
struct Tail {
    p99_ns: u64,
    /// The same in its worst period, and what it reaches in all periods but one.
    worst_ns: u64,
    sustained_ns: u64,
    percent_of_run: u64,
}

impl Tail {
    fn new(latencies: &Latencies) -> Self {
        // Rounding the rank up lets a period with few calls show its one slow call.
        let p99_of =
            |calls: &Durations| Some(calls.by_rank()((calls.count().checked_sub(1)? * 99).div_ceil(100)));
        let mut p99s: Vec<_> = latencies.periods.iter().filter_map(p99_of).collect();
        p99s.sort_unstable();
        Self {
            p99_ns: latencies.all.percentile(99),
            worst_ns: p99s[p99s.len() - 1],
            sustained_ns: p99s[usize::from(p99s.len() > 3)],
            percent_of_run: latencies.percent_of_run,
        }
    }
}

/// A comparison for each of the ranges or, of two servers, for each that the callers of the second `server` wait for.
pub(super) fn compare(ranges: &[(Key, [Latencies; 2])], server: Option<&Analysis>) -> Vec<Comparison> {
    let judged = server.map(requests_of);
    let pairs: Vec<_> = ranges.iter().map(|(key, runs)| (key, runs.each_ref().map(Tail::new))).collect();
    let are_busy = |tails: &[Tail; 2]| tails.iter().all(|tail| tail.percent_of_run >= 10);
    let witnesses: Vec<_> = pairs.iter().filter(|(_, tails)| are_busy(tails)).collect();

    let comparisons = pairs.iter().filter(|(key, _)| judged.as_ref().is_none_or(|it| it.contains(key))).map(
        |(key, tails)| {
            let (low, high) = if tails[0].p99_ns <= tails[1].p99_ns { (0, 1) } else { (1, 0) };
            // One other busy range whose tail stayed as it was shows that the machine did too.
            let others = witnesses.iter().filter(|(other, _)| other != key);
            let shared_ns =
                others.map(|(_, it)| it[high].p99_ns.saturating_sub(it[low].p99_ns)).min().unwrap_or(0);
            let machine_ns = shared_ns.saturating_mul(UNEVENNESS).clamp(QUIET_MACHINE_NS, BUSY_MACHINE_NS);
            let (low, high) = (&tails[low], &tails[high]);
            // A tail must double or, on a machine that has become busier, triple.
            let own_ns = if shared_ns > QUIET_MACHINE_NS { 2 * low.p99_ns } else { low.p99_ns };
            let could_rise = machine_ns.max(own_ns).max(low.worst_ns.saturating_sub(low.p99_ns));
            Comparison {
                subject: Subject::Tail,
                name: key.name.clone(),
                domain: key.domain.clone(),
                before_ns: tails[0].p99_ns,
                after_ns: tails[1].p99_ns,
                spread_ns: could_rise + high.p99_ns.saturating_sub(high.sustained_ns),
                matters: tails.iter().any(|tail| tail.percent_of_run >= 2),
                ..Comparison::default()
            }
        },
    );
    comparisons.collect()
}

/// For a server, the ranges that are requests or carry their ids. Its other ranges may be waits for traffic, and
/// whatever they cost its callers shows in these.
fn requests_of(analysis: &Analysis) -> BTreeSet<Key> {
    let summary = analysis.summary();
    let with_lifetimes = summary.tables.ranges.iter().filter(|row| row.lifetime_median_ns.is_some());
    let with_ids = summary.tails.iter().filter(|tail| tail.is_request);
    let sites = with_lifetimes.map(|row| &row.site).chain(with_ids.map(|tail| &tail.site));
    sites.map(Key::range).collect()
}
