//! What happened in a run, whoever recorded it. Instants are nanoseconds from the capture's start.

use std::cmp::Reverse;

use crate::{Interner, Ranges, Str, Strings};

/// The events of one run. Fill it in any order, then call [`finish`](Self::finish).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capture {
    /// The text behind every [`Str`].
    pub strings: Strings,
    /// What ranges, marks and counters are called.
    pub labels: Interner<Label>,
    /// The processes, which threads and work refer to by index.
    pub processes: Vec<Process>,
    /// The host threads.
    pub threads: Vec<Thread>,
    /// The physical GPUs, each with the work of every process that used it.
    pub devices: Vec<Device>,
    /// Values over time.
    pub counters: Vec<Counter>,
    /// What the program named, other than threads and categories.
    pub resources: Vec<Resource>,
    /// The call paths that samples refer to, innermost frame first.
    pub stacks: Interner<Vec<Frame>>,
    /// The stretches that were recorded, as ordered, disjoint `(start, end)`. Empty means all of it.
    pub windows: Vec<(u64, u64)>,
    /// The wall-clock time of instant 0, in nanoseconds since 1970, or 0 if unknown.
    pub start_unix_ns: u64,
    /// The recording machine's `CLOCK_MONOTONIC` at instant 0, or 0 if unknown.
    pub start_monotonic_ns: u64,
    /// Whatever was lost, cut short or guessed, as whole sentences.
    pub warnings: Vec<String>,
}

/// The name and look of a range, mark or counter. An empty string means that there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    /// The NVTX domain. The allocator and GC hooks use `alloc` and `gc`.
    pub domain: Str,
    /// The name.
    pub name: Str,
    /// The source file.
    pub file: Str,
    /// The source line, or 0.
    pub line: u32,
    /// The category's name or, if it has none, its number.
    pub category: Str,
    /// ARGB, or 0.
    pub color: u32,
}

/// A value attached to an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload {
    /// A count or a size.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A real number.
    Float(f64),
    /// Named fields, as a JSON object.
    Fields(Str),
}

/// One process of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Process {
    /// The operating system's id.
    pub pid: u32,
    /// The executable's name.
    pub name: Str,
    /// The machine's name.
    pub host: Str,
    /// Its rank under `mpirun`, `srun` or `torchrun`.
    pub rank: Option<u32>,
    /// It appears to have been built without optimisation.
    pub debug_build: bool,
}

/// One host thread and what it did. In a finished capture each list is in time order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    /// Its index in [`Capture::processes`].
    pub process: u32,
    /// The operating system's id.
    pub tid: u64,
    /// Its name.
    pub name: Str,
    /// Push/pop ranges. They nest within a domain, but may overlap across domains.
    pub ranges: Ranges,
    /// Start/end ranges begun on this thread.
    pub spans: Ranges,
    /// Marks.
    pub marks: Vec<Mark>,
    /// CUDA runtime and driver calls. A driver call may lie inside a runtime call.
    pub calls: Vec<Call>,
    /// Time taken by the profiler, or by the driver's loading and compiling.
    pub overhead: Vec<Call>,
    /// Samples of its stack.
    pub samples: Vec<Sample>,
}

/// A named instant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    /// When.
    pub time: u64,
    /// Its id in [`Capture::labels`].
    pub label: u32,
    /// The value attached to it.
    pub payload: Option<Payload>,
}

/// An API call, or a stretch of overhead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// When it was entered.
    pub start: u64,
    /// When it returned; never before `start`.
    pub end: u64,
    /// The function, without a version suffix such as `_v7000`, or the kind of overhead.
    pub name: Str,
    /// Shared, within the process, with the work that it submitted; 0 if none. It may wrap.
    pub correlation: u32,
}

/// A physical GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// Its CUDA ordinal, as the first process to use it saw it.
    pub id: u32,
    /// Its UUID, as 8-4-4-4-12 lower-case hexadecimal digits.
    pub uuid: Str,
    /// The machine's name.
    pub host: Str,
    /// Its product name.
    pub name: Str,
    /// What ran on it; in a finished capture, ordered by start.
    pub work: Vec<Work>,
}

/// A kernel, a copy or a memset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// When it began on the device.
    pub start: u64,
    /// When it ended; never before `start`.
    pub end: u64,
    /// Which of the three it is.
    pub kind: WorkKind,
    /// A kernel's name as its source gave it, which may be mangled. Empty for the other kinds.
    pub name: Str,
    /// The bytes copied or set.
    pub bytes: u64,
    /// The submitting process's index in [`Capture::processes`].
    pub process: u32,
    /// The stream's number within that process.
    pub stream: u32,
    /// The [`Call::correlation`] of the call that submitted it, or 0.
    pub correlation: u32,
}

/// The kinds of [`Work`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkKind {
    /// A kernel.
    #[default]
    Kernel,
    /// A memset.
    Memset,
    /// A copy.
    Copy {
        /// From where to where.
        direction: Direction,
        /// One side is known to be host memory that is not pinned.
        pageable: bool,
    },
}

/// Which way a copy goes. CUDA arrays count as device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// The source did not say.
    Unknown,
    /// An upload.
    HostToDevice,
    /// A download.
    DeviceToHost,
    /// Within one GPU.
    DeviceToDevice,
    /// Within host memory.
    HostToHost,
    /// Between two GPUs.
    PeerToPeer,
}

impl Direction {
    /// From the number that CUPTI and Nsight Systems give a kind of copy.
    pub fn from_cupti(kind: u64) -> Self {
        match kind {
            1 | 3 | 11 => Self::HostToDevice,
            2 | 4 | 12 => Self::DeviceToHost,
            5..=8 | 13 => Self::DeviceToDevice,
            9 => Self::HostToHost,
            10 => Self::PeerToPeer,
            _ => Self::Unknown,
        }
    }
}

/// A value that a process reported over time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    /// Its process's index in [`Capture::processes`].
    pub process: u32,
    /// Its id in [`Capture::labels`].
    pub label: u32,
    /// `(time, value)`; in a finished capture, in time order.
    pub values: Vec<(u64, f64)>,
}

/// Something that the program gave a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// Its process's index in [`Capture::processes`].
    pub process: u32,
    /// What it is.
    pub kind: ResourceKind,
    /// A device's ordinal, a stream's [`Work::stream`], or a handle.
    pub id: u64,
    /// The name.
    pub name: Str,
}

/// The kinds of [`Resource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceKind {
    /// A CUDA device.
    Device,
    /// A CUDA context.
    Context,
    /// A CUDA stream.
    Stream,
    /// A CUDA event.
    Event,
    /// Anything else.
    Other,
}

/// Where a thread was for a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// When a running thread was sampled, or when a blocked one went to sleep.
    pub time: u64,
    /// The time that it stands for: the sampling period, or how long the thread was off the CPU.
    pub ns: u64,
    /// Its id in [`Capture::stacks`].
    pub stack: u32,
    /// The thread was asleep, on a lock or a read for example, over `time..time + ns`.
    pub blocked: bool,
}

/// One function in a call path. An inlined function is a frame of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The demangled name.
    pub function: Str,
    /// The source file.
    pub file: Str,
    /// The source line, or 0.
    pub line: u32,
}

impl Capture {
    /// Puts every list in time order, outer before inner. The analysis relies on it.
    pub fn finish(&mut self) {
        for thread in &mut self.threads {
            thread.ranges.sort();
            thread.spans.sort();
            thread.marks.sort_by_key(|mark| mark.time);
            thread.calls.sort_by_key(|call| (call.start, Reverse(call.end)));
            thread.overhead.sort_by_key(|call| (call.start, Reverse(call.end)));
            thread.samples.sort_by_key(|sample| sample.time);
        }
        for device in &mut self.devices {
            device.work.sort_by_key(|work| (work.start, work.end));
        }
        for counter in &mut self.counters {
            counter.values.sort_by_key(|value| value.0);
        }
    }

    /// Adds a warning, unless it is already there.
    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
