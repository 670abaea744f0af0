//! Notes what one ledger does within the scope, and makes the rows, the counters and the leak of it.

use nvtx_trace::{Id, Interval, MemoryOperation, ProcessId};

use super::counters::{Curve, Figure, Values};
use super::growth::Watch;
use super::ledger::{Ledger, MemoryCoverage, size};
use super::origins::Origins;
use super::{Change, Leak, Memory, MemoryInput};
use crate::base::{WindowReader, add};
use crate::steps::Steps;
use crate::tables::{AllocationStats, MemoryStats};

/// A ledger's figures over the time that is in scope.
#[derive(Clone, Copy, Debug)]
struct Levels {
    first: i64,
    last: i64,
    peak: i64,
    peak_reserved: i64,
    peak_managed: i64,
}

pub(super) struct Account<'a> {
    input: &'a MemoryInput<'a>,
    process: ProcessId,
    windows: WindowReader<'a>,
    origins: Origins<'a>,
    ledger: Ledger,
    /// When the ledger last changed, if it has.
    since: Option<u64>,
    levels: Option<Levels>,
    has_pools: bool,
    /// So far it has only the counts and their bytes.
    row: MemoryStats,
    /// The same, by origin.
    allocations: Vec<AllocationStats>,
    live: Values,
    reserved: Values,
    watch: Watch,
}

impl<'a> Account<'a> {
    pub(super) fn new(input: &'a MemoryInput<'a>, process: ProcessId, origins: Origins<'a>) -> Self {
        Self {
            input,
            process,
            windows: input.selection.scope.processes[process].reader(),
            origins,
            ledger: Ledger::new(),
            since: None,
            levels: None,
            has_pools: false,
            row: MemoryStats::default(),
            allocations: Vec::new(),
            live: Values::default(),
            reserved: Values::default(),
            watch: Watch::new(step_starts(input, process)),
        }
    }

    pub(super) fn enter(&mut self, change: Change) {
        use MemoryOperation::*;
        let Change { time, operation, arguments } = change;
        let bytes = size(arguments.bytes);
        match (operation, arguments.live, self.since) {
            // A source that gives the level also tells what it was before.
            (_, Some(live), None) => {
                self.ledger.level = size(Some(live)) + if operation == Free { bytes } else { -bytes };
                self.ledger.spare = (size(arguments.reserved) - self.ledger.level).max(0);
                self.ledger.coverage = MemoryCoverage::Whole;
            }
            // This changes no level, and is no start of a counter.
            (FromStart, ..) => return self.ledger.enter(change, None),
            _ => {}
        }
        self.pass_until(time);
        if operation == Resumed && self.levels.is_none() {
            // The scope starts after this pause, so it is as if the recording did.
            (self.ledger, self.since) = (Ledger::new(), None);
            return;
        }
        self.since = Some(time);
        self.has_pools |= arguments.reserved.is_some();
        let counts = self.input.selection.scope.time.contains(time) && self.windows.contains(time);
        let origin = (counts && matches!(operation, Allocate | AllocateManaged)).then(|| {
            let origin = self.origins.at(arguments.thread, time);
            self.allocations.resize_with(self.allocations.len().max(origin.index() + 1), Default::default);
            self.allocations[origin].count += 1;
            add(&mut self.allocations[origin].bytes, bytes as u64);
            self.row.allocations += 1;
            add(&mut self.row.allocated_bytes, bytes as u64);
            origin
        });
        if counts && operation == Free {
            self.row.frees += 1;
            add(&mut self.row.freed_bytes, bytes as u64);
        }
        self.ledger.enter(change, origin);
    }

    /// The ledger has not changed between its last event and `time`.
    fn pass_until(&mut self, time: u64) {
        self.watch.pass_until(time, &mut self.ledger);
        let (scope, extent) = (self.input.selection.scope.time, self.input.extent);
        // A level that lasts for no time at all still counts, at its instant.
        let from = self.since.unwrap_or(time.saturating_sub(1));
        let lasted = Interval::new(from, time.max(from.saturating_add(1))).intersection(scope);
        let Some(Interval { start, .. }) = self.windows.clip(lasted).next() else { return };
        let Ledger { level, managed, spare, .. } = self.ledger;
        let reserved = level.saturating_add(spare);
        let levels = self.levels.get_or_insert(Levels {
            first: level,
            last: level,
            peak: level,
            peak_reserved: reserved,
            peak_managed: managed,
        });
        (levels.last, levels.peak) = (level, levels.peak.max(level));
        levels.peak_reserved = levels.peak_reserved.max(reserved);
        levels.peak_managed = levels.peak_managed.max(managed);
        let start = start.max(extent.start).min(extent.end);
        self.live.push(start, level);
        self.reserved.push(start, reserved);
    }

    /// `has_gaps` says that records are missing from a time that is not known.
    pub(super) fn close(mut self, device: u32, device_index: usize, has_gaps: bool, memory: &mut Memory) {
        let (selection, end) = (self.input.selection, self.input.extent.end);
        if self.since.is_some() {
            self.pass_until(u64::MAX);
        }
        let Some(levels) = self.levels else { return };
        let coverage = if has_gaps { MemoryCoverage::Gaps } else { self.ledger.coverage };
        let if_whole = |bytes: i64| (coverage == MemoryCoverage::Whole).then_some(bytes.max(0) as u64);
        let unless_gaps = |bytes: i64| (coverage != MemoryCoverage::Gaps).then_some(bytes.max(0) as u64);
        let process = &selection.capture.processes[self.process];
        memory.usage.push(MemoryStats {
            pid: process.pid,
            rank: process.rank,
            device,
            coverage,
            live_bytes: if_whole(levels.last),
            peak_bytes: if_whole(levels.peak),
            peak_reserved_bytes: if_whole(levels.peak_reserved),
            peak_managed_bytes: if_whole(levels.peak_managed),
            peak_rise_bytes: unless_gaps(levels.peak.saturating_sub(levels.first)),
            ..self.row
        });

        let mut curve = |figure, values: Values, zero| {
            memory.curves.push(Curve {
                process: self.process,
                device,
                figure,
                events: values.finish(zero, end),
            });
        };
        match coverage {
            MemoryCoverage::Whole => curve(Figure::Live, self.live, 0),
            MemoryCoverage::LateStart => curve(Figure::Change, self.live, levels.first),
            MemoryCoverage::Gaps => {}
        }
        if coverage == MemoryCoverage::Whole && self.has_pools {
            curve(Figure::Reserved, self.reserved, 0);
        }

        let origins = self.origins.into_vec();
        let is_in_some_range = !selection.scope.processes[self.process].is_always();
        let verdict = self.watch.verdict(device, coverage == MemoryCoverage::Whole);
        if let Some(verdict) = verdict.filter(|_| coverage != MemoryCoverage::Gaps) {
            let origin = verdict.origin.map(|index| origins[index].clone());
            // What grows outside the range that the analysis is about is not its finding.
            if origin.is_some() || !is_in_some_range {
                let (origin, growth, start_ns) =
                    (origin.unwrap_or_default(), verdict.growth, verdict.start_ns);
                memory.leaks.push(Leak {
                    growth,
                    range: origin.range,
                    call_site: origin.call_site,
                    device_index,
                    start_ns,
                });
            }
        }
        for (index, (origin, row)) in origins.into_iter().zip(self.allocations).enumerate() {
            let held = self.ledger.held.get(index).copied().unwrap_or_default();
            memory.allocations.push(AllocationStats {
                range: origin.range,
                call_site: origin.call_site,
                peak_bytes: unless_gaps(held.peak_bytes),
                kept_bytes: unless_gaps(held.bytes.saturating_add(held.abandoned_bytes)),
                ..row
            });
        }
    }
}

/// When each steady step starts, of those in which the process's calls were recorded. Ranges can come from before
/// that, in a flight recording, and from after it, if the process died.
fn step_starts(input: &MemoryInput, process: ProcessId) -> Vec<u64> {
    let threads = input.selection.whole.threads.iter().filter(|thread| thread.process == process);
    let calls =
        threads.filter_map(|thread| thread.calls.extent()).reduce(Interval::hull).unwrap_or(Interval::ALWAYS);
    let steps = input.steps.map_or(&[][..], Steps::steady);
    let [first, last] =
        [calls.start, calls.end].map(|time| steps.partition_point(|step| step.start_ns <= time));
    steps[first.saturating_sub(1)..last].iter().map(|step| step.start_ns).collect()
}
