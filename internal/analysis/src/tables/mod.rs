//! Stage 8: the tables. Each is declared in one file, and listed once below.

mod allocations;
mod api_calls;
mod call_sites;
pub mod columns;
mod copies;
mod counters;
mod devices;
mod host_stacks;
mod hot_functions;
mod kernels;
mod marks;
mod memory;
mod ranges;
mod ranks;
mod resources;
mod threads;
mod totals;
mod tree;
mod waits;

pub use self::allocations::AllocationStats;
pub use self::api_calls::ApiStats;
pub use self::call_sites::CallSite;
pub use self::copies::CopyStats;
pub use self::counters::CounterStats;
pub use self::devices::{CauseDetail, CauseTotal, Device};
pub(crate) use self::devices::{StepNames, causes_among, devices};
pub use self::host_stacks::HostStack;
pub(crate) use self::host_stacks::stacks_of;
pub use self::hot_functions::{
    HotFunction, hot_function_of, hot_function_view, hot_functions, hot_in_dependencies,
};
pub use self::kernels::KernelStats;
pub use self::marks::MarkStats;
pub use self::memory::MemoryStats;
pub use self::ranges::RangeStats;
pub use self::ranks::{Rank, Straggler};
pub use self::resources::Resource;
pub use self::threads::ThreadInfo;
pub(crate) use self::totals::{TableInput, Totals};
pub use self::tree::TreeNode;
pub use self::waits::{Culprit, Wait, wait_view};
pub(crate) use self::waits::{WaitNamer, sum_of_waits};
pub use crate::base::Frame;
use crate::events::Events;

macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident: $row:ty,)*) => {
        /// Every table whose rows are sums.
        #[derive(Clone, Debug, Default)]
        pub struct Tables {
            $($(#[$doc])* pub $name: Vec<$row>,)*
        }

        impl Tables {
            /// Each table, in the order of JSON, for the formats to loop over.
            pub fn all(&self) -> Vec<&dyn columns::AnyTable> {
                vec![$(&self.$name),*]
            }

            /// The finished tables of one capture.
            pub(crate) fn new(input: &TableInput) -> Self {
                let mut tables = Self { $($name: <$row>::add_up(input),)* };
                tables.finish(!input.events.capture.devices.is_empty());
                tables
            }

            /// Adds the rows of other tables. These are then unfinished.
            pub(crate) fn merge(&mut self, mut other: Self) {
                $(
                    self.$name.append(&mut other.$name);
                    <$row>::merge(&mut self.$name);
                )*
            }

            pub(crate) fn finish(&mut self, has_gpu: bool) {
                // This table is a second view of that one.
                self.hot_functions = hot_functions(&self.host_stacks, true);
                $(<$row>::finish(&mut self.$name, has_gpu);)*
            }

            /// See [`Totals::take_idle_figures`].
            pub(crate) fn take_idle_figures(&mut self) -> Self {
                Self { $($name: <$row>::take_idle_figures(&mut self.$name),)* }
            }
        }
    };
}

tables! {
    /// The ranges, by name and source line.
    ranges: RangeStats,
    /// The ranges, by call path.
    tree: TreeNode,
    /// The marks.
    marks: MarkStats,
    /// The kernels.
    kernels: KernelStats,
    /// The copies, by direction, and the memsets.
    copies: CopyStats,
    /// The CUDA calls.
    api_calls: ApiStats,
    /// The counters.
    counters: CounterStats,
    /// The host threads that did anything.
    threads: ThreadInfo,
    /// What the program named.
    resources: Resource,
    /// The call stacks that were sampled.
    host_stacks: HostStack,
    /// The same samples, by the program's innermost function.
    hot_functions: HotFunction,
    /// Where threads slept, and who was behind it.
    waits: Wait,
    /// The lines that launch, copy, wait and allocate.
    call_sites: CallSite,
    /// The device memory of each process on each GPU.
    memory: MemoryStats,
    /// The same memory, by what allocated it.
    allocations: AllocationStats,
}

impl Tables {
    /// The kernels and the copies of each device. The other tables are empty, and these cannot be merged.
    pub(crate) fn by_device(events: &Events) -> Vec<Self> {
        (0..events.capture.devices.len()).map(|index| Self::of_device(events, index)).collect()
    }

    fn of_device(events: &Events, index: usize) -> Self {
        let (kernels, copies) =
            (KernelStats::of(events, index..index + 1), CopyStats::of(events, index..index + 1));
        let mut tables = Self { kernels, copies, ..Self::default() };
        tables.finish(true);
        tables.kernels.iter_mut().for_each(|row| (row.durations, row.lines) = Default::default());
        tables
    }

    /// The executable of the process that did the most, as opposed to its helpers.
    pub fn main_process(&self) -> Option<&str> {
        threads::main_process(&self.threads)
    }
}
