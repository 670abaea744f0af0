//! Adds the work that a call submits.

use nvtx_trace::{Id, Interval, WorkKind};

use super::Builder;
use super::lags::Awaited;
use super::streams::{StreamKey, Tail};
use crate::base::calls::CallKind;
use crate::graph::load::{CLOCK_TOLERANCE_NS, Operation};
use crate::graph::model::{Link, NodeId, Role, Task, TaskId};
use crate::index::PathId;

/// Work that began this much later than its edges allow waited for something else.
const LATE_NS: u64 = 4_000;
/// That was other work, if some ended within this of its start.
const JUST_BEFORE_NS: u64 = 15_000;
/// Otherwise, past this, it was something that the capture lacks.
pub(super) const UNSEEN_WAIT_NS: u64 = 50_000;
/// The host copies into the driver's buffer at least this fast.
const SLOWEST_STAGING_BYTES_PER_NS: u64 = 1;
/// No GPU runs more kernels at once than this.
const WIDEST_GRAPH: usize = 128;
/// How many of the pieces that ended last are looked at.
const RECENT: usize = 16;

impl Builder<'_> {
    pub(super) fn add_tasks(&mut self, operation: &Operation, call: NodeId, path: PathId) {
        if operation.kind == CallKind::GraphLaunch && operation.work.len() > 1 {
            return self.add_graph(operation, call, path);
        }
        for index in operation.work.clone() {
            let stream = StreamKey::from(&self.loaded.work[index]);
            let tail = self.streams.tail(stream);
            let mut awaited = self.after_call(index, call, tail.as_slice());
            for other in self.streams.perhaps_awaited(stream) {
                if self.graph.end(other) <= self.loaded.work[index].work.start {
                    awaited.0.add(&self.graph, other, Link::Inferred);
                    self.graph.inferred += 1;
                }
            }
            let node = self.add_task(index, call, path, awaited);
            if tail.is_none_or(|tail| self.graph.end(tail.node) <= self.graph.end(node)) {
                self.streams.set_tail(stream, node);
            }
        }
    }

    /// No record has a graph's edges. A node is taken to follow those that had ended when it began and
    /// that nothing follows yet or, if there are none, the one that ended last.
    fn add_graph(&mut self, operation: &Operation, call: NodeId, path: PathId) {
        let mut streams: Vec<_> =
            self.loaded.work[operation.work.clone()].iter().map(StreamKey::from).collect();
        streams.sort_unstable();
        streams.dedup();
        let tails: Vec<_> = streams.iter().filter_map(|&stream| self.streams.tail(stream)).collect();
        let mut unfollowed: Vec<NodeId> = Vec::new();
        for index in operation.work.clone() {
            let start = self.loaded.work[index].work.start;
            let mut before: Vec<_> = unfollowed
                .extract_if(unfollowed.len().saturating_sub(WIDEST_GRAPH).., |node| {
                    self.graph.end(*node) <= start
                })
                .collect();
            if before.is_empty() {
                before.extend(self.last_ended(start, |other| operation.work.contains(&other)));
            }
            let awaited = if before.is_empty() {
                self.after_call(index, call, &tails)
            } else {
                let mut awaited = Awaited::new(start);
                before.into_iter().for_each(|node| awaited.add(&self.graph, node, Link::Stream));
                (awaited, Vec::new())
            };
            unfollowed.push(self.add_task(index, call, path, awaited));
        }
        let done =
            self.graph.join(&unfollowed.into_iter().map(|node| (node, Link::Order)).collect::<Vec<_>>());
        streams.into_iter().for_each(|stream| self.streams.set_tail(stream, done));
    }

    /// What work waits for that follows its call and these tails.
    fn after_call(&self, index: usize, call: NodeId, tails: &[Tail]) -> (Awaited, Vec<Tail>) {
        let mut awaited = Awaited::new(self.loaded.work[index].work.start);
        awaited.add(&self.graph, call, Link::Submit);
        tails.iter().for_each(|tail| awaited.add(&self.graph, tail.node, Link::Stream));
        (awaited, tails.to_vec())
    }

    /// Of the work that has a node and `fits`, that which ended last by `time`.
    pub(super) fn last_ended(&self, time: u64, fits: impl Fn(usize) -> bool) -> Option<NodeId> {
        let recent = self.loaded.ended_by(time).iter().rev().take(RECENT);
        recent.filter(|&&(_, index)| fits(index)).find_map(|&(_, index)| self.task_nodes[index])
    }

    fn add_task(
        &mut self,
        index: usize,
        call: NodeId,
        path: PathId,
        (mut awaited, tails): (Awaited, Vec<Tail>),
    ) -> NodeId {
        let piece = self.loaded.work[index];
        let (role, time) = (
            Role::Task(TaskId::new(self.graph.tasks.len())),
            Interval::new(piece.work.start, piece.work.end),
        );
        let node = match self.delay(index, call, &mut awaited, &tails) {
            Some(delay) => {
                let waited = Interval::new(time.start - awaited.unexplained_ns(), time.start);
                let delay = self.graph.add(delay, path, waited, awaited.edges());
                self.graph.add_after(delay, role, path, time)
            }
            None => self.graph.add(role, path, time, awaited.stretched_edges()),
        };
        self.graph.tasks.push(Task { work: piece.work, device: piece.device, node, call, is_timed: false });
        self.task_nodes[index] = Some(node);
        node
    }

    /// Explains why work began late. That adds an edge, or gives the role of a node to put before it.
    fn delay(&mut self, index: usize, call: NodeId, awaited: &mut Awaited, tails: &[Tail]) -> Option<Role> {
        let work = self.loaded.work[index].work;
        let late_ns = awaited.unexplained_ns();
        if late_ns <= LATE_NS {
            return None;
        }
        if work.start <= self.loaded.backlog_end + JUST_BEFORE_NS
            && self.graph.end(call) < self.loaded.backlog_end
        {
            return Some(Role::LeftOut);
        }
        // The driver is still staging a copy, or handing a graph over.
        let is_staged = matches!(work.kind, WorkKind::Copy { pageable: true, .. })
            && late_ns <= UNSEEN_WAIT_NS + work.bytes / SLOWEST_STAGING_BYTES_PER_NS;
        if is_staged || work.start <= self.graph.end(call) + CLOCK_TOLERANCE_NS {
            return None;
        }
        let just_before = self
            .last_ended(work.start, |_| true)
            .filter(|&node| work.start - self.graph.end(node) <= JUST_BEFORE_NS.min(late_ns));
        let is_placed_callback = tails.iter().any(|tail| tail.callback.is_some());
        if let Some(node) = just_before.filter(|_| !is_placed_callback) {
            awaited.add(&self.graph, node, Link::Inferred);
            self.graph.inferred += 1;
            return None;
        }
        (late_ns > UNSEEN_WAIT_NS).then(|| match self.streams.callback(work.process, tails.iter().copied()) {
            Some(name) => {
                let inside = self.host.callback_path(&mut self.graph, work.process, work.start - late_ns / 2);
                Role::Callback { name, inside }
            }
            None => Role::UnseenWait,
        })
    }
}
