//! Finds the self time of start/end ranges. The children of one are the push/pop ranges inside it
//! that are as deep as the first of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nvtx_trace::list::Iter;
use nvtx_trace::{LabelId, List, Range};

use crate::base::add;

/// A start/end range that has begun. They are ordered by their end.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OpenSpan {
    end: u64,
    start: u64,
    label: LabelId,
    /// The depth of its children.
    depth: usize,
    /// That depth's `total_ns` when it began.
    total_at_start: u64,
}

/// The push/pop ranges of one depth so far.
#[derive(Clone, Copy, Default)]
struct Depth {
    total_ns: u64,
    last_end: u64,
}

/// Is shown a thread's push/pop ranges in order, and reports each start/end range as it ends.
pub(super) struct SpanChildren<'a> {
    upcoming: Iter<'a, Range>,
    open: BinaryHeap<Reverse<OpenSpan>>,
    depths: Vec<Depth>,
    has_spans: bool,
}

impl<'a> SpanChildren<'a> {
    pub(super) fn new(spans: &'a List<Range>) -> Self {
        Self {
            upcoming: spans.iter(),
            open: BinaryHeap::new(),
            depths: Vec::new(),
            has_spans: !spans.is_empty(),
        }
    }

    /// Takes the next push/pop range. `ended` is given the label and self time of each start/end range
    /// that ended before it.
    #[inline]
    pub(super) fn pass(&mut self, range: &Range, depth: usize, ended: impl FnMut(LabelId, u64)) {
        if !self.has_spans {
            return;
        }
        self.advance(range.start, depth, ended);
        self.depths.resize(self.depths.len().max(depth + 1), Depth::default());
        add(&mut self.depths[depth].total_ns, range.end - range.start);
        self.depths[depth].last_end = range.end;
    }

    pub(super) fn finish(mut self, ended: impl FnMut(LabelId, u64)) {
        self.advance(u64::MAX, 0, ended);
    }

    /// Passes every start and end up to `time`, where a push/pop range of this depth begins.
    fn advance(&mut self, time: u64, depth: usize, mut ended: impl FnMut(LabelId, u64)) {
        let at = |depth: usize| self.depths.get(depth).copied().unwrap_or_default();
        loop {
            if self.open.peek().is_some_and(|Reverse(span)| span.end <= time)
                && let Some(Reverse(span)) = self.open.pop()
            {
                let Depth { total_ns, last_end } = at(span.depth);
                let total_at_end = total_ns.saturating_sub(last_end.saturating_sub(span.end));
                let children_ns = total_at_end.saturating_sub(span.total_at_start);
                ended(span.label, (span.end - span.start).saturating_sub(children_ns));
            } else if let Some(Range { start, end, label, task, .. }) =
                self.upcoming.next_if(|span| span.start <= time)
            {
                // One with a task spans a future's life, and has no self time.
                if task == 0 {
                    self.open.push(Reverse(OpenSpan {
                        end,
                        start,
                        label,
                        depth,
                        total_at_start: at(depth).total_ns,
                    }));
                }
            } else {
                return;
            }
        }
    }
}
