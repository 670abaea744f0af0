//! Finds the kernels and the host code that page faults held up. No record ties a fault to either, so
//! they are matched by time.

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, EventKind, Interval, Owner, ProcessId, WorkKind};

use super::load::argument;
use super::model::{Graph, NodeId, Role, Stall};
use crate::base::{add, sum};

/// A fault, or a migration that one caused.
struct Paging {
    time: Interval,
    faults: u64,
    bytes: u64,
    /// The GPU asked for the pages, and not the host.
    is_for_gpu: bool,
}

pub(super) fn stalls(capture: &Capture, graph: &Graph, time: Interval) -> Vec<Stall> {
    let time =
        Interval::new(time.start, graph.tasks.iter().map(|task| task.work.end).fold(time.end, u64::max));
    let mut stalls = Vec::new();
    for track in &capture.tracks {
        let Owner::Device(_) = track.owner else { continue };
        let mut paging = Vec::new();
        for kind in [EventKind::PageFault, EventKind::Migration] {
            for event in &track.events.of(kind).within(time, |event| event) {
                let value = |name| argument(kind, &event, name);
                if value("prefetch") != Some(1) {
                    paging.push(Paging {
                        time: event.interval(),
                        faults: value("faults").unwrap_or(0),
                        bytes: value("bytes").unwrap_or(0),
                        is_for_gpu: value("to_device") != Some(0),
                    });
                }
            }
        }
        paging.sort_by_key(|paging| paging.time);
        if !paging.is_empty() {
            stalls.extend(graph.iter().filter_map(|(id, _)| stall_of(graph, id, track.process, &paging)));
        }
    }
    stalls
}

fn stall_of(graph: &Graph, id: NodeId, process: ProcessId, paging: &[Paging]) -> Option<Stall> {
    let time = graph.nodes[id].time;
    let is_kernel = match graph.task_of(id) {
        Some(task) if task.work.kind == WorkKind::Kernel && task.work.process == process => true,
        _ if matches!(graph.nodes[id].role, Role::Host { .. }) => false,
        _ => return None,
    };
    let from = |instant| paging.partition_point(|paging| paging.time.start < instant);
    let own = paging[from(time.start)..from(time.end)].iter().filter(|paging| paging.is_for_gpu == is_kernel);
    let mut stall = Stall { node: id, ns: 0, faults: 0, bytes: 0 };
    for paging in own.clone() {
        add(&mut stall.faults, paging.faults);
        add(&mut stall.bytes, paging.bytes);
    }
    let padded = own.map(|paging| {
        Interval::new(paging.time.start.saturating_sub(SERVICE_NS), paging.time.end + SERVICE_NS)
    });
    stall.ns = sum(Interval::union_of_sorted(padded).map(|paging| paging.intersection(time).ns()));
    (stall.ns > 0).then_some(stall)
}

/// The driver works on a fault for about this long before and after what its record shows.
const SERVICE_NS: u64 = 50_000;
