//! What the analysis concludes: findings, steps and hot functions.

use super::{Cause, Frequency, Site};
use crate::analysis::search_near;

/// Something worth fixing, and how.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The pattern that was recognised.
    pub kind: FindingKind,
    /// The cause of most of its idle time.
    pub cause: Cause,
    /// The innermost range; none if it is outside every range or spread over many.
    pub range: Option<Site>,
    /// The idle time that it accounts for.
    pub ns: u64,
    /// How many gaps it is part of.
    pub count: u64,
    /// Whether it comes back again and again, and so grows with the length of the run.
    pub recurring: bool,
    /// The most time that fixing it could save over the whole capture.
    pub saving_ns: u64,
    /// What was seen.
    pub evidence: String,
    /// What to do.
    pub advice: String,
    /// The device of the gap that shows it best, as an index into
    /// [`Report::devices`](crate::Report::devices).
    pub device_index: usize,
    /// When that gap began.
    pub gap_start_ns: u64,
    pub(crate) frequency: Frequency,
}

/// The patterns that a [`Finding`] can name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// Host code that could be cut, or run while the GPU works.
    #[default]
    HostWork,
    /// The host's allocator, as the allocator hook saw it.
    HostAllocator,
    /// A pause that the GC hook saw.
    GcPause,
    /// Copies to or from host memory that is not pinned.
    PageableCopies,
    /// Runs of small copies in one direction.
    SmallCopies,
    /// Waits for the GPU, each of which lets its queue run dry.
    Synchronization,
    /// Allocating or freeing device or pinned memory.
    Allocation,
    /// Kernels that are shorter than their launches.
    TinyKernels,
    /// Loading or compiling device code.
    ModuleLoading,
    /// Launches, and CUDA calls that fit no other kind.
    SlowCalls,
    /// Submitted work that waited for something outside the capture.
    UnseenWait,
    /// The program was built without optimisation.
    DebugBuild,
    /// The profiler's own cost.
    ProfilerOverhead,
    /// Work whose submitting call is not in the capture.
    MissingCalls,
}

impl FindingKind {
    /// Its name in JSON and CSV, such as `pageable_copies`.
    pub fn as_str(self) -> &'static str {
        self.names().0
    }

    /// A few words for a heading.
    pub fn title(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::HostWork => ("host_work", "Host code keeps the GPU waiting"),
            Self::HostAllocator => ("host_allocator", "The host allocator stalls"),
            Self::GcPause => ("gc_pause", "Garbage collection stalls"),
            Self::PageableCopies => ("pageable_copies", "Copies use pageable memory"),
            Self::SmallCopies => ("small_copies", "Many small copies"),
            Self::Synchronization => ("synchronization", "Synchronising drains the queue"),
            Self::Allocation => ("allocation", "CUDA memory is allocated or freed"),
            Self::TinyKernels => ("tiny_kernels", "Kernels are shorter than their launches"),
            Self::ModuleLoading => ("module_loading", "Device code is loaded late"),
            Self::SlowCalls => ("slow_calls", "CUDA calls take time"),
            Self::UnseenWait => ("unseen_wait", "Submitted work waits on something unseen"),
            Self::DebugBuild => ("debug_build", "This is a debug build"),
            Self::ProfilerOverhead => ("profiler_overhead", "The profiler takes time"),
            Self::MissingCalls => ("missing_calls", "Launches were not recorded"),
        }
    }
}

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
    /// Their median [`Step::idle_ns`].
    pub idle_ns: u64,
}

impl Steps {
    /// The steps after warm-up.
    pub fn steady(&self) -> &[Step] {
        &self.all[self.warm_up..]
    }

    /// Finds the index of the step that the host was in at an instant. It is quickest when the
    /// instants come nearly in order.
    pub(crate) fn finder(&self) -> impl FnMut(u64) -> Option<usize> + use<> {
        let starts: Vec<_> = self.all.iter().map(|step| step.start_ns).collect();
        let end = self.all.last().map_or(0, |step| step.start_ns + step.ns);
        let mut begun = 0;
        move |time| {
            begun = search_near(&starts, begun, |&start| start <= time);
            begun.checked_sub(1).filter(|_| time < end)
        }
    }
}

/// One turn of the loop, from its start on the host to the start of the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// When it began.
    pub start_ns: u64,
    /// Its length. Where the host runs ahead of the one GPU, that is the GPU's busy and idle time.
    pub ns: u64,
    /// How long the work submitted in it kept the devices busy.
    pub busy_ns: u64,
    /// How long they waited for that work.
    pub idle_ns: u64,
    /// It is past warm-up and far slower than the median.
    pub outlier: bool,
}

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
        super::tables::location(self.file.as_deref(), self.line)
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

/// The [`HostStack`]s of one range that share their innermost function outside the standard and
/// system libraries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HotFunction {
    /// The function, at its hottest line.
    pub frame: Frame,
    /// The program's functions that led there on the hottest path, nearest first.
    pub callers: Vec<Frame>,
    /// The library function that it was calling on that path.
    pub inside: Option<String>,
    /// The innermost range.
    pub range: Option<Site>,
    /// The thread was asleep.
    pub blocked: bool,
    /// How often it was seen.
    pub samples: u64,
    /// The time that those samples stand for.
    pub ns: u64,
}
