//! The table of sampled call stacks.

use std::cmp::Reverse;

use nvtx_trace::FastMap;

use super::totals::{TableInput, Totals, merge_by};
use crate::base::{Site, add, add_fields, location};
use crate::events::Events;
use crate::idle::CountedSample;

/// One function in a call path. An inlined function is a frame of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// The demangled name.
    pub function: String,
    /// The source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Frame {
    /// `file:line`, if known.
    pub fn location(&self) -> Option<String> {
        location(self.file.as_deref(), self.line)
    }
}

/// A call path that was sampled while a GPU waited for host code or, with no GPU, at any time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostStack {
    /// The path, innermost frame first.
    pub frames: Vec<Frame>,
    /// The innermost range.
    pub range: Option<Site>,
    /// The thread was asleep, on a lock or a read for example.
    pub blocked: bool,
    /// How often it was seen.
    pub samples: u64,
    /// The time that those samples stand for.
    pub ns: u64,
}

/// The finished rows of some samples.
pub(crate) fn stacks_of<'a>(
    events: &Events,
    samples: impl Iterator<Item = &'a CountedSample>,
) -> Vec<HostStack> {
    let mut sums: FastMap<_, (u64, u64)> = FastMap::default();
    for sample in samples {
        let (count, ns) = sums.entry((sample.path, sample.stack, sample.blocked)).or_default();
        *count += u64::from(sample.is_new || *count == 0);
        add(ns, sample.ns);
    }
    let capture = &events.capture;
    let frame = |frame: &nvtx_trace::Frame| Frame {
        function: capture.strings[frame.function].to_owned(),
        file: capture.strings.owned(frame.file),
        line: (frame.line != 0).then_some(frame.line),
    };
    let rows = sums.into_iter().map(|((path, stack, blocked), (samples, ns))| HostStack {
        frames: capture.stacks[stack].iter().map(frame).collect(),
        range: events.index.paths.describe(path),
        blocked,
        samples,
        ns,
    });
    let mut rows = rows.collect();
    HostStack::merge(&mut rows);
    HostStack::finish(&mut rows, true);
    rows
}

impl Totals for HostStack {
    fn add_up(input: &TableInput) -> Vec<Self> {
        stacks_of(input.events, input.events.idle.samples.iter())
    }

    fn merge(rows: &mut Vec<Self>) {
        let identity =
            |a: &Self, b: &Self| (&a.frames, &a.range, a.blocked).cmp(&(&b.frames, &b.range, b.blocked));
        merge_by(rows, identity, |sum, row| add_fields!(sum, row: samples, ns));
    }

    /// With no GPU, sleep comes after running code: most of it is threads that had nothing to do.
    fn finish(rows: &mut [Self], has_gpu: bool) {
        rows.sort_by_key(|row| (row.blocked && !has_gpu, Reverse(row.ns)));
    }

    fn take_idle_figures(rows: &mut Vec<Self>) -> Vec<Self> {
        std::mem::take(rows)
    }
}
