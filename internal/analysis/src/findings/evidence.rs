//! Gathers the figures of one finding.

use nvtx_trace::{Id, WorkKind};

use super::candidate::Candidate;
use super::finding::{Copies, Evidence, Finding, Pattern, Waits};
use crate::base::calls::CallKinds;
use crate::base::{Cause, Site, sum};
use crate::events::Events;
use crate::recurrence::{Frequency, Tally};
use crate::steps::Steps;
use crate::tables::Tables;
use crate::waits::WaitReason;

/// What is known about one finding.
pub(super) struct Case<'a> {
    pub events: &'a Events,
    pub tables: &'a Tables,
    pub steps: Option<&'a Steps>,
    pub pattern: Pattern,
    pub asleep: Option<WaitReason>,
    pub range: Option<Site>,
    pub pooled_ranges: u64,
    pub inner_ranges: u64,
    pub tally: &'a Tally,
    pub frequency: Frequency,
    pub copies: Copies,
    pub usual_latency_ns: u64,
}

impl Case<'_> {
    pub(super) fn finding(self) -> Finding {
        let (Events { capture, index, idle }, tally) = (self.events, self.tally);
        let cause = match self.pattern {
            Pattern::Synchronization => Cause::Sync,
            Pattern::ModuleLoading => Cause::ModuleLoad,
            Pattern::PageableCopies | Pattern::SmallCopies => Cause::CopyCall,
            _ => tally.mostly(idle, |blame| blame.cause).unwrap_or_default(),
        };
        Finding {
            evidence: self.evidence(),
            cause,
            call: tally.top_call(idle, &capture.strings, cause),
            call_site: tally
                .mostly(idle, |blame| Some(&index.call_sites.caller(blame.call_site?).frame))
                .flatten()
                .cloned(),
            range: self.range,
            pooled_ranges: self.pooled_ranges,
            inner_ranges: self.inner_ranges,
            ns: tally.ns,
            count: tally.gaps,
            saving_ns: sum([tally.ns, self.copies.saving_ns]),
            step_saving_ns: None,
            frequency: self.frequency,
            waits: Waits {
                count: tally.gaps,
                total_ns: tally.ns,
                typical_ns: tally.shares.low_median(),
                costliest_ns: tally.shares.weighted_median(),
            },
            device_index: tally.longest.map_or(0, |share| share.device.index()),
            gap_start_ns: tally.longest.map_or(0, |share| share.gap.time.start),
            typical_gap: tally.typical_gap,
            inputs: None,
            in_debug_build: tally
                .longest
                .is_some_and(|share| capture.processes[share.gap.process].debug_build),
        }
    }

    fn evidence(&self) -> Evidence {
        let (names, bytes) = (&self.events.index.work_names, self.tally.bytes);
        let work = || self.tally.longest.map_or("", |share| names.get(share.gap.after)).to_owned();
        match self.pattern {
            Pattern::HostWork => Evidence::HostWork {
                mark: self
                    .tally
                    .mostly(&self.events.idle, |blame| blame.mark)
                    .and_then(|mark| self.events.capture.strings.owned(mark)),
                hot_spot: None,
                has_samples: !self.tables.host_stacks.is_empty(),
                asleep: self.asleep,
                dispatch: None,
                compiles: false,
            },
            Pattern::WaitsForThread => Evidence::WaitsForThread { awaited: None },
            Pattern::DataLoader => Evidence::DataLoader { awaited: None },
            Pattern::HostAllocator => Evidence::HostAllocator { bytes, inside: self.enclosing_range() },
            Pattern::GcPause => Evidence::GcPause { bytes, inside: self.enclosing_range() },
            Pattern::PageableCopies => Evidence::PageableCopies { copies: self.copies },
            Pattern::SmallCopies => {
                Evidence::SmallCopies { mean_bytes: self.copies.bytes / self.copies.count.max(1) }
            }
            Pattern::Synchronization => Evidence::Synchronization,
            Pattern::Allocation => Evidence::Allocation { releases_pool: false },
            Pattern::TinyKernels => {
                Evidence::TinyKernels { kernel: self.kernel_before(), waits_in_step: self.waits_in_step() }
            }
            Pattern::ModuleLoading => Evidence::ModuleLoading { work: work() },
            Pattern::SlowCalls => Evidence::SlowCalls,
            Pattern::UnseenWait => {
                Evidence::UnseenWait { work: work(), usual_latency_ns: self.usual_latency_ns, callback: None }
            }
            Pattern::DebugBuild => Evidence::DebugBuild,
            Pattern::ProfilerOverhead => Evidence::ProfilerOverhead,
            Pattern::MissingCalls => Evidence::MissingCalls,
            Pattern::UnseenWork => Evidence::UnseenWork,
            Pattern::SerialStreams
            | Pattern::NarrowKernels
            | Pattern::ExposedCopies
            | Pattern::ExposedCollectives
            | Pattern::PageFaults
            | Pattern::MemoryGrowth => {
                unreachable!("no part of a gap has a pattern of busy time or of memory")
            }
        }
    }

    /// The range around an allocator or GC range.
    fn enclosing_range(&self) -> Option<Site> {
        let paths = &self.events.index.paths;
        let parent = self.tally.mostly(&self.events.idle, |blame| paths.site(paths.parent(blame.path)))?;
        parent.map(|site| paths.sites.describe(site))
    }

    fn waits_in_step(&self) -> u64 {
        let Some(step) = self.steps.and_then(Steps::typical) else { return 0 };
        let (capture, time) = (&self.events.capture, step.time());
        let mut kinds = CallKinds::new(&capture.strings);
        let waits = capture.threads.iter().map(|thread| {
            // The driver's call inside the runtime's is the same wait.
            let (mut waits, mut free_from) = (0, time.start);
            for call in &thread.calls.within(time, |call| call) {
                if (free_from..time.end).contains(&call.start) && kinds.of(call.name).is_blocking_sync() {
                    (waits, free_from) = (waits + 1, call.end);
                }
            }
            waits
        });
        waits.max().unwrap_or(0)
    }

    /// The kernel before the longest wait, and its median run.
    fn kernel_before(&self) -> Option<(String, u64)> {
        let before = Some(self.tally.longest?.gap.before).filter(|before| before.kind == WorkKind::Kernel)?;
        let name = self.events.index.work_names.row_name(before.name);
        self.tables.kernels.iter().find(|row| row.name == name).map(|row| (row.name.clone(), row.median_ns))
    }
}

/// In an unoptimised build, all the host code that the other findings blame is suspect. They are in order.
pub(super) fn debug_build(candidates: &[Candidate]) -> Option<Candidate> {
    let suspects = candidates.iter().filter(|Candidate { finding, .. }| {
        finding.in_debug_build && matches!(finding.evidence, Evidence::HostWork { asleep: None, .. })
    });
    let first = suspects.clone().next()?;
    let alike = suspects.filter(|other| other.finding.frequency.recurs() == first.finding.frequency.recurs());
    let ns = sum(alike.clone().map(|other| other.finding.ns));
    let count = alike.clone().map(|other| other.finding.count).max()?;
    let finding = Finding {
        evidence: Evidence::DebugBuild,
        range: None,
        pooled_ranges: 0,
        inner_ranges: 0,
        ns,
        count,
        saving_ns: ns,
        waits: Waits { total_ns: ns, count, ..first.finding.waits },
        ..first.finding.clone()
    };
    Some(Candidate {
        finding,
        sites: alike.flat_map(|other| other.sites.clone()).collect(),
        parents: first.parents.clone(),
        stacks: None,
        own_fix: None,
        ..*first
    })
}
