//! Builds the graph of a stretch, one operation after another in the order in which they began.

mod host;
mod lags;
mod streams;
mod tasks;
mod waits;

use nvtx_trace::{Capture, Id, Interval, ProcessId, ThreadId, enumerate};

use self::host::HostReader;
use self::streams::Streams;
use super::calls::CallKind;
use super::costs::Costs;
use super::load::{Loaded, Operation};
use super::model::{CallRole, Graph, LaneId, Link, NodeId, Role, TaskId};
use super::stretch::Stretch;
use crate::base::Windows;
use crate::events::Events;
use crate::index::PathId;

/// A call that waits takes this long before it begins to.
const ENTRY_NS: u64 = 1_000;
/// A copy that blocks takes this long to hand over.
const HANDOVER_NS: u64 = 5_000;
/// What a launch takes when the queue has room. One that takes over twice this may have found it full.
const UNHINDERED_LAUNCH_NS: u64 = 10_000;
/// A queue was full only if the work then stayed in it this many times as long as the call took.
const FULL_QUEUE_DEPTH: u64 = 8;

/// How far the graph of one lane has come.
#[derive(Clone, Copy)]
struct Lane {
    has_begun: bool,
    last: NodeId,
    /// The last call that launched anything.
    last_launch: Option<NodeId>,
    /// It has given memory back to a pool since it last waited.
    has_freed_to_pool: bool,
}

struct Builder<'a> {
    capture: &'a Capture,
    loaded: &'a Loaded,
    graph: Graph,
    host: HostReader<'a>,
    lanes: Vec<Lane>,
    streams: Streams,
    /// For each piece of loaded work, its node once it has one.
    task_nodes: Vec<Option<NodeId>>,
    /// The work that the step in hand has submitted.
    step_work: Vec<NodeId>,
}

/// None if no work was submitted in the stretch. `counted` is the time that the analysis is about.
pub(super) fn build(events: &Events, counted: &Windows, stretch: &Stretch, costs: &Costs) -> Option<Graph> {
    let (capture, loaded) = (&*events.capture, Loaded::new(events, stretch)?);
    let threads = host::threads_in(capture, stretch.time);
    let mut graph =
        Graph { paths: events.index.paths.clone(), usual: lags::usual(&loaded, costs), ..Graph::default() };
    graph.add(Role::Join, PathId::ROOT, Interval::new(stretch.time.start, stretch.time.start), []);
    let lane = Lane { has_begun: false, last: Graph::ORIGIN, last_launch: None, has_freed_to_pool: false };
    let mut builder = Builder {
        capture,
        loaded: &loaded,
        graph,
        host: HostReader::new(capture, &threads, counted),
        lanes: vec![lane; loaded.lanes.first_threads.len()],
        streams: Streams::new(&loaded.work),
        task_nodes: vec![None; loaded.work.len()],
        step_work: Vec::new(),
    };
    let timed_lane = loaded.lanes.of(loaded.lanes.stepping_thread)?;
    builder.graph.timed_process = builder.process(loaded.lanes.stepping_thread);
    let is_timed = |lane: LaneId| match stretch.process {
        _ if stretch.is_steps => lane == timed_lane,
        Some(process) => capture.threads[loaded.lanes.first_threads[lane]].process == process,
        None => true,
    };
    let mut operations = loaded.operations.iter().peekable();
    for &end in &stretch.step_ends {
        while let Some(operation) = operations.next_if(|operation| operation.time.start < end) {
            let lane = loaded.lanes.of(operation.thread)?;
            let first_task = builder.graph.tasks.len();
            builder.add_operation(lane, operation);
            for task in builder.graph.tasks[first_task..].iter_mut().filter(|_| is_timed(lane)) {
                task.is_timed = true;
                builder.step_work.push(task.node);
            }
        }
        if stretch.is_steps {
            builder.run_until(timed_lane, end);
        }
        builder.end_step(is_timed);
    }
    builder.graph.adopted = loaded.work.iter().filter(|piece| piece.is_adopted).count();
    builder.graph.mixes = builder.host.mixes();
    Some(builder.graph)
}

impl Builder<'_> {
    fn process(&self, thread: ThreadId) -> ProcessId {
        self.capture.threads[thread].process
    }

    /// A thread that begins late was most likely started by the one that ran last, and would begin sooner
    /// if that one were quicker.
    fn begin(&mut self, lane: LaneId, time: u64) {
        if !std::mem::replace(&mut self.lanes[lane].has_begun, true) {
            let earlier =
                self.lanes.iter().map(|other| other.last).filter(|&node| self.graph.end(node) <= time);
            self.lanes[lane].last = earlier.max_by_key(|&node| self.graph.end(node)).unwrap_or(Graph::ORIGIN);
        }
    }

    /// Adds the host code with which the stepping lane ends a step.
    fn run_until(&mut self, lane: LaneId, end: u64) {
        let (thread, last) = (self.loaded.lanes.stepping_thread, self.lanes[lane].last);
        self.lanes[lane].last = self.host.add_code(&mut self.graph, (lane, thread), last, end, None);
    }

    /// A step is done when the lanes that are timed have reached its end, and their work has run.
    fn end_step(&mut self, is_timed: impl Fn(LaneId) -> bool) {
        let lanes = enumerate(&self.lanes).filter(|&(lane, _)| is_timed(lane)).map(|(_, lane)| lane.last);
        let all = self.step_work.drain(..).chain(lanes).chain(self.graph.step_ends.last().copied());
        let all: Vec<_> = all.map(|node| (node, Link::Order)).collect();
        let end = self.graph.join(&all);
        self.graph.step_ends.push(end);
    }

    fn add_operation(&mut self, lane: LaneId, operation: &Operation) {
        self.begin(lane, operation.time.start);
        let Operation { thread, time, name, kind, nested, .. } = *operation;
        let before = self.lanes[lane].last;
        let last = self.host.add_code(&mut self.graph, (lane, thread), before, time.start, Some(operation));
        let path = self.host.path_at(&mut self.graph, thread, time.start);

        let wait = self.wait_of(operation);
        let entry_ns = match &wait {
            Some(_) if kind.is_copy() => HANDOVER_NS,
            Some(_) => ENTRY_NS,
            None => u64::MAX,
        };
        let entry = Interval::new(time.start, time.start + time.ns().min(entry_ns));
        let (mut last, mut own) = self.host.add_overhead(&mut self.graph, thread, last, entry, path);
        if self.found_queue_full(operation, own) {
            let held = Interval::new(own.start, own.end - UNHINDERED_LAUNCH_NS);
            (last, own.start) = (self.graph.add_after(last, Role::LeftOut, path, held), held.end);
        }
        let (first_task, tasks) = (TaskId::new(self.graph.tasks.len()), operation.work.len() as u32);
        let is_runtime = self.capture.strings[name].starts_with("cuda");
        let role = Role::Call(CallRole { lane, name, kind, is_runtime, nested, first_task, tasks });
        let call = self.graph.add_after(last, role, path, own);

        self.add_tasks(operation, call, path);
        self.note_dependency(operation, call);
        let state = &mut self.lanes[lane];
        state.has_freed_to_pool |= kind == CallKind::PoolFree;
        if matches!(kind, CallKind::Launch | CallKind::GraphLaunch | CallKind::Callback) {
            state.last_launch = Some(call);
        }
        let returned = wait.map_or(call, |wait| self.add_return(lane, operation, call, wait));
        // Now and then, a call of one of a lane's threads lies inside a call of another.
        if self.graph.end(returned) >= self.graph.end(before) {
            self.lanes[lane].last = returned;
        }
    }

    /// Whether a launch was slow only because the host had run as far ahead as the driver lets it.
    fn found_queue_full(&self, operation: &Operation, own: Interval) -> bool {
        let first = self.loaded.work[operation.work.clone()].first();
        own.ns() > 2 * UNHINDERED_LAUNCH_NS
            && first
                .is_some_and(|piece| piece.work.start.saturating_sub(own.end) / FULL_QUEUE_DEPTH > own.ns())
    }
}
