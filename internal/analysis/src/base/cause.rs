//! The causes of idle time, and the one that goes with the name of a CUDA call or an overhead record.

use std::fmt;

use nvtx_trace::{Str, Strings};

/// What the thread that submitted a GPU's next work was doing while the GPU waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The submitting call is not in the capture.
    #[default]
    Unknown,
    /// The submitting call had returned, and the work had not begun.
    LaunchLatency,
    /// Loading or compiling device code.
    ModuleLoad,
    /// The profiler's own overhead.
    Profiler,
    /// A call that allocates, frees or registers memory.
    Memory,
    /// A call that waits for the GPU, or asks whether it is done.
    Sync,
    /// A call that copies or sets memory.
    CopyCall,
    /// A call that launches a kernel or a graph.
    LaunchCall,
    /// Any other CUDA call.
    OtherCall,
    /// The program's own code.
    Host,
}

impl Cause {
    /// Its name in JSON and CSV, such as `launch_latency`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::LaunchLatency => "launch_latency",
            Self::ModuleLoad => "module_load",
            Self::Profiler => "profiler",
            Self::Memory => "memory",
            Self::Sync => "sync",
            Self::CopyCall => "copy_call",
            Self::LaunchCall => "launch_call",
            Self::OtherCall => "other_call",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The first row with a word in the call's name wins. The words are also those of HIP, and of Intel's runtimes.
const CALLS: [(Cause, &[&str]); 7] = [
    // These describe a node of a graph, and do nothing that the rest of their names say.
    (Cause::OtherCall, &["GraphAdd", "NodeSetParams", "NodeGetParams"]),
    // HIP's `hipModuleLaunchKernel` loads no module.
    (Cause::LaunchCall, &["ModuleLaunch"]),
    (Cause::ModuleLoad, &["Module", "Library", "Link", "Jit", "FuncLoad", "nvrtc", "ProgramBuild"]),
    (
        Cause::Memory,
        &[
            "Malloc",
            "Alloc",
            "Free",
            "HostRegister",
            "HostUnregister",
            "MemCreate",
            "MemRelease",
            "MemMap",
            "MemUnmap",
            "MemSetAccess",
            "MemAddressReserve",
            "MemPoolCreate",
            "MemPoolDestroy",
            "MemPoolTrim",
            "ArrayCreate",
            "Array3DCreate",
            "ArrayDestroy",
        ],
    ),
    (Cause::Sync, &["Synchronize", "Query", "QueueFinish", "urEventWait"]),
    (Cause::CopyCall, &["Memcpy", "Memset", "MemPrefetch", "MemoryCopy", "MemoryFill", "USMFill"]),
    (Cause::LaunchCall, &["Launch"]),
];

/// The overhead record of a call that waits for room in the driver's queue. A program pays that with no profiler too.
pub const FULL_QUEUE: &str = "Command Buffer Full";

const OVERHEAD: [(Cause, &[&str]); 2] =
    [(Cause::ModuleLoad, &["Loading", "Compiler", "JIT"]), (Cause::LaunchCall, &[FULL_QUEUE])];

/// Tells the cause that goes with a name, reading each name once.
#[derive(Debug)]
pub struct Classifier<'a> {
    strings: &'a Strings,
    rows: &'static [(Cause, &'static [&'static str])],
    otherwise: Cause,
    known: Vec<Option<Cause>>,
}

impl<'a> Classifier<'a> {
    /// For the names of CUDA calls.
    pub fn for_calls(strings: &'a Strings) -> Self {
        Self { strings, rows: &CALLS, otherwise: Cause::OtherCall, known: vec![None; strings.count()] }
    }

    /// For the names of overhead records.
    pub fn for_overhead(strings: &'a Strings) -> Self {
        Self { rows: &OVERHEAD, otherwise: Cause::Profiler, ..Self::for_calls(strings) }
    }

    /// The cause of idle time while a thread is in a call or record of this name.
    #[inline]
    pub fn cause(&mut self, name: Str) -> Cause {
        *self.known[name].get_or_insert_with(|| {
            let fits = |words: &[&str]| words.iter().any(|word| self.strings[name].contains(word));
            self.rows.iter().find(|(_, words)| fits(words)).map_or(self.otherwise, |&(cause, _)| cause)
        })
    }
}
