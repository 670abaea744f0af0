//! Each thread's outermost calls, with the work that they submitted.

use std::ops::Range;

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, FastMap, Interval, ProcessId, Str, ThreadId, enumerate};

use super::records::{Dependency, Records};
use super::work::Submitted;
use crate::base::calls::{CallKind, CallKinds};

/// How far apart the GPU's clock and the host's may be.
pub(in crate::graph) const CLOCK_TOLERANCE_NS: u64 = 10_000;

/// A call with all those inside it, or a loop that polls until some work is done.
#[derive(Clone, Debug)]
pub(in crate::graph) struct Operation {
    pub thread: ThreadId,
    pub time: Interval,
    pub name: Str,
    pub kind: CallKind,
    pub nested: u32,
    pub correlation: u32,
    /// How many calls that were not recorded came just before it.
    pub hidden: u32,
    /// Indices into [`Loaded::work`](super::Loaded::work).
    pub work: Range<usize>,
    pub dependency: Option<Dependency>,
    pub is_polling: bool,
}

impl Operation {
    pub(in crate::graph) fn waits(&self) -> bool {
        self.is_polling || self.kind.is_blocking_sync()
    }
}

/// For each thread, its operations in order.
pub(super) fn by_thread(
    capture: &Capture,
    time: Interval,
    work: &[Submitted],
    ends: &[(u64, usize)],
    records: &Records,
) -> Vec<Vec<Operation>> {
    let (mut kinds, mut next_work) = (CallKinds::new(&capture.strings), 0);
    let mut correlations: FastMap<ProcessId, Vec<u32>> = FastMap::default();
    let of_thread = |(id, thread): (ThreadId, &nvtx_trace::Thread)| {
        let mut operations: Vec<Operation> = Vec::new();
        for call in thread.calls.within(time, |call| call).iter().filter(|call| time.contains(call.start)) {
            let dependency = records.of(thread.process, call.correlation);
            correlations.entry(thread.process).or_default().push(call.correlation);
            let first_work = next_work;
            let is_submitted = |piece: &&Submitted| (piece.thread, piece.called) <= (id, call.start);
            next_work += work[next_work..].iter().take_while(is_submitted).count();
            match operations.last_mut().filter(|outer| call.start < outer.time.end) {
                Some(outer) => {
                    outer.nested += 1;
                    outer.time.end = outer.time.end.max(call.end);
                    outer.work.end = next_work;
                    outer.dependency = outer.dependency.or(dependency);
                }
                None => operations.push(Operation {
                    thread: id,
                    time: call.interval(),
                    name: call.name,
                    kind: kinds.of(call.name),
                    nested: 0,
                    correlation: call.correlation,
                    hidden: 0,
                    work: first_work..next_work,
                    dependency,
                    is_polling: false,
                }),
            }
        }
        merge_polling(operations, ends)
    };
    let mut by_thread: Vec<Vec<_>> = enumerate(&capture.threads).map(of_thread).collect();

    // A call that a tool leaves out still costs time, and still takes a correlation id.
    correlations.values_mut().for_each(|ids| ids.sort_unstable());
    for operation in by_thread.iter_mut().flatten() {
        let ids = &correlations[&capture.threads[operation.thread].process];
        let before =
            ids[..ids.partition_point(|&id| id < operation.correlation)].last().filter(|&&id| id != 0);
        operation.hidden = before.map_or(0, |id| operation.correlation - id - 1);
    }
    by_thread
}

/// Three or more queries that go on until a piece of work ends are one wait for it.
fn merge_polling(operations: Vec<Operation>, ends: &[(u64, usize)]) -> Vec<Operation> {
    let mut merged = Vec::with_capacity(operations.len());
    for run in operations.chunk_by(|a, b| a.kind == CallKind::Query && b.kind == CallKind::Query) {
        let work_ended_in = |time: Interval| {
            let next = ends.partition_point(|&(end, _)| end + CLOCK_TOLERANCE_NS < time.start);
            ends.get(next).is_some_and(|&(end, _)| end <= time.end + CLOCK_TOLERANCE_NS)
        };
        match run {
            [first, .., before_last, last]
                if last.time.end - first.time.start > 2 * CLOCK_TOLERANCE_NS
                    && work_ended_in(before_last.time.hull(last.time)) =>
            {
                merged.push(Operation { time: first.time.hull(last.time), is_polling: true, ..last.clone() });
            }
            _ => merged.extend_from_slice(run),
        }
    }
    merged
}
