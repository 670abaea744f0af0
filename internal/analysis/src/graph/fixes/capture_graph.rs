//! Replays runs of launches as CUDA graphs.

use nvtx_trace::{FastMap, WorkKind};

use super::scope::PathSet;
use crate::base::calls::CallKind;
use crate::graph::costs::Costs;
use crate::graph::model::{CallRole, Graph, LaneId, Link, NodeId, Role, Weights};

/// Host code between two launches that is longer than this does more than prepare the second.
const LONGEST_DISPATCH_NS: f64 = 500_000.0;

/// A graph ends with a step, unless it has fewer launches than this. Then it takes in the next step too.
const SMALLEST_STEP_GRAPH: usize = 8;

/// Launches that follow each other on one lane, and could be captured together.
#[derive(Default)]
struct Run {
    launches: Vec<(NodeId, CallRole)>,
    /// The host code and the other calls since the first launch. The last `trailing` came after the last.
    between: Vec<NodeId>,
    trailing: usize,
}

pub(super) fn apply(
    graph: &Graph,
    costs: &Costs,
    paths: &PathSet,
    all_host_code: bool,
    weights: &mut Weights,
) {
    let (mut runs, mut finished) = (FastMap::<LaneId, Run>::default(), Vec::new());
    let mut step_ends = graph.step_ends.iter().peekable();
    for (id, node) in graph.iter() {
        if step_ends.next_if_eq(&&id).is_some() {
            finished.extend(
                runs.extract_if(|_, run| run.launches.len() >= SMALLEST_STEP_GRAPH).map(|(_, run)| run),
            );
        }
        let (lane, can_be_captured) = match node.role {
            Role::Host { lane, .. } | Role::Awaited { lane: Some(lane), .. } => {
                (lane, all_host_code || weights.ns[id] <= LONGEST_DISPATCH_NS)
            }
            Role::Call(call) => (call.lane, can_be_captured(graph, &call)),
            _ => continue,
        };
        // A range that is opened for each launch is left between them, for next to no time.
        let is_passing = !all_host_code && !matches!(node.role, Role::Call(_));
        let run = runs.entry(lane).or_default();
        match node.role {
            _ if !can_be_captured || !(paths.has(node.path) || is_passing) => {
                finished.push(std::mem::take(run))
            }
            Role::Call(call) if call.tasks > 0 => {
                run.launches.push((id, call));
                run.trailing = 0;
            }
            _ if paths.has(node.path) && (all_host_code || !run.launches.is_empty()) => {
                run.between.push(id);
                run.trailing += 1;
            }
            _ => {}
        }
    }
    for mut run in finished.into_iter().chain(runs.into_values()).filter(|run| run.launches.len() > 1) {
        if !all_host_code {
            run.between.truncate(run.between.len() - run.trailing);
        }
        replay_as_graph(graph, costs, &run, weights);
    }
}

fn can_be_captured(graph: &Graph, call: &CallRole) -> bool {
    let is_pageable =
        |index: usize| matches!(graph.tasks[index].work.kind, WorkKind::Copy { pageable: true, .. });
    let blocks = matches!(call.kind, CallKind::BlockingCopy | CallKind::Free | CallKind::GraphLaunch);
    !(blocks || call.kind.is_blocking_sync() || call.task_indices().any(is_pageable))
}

fn replay_as_graph(graph: &Graph, costs: &Costs, run: &Run, weights: &mut Weights) {
    run.between.iter().chain(run.launches.iter().map(|(id, _)| id)).for_each(|&id| weights.ns[id] = 0.0);
    let tasks = || run.launches.iter().flat_map(|(_, call)| &graph.tasks[call.task_indices()]);
    weights.ns[run.launches[0].0] = costs.graph_launch_ns(tasks().count());
    for (index, task) in tasks().enumerate() {
        weights.change_lags(graph, task.node, Link::Submit, |_| graph.usual.submit_ns as f64);
        if index > 0 {
            weights.change_lags(graph, task.node, Link::Stream, |lag| lag.min(costs.node_gap_ns()));
        }
        if task.work.kind == WorkKind::Kernel {
            weights.ns[task.node] =
                (weights.ns[task.node] - costs.shorter_in_graph_ns()).max(weights.ns[task.node] / 2.0);
        }
    }
}
