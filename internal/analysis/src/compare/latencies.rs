//! How long the callers of each range waited, period by period, so that a change can be told from a bad moment.

use std::collections::BTreeMap;

use nvtx_trace::{FastMap, Interval};

use super::measure::Key;
use crate::analysis::Analysis;
use crate::base::{Durations, portion};
use crate::index::SiteId;
use crate::ranges::{Edges, RangeCall, for_each_call};

/// With fewer calls, the 99th percentile is all but the slowest one.
const FEWEST_CALLS: u64 = 100;
/// Into how many periods the time of a range's calls is divided.
const PERIODS: usize = 5;

/// The calls of one range past warm-up, of which there are at least [`FEWEST_CALLS`].
pub(super) struct Latencies {
    pub all: Durations,
    pub periods: [Durations; PERIODS],
    /// Their sum, in hundredths of the run past warm-up.
    pub percent_of_run: u64,
    /// Some are futures or start/end ranges.
    pub are_lifetimes: bool,
}

/// What a first reading finds of some calls.
struct Survey {
    starts: Interval,
    /// Those that no edge of the recording cut.
    whole: Durations,
    are_lifetimes: bool,
}

impl Survey {
    fn at(start: u64) -> Self {
        Self { starts: Interval::new(start, start + 1), whole: Durations::default(), are_lifetimes: false }
    }

    fn merge(&mut self, other: &Self) {
        self.starts = self.starts.hull(other.starts);
        self.whole.merge(&other.whole);
        self.are_lifetimes |= other.are_lifetimes;
    }
}

/// The ranges that have enough calls in both runs.
pub(super) fn of_both(before: &Analysis, after: &Analysis) -> Vec<(Key, [Latencies; 2])> {
    let mut after = of_run(after);
    let pair = |(key, first)| after.remove(&key).map(|second| (key, [first, second]));
    of_run(before).into_iter().filter_map(pair).collect()
}

fn of_run(analysis: &Analysis) -> BTreeMap<Key, Latencies> {
    let (summary, events, selection) = (analysis.summary(), analysis.events(), &analysis.run.selection);
    let (sites, edges) = (&events.index.paths.sites, Edges::new(&selection.whole, &selection.scope));
    let warmed_up = summary.steps.as_ref().filter(|steps| steps.warm_up > 0);
    let first_start = warmed_up.map_or(0, |steps| steps.steady_time().start);
    let past_warm_up = |visit: &mut dyn FnMut(SiteId, &RangeCall)| {
        for_each_call(&events.capture, sites, &edges, |site, call| {
            if call.range.start >= first_start {
                visit(site, call);
            }
        });
    };

    let mut surveys: FastMap<SiteId, Survey> = FastMap::default();
    past_warm_up(&mut |site, call| {
        let start = call.range.start;
        let survey = surveys.entry(site).or_insert_with(|| Survey::at(start));
        survey.starts = survey.starts.hull(Interval::new(start, start + 1));
        survey.are_lifetimes |= call.place.is_span || call.range.task != 0;
        if !call.range.cut_short {
            survey.whole.add(call.latency_ns());
        }
    });
    let mut groups: BTreeMap<Key, (Vec<SiteId>, Survey)> = BTreeMap::new();
    for (site, survey) in surveys {
        let group = groups.entry(Key::range(&sites.describe(site)));
        let (members, all) = group.or_insert_with(|| (Vec::new(), Survey::at(survey.starts.start)));
        members.push(site);
        all.merge(&survey);
    }
    groups.retain(|_, (_, survey)| survey.whole.count() >= FEWEST_CALLS);
    let mut group_of = FastMap::default();
    for (group, (members, survey)) in groups.values().enumerate() {
        let p99_ns = survey.whole.percentile(99);
        group_of.extend(members.iter().map(|&site| (site, (group, survey.starts, p99_ns))));
    }

    let mut periods = vec![<[Durations; PERIODS]>::default(); groups.len()];
    past_warm_up(&mut |site, call| {
        let Some(&(group, starts, p99_ns)) = group_of.get(&site) else { return };
        // A call that was cut took at least this long. Without such calls, a server that hangs would look well.
        if !call.range.cut_short || call.latency_ns() > p99_ns {
            let period = portion(PERIODS as u64, call.range.start - starts.start, starts.ns());
            periods[group][period as usize].add(call.latency_ns());
        }
    });
    let run_ns = summary.extent.end.saturating_sub(first_start.max(summary.extent.start));
    let finished = groups.into_iter().zip(periods).map(|((key, (_, survey)), periods)| {
        let mut all = Durations::default();
        periods.iter().for_each(|period| all.merge(period));
        let percent_of_run = portion(100, all.total(), run_ns);
        (key, Latencies { all, periods, percent_of_run, are_lifetimes: survey.are_lifetimes })
    });
    finished.collect()
}
