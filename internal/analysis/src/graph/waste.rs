//! Finds the ways in which a busy GPU is wasted.

use std::cmp::Reverse;

use nvtx_trace::list::Row;
use nvtx_trace::{DeviceId, FastMap, FastSet, Id, Interval, enumerate};

use super::capacity::Engine;
use super::estimate::Estimate;
use super::fixes::{Fix, waits_between_kernels};
use super::model::{Graph, Task, TaskId};
use crate::base::{Site, low_median, most_time, sum};
use crate::events::Events;

/// A kernel is narrow if, with all that runs beside it, it fills no more of the GPU than this.
const NARROW: f64 = 1.0 / 3.0;
/// A kernel shorter than this has little work to divide.
const SHORTEST_NARROW_NS: u64 = 20_000;
/// Kernels take turns if the time in which any runs is this part of all their times.
const SERIAL: f64 = 0.9;
/// How many narrow kernels are tried, from the one with the most time.
const NARROW_KERNELS_TRIED: usize = 3;

/// Work that keeps a GPU busy for longer than it need.
#[derive(Debug)]
pub(crate) struct Waste {
    pub kind: WasteKind,
    pub fix: Fix,
    /// The busy time concerned and the number of pieces, over all that the replay stands for.
    pub ns: u64,
    pub count: u64,
    /// The range that has most of that time.
    pub range: Option<Site>,
    /// Of the longest piece: its device, its start and its name.
    pub device: DeviceId,
    pub start_ns: u64,
    pub name: String,
}

/// What is wrong, with the figures that only it has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum WasteKind {
    SerialStreams { streams: u64, waits: u64 },
    NarrowKernel { blocks: u32, multiprocessors: u32, median_ns: u64 },
    ExposedCopies { bytes: u64 },
    ExposedCollectives,
    PageFaults { faults: u64, bytes: u64 },
}

struct Finder<'a> {
    events: &'a Events,
    estimate: &'a Estimate,
    graph: &'a Graph,
}

impl Estimate {
    /// All that might be worth fixing. Only its saving can tell.
    pub(crate) fn waste(&self, events: &Events) -> Vec<Waste> {
        let (graph, capacity) = (&self.replayer.graph, &self.replayer.capacity);
        let finder = Finder { events, estimate: self, graph };
        let copies = finder.exposed(|task| capacity.is_pinned_transfer(graph, task));
        let bytes = self.in_all(sum(copies.iter().map(|(task, _)| task.work.bytes)));
        let collectives = finder.exposed(|task| capacity.engines[task] == Engine::Collective);
        let one_of_each = [
            finder.serial_streams(),
            finder.waste(WasteKind::ExposedCopies { bytes }, Fix::OverlapCopies, &copies),
            finder.waste(WasteKind::ExposedCollectives, Fix::OverlapCollectives, &collectives),
            finder.page_faults(),
        ];
        one_of_each.into_iter().flatten().chain(finder.narrow_kernels()).collect()
    }
}

impl<'a> Finder<'a> {
    fn tasks(&self) -> impl Iterator<Item = (TaskId, &'a Task)> {
        enumerate(&self.graph.tasks)
    }

    fn computes(&self, task: TaskId) -> bool {
        self.estimate.replayer.capacity.computes(self.graph, task)
    }

    /// `pieces` are the tasks concerned, each with its wasted time. Only the device that has most of it counts.
    fn waste(&self, kind: WasteKind, fix: Fix, pieces: &[(&Task, u64)]) -> Option<Waste> {
        let device = most_time(pieces.iter().map(|&(task, ns)| (task.device, ns)))?;
        let pieces = || pieces.iter().filter(|(task, _)| task.device == device);
        let paths = &self.graph.paths;
        let site = most_time(
            pieces().map(|&(task, ns)| (paths.site_across_steps(self.graph.nodes[task.node].path), ns)),
        )?;
        let (longest, _) = pieces().max_by_key(|&&(task, ns)| (ns, Reverse(task.node)))?;
        Some(Waste {
            kind,
            fix,
            ns: self.estimate.in_all(sum(pieces().map(|&(_, ns)| ns))),
            count: self.estimate.in_all(pieces().count() as u64),
            range: site.map(|site| paths.sites.describe_across_steps(site)),
            device,
            start_ns: longest.work.start,
            name: self.events.index.work_names.get((&longest.work).into()).to_owned(),
        })
    }

    /// The chosen tasks, each with the time in which it ran, and no kernel or earlier chosen task did. A
    /// device that computes nothing has nothing to overlap them with.
    fn exposed(&self, is_chosen: impl Fn(TaskId) -> bool) -> Vec<(&'a Task, u64)> {
        let mut chosen: Vec<_> =
            self.tasks().filter(|&(id, _)| is_chosen(id)).map(|(_, task)| task).collect();
        chosen.sort_by_key(|task| (task.device, task.work.start));
        let (mut exposed, mut kernels) = (Vec::new(), FastMap::<DeviceId, Vec<Interval>>::default());
        for (_, task) in self.tasks().filter(|&(id, _)| !chosen.is_empty() && self.computes(id)) {
            kernels.entry(task.device).or_default().push(task.work.interval());
        }
        for tasks in chosen.chunk_by(|a, b| a.device == b.device) {
            let computing = Interval::union(kernels.remove(&tasks[0].device).unwrap_or_default());
            let mut covered_until = 0;
            for &task in tasks.iter().filter(|_| !computing.is_empty()) {
                let own = Interval::new(task.work.start.max(covered_until), task.work.end.max(covered_until));
                covered_until = own.end;
                let beside = computing[computing.partition_point(|time| time.end <= own.start)..].iter();
                let hidden_ns = sum(beside
                    .take_while(|time| time.start < own.end)
                    .map(|time| time.intersection(own).ns()));
                exposed.extend(Some((task, own.ns() - hidden_ns)).filter(|&(_, ns)| ns > 0));
            }
        }
        exposed
    }

    fn serial_streams(&self) -> Option<Waste> {
        let waits = waits_between_kernels(self.graph, &self.estimate.replayer.capacity);
        let stream = |task: &Task| (task.device, task.work.process, task.work.stream);
        let streams: FastSet<_> = waits
            .iter()
            .flat_map(|wait| [wait.producer, wait.consumer])
            .map(|task| stream(&self.graph.tasks[task]))
            .collect();
        let kernels = self.tasks().filter(|&(id, task)| self.computes(id) && streams.contains(&stream(task)));
        let pieces: Vec<_> = kernels.map(|(_, task)| (task, task.work.interval().ns())).collect();
        // Streams that fork and join do overlap, and their waits are what makes that right.
        let running = Interval::union(pieces.iter().map(|(task, _)| task.work.interval()).collect());
        if (sum(running.into_iter().map(Interval::ns)) as f64)
            < sum(pieces.iter().map(|&(_, ns)| ns)) as f64 * SERIAL
        {
            return None;
        }
        let kind = WasteKind::SerialStreams {
            streams: streams.len() as u64,
            waits: self.estimate.in_all(waits.len() as u64),
        };
        self.waste(kind, Fix::NoWaitsBetweenKernels, &pieces)
    }

    fn page_faults(&self) -> Option<Waste> {
        let stalls = &self.graph.stalls;
        let pieces: Vec<_> =
            stalls.iter().filter_map(|stall| Some((self.graph.task_of(stall.node)?, stall.ns))).collect();
        let of_kernels = stalls.iter().filter(|stall| self.graph.task_of(stall.node).is_some());
        let kind = WasteKind::PageFaults {
            faults: self.estimate.in_all(sum(of_kernels.clone().map(|stall| stall.faults))),
            bytes: self.estimate.in_all(sum(of_kernels.map(|stall| stall.bytes))),
        };
        self.waste(kind, Fix::Prefetch, &pieces)
    }

    fn narrow_kernels(&self) -> Vec<Waste> {
        let fills = &self.estimate.replayer.capacity.fills;
        let stalled: FastSet<_> = self.graph.stalls.iter().map(|stall| stall.node).collect();
        let mut by_name: FastMap<&str, Vec<(&Task, u64)>> = FastMap::default();
        for (id, task) in
            self.tasks().filter(|&(id, task)| self.computes(id) && !stalled.contains(&task.node))
        {
            if fills[id.index()] <= NARROW && task.work.interval().ns() >= SHORTEST_NARROW_NS {
                let name = self.events.index.work_names.row_name(task.work.name);
                by_name.entry(name).or_default().push((task, task.work.interval().ns()));
            }
        }
        let mut by_name: Vec<_> = by_name.into_iter().collect();
        by_name.sort_by_cached_key(|(name, pieces)| (Reverse(sum(pieces.iter().map(|&(_, ns)| ns))), *name));
        let waste = |(_, pieces): &(&str, Vec<(&Task, u64)>)| {
            let blocks = most_time(pieces.iter().map(|&(task, ns)| (task.work.blocks, ns)))?;
            let kind = WasteKind::NarrowKernel {
                blocks,
                multiprocessors: self.events.capture.devices[pieces[0].0.device].multiprocessors,
                median_ns: low_median(pieces.iter().map(|&(_, ns)| ns)),
            };
            self.waste(kind, Fix::Widen(pieces.iter().map(|(task, _)| task.work.name).collect()), pieces)
        };
        by_name.iter().take(NARROW_KERNELS_TRIED).filter_map(waste).collect()
    }
}
