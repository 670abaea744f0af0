//! The table of sampled call stacks.

use std::cmp::Reverse;

use nvtx_trace::FastMap;

use super::columns::{About, Columns, Fields, ReportTotals, Sampled, View, frame_fields, list};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::{Frame, Site, add, add_fields, blamed_frames_of};
use crate::events::Events;
use crate::fields;
use crate::idle::CountedSample;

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

impl HostStack {
    /// What its row is about.
    #[doc(hidden)]
    pub fn about(&self) -> About {
        About::Stack(self.frames.clone(), Sampled { range: self.range.clone(), blocked: self.blocked })
    }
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
    let rows = sums.into_iter().map(|((path, stack, blocked), (samples, ns))| HostStack {
        frames: blamed_frames_of(&events.capture, stack),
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

impl Columns for HostStack {
    const KEY: &str = "host_stacks";

    fn fields(&self) -> Fields<'_> {
        fields![
            "frames" => list(self.frames.iter().map(frame_fields)),
            "samples" => self.samples,
            "ns" => self.ns,
            "blocked" => self.blocked,
            "range" => self.range.as_ref().map(|range| &*range.name),
        ]
    }

    /// A call path does not fit in a row. People are shown the paths beside the hot functions.
    fn views(_: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        Vec::new()
    }
}
