//! The kinds of event that are stored as one general row. This is the only list of them.

/// The most arguments that an event has.
pub const MAX_ARGUMENTS: usize = 6;

macro_rules! event_kinds {
    ($($(#[$doc:meta])* $kind:ident = $code:literal, $name:literal, [$($argument:literal),*];)*) => {
        /// What a general event is. Ranges, CUDA calls and GPU work have packed rows of their own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum EventKind {
            $($(#[$doc])* $kind = $code,)*
        }

        impl EventKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// Its name in listings and exports.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            /// The names of its arguments, in order.
            pub fn arguments(self) -> &'static [&'static str] {
                match self {
                    $(Self::$kind => &[$($argument),*],)*
                }
            }
        }
    };
}

// The numbers are stored in files, so none is ever changed or reused. Arguments are added at the end.
event_kinds! {
    /// A named instant on a thread. Its name is a label.
    Mark = 0, "mark", ["payload"];
    /// Time that the profiler, or the driver's loading and compiling, took on a thread.
    Overhead = 1, "overhead", [];
    /// Where a thread was for a stretch of time. Its name is a stack.
    Sample = 2, "sample", ["blocked"];
    /// One value of a counter.
    CounterValue = 3, "counter", ["value"];
    /// A wait for the GPU, or of a stream for an event, on a track of the process. Its times and its
    /// correlation id are those of the call that asked for it.
    Sync = 4, "sync", ["stream", "event", "context", "event_sync"];
    /// A CUDA event was recorded in a stream, on a track of the process. Its times and its correlation id
    /// are those of the call. A [`Sync`](Self::Sync) that waits for it has the same `event_sync` or, where
    /// the source gives none, is a later one with the same `event`.
    EventRecord = 5, "event_record", ["stream", "event", "context", "event_sync"];
    /// A host function was queued in a stream, on a track of the process. Its times and its correlation id
    /// are those of the call, and its name is the function's symbol if that is known. Where the source
    /// says when the function ran, that is in nanoseconds from the start of the call.
    HostCallback = 6, "host_callback", ["stream", "ran_from", "ran_until"];
    /// A node of a CUDA graph was made, at an instant on the thread that made it. A clone, such as a node
    /// of an executable graph, also has the node that it was made from.
    GraphNode = 7, "graph_node", ["node", "original"];
    /// Managed memory was not where it was used. On a device's track, the GPU waited for this long. On a
    /// track of the process, it is an instant at which the CPU faulted.
    PageFault = 8, "page_fault", ["faults"];
    /// Managed memory moved to or from a device, on that device's track. The last two arguments are 0 or 1.
    Migration = 9, "migration", ["bytes", "to_device", "prefetch"];
    /// A thread was ready to run, and had no CPU. Its name says what made it ready: it was `woken`,
    /// `started` or `preempted`. `waker` is the operating system's id of the thread that woke or started it,
    /// if a sampled thread did. `traced` is 1 if the kernel said so, and 0 if that was inferred.
    /// `uninterruptible` is 1 after a sleep for a disk, or for a lock inside the kernel.
    Ready = 10, "ready", ["waker", "traced", "uninterruptible"];
    /// Where in the program a CUDA call was made, at an instant on its thread. Its name is a stack, and its
    /// correlation id is the call's.
    CallSite = 11, "call_site", [];
    /// The GPU failed for good. This is the instant, on its thread, at which the first call returned `error`, one
    /// that [`fatal_gpu_error`] knows. Its name and its correlation id are the call's.
    Failure = 12, "failure", ["error"];
    /// The first work in a stream that had not finished at a [`Failure`](Self::Failure), at the same instant on
    /// the same thread. Its name is the work's, and its correlation id that of the call that submitted it.
    Unfinished = 13, "unfinished", ["stream"];
    /// Device memory was allocated or freed, at an instant inside the call with its correlation id. Its name is that
    /// of a [`MemoryOperation`](crate::MemoryOperation), and it has [`MemoryArguments`](crate::MemoryArguments).
    Memory = 14, "memory", ["bytes", "address", "owner", "reserved", "live", "thread"];
}

/// The driver's name for an error after which a context can do nothing more. CUDA's runtime has the same numbers.
pub fn fatal_gpu_error(code: u32) -> Option<&'static str> {
    Some(match code {
        214 => "CUDA_ERROR_ECC_UNCORRECTABLE",
        220 => "CUDA_ERROR_NVLINK_UNCORRECTABLE",
        226 => "CUDA_ERROR_CONTAINED",
        700 => "CUDA_ERROR_ILLEGAL_ADDRESS",
        702 => "CUDA_ERROR_LAUNCH_TIMEOUT",
        710 => "CUDA_ERROR_ASSERT",
        714 => "CUDA_ERROR_HARDWARE_STACK_ERROR",
        715 => "CUDA_ERROR_ILLEGAL_INSTRUCTION",
        716 => "CUDA_ERROR_MISALIGNED_ADDRESS",
        717 => "CUDA_ERROR_INVALID_ADDRESS_SPACE",
        718 => "CUDA_ERROR_INVALID_PC",
        719 => "CUDA_ERROR_LAUNCH_FAILED",
        721 => "CUDA_ERROR_TENSOR_MEMORY_LEAK",
        _ => return None,
    })
}

impl EventKind {
    /// Its number in a file.
    pub fn code(self) -> u32 {
        self as u32
    }

    /// The kind with this number in a file, unless a later release added it.
    pub fn from_code(code: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.code() == code)
    }

    /// The name of a [`Sync`](Self::Sync) event, from the number that CUPTI and Nsight Systems give its type.
    pub fn sync_name(sync_type: u64) -> &'static str {
        match sync_type {
            1 => "Event Synchronize",
            2 => "Stream Wait Event",
            3 => "Stream Synchronize",
            4 => "Context Synchronize",
            _ => "Unknown Synchronize",
        }
    }
}
