//! Pairs the starts of start/end ranges with their ends, which another stream may hold and give first.

use crate::FastMap;
use crate::ids::{ProcessId, ThreadId};
use crate::intern::Strings;
use crate::model::{Payload, Range};

/// A start/end range's id means something only within its process.
pub(super) type SpanId = (ProcessId, u64);

/// A range, and the thread that started it.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) thread: ThreadId,
    pub(super) range: Range,
}

/// A pop, or the end of a start/end range.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub(super) time: u64,
    pub(super) payload: Option<Payload>,
}

impl End {
    /// Joins its payload to the one that the range opened with.
    #[inline(always)]
    pub(super) fn add_payload(self, range: &mut Range, strings: &mut Strings) {
        if let Some(last) = self.payload {
            range.payload = Some(range.payload.map_or(last, |first| first.followed_by(last, strings)));
        }
    }
}

/// The halves whose other half has not been read yet.
#[derive(Default)]
pub(super) struct Spans {
    starts: FastMap<SpanId, Span>,
    ends: FastMap<SpanId, End>,
}

impl Spans {
    /// The whole range, if its end has been read.
    pub(super) fn start(&mut self, id: SpanId, span: Span, strings: &mut Strings) -> Option<Span> {
        let Some(end) = self.ends.remove(&id) else {
            self.starts.insert(id, span);
            return None;
        };
        Some(span.ended(end, strings))
    }

    /// The whole range, if its start has been read.
    pub(super) fn end(&mut self, id: SpanId, end: End, strings: &mut Strings) -> Option<Span> {
        let Some(span) = self.starts.remove(&id) else {
            self.ends.insert(id, end);
            return None;
        };
        Some(span.ended(end, strings))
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
    pub(super) fn ended(mut self, end: End, strings: &mut Strings) -> Self {
        self.range.end = end.time.max(self.range.start);
        end.add_payload(&mut self.range, strings);
        self
    }
}
