//! The rows of a report and of a diff, and the enums in them.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use nvtx_report::{
    AllocationStats, ApiStats, Basis, CallPart, CallPartKind, CallSite, Cause, CauseTotal, Comparison,
    CopyStats, CounterStats, Culprit, Device, Finding, FindingKind, Frame, Gap, HostStack, HotFunction,
    KernelStats, MarkStats, MemoryCoverage, MemoryStats, Part, PathKind, PathPart, Payloads, RangeStats,
    Rank, Resource, Site, SlowCall, Step, Steps, Straggler, Subject, ThreadInfo, ThreadState, TreeNode,
    Verdict, Wait, WaitEvidence, WaitReason,
};

use crate::check::{Auto, fields, functions, implements, variants};

implements!(AllocationStats: Auto + Clone + Debug + Default + Eq);
fields! {
    AllocationStats {
        range: Option<Site>, call_site: Option<Frame>, count: u64, bytes: u64, peak_bytes: Option<u64>,
        kept_bytes: Option<u64>,
    }
}

implements!(ApiStats: Auto + Clone + Debug + Default + Eq);
fields!(ApiStats { name: String, count: u64, total_ns: u64, max_ns: u64 });

implements!(Basis: Auto + Copy + Debug + Eq + Hash);
variants!(Basis { Measured, Modelled });
functions! {
    Basis::as_str: fn(Basis) -> &'static str;
}

implements!(CallPart: Auto + Clone + Debug + Default + Eq);
fields!(CallPart { kind: CallPartKind, range: Option<Site>, thread: Option<String>, ns: u64, median_ns: u64 });
functions! {
    CallPart::excess_ns: fn(&CallPart) -> u64;
}

implements!(CallPartKind: Auto + Copy + Debug + Default + Hash + Ord);
variants!(CallPartKind { Own, Inner, Linked, Gpu, Waiting });
functions! {
    CallPartKind::as_str: fn(CallPartKind) -> &'static str;
}

implements!(CallSite: Auto + Clone + Debug + Default + Eq);
fields! {
    CallSite { frame: Frame, api: String, count: u64, host_ns: u64, gpu_ns: u64, idle_ns: u64, idle_before_ns: u64 }
}

implements!(Cause: Auto + Copy + Debug + Default + Display + Hash + Ord);
variants! {
    Cause {
        Unknown, LaunchLatency, ModuleLoad, Profiler, Memory, Sync, CopyCall, LaunchCall, OtherCall, Host,
    }
}
functions! {
    Cause::as_str: fn(Cause) -> &'static str;
}

implements!(CauseTotal: Auto + Clone + Debug + Default + PartialEq);
fields! {
    CauseTotal {
        cause: Cause, range: Option<Site>, ns: u64, count: u64, recurring: bool, bytes: Option<u64>,
    }
}

implements!(Comparison: Auto + Clone + Debug + Default + Eq);
fields! {
    Comparison {
        subject: Subject, name: Option<String>, domain: Option<String>, cause: Option<Cause>, per_step: bool,
        before_ns: u64, after_ns: u64, spread_ns: u64, verdict: Verdict,
    }
}
functions! {
    Comparison::is_regression: fn(&Comparison) -> bool;
}

implements!(CopyStats: Auto + Clone + Debug + Default + Eq);
fields!(CopyStats { kind: &'static str, count: u64, bytes: u64, total_ns: u64, pageable: u64 });

implements!(CounterStats: Auto + Clone + Debug + Default + PartialEq);
fields!(CounterStats { site: Site, pid: u32, count: u64, min: f64, max: f64, last: f64 });

implements!(Culprit: Auto + Clone + Debug + Default + Ord);
fields!(Culprit { thread: String, pid: u32, frame: Option<Frame>, range: Option<Site> });

implements!(Device: Auto + Clone + Debug + Default + PartialEq);
fields! {
    Device {
        id: u32, uuid: Option<String>, host: Option<String>, name: Option<String>, rank: Option<u32>,
        busy_ns: u64, idle_ns: u64, gap_count: u64, causes: Vec<CauseTotal>, compute_ns: u64,
        collective_ns: u64, copy_ns: u64,
    }
}

implements!(Finding: Auto + Clone + Debug + Default + PartialEq);
fields! {
    Finding {
        kind: FindingKind, cause: Cause, range: Option<Site>, ns: u64, count: u64, recurring: bool,
        saving_ns: u64, evidence: String, advice: String, device_index: usize, gap_start_ns: u64,
        step_saving_ns: Option<u64>, call_site: Option<Frame>,
    }
}

implements!(FindingKind: Auto + Copy + Debug + Default + Hash + Ord);
variants! {
    FindingKind {
        HostWork, HostAllocator, GcPause, PageableCopies, SmallCopies, Synchronization, Allocation,
        TinyKernels, ModuleLoading, SlowCalls, UnseenWait, DebugBuild, ProfilerOverhead, MissingCalls,
        SerialStreams, NarrowKernels, ExposedCopies, ExposedCollectives, PageFaults, UnseenWork,
        WaitsForThread, DataLoader, MemoryGrowth,
    }
}
functions! {
    FindingKind::as_str: fn(FindingKind) -> &'static str;
    FindingKind::title: fn(FindingKind) -> &'static str;
}

implements!(Frame: Auto + Clone + Debug + Default + Hash + Ord);
fields!(Frame { function: String, file: Option<String>, line: Option<u32> });
functions! {
    Frame::location: fn(&Frame) -> Option<String>;
}

implements!(Gap: Auto + Clone + Debug + Default + PartialEq);
fields! {
    Gap {
        device_index: usize, start_ns: u64, end_ns: u64, before: String, after: String, parts: Vec<Part>,
        meanwhile: Vec<Site>,
    }
}
functions! {
    Gap::ns: fn(&Gap) -> u64;
}

implements!(HostStack: Auto + Clone + Debug + Default + Eq);
fields!(HostStack { frames: Vec<Frame>, range: Option<Site>, blocked: bool, samples: u64, ns: u64 });

implements!(HotFunction: Auto + Clone + Debug + Default + Eq);
fields! {
    HotFunction {
        frame: Frame, callers: Vec<Frame>, inside: Option<String>, range: Option<Site>, blocked: bool,
        samples: u64, ns: u64,
    }
}

implements!(KernelStats: Auto + Clone + Debug + Default + PartialEq);
fields! {
    KernelStats {
        name: String, count: u64, total_ns: u64, min_ns: u64, median_ns: u64, max_ns: u64, spread_ns: u64,
        blocks: Option<u32>, block_threads: Option<u32>, call_site: Option<Frame>,
    }
}

implements!(MemoryCoverage: Auto + Copy + Debug + Default + Hash + Ord);
variants!(MemoryCoverage { Whole, LateStart, Gaps });
functions! {
    MemoryCoverage::as_str: fn(MemoryCoverage) -> &'static str;
}

implements!(MemoryStats: Auto + Clone + Debug + Default + Eq);
fields! {
    MemoryStats {
        pid: u32, rank: Option<u32>, device: u32, coverage: MemoryCoverage, allocations: u64, allocated_bytes: u64,
        frees: u64, freed_bytes: u64, live_bytes: Option<u64>, peak_bytes: Option<u64>,
        peak_reserved_bytes: Option<u64>, peak_managed_bytes: Option<u64>, peak_rise_bytes: Option<u64>,
    }
}

implements!(MarkStats: Auto + Clone + Debug + Default + PartialEq);
fields!(MarkStats { site: Site, count: u64, categories: Vec<String>, payloads: Option<Payloads> });

implements!(Part: Auto + Clone + Debug + Default + PartialEq);
fields! {
    Part {
        cause: Cause, range: Option<Site>, api: Option<String>, mark: Option<String>, bytes: Option<u64>,
        ns: u64, state: Option<ThreadState>, reason: Option<WaitReason>,
    }
}

implements!(PathKind: Auto + Copy + Debug + Default + Hash + Ord);
variants!(PathKind { Host, Call, Kernel, Collective, Copy, Callback, Latency, Unseen });
functions! {
    PathKind::as_str: fn(PathKind) -> &'static str;
}

implements!(PathPart: Auto + Clone + Debug + Default + Eq);
fields!(PathPart { kind: PathKind, name: String, range: Option<Site>, ns: u64 });

implements!(Payloads: Auto + Clone + Debug + Default + PartialEq);
fields!(Payloads { count: u64, min: Option<f64>, max: Option<f64>, sum: Option<f64>, last: String });

implements!(RangeStats: Auto + Clone + Debug + Default + PartialEq);
fields! {
    RangeStats {
        site: Site, count: u64, total_ns: u64, self_ns: u64, gpu_ns: u64, meanwhile_gpu_ns: u64, idle_ns: u64,
        min_ns: u64, median_ns: u64, max_ns: u64, spread_ns: u64, polls: u64, lifetime_ns: Option<u64>,
        cut_short: u64, categories: Vec<String>, payloads: Option<Payloads>, replayed_gpu_ns: u64, p99_ns: u64,
        lifetime_median_ns: Option<u64>, lifetime_p99_ns: Option<u64>, lifetime_max_ns: Option<u64>,
    }
}

implements!(Rank: Auto + Clone + Debug + Default + Eq);
fields! {
    Rank {
        rank: u32, host: Option<String>, duration_ns: u64, busy_ns: u64, idle_ns: u64, waiting_ns: u64,
        own_ns: u64, step_ns: Option<u64>, cause: Option<Cause>, range: Option<Site>,
    }
}

implements!(Resource: Auto + Clone + Debug + Default + Eq);
fields!(Resource { kind: &'static str, pid: u32, id: u64, name: String, gpu_ns: Option<u64> });

implements!(Site: Auto + Clone + Debug + Default + Display + Hash + Ord);
fields!(Site { name: String, domain: Option<String>, file: Option<String>, line: Option<u32> });
functions! {
    Site::location: fn(&Site) -> Option<String>;
}

implements!(SlowCall: Auto + Clone + Debug + Default + Eq);
fields! {
    SlowCall {
        range: Site, payload: Option<String>, pid: u32, rank: Option<u32>, start_ns: u64, ns: u64, median_ns: u64,
        outlier: bool, parts: Vec<CallPart>, meanwhile_gpu_ns: u64,
    }
}

implements!(Step: Auto + Copy + Debug + Default + Eq);
fields! {
    Step {
        start_ns: u64, ns: u64, busy_ns: u64, idle_ns: u64, outlier: bool, compute_ns: u64,
        collective_ns: u64, copy_ns: u64,
    }
}

implements!(Steps: Auto + Clone + Debug + Default + PartialEq);
fields! {
    Steps {
        range: Option<Site>, all: Vec<Step>, warm_up: usize, median_ns: u64, spread_ns: u64, busy_ns: u64,
        idle_ns: u64, compute_ns: u64, collective_ns: u64, copy_ns: u64, unprofiled_ns: Option<u64>,
        unprofiled_basis: Option<Basis>,
    }
}
functions! {
    Steps::steady: fn(&Steps) -> &[Step];
}

implements!(Straggler: Auto + Clone + Debug + Default + Display + Eq);
fields! {
    Straggler {
        rank: u32, host: Option<String>, behind_ns: u64, cause: Option<Cause>, range: Option<Site>,
        work: Option<String>, ns: u64,
    }
}

implements!(Subject: Auto + Copy + Debug + Default + Hash + Ord);
variants!(Subject { Step, Busy, Idle, Cause, Range, Kernel, Tail });
functions! {
    Subject::as_str: fn(Subject) -> &'static str;
}

implements!(ThreadInfo: Auto + Clone + Debug + Default + Eq);
fields! {
    ThreadInfo {
        pid: u32, process: Option<String>, tid: u64, name: Option<String>, ranges: u64, api_calls: u64,
        gpu_ns: u64,
    }
}

implements!(ThreadState: Auto + Copy + Debug + Hash + Ord);
variants!(ThreadState { Running, Asleep, WaitingForCpu });
functions! {
    ThreadState::as_str: fn(ThreadState) -> &'static str;
}

implements!(TreeNode: Auto + Clone + Debug + Default + Eq);
fields! {
    TreeNode {
        depth: usize, site: Site, count: u64, total_ns: u64, self_ns: u64, gpu_ns: u64, idle_ns: u64,
    }
}

implements!(Verdict: Auto + Copy + Debug + Default + Eq + Hash);
variants!(Verdict { Same, Noise, Slower, Faster, Added, Removed });
functions! {
    Verdict::as_str: fn(Verdict) -> &'static str;
}

#[test]
fn ordered_enums_keep_their_order() {
    assert!(
        [Subject::Step, Subject::Busy, Subject::Idle, Subject::Cause, Subject::Range, Subject::Kernel]
            .is_sorted()
    );
    assert!(
        [
            FindingKind::HostWork,
            FindingKind::HostAllocator,
            FindingKind::GcPause,
            FindingKind::PageableCopies,
            FindingKind::SmallCopies,
            FindingKind::Synchronization,
            FindingKind::Allocation,
            FindingKind::TinyKernels,
            FindingKind::ModuleLoading,
            FindingKind::SlowCalls,
            FindingKind::UnseenWait,
            FindingKind::DebugBuild,
            FindingKind::ProfilerOverhead,
            FindingKind::MissingCalls
        ]
        .is_sorted()
    );
    assert!(
        [
            Cause::Unknown,
            Cause::LaunchLatency,
            Cause::ModuleLoad,
            Cause::Profiler,
            Cause::Memory,
            Cause::Sync,
            Cause::CopyCall,
            Cause::LaunchCall,
            Cause::OtherCall,
            Cause::Host
        ]
        .is_sorted()
    );
}

#[test]
fn enums_keep_their_defaults() {
    assert_eq!(Cause::default(), Cause::Unknown);
    assert_eq!(FindingKind::default(), FindingKind::HostWork);
    assert_eq!(Subject::default(), Subject::Step);
    assert_eq!(Verdict::default(), Verdict::Same);
}

implements!(Wait: Auto + Clone + Debug + Default + Eq);
fields! {
    Wait {
        thread: String, frame: Option<Frame>, range: Option<Site>, reason: WaitReason, evidence: WaitEvidence,
        culprit: Option<Culprit>, ns: u64, count: u64,
    }
}

implements!(WaitEvidence: Auto + Copy + Debug + Default + Hash + Ord);
variants!(WaitEvidence { None, Inferred, Traced });
functions! {
    WaitEvidence::as_str: fn(WaitEvidence) -> &'static str;
}

implements!(WaitReason: Auto + Copy + Debug + Default + Hash + Ord);
variants!(WaitReason { Producer, Lock, Gil, Io, Sleep, Cpu, NoDemand, Unknown });
functions! {
    WaitReason::as_str: fn(WaitReason) -> &'static str;
}
