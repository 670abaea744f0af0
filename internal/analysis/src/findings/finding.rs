//! A finding as figures. The renderer makes its sentences.

use crate::base::{Cause, Frame, Site, add_fields};
use crate::memory::Growth;
use crate::recurrence::{Frequency, TopCall};
use crate::tables::{HotFunction, Wait};
use crate::waits::WaitReason;

/// Something worth fixing.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The pattern, and what was seen of it.
    pub evidence: Evidence,
    /// The cause of most of its idle time.
    pub cause: Cause,
    /// The call or overhead record that has the most time with that cause.
    pub call: Option<TopCall>,
    /// The line whose calls have the most of its idle time, if call sites were recorded.
    pub call_site: Option<Frame>,
    /// The innermost range, or one that answers for those inside it; none if it is outside every range or spread over many.
    pub range: Option<Site>,
    /// Unless 0, how many ranges it is spread over.
    pub pooled_ranges: u64,
    /// Unless 0, how many ranges inside its own it is spread over.
    pub inner_ranges: u64,
    /// The idle time that it accounts for or, if it wastes a busy GPU, the busy time; over all inputs.
    pub ns: u64,
    /// How many gaps it is part of, or else how many pieces of work; over all inputs.
    pub count: u64,
    /// What fixing it would save of the whole run with no profiler, by a replay. It is 0 for the patterns
    /// that say what is wrong with the recording.
    pub saving_ns: u64,
    /// What it would save of the median step; none if there are no steps.
    pub step_saving_ns: Option<u64>,
    /// How it is spread over the run.
    pub frequency: Frequency,
    /// Its waits, in the input that has the most of it.
    pub waits: Waits,
    /// The device of the gap that shows it best.
    pub device_index: usize,
    /// When that gap began.
    pub gap_start_ns: u64,
    /// If it is idle time that recurs, the device and the start of a gap past warm-up that is typical of it.
    pub typical_gap: Option<(usize, u64)>,
    /// Where it was found, if there are several inputs.
    pub inputs: Option<Inputs>,
    /// That gap waited for a process that was built without optimisation.
    pub(super) in_debug_build: bool,
}

impl Finding {
    /// How much it matters, which is usually its saving. Where the fault is the recording's, it is the time
    /// that is misreported. A wait counts only for its own idle time: what else dropping it would hide
    /// belongs to other findings, whose fixes do not need the program to go without a result.
    pub(crate) fn weight_ns(&self) -> u64 {
        match self.evidence {
            Evidence::ProfilerOverhead | Evidence::MissingCalls | Evidence::UnseenWork => self.ns,
            Evidence::Synchronization => self.saving_ns.min(self.ns),
            _ => self.saving_ns,
        }
    }

    /// By how much device memory grows in a step, if that is what it is about.
    pub(crate) fn growth_bytes(&self) -> u64 {
        if let Evidence::MemoryGrowth { growth } = &self.evidence { growth.step_bytes } else { 0 }
    }

    /// The sampled function that it is about.
    pub(crate) fn function(&self) -> Option<&str> {
        match &self.evidence {
            Evidence::HostWork { hot_spot: Some(hot_spot), .. } => Some(&hot_spot.function.frame.function),
            _ => self.awaited()?.wait.culprit.as_ref()?.function(),
        }
    }

    /// Whom it waits for, if it is a wait for another thread.
    pub fn awaited(&self) -> Option<&Awaited> {
        match &self.evidence {
            Evidence::WaitsForThread { awaited } | Evidence::DataLoader { awaited } => awaited.as_deref(),
            _ => None,
        }
    }
}

/// How long a finding keeps the GPU waiting in each gap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    /// How many gaps.
    pub count: u64,
    /// The sum of the waits.
    pub total_ns: u64,
    /// The median wait.
    pub typical_ns: u64,
    /// The length that most of the time is in. Many slivers beside a few long waits do not move it.
    pub costliest_ns: u64,
}

/// Which of several inputs have a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inputs {
    /// How many.
    pub count: usize,
    /// The rank that has the most of it; none if that is several that share a GPU.
    pub worst_rank: Option<u32>,
}

/// Copies that a fix would make shorter or needless, beside the idle time around them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copies {
    /// How many.
    pub count: u64,
    /// The bytes that they moved.
    pub bytes: u64,
    /// The device time that the fix would save.
    pub saving_ns: u64,
}

impl Copies {
    pub(super) fn add(&mut self, other: Self) {
        add_fields!(self, other: count, bytes, saving_ns);
    }
}

/// A function that many of a range's samples are in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HotSpot {
    /// The function, with its own samples.
    pub function: HotFunction,
    /// All of the range's samples.
    pub all_samples: u64,
}

/// A framework's code between many launches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// How many pieces of work a step has.
    pub launches: u64,
    /// The package that the program calls, if its files name it.
    pub framework: Option<String>,
}

/// The threads that a submitting thread waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Awaited {
    /// The usual wait. Its culprit has no function or range if the time is spread over many.
    pub wait: Wait,
    /// How many threads are culprits.
    pub threads: u64,
    /// How many processes those are in, or 0 if one is the waiting thread's own.
    pub other_processes: u64,
}

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident $({ $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })?,)*) => {
        /// The patterns of idle time that have a cure.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Pattern {
            $($(#[$doc])* $name,)*
        }

        /// A [`Pattern`], with the figures that only it has.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Evidence {
            $($(#[$doc])* $name $({ $($(#[$field_doc])* $field: $type,)* })?,)*
        }

        impl Evidence {
            /// Which pattern it is.
            pub fn pattern(&self) -> Pattern {
                match self {
                    $(Self::$name { .. } => Pattern::$name,)*
                }
            }
        }
    };
}

patterns! {
    /// Host code that could be cut, or run while the GPU works.
    HostWork {
        /// The mark that most of it came after.
        mark: Option<String>,
        /// What its samples say. If there is one, the saving is that function's alone.
        hot_spot: Option<Box<HotSpot>>,
        /// Whether any samples were taken while a GPU waited.
        has_samples: bool,
        /// The thread did not run, and no other thread is known to be to blame.
        asleep: Option<WaitReason>,
        /// It is a framework's dispatch. The hot spot is then only the program's busiest way into that.
        dispatch: Option<Dispatch>,
        /// It compiles device code. The hot spot is then the program's busiest way into the compiler.
        compiles: bool,
    },
    /// The host's allocator, as the allocator hook saw it.
    HostAllocator {
        /// What it allocated or freed.
        bytes: Option<u64>,
        /// The range around most of it.
        inside: Option<Site>,
    },
    /// A pause that the GC hook saw.
    GcPause {
        /// What it collected or dropped.
        bytes: Option<u64>,
        /// The range around most of it.
        inside: Option<Site>,
    },
    /// Copies to or from host memory that is not pinned.
    PageableCopies {
        /// The copies.
        copies: Copies,
    },
    /// Runs of small copies in one direction.
    SmallCopies {
        /// The mean size of one.
        mean_bytes: u64,
    },
    /// Waits for the GPU, each of which lets its queue run dry.
    Synchronization,
    /// Allocating or freeing device or pinned memory.
    Allocation {
        /// Some of the time is in waits, where a memory pool gives back what the next allocation needs again.
        releases_pool: bool,
    },
    /// Kernels that are shorter than their launches.
    TinyKernels {
        /// The demangled name of one of them, and its median run.
        kernel: Option<(String, u64)>,
        /// How often one thread waits for the GPU in a typical step. No graph can span such a wait.
        waits_in_step: u64,
    },
    /// Loading or compiling device code.
    ModuleLoading {
        /// The demangled name of the work that waited longest.
        work: String,
    },
    /// Launches, and CUDA calls that fit no other pattern.
    SlowCalls,
    /// Submitted work that waited for something outside the capture.
    UnseenWait {
        /// The demangled name of the work that waited longest.
        work: String,
        /// How long work usually takes to start.
        usual_latency_ns: u64,
        /// The range or symbol of the host callback that its stream waited for, which may be empty.
        /// None if it waited for no callback.
        callback: Option<String>,
    },
    /// The program was built without optimisation. Its time is the total of the finding's waits.
    DebugBuild,
    /// The profiler's own cost.
    ProfilerOverhead,
    /// Work whose submitting call is not in the capture.
    MissingCalls,
    /// Streams that wait for each other in a chain. The saving is that of dropping the waits.
    SerialStreams {
        /// How many streams are in the chain.
        streams: u64,
        /// How many waits hold them in order.
        waits: u64,
    },
    /// A kernel with too few blocks to fill the GPU. The saving is that of dividing its work over all of it.
    NarrowKernels {
        /// Its demangled name.
        kernel: String,
        /// The blocks of its grid.
        blocks: u32,
        /// The GPU's multiprocessors.
        multiprocessors: u32,
        /// Its median run.
        median_ns: u64,
    },
    /// Copies beside which no kernel runs. The saving is that of overlapping them.
    ExposedCopies {
        /// What they moved.
        bytes: u64,
        /// All of the GPU's busy time, of which the finding's time is a part.
        busy_ns: u64,
    },
    /// Collectives beside which no other kernel runs. The saving is that of overlapping them.
    ExposedCollectives {
        /// The demangled name of the one with the most time.
        kernel: String,
        /// All of the GPU's busy time, of which the finding's time is a part.
        busy_ns: u64,
    },
    /// A kernel that waits for managed memory to migrate. The saving is that of prefetching.
    PageFaults {
        /// Its demangled name.
        kernel: String,
        /// How many faults it took.
        faults: u64,
        /// How much memory migrated.
        bytes: u64,
    },
    /// Waits that far outlast all known work: the GPU ran something that was not traced.
    UnseenWork,
    /// The submitting thread sleeps until another has done its work or released a lock.
    WaitsForThread {
        /// None if it is a CPU that the threads wait for.
        awaited: Option<Box<Awaited>>,
    },
    /// The same, where what it waits for is a data loader.
    DataLoader {
        /// None if only the name of a range tells of the loader.
        awaited: Option<Box<Awaited>>,
    },
    /// Device memory that grows with the steps. It has no time, and no saving.
    MemoryGrowth {
        /// By how much.
        growth: Growth,
    },
}
