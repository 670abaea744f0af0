//! Sorts idle time into patterns that have a cure, and keeps those that are worth curing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Direction, FastMap, WorkKind};

use super::advice::Case;
use super::cursor::RangeCursor;
use super::devices::fresh;
use super::explain::SMALL_COPY;
use super::group::Group;
use super::idle::{Blame, RawGap, RawPart, Shape};
use super::paths::Path;
use super::recurrence::{Share, Split, total};
use super::stacks::Tally;
use super::{Durations, Events, add, sum};
use crate::report::Tables;
use crate::rows::Frequency;
use crate::{Cause, Finding, FindingKind as Kind};

/// A GPU is healthy if all that could be saved is under this part of the run.
const HEALTHY: f64 = 0.05;
/// A finding must be able to save this part of the run.
const WORTH_FIXING: f64 = 0.02;
/// Fewer tiny kernels, small copies or loads than this are not "many".
const MANY: usize = 10;
/// What PCIe 5.0 x16 carries, which no pinned copy over PCIe beats.
const PINNED_BYTES_PER_NS: u64 = 64;

/// Copies that a fix would make shorter or needless, beside the idle time around them.
#[derive(Clone, Copy, Default)]
pub(super) struct Copies {
    pub count: u64,
    pub bytes: u64,
    pub saving: u64,
}

/// All that one pattern costs in one range.
#[derive(Default)]
struct Pattern {
    idle: Group,
    /// Those submitted before the first step, and the rest.
    copies: [Copies; 2],
    ranges: u64,
}

impl Pattern {
    fn saving(&self) -> u64 {
        sum([total(&self.idle.shares), self.copies[0].saving, self.copies[1].saving])
    }

    fn absorb(&mut self, other: Self) {
        self.idle.shares.extend(other.idle.shares);
        other.idle.blames.into_iter().for_each(|(id, ns)| add(self.idle.blames.entry(id).or_default(), ns));
        self.idle.bytes = self.idle.bytes.into_iter().chain(other.idle.bytes).reduce(u64::saturating_add);
        self.copies = [0, 1].map(|index| self.copies[index].plus(other.copies[index]));
        self.ranges += 1;
    }
}

impl Copies {
    fn plus(self, other: Self) -> Self {
        let (bytes, saving) = (sum([self.bytes, other.bytes]), sum([self.saving, other.saving]));
        Self { count: self.count + other.count, bytes, saving }
    }
}

type Patterns = FastMap<(Kind, Option<u32>), Pattern>;

/// Recurring findings first, since they grow with the run; within each half, by what could be saved.
pub(super) fn findings(events: &mut Events, tables: &Tables, tally: &Tally) -> Vec<Finding> {
    let sorter = Sorter::new(events);
    let mut patterns = sorter.sort(events);
    add_copies(events, tables, &sorter, &mut patterns);

    // Recurring time is measured against the run without its one-off stalls, which would bury it.
    let run = sum(tables.devices.iter().flat_map(|device| [device.busy_ns, device.idle_ns]));
    let causes = tables.devices.iter().flat_map(|device| device.ranked_causes());
    let rough = run - sum(causes.filter(|cause| !cause.recurring).map(|cause| cause.ns)).min(run);
    let mut findings = Vec::new();
    for (kind, site, pattern) in pool(patterns, (rough as f64 * WORTH_FIXING) as u64) {
        findings.extend(split(events, tables, tally, kind, site, pattern, sorter.usual_latency));
    }
    let steady = run - sum(findings.iter().filter(|found| !found.recurring).map(|found| found.ns)).min(run);
    let savings = [false, true].map(|recurring| {
        sum(findings.iter().filter(|found| found.recurring == recurring).map(|found| found.saving_ns))
    });
    findings.retain(|found| {
        let whole = if found.recurring { steady } else { run } as f64;
        savings[usize::from(found.recurring)] as f64 >= whole * HEALTHY
            && found.saving_ns as f64 >= (whole * WORTH_FIXING).max(1.0)
    });
    rank(&mut findings);
    findings.extend(super::advice::debug_build(events, &findings));
    rank(&mut findings);
    findings
}

pub(crate) fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|found| {
        (
            Reverse((found.recurring, found.saving_ns, found.kind == Kind::DebugBuild)),
            found.kind,
            found.range.clone(),
        )
    });
}

/// Decides which pattern each part of a gap belongs to.
struct Sorter {
    usual_latency: u64,
    many_tiny_kernels: bool,
    many_small_copies: bool,
    many_loads: bool,
}

impl Sorter {
    fn new(events: &Events) -> Self {
        let gaps = || events.idle.gaps.iter().flatten();
        let parts = gaps().flat_map(|gap| events.idle.parts(gap));
        let latencies: Durations =
            parts.filter(|part| part.blame.cause == Cause::LaunchLatency).map(|part| part.ns).collect();
        let many = |shape| gaps().filter(|gap| gap.shape == shape).nth(MANY - 1).is_some();
        Self {
            // If most launches wait on something, the median is no guide to what a launch needs.
            usual_latency: latencies.summary().median.min(10_000),
            many_tiny_kernels: many(Shape::TinyKernels),
            many_small_copies: many(Shape::SmallCopies),
            many_loads: many(Shape::FirstRun),
        }
    }

    fn sort(&self, events: &Events) -> Patterns {
        let mut patterns = Patterns::default();
        for (device, gaps) in events.idle.gaps.iter().enumerate() {
            for (index, gap) in gaps.iter().enumerate() {
                let sync =
                    events.idle.parts(gap).map(|part| part.blame).find(|blame| blame.cause == Cause::Sync);
                for part in events.idle.parts(gap) {
                    let Some((kind, path)) = self.kind(events, gap, part, sync) else { continue };
                    let share = Share {
                        device: device as u32,
                        gap: index as u32,
                        submitted: gap.submitted,
                        ns: part.ns,
                    };
                    patterns
                        .entry((kind, events.paths.family(path)))
                        .or_default()
                        .idle
                        .add(share, part.id, part.bytes);
                }
            }
        }
        patterns
    }

    /// None for what no change to the host's code would save.
    fn kind(
        &self,
        events: &Events,
        gap: &RawGap,
        part: RawPart,
        sync: Option<&Blame>,
    ) -> Option<(Kind, Path)> {
        let Blame { cause, path, pageable, .. } = *part.blame;
        let kind = match cause {
            Cause::Host => {
                let label =
                    events.paths.site(path).map(|site| events.capture.labels[events.paths.label(site)]);
                match label.map(|label| &events.capture.strings[label.domain]) {
                    Some("alloc") => Kind::HostAllocator,
                    Some("gc") => Kind::GcPause,
                    _ => Kind::HostWork,
                }
            }
            Cause::Unknown => Kind::MissingCalls,
            Cause::ModuleLoad => Kind::ModuleLoading,
            Cause::Profiler => Kind::ProfilerOverhead,
            Cause::Memory => Kind::Allocation,
            Cause::Sync => Kind::Synchronization,
            Cause::LaunchLatency if part.ns > (self.usual_latency * 10).max(50_000) => Kind::UnseenWait,
            // Not every tool records the lazy loading of a function, which then hides in its launch.
            Cause::LaunchCall if gap.shape == Shape::FirstRun && self.many_loads => Kind::ModuleLoading,
            _ if gap.shape == Shape::SmallCopies && self.many_small_copies => Kind::SmallCopies,
            _ if pageable => Kind::PageableCopies,
            _ => match sync {
                // Had the thread not waited, it would have submitted while the GPU was still busy.
                Some(sync) => return Some((Kind::Synchronization, sync.path)),
                None if gap.shape == Shape::TinyKernels && self.many_tiny_kernels => Kind::TinyKernels,
                // The work was queued in time, and this is what the device needs between two pieces.
                None if cause == Cause::LaunchLatency && part.ns == gap.ns() => return None,
                None => Kind::SlowCalls,
            },
        };
        Some((kind, path))
    }
}

/// Adds the device time that pinning or merging copies would save, where no other work hides it.
fn add_copies(events: &mut Events, tables: &Tables, sorter: &Sorter, patterns: &mut Patterns) {
    let capture = &*events.capture;
    let mut found = Vec::new();
    for (index, device) in capture.devices.iter().enumerate() {
        for (at, (start, end)) in fresh(&device.work).enumerate() {
            let work = &device.work[at];
            let (WorkKind::Copy { direction, pageable }, Some(call)) =
                (work.kind, events.links.get(index, at))
            else {
                continue;
            };
            let alone = device.work.get(at + 1).map_or(end, |next| next.start.min(end)).saturating_sub(start);
            let follows_small = device.work[..at].last().is_some_and(|last| {
                matches!(last.kind, WorkKind::Copy { direction: same, .. } if same == direction)
                    && last.bytes.max(work.bytes) <= SMALL_COPY
            });
            let (kind, saving) =
                match (work.end - work.start).saturating_sub(work.bytes / PINNED_BYTES_PER_NS) {
                    saving if follows_small && sorter.many_small_copies => (Kind::SmallCopies, saving),
                    _ if !pageable || direction == Direction::HostToHost => continue,
                    _ if work.bytes <= SMALL_COPY => (Kind::PageableCopies, 0),
                    saving => (Kind::PageableCopies, saving),
                };
            found.push((call, kind, Copies { count: 1, bytes: work.bytes, saving: saving.min(alone) }));
        }
    }
    found.sort_by_key(|(call, ..)| (call.thread, call.call));
    let looping = tables.steps.as_ref().map_or(0, |steps| steps.all[0].start_ns);
    for found in found.chunk_by(|a, b| a.0.thread == b.0.thread) {
        let mut ranges = RangeCursor::new(&capture.threads[found[0].0.thread as usize]);
        for &(call, kind, copies) in found {
            let time = call.get(capture).start;
            let path = ranges.path_at(time, &mut events.paths);
            let sum = &mut patterns.entry((kind, events.paths.family(path))).or_default().copies
                [usize::from(time >= looping)];
            *sum = sum.plus(copies);
        }
    }
}

/// Where a pattern is too small to matter in each of several ranges, makes one of them all.
fn pool(patterns: Patterns, enough: u64) -> Vec<(Kind, Option<u32>, Pattern)> {
    let (mut kept, mut small) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for ((kind, site), pattern) in patterns {
        let list = if pattern.saving() >= enough { &mut kept } else { small.entry(kind).or_default() };
        list.push((kind, site, pattern));
    }
    for (kind, patterns) in small.into_iter().filter(|(_, patterns)| patterns.len() > 1) {
        let mut pooled = Pattern::default();
        patterns.into_iter().for_each(|(.., pattern)| pooled.absorb(pattern));
        let shares = &mut pooled.idle.shares;
        shares.sort_by_key(|share| (share.device, share.gap));
        shares.dedup_by(|next, last| {
            let same = (next.device, next.gap) == (last.device, last.gap);
            last.ns += if same { next.ns } else { 0 };
            same
        });
        kept.push((kind, None, pooled));
    }
    kept
}

/// A pattern's one-off finding and its recurring one.
fn split(
    events: &Events,
    tables: &Tables,
    tally: &Tally,
    kind: Kind,
    site: Option<u32>,
    mut pattern: Pattern,
    usual_latency: u64,
) -> Vec<Finding> {
    let shares = std::mem::take(&mut pattern.idle.shares);
    let mut split = Split::new(shares, kind == Kind::ModuleLoading, &events.idle, tables.steps.as_ref());
    let [early, late] = pattern.copies;
    let copies = if late.count < 2 { [early.plus(late), Copies::default()] } else { [early, late] };
    if late.count == 1 {
        // One copy has a gap on each side, and still happens once.
        split.once.append(&mut split.again);
    }
    if split.rest != Frequency::EveryStep && late.count > 1 {
        split.rest = Frequency::Times(late.count);
    }
    let [once, again] = pattern.idle.part(split.once, split.again, &events.idle);
    let halves = [(once, split.first, copies[0]), (again, split.rest, copies[1])];
    let cases = halves.iter().filter(|(group, _, copies)| !group.shares.is_empty() || copies.saving > 0);
    let cases = cases.map(|(group, frequency, copies)| Case {
        events,
        tables,
        tally,
        kind: match kind {
            Kind::TinyKernels if group.shares.len() < MANY => Kind::SlowCalls,
            Kind::SmallCopies if group.shares.len() < MANY => Kind::SlowCalls,
            kind => kind,
        },
        range: site.map(|site| events.paths.describe_family(&events.capture, site)),
        pooled_ranges: pattern.ranges,
        group,
        frequency: *frequency,
        copies: *copies,
        usual_latency,
    });
    cases.map(|case| case.finding()).collect()
}
