//! Replays the fix of each finding, to learn what it would save.

use nvtx_trace::{FastMap, ProcessId};

use super::candidate::Candidate;
use super::finding::{Evidence, Pattern};
use crate::graph::{Estimate, Fix, Subject, Within};
use crate::recurrence::Frequency;

/// Keeps the replays that findings have needed so far.
pub(super) struct Appraiser<'a> {
    subject: Subject<'a>,
    main: Option<&'a Estimate>,
    /// The steady steps of the processes that the main replay does not time.
    others: FastMap<ProcessId, Option<Estimate>>,
    /// The last stretch that was replayed for a one-off finding.
    around: Option<Estimate>,
}

impl<'a> Appraiser<'a> {
    pub(super) fn new(subject: Subject<'a>, main: Option<&'a Estimate>) -> Self {
        Self { subject, main, others: FastMap::default(), around: None }
    }

    /// Fills in the savings. Where no replay can be made, the recorded time stands.
    pub(super) fn appraise(&mut self, candidate: &mut Candidate) {
        let subject = self.subject;
        candidate.finding.step_saving_ns = subject.steps.map(|_| 0);
        let estimate = self.estimate_for(candidate);
        if let Some(estimate) = estimate {
            tell_waits_apart(subject, estimate, candidate);
        }
        let Some(fix) = fix_of(candidate) else {
            candidate.finding.saving_ns = 0;
            return;
        };
        let Some(estimate) = estimate else { return };
        let (saving, found) = (estimate.saving(&fix), &mut candidate.finding);
        if !found.frequency.recurs() {
            // The fix may also help where the pattern recurs, and the stretch may hold only one of its gaps.
            let in_stretch =
                candidate.longest.filter(|_| estimate.time() != subject.whole()).map_or(found.ns, |it| it.ns);
            let scaled = saving.run_ns as f64 * (found.ns as f64 / in_stretch.max(1) as f64).max(1.0);
            found.saving_ns = found.saving_ns.min(scaled as u64);
            return;
        }
        found.step_saving_ns = subject.steps.map(|_| saving.step_ns);
        let spike = candidate.spike.filter(|spike| estimate.time().contains(spike.gap.submitted));
        found.saving_ns = match found.frequency {
            Frequency::EveryStep => saving.step_ns.saturating_mul(estimate.step_count),
            _ => saving.run_ns.saturating_sub(spike.map_or(0, |spike| estimate.in_all(spike.ns))),
        };
    }

    /// A replay that has the candidate's longest gap, and times the process that it waited for.
    fn estimate_for(&mut self, candidate: &Candidate) -> Option<&Estimate> {
        let (subject, main) = (self.subject, self.main?);
        let gap = candidate.longest.map(|share| share.gap);
        let process = gap.map_or(main.process(), |gap| gap.process);
        let is_alone = subject.events.capture.processes.len() == 1;
        let is_whole = main.time() == subject.whole();
        let in_main = candidate.finding.frequency.recurs() || is_whole;
        if in_main && (is_alone || (subject.steps.is_some() && main.process() == process)) {
            return Some(main);
        } else if in_main {
            return self.others.entry(process).or_insert_with(|| subject.estimate(Some(process))).as_ref();
        }
        let time = gap.map(|gap| gap.time).unwrap_or_default();
        let has_gap =
            |around: &Estimate| around.process() == process && around.time().intersection(time) == time;
        if !self.around.as_ref().is_some_and(has_gap) {
            self.around = None;
            self.around = subject.estimate_around(time, process);
        }
        self.around.as_ref()
    }
}

/// The idle rule sees only that a thread or a stream waited. The graph knows for what.
fn tell_waits_apart(subject: Subject, estimate: &Estimate, candidate: &mut Candidate) {
    let found = &mut candidate.finding;
    if found.evidence == Evidence::MissingCalls && estimate.has_conditional_work() {
        found.evidence = Evidence::UnseenWork;
    }
    if !matches!(found.evidence.pattern(), Pattern::Synchronization | Pattern::UnseenWait) {
        return;
    }
    let waits = estimate.other_waits(subject.events, &Within::Own(candidate.sites.clone()));
    let is_most = |ns: u64| ns > found.ns / 2;
    match &mut found.evidence {
        Evidence::UnseenWait { callback, .. } => {
            *callback = is_most(waits.callback_ns).then_some(waits.callback)
        }
        _ if is_most(waits.unseen_work_ns) && subject.has_every_device => {
            found.evidence = Evidence::UnseenWork
        }
        _ if is_most(waits.pool_release_ns) => found.evidence = Evidence::Allocation { releases_pool: true },
        _ if is_most(waits.callback_ns) => {
            let work = found.call.as_ref().map(|call| call.name.clone()).unwrap_or_default();
            found.evidence =
                Evidence::UnseenWait { work, usual_latency_ns: 0, callback: Some(waits.callback) };
        }
        _ => {}
    }
}

/// What following a finding's advice does to the program. None if the fault is the recording's.
fn fix_of(candidate: &Candidate) -> Option<Fix> {
    let within = Within::Own(candidate.sites.clone());
    Some(match candidate.finding.evidence.pattern() {
        Pattern::HostWork | Pattern::HostAllocator | Pattern::GcPause | Pattern::DebugBuild => {
            Fix::ScaleHost { within, stacks: candidate.stacks.clone(), factor: 0.0 }
        }
        Pattern::PageableCopies => Fix::Pin(within),
        Pattern::SmallCopies => Fix::MergeSmallCopies(within),
        Pattern::Synchronization => Fix::NoSync(within),
        Pattern::Allocation => Fix::NoAllocation(within),
        Pattern::TinyKernels => {
            Fix::Graph { within: Within::Inside(candidate.sites.clone()), all_host_code: false }
        }
        Pattern::ModuleLoading => Fix::NoLoading(within),
        Pattern::SlowCalls => Fix::NoSlowCalls(within),
        Pattern::UnseenWait => Fix::NoUnseenWait(within),
        _ => return None,
    })
}
