//! Chooses the lanes whose progress is the time of a replay.
//!
//! A lane that is left out keeps its recorded pace, sleep and all. Were it timed, no change to the others
//! would seem to help.

use nvtx_trace::{Capture, Id, Interval, ThreadId, enumerate};

use super::lanes::Lanes;
use super::operations::Operation;
use super::work::Submitted;
use crate::base::add;
use crate::graph::model::LaneId;
use crate::graph::stretch::Stretch;

/// Who is timed.
pub(in crate::graph) struct Timing {
    /// The thread whose steps are timed, and its lane.
    pub thread: ThreadId,
    pub lane: LaneId,
    /// The thread that has the step's range, if that drives no GPU itself.
    pub marking_thread: Option<ThreadId>,
    /// The lanes that each drive another GPU in every step. A step is taken to start them, and wait for them.
    pub companions: Vec<LaneId>,
    /// For each lane, whether it is timed.
    pub is_timed: Vec<bool>,
}

impl Timing {
    /// `operations` are in order of start.
    pub(super) fn new(
        capture: &Capture,
        stretch: &Stretch,
        lanes: &Lanes,
        operations: &[Operation],
        work: &[Submitted],
    ) -> Option<Self> {
        let start = stretch.time.start;
        let begins_step = |thread: ThreadId| {
            let ranges =
                capture.threads[thread].ranges.within(Interval::new(start, start + 1), |range| range);
            ranges.iter().any(|range| range.start == start)
        };
        let mut gpu_ns = vec![None; capture.threads.len()];
        work.iter()
            .for_each(|piece| add(gpu_ns[piece.thread].get_or_insert(0), piece.work.end - piece.work.start));
        let first_caller =
            operations.first().filter(|first| first.time.start == start).map(|first| first.thread);
        let (thread, _) = enumerate(&gpu_ns).filter(|(_, ns)| ns.is_some()).max_by_key(|&(thread, ns)| {
            let is_asked_for = |asked: ThreadId| {
                (
                    lanes.of(asked) == lanes.of(thread),
                    capture.threads[asked].process == capture.threads[thread].process,
                )
            };
            (stretch.thread.map(is_asked_for), first_caller == Some(thread) || begins_step(thread), ns)
        })?;
        let lane = lanes.of(thread)?;

        let mut timing =
            Self { thread, lane, marking_thread: None, companions: Vec::new(), is_timed: Vec::new() };
        if stretch.is_steps {
            let own = enumerate(&capture.threads).filter(|(_, own)| own.process == lanes.all[lane].process);
            timing.marking_thread =
                own.map(|(id, _)| id).find(|&id| lanes.of(id).is_none() && begins_step(id));
            timing.companions = companions(stretch, lanes, lane, operations);
        }
        let times_all = !stretch.is_steps && stretch.thread.is_none();
        timing.is_timed = lanes.all.iter().map(|lane| times_all && !lane.streams.is_empty()).collect();
        timing.companions.iter().chain([&lane]).for_each(|&lane| timing.is_timed[lane] = true);
        Some(timing)
    }
}

/// The lanes that share no device with the `stepping` one, and are idle at the start of nine steps in ten
/// and submit work in them.
fn companions(stretch: &Stretch, lanes: &Lanes, stepping: LaneId, operations: &[Operation]) -> Vec<LaneId> {
    // For each lane: the last step that it submitted in, how many it did, and how many calls outlast their step.
    let mut counts = vec![(usize::MAX, 0usize, 0usize); lanes.all.len()];
    for operation in operations {
        let Some(lane) = lanes.of(operation.thread) else { continue };
        let step = stretch.step_ends.partition_point(|&end| end <= operation.time.start);
        let (last_step, steps, overruns) = &mut counts[lane];
        *steps += usize::from(!operation.work.is_empty() && std::mem::replace(last_step, step) != step);
        *overruns += usize::from(stretch.step_ends.get(step).is_some_and(|&end| operation.time.end > end));
    }
    let (own, steps) = (&lanes.all[stepping], stretch.step_ends.len());
    let is_companion = |&index: &usize| {
        let (lane, (_, in_steps, overruns)) = (&lanes.all[index], counts[index]);
        in_steps.saturating_sub(overruns) * 10 >= steps * 9
            && lane.process == own.process
            && lane.streams.iter().all(|(device, _)| own.streams.iter().all(|(other, _)| other != device))
    };
    (0..lanes.all.len()).filter(is_companion).map(LaneId::new).collect()
}
