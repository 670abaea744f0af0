//! Adds what a thread does between its calls.

use std::iter::Peekable;

use nvtx_trace::{
    Capture, Event, EventKind, FastMap, Interval, ProcessId, Sample, Str, Thread, ThreadId, enumerate,
};

use super::mixes::Mixes;
use super::sleeps::{Sleeper, Sleeps};
use crate::base::{Cause, Classifier, FULL_QUEUE, WindowReader, Windows, add, sum};
use crate::graph::load::Operation;
use crate::graph::model::{Graph, LaneId, MixId, MixSample, NodeId, Role};
use crate::index::{InnermostCursor, PathId, RangeCursor};
use crate::waits::Place;

/// The threads of a capture, with only their ranges, overhead and samples of one stretch.
pub(super) fn threads_in(capture: &Capture, time: Interval) -> Vec<Thread> {
    let part = |whole: &Thread| {
        let mut thread = Thread {
            process: whole.process,
            ranges: whole.ranges.within(time, |range| range),
            spans: whole.spans.within(time, |range| range),
            ..Thread::default()
        };
        *thread.events.of_mut(EventKind::Sample) =
            whole.events.of(EventKind::Sample).within(time, |event| event);
        // Tools list the driver's wait for room in its queue as overhead, but it happens without them too.
        let overhead = whole.events.of(EventKind::Overhead).within(time, |event| event);
        *thread.events.of_mut(EventKind::Overhead) =
            overhead.iter().filter(|record| capture.name(record.name) != FULL_QUEUE).collect();
        thread
    };
    capture.threads.iter().map(part).collect()
}

struct Cursor<'a> {
    ranges: RangeCursor<'a>,
    overhead: InnermostCursor<'a, Event>,
    samples: Peekable<Box<dyn Iterator<Item = Sample> + 'a>>,
}

/// Whose host code comes next on a lane.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub lane: LaneId,
    /// The thread that makes the next call.
    pub thread: ThreadId,
    /// A thread that may be running in its place.
    pub other: Option<ThreadId>,
}

/// Reads each thread forward in time.
pub(super) struct HostReader<'a> {
    capture: &'a Capture,
    threads: &'a [Thread],
    cursors: FastMap<ThreadId, Cursor<'a>>,
    counted: WindowReader<'a>,
    causes: Classifier<'a>,
    mixes: Mixes,
    sleeps: Sleeps<'a>,
}

fn cursor<'a, 'b>(
    cursors: &'b mut FastMap<ThreadId, Cursor<'a>>,
    threads: &'a [Thread],
    id: ThreadId,
) -> &'b mut Cursor<'a> {
    cursors.entry(id).or_insert_with(|| {
        let thread = &threads[id.0 as usize];
        let samples: Box<dyn Iterator<Item = Sample>> = Box::new(thread.events.samples());
        Cursor {
            ranges: RangeCursor::new(thread),
            overhead: InnermostCursor::new(thread.events.of(EventKind::Overhead)),
            samples: samples.peekable(),
        }
    })
}

impl<'a> HostReader<'a> {
    /// `threads` are from [`threads_in`].
    pub(super) fn new(
        capture: &'a Capture,
        threads: &'a [Thread],
        counted: &'a Windows,
        sleeps: Sleeps<'a>,
    ) -> Self {
        Self {
            capture,
            threads,
            cursors: FastMap::default(),
            counted: counted.reader(),
            causes: Classifier::for_overhead(&capture.strings),
            mixes: Mixes::default(),
            sleeps,
        }
    }

    pub(super) fn mixes(&self) -> usize {
        self.mixes.count()
    }

    pub(super) fn path_at(&mut self, graph: &mut Graph, thread: ThreadId, time: u64) -> PathId {
        cursor(&mut self.cursors, self.threads, thread).ranges.position_at(time, &mut graph.paths).path
    }

    /// The ranges that a host callback ran in at an instant. The driver runs it on a thread of its own,
    /// which makes no CUDA call.
    pub(super) fn callback_path(&mut self, graph: &mut Graph, process: ProcessId, time: u64) -> PathId {
        let threads = enumerate(&self.capture.threads)
            .filter(|(_, thread)| thread.process == process && thread.calls.is_empty());
        let mut first_to_end = None;
        for (id, _) in threads {
            let open = cursor(&mut self.cursors, self.threads, id).ranges.at(time, &mut 0, &mut graph.paths);
            // Of several, the one that ends first is the likeliest to be what the stream waits for.
            first_to_end =
                first_to_end.into_iter().chain(open.map(|open| (open.end, open.position.path))).min();
        }
        first_to_end.map_or(PathId::ROOT, |(_, path)| path)
    }

    /// Adds a thread's time from the end of `last` to `end`, where it makes `next_call`. Returns the last node.
    pub(super) fn add_code(
        &mut self,
        graph: &mut Graph,
        Turn { lane, thread, other }: Turn,
        mut last: NodeId,
        end: u64,
        next_call: Option<&Operation>,
    ) -> NodeId {
        let mut now = graph.end(last);
        let hidden_per_ns = next_call.map_or(0, |call| call.hidden) as f32 / end.saturating_sub(now) as f32;
        while now < end {
            self.sleeps.reached(graph, lane, last);
            let mut until = end;
            let mut open_on = |thread| {
                let open = cursor(&mut self.cursors, self.threads, thread).ranges.at(
                    now,
                    &mut until,
                    &mut graph.paths,
                );
                open.map(|open| (open.end, open.position.path))
            };
            let (own, others) = (open_on(thread), other.and_then(open_on));
            let path = own.map_or(PathId::ROOT, |(_, path)| path);
            // Of two threads that take turns, the one that waits stays in its range the longer.
            let elsewhere =
                others.filter(|&(end, _)| own.is_none_or(|(own_end, _)| end < own_end)).map(|(_, path)| path);
            let cursor = cursor(&mut self.cursors, self.threads, thread);
            let range_edges = u32::from(until < end);
            let overhead = cursor.overhead.at(now, &mut until).map(|(_, record)| record.name.text());
            let counted = self.counted.clip(Interval::new(now, until)).next();
            let role = match (overhead, counted) {
                (Some(name), _) => overhead_role(&mut self.causes, name),
                (None, Some(counted)) if counted.start == now => {
                    until = counted.end;
                    let sleeper = Sleeper { lane, thread, path };
                    if let Some(woken) = self.sleeps.add(graph, &mut self.mixes, sleeper, last, &mut until) {
                        (last, now) = (woken, until);
                        continue;
                    }
                    let time = Interval::new(now, until);
                    let mix = self.mixes.own(path, next_call.map(|call| call.name), time);
                    count_samples(&mut cursor.samples, time, path, mix, graph);
                    Role::Host {
                        lane,
                        elsewhere,
                        range_edges: if until == counted.end { range_edges } else { 0 },
                        hidden_calls: hidden_per_ns * time.ns() as f32,
                        mix,
                    }
                }
                (None, counted) => {
                    until = counted.map_or(until, |counted| counted.start);
                    Role::LeftOut
                }
            };
            last = graph.add_after(last, role, path, Interval::new(now, until));
            now = until;
        }
        self.sleeps.reached(graph, lane, last);
        last
    }

    /// Adds the overhead records inside a call, as if they came first. Returns the last node, and the
    /// time that is left to the call.
    pub(super) fn add_overhead(
        &mut self,
        graph: &mut Graph,
        thread: ThreadId,
        mut last: NodeId,
        call: Interval,
        path: PathId,
    ) -> (NodeId, Interval) {
        let cursor = cursor(&mut self.cursors, self.threads, thread);
        let (mut now, mut own) = (call.start, call);
        while now < call.end {
            let mut until = call.end;
            if let Some((_, record)) = cursor.overhead.at(now, &mut until) {
                let time = Interval::new(own.start, sum([own.start, until - now]));
                last = graph.add_after(last, overhead_role(&mut self.causes, record.name.text()), path, time);
                own.start = time.end;
            }
            now = until;
        }
        (last, own)
    }
}

fn overhead_role(causes: &mut Classifier, name: Str) -> Role {
    if causes.cause(name) == Cause::ModuleLoad { Role::Loading { name } } else { Role::Overhead }
}

/// Notes the running samples taken in `time`, and as much of each sleep as lies in it.
fn count_samples(
    samples: &mut Peekable<impl Iterator<Item = Sample>>,
    time: Interval,
    path: PathId,
    mix: MixId,
    graph: &mut Graph,
) {
    while let Some(&sample) = samples.peek().filter(|sample| sample.time < time.end) {
        let ns = match sample.blocked {
            true => sample.occupied().intersection(time).ns(),
            false if time.contains(sample.time) => sample.ns,
            false => 0,
        };
        if ns > 0 {
            let place = Place { stack: Some(sample.stack), path };
            graph.samples.push(MixSample { mix, place, is_awaited: false, ns });
        }
        if sample.occupied().end > time.end {
            return;
        }
        if !sample.blocked {
            add(&mut graph.sampled_ns, sample.ns);
            graph.sample_count += 1;
        }
        samples.next();
    }
}
