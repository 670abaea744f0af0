//! Takes the profiler's costs out of a graph's times.

use nvtx_trace::{Cost, Id, WorkKind};

use super::calls::CallKind;
use super::costs::{Costs, added, added_outside};
use super::model::{CallRole, Graph, Link, NodeId, Role, Weights};

/// A machine's speed wanders, and the profiler's costs with it, but by no more than this.
const SLOWEST: f64 = 2.0;
/// Costs are measured with the driver's calls. Tracing one of the runtime's costs this part of a cheap call more.
const RUNTIME_SURCHARGE: f64 = 0.6;

/// The times of a graph with no profiler.
pub(super) fn weights(graph: &Graph, costs: &Costs) -> Weights {
    let mut weights = without_node_tracing(graph, costs);
    take_off_host_costs(graph, costs, &mut weights);
    for task in &graph.tasks {
        if graph.call_of(task).is_some_and(|call| call.kind != CallKind::GraphLaunch) {
            let cost = if task.work.kind == WorkKind::Kernel { costs.kernel } else { costs.queued_copy };
            take_off_gpu_cost(graph, task.node, cost, &mut weights);
        }
    }
    weights
}

/// The recorded times, but for graphs that were traced by node, which run as if they were not traced.
pub(super) fn without_node_tracing(graph: &Graph, costs: &Costs) -> Weights {
    let mut weights = without_left_out(graph);
    for (id, node) in graph.iter() {
        if let Role::Call(call) = node.role
            && is_traced_by_node(&call)
        {
            untrace_graph(graph, id, &call, costs, &mut weights);
        }
    }
    weights
}

pub(super) fn without_left_out(graph: &Graph) -> Weights {
    let mut weights = Weights::recorded(graph);
    graph.iter().filter(|(_, node)| node.role == Role::LeftOut).for_each(|(id, _)| weights.ns[id] = 0.0);
    weights
}

pub(super) fn is_traced_by_node(call: &CallRole) -> bool {
    call.kind == CallKind::GraphLaunch && call.tasks > 1
}

/// Tracing nodes makes the launch many times longer, so its recorded length says nothing of the true one.
fn untrace_graph(graph: &Graph, id: NodeId, call: &CallRole, costs: &Costs, weights: &mut Weights) {
    weights.ns[id] = weights.ns[id].min(costs.graph_launch_ns(call.tasks as usize));
    let (returned, submit_ns) = (graph.end(id), graph.usual.submit_ns as f64);
    for task in &graph.tasks[call.task_indices()] {
        weights.change_lags(graph, task.node, Link::Submit, |_| submit_ns);
        // Until the launch returns, a node may wait for the driver to hand it over.
        if task.work.start <= returned {
            weights.change_lags(graph, task.node, Link::Stream, |lag| lag.min(costs.node_gap_ns()));
        }
        weights.ns[task.node] = (weights.ns[task.node] - added(costs.graph_node)).max(0.0);
    }
}

/// Tracing lengthens the gap before queued work, and the work itself. It adds less to work that is
/// shorter than what it was measured with, such as a copy that travels inside its command.
fn take_off_gpu_cost(graph: &Graph, node: NodeId, cost: Cost, weights: &mut Weights) {
    let size = (weights.ns[node] / cost.inside_ns.max(1.0)).min(1.0);
    let (in_all, in_gap) = (added(cost) * size, added_outside(cost) * size);
    weights.change_lags(graph, node, Link::Stream, |lag| (lag - in_gap).max(lag.min(0.0)));
    weights.ns[node] = (weights.ns[node] - (in_all - in_gap)).max(0.0);
}

fn cost_of(call: &CallRole, costs: &Costs) -> Cost {
    match call.kind {
        CallKind::Launch if call.tasks > 0 => costs.launch,
        CallKind::AsyncCopy | CallKind::BlockingCopy if call.tasks > 0 => costs.copy,
        CallKind::EventRecord | CallKind::StreamWait => costs.event,
        _ => costs.call,
    }
}

/// Part of a call's cost lies inside its record. The rest, like that of a range or of a call that was
/// not recorded, looks like host code.
fn take_off_host_costs(graph: &Graph, costs: &Costs, weights: &mut Weights) {
    let pace = pace(graph, costs);
    let sampling = added(costs.sample) * graph.sample_count as f64 / graph.sampled_ns.max(1) as f64;
    let unsampled = 1.0 - sampling.min(0.5);
    let runtime_ns = |is_runtime: bool| f64::from(is_runtime) * added(costs.call) * RUNTIME_SURCHARGE;
    let uses_runtime =
        graph.nodes.iter().any(|node| matches!(node.role, Role::Call(call) if call.is_runtime));
    let hidden_call_ns = added(costs.left_out_call) + runtime_ns(uses_runtime);
    // For each lane, the cost since its last call that is yet to be taken off.
    let mut owed: Vec<f64> = Vec::new();
    for (id, node) in graph.iter() {
        let (Role::Host { lane, .. } | Role::Call(CallRole { lane, .. })) = node.role else { continue };
        owed.resize(owed.len().max(lane.index() + 1), 0.0);
        let (ns, owed) = (&mut weights.ns[id], &mut owed[lane]);
        match node.role {
            Role::Host { range_edges, hidden_calls, .. } => {
                *owed += f64::from(range_edges) * added(costs.range) / 2.0;
                *owed += f64::from(hidden_calls) * hidden_call_ns * pace;
                let paid = owed.min(*ns);
                (*ns, *owed) = (*ns - paid, *owed - paid);
            }
            Role::Call(call) if is_traced_by_node(&call) => {}
            Role::Call(CallRole { kind: CallKind::GraphLaunch, .. }) => {
                *ns = ns.min(costs.graph_launch_ns(costs.nodes_of_whole_graph(*ns)));
            }
            Role::Call(call) => {
                let cost = cost_of(&call, costs);
                let own = added(cost) - added_outside(cost) + runtime_ns(call.is_runtime);
                let inside = (own + f64::from(call.nested) * added(costs.call)) * pace;
                let least = *ns * (cost.bare_ns / cost.inside_ns.max(1.0)).min(1.0) / SLOWEST;
                *ns = (*ns - inside).max(least);
                *owed = added_outside(cost) * pace;
            }
            _ => {}
        }
        *ns *= unsampled;
    }
}

/// How much slower the program's launches were than those that the costs were measured with.
fn pace(graph: &Graph, costs: &Costs) -> f64 {
    let is_launch =
        |role| matches!(role, Role::Call(call) if call.kind == CallKind::Launch && call.tasks > 0);
    let mut launches: Vec<_> =
        graph.nodes.iter().filter(|node| is_launch(node.role)).map(|node| node.time.ns()).collect();
    if launches.is_empty() || costs.launch.inside_ns == 0.0 {
        return 1.0;
    }
    let middle = launches.len() / 2;
    (*launches.select_nth_unstable(middle).1 as f64 / costs.launch.inside_ns).min(SLOWEST)
}
