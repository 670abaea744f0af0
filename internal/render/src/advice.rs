//! The words of a finding: what was seen, and what to do.

use super::findings::Copies;
use super::group::Group;
use super::idle::RawGap;
use super::recurrence::{Share, total};
use super::stacks::{Tally, hot_functions};
use super::{Events, function_name, low_median, sum};
use crate::render::units::{bytes, count, counted, time};
use crate::report::Tables;
use crate::rows::Frequency;
use crate::{Cause, Finding, FindingKind as Kind, Site};

/// What is known about one finding.
pub(super) struct Case<'a> {
    pub events: &'a Events,
    pub tables: &'a Tables,
    pub tally: &'a Tally,
    pub kind: Kind,
    pub range: Option<Site>,
    /// Unless 0, how many ranges it is spread over.
    pub pooled_ranges: u64,
    pub group: &'a Group,
    pub frequency: Frequency,
    pub copies: Copies,
    pub usual_latency: u64,
}

/// How long a finding's waits are.
#[derive(Clone, Copy)]
struct Waits {
    total: u64,
    typical: u64,
    /// The length that most of the time is in. Many slivers beside a few long waits do not move it.
    costliest: u64,
}

impl Waits {
    fn of(shares: &[Share]) -> Self {
        let (total, mut lengths) = (total(shares), shares.iter().map(|share| share.ns).collect::<Vec<_>>());
        let typical = low_median(&mut lengths);
        lengths.sort_unstable();
        let mut rest = total / 2;
        let costliest =
            lengths.into_iter().find(|&ns| rest.checked_sub(ns).map(|left| rest = left).is_none());
        Self { total, typical, costliest: costliest.unwrap_or(0) }
    }

    fn phrase(self) -> String {
        if self.costliest / 4 <= self.typical {
            format!("typically {} each", time(self.typical))
        } else if self.costliest > self.total / 2 {
            format!("mostly in one of {}", time(self.costliest))
        } else {
            format!("mostly in waits of about {}", time(self.costliest))
        }
    }
}

/// Whether a call handed the driver code that took far longer to load than machine code does.
fn compiles_ptx(call: &str, waits: Waits) -> bool {
    ["ModuleLoad", "Link", "JIT"].iter().any(|word| call.contains(word)) && waits.costliest > 100_000_000
}

impl Case<'_> {
    pub(super) fn finding(&self) -> Finding {
        let waits = Waits::of(&self.group.shares);
        let best = self.group.shares.iter().rev().max_by_key(|share| share.ns);
        let gap = best.map(|share| share.gap(&self.events.idle));
        let cause = match self.kind {
            Kind::Synchronization => Cause::Sync,
            Kind::ModuleLoading => Cause::ModuleLoad,
            Kind::PageableCopies | Kind::SmallCopies => Cause::CopyCall,
            _ => self.group.mostly(self.events, |blame| blame.cause).unwrap_or_default(),
        };
        let (call, is_alone) = self.group.top_call(self.events, cause).unwrap_or(("the driver", true));
        Finding {
            kind: self.kind,
            cause,
            range: self.range.clone(),
            ns: waits.total,
            count: self.group.shares.len() as u64,
            recurring: self.frequency.recurs(),
            saving_ns: sum([waits.total, self.copies.saving]),
            evidence: self.evidence(cause, (call, is_alone), waits, gap),
            advice: self.advice(cause, call, waits).to_owned(),
            device_index: best.map_or(0, |share| share.device as usize),
            gap_start_ns: gap.map_or(0, |gap| gap.start),
            frequency: self.frequency,
        }
    }

    fn evidence(
        &self,
        cause: Cause,
        (call, is_alone): (&str, bool),
        waits: Waits,
        gap: Option<&RawGap>,
    ) -> String {
        let (all, typical) = (time(waits.total), waits.phrase());
        let mut waited = match self.group.shares.len() {
            0 | 1 => format!("The GPU waited {all}"),
            count => format!("The GPU waited {all} over {}, {typical},", counted(count as u64, "gap")),
        };
        // One call is not given the time of others.
        let calls = if is_alone { call.to_owned() } else { format!("calls such as {call}") };
        let after = gap.map_or("", |gap| function_name(self.events.names.get(gap.after)));
        let handled = self.group.bytes.map(|count| format!(" ({})", bytes(count))).unwrap_or_default();
        let Copies { count, bytes: moved, saving } = self.copies;
        waited += &match self.kind {
            Kind::HostWork | Kind::DebugBuild => {
                format!(" while the host ran its own code.{}", self.host_detail())
            }
            Kind::HostAllocator => {
                format!(" while the host allocated or freed memory{handled}{}.", self.inside())
            }
            Kind::GcPause => format!(" while memory was collected or dropped{handled}{}.", self.inside()),
            Kind::PageableCopies if count == 0 => {
                format!(" while {calls} staged pageable memory.")
            }
            Kind::PageableCopies => {
                let slower =
                    format!(" The transfers took up to {} longer than pinned ones would.", time(saving));
                let slower = if saving > 0 { &slower } else { "" };
                format!(
                    " while {calls} staged {} of pageable memory in {}.{slower}",
                    bytes(moved),
                    counted(count, "call")
                )
            }
            Kind::SmallCopies => format!(" between copies of about {}.", bytes(moved / count.max(1))),
            Kind::Synchronization => {
                format!(" from when its queue ran dry in {call} until the next work arrived.")
            }
            Kind::Allocation => format!(" inside {calls}."),
            Kind::TinyKernels => {
                let before = gap.map_or("", |gap| self.events.names.get(gap.before));
                let kernel = self.tables.kernels.iter().find(|kernel| kernel.name == before);
                let runs = kernel
                    .map(|kernel| format!(" {} runs for {}.", function_name(before), time(kernel.median_ns)));
                format!(" for the next launch.{}", runs.unwrap_or_default())
            }
            Kind::ModuleLoading if self.group.shares.len() > 1 => {
                format!(" while kernels such as {after} were loaded.")
            }
            Kind::ModuleLoading => format!(" for {call}, before {after} could run."),
            Kind::SlowCalls if cause == Cause::LaunchLatency => {
                format!(" for work to start after {call} had returned.")
            }
            Kind::SlowCalls => format!(" mostly inside {call}."),
            Kind::UnseenWait => format!(
                " after {call} had submitted {after}. That is far above the usual launch latency of {}, so the work \
                 waited on something unseen: another device, another process or a host callback.",
                time(self.usual_latency)
            ),
            Kind::ProfilerOverhead => format!(" for the profiler: {call}."),
            Kind::MissingCalls => " for work whose submitting call is not in the capture.".to_owned(),
        };
        if self.pooled_ranges > 0 {
            waited += &format!(" It is spread thinly over {}.", counted(self.pooled_ranges, "range"));
        }
        waited
    }

    /// The range around an allocator or GC range.
    fn inside(&self) -> String {
        let Events { paths, capture, .. } = self.events;
        let parent = self.group.mostly(self.events, |blame| paths.site(paths.parent(blame.path))).flatten();
        parent.map(|site| format!(", inside {}", paths.describe(capture, site))).unwrap_or_default()
    }

    /// What marks and samples say about host code.
    fn host_detail(&self) -> String {
        let mark = self.group.mostly(self.events, |blame| blame.mark).unwrap_or_default();
        let mark = self.events.capture.strings.non_empty(mark);
        let mut detail =
            mark.map(|mark| format!(" Most of it came after the mark \"{mark}\".")).unwrap_or_default();
        if self.pooled_ranges > 0 {
            return detail;
        }
        let functions = hot_functions(&self.tally.stacks_in(&self.group.shares, self.events), true);
        let functions = functions.iter().filter(|hot| hot.range == self.range);
        if let Some(hot) = functions.clone().next() {
            detail += &format!(
                " It was {} in {}{} in {} of {}.",
                if hot.blocked { "blocked" } else { "running" },
                hot.frame.function,
                hot.frame.location().map(|location| format!(" ({location})")).unwrap_or_default(),
                count(hot.samples),
                counted(functions.map(|hot| hot.samples).sum(), "sample"),
            );
        }
        detail
    }

    fn advice(&self, cause: Cause, call: &str, waits: Waits) -> &'static str {
        match self.kind {
            Kind::HostWork
                if self.frequency.recurs() && (self.pooled_ranges > 0 || waits.costliest < 30_000) =>
            {
                "Each wait is short, but there are many. Queue work ahead of the GPU, give each launch more to do, or \
                 replay the sequence as a CUDA graph."
            }
            Kind::HostWork | Kind::DebugBuild
                if self.range.is_none() && self.tables.host_stacks.is_empty() =>
            {
                if self.frequency.recurs() {
                    "Record with `--sample`, or add ranges, to name the code. Then cache its result, or overlap it \
                     with GPU work."
                } else {
                    "Record with `--sample`, or add ranges, to name the code. If it is only start-up, leave it out \
                     with `--skip-warm-up`."
                }
            }
            Kind::HostWork | Kind::DebugBuild if self.frequency.recurs() => {
                "Cache its result, or overlap it with GPU work: run it after the launch and before the wait, or \
                 prepare the next step on another thread."
            }
            Kind::HostWork | Kind::DebugBuild => {
                "Do it before the first GPU work, or while the GPU has work queued."
            }
            Kind::HostAllocator => "Allocate the buffer once and reuse it, or reserve its capacity up front.",
            Kind::GcPause => {
                "Collect or drop just after a launch, while the GPU is busy, or on another thread."
            }
            Kind::PageableCopies => {
                "Pin the host buffer once (cudaMallocHost, cudaHostRegister, cudarc's alloc_pinned, PyTorch's \
                 pin_memory) and copy asynchronously."
            }
            Kind::SmallCopies => "Pack the data into one buffer and copy it once.",
            Kind::Synchronization => {
                "Queue the next work before waiting. Wait only where the host needs a result, and order streams \
                 with events."
            }
            Kind::Allocation if self.frequency.recurs() && call.contains("Async") => {
                if waits.costliest > 100_000 {
                    "The memory pool has to grow again, since by default it shrinks at every synchronisation. Raise \
                     its release threshold (cudaMemPoolAttrReleaseThreshold), or reuse the buffers."
                } else {
                    "Allocate once outside the loop and reuse the memory."
                }
            }
            Kind::Allocation if self.frequency.recurs() => {
                "Allocate once outside the loop and reuse the memory, or use a pool (cudaMallocAsync)."
            }
            Kind::Allocation => "Allocate before the first GPU work and free after the last.",
            Kind::TinyKernels => "Capture the launches in a CUDA graph and replay it, or fuse the kernels.",
            Kind::ModuleLoading if self.frequency.recurs() => {
                "Compile and load the module once, and keep its functions."
            }
            Kind::ModuleLoading if compiles_ptx(call, waits) => {
                "A load this slow is most likely the driver compiling PTX. Load a cubin that was built for this GPU, \
                 or keep the driver's cache between runs (CUDA_CACHE_PATH)."
            }
            Kind::ModuleLoading => {
                "Warm up: launch each kernel once before the part that matters, or set CUDA_MODULE_LOADING=EAGER."
            }
            Kind::SlowCalls if !self.frequency.recurs() => {
                "A first call sets things up in the driver. Warm up before the part that matters."
            }
            Kind::SlowCalls if cause == Cause::CopyCall => {
                "Copy and set memory with the Async calls, and queue the next work before the last has ended."
            }
            Kind::SlowCalls if call.contains("Graph") => "Put more work in each graph, or fuse its kernels.",
            Kind::SlowCalls if cause == Cause::OtherCall => "Make the call once, outside the loop.",
            Kind::SlowCalls => "Keep work queued ahead of the GPU, or replay the sequence as a CUDA graph.",
            Kind::UnseenWait => {
                "Look at the events that its stream waits for, at host callbacks, and at what else uses this GPU \
                 (nvidia-smi)."
            }
            Kind::ProfilerOverhead => {
                "The program does not pay this unless it is profiled. Record less: fewer domains, or no API calls."
            }
            Kind::MissingCalls => "Record API calls too, and start recording before the work is submitted.",
        }
    }
}

/// In an unoptimised build, all the host code that the other findings blame is suspect.
pub(super) fn debug_build(events: &Events, findings: &[Finding]) -> Option<Finding> {
    let is_debug = |found: &&Finding| {
        let gaps = &events.idle.gaps[found.device_index];
        let gap = gaps.get(gaps.partition_point(|gap| gap.start < found.gap_start_ns));
        found.kind == Kind::HostWork
            && gap.is_some_and(|gap| events.capture.processes[gap.process as usize].debug_build)
    };
    let first = findings.iter().find(is_debug)?;
    let alike = findings.iter().filter(is_debug).filter(|found| found.recurring == first.recurring);
    let ns = sum(alike.clone().map(|found| found.ns));
    Some(Finding {
        kind: Kind::DebugBuild,
        range: None,
        ns,
        count: alike.map(|found| found.count).max()?,
        saving_ns: ns,
        evidence: format!(
            "The program was built without optimisation, and the GPU waited {} for its code.",
            time(ns)
        ),
        advice: "Build with `--release` and measure again before you change anything else.".to_owned(),
        ..first.clone()
    })
}
