//! The steps of a run.

use nvtx_trace::Interval;
use nvtx_trace::list::search_near;

use crate::base::{Site, sum};

/// The loop that the program repeats.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Steps {
    /// The range that marks a step; none if the steps were found from the order of the GPU's work.
    pub range: Option<Site>,
    /// Every step, in time order.
    pub all: Vec<Step>,
    /// How many of the first steps are warm-up.
    pub warm_up: usize,
    /// The median length of the rest.
    pub median_ns: u64,
    /// Their interquartile range.
    pub spread_ns: u64,
    /// Their median [`Step::busy_ns`].
    pub busy_ns: u64,
    /// Their median [`Step::compute_ns`].
    pub compute_ns: u64,
    /// Their median [`Step::collective_ns`].
    pub collective_ns: u64,
    /// Their median [`Step::copy_ns`].
    pub copy_ns: u64,
    /// Their median [`Step::idle_ns`].
    pub idle_ns: u64,
    /// An estimate of what the median one takes with no profiler; none where nothing can be said.
    pub unprofiled_ns: Option<u64>,
    /// What that estimate rests on.
    pub unprofiled_basis: Option<Basis>,
    /// No GPU has work in most steps, so the time that one takes over a step is not that of the loop.
    pub(crate) gpus_take_turns: bool,
}

/// How the profiler's costs are known, which an estimate of the time with no profiler takes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Basis {
    /// They were measured on the machine that made the recording.
    Measured,
    /// Typical costs were assumed.
    Modelled,
}

impl Basis {
    /// Its name in JSON: `measured` or `modelled`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Modelled => "modelled",
        }
    }
}

/// One turn of the loop, from its start on the host to the start of the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// When it began.
    pub start_ns: u64,
    /// Its length. Where the host runs ahead of the GPU, that is the GPU's busy and idle time.
    pub ns: u64,
    /// How long the work submitted in it kept a GPU busy. Of several GPUs, that is the busiest.
    pub busy_ns: u64,
    /// The part of `busy_ns` in which a kernel other than a collective ran.
    pub compute_ns: u64,
    /// The part in which a collective ran, and no other kernel.
    pub collective_ns: u64,
    /// The rest, in which only copies and memsets ran.
    pub copy_ns: u64,
    /// How long the same GPU waited for that work.
    pub idle_ns: u64,
    /// It is past warm-up and far slower than the median.
    pub outlier: bool,
    /// The index of the GPU that its times are of.
    #[doc(hidden)]
    pub device_index: usize,
}

impl Step {
    /// From its start, for its length.
    #[doc(hidden)]
    pub fn time(&self) -> Interval {
        Interval::new(self.start_ns, self.start_ns.saturating_add(self.ns))
    }
}

impl Steps {
    /// The steps after warm-up.
    pub fn steady(&self) -> &[Step] {
        &self.all[self.warm_up..]
    }

    /// From the start of the first of those to the end of the last.
    #[doc(hidden)]
    pub fn steady_time(&self) -> Interval {
        let on_host = self.steady().iter().map(Step::time).reduce(Interval::hull).unwrap_or_default();
        // Where the host runs ahead, the steps go on after it has queued the last.
        let in_a_row = on_host.start.saturating_add(sum(self.steady().iter().map(|step| step.ns)));
        Interval::new(on_host.start, on_host.end.max(in_a_row))
    }

    /// The one of those whose length and idle time are nearest to the medians.
    #[doc(hidden)]
    pub fn typical(&self) -> Option<&Step> {
        let distance = |step: &&Step| {
            step.ns.abs_diff(self.median_ns).saturating_add(step.idle_ns.abs_diff(self.idle_ns))
        };
        self.steady().iter().min_by_key(distance)
    }

    /// Finds the index of the step that the host was in at an instant. It is quickest when the
    /// instants come nearly in order.
    #[doc(hidden)]
    pub fn finder(&self) -> impl FnMut(u64) -> Option<usize> + use<> {
        let starts: Vec<_> = self.all.iter().map(|step| step.start_ns).collect();
        let end = self.all.last().map_or(0, |step| step.start_ns.saturating_add(step.ns));
        let mut begun = 0;
        move |time| {
            begun = search_near(&starts, begun, |&start| start <= time);
            begun.checked_sub(1).filter(|_| time < end)
        }
    }
}
