//! Takes the profiler's costs out of a graph's times.

use nvtx_trace::{Cost, Id, WorkKind};

use super::costs::{Costs, added, added_outside, mib};
use super::model::{CallRole, Graph, Link, NodeId, Role, Stall, Weights};
use crate::base::calls::CallKind;
use crate::base::{add, low_median};

/// The profiler's costs are taken to be at most this many times those that were measured.
const SLOWEST: f64 = 2.5;
/// Fewer launches than this say nothing of how fast the program ran.
const FEWEST_LAUNCHES: usize = 10;
/// This much host code between two launches leaves the caches cold.
const COOLING_NS: f64 = 10_000.0;
/// How much more cold caches slow the profiler than a whole launch. It was fitted to burn and PyTorch.
const COLD_LEVERAGE: f64 = 1.5;
/// Costs are measured with the driver's calls. Tracing one of the runtime's costs this part of a cheap call more.
const RUNTIME_SURCHARGE: f64 = 0.6;

/// The times of a graph with no profiler.
pub(super) fn weights(graph: &Graph, costs: &Costs) -> Weights {
    let mut weights = without_node_tracing(graph, costs);
    take_off_layer(graph, &mut weights);
    take_off_host_costs(graph, costs, &mut weights);
    take_off_fault_costs(graph, costs, &mut weights);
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
    graph
        .iter()
        .filter(|(_, node)| matches!(node.role, Role::Overhead | Role::LeftOut))
        .for_each(|(id, _)| weights.ns[id] = 0.0);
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

fn take_off_layer(graph: &Graph, weights: &mut Weights) {
    for (id, node) in graph.iter() {
        if let Role::Host { mix, .. } | Role::Awaited { mix, .. } = node.role {
            weights.ns[id] *= 1.0 - graph.layer_shares[mix];
        }
    }
}

fn cost_of(call: &CallRole, costs: &Costs) -> Cost {
    match call.kind {
        CallKind::Launch if call.tasks > 0 => costs.launch,
        CallKind::AsyncCopy | CallKind::BlockingCopy if call.tasks > 0 => costs.copy,
        CallKind::EventRecord | CallKind::StreamWait => costs.event,
        kind if kind.is_memory() => costs.memory_call,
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
    let hidden_call_ns = added(costs.left_out_call) * (1.0 + f64::from(uses_runtime) * RUNTIME_SURCHARGE);
    // For each lane, the cost since its last call that is yet to be taken off.
    let mut owed: Vec<f64> = Vec::new();
    for (id, node) in graph.iter() {
        if matches!(node.role, Role::Awaited { .. }) {
            weights.ns[id] *= unsampled;
        }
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
                // Where calls follow each other closely, a little more is owed than lies between their records.
                *ns = (*ns - inside - owed.min(hidden_call_ns)).max(least);
                *owed = added_outside(cost) * pace;
            }
            _ => {}
        }
        *ns *= unsampled;
    }
}

/// How much dearer the profiler was in this program than in the tight loops that its costs come from.
///
/// The program's launches show how much slower it ran. Where its own code comes between them, that is from
/// cold caches. Much of a launch is spent on the bus, which those do not slow, so the profiler's code slowed more.
fn pace(graph: &Graph, costs: &Costs) -> f64 {
    let (mut launches, mut between, mut host_ns) = (Vec::new(), Vec::new(), 0);
    for [before, node] in graph.nodes.windows(2).map(|pair| [&pair[0], &pair[1]]) {
        match node.role {
            // A launch that had to load its kernel is slow for that reason.
            Role::Call(_) if matches!(before.role, Role::Loading { .. }) => {}
            Role::Call(call) if call.kind == CallKind::Launch && call.tasks > 0 => {
                launches.push(node.time.ns());
                between.push(std::mem::take(&mut host_ns));
            }
            Role::Host { .. } => add(&mut host_ns, node.time.ns()),
            _ => {}
        }
    }
    if launches.len() < FEWEST_LAUNCHES || costs.launch.inside_ns == 0.0 {
        return 1.0;
    }
    let slower = low_median(launches) as f64 / costs.launch.inside_ns;
    let coldness = (low_median(between) as f64 / COOLING_NS).min(1.0);
    (slower + coldness * COLD_LEVERAGE * (slower - 1.0).max(0.0)).min(SLOWEST)
}

/// Tracing faults slows each. A kernel's share is told from its own stall, and the host's from the bytes,
/// since no record says how long the host waited.
fn take_off_fault_costs(graph: &Graph, costs: &Costs, weights: &mut Weights) {
    for stall in &graph.stalls {
        let (recorded_ns, bare_ns) = stall_ns(graph, costs, stall);
        weights.ns[stall.node] = (weights.ns[stall.node] - (recorded_ns - bare_ns)).max(0.0);
    }
}

/// How long faults held a node up as it was recorded, and with no profiler.
pub(super) fn stall_ns(graph: &Graph, costs: &Costs, stall: &Stall) -> (f64, f64) {
    let (cost, recorded_ns) = match graph.task_of(stall.node) {
        Some(_) => (costs.gpu_fault_mib, stall.ns as f64),
        None => {
            let by_bytes = mib(stall.bytes) * costs.host_fault_mib.recorded_ns;
            (costs.host_fault_mib, by_bytes.min(graph.nodes[stall.node].time.ns() as f64))
        }
    };
    (recorded_ns, recorded_ns * (1.0 - added(cost) / cost.recorded_ns.max(1.0)))
}
