//! Fixes to how memory moves.

use nvtx_trace::{Direction, FastMap, WorkKind};

use super::host::drop_wait;
use super::scope::PathSet;
use crate::base::calls::CallKind;
use crate::graph::costs::{Costs, mib};
use crate::graph::model::{Graph, LaneId, Link, NodeId, Role, Task, Weights};
use crate::graph::unprofiled::stall_ns;
use crate::idle::SMALL_COPY;

/// The node in which the call of a task waits for it, if it does.
fn return_of(graph: &Graph, task: &Task) -> Option<NodeId> {
    let next = NodeId(task.node.0 + 1);
    matches!(graph.nodes.get(next.0 as usize)?.role, Role::Return { .. }).then_some(next)
}

/// An upload no longer holds its thread up. A download still does, since its bytes are needed.
pub(super) fn pin(graph: &Graph, costs: &Costs, paths: &PathSet, weights: &mut Weights) {
    // Narrowing to one device leaves the calls of the others' copies in.
    for (id, node) in graph.iter().filter(|(_, node)| paths.has(node.path)) {
        if matches!(node.role, Role::Call(call) if call.kind.is_copy() && call.tasks == 0) {
            weights.ns[id] = weights.ns[id].min(costs.copy.bare_ns);
        }
    }
    for task in graph.tasks.iter().filter(|task| paths.has(graph.nodes[task.node].path)) {
        let WorkKind::Copy { direction, pageable: true } = task.work.kind else { continue };
        if direction == Direction::HostToHost {
            continue;
        }
        weights.ns[task.node] = weights.ns[task.node].min(costs.pinned_ns(task.work.bytes));
        weights.ns[task.call] = weights.ns[task.call].min(costs.copy.bare_ns);
        weights.change_lags(graph, task.node, Link::Submit, |lag| lag.min(graph.usual.submit_ns as f64));
        weights.change_lags(graph, task.node, Link::Stream, |lag| lag.min(graph.usual.stream_ns as f64));
        match return_of(graph, task) {
            Some(returned) if direction == Direction::HostToDevice => drop_wait(graph, returned, weights),
            Some(returned) => {
                weights.change_lags(graph, returned, Link::Wait, |lag| lag.min(graph.usual.wait_ns as f64))
            }
            None => {}
        }
    }
}

/// A small copy that follows another in the same direction only adds its bytes to the first.
pub(super) fn merge_small(graph: &Graph, costs: &Costs, paths: &PathSet, weights: &mut Weights) {
    // For each lane whose last work was a small copy: the direction, first node and bytes of that run.
    let mut runs: FastMap<LaneId, (Direction, NodeId, u64)> = FastMap::default();
    for task in &graph.tasks {
        let Some(call) = graph.call_of(task).filter(|call| call.kind != CallKind::GraphLaunch) else {
            continue;
        };
        let run = runs.remove(&call.lane);
        let WorkKind::Copy { direction, .. } = task.work.kind else { continue };
        if task.work.bytes > SMALL_COPY {
            continue;
        }
        let joins = |run: &(Direction, _, _)| run.0 == direction && paths.has(graph.nodes[task.node].path);
        let Some((_, first, bytes)) = run.filter(joins) else {
            runs.insert(call.lane, (direction, task.node, task.work.bytes));
            continue;
        };
        runs.insert(call.lane, (direction, first, bytes + task.work.bytes));
        weights.ns[first] = weights.ns[first].max(costs.pinned_ns(bytes + task.work.bytes));
        (weights.ns[task.call], weights.ns[task.node]) = (0.0, 0.0);
        weights.change_lags(graph, task.node, Link::Stream, |lag| lag.min(0.0));
        weights.change_lags(graph, task.node, Link::Submit, |lag| lag.min(0.0));
        if let Some(returned) = return_of(graph, task) {
            drop_wait(graph, returned, weights);
        }
    }
}

/// What faults moved page by page, in either direction, is prefetched instead.
pub(super) fn prefetch(graph: &Graph, costs: &Costs, weights: &mut Weights) {
    for stall in &graph.stalls {
        let cost =
            if graph.task_of(stall.node).is_some() { costs.prefetch_mib } else { costs.prefetch_back_mib };
        let saved_ns = stall_ns(graph, costs, stall).1 - mib(stall.bytes) * cost.bare_ns;
        weights.ns[stall.node] = (weights.ns[stall.node] - saved_ns).max(0.0);
    }
}
