//! Pairs the starts of start/end ranges with their ends, which another stream may hold and give first.

use crate::FastMap;
use crate::ids::{ProcessId, ThreadId};
use crate::model::{Payload, Range};

/// A start/end range's id means something only within its process.
pub(super) type SpanId = (ProcessId, u64);

/// A range, and the thread that started it.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) thread: ThreadId,
    pub(super) range: Range,
}

#[derive(Clone, Copy)]
pub(super) struct End {
    pub(super) time: u64,
    pub(super) payload: Option<Payload>,
}

/// The halves whose other half has not been read yet.
#[derive(Default)]
pub(super) struct Spans {
    starts: FastMap<SpanId, Span>,
    ends: FastMap<SpanId, End>,
}

impl Spans {
    /// The whole range, if its end has been read.
    pub(super) fn start(&mut self, id: SpanId, span: Span) -> Option<Span> {
        let Some(end) = self.ends.remove(&id) else {
            self.starts.insert(id, span);
            return None;
        };
        Some(span.ended(end))
    }

    /// The whole range, if its start has been read.
    pub(super) fn end(&mut self, id: SpanId, end: End) -> Option<Span> {
        let Some(span) = self.starts.remove(&id) else {
            self.ends.insert(id, end);
            return None;
        };
        Some(span.ended(end))
    }

    /// The ranges that never ended, in the order of their ids.
    pub(super) fn into_open(self) -> Vec<(SpanId, Span)> {
        let mut open: Vec<_> = self.starts.into_iter().collect();
        open.sort_unstable_by_key(|&(id, _)| id);
        open
    }
}

impl Span {
    /// The clocks of two cores may disagree a little, so an end may seem to come before its start.
    pub(super) fn ended(mut self, end: End) -> Self {
        self.range.end = end.time.max(self.range.start);
        self.range.payload = end.payload.or(self.range.payload);
        self
    }
}
