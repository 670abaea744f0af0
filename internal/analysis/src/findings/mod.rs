//! Stage 7: sorts idle time into patterns that have a cure, and keeps those that are worth curing.

mod copies;
mod evidence;
mod finding;
mod patterns;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::FastMap;

use self::copies::CopiesByPhase;
use self::evidence::Case;
pub use self::finding::{Copies, Evidence, Finding, HotSpot, Inputs, Pattern, Waits};
use self::patterns::{MANY, PatternKey, Sorter};
use crate::base::{add, sum};
use crate::events::Events;
use crate::idle::{RawGap, RawPart};
use crate::recurrence::{Frequency, Grouping, Split, Tally, split};
use crate::steps::Steps;
use crate::tables::{Device, Tables};

/// A GPU is healthy if all that could be saved is under this part of the run.
const HEALTHY: f64 = 0.05;
/// A finding must be able to save this part of the run.
const WORTH_FIXING: f64 = 0.02;

/// What findings are made from.
pub(crate) struct FindingInput<'a> {
    pub events: &'a Events,
    pub steps: Option<&'a Steps>,
    pub tables: &'a Tables,
    pub devices: &'a [Device],
}

/// Recurring findings first, since they grow with the run; within each half, by what could be saved.
pub(crate) fn findings(input: &FindingInput) -> Vec<Finding> {
    let (events, sorter) = (input.events, Sorter::new(input.events));
    // Recurring time is measured against the run without its one-off stalls, which would bury it.
    let run_ns = sum(input.devices.iter().flat_map(|device| [device.busy_ns, device.idle_ns]));
    let one_off_causes =
        input.devices.iter().flat_map(|device| &device.causes).filter(|cause| !cause.recurring);
    let roughly_steady_ns = run_ns.saturating_sub(sum(one_off_causes.map(|cause| cause.ns)));

    // A device that only runs kernels need not be read again for its copies.
    let copies = if input.tables.copies.is_empty() {
        FastMap::default()
    } else {
        copies::by_pattern(events, input.steps, &sorter)
    };
    let groups = Groups::new(&sorter, &copies, (roughly_steady_ns as f64 * WORTH_FIXING) as u64);
    let mut splits: FastMap<_, _> =
        split(&events.idle, events.idle.devices(), input.steps, &groups).into_iter().collect();
    let mut findings = Vec::new();
    for (&key, group) in &groups.groups {
        let split =
            splits.remove(&key).unwrap_or_else(|| Split::new(Tally::default(), Tally::default(), false));
        findings.extend(one_off_and_recurring(input, &sorter, key, group, split));
    }

    keep_worthwhile(&mut findings, run_ns);
    rank(&mut findings);
    findings.extend(evidence::debug_build(&findings));
    rank(&mut findings);
    findings
}

pub(crate) fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|found| {
        let pattern = found.evidence.pattern();
        (
            Reverse((found.frequency.recurs(), found.saving_ns, pattern == Pattern::DebugBuild)),
            pattern,
            found.range.clone(),
        )
    });
}

/// A pattern in one range or, if `is_pooled`, in all those where it is too small to matter alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct GroupKey {
    pattern: PatternKey,
    is_pooled: bool,
}

#[derive(Default)]
struct Group {
    copies: CopiesByPhase,
    /// How many ranges were pooled.
    pooled_ranges: u64,
}

/// The groups that may become findings.
struct Groups<'a> {
    sorter: &'a Sorter<'a>,
    groups: BTreeMap<GroupKey, Group>,
    group_of: FastMap<PatternKey, GroupKey>,
}

impl<'a> Groups<'a> {
    /// A pattern that could save `enough_ns` in one range is a group by itself.
    fn new(sorter: &'a Sorter<'a>, copies: &FastMap<PatternKey, CopiesByPhase>, enough_ns: u64) -> Self {
        let mut savings = sorter.idle_ns_by_pattern();
        copies
            .iter()
            .for_each(|(&pattern, copies)| add(savings.entry(pattern).or_default(), copies.saving_ns()));
        let (mut groups, mut group_of) = (BTreeMap::<_, Group>::new(), FastMap::default());
        for (pattern, saving_ns) in savings {
            let is_pooled = saving_ns < enough_ns;
            let key = GroupKey { pattern: (pattern.0, pattern.1.filter(|_| !is_pooled)), is_pooled };
            let group = groups.entry(key).or_default();
            group.pooled_ranges += u64::from(is_pooled);
            group.copies.add(copies.get(&pattern).copied().unwrap_or_default());
            group_of.insert(pattern, key);
        }
        groups.retain(|_, group| group.pooled_ranges != 1);
        group_of.retain(|_, key| groups.contains_key(key));
        Self { sorter, groups, group_of }
    }
}

impl Grouping for Groups<'_> {
    type Key = GroupKey;

    #[inline]
    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<GroupKey>>) {
        keys.extend(self.sorter.patterns(gap, parts).map(|pattern| self.group_of.get(&pattern?).copied()));
    }

    fn is_lazy(key: GroupKey) -> bool {
        key.pattern.0 == Pattern::ModuleLoading
    }
}

fn one_off_and_recurring(
    input: &FindingInput,
    sorter: &Sorter,
    key: GroupKey,
    group: &Group,
    mut split: Split,
) -> Vec<Finding> {
    let CopiesByPhase { before_steps: mut once_copies, in_steps: mut again_copies } = group.copies;
    if again_copies.count == 1 {
        // One copy has a gap on each side, and still happens once.
        split.once.take_from(&mut split.again);
        once_copies.add(std::mem::take(&mut again_copies));
    } else if again_copies.count > 1 && split.again_frequency != Frequency::EveryStep {
        split.again_frequency = Frequency::Times(again_copies.count);
    }
    let (pattern, site) = key.pattern;
    let halves = [
        (&split.once, split.once_frequency, once_copies),
        (&split.again, split.again_frequency, again_copies),
    ];
    let halves = halves.into_iter().filter(|(tally, _, copies)| tally.gaps > 0 || copies.saving_ns > 0);
    let cases = halves.map(|(tally, frequency, copies)| Case {
        events: input.events,
        tables: input.tables,
        pattern: match pattern {
            Pattern::TinyKernels | Pattern::SmallCopies if tally.gaps < MANY => Pattern::SlowCalls,
            pattern => pattern,
        },
        range: site.map(|site| input.events.index.paths.sites.describe_across_steps(site)),
        pooled_ranges: group.pooled_ranges,
        tally,
        frequency,
        copies,
        usual_latency_ns: sorter.usual_latency_ns,
    });
    cases.map(Case::finding).collect()
}

fn keep_worthwhile(findings: &mut Vec<Finding>, run_ns: u64) {
    let total = |recurs: bool, of: fn(&Finding) -> u64| {
        sum(findings.iter().filter(|found| found.frequency.recurs() == recurs).map(of))
    };
    let steady_ns = run_ns.saturating_sub(total(false, |found| found.ns));
    let [one_off_saving, recurring_saving] =
        [false, true].map(|recurs| total(recurs, |found| found.saving_ns));
    findings.retain(|found| {
        let (whole, saving) =
            if found.frequency.recurs() { (steady_ns, recurring_saving) } else { (run_ns, one_off_saving) };
        saving as f64 >= whole as f64 * HEALTHY
            && found.saving_ns as f64 >= (whole as f64 * WORTH_FIXING).max(1.0)
    });
}
