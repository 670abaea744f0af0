//! Async ranges, whose two ends are events of their own that share a category and an id. They may overlap,
//! and may end on another thread.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{FastMap, Interval, Str};

use super::event::JsonEvent;
use super::records::{Edge, Record, Trace};
use super::threads::UNBEGUN;
use crate::builder::Builder;

/// How many of the open ranges with its id are searched for the one that an end names.
const DEEPEST_NESTING: usize = 1000;

/// One end of an async range.
#[derive(Clone, Copy)]
pub(super) struct SpanEdge {
    edge: Edge,
    /// An index into the trace's threads.
    thread: usize,
    /// A hash of its process, category and id. Ranges that nest may share it.
    id: u64,
}

impl SpanEdge {
    pub(super) fn new(event: &JsonEvent<'_>, edge: Edge, thread: usize) -> Self {
        let mut hasher = DefaultHasher::new();
        let pid = if event.id.get("global").is_present() { &[] } else { event.pid.bytes() };
        (pid, event.category.bytes(), event.id.bytes()).hash(&mut hasher);
        Self { edge, thread, id: hasher.finish() }
    }
}

/// Gives each range to the thread that began it. One that never ends lasts as long as the trace.
pub(super) fn pair(trace: &mut Trace, builder: &mut Builder) {
    let mut edges = mem::take(&mut trace.span_edges);
    let Some(time) = edges.extent() else { return };
    let last = trace.extent().map_or(time, |extent| extent.hull(time)).end;
    edges.finish();
    let mut close = |SpanEdge { edge: Edge { record, .. }, thread, .. }, end, cut_short| {
        let time = Interval::new(record.time.start, end);
        trace.threads[thread].spans.push(Record { time, cut_short, ..record });
    };
    let mut open = FastMap::<u64, Vec<SpanEdge>>::default();
    for span in &edges {
        let (Edge { record, begins }, nest) = (span.edge, open.entry(span.id).or_default());
        if begins {
            nest.push(span);
            continue;
        }
        // An end need not repeat the name.
        let fits = |begin: &SpanEdge| [Str::EMPTY, begin.edge.record.name].contains(&record.name);
        match nest.iter().rev().take(DEEPEST_NESTING).position(fits) {
            Some(depth) => close(nest.remove(nest.len() - 1 - depth), record.time.start, false),
            None => builder.count(UNBEGUN),
        }
        if nest.is_empty() {
            open.remove(&span.id);
        }
    }
    for begin in open.into_values().flatten() {
        builder.open_ranges += 1;
        close(begin, last, true);
    }
}

impl Row for SpanEdge {
    type Key = <Edge as Row>::Key;

    fn key(&self) -> Self::Key {
        self.edge.key()
    }

    fn interval(&self) -> Interval {
        self.edge.interval()
    }

    fn write(&self, out: &mut RowWriter) {
        self.edge.write(out);
        out.uint(self.thread as u64);
        out.uint(self.id);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { edge: Edge::read(input)?, thread: input.uint()? as usize, id: input.uint()? })
    }
}
