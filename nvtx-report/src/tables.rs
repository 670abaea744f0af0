//! Each table's public names: its row, its variant of [`Table`], and its accessor.

use std::str::FromStr;

use nvtx_analysis::Steps;
use nvtx_analysis::graph::PathPart;
use nvtx_analysis::idle::Gap;
pub use nvtx_analysis::tables::{
    AllocationStats, ApiStats, CallSite, CauseTotal, CopyStats, CounterStats, Culprit, Device, Frame,
    HostStack, HotFunction, KernelStats, MarkStats, MemoryStats, RangeStats, Rank, Resource, ThreadInfo,
    TreeNode, Wait,
};
pub use nvtx_analysis::tails::{CallPart, CallPartKind, SlowCall};
use nvtx_render::{Finding, Straggler};
use nvtx_trace::{Error, ErrorKind};

use crate::report::Report;

macro_rules! tables {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The tables that [`Report::write_csv`] can write. Their columns are the JSON report's keys.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Table {
            $($(#[$doc])* $variant,)*
        }

        impl Table {
            /// Every table.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that `FromStr` reads.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

tables! {
    /// [`Report::ranges`].
    Ranges = "ranges",
    /// [`Report::tree`].
    Tree = "tree",
    /// [`Report::marks`].
    Marks = "marks",
    /// [`Report::kernels`].
    Kernels = "kernels",
    /// [`Report::copies`].
    Copies = "copies",
    /// [`Report::api_calls`].
    Api = "api",
    /// [`Report::devices`].
    Devices = "devices",
    /// The causes of every device.
    Causes = "causes",
    /// The longest gaps of every device, a row for each part.
    Gaps = "gaps",
    /// [`Report::findings`].
    Findings = "findings",
    /// Every step.
    Steps = "steps",
    /// [`Report::counters`].
    Counters = "counters",
    /// [`Report::threads`].
    Threads = "threads",
    /// [`Report::resources`].
    Resources = "resources",
    /// [`Report::host_stacks`].
    HostStacks = "host_stacks",
    /// [`Report::hot_functions`].
    HotFunctions = "hot_functions",
    /// [`Report::ranks`].
    Ranks = "ranks",
    /// [`Report::warnings`].
    Warnings = "warnings",
    /// [`Report::critical_path`].
    CriticalPath = "critical_path",
    /// [`Report::waits`].
    Waits = "waits",
    /// [`Report::call_sites`].
    CallSites = "call_sites",
    /// [`Report::memory`].
    Memory = "memory",
    /// [`Report::allocations`].
    Allocations = "allocations",
    /// [`Report::slowest_calls`].
    SlowestCalls = "slowest_calls",
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|table| table.as_str() == name).ok_or_else(|| {
            let names = Self::ALL.iter().map(|table| table.as_str()).collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::NotFound, format!("there is no table called `{name}`; choose from {names}"))
        })
    }
}

impl Report {
    /// The ranges, summed by name and source line.
    pub fn ranges(&self) -> &[RangeStats] {
        &self.0.analysis().tables_by_name().ranges
    }

    /// The range with this name or, if there is none, whose path ends in it: `step` finds
    /// `app::step<f32>`. Where several sites fit, it is their sum, with the site of the longest.
    pub fn range(&self, name: &str) -> Option<RangeStats> {
        self.0.analysis().range(name)
    }

    /// The five slowest calls of each of up to eight ranges, and where their time went. Futures, start/end ranges
    /// and ranges that carry ids come first; any other range has only its outliers here.
    pub fn slowest_calls(&self) -> impl Iterator<Item = &SlowCall> {
        self.0.analysis().summary().tails.iter().flat_map(|tail| &tail.calls)
    }

    /// The ranges, summed by call path.
    pub fn tree(&self) -> &[TreeNode] {
        &self.0.analysis().tables_by_name().tree
    }

    /// The marks.
    pub fn marks(&self) -> &[MarkStats] {
        &self.0.analysis().tables_by_name().marks
    }

    /// The kernels.
    pub fn kernels(&self) -> &[KernelStats] {
        &self.0.analysis().tables_by_name().kernels
    }

    /// The copies, by direction, and the memsets.
    pub fn copies(&self) -> &[CopyStats] {
        &self.0.analysis().summary().tables.copies
    }

    /// The CUDA runtime and driver calls.
    pub fn api_calls(&self) -> &[ApiStats] {
        &self.0.analysis().summary().tables.api_calls
    }

    /// The lines of the program that launch, copy, wait and allocate, by their GPU and idle time together. It is
    /// empty unless call sites were recorded.
    pub fn call_sites(&self) -> &[CallSite] {
        &self.0.analysis().summary().tables.call_sites
    }

    /// The device memory of each process on each GPU. It is empty unless allocations were recorded.
    pub fn memory(&self) -> &[MemoryStats] {
        &self.0.analysis().summary().tables.memory
    }

    /// The same memory, by the range and the line that allocated it.
    pub fn allocations(&self) -> &[AllocationStats] {
        &self.0.analysis().tables_by_name().allocations
    }

    /// The counters, by name.
    pub fn counters(&self) -> &[CounterStats] {
        &self.0.analysis().summary().tables.counters
    }

    /// The host threads that did anything.
    pub fn threads(&self) -> &[ThreadInfo] {
        &self.0.analysis().summary().tables.threads
    }

    /// The devices, contexts, streams and other things that the program named.
    pub fn resources(&self) -> &[Resource] {
        &self.0.analysis().summary().tables.resources
    }

    /// The GPUs.
    pub fn devices(&self) -> &[Device] {
        self.0.analysis().devices_by_name()
    }

    /// Every gap, device by device, in time order.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.0.analysis().gaps()
    }

    /// Up to `count` gaps of the device at this index in [`devices`](Self::devices), longest first.
    pub fn longest_gaps(&self, device_index: usize, count: usize) -> impl Iterator<Item = Gap> {
        self.0.analysis().longest_gaps(device_index, count)
    }

    /// The loop that the program repeats, if there is one.
    pub fn steps(&self) -> Option<&Steps> {
        self.0.analysis().summary().steps.as_ref()
    }

    /// What is worth fixing: recurring findings, then one-off ones. A healthy GPU has none.
    pub fn findings(&self) -> &[Finding] {
        self.0.findings()
    }

    /// What sets the length of the median step, with no profiler, longest part first. It is empty if there
    /// are no steps.
    pub fn critical_path(&self) -> &[PathPart] {
        self.0.critical_path()
    }

    /// The command that looks inside the kernel with the most time on the critical path or, failing that, in
    /// all. It never names a collective, a whole graph, or a kernel that page faults explain.
    pub fn ncu_command(&self) -> Option<String> {
        self.0.ncu_command()
    }

    /// The call paths sampled while a GPU waited for host code or, with no GPU, in the whole run.
    pub fn host_stacks(&self) -> &[HostStack] {
        &self.0.analysis().tables_by_name().host_stacks
    }

    /// The same samples, by range and by the program's own innermost function.
    pub fn hot_functions(&self) -> &[HotFunction] {
        &self.0.analysis().tables_by_name().hot_functions
    }

    /// Where threads slept while a GPU waited for them or, with no GPU, in the whole run; and who was behind it.
    pub fn waits(&self) -> &[Wait] {
        &self.0.analysis().tables_by_name().waits
    }

    /// The ranks side by side, if there are several, or several inputs.
    pub fn ranks(&self) -> &[Rank] {
        &self.0.analysis().summary().ranks
    }

    /// The rank that holds the others up, if one does.
    pub fn straggler(&self) -> Option<&Straggler> {
        self.0.straggler()
    }

    /// Whatever was lost, cut short or guessed.
    pub fn warnings(&self) -> &[String] {
        self.0.warnings()
    }
}
