//! Compares the 99th percentile of each range's latency.
//!
//! A tail is the noisiest figure there is: one stall makes it, and so does a busy machine. So its spread is
//! made of all that could have moved it without any change to the program.

use std::collections::{BTreeMap, BTreeSet};

use nvtx_trace::{FastMap, Interval};

use super::comparison::{Comparison, Subject};
use super::measure::Key;
use super::traffic;
use crate::analysis::Analysis;
use crate::base::{Durations, portion};
use crate::index::SiteId;
use crate::ranges::{Edges, for_each_whole_call};

/// With fewer calls, the 99th percentile is all but the slowest one.
const FEWEST_CALLS: u64 = 100;
/// Into how many periods the time of a range's calls is divided.
const PERIODS: usize = 5;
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
    /// The summed latency, in hundredths of the run past warm-up.
    percent_of_run: u64,
}

impl Tail {
    fn new(periods: &[Durations], run_ns: u64) -> Option<Self> {
        let mut all = Durations::default();
        periods.iter().for_each(|period| all.merge(period));
        if all.count() < FEWEST_CALLS {
            return None;
        }
        // Rounding the rank up lets a period with few calls show its one slow call.
        let p99_of =
            |calls: &Durations| Some(calls.by_rank()((calls.count().checked_sub(1)? * 99).div_ceil(100)));
        let mut p99s: Vec<_> = periods.iter().filter_map(p99_of).collect();
        p99s.sort_unstable();
        Some(Self {
            p99_ns: all.percentile(99),
            worst_ns: *p99s.last()?,
            sustained_ns: p99s[usize::from(p99s.len() > 3)],
            percent_of_run: portion(100, all.total(), run_ns),
        })
    }
}

/// A comparison for each range that has enough calls in both runs.
pub(super) fn compare(before: &Analysis, after: &Analysis) -> Vec<Comparison> {
    let judged = requests_of(after).filter(|_| traffic::requests(before) > 0);
    let (before, mut after) = (tails(before), tails(after));
    let pairs = before.into_iter().filter_map(|(key, first)| Some((after.remove(&key)?, first, key)));
    let pairs: Vec<_> = pairs.map(|(second, first, key)| (key, [first, second])).collect();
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
fn requests_of(analysis: &Analysis) -> Option<BTreeSet<Key>> {
    let summary = analysis.summary();
    let with_lifetimes = summary.tables.ranges.iter().filter(|row| row.lifetime_median_ns.is_some());
    let with_ids = summary.tails.iter().filter(|tail| tail.is_request);
    let sites = with_lifetimes.map(|row| &row.site).chain(with_ids.map(|tail| &tail.site));
    (traffic::requests(analysis) > 0).then(|| sites.map(Key::range).collect())
}

/// The tails of the calls past warm-up.
fn tails(analysis: &Analysis) -> BTreeMap<Key, Tail> {
    let (summary, events, selection) = (analysis.summary(), analysis.events(), &analysis.run.selection);
    let (sites, edges) = (&events.index.paths.sites, Edges::new(&selection.whole, &selection.scope));
    let warmed_up = summary.steps.as_ref().filter(|steps| steps.warm_up > 0);
    let first_start = warmed_up.map_or(0, |steps| steps.steady_time().start);
    let for_each_call = |visit: &mut dyn FnMut(SiteId, u64, u64)| {
        for_each_whole_call(&events.capture, sites, &edges, |site, call| {
            if call.range.start >= first_start {
                visit(site, call.range.start, call.latency_ns());
            }
        });
    };

    let mut site_starts: FastMap<SiteId, Interval> = FastMap::default();
    for_each_call(&mut |site, start, _| {
        let instant = Interval::new(start, start + 1);
        site_starts.entry(site).and_modify(|starts| *starts = starts.hull(instant)).or_insert(instant);
    });
    let mut groups: BTreeMap<Key, (Vec<SiteId>, Interval)> = BTreeMap::new();
    for (site, starts) in site_starts {
        let (members, all_starts) =
            groups.entry(Key::range(&sites.describe(site))).or_insert((Vec::new(), starts));
        members.push(site);
        *all_starts = all_starts.hull(starts);
    }
    let mut group_of = FastMap::default();
    for (group, (members, starts)) in groups.values().enumerate() {
        group_of.extend(members.iter().map(|&site| (site, (group, *starts))));
    }

    let mut periods = vec![<[Durations; PERIODS]>::default(); groups.len()];
    for_each_call(&mut |site, start, ns| {
        let (group, starts) = group_of[&site];
        periods[group][portion(PERIODS as u64, start - starts.start, starts.ns()) as usize].add(ns);
    });
    let run_ns = summary.extent.end.saturating_sub(first_start.max(summary.extent.start));
    groups
        .into_keys()
        .zip(periods)
        .filter_map(|(key, periods)| Some((key, Tail::new(&periods, run_ns)?)))
        .collect()
}
