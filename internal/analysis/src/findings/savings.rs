//! Replays the fix of each finding, to learn what it would save.

use nvtx_trace::Interval;

use super::candidate::Candidate;
use super::finding::{Evidence, Pattern};
use crate::graph::{Estimate, Fix, Subject, Whose, Within};
use crate::recurrence::{Frequency, Share};

/// A finding in this many gaps is likely to be in any stretch of the run.
const OFTEN: u64 = 50;

/// Keeps the main replay, and the last other one that a finding needed.
pub(super) struct Appraiser<'a> {
    subject: Subject<'a>,
    main: Option<&'a Estimate>,
    /// With whether it is of the steady steps, and not of the time around one gap.
    other: Option<(bool, Estimate)>,
    /// Some gaps may have been work, and a replay takes them for idle time all the same.
    has_doubt: bool,
}

impl<'a> Appraiser<'a> {
    pub(super) fn new(subject: Subject<'a>, main: Option<&'a Estimate>, has_doubt: bool) -> Self {
        Self { subject, main, other: None, has_doubt }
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
        let (subject, recorded_ns) = (self.subject, candidate.finding.saving_ns);
        candidate.finding.step_saving_ns = subject.steps.map(|_| 0);
        let (mut saving_ns, mut is_done) = (None, false);
        if candidate.finding.frequency.recurs()
            && let Some(steady) = self.steady(candidate)
        {
            tell_waits_apart(subject, steady, candidate, steady.time());
            saving_ns = fix_of(candidate).map(|fix| recurring(subject, steady, &fix, candidate));
            // What is rare, or comes after the loop, may not be in the stretch that stands for the run.
            let is_in_stretch =
                candidate.longest.is_none_or(|share| steady.time().contains(share.gap.submitted));
            is_done = candidate.finding.frequency == Frequency::EveryStep
                || (is_in_stretch && steady.is_nearly_all());
            // What comes often is better told by the stretch than by its one longest gap.
            saving_ns = match saving_ns {
                Some(_) if is_done || subject.steps.is_none() => saving_ns,
                Some(ns) if candidate.finding.count >= OFTEN => Some(ns.min(recorded_ns)),
                _ => None,
            };
        }
        if let Some((share, around)) =
            candidate.longest.filter(|_| !is_done).and_then(|share| Some((share, self.around(&share)?)))
        {
            let has_all = around.time() == subject.whole() && !candidate.finding.frequency.recurs();
            tell_waits_apart(
                subject,
                around,
                candidate,
                if has_all { around.time() } else { share.gap.time },
            );
            let gaps = candidate.finding.ns as f64 / share.ns.max(1) as f64;
            let replayed_ns = fix_of(candidate).map(|fix| match has_all {
                true => around.saving(&fix).run_ns,
                false => (around.saving_in(&fix, share.gap.time) as f64 * gaps.max(1.0)) as u64,
            });
            // The same fix may also help where the pattern recurs.
            saving_ns = saving_ns.max(replayed_ns.map(|ns| ns.min(recorded_ns)));
        }
        // Each of a loop's first steps may load another kernel. That comes to an end, but it sets this run's step.
        if candidate.finding.evidence.pattern() == Pattern::ModuleLoading
            && !candidate.finding.frequency.recurs()
            && subject.steps.is_some_and(|steps| candidate.finding.count >= steps.steady().len() as u64 / 2)
            && let Some((steady, fix)) = self.steady(candidate).zip(fix_of(candidate))
        {
            candidate.finding.step_saving_ns = Some(steady.saving(&fix).step_ns);
        }
        if self.has_doubt && candidate.finding.frequency != Frequency::EveryStep {
            saving_ns = saving_ns.map(|ns| ns.min(recorded_ns));
        }
        candidate.finding.saving_ns =
            if fix_of(candidate).is_some() { saving_ns.unwrap_or(recorded_ns) } else { 0 };
    }

    /// The replay of the steady steps, or of the run, that times the process that the candidate held up.
    fn steady(&mut self, candidate: &Candidate) -> Option<&Estimate> {
        let (subject, main) = (self.subject, self.main?);
        let process = candidate.longest.map_or(main.process(), |share| share.gap.process);
        let thread = candidate.longest.and_then(|share| share.gap.thread);
        let is_alone = subject.events.capture.processes.len() == 1;
        if is_alone || (subject.steps.is_some() && main.process() == process) {
            return Some(main);
        }
        self.other(true, |other| other.process() == process, || subject.estimate(thread))
    }

    /// A replay that has this gap, and times the process that it waited for.
    fn around(&mut self, Share { gap, .. }: &Share) -> Option<&Estimate> {
        let subject = self.subject;
        let serves = |other: &Estimate| {
            other.times_only(gap.thread) && other.time().intersection(gap.time) == gap.time
        };
        match self.main? {
            main if main.time() == subject.whole() && main.times_only(gap.thread) => Some(main),
            _ => self.other(false, serves, || subject.estimate_around(gap.time, gap.thread)),
        }
    }

    fn other(
        &mut self,
        is_steady: bool,
        serves: impl Fn(&Estimate) -> bool,
        replay: impl FnOnce() -> Option<Estimate>,
    ) -> Option<&Estimate> {
        if !self.other.as_ref().is_some_and(|(was_steady, other)| *was_steady == is_steady && serves(other)) {
            // One is dropped before the next is built.
            self.other = None;
            self.other = replay().map(|other| (is_steady, other));
        }
        self.other.as_ref().map(|(_, other)| other)
    }
}

/// Fills in what a fix saves of a step, and returns what it saves in all.
fn recurring(subject: Subject, steady: &Estimate, fix: &Fix, candidate: &mut Candidate) -> u64 {
    let (mut saving, found) = (steady.saving(fix), &mut candidate.finding);
    if found.evidence == Evidence::SlowCalls {
        // Its fix shortens every slow launch in the range, also those that another pattern explains.
        saving.run_ns = saving.run_ns.min(found.ns);
        saving.step_ns = saving.step_ns.min(found.ns / steady.step_count.saturating_sub(1).max(1));
    }
    found.step_saving_ns = subject.steps.map(|_| saving.step_ns);
    let spike = candidate.spike.filter(|spike| steady.time().contains(spike.gap.submitted));
    let run_ns = match found.frequency {
        Frequency::EveryStep => saving.step_ns.saturating_mul(steady.step_count),
        _ => saving.run_ns.saturating_sub(spike.map_or(0, |spike| steady.in_all(spike.ns))),
    };
    // The last step has no gap after it. Only a fix that shortens work can save more than the GPU waited.
    let shortens_work = matches!(fix, Fix::Pin(_) | Fix::MergeSmallCopies(_) | Fix::Graph { .. });
    let idle_ns = candidate.longest.map(|share| subject.events.idle.idle_ns(share.device));
    run_ns.min(idle_ns.filter(|_| !shortens_work).unwrap_or(u64::MAX))
}

/// The idle rule sees only that a thread or a stream waited. The graph knows for what. `time` is the
/// replay's whole stretch, or the candidate's longest gap.
fn tell_waits_apart(subject: Subject, estimate: &Estimate, candidate: &mut Candidate, time: Interval) {
    let found = &mut candidate.finding;
    if !matches!(found.evidence, Evidence::Synchronization | Evidence::UnseenWait { callback: None, .. }) {
        return;
    }
    let waits = estimate.other_waits(subject.events, &Within::Own(candidate.sites.clone()), time);
    let idle_ns = candidate.longest.filter(|_| time != estimate.time()).map_or(found.ns, |share| share.ns);
    let is_most = |ns: u64| ns > idle_ns / 2;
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
    if let Some(fix) = &candidate.own_fix {
        return Some(fix.clone());
    }
    let within = Within::Own(candidate.sites.clone());
    Some(match candidate.finding.evidence.pattern() {
        Pattern::HostWork
        | Pattern::HostAllocator
        | Pattern::GcPause
        | Pattern::DebugBuild
        | Pattern::DataLoader => Fix::ScaleHost {
            within: candidate.host_code(),
            stacks: candidate.stacks.clone(),
            whose: Whose::Own,
            factor: 0.0,
        },
        Pattern::WaitsForThread => Fix::EnoughCpus,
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
