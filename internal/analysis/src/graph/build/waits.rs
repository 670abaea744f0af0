//! Adds the part of a call that waits for the GPU.

use nvtx_trace::{Direction, Interval, WorkKind};

use super::Builder;
use super::lags::Awaited;
use super::streams::{StreamKey, Tail};
use super::tasks::UNSEEN_WAIT_NS;
use crate::base::calls::CallKind;
use crate::graph::load::{CLOCK_TOLERANCE_NS, Operation};
use crate::graph::model::{Edge, LaneId, Link, NodeId, Role};
use crate::idle::SMALL_COPY;

/// A thread that sleeps in a wait may take a while to wake, but not this long.
const UNSEEN_WORK_NS: u64 = 300_000;

/// What a call waits for.
pub(super) enum Wait {
    /// The copy that it submitted.
    OwnCopy,
    /// What is last in these streams.
    Streams(Vec<(StreamKey, Tail)>),
    /// What an event stands for.
    Event(Option<Tail>),
}

impl Builder<'_> {
    /// None if the call does not wait.
    pub(super) fn wait_of(&mut self, operation: &Operation) -> Option<Wait> {
        if !operation.work.is_empty() {
            return self.blocks_on_copy(operation).then_some(Wait::OwnCopy);
        }
        if !operation.waits() && operation.kind != CallKind::Free {
            return None;
        }
        let (process, dependency) =
            (self.process(operation.thread), operation.dependency.unwrap_or_default());
        if let Some(recorded) = self.streams.event(process, &dependency) {
            return Some(Wait::Event(recorded));
        }
        if let Some(number) = dependency.stream.filter(|_| dependency.event.is_none()) {
            let stream = self.streams.key(process, number);
            // A graph may run on streams of its own, and hold this one until they are done.
            let is_all = |tail: &Tail| {
                let end = self.graph.end(tail.node);
                let mut others = self.streams.of_process(process).map(|(_, other)| other);
                let ended_later =
                    |other: Tail| self.graph.end(other.node) > end && self.was_done(&other, operation);
                end.max(operation.time.start) + UNSEEN_WORK_NS > operation.time.end
                    || !others.any(ended_later)
            };
            let has_ended = |tail: &Tail| self.graph.end(tail.node) <= operation.time.end + UNSEEN_WORK_NS;
            if let Some(tail) = self.streams.tail(stream).filter(has_ended).filter(is_all) {
                return Some(Wait::Streams(vec![(stream, tail)]));
            }
        }

        // Whatever it waited for was done when it returned.
        let done = self.streams.of_process(process).filter(|(_, tail)| self.was_done(tail, operation));
        let (wait, is_certain) = match operation.kind {
            CallKind::DeviceSync | CallKind::Free => (Wait::Streams(done.collect()), true),
            CallKind::StreamSync => {
                let last = done.max_by_key(|(_, tail)| self.graph.end(tail.node));
                (Wait::Streams(last.into_iter().collect()), self.streams.of_process(process).nth(1).is_none())
            }
            _ => {
                let is_own = |index: usize| self.loaded.work[index].work.process == process;
                let last = self.last_ended(operation.time.end + CLOCK_TOLERANCE_NS, is_own);
                (Wait::Event(last.map(|node| Tail { node, callback: None })), last.is_none())
            }
        };
        self.graph.inferred += u64::from(!is_certain);
        Some(wait)
    }

    fn was_done(&self, tail: &Tail, operation: &Operation) -> bool {
        self.graph.end(tail.node) <= operation.time.end + CLOCK_TOLERANCE_NS + operation.time.ns() / 10
    }

    /// Whether a call that submitted work returned only as that work ended.
    fn blocks_on_copy(&self, operation: &Operation) -> bool {
        let work = self.loaded.work[operation.work.end - 1].work;
        let WorkKind::Copy { direction, pageable } = work.kind else { return false };
        let may_block = match direction {
            // The driver takes a small upload from pageable memory at once.
            Direction::HostToDevice if pageable => work.bytes > SMALL_COPY,
            Direction::HostToDevice | Direction::DeviceToHost => {
                pageable || operation.kind == CallKind::BlockingCopy
            }
            _ => false,
        };
        // A download always blocks, whatever the two clocks say.
        let began_in_call =
            direction == Direction::DeviceToHost || work.start <= operation.time.end + CLOCK_TOLERANCE_NS;
        may_block && operation.kind.is_copy() && began_in_call
    }

    /// Adds the rest of a call, whose first part is the node `call`.
    pub(super) fn add_return(
        &mut self,
        lane: LaneId,
        operation: &Operation,
        call: NodeId,
        wait: Wait,
    ) -> NodeId {
        let (path, end) = (self.graph.nodes[call].path, operation.time.end);
        let (role, instant) =
            (Role::Return { name: operation.name, kind: operation.kind }, Interval::new(end, end));
        let (streams, tails): (Vec<_>, Vec<_>) = match wait {
            Wait::Streams(streams) => streams.into_iter().unzip(),
            Wait::Event(tail) => (Vec::new(), tail.into_iter().collect()),
            Wait::OwnCopy => {
                let copy = self.task_nodes[operation.work.end - 1].unwrap_or(call);
                let edges = [(call, Link::Order, 0), (copy, Link::Wait, self.graph.slack(copy, end))];
                return self.graph.add(
                    role,
                    path,
                    instant,
                    edges.map(|(from, link, lag_ns)| Edge { from, link, lag_ns }),
                );
            }
        };
        let mut awaited = Awaited::new(end);
        awaited.add(&self.graph, call, Link::Order);
        tails.iter().for_each(|tail| awaited.add(&self.graph, tail.node, Link::Wait));
        let late_ns = awaited.unexplained_ns();
        let late = Interval::new(end - late_ns, end);
        let releases_pool = std::mem::take(&mut self.lanes[lane].has_freed_to_pool);

        if operation.kind == CallKind::Free {
            return self.graph.add(role, path, late, awaited.edges());
        }
        if releases_pool && late_ns > UNSEEN_WAIT_NS {
            let done = self.graph.add(role, path, Interval::new(late.start, late.start), awaited.edges());
            return self.graph.add_after(done, Role::PoolRelease { name: operation.name }, path, late);
        }
        let process = self.process(operation.thread);
        let unseen = match self.streams.callback(process, tails.iter().copied()) {
            Some(name) if late_ns > UNSEEN_WAIT_NS => Role::Callback {
                name,
                inside: self.host.callback_path(&mut self.graph, process, end - late_ns / 2),
            },
            _ if late_ns > UNSEEN_WORK_NS => Role::UnseenWork,
            _ => return self.graph.add(role, path, instant, awaited.stretched_edges()),
        };

        // It is the streams that are busy, and they would be if the thread did not wait.
        let before = tails.iter().map(|tail| tail.node).chain([self.lanes[lane].last_launch.unwrap_or(call)]);
        let ready = self.graph.join(&before.map(|node| (node, Link::Order)).collect::<Vec<_>>());
        let unseen =
            self.graph.add_after(ready, unseen, path, Interval::new(self.graph.end(ready).min(end), end));
        streams.into_iter().for_each(|stream| self.streams.set_tail(stream, unseen));
        let edges = [(call, Link::Order), (unseen, Link::Wait)];
        self.graph.add(role, path, instant, edges.map(|(from, link)| Edge { from, link, lag_ns: 0 }))
    }
}
