//! Finds the threads that take turns at driving the GPU, as a training loop and its autograd thread do.
//!
//! Nothing records one handing over to the other. Apart, each would seem to spend the other's turn in
//! its own code, and no change to the other would shorten it. So they are replayed as one *lane*.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, DeviceId, FastSet, Id, ProcessId, ThreadId, enumerate};

use super::operations::Operation;
use super::work::Submitted;
use crate::base::calls::CallKind;
use crate::graph::model::LaneId;

/// A thread runs beside a lane if more than one of this many of its calls overlaps one of the lane's.
const CALLS_PER_OVERLAP: usize = 50;
/// A thread is tried against this many of its process's lanes.
const LANES_TRIED: usize = 4;

/// The lanes of a stretch.
pub(in crate::graph) struct Lanes {
    /// None for a thread that neither submits work nor waits for it.
    of_thread: Vec<Option<LaneId>>,
    pub all: Vec<Lane>,
}

/// One thread, or several that take turns.
pub(in crate::graph) struct Lane {
    pub process: ProcessId,
    /// The one that has the most calls comes first.
    pub threads: Vec<ThreadId>,
    /// Those that it submits work to.
    pub streams: FastSet<(DeviceId, u32)>,
    /// The events that it records or waits for. None stands for any that no record names.
    events: FastSet<Option<u64>>,
    /// The end of each of its calls, by its start.
    calls: BTreeMap<u64, u64>,
}

impl Lane {
    /// Calls that never overlap are not enough, since those of independent threads seldom do. The thread
    /// must also use the lane's streams or events, or only wait, or live and die between two of the lane's calls.
    fn takes_turns_with(
        &self,
        operations: &[Operation],
        (streams, events): (&FastSet<(DeviceId, u32)>, &FastSet<Option<u64>>),
    ) -> bool {
        let is_in_call = |start: u64, end: u64| {
            self.calls.range(..end).next_back().is_some_and(|(_, &returned)| returned > start)
        };
        let [first, last] = [&operations[0], &operations[operations.len() - 1]];
        let mut overlaps = operations.iter().filter(|call| is_in_call(call.time.start, call.time.end));
        let may_share =
            |a: &FastSet<Option<u64>>, b: &FastSet<Option<u64>>| a.contains(&None) && !b.is_empty();
        let is_linked = streams.is_empty()
            || self.streams.is_empty()
            || !streams.is_disjoint(&self.streams)
            || !events.is_disjoint(&self.events)
            || may_share(events, &self.events)
            || may_share(&self.events, events);
        !is_in_call(first.time.start, last.time.end)
            || (is_linked && overlaps.nth(operations.len() / CALLS_PER_OVERLAP).is_none())
    }
}

impl Lanes {
    pub(super) fn new(capture: &Capture, by_thread: &[Vec<Operation>], work: &[Submitted]) -> Self {
        let drives = |operation: &Operation| operation.waits() || !operation.work.is_empty();
        let mut threads: Vec<(ThreadId, _)> =
            enumerate(by_thread).filter(|(_, operations)| operations.iter().any(drives)).collect();
        threads.sort_by_key(|&(thread, operations)| {
            (capture.threads[thread].process, Reverse(operations.len()))
        });

        let mut lanes = Self { of_thread: vec![None; by_thread.len()], all: Vec::new() };
        let process = |&(thread, _): &(ThreadId, _)| capture.threads[thread].process;
        for of_process in threads.chunk_by(|a, b| process(a) == process(b)) {
            let first_lane = lanes.all.len();
            for entry @ &(thread, operations) in of_process {
                let submitted = operations.iter().flat_map(|operation| &work[operation.work.clone()]);
                let streams = submitted.map(|piece| (piece.device, piece.work.stream)).collect();
                let uses_event =
                    |call: &&Operation| matches!(call.kind, CallKind::EventRecord | CallKind::StreamWait);
                let events = operations
                    .iter()
                    .filter(uses_event)
                    .map(|call| call.dependency.and_then(|it| it.event))
                    .collect();
                let mut tried = lanes.all[first_lane..].iter().take(LANES_TRIED);
                let found = tried.position(|lane| lane.takes_turns_with(operations, (&streams, &events)));
                let index = found.map_or(lanes.all.len(), |index| first_lane + index);
                if found.is_none() {
                    let (threads, streams, events, calls) = Default::default();
                    lanes.all.push(Lane { process: process(entry), threads, streams, events, calls });
                }
                let lane = &mut lanes.all[index];
                lane.threads.push(thread);
                lane.streams.extend(streams);
                lane.events.extend(events);
                if of_process.len() > 1 && index < first_lane + LANES_TRIED {
                    lane.calls.extend(operations.iter().map(|call| (call.time.start, call.time.end)));
                }
                lanes.of_thread[thread] = Some(LaneId::new(index));
            }
        }
        lanes
    }

    pub(in crate::graph) fn of(&self, thread: ThreadId) -> Option<LaneId> {
        self.of_thread[thread]
    }
}
