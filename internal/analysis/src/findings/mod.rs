//! Stage 9: sorts idle time into patterns that have a cure, replays each cure, and keeps those that are
//! worth making. Then it adds the ways in which a busy GPU is wasted, and memory that grows.

mod busy;
mod candidate;
mod copies;
mod culprits;
mod evidence;
mod finding;
mod groups;
mod hot_spots;
mod leaks;
mod parents;
mod patterns;
mod savings;

use std::cmp::Reverse;

use self::candidate::Candidate;
use self::copies::CopiesByPhase;
use self::evidence::Case;
pub use self::finding::{Awaited, Copies, Dispatch, Evidence, Finding, HotSpot, Inputs, Pattern, Waits};
use self::groups::Group;
pub(crate) use self::groups::PatternCosts;
use self::parents::Parents;
use self::patterns::{MANY, PatternKey};
use self::savings::Appraiser;
use crate::audit::Audit;
use crate::base::{add, sum};
use crate::graph::{Estimate, Subject};
use crate::memory::Leak;
use crate::recurrence::Frequency;
use crate::tables::{Device, Tables};

/// A GPU is healthy if all that could be saved is under this part of the run.
const HEALTHY: f64 = 0.05;
/// A finding must be able to save this part of the run.
const WORTH_FIXING: f64 = 0.02;

/// What findings are made from.
pub(crate) struct FindingInput<'a> {
    pub subject: Subject<'a>,
    /// The replay of the steady steps, or of the run.
    pub estimate: Option<&'a Estimate>,
    pub tables: &'a Tables,
    pub devices: &'a [Device],
    pub audit: &'a Audit,
    pub leaks: &'a [Leak],
}

/// Recurring findings first, since they grow with the run; within each half, by what could be saved.
pub(crate) fn findings(input: &FindingInput, costs: PatternCosts) -> Vec<Finding> {
    let FindingInput { subject, estimate, devices, .. } = *input;
    // Recurring time is measured against the run without its one-off stalls, which would bury it.
    let on_all_devices = sum(devices.iter().flat_map(|device| [device.busy_ns, device.idle_ns]));
    let one_off_causes = devices.iter().flat_map(|device| &device.causes).filter(|cause| !cause.recurring);
    let in_steady_steps = subject.steps.map_or(u64::MAX, |steps| {
        steps.median_ns.saturating_mul((steps.steady().len() * devices.len()) as u64)
    });
    let roughly_steady_ns =
        on_all_devices.saturating_sub(sum(one_off_causes.map(|cause| cause.ns))).min(in_steady_steps);
    let (usual_latency_ns, parents) = (costs.usual_latency_ns(), costs.parents().clone());
    let groups = costs.groups(subject.steps, (roughly_steady_ns as f64 * WORTH_FIXING) as u64);
    let mut candidates: Vec<_> = groups
        .into_iter()
        .flat_map(|(key, group)| one_off_and_recurring(input, &parents, usual_latency_ns, key, group))
        .collect();

    if estimate.is_some_and(Estimate::has_conditional_work) {
        // No call is missing, and a warning says why there is none.
        candidates.retain(|candidate| candidate.finding.evidence != Evidence::MissingCalls);
    }

    // A replay is made only for what has enough idle time to its name.
    let one_off_ns = total(&candidates, false, |found| found.ns);
    keep_worthwhile(
        &mut candidates,
        on_all_devices,
        on_all_devices.saturating_sub(one_off_ns).min(in_steady_steps),
    );
    let mut appraiser = Appraiser::new(subject, estimate, input.audit.doubt().is_some());
    appraiser.appraise_all(&mut candidates);
    merge_pool_releases(&mut candidates);
    let run_ns = devices.iter().map(|device| sum([device.busy_ns, device.idle_ns])).max().unwrap_or(0);
    let steady_ns = match estimate.filter(|_| subject.steps.is_some()) {
        Some(estimate) => estimate.unprofiled_ns.saturating_mul(estimate.step_count),
        None => run_ns.saturating_sub(one_off_ns / devices.len().max(1) as u64),
    };
    keep_worthwhile(&mut candidates, run_ns, steady_ns);

    let busy = estimate.map(|estimate| busy::findings(subject, estimate, devices)).unwrap_or_default();
    if let Some(estimate) =
        estimate.filter(|_| busy.iter().any(|found| found.evidence.pattern() == Pattern::PageFaults))
    {
        // Host code that mostly waits for its pages to come back is part of that finding.
        candidates.retain(|candidate| {
            candidate.finding.evidence.pattern() != Pattern::HostWork
                || estimate.share_in_faults(&candidate.host_code()) < 0.5
        });
    }

    candidates.sort_by_cached_key(|candidate| order(&candidate.finding));
    let debug_build = evidence::debug_build(&candidates).map(|mut candidate| {
        appraiser.appraise(&mut candidate);
        candidate
    });
    let mut findings: Vec<_> =
        candidates.into_iter().chain(debug_build).map(|candidate| candidate.finding).collect();
    findings.extend(busy);
    findings.extend(leaks::findings(input.leaks).filter(|found| found.device_index < devices.len()));
    rank(&mut findings);
    findings
}

pub(crate) fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(order);
}

fn order(found: &Finding) -> impl Ord + use<> {
    let pattern = found.evidence.pattern();
    (
        Reverse((
            found.frequency.recurs(),
            found.weight_ns(),
            found.growth_bytes(),
            pattern == Pattern::DebugBuild,
        )),
        pattern,
        found.range.clone(),
    )
}

fn one_off_and_recurring(
    input: &FindingInput,
    parents: &Parents,
    usual_latency_ns: u64,
    key: PatternKey,
    group: Group,
) -> Vec<Candidate> {
    let (events, mut split) = (input.subject.events, group.idle);
    let CopiesByPhase { before_steps: mut once_copies, in_steps: mut again_copies } = group.copies;
    if again_copies.count == 1 {
        // One copy has a gap on each side, and still happens once.
        split.once.take_from(&mut split.again);
        once_copies.add(std::mem::take(&mut again_copies));
    } else if again_copies.count > 1 && split.again_frequency != Frequency::EveryStep {
        split.again_frequency = Frequency::Times(again_copies.count);
    }
    let PatternKey { pattern, site, asleep, .. } = key;
    let halves = [
        (&split.once, split.once_frequency, once_copies),
        (&split.again, split.again_frequency, again_copies),
    ];
    let halves = halves.into_iter().filter(|(tally, _, copies)| tally.gaps > 0 || copies.saving_ns > 0);
    let candidates = halves.flat_map(|(tally, frequency, copies)| {
        let case = Case {
            events,
            tables: input.tables,
            steps: input.subject.steps,
            pattern: match pattern {
                Pattern::TinyKernels | Pattern::SmallCopies if tally.gaps < MANY => Pattern::SlowCalls,
                pattern => pattern,
            },
            asleep,
            range: site.map(|site| events.index.paths.sites.describe_across_steps(site)),
            pooled_ranges: if key.is_pooled { group.sites.len() as u64 } else { 0 },
            inner_ranges: match pattern {
                Pattern::HostWork | Pattern::DataLoader | Pattern::WaitsForThread => {
                    parents.children_of(site)
                }
                _ => 0,
            },
            tally,
            frequency,
            copies,
            usual_latency_ns,
        };
        let (sites, longest, spike) = (group.sites.clone(), tally.longest, split.once.longest);
        let whole = Candidate {
            finding: case.finding(),
            sites,
            parents: parents.sites.clone(),
            stacks: None,
            own_fix: None,
            longest,
            spike,
        };
        match (pattern, asleep) {
            (Pattern::WaitsForThread | Pattern::DataLoader, None) => {
                culprits::by_culprit(events, parents, tally, whole)
            }
            _ => hot_spots::by_function(input.subject, parents, tally, whole),
        }
    });
    candidates.collect()
}

/// A pool that gives its memory back in a wait must grow again in the next allocation. That is one finding.
fn merge_pool_releases(candidates: &mut Vec<Candidate>) {
    let is_release = |candidate: &mut Candidate| {
        candidate.finding.evidence == Evidence::Allocation { releases_pool: true }
    };
    for release in candidates.extract_if(.., is_release).collect::<Vec<_>>() {
        let allocations = candidates.iter_mut().map(|candidate| &mut candidate.finding).filter(|found| {
            found.evidence.pattern() == Pattern::Allocation
                && found.frequency.recurs() == release.finding.frequency.recurs()
        });
        match allocations.max_by_key(|found| found.saving_ns) {
            Some(found) => {
                found.evidence = release.finding.evidence;
                add(&mut found.ns, release.finding.ns);
            }
            None => candidates.push(release),
        }
    }
}

fn total(candidates: &[Candidate], recurs: bool, of: fn(&Finding) -> u64) -> u64 {
    let findings = candidates.iter().map(|candidate| &candidate.finding);
    sum(findings.filter(|found| found.frequency.recurs() == recurs).map(of))
}

fn keep_worthwhile(candidates: &mut Vec<Candidate>, run_ns: u64, steady_ns: u64) {
    let [one_off, recurring] = [false, true].map(|recurs| total(candidates, recurs, Finding::weight_ns));
    candidates.retain(|Candidate { finding, .. }| {
        let (whole, saving) =
            if finding.frequency.recurs() { (steady_ns, recurring) } else { (run_ns, one_off) };
        saving as f64 >= whole as f64 * HEALTHY
            && finding.weight_ns() as f64 >= (whole as f64 * WORTH_FIXING).max(1.0)
    });
}
