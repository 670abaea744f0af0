//! Fixes to what a thread does.

use nvtx_trace::{Direction, FastMap, FastSet, StackId, Str, WorkKind};

use super::Whose;
use super::scope::PathSet;
use crate::base::calls::CallKind;
use crate::graph::costs::Costs;
use crate::graph::model::{CallRole, Graph, Link, MixId, NodeId, Role, Weights};
use crate::index::PathId;

pub(super) fn scale(
    graph: &Graph,
    paths: &PathSet,
    stacks: Option<&FastSet<StackId>>,
    whose: Whose,
    factor: f64,
    weights: &mut Weights,
) {
    let shares = graph.shares(|sample| {
        let is_chosen = |stacks: &FastSet<_>| sample.place.stack.is_some_and(|stack| stacks.contains(&stack));
        whose != if sample.is_awaited { Whose::Own } else { Whose::Awaited }
            && paths.has(sample.place.path)
            && stacks.is_none_or(is_chosen)
    });
    // The layer's time has already been taken off.
    let share_of =
        |mix: MixId| (shares[mix] / (1.0 - graph.layer_shares[mix]).max(f64::MIN_POSITIVE)).min(1.0);
    for (id, node) in graph.iter() {
        let share = match node.role {
            Role::Awaited { mix, .. } => share_of(mix),
            _ if whose == Whose::Awaited => continue,
            Role::Host { elsewhere, .. }
                if !paths.has(node.path) && !elsewhere.is_some_and(|path| paths.has(path)) =>
            {
                continue;
            }
            Role::Host { mix, .. } if stacks.is_some() => share_of(mix),
            Role::Host { .. } => 1.0,
            Role::Callback { inside, .. }
                if stacks.is_none() && inside != PathId::ROOT && paths.has(inside) =>
            {
                1.0
            }
            _ => continue,
        };
        weights.ns[id] *= 1.0 - share + share * factor;
    }
}

/// Makes a call return without waiting for the GPU.
pub(super) fn drop_wait(graph: &Graph, id: NodeId, weights: &mut Weights) {
    weights.ns[id] = 0.0;
    weights.change_lags(graph, id, Link::Order, |_| 0.0);
    weights.change_lags(graph, id, Link::Wait, |_| Weights::DROPPED);
}

/// Removes the calls of some kinds, with their waits.
fn drop_calls(graph: &Graph, paths: &PathSet, fits: impl Fn(CallKind) -> bool, weights: &mut Weights) {
    for (id, node) in graph.iter().filter(|(_, node)| paths.has(node.path)) {
        match node.role {
            Role::Call(call) if call.tasks == 0 && fits(call.kind) => weights.ns[id] = 0.0,
            Role::Return { kind, .. } if fits(kind) => drop_wait(graph, id, weights),
            _ => {}
        }
    }
}

/// A copy that blocks is still made.
pub(super) fn drop_waits(graph: &Graph, paths: &PathSet, weights: &mut Weights) {
    drop_calls(graph, paths, CallKind::is_sync, weights);
    let mut last_call = None;
    for (id, node) in graph.iter().filter(|(_, node)| paths.has(node.path)) {
        match node.role {
            Role::Call(call) => last_call = Some(call),
            Role::Return { kind, .. }
                if kind.is_copy() && last_call.is_some_and(|call| !stages(graph, &call)) =>
            {
                drop_wait(graph, id, weights);
            }
            _ => {}
        }
    }
}

/// Whether a call's time goes on moving an upload through the driver's own buffer, and not on waiting.
fn stages(graph: &Graph, call: &CallRole) -> bool {
    let upload = WorkKind::Copy { direction: Direction::HostToDevice, pageable: true };
    graph.tasks[call.task_indices()].iter().any(|task| task.work.kind == upload)
}

/// A pool that keeps its memory has none to release, in whichever range the program waits.
pub(super) fn drop_allocation(graph: &Graph, paths: &PathSet, weights: &mut Weights) {
    drop_calls(graph, paths, CallKind::is_memory, weights);
    for (id, _) in graph.iter().filter(|(_, node)| matches!(node.role, Role::PoolRelease { .. })) {
        weights.ns[id] = 0.0;
    }
}

/// Not every tool records the lazy loading of a kernel, which then hides in its first launch.
pub(super) fn drop_loading(graph: &Graph, costs: &Costs, paths: &PathSet, weights: &mut Weights) {
    drop_calls(graph, paths, |kind| kind == CallKind::Loading, weights);
    for (id, node) in graph.iter() {
        if paths.has(node.path) && matches!(node.role, Role::Loading { .. }) {
            weights.ns[id] = 0.0;
        }
    }
    quicken(graph, costs, paths, true, weights);
}

/// Calls that submit nothing go. Those that do submit take what they usually take.
pub(super) fn drop_slow_calls(graph: &Graph, costs: &Costs, paths: &PathSet, weights: &mut Weights) {
    drop_calls(graph, paths, |kind| kind == CallKind::Other, weights);
    quicken(graph, costs, paths, false, weights);
}

/// A launch need never take longer than this.
const LONGEST_USUAL_CALL_NS: f64 = 10_000.0;

/// Gives calls that submit work the median time of their function. That of a kernel's first launch does not
/// count towards it.
fn quicken(graph: &Graph, costs: &Costs, paths: &PathSet, only_first_launches: bool, weights: &mut Weights) {
    let (mut launched, mut calls) = (FastSet::default(), Vec::new());
    let mut times: FastMap<Str, Vec<f64>> = FastMap::default();
    for (id, node) in graph.iter() {
        let Role::Call(call) = node.role else { continue };
        let Some(task) = graph.tasks[call.task_indices()].first() else { continue };
        let is_first = task.work.kind == WorkKind::Kernel && launched.insert(task.work.name);
        times.entry(call.name).or_default().extend((!is_first).then_some(weights.ns[id]));
        if paths.has(node.path) && (is_first || !only_first_launches) {
            calls.push((id, call.name));
        }
    }
    times.values_mut().for_each(|times| times.sort_unstable_by(f64::total_cmp));
    for (id, name) in calls {
        let usual_ns = times[&name].get(times[&name].len() / 2).copied().unwrap_or(costs.launch.bare_ns);
        weights.ns[id] = weights.ns[id].min(usual_ns).min(LONGEST_USUAL_CALL_NS);
    }
}
