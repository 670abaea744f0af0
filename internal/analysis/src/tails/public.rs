//! The slowest calls, as reports give them.

use nvtx_trace::DeviceId;

use crate::base::{Durations, Site, Statistics};
use crate::index::Launch;
use crate::ranges::Place;

/// The least by which an outlier exceeds the median. Being descheduled once costs about that.
const LEAST_EXCESS_NS: u64 = 1_000_000;

/// One of the slowest calls of a range.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowCall {
    /// Its range, under the call's own name.
    pub range: Site,
    /// Its payload, exactly: a number, or the JSON object of a structured one.
    pub payload: Option<String>,
    /// The id of its process.
    pub pid: u32,
    /// The rank of that process or, among several inputs, of its input.
    pub rank: Option<u32>,
    /// When it began.
    pub start_ns: u64,
    /// Its latency. For a future, that is its lifetime.
    pub ns: u64,
    /// The median latency of its range.
    pub median_ns: u64,
    /// It is far slower than the median call, and not merely the slowest.
    pub outlier: bool,
    /// Where its time went, from the part that most exceeds a median call's. They sum to [`ns`](Self::ns).
    /// There are none if it holds too many events to go through.
    pub parts: Vec<CallPart>,
    /// For how much of it a GPU ran work of its process that cannot be tied to it, such as a shared batch.
    pub meanwhile_gpu_ns: u64,
    pub(crate) event: Option<Event>,
}

/// The time that a [`SlowCall`] spent on one thing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallPart {
    /// What sort of thing.
    pub kind: CallPartKind,
    /// For an inner or a linked range, which.
    pub range: Option<Site>,
    /// The name of the thread that ran the longest stretch of it, if one did and has a name.
    pub thread: Option<String>,
    /// The time in this call.
    pub ns: u64,
    /// The time in a median call.
    pub median_ns: u64,
    pub(crate) event: Option<Event>,
}

/// What a [`CallPart`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CallPartKind {
    /// The call's own polls or its own range, outside every range inside them.
    #[default]
    Own,
    /// A range inside those, or one that they started.
    Inner,
    /// A range elsewhere that carries the call's id as its payload, or a range inside that.
    Linked,
    /// GPU work that any of these submitted.
    Gpu,
    /// None of these was open or running.
    Waiting,
}

/// The event that shows a call or a part on a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Range(Place),
    Work(DeviceId, Launch),
}

impl CallPartKind {
    /// Its name in JSON and CSV.
    pub fn as_str(self) -> &'static str {
        ["own", "inner", "linked", "gpu", "waiting"][self as usize]
    }
}

impl CallPart {
    /// By how much it exceeds the same part of a median call.
    pub fn excess_ns(&self) -> u64 {
        self.ns.saturating_sub(self.median_ns)
    }
}

/// The slow end of one range's calls.
#[derive(Clone, Debug, Default)]
pub struct Tail {
    /// The range.
    pub site: Site,
    /// How many whole calls it has.
    pub count: u64,
    /// Their median latency.
    pub median_ns: u64,
    /// The 99th percentile.
    pub p99_ns: u64,
    /// From this latency on, a call is an outlier.
    pub outlier_ns: u64,
    /// How many are.
    pub outliers: u64,
    /// The slowest few, slowest first.
    pub calls: Vec<SlowCall>,
    /// Its calls are futures.
    pub is_async: bool,
    /// They are futures or start/end ranges, or carry ids.
    pub is_request: bool,
    /// It is a part of the outliers of another range, which tells the same story from further out.
    pub is_stage: bool,
    pub(super) latencies: Durations,
}

impl Tail {
    /// Sets all that follows from the latencies.
    pub(super) fn set_statistics(&mut self) {
        let Statistics { count, median, p99, spread, .. } = self.latencies.statistics();
        // However much the calls vary, five times the median is slow.
        let excess = (median / 2).max(spread.min(median).saturating_mul(4)).max(LEAST_EXCESS_NS);
        (self.count, self.median_ns, self.p99_ns) = (count, median, p99);
        self.outlier_ns = median.saturating_add(excess);
        self.outliers = self.latencies.count_from(self.outlier_ns);
        for call in &mut self.calls {
            (call.median_ns, call.outlier) = (median, call.ns >= self.outlier_ns);
        }
    }
}
