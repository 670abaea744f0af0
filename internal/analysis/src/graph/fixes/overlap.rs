//! Fixes that let work run side by side.

use nvtx_trace::Id;

use crate::graph::capacity::Capacity;
use crate::graph::model::{Graph, Link, NodeId, Role, TaskId, Weights};

/// Nothing waits for these tasks any more, though they still need their engines.
pub(super) fn hide(graph: &Graph, is_hidden: impl Fn(TaskId) -> bool, weights: &mut Weights) {
    for (edge, lag) in graph.edges.iter().zip(&mut weights.lags) {
        if let Role::Task(task) = graph.nodes[edge.from].role
            && is_hidden(task)
        {
            *lag = lag.min(0.0) - weights.ns[edge.from];
        }
    }
}

/// A kernel waits for a kernel of another stream.
pub(in crate::graph) struct KernelWait {
    pub edge: usize,
    pub producer: TaskId,
    pub consumer: TaskId,
}

/// Every such wait that the program asked for. Where it made streams wait and no record says for what,
/// those are the inferred ones.
pub(in crate::graph) fn waits_between_kernels(graph: &Graph, capacity: &Capacity) -> Vec<KernelWait> {
    let mut waits = Vec::new();
    if graph.stream_waits == 0 {
        return waits;
    }
    let has_records = graph.edges.iter().any(|edge| edge.link == Link::Event);
    let computes = |task: &TaskId| capacity.computes(graph, *task);
    // For each node, the task that it stands for or, for a join, that which ended last before it.
    let mut last_tasks: Vec<Option<TaskId>> = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.iter() {
        let last = graph.edges_of(id).map(|edge| graph.edges[edge].from).max_by_key(|&from| graph.end(from));
        last_tasks.push(match node.role {
            Role::Task(task) => Some(task),
            Role::Join => last.and_then(|from| last_tasks[from]),
            _ => None,
        });
    }
    for consumer in (0..graph.tasks.len()).map(TaskId::new).filter(computes) {
        // A stream's waits are a chain of joins before its next work.
        let mut next: Option<NodeId> = Some(graph.tasks[consumer].node);
        while let Some(node) = next.take() {
            for index in graph.edges_of(node) {
                let edge = graph.edges[index];
                if edge.link == Link::Event || (edge.link == Link::Inferred && !has_records) {
                    let is_elsewhere =
                        |task: &TaskId| graph.tasks[*task].work.stream != graph.tasks[consumer].work.stream;
                    let producer = last_tasks[edge.from].filter(computes).filter(is_elsewhere);
                    waits.extend(producer.map(|producer| KernelWait { edge: index, producer, consumer }));
                } else if graph.nodes[edge.from].role == Role::Join {
                    next = Some(edge.from);
                }
            }
        }
    }
    waits
}
