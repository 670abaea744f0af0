//! What each stream's next work, and each wait for an event, must follow.

use nvtx_trace::{DeviceId, FastMap, ProcessId, Str};

use super::Builder;
use crate::base::calls::CallKind;
use crate::graph::load::{Dependency, Operation, Submitted};
use crate::graph::model::{Graph, Link, NodeId};

/// A wait that names no stream is tied to this many. A program may make a new one for each request.
const RECENT_STREAMS: usize = 64;

/// A stream. Some tools number them by device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct StreamKey {
    pub process: ProcessId,
    pub device: DeviceId,
    pub number: u32,
}

impl From<&Submitted> for StreamKey {
    fn from(piece: &Submitted) -> Self {
        Self { process: piece.work.process, device: piece.device, number: piece.work.stream }
    }
}

/// The last thing in a stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tail {
    pub node: NodeId,
    /// A host callback comes after that node, and nothing has yet shown how long it took.
    pub callback: Option<Str>,
}

/// One recording of an event, by the most exact id that its records have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum EventKey {
    Recording(u64),
    Latest(u64),
}

fn event_keys(dependency: &Dependency) -> impl Iterator<Item = EventKey> {
    dependency.event_sync.map(EventKey::Recording).into_iter().chain(dependency.event.map(EventKey::Latest))
}

pub(super) struct Streams {
    tails: FastMap<StreamKey, Tail>,
    /// For each process, its [`RECENT_STREAMS`], the latest last.
    recent: FastMap<ProcessId, Vec<StreamKey>>,
    /// The device that each stream number was last seen on. Records of waits give only the number.
    devices: FastMap<(ProcessId, u32), DeviceId>,
    /// None for an event that was recorded on a stream with nothing in it.
    events: FastMap<(ProcessId, EventKey), Option<Tail>>,
    /// For each process, the streams' tails at its last call that made a stream wait and has no record.
    unplaced_waits: FastMap<ProcessId, Vec<(StreamKey, NodeId)>>,
    /// The processes that have queued a host callback on a stream that the capture does not name.
    unplaced_callbacks: Vec<ProcessId>,
}

impl Streams {
    pub(super) fn new(work: &[Submitted]) -> Self {
        Self {
            tails: FastMap::default(),
            recent: FastMap::default(),
            devices: work
                .iter()
                .map(|piece| ((piece.work.process, piece.work.stream), piece.device))
                .collect(),
            events: FastMap::default(),
            unplaced_waits: FastMap::default(),
            unplaced_callbacks: Vec::new(),
        }
    }

    pub(super) fn key(&self, process: ProcessId, number: u32) -> StreamKey {
        StreamKey {
            process,
            number,
            device: self.devices.get(&(process, number)).copied().unwrap_or_default(),
        }
    }

    pub(super) fn tail(&self, stream: StreamKey) -> Option<Tail> {
        self.tails.get(&stream).copied()
    }

    pub(super) fn set_tail(&mut self, stream: StreamKey, node: NodeId) {
        self.devices.insert((stream.process, stream.number), stream.device);
        self.insert(stream, Tail { node, callback: None });
    }

    fn insert(&mut self, stream: StreamKey, tail: Tail) {
        self.tails.insert(stream, tail);
        let recent = self.recent.entry(stream.process).or_default();
        if recent.last() != Some(&stream) {
            recent.retain(|other| *other != stream);
            recent.drain(..usize::from(recent.len() == RECENT_STREAMS));
            recent.push(stream);
        }
    }

    /// The streams that a process has used last.
    pub(super) fn of_process(&self, process: ProcessId) -> impl Iterator<Item = (StreamKey, Tail)> {
        self.recent.get(&process).into_iter().flatten().map(|stream| (*stream, self.tails[stream]))
    }

    /// What a stream's next work may have to wait for, if a call that has no record made some stream wait
    /// since its last: what the others were given meanwhile.
    pub(super) fn perhaps_awaited(&self, stream: StreamKey) -> Vec<NodeId> {
        let tails = self.unplaced_waits.get(&stream.process).map_or(&[][..], Vec::as_slice);
        let own = tails.iter().find(|(key, _)| *key == stream).map(|&(_, node)| node);
        let is_next = own == self.tail(stream).map(|tail| tail.node);
        tails.iter().filter(|(key, _)| is_next && *key != stream).map(|&(_, node)| node).collect()
    }

    /// What the event that a record names stands for. The outer `None` is an event that was not seen.
    pub(super) fn event(&self, process: ProcessId, dependency: &Dependency) -> Option<Option<Tail>> {
        event_keys(dependency).find_map(|key| self.events.get(&(process, key)).copied())
    }

    /// The host callback that a long delay after these tails is put down to.
    pub(super) fn callback(&self, process: ProcessId, tails: impl IntoIterator<Item = Tail>) -> Option<Str> {
        let placed = tails.into_iter().find_map(|tail| tail.callback);
        placed.or(self.unplaced_callbacks.contains(&process).then_some(Str::EMPTY))
    }

    /// Makes a stream wait for something besides its own work.
    fn hold(&mut self, graph: &mut Graph, stream: StreamKey, awaited: Tail, link: Link) {
        let own = self.tail(stream);
        let all: Vec<_> =
            own.map(|own| (own.node, Link::Order)).into_iter().chain([(awaited.node, link)]).collect();
        let callback = awaited.callback.or(own.and_then(|own| own.callback));
        self.insert(stream, Tail { node: graph.join(&all), callback });
    }
}

impl Builder<'_> {
    /// Follows a call that records an event, makes a stream wait for one, or queues a host callback.
    pub(super) fn note_dependency(&mut self, operation: &Operation, call: NodeId) {
        let (process, dependency) =
            (self.process(operation.thread), operation.dependency.unwrap_or_default());
        let (streams, graph) = (&mut self.streams, &mut self.graph);
        graph.stream_waits += u64::from(operation.kind == CallKind::StreamWait);
        match (operation.kind, dependency.stream.map(|number| streams.key(process, number))) {
            (CallKind::EventRecord, Some(stream)) => {
                let tail = streams.tail(stream);
                streams.events.extend(event_keys(&dependency).map(|key| ((process, key), tail)));
            }
            (CallKind::StreamWait, Some(stream)) => {
                if let Some(recorded) = streams.event(process, &dependency).flatten() {
                    streams.hold(graph, stream, recorded, Link::Event);
                }
            }
            (CallKind::StreamWait, None) => {
                let tails = streams.of_process(process).map(|(key, tail)| (key, tail.node)).collect();
                streams.unplaced_waits.insert(process, tails);
            }
            (CallKind::Callback, Some(stream)) => {
                streams.hold(
                    graph,
                    stream,
                    Tail { node: call, callback: Some(dependency.name) },
                    Link::Order,
                );
            }
            (CallKind::Callback, None) if !streams.unplaced_callbacks.contains(&process) => {
                streams.unplaced_callbacks.push(process);
            }
            _ => {}
        }
    }
}
