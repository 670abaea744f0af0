//! Replays the fix of each finding, to learn what it would save.

use super::candidate::Candidate;
use super::finding::{Evidence, Pattern};
use crate::graph::{Estimate, Fix, Subject, Within};
use crate::recurrence::Frequency;

/// Keeps the main replay, and the last other one that a finding needed.
pub(super) struct Appraiser<'a> {
    subject: Subject<'a>,
    main: Option<&'a Estimate>,
    /// With whether it is of the steady steps, and not of the time around one gap.
    other: Option<(bool, Estimate)>,
}

impl<'a> Appraiser<'a> {
    pub(super) fn new(subject: Subject<'a>, main: Option<&'a Estimate>) -> Self {
        Self { subject, main, other: None }
    }

    /// Appraises them in an order in which those that need the same replay come together.
    pub(super) fn appraise_all(&mut self, candidates: &mut [Candidate]) {
        candidates.sort_by_key(|candidate| {
            let gap = candidate.longest.map(|share| (share.gap.process, share.gap.time));
            (candidate.finding.frequency.recurs(), gap)
        });
        candidates.iter_mut().for_each(|candidate| self.appraise(candidate));
    }

    /// Fills in the savings. Where no replay can be made, the recorded time stands.
    pub(super) fn appraise(&mut self, candidate: &mut Candidate) {
        let subject = self.subject;
        candidate.finding.step_saving_ns = subject.steps.map(|_| 0);
        let is_steady = self.is_steady(candidate);
        let estimate = self.estimate_for(candidate);
        if let Some(estimate) = estimate {
            tell_waits_apart(subject, estimate, candidate);
        }
        let Some(fix) = fix_of(candidate) else {
            candidate.finding.saving_ns = 0;
            return;
        };
        let Some(estimate) = estimate else { return };
        let (mut saving, found) = (estimate.saving(&fix), &mut candidate.finding);
        if found.evidence == Evidence::SlowCalls {
            // Its fix shortens every slow launch in the range, also those that another pattern explains.
            saving.run_ns = saving.run_ns.min(found.ns);
            saving.step_ns = saving.step_ns.min(found.ns / estimate.step_count.saturating_sub(1).max(1));
        }
        if !is_steady {
            // The fix may also help elsewhere in the stretch, and the stretch may hold only one of its gaps.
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

    /// Whether it recurs in the stretch that stands for the run. One that is rare, or comes after the loop, may not.
    fn is_steady(&self, Candidate { finding, longest, .. }: &Candidate) -> bool {
        let is_outside = || {
            self.main.zip(*longest).is_some_and(|(main, share)| !main.time().contains(share.gap.submitted))
        };
        match finding.frequency {
            Frequency::Times(_) => self.subject.steps.is_none() || !is_outside(),
            frequency => frequency.recurs(),
        }
    }

    /// A replay that has the candidate's longest gap, and times the process that it waited for.
    fn estimate_for(&mut self, candidate: &Candidate) -> Option<&Estimate> {
        let (subject, main) = (self.subject, self.main?);
        let gap = candidate.longest.map(|share| share.gap);
        let process = gap.map_or(main.process(), |gap| gap.process);
        let is_alone = subject.events.capture.processes.len() == 1;
        let in_main = main.time() == subject.whole() || self.is_steady(candidate);
        if in_main && (is_alone || (subject.steps.is_some() && main.process() == process)) {
            return Some(main);
        }
        let time = gap.map(|gap| gap.time).unwrap_or_default();
        let serves = |(is_steady, other): &(bool, Estimate)| {
            (*is_steady, other.process()) == (in_main, process)
                && (in_main || other.time().intersection(time) == time)
        };
        if !self.other.as_ref().is_some_and(serves) {
            // One is dropped before the next is built.
            self.other = None;
            let other = if in_main {
                subject.estimate(Some(process))
            } else {
                subject.estimate_around(time, process)
            };
            self.other = other.map(|other| (in_main, other));
        }
        self.other.as_ref().map(|(_, other)| other)
    }
}

/// The idle rule sees only that a thread or a stream waited. The graph knows for what.
fn tell_waits_apart(subject: Subject, estimate: &Estimate, candidate: &mut Candidate) {
    let found = &mut candidate.finding;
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
