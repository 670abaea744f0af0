//! A finding as users get it: its figures, and its sentences.

use nvtx_analysis::findings::{self, Evidence, Pattern};
use nvtx_analysis::tables::Frame;
use nvtx_analysis::{Cause, Frequency, Site, Steps, Summary};

use super::advice::advice;
use super::evidence::evidence;
use super::units::time;
use super::{memory, waits};

/// Something worth fixing, and how.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The pattern that was recognised.
    pub kind: FindingKind,
    /// The cause of most of its idle time.
    pub cause: Cause,
    /// The innermost range or, for host code that is spread over the ranges inside another, that one. None if it is
    /// outside every range or spread over many.
    pub range: Option<Site>,
    /// The recorded time that it accounts for: idle time or, for the kinds that waste a busy GPU, busy time.
    pub ns: u64,
    /// How many gaps it is part of or, for those kinds, how many pieces of work. For memory that grows, how many steps.
    pub count: u64,
    /// Whether it comes back again and again, and so grows with the length of the run.
    pub recurring: bool,
    /// What fixing it would save over the whole capture, with no profiler. It is 0 for the kinds that say
    /// what is wrong with the recording and not with the program.
    pub saving_ns: u64,
    /// What it would save of the median step, `Steps::unprofiled_ns`; none if there are no steps.
    pub step_saving_ns: Option<u64>,
    /// If call sites were recorded, the line whose calls have the most of its idle time. For host code, that is
    /// the first call after it, and for memory that grows, the allocation.
    pub call_site: Option<Frame>,
    /// What was seen.
    pub evidence: String,
    /// What to do.
    pub advice: String,
    /// The device of the gap that shows it best, as an index into
    /// `Report::devices`.
    pub device_index: usize,
    /// When that gap began.
    pub gap_start_ns: u64,
    pub(crate) typical_gap: Option<(usize, u64)>,
    pub(crate) frequency: Frequency,
    /// The kind's title, unless the evidence allows a more exact one.
    pub(crate) title: String,
    pub(crate) saving: Saving,
    /// The sampled function that it is about, and that its saving is of.
    pub(crate) function: Option<Frame>,
    /// The range that the fix is in. It is another thread's, if that is the culprit.
    pub(crate) range_to_fix: Option<Site>,
    pub(crate) has_culprit: bool,
    /// It happens once, before the steady steps or after them.
    pub(crate) is_outside_steps: bool,
}

/// The figure that best says what a fix is worth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Saving {
    /// The fault is the recording's, or the replay cannot tell what a fix would save.
    #[default]
    None,
    /// What a step would take afterwards.
    StepWouldTake(u64),
    /// What it saves of the run, where that does not show in the median step.
    InAll(u64),
}

impl Saving {
    fn of(found: &findings::Finding, steps: Option<&Steps>) -> Self {
        if found.saving_ns == 0 {
            return Self::None;
        }
        let step_after = || {
            let (steps, saving_ns) = (steps?, found.step_saving_ns?);
            let before = steps.unprofiled_ns?;
            let after = before.saturating_sub(saving_ns);
            let is_in_most_steps = saving_ns.saturating_mul(steps.all.len() as u64) >= found.saving_ns / 2;
            (found.frequency.recurs() && is_in_most_steps && time(after) != time(before)).then_some(after)
        };
        step_after().map_or(Self::InAll(found.saving_ns), Self::StepWouldTake)
    }

    /// The words before the figure, the figure, and the words after it.
    pub(crate) fn words(self) -> Option<(&'static str, String, &'static str)> {
        match self {
            Self::None => None,
            Self::StepWouldTake(ns) => Some(("a step would take ", time(ns), "")),
            Self::InAll(ns) => Some(("save ", time(ns), " in all")),
        }
    }
}

impl Finding {
    pub(crate) fn new(found: &findings::Finding, summary: &Summary) -> Self {
        let kind = FindingKind::of(found.evidence.pattern());
        let culprit = found.awaited().and_then(|awaited| awaited.wait.culprit.as_ref());
        Self {
            kind,
            title: match &found.evidence {
                Evidence::UnseenWait { callback: Some(_), .. } => {
                    "A stream waits for a host callback".to_owned()
                }
                Evidence::MemoryGrowth { growth } => memory::title(growth),
                evidence => waits::title(evidence).unwrap_or_else(|| kind.title().to_owned()),
            },
            cause: found.cause,
            range: found.range.clone(),
            ns: found.ns,
            count: found.count,
            recurring: found.frequency.recurs(),
            saving_ns: found.saving_ns,
            step_saving_ns: found.step_saving_ns,
            call_site: found.call_site.clone(),
            evidence: evidence(found, summary),
            advice: advice(found, summary).to_owned(),
            device_index: found.device_index,
            gap_start_ns: found.gap_start_ns,
            typical_gap: found.typical_gap,
            frequency: found.frequency,
            function: match &found.evidence {
                Evidence::HostWork { hot_spot: Some(hot), .. } => Some(hot.function.frame.clone()),
                _ => culprit.and_then(|culprit| culprit.frame.clone()),
            },
            range_to_fix: culprit.map_or(&found.range, |culprit| &culprit.range).clone(),
            has_culprit: culprit.is_some(),
            is_outside_steps: summary.steps.as_ref().is_some_and(|steps| is_outside(found, steps)),
            saving: Saving::of(found, summary.steps.as_ref()),
        }
    }

    /// Whether it is about what a busy GPU does, and so has no gap and no cause of idle time.
    pub(crate) fn is_about_busy_time(&self) -> bool {
        use FindingKind::*;
        matches!(self.kind, SerialStreams | NarrowKernels | ExposedCopies | ExposedCollectives | PageFaults)
    }
}

/// Adds the fastest growth of memory to the findings that are `shown`. It saves no time, so its rank would hide it.
pub(crate) fn show_growth<'a>(shown: &mut Vec<&'a Finding>, all: &'a [Finding]) {
    let is_growth = |found: &&Finding| found.kind == FindingKind::MemoryGrowth;
    if !shown.iter().any(is_growth) {
        shown.extend(all.iter().find(is_growth));
    }
}

fn is_outside(found: &findings::Finding, steps: &Steps) -> bool {
    let (steady, start) = (steps.steady_time(), found.gap_start_ns);
    // These are about the whole run, wherever their longest gap is.
    let is_general =
        matches!(found.evidence, Evidence::DebugBuild | Evidence::MissingCalls | Evidence::UnseenWork);
    !found.frequency.recurs() && !is_general && (start < steady.start || start >= steady.end)
}

/// Gives each [`Pattern`] of the analysis its public variant, its key and its title.
macro_rules! finding_kinds {
    ($($(#[$attribute:meta])* $kind:ident = $key:literal, $title:literal;)*) => {
        /// The patterns that a [`Finding`] can name.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum FindingKind {
            $($(#[$attribute])* $kind,)*
        }

        impl FindingKind {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// Its name in JSON and CSV, such as `pageable_copies`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$kind => $key,)*
                }
            }

            /// A few words for a heading.
            pub fn title(self) -> &'static str {
                match self {
                    $(Self::$kind => $title,)*
                }
            }

            fn of(pattern: Pattern) -> Self {
                match pattern {
                    $(Pattern::$kind => Self::$kind,)*
                }
            }
        }
    };
}

finding_kinds! {
    /// Host code that could be cut, or run while the GPU works.
    #[default]
    HostWork = "host_work", "Host code keeps the GPU waiting";
    /// The host's allocator, as the allocator hook saw it.
    HostAllocator = "host_allocator", "The host allocator stalls";
    /// A pause that the GC hook saw.
    GcPause = "gc_pause", "Garbage collection stalls";
    /// Copies to or from host memory that is not pinned.
    PageableCopies = "pageable_copies", "Copies use pageable memory";
    /// Runs of small copies in one direction.
    SmallCopies = "small_copies", "Many small copies";
    /// Waits for the GPU, each of which lets its queue run dry.
    Synchronization = "synchronization", "Synchronising drains the queue";
    /// Allocating or freeing device or pinned memory.
    Allocation = "allocation", "CUDA memory is allocated or freed";
    /// Kernels that are shorter than their launches.
    TinyKernels = "tiny_kernels", "Kernels are shorter than their launches";
    /// Loading or compiling device code.
    ModuleLoading = "module_loading", "Device code is loaded late";
    /// Launches, and CUDA calls that fit no other kind.
    SlowCalls = "slow_calls", "CUDA calls take time";
    /// Submitted work that waited for a host callback, or for something outside the capture.
    UnseenWait = "unseen_wait", "Submitted work waits on something unseen";
    /// The program was built without optimisation.
    DebugBuild = "debug_build", "This is a debug build";
    /// The profiler's own cost.
    ProfilerOverhead = "profiler_overhead", "The profiler takes time";
    /// Work whose submitting call is not in the capture.
    MissingCalls = "missing_calls", "Launches were not recorded";
    /// Streams that wait for each other in a chain, so that their work never overlaps.
    SerialStreams = "serial_streams", "Streams run one after another";
    /// A kernel with too few blocks to fill the GPU.
    NarrowKernels = "narrow_kernels", "A kernel is too narrow for the GPU";
    /// Copies beside which no kernel runs.
    ExposedCopies = "exposed_copies", "Nothing overlaps the copies";
    /// Collectives beside which no other kernel runs.
    ExposedCollectives = "exposed_collectives", "Nothing overlaps the collectives";
    /// A kernel that waits for managed memory to migrate.
    PageFaults = "page_faults", "A kernel waits for page faults";
    /// The GPU ran work that was not traced, so it was not as idle as it looks.
    UnseenWork = "unseen_work", "The GPU ran work that was not traced";
    /// The submitting thread waits for another thread's work, for a lock that one holds, or for a CPU.
    WaitsForThread = "waits_for_thread", "A thread waits for another";
    /// The submitting thread waits for a data loader.
    DataLoader = "data_loader", "The GPU waits for the data loader";
    /// Device memory that grows with the steps. It costs no time, so its `ns` and its savings are 0.
    MemoryGrowth = "memory_growth", "Device memory grows";
}
