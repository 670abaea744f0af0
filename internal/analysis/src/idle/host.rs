//! Says whether a submitting thread ran, slept or waited for a CPU in its own code, and for whom it waited.

use nvtx_trace::{Capture, DeviceId, Interval, ThreadId, enumerate};

use crate::base::Scope;
use crate::waits::{
    CountedWait, Piece, SleepKind, ThreadState, Timeline, Timelines, WaitReason, WaitSums, Waited,
};

/// What is known of a thread in its own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostState {
    /// None if it was not sampled then.
    pub state: Option<ThreadState>,
    /// Why it waited, if it did.
    pub reason: Option<WaitReason>,
    /// Another thread is to blame.
    pub(crate) has_culprit: bool,
    pub(crate) is_for_loader: bool,
}

/// Parts a thread's `time` into stretches of one state each, and notes those in which it slept.
pub(super) fn states(
    timelines: &Timelines,
    (thread, timeline): (ThreadId, &Timeline),
    device: DeviceId,
    time: Interval,
    waits: &mut Vec<CountedWait>,
) -> Vec<(Interval, HostState)> {
    let (mut states, mut now) = (Vec::<(Interval, HostState)>::new(), time.start);
    let seen =
        |state| HostState { state: Some(state).filter(|_| !timelines.is_guessed), ..HostState::default() };
    while now < time.end {
        let mut until = time.end;
        let piece = timeline.piece_at(now, &mut until);
        let time = Interval::new(std::mem::replace(&mut now, until), until);
        match piece {
            Piece::Running => states.push((time, seen(ThreadState::Running))),
            Piece::WithoutCpu(_) => {
                states.push((
                    time,
                    HostState { reason: Some(WaitReason::Cpu), ..seen(ThreadState::WaitingForCpu) },
                ));
            }
            Piece::Asleep(unseen) if unseen.kind == SleepKind::Unsampled => {
                states.push((time, HostState { reason: Some(WaitReason::Unknown), ..HostState::default() }));
            }
            Piece::Asleep(sleep) => {
                let charges = timelines.follow(thread, sleep, time);
                waits.extend(CountedWait::all(device, thread, sleep.place, &charges));
                states.extend(charges.iter().map(|charge| {
                    let (has_culprit, is_for_loader) = (charge.culprit.is_some(), charge.is_for_loader);
                    (
                        charge.time,
                        HostState {
                            reason: Some(charge.reason),
                            has_culprit,
                            is_for_loader,
                            ..seen(ThreadState::Asleep)
                        },
                    )
                }));
            }
        }
    }
    states
}

/// The sums of every thread's sleeps in scope, for a capture that has no GPU work.
pub(super) fn all_waits(capture: &Capture, timelines: &Timelines, scope: &Scope) -> Vec<Waited> {
    let mut sums = WaitSums::new(capture, timelines);
    for_each_sleep(capture, timelines, scope, |wait| sums.add(wait));
    sums.finish()
}

/// Gives `visit` each stretch of those sleeps.
pub(crate) fn for_each_sleep(
    capture: &Capture,
    timelines: &Timelines,
    scope: &Scope,
    mut visit: impl FnMut(&CountedWait),
) {
    let mut in_scope = scope.readers();
    for (id, thread) in enumerate::<ThreadId, _>(&capture.threads) {
        let absences = timelines.of(id).map_or(&[][..], Timeline::absences);
        for sleep in absences.iter().filter(|absence| absence.place.stack.is_some()) {
            let asleep = Interval::new(
                sleep.time.start,
                if sleep.lacks_cpu() { sleep.ready_at } else { sleep.time.end },
            );
            for time in in_scope[thread.process].clip(asleep.intersection(scope.time)) {
                let charges = timelines.follow(id, sleep, time);
                CountedWait::all(DeviceId::default(), id, sleep.place, &charges)
                    .for_each(|wait| visit(&wait));
            }
        }
    }
}
