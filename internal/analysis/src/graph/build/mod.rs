//! Builds the graph of a stretch, one operation after another in the order in which they began.

mod host;
mod lags;
mod mixes;
mod sleeps;
mod streams;
mod tasks;
mod waits;

use nvtx_trace::{Capture, Id, Interval, ProcessId, ThreadId};

use self::host::{HostReader, Turn};
use self::sleeps::Sleeps;
use self::streams::Streams;
use super::costs::Costs;
use super::load::{Loaded, Operation, Timing};
use super::model::{CallRole, Graph, LaneId, Link, NodeId, Role, TaskId};
use super::stretch::Stretch;
use crate::base::calls::{CallKind, CallKinds};
use crate::base::{Windows, low_median};
use crate::events::Events;
use crate::index::PathId;

/// A call that waits takes this long before it begins to.
const ENTRY_NS: u64 = 1_000;
/// A copy that blocks takes this long to hand over.
const HANDOVER_NS: u64 = 5_000;
/// A queue was full only if the work then stayed in it this many times as long as its call took. Where the
/// call was hardly slow, it must be far deeper.
const FULL_QUEUE_DEPTH: u64 = 8;
const DEEP_QUEUE: u64 = 200;
const SLOW_LAUNCH_NS: u64 = 20_000;

/// How far the graph of one lane has come.
#[derive(Clone, Copy)]
struct Lane {
    /// The thread that made its last call.
    thread: Option<ThreadId>,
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
    /// The call that was added last, on any lane.
    latest: NodeId,
    unhindered_ns: u64,
}

/// None if no work was submitted in the stretch. `counted` is the time that the analysis is about.
pub(super) fn build(events: &Events, counted: &Windows, stretch: &Stretch, costs: &Costs) -> Option<Graph> {
    let (capture, loaded) = (&*events.capture, Loaded::new(events, stretch)?);
    let threads = host::threads_in(capture, stretch.time);
    let mut graph =
        Graph { paths: events.index.paths.clone(), usual: lags::usual(&loaded, costs), ..Graph::default() };
    graph.add(Role::Join, PathId::ROOT, Interval::new(stretch.time.start, stretch.time.start), []);
    let lane = Lane { thread: None, last: Graph::ORIGIN, last_launch: None, has_freed_to_pool: false };
    let mut builder = Builder {
        capture,
        loaded: &loaded,
        graph,
        host: HostReader::new(
            capture,
            &threads,
            counted,
            Sleeps::new(capture, events.idle.timelines(), &loaded.lanes),
        ),
        lanes: vec![lane; loaded.lanes.all.len()],
        streams: Streams::new(&loaded.work),
        task_nodes: vec![None; loaded.work.len()],
        step_work: Vec::new(),
        latest: Graph::ORIGIN,
        unhindered_ns: unhindered_launch_ns(capture, loaded.timing.thread),
    };
    let Loaded { lanes, timing, .. } = &loaded;
    let mut operations = loaded.operations.iter().peekable();
    for &end in &stretch.step_ends {
        while let Some(operation) = operations.next_if(|operation| operation.time.start < end) {
            let (lane, first_task) = (lanes.of(operation.thread)?, builder.graph.tasks.len());
            builder.add_operation(lane, operation);
            for task in builder.graph.tasks[first_task..].iter_mut().filter(|_| timing.is_timed[lane]) {
                task.is_timed = true;
                builder.step_work.push(task.node);
            }
        }
        if stretch.is_steps {
            builder.run_until(end);
        }
        builder.end_step(stretch.is_steps);
    }
    let timed = lanes.all.iter().zip(&timing.is_timed).filter(|(_, is_timed)| **is_timed);
    builder.graph.timed_threads = timed.flat_map(|(lane, _)| lane.threads.iter().copied()).collect();
    (builder.graph.timed_process, builder.graph.lanes) = (lanes.all[timing.lane].process, lanes.all.len());
    builder.graph.adopted = loaded.work.iter().filter(|piece| piece.is_adopted).count();
    builder.graph.mixes = builder.host.mixes();
    builder.graph.layer_shares = mixes::layer_shares(capture, &builder.graph);
    Some(builder.graph)
}

impl Builder<'_> {
    fn process(&self, thread: ThreadId) -> ProcessId {
        self.capture.threads[thread].process
    }

    /// A thread that begins late was most likely started by the one that ran last, and would begin sooner
    /// if that one were quicker.
    fn begin(&mut self, lane: LaneId, time: u64) {
        if self.lanes[lane].thread.is_none() && self.lanes[lane].last == Graph::ORIGIN {
            self.lanes[lane].last =
                Some(self.latest).filter(|&node| self.graph.end(node) <= time).unwrap_or(Graph::ORIGIN);
        }
    }

    /// Adds a lane's host code up to `end`, which is on `thread` unless that has just taken over.
    fn add_code(
        &mut self,
        lane: LaneId,
        thread: ThreadId,
        end: u64,
        next_call: Option<&Operation>,
    ) -> NodeId {
        let (timing, state) = (&self.loaded.timing, self.lanes[lane]);
        let marking_thread = timing.marking_thread.filter(|_| lane == timing.lane);
        let other = state.thread.filter(|&before| before != thread).or(marking_thread);
        self.host.add_code(&mut self.graph, Turn { lane, thread, other }, state.last, end, next_call)
    }

    /// Adds the host code with which a step ends, once its companions are done. They begin again with the next.
    fn run_until(&mut self, end: u64) {
        let Timing { thread, lane, companions, .. } = &self.loaded.timing;
        if !companions.is_empty() {
            let all: Vec<_> =
                companions.iter().chain([lane]).map(|&lane| (self.lanes[lane].last, Link::Order)).collect();
            self.lanes[*lane].last = self.graph.join(&all);
        }
        let last = self.add_code(*lane, *thread, end, None);
        companions.iter().chain([lane]).for_each(|&lane| self.lanes[lane].last = last);
    }

    /// A step is done when the lanes that are timed have reached its end, and their work has run.
    fn end_step(&mut self, is_step: bool) {
        let timing = &self.loaded.timing;
        let lanes: Vec<_> = match is_step {
            true => vec![self.lanes[timing.lane].last],
            false => self
                .lanes
                .iter()
                .zip(&timing.is_timed)
                .filter(|(_, is_timed)| **is_timed)
                .map(|(lane, _)| lane.last)
                .collect(),
        };
        let all = self.step_work.drain(..).chain(lanes).chain(self.graph.step_ends.last().copied());
        let all: Vec<_> = all.map(|node| (node, Link::Order)).collect();
        let end = self.graph.join(&all);
        self.graph.step_ends.push(end);
    }

    fn add_operation(&mut self, lane: LaneId, operation: &Operation) {
        self.begin(lane, operation.time.start);
        let Operation { thread, time, name, kind, nested, .. } = *operation;
        let before = self.lanes[lane].last;
        let last = self.add_code(lane, thread, time.start, Some(operation));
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
            let held = Interval::new(own.start, own.end - self.unhindered_ns);
            (last, own.start) = (self.graph.add_after(last, Role::LeftOut, path, held), held.end);
        }
        let (first_task, tasks) = (TaskId::new(self.graph.tasks.len()), operation.work.len() as u32);
        let is_runtime = self.capture.strings[name].starts_with("cuda");
        let role = Role::Call(CallRole { lane, name, kind, is_runtime, nested, first_task, tasks });
        let call = self.graph.add_after(last, role, path, own);

        self.add_tasks(operation, call, path);
        self.note_dependency(operation, call);
        let state = &mut self.lanes[lane];
        state.thread = Some(thread);
        state.has_freed_to_pool |= kind == CallKind::PoolFree;
        if matches!(kind, CallKind::Launch | CallKind::GraphLaunch | CallKind::Callback) {
            state.last_launch = Some(call);
        }
        let returned = wait.map_or(call, |wait| self.add_return(lane, operation, call, wait));
        self.latest = returned;
        // Now and then, a call of one of a lane's threads lies inside a call of another.
        if self.graph.end(returned) >= self.graph.end(before) {
            self.lanes[lane].last = returned;
        }
    }

    /// Whether a launch was slow only because the host had run as far ahead as the driver lets it.
    fn found_queue_full(&self, operation: &Operation, own: Interval) -> bool {
        let first = self.loaded.work[operation.work.clone()].first();
        let depth = if own.ns() > SLOW_LAUNCH_NS { FULL_QUEUE_DEPTH } else { DEEP_QUEUE };
        own.ns() > self.unhindered_ns + self.unhindered_ns / 2
            && first.is_some_and(|piece| piece.work.start.saturating_sub(own.end) / depth > own.ns())
    }
}

/// What a thread's launches take when the queue has room, as it has for its first ones.
fn unhindered_launch_ns(capture: &Capture, thread: ThreadId) -> u64 {
    let mut kinds = CallKinds::new(&capture.strings);
    let calls = capture.threads[thread].calls.iter().take(10_000);
    let launches: Vec<_> = calls
        .filter(|call| kinds.of(call.name) == CallKind::Launch)
        .take(200)
        .map(|call| call.end - call.start)
        .collect();
    if launches.is_empty() { SLOW_LAUNCH_NS / 2 } else { low_median(launches).min(SLOW_LAUNCH_NS / 2) }
}
