//! What a device can do at once. Work that a change lets overlap still has to share it.

use nvtx_trace::{Capture, DeviceId, Direction, FastMap, Work, WorkKind};

use super::model::{Graph, TaskId, Weights};
use crate::idle::SMALL_COPY;
use crate::index::WorkNames;

/// A part of a device that works beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Engine {
    Compute,
    Collective,
    Copy(Direction),
}

impl Engine {
    pub(super) fn of(work: &Work, names: &WorkNames) -> Self {
        match work.kind {
            WorkKind::Kernel if names.is_collective(work.name) => Self::Collective,
            WorkKind::Copy { direction, .. } if direction != Direction::DeviceToDevice => {
                Self::Copy(direction)
            }
            _ => Self::Compute,
        }
    }
}

/// What each task of a graph needs of its device.
#[derive(Debug)]
pub(super) struct Capacity {
    pub engines: Vec<Engine>,
    /// For each task, the part of its engine that it had while it ran.
    shares: Vec<f64>,
    /// For each task, how full its engine was meanwhile.
    pub fills: Vec<f64>,
}

/// The part of its engine that work would fill alone. A kernel of unknown size fills it.
fn width(work: &Work, multiprocessors: u32) -> f64 {
    match work.kind {
        WorkKind::Kernel if work.blocks > 0 && multiprocessors > 0 => {
            (f64::from(work.blocks) / f64::from(multiprocessors)).min(1.0)
        }
        WorkKind::Kernel => 1.0,
        _ => f64::from(work.bytes > SMALL_COPY),
    }
}

impl Capacity {
    /// Work that ran beside other work, and together overfilled an engine, had only its part of it.
    pub(super) fn new(graph: &Graph, capture: &Capture, names: &WorkNames) -> Self {
        let engines: Vec<_> = graph.tasks.iter().map(|task| Engine::of(&task.work, names)).collect();
        let mut shares: Vec<_> = graph
            .tasks
            .iter()
            .map(|task| width(&task.work, capture.devices[task.device].multiprocessors))
            .collect();
        let mut edges = Vec::with_capacity(2 * graph.tasks.len());
        for (index, task) in
            graph.tasks.iter().enumerate().filter(|(_, task)| task.work.start < task.work.end)
        {
            let engine = (task.device, engines[index]);
            edges.extend([(engine, task.work.start, true, index), (engine, task.work.end, false, index)]);
        }
        edges.sort();

        // `service` is the time so far, each instant divided by how overfull the engine was.
        // `load` is the same, each instant multiplied by how full it was.
        let (mut now, mut filled, mut service, mut load) = (0, 0.0f64, 0.0, 0.0);
        let (mut at_start, mut fills) = (vec![(0.0, 0.0); shares.len()], shares.clone());
        for (_, time, starts, index) in edges {
            let ns = time.saturating_sub(std::mem::replace(&mut now, time)) as f64;
            (service, load) = (service + ns / filled.max(1.0), load + ns * filled.min(1.0));
            if starts {
                (filled, at_start[index]) = (filled + shares[index], (service, load));
            } else {
                let ns = (time - graph.tasks[index].work.start) as f64;
                filled -= shares[index];
                shares[index] *= (service - at_start[index].0) / ns;
                fills[index] = (load - at_start[index].1) / ns;
            }
        }
        Self { engines, shares, fills }
    }

    /// Whether a task is a kernel, other than a collective.
    pub(super) fn computes(&self, graph: &Graph, task: TaskId) -> bool {
        graph.tasks[task].work.kind == WorkKind::Kernel && self.engines[task] == Engine::Compute
    }

    /// Whether a task is a copy that could run beside kernels, and is large enough for that to help.
    pub(super) fn is_pinned_transfer(&self, graph: &Graph, task: TaskId) -> bool {
        let work = &graph.tasks[task].work;
        matches!(self.engines[task], Engine::Copy(_))
            && matches!(work.kind, WorkKind::Copy { pageable: false, .. })
            && work.bytes > SMALL_COPY
    }

    /// For each step, the time that its work needs of the engine that it needs most, and that engine.
    pub(super) fn least_step_times(&self, graph: &Graph, weights: &Weights) -> Vec<(f64, Engine)> {
        let mut tasks = graph
            .tasks
            .iter()
            .zip(self.engines.iter().zip(&self.shares))
            .filter(|(task, _)| task.is_timed)
            .peekable();
        let mut loads: FastMap<(DeviceId, Engine), f64> = FastMap::default();
        let busiest = |&end| {
            while let Some((task, (&engine, share))) = tasks.next_if(|(task, _)| task.node < end) {
                *loads.entry((task.device, engine)).or_default() += share * weights.ns[task.node];
            }
            let loads = loads.drain().map(|((_, engine), ns)| (ns, engine));
            loads.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).unwrap_or((0.0, Engine::Compute))
        };
        graph.step_ends.iter().map(busiest).collect()
    }
}
