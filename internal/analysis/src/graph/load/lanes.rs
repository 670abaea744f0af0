//! Finds the threads that take turns at driving the GPU, as a training loop and its autograd thread do.
//!
//! Nothing records one handing over to the other. Apart, each would seem to spend the other's turn in
//! its own code, and no change to the other would shorten it. So they are replayed as one *lane*.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, Id, Interval, ProcessId, ThreadId, enumerate};

use super::operations::Operation;
use super::work::Submitted;
use crate::base::sum;
use crate::graph::model::LaneId;
use crate::graph::stretch::Stretch;

/// A thread runs beside a lane if more than one of this many of its calls overlaps one of the lane's.
const CALLS_PER_OVERLAP: usize = 50;
/// A thread is tried against this many of its process's lanes.
const LANES_TRIED: usize = 4;

/// The lanes of a stretch.
pub(in crate::graph) struct Lanes {
    /// None for a thread that neither submits work nor waits for it.
    of_thread: Vec<Option<LaneId>>,
    /// For each lane, the thread that has the most calls.
    pub first_threads: Vec<ThreadId>,
    /// The thread whose steps are timed.
    pub stepping_thread: ThreadId,
}

/// When a lane is in a call: the end of each by its start.
struct Busy {
    process: ProcessId,
    calls: BTreeMap<u64, u64>,
}

impl Busy {
    fn takes_turns_with(&self, operations: &[Operation]) -> bool {
        let overlaps = |operation: &&Operation| {
            let before = self.calls.range(..operation.time.end).next_back();
            before.is_some_and(|(_, &end)| end > operation.time.start)
        };
        operations.iter().filter(overlaps).nth(operations.len() / CALLS_PER_OVERLAP).is_none()
    }
}

impl Lanes {
    pub(super) fn new(
        capture: &Capture,
        stretch: &Stretch,
        by_thread: &[Vec<Operation>],
        work: &[Submitted],
    ) -> Self {
        let drives = |operation: &Operation| operation.waits() || !operation.work.is_empty();
        let mut threads: Vec<(ThreadId, _)> =
            enumerate(by_thread).filter(|(_, operations)| operations.iter().any(drives)).collect();
        threads.sort_by_key(|(_, operations)| Reverse(operations.len()));

        let (mut of_thread, mut first_threads) = (vec![None; by_thread.len()], Vec::new());
        let mut lanes: Vec<Busy> = Vec::new();
        for (index, &(thread, operations)) in threads.iter().enumerate() {
            let process = capture.threads[thread].process;
            let lane = enumerate(&lanes)
                .filter(|(_, lane)| lane.process == process)
                .take(LANES_TRIED)
                .find_map(|(id, lane)| lane.takes_turns_with(operations).then_some(id));
            let lane: LaneId = lane.unwrap_or_else(|| {
                lanes.push(Busy { process, calls: BTreeMap::new() });
                first_threads.push(thread);
                LaneId::new(lanes.len() - 1)
            });
            if index + 1 < threads.len() {
                lanes[lane].calls.extend(operations.iter().map(|call| (call.time.start, call.time.end)));
            }
            of_thread[thread] = Some(lane);
        }

        let begins_step = |thread: ThreadId| {
            let (start, own) = (stretch.time.start, &capture.threads[thread]);
            let ranges = own.ranges.within(Interval::new(start, start + 1), |range| range);
            ranges.iter().any(|range| range.start == start)
                || by_thread[thread.index()][0].time.start == start
        };
        let gpu_ns = |operations: &[Operation]| {
            let submitted = operations.iter().flat_map(|operation| &work[operation.work.clone()]);
            sum(submitted.map(|piece| piece.work.end - piece.work.start))
        };
        let is_timed =
            |thread: ThreadId| stretch.process.is_none_or(|timed| timed == capture.threads[thread].process);
        let stepping = threads.iter().max_by_key(|&&(thread, operations)| {
            let gpu_ns = gpu_ns(operations);
            (is_timed(thread), gpu_ns > 0 && begins_step(thread), gpu_ns)
        });
        Self { of_thread, first_threads, stepping_thread: stepping.map(|&(id, _)| id).unwrap_or_default() }
    }

    pub(in crate::graph) fn of(&self, thread: ThreadId) -> Option<LaneId> {
        self.of_thread[thread]
    }
}
