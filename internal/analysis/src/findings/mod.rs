//! Stage 7: sorts idle time into patterns that have a cure, and keeps those that are worth curing.

mod copies;
mod evidence;
mod finding;
mod groups;
mod patterns;

use std::cmp::Reverse;

use self::copies::CopiesByPhase;
use self::evidence::Case;
pub use self::finding::{Copies, Evidence, Finding, HotSpot, Inputs, Pattern, Waits};
pub(crate) use self::groups::PatternCosts;
use self::groups::{Group, groups};
use self::patterns::{MANY, PatternKey, Sorter};
use crate::base::sum;
use crate::events::Events;
use crate::recurrence::Frequency;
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
pub(crate) fn findings(input: &FindingInput, costs: PatternCosts) -> Vec<Finding> {
    let (events, sorter) = (input.events, Sorter::new(input.events));
    // Recurring time is measured against the run without its one-off stalls, which would bury it.
    let run_ns = sum(input.devices.iter().flat_map(|device| [device.busy_ns, device.idle_ns]));
    let one_off_causes =
        input.devices.iter().flat_map(|device| &device.causes).filter(|cause| !cause.recurring);
    let roughly_steady_ns = run_ns.saturating_sub(sum(one_off_causes.map(|cause| cause.ns)));

    let mut findings = Vec::new();
    for (key, group) in
        groups(events, input.steps, &sorter, costs, (roughly_steady_ns as f64 * WORTH_FIXING) as u64)
    {
        findings.extend(one_off_and_recurring(input, &sorter, key, group));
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

fn one_off_and_recurring(
    input: &FindingInput,
    sorter: &Sorter,
    key: PatternKey,
    group: Group,
) -> Vec<Finding> {
    let mut split = group.idle;
    let CopiesByPhase { before_steps: mut once_copies, in_steps: mut again_copies } = group.copies;
    if again_copies.count == 1 {
        // One copy has a gap on each side, and still happens once.
        split.once.take_from(&mut split.again);
        once_copies.add(std::mem::take(&mut again_copies));
    } else if again_copies.count > 1 && split.again_frequency != Frequency::EveryStep {
        split.again_frequency = Frequency::Times(again_copies.count);
    }
    let PatternKey { pattern, site, .. } = key;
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
