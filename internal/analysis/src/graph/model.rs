//! What waits for what, as a graph with no cycles.
//!
//! A node begins when the last of its edges allows, and takes its own time. An edge allows that a *lag*
//! after the node that it comes from has ended. With the recorded times and lags, every node ends
//! exactly when it did.

use std::ops::Range;

use nvtx_trace::{DeviceId, Id, Interval, ProcessId, Str, ThreadId, Work, enumerate, ids};

use crate::base::calls::CallKind;
use crate::index::{PathId, Paths};
use crate::waits::Place;

ids! {
    /// A node of a [`Graph`]. Every edge comes from a node with a lower id.
    pub struct NodeId;
    /// A piece of work in a [`Graph`].
    pub struct TaskId;
    /// Threads that take turns, and so are replayed as one.
    pub struct LaneId;
    /// Stretches of host code that are alike, and so are taken to run the same mix of functions.
    pub struct MixId;
}

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// The start of the replay, or a point at which several edges meet. It takes no time.
    Join,
    /// The program's own code. `range_edges` ranges opened or closed in it, and it made about
    /// `hidden_calls` calls that were not recorded. Where threads hand over, it is `elsewhere`
    /// that the time went, in another thread's ranges, while this one waited.
    Host { lane: LaneId, elsewhere: Option<PathId>, range_edges: u32, hidden_calls: f32, mix: MixId },
    /// What another thread does that a lane waits for. It is on that lane if it takes the place of its sleep.
    Awaited { lane: Option<LaneId>, mix: MixId },
    /// A thread could run, and has no CPU.
    NoCpu,
    /// A thread waits for something to do, which comes from outside the program.
    NoDemand,
    /// The profiler's own time, as it recorded that.
    Overhead,
    /// Other time that the replay leaves out: what was not recorded, a full queue
    /// holding a call up, or work that was queued before the replay begins.
    LeftOut,
    /// The driver loads or compiles device code.
    Loading { name: Str },
    /// A CUDA call, until it has handed over its work or begins to wait.
    Call(CallRole),
    /// The rest of a call that waits for the GPU.
    Return { name: Str, kind: CallKind },
    /// A wait hands a memory pool's unused memory back to the system.
    PoolRelease { name: Str },
    /// A kernel, a copy or a memset.
    Task(TaskId),
    /// A stream waits for a host function, which ran in the ranges `inside`.
    Callback { name: Str, inside: PathId },
    /// Work waits to begin, for something that the capture lacks.
    UnseenWait,
    /// A wait goes on long after all known work.
    UnseenWork,
}

/// The details of [`Role::Call`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct CallRole {
    pub lane: LaneId,
    pub name: Str,
    pub kind: CallKind,
    /// It is a call of the CUDA runtime, and not of the driver.
    pub is_runtime: bool,
    /// How many calls were recorded inside it.
    pub nested: u32,
    /// Its work is the tasks from this one on.
    pub first_task: TaskId,
    pub tasks: u32,
}

impl CallRole {
    pub(super) fn task_indices(&self) -> Range<usize> {
        self.first_task.index()..self.first_task.index() + self.tasks as usize
    }
}

/// Something that takes time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub role: Role,
    /// The ranges that it ran in, or was submitted in.
    pub path: PathId,
    /// When it was recorded to happen.
    pub time: Interval,
    /// Its edges are those before this index that no earlier node has.
    edges_end: u32,
}

/// Why one node waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    /// One follows the other directly.
    Order,
    /// Work waits for its call.
    Submit,
    /// Work waits for the work before it on its stream, or in its graph.
    Stream,
    /// A stream waits for an event.
    Event,
    /// Work began just as other work ended, and no record says why.
    Inferred,
    /// A call waits for the GPU.
    Wait,
    /// A thread sleeps until another wakes it.
    Wake,
}

/// One node waits for another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub from: NodeId,
    pub link: Link,
    /// It may be negative: work can overlap, and the GPU's clock is a few microseconds off the host's.
    pub lag_ns: i64,
}

/// A piece of work.
#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub work: Work,
    pub device: DeviceId,
    pub node: NodeId,
    /// The node of the call that submitted it.
    pub call: NodeId,
    /// A step is not done until it is.
    pub is_timed: bool,
}

/// Page faults held a kernel or host code up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stall {
    pub node: NodeId,
    pub ns: u64,
    pub faults: u64,
    /// What migrated for it.
    pub bytes: u64,
}

/// Stack samples that fell in a mix of host code.
#[derive(Clone, Copy, Debug)]
pub(super) struct MixSample {
    pub mix: MixId,
    pub place: Place,
    /// It is of a thread that a lane waits for, and not of the lane.
    pub is_awaited: bool,
    pub ns: u64,
}

/// The lags that are usual in a recording, where nothing else holds work up.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct UsualLags {
    /// From a call's return to the start of its work.
    pub submit_ns: i64,
    /// Between two pieces of work on a stream.
    pub stream_ns: i64,
    /// From the end of work to the return of a call that waits for it.
    pub wait_ns: i64,
}

/// The graph of a stretch of a run.
#[derive(Debug, Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub tasks: Vec<Task>,
    /// For each step, the node at which its host code and its work are all done.
    pub step_ends: Vec<NodeId>,
    /// The process whose steps those are, and the threads that are timed.
    pub timed_process: ProcessId,
    pub timed_threads: Vec<ThreadId>,
    pub lanes: usize,
    pub stalls: Vec<Stall>,
    pub samples: Vec<MixSample>,
    pub mixes: usize,
    /// For each mix, the part of it that is the `tracing` layer's.
    pub layer_shares: Vec<f64>,
    /// The time that running samples stand for, and how many they are.
    pub sampled_ns: u64,
    pub sample_count: u64,
    /// The analysis's paths, and those that were first met here.
    pub paths: Paths,
    pub usual: UsualLags,
    /// How many waits were told from times alone.
    pub inferred: u64,
    /// How many tasks were tied to the launch of a graph by time alone.
    pub adopted: usize,
    /// How many calls make a stream wait for an event.
    pub stream_waits: u64,
}

impl Graph {
    /// The node that everything follows.
    pub(super) const ORIGIN: NodeId = NodeId(0);

    pub(super) fn add(
        &mut self,
        role: Role,
        path: PathId,
        time: Interval,
        edges: impl IntoIterator<Item = Edge>,
    ) -> NodeId {
        self.edges.extend(edges);
        self.nodes.push(Node { role, path, time, edges_end: self.edges.len() as u32 });
        NodeId::new(self.nodes.len() - 1)
    }

    /// Adds a node that only follows `from`.
    pub(super) fn add_after(&mut self, from: NodeId, role: Role, path: PathId, time: Interval) -> NodeId {
        let edge = Edge { from, link: Link::Order, lag_ns: self.slack(from, time.start) };
        self.add(role, path, time, [edge])
    }

    /// Adds a node that ends with the last of several.
    pub(super) fn join(&mut self, all: &[(NodeId, Link)]) -> NodeId {
        let end = all.iter().map(|&(from, _)| self.end(from)).max().unwrap_or(0);
        let edges = all.iter().map(|&(from, link)| Edge { from, link, lag_ns: 0 });
        self.add(Role::Join, PathId::ROOT, Interval::new(end, end), edges)
    }

    /// When a node was recorded to end.
    pub(super) fn end(&self, node: NodeId) -> u64 {
        self.nodes[node].time.end
    }

    /// How long after a node's recorded end `time` is.
    pub(super) fn slack(&self, from: NodeId, time: u64) -> i64 {
        time.wrapping_sub(self.end(from)) as i64
    }

    /// The indices of a node's edges.
    pub(super) fn edges_of(&self, node: NodeId) -> Range<usize> {
        let first = node.index().checked_sub(1).map_or(0, |before| self.nodes[before].edges_end);
        first as usize..self.nodes[node].edges_end as usize
    }

    /// Every node, with its id.
    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        enumerate(&self.nodes)
    }

    /// For each mix, the part of its samples' time that is in those that `fit`.
    pub(super) fn shares(&self, mut fit: impl FnMut(&MixSample) -> bool) -> Vec<f64> {
        let mut times = vec![(0.0, 0.0); self.mixes];
        for sample in &self.samples {
            let (fitting, all) = &mut times[sample.mix];
            *all += sample.ns as f64;
            *fitting += if fit(sample) { sample.ns as f64 } else { 0.0 };
        }
        times.into_iter().map(|(fitting, all)| fitting / f64::max(all, 1.0)).collect()
    }

    /// The call that submitted a task.
    pub(super) fn call_of(&self, task: &Task) -> Option<&CallRole> {
        match &self.nodes[task.call].role {
            Role::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The task that a node stands for.
    pub(super) fn task_of(&self, node: NodeId) -> Option<&Task> {
        match self.nodes[node].role {
            Role::Task(task) => Some(&self.tasks[task]),
            _ => None,
        }
    }
}

/// A time for each node of a graph and a lag for each edge, in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Weights {
    pub ns: Vec<f64>,
    pub lags: Vec<f64>,
}

impl Weights {
    /// The lag of an edge that is no longer waited for.
    pub(super) const DROPPED: f64 = f64::NEG_INFINITY;

    pub(super) fn recorded(graph: &Graph) -> Self {
        Self {
            ns: graph.nodes.iter().map(|node| node.time.ns() as f64).collect(),
            lags: graph.edges.iter().map(|edge| edge.lag_ns as f64).collect(),
        }
    }

    /// Changes the lag of each edge of this kind that leads to a node.
    pub(super) fn change_lags(&mut self, graph: &Graph, node: NodeId, link: Link, new: impl Fn(f64) -> f64) {
        for edge in graph.edges_of(node).filter(|&edge| graph.edges[edge].link == link) {
            self.lags[edge] = new(self.lags[edge]);
        }
    }
}
