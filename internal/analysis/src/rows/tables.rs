//! What ran, summed by name.

use std::fmt;

use crate::analysis::Durations;

/// The name of a range, mark or counter, and where in the source it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The bare name.
    pub name: String,
    /// The NVTX domain, unless it is the default one.
    pub domain: Option<String>,
    /// The source file, which only nvtx-kit's own annotations carry.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Site {
    /// `file:line`, if known.
    pub fn location(&self) -> Option<String> {
        location(self.file.as_deref(), self.line)
    }

    /// Whether the allocator hook or the GC hook made it.
    pub(crate) fn is_hook(&self) -> bool {
        matches!(self.domain.as_deref(), Some("alloc" | "gc"))
    }
}

pub(super) fn location(file: Option<&str>, line: Option<u32>) -> Option<String> {
    file.map(|file| line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

/// The values attached to the events of one site.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Payloads {
    /// How many events carried one.
    pub count: u64,
    /// The least number, if any payload was a number.
    pub min: Option<f64>,
    /// The greatest number.
    pub max: Option<f64>,
    /// The sum of the numbers.
    pub sum: Option<f64>,
    /// The last payload, exactly: a number, or the JSON object of a structured one.
    pub last: String,
}

/// Every call of one range.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RangeStats {
    /// Which range.
    pub site: Site,
    /// Its calls. A future is one call, however often it was polled.
    pub count: u64,
    /// Their summed duration. For futures, the time spent in their polls.
    pub total_ns: u64,
    /// That less the time in child ranges.
    pub self_ns: u64,
    /// The summed duration of the work submitted inside it, whenever that ran.
    pub gpu_ns: u64,
    /// The same for work that other threads of its process submitted while it was open.
    pub meanwhile_gpu_ns: u64,
    /// GPU idle time for which it was the innermost range.
    pub idle_ns: u64,
    /// The shortest call.
    pub min_ns: u64,
    /// The median call.
    pub median_ns: u64,
    /// The longest call.
    pub max_ns: u64,
    /// The interquartile range of the calls.
    pub spread_ns: u64,
    /// How often its futures were polled; 0 if it is not async.
    pub polls: u64,
    /// The summed life of its futures, from first poll to completion.
    pub lifetime_ns: Option<u64>,
    /// How many calls were still open when the recording ended.
    pub cut_short: u64,
    /// The categories that its calls were given.
    pub categories: Vec<String>,
    /// The values attached to its calls.
    pub payloads: Option<Payloads>,
    pub(crate) durations: Durations,
}

/// One call path in the range tree. The tree is listed depth first, longest child first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TreeNode {
    /// How many ranges enclose it. Its parent is the nearest earlier node that is less deep.
    pub depth: usize,
    /// The innermost range of the path.
    pub site: Site,
    /// Its calls along this path.
    pub count: u64,
    /// Their summed duration.
    pub total_ns: u64,
    /// That less the time in child ranges.
    pub self_ns: u64,
    /// The work submitted inside it and its children.
    pub gpu_ns: u64,
    /// The GPU idle time caused inside it and its children.
    pub idle_ns: u64,
}

/// Every occurrence of one mark.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MarkStats {
    /// Which mark.
    pub site: Site,
    /// How often it was passed.
    pub count: u64,
    /// The categories that it was given.
    pub categories: Vec<String>,
    /// The values attached to it.
    pub payloads: Option<Payloads>,
}

/// Every run of one kernel.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KernelStats {
    /// The demangled name.
    pub name: String,
    /// Its runs.
    pub count: u64,
    /// Their summed duration.
    pub total_ns: u64,
    /// The shortest run.
    pub min_ns: u64,
    /// The median run.
    pub median_ns: u64,
    /// The longest run.
    pub max_ns: u64,
    /// The interquartile range of the runs.
    pub spread_ns: u64,
    pub(crate) durations: Durations,
}

/// Every copy in one direction, or every memset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyStats {
    /// `host_to_device`, `device_to_host`, `device_to_device`, `host_to_host`, `peer_to_peer`,
    /// `unknown` or `memset`.
    pub kind: &'static str,
    /// How many.
    pub count: u64,
    /// The bytes moved.
    pub bytes: u64,
    /// Their summed duration on the device.
    pub total_ns: u64,
    /// How many had host memory that is not pinned on one side.
    pub pageable: u64,
}

/// Every call of one CUDA function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiStats {
    /// The function.
    pub name: String,
    /// Its calls.
    pub count: u64,
    /// Their summed duration.
    pub total_ns: u64,
    /// The longest.
    pub max_ns: u64,
}

/// The values of one counter in one process.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CounterStats {
    /// Which counter.
    pub site: Site,
    /// The process.
    pub pid: u32,
    /// How many values were reported.
    pub count: u64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The last.
    pub last: f64,
}

/// One host thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Its process.
    pub pid: u32,
    /// That process's executable.
    pub process: Option<String>,
    /// The operating system's id.
    pub tid: u64,
    /// Its name.
    pub name: Option<String>,
    /// How many ranges it opened.
    pub ranges: u64,
    /// How many CUDA calls it made.
    pub api_calls: u64,
    /// The summed duration of the work that it submitted.
    pub gpu_ns: u64,
}

/// Something that the program gave a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// `device`, `context`, `stream`, `event` or `other`.
    pub kind: &'static str,
    /// The process.
    pub pid: u32,
    /// A device's ordinal, a stream's number, or a handle.
    pub id: u64,
    /// The name.
    pub name: String,
    /// For a stream, the summed duration of its work.
    pub gpu_ns: Option<u64>,
}
