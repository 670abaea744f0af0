//! When each GPU waited, and why.

use std::fmt;

use super::Site;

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
        self.names().0
    }

    /// What it is called in a sentence.
    pub(crate) fn phrase(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Unknown => ("unknown", "launch not recorded"),
            Self::LaunchLatency => ("launch_latency", "launch latency"),
            Self::ModuleLoad => ("module_load", "loading a module"),
            Self::Profiler => ("profiler", "the profiler itself"),
            Self::Memory => ("memory", "allocating or freeing"),
            Self::Sync => ("sync", "synchronising"),
            Self::CopyCall => ("copy_call", "inside the copy call"),
            Self::LaunchCall => ("launch_call", "inside the launch call"),
            Self::OtherCall => ("other_call", "other CUDA calls"),
            Self::Host => ("host", "host code"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A physical GPU.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Device {
    /// Its CUDA ordinal.
    pub id: u32,
    /// Its UUID.
    pub uuid: Option<String>,
    /// The machine that it is in.
    pub host: Option<String>,
    /// Its product name.
    pub name: Option<String>,
    /// The rank that used it, if just one did.
    pub rank: Option<u32>,
    /// The union of its work, across streams and processes.
    pub busy_ns: u64,
    /// The sum of its gaps.
    pub idle_ns: u64,
    /// How many gaps there are.
    pub gap_count: u64,
    /// All of `idle_ns` by cause and range, largest first.
    pub causes: Vec<CauseTotal>,
    /// The same with numbered steps, such as `step 7`, taken as one range, if there are any.
    pub(crate) causes_across_steps: Option<Vec<CauseTotal>>,
    /// The longest gaps, longest first. They outlive the events, and know what ran meanwhile.
    pub(crate) longest: Vec<Gap>,
}

impl Device {
    /// The causes in which what recurs can be seen to.
    pub(crate) fn ranked_causes(&self) -> &[CauseTotal] {
        self.causes_across_steps.as_ref().unwrap_or(&self.causes)
    }
}

/// The idle time of one device that has one cause in one range.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CauseTotal {
    /// The cause.
    pub cause: Cause,
    /// The innermost range.
    pub range: Option<Site>,
    /// The idle time.
    pub ns: u64,
    /// How many gaps it is part of.
    pub count: u64,
    /// Whether most of it comes back again and again, and so grows with the length of the run.
    pub recurring: bool,
    /// For a range of the allocator or GC hook, the bytes that it handled.
    pub bytes: Option<u64>,
    pub(crate) frequency: Frequency,
    /// The cause in words, as exactly as is known.
    pub(crate) phrase: String,
}

/// How an amount of time is spread over a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Frequency {
    #[default]
    Once,
    MostlyOnce,
    AtFirst,
    MostlyAtFirst,
    Times(u64),
    EveryStep,
}

impl Frequency {
    pub(crate) fn recurs(self) -> bool {
        matches!(self, Self::Times(_) | Self::EveryStep)
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once => f.write_str("once"),
            Self::MostlyOnce => f.write_str("mostly once"),
            Self::AtFirst => f.write_str("in warm-up"),
            Self::MostlyAtFirst => f.write_str("mostly warm-up"),
            Self::Times(count) => write!(f, "{} times", crate::render::units::count(*count)),
            Self::EveryStep => f.write_str("every step"),
        }
    }
}

/// A stretch in which a device had nothing to do.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Gap {
    /// The device's index in [`Report::devices`](crate::Report::devices).
    pub device_index: usize,
    /// When it began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// The work before it.
    pub before: String,
    /// The work that ended it.
    pub after: String,
    /// Its explanation, in time order; the parts sum to the gap. Past 1,000 parts, those that are
    /// alike are summed.
    pub parts: Vec<Part>,
    /// The innermost ranges open half-way through it on the process's other threads. They are not
    /// to blame. Only a device's 100 longest gaps have them.
    pub meanwhile: Vec<Site>,
}

impl Gap {
    /// Its length.
    pub fn ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

/// A stretch of a [`Gap`] with one cause.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// The cause.
    pub cause: Cause,
    /// The innermost range on the submitting thread.
    pub range: Option<Site>,
    /// The CUDA call or the overhead that the thread was in; for launch latency, the submitting call.
    pub api: Option<String>,
    /// In host code, the last mark that the thread passed inside the gap.
    pub mark: Option<String>,
    /// For a range of the allocator or GC hook, the bytes that it handled.
    pub bytes: Option<u64>,
    /// Its length.
    pub ns: u64,
}
