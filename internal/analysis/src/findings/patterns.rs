//! Decides which pattern each part of a gap belongs to.

use nvtx_trace::FastMap;

use super::finding::Pattern;
use crate::base::{Cause, add};
use crate::events::Events;
use crate::idle::{RawGap, RawPart, Shape};
use crate::index::{Hook, SiteId};

/// Fewer tiny kernels, small copies or loads than this are not "many".
pub(super) const MANY: u64 = 10;

/// A pattern in one range, with numbered steps taken as one.
pub(super) type PatternKey = (Pattern, Option<SiteId>);

/// What the patterns are judged against.
pub(super) struct Sorter<'a> {
    events: &'a Events,
    /// For each blame, its range.
    sites: Vec<Option<SiteId>>,
    pub usual_latency_ns: u64,
    pub has_many_small_copies: bool,
    has_many_tiny_kernels: bool,
    has_many_loads: bool,
}

impl<'a> Sorter<'a> {
    pub(super) fn new(events: &'a Events) -> Self {
        let has_many = |shape| events.idle.gaps_with_shape(shape) >= MANY;
        Self {
            events,
            sites: events
                .idle
                .blames()
                .iter()
                .map(|blame| events.index.paths.site_across_steps(blame.path))
                .collect(),
            // If most launches wait on something, the median is no guide to what a launch needs.
            usual_latency_ns: events.idle.latencies.statistics().median.min(10_000),
            has_many_small_copies: has_many(Shape::SmallCopies),
            has_many_tiny_kernels: has_many(Shape::TinyKernels),
            has_many_loads: has_many(Shape::FirstRun),
        }
    }

    pub(super) fn idle_ns_by_pattern(&self) -> FastMap<PatternKey, u64> {
        let mut totals = FastMap::default();
        for device in self.events.idle.devices() {
            self.events.idle.for_each_gap(device, |gap, parts| {
                for (part, pattern) in parts.iter().zip(self.patterns(gap, parts)) {
                    if let Some(pattern) = pattern {
                        add(totals.entry(pattern).or_default(), part.ns);
                    }
                }
            });
        }
        totals
    }

    /// The pattern of each of a gap's parts; none for what no change to the host's code would save.
    #[inline]
    pub(super) fn patterns(
        &self,
        gap: &RawGap,
        parts: &[RawPart],
    ) -> impl Iterator<Item = Option<PatternKey>> {
        let sync = parts.iter().find(|part| self.events.idle.blame(part.blame).cause == Cause::Sync);
        parts.iter().map(move |part| self.pattern(gap, part, sync))
    }

    /// `sync` is the gap's first part in a call that waits for the GPU.
    #[inline]
    fn pattern(&self, gap: &RawGap, part: &RawPart, sync: Option<&RawPart>) -> Option<PatternKey> {
        let (blame, site) = (self.events.idle.blame(part.blame), self.sites[part.blame]);
        let pattern = match blame.cause {
            Cause::Host => match site.and_then(|site| self.events.index.paths.sites.hook(site)) {
                Some(Hook::Allocator) => Pattern::HostAllocator,
                Some(Hook::Gc) => Pattern::GcPause,
                None => Pattern::HostWork,
            },
            Cause::Unknown => Pattern::MissingCalls,
            Cause::ModuleLoad => Pattern::ModuleLoading,
            Cause::Profiler => Pattern::ProfilerOverhead,
            Cause::Memory => Pattern::Allocation,
            Cause::Sync => Pattern::Synchronization,
            Cause::LaunchLatency if part.ns > (self.usual_latency_ns * 10).max(50_000) => Pattern::UnseenWait,
            // Not every tool records the lazy loading of a function, which then hides in its launch.
            Cause::LaunchCall if gap.shape == Shape::FirstRun && self.has_many_loads => {
                Pattern::ModuleLoading
            }
            _ if gap.shape == Shape::SmallCopies && self.has_many_small_copies => Pattern::SmallCopies,
            _ if blame.pageable => Pattern::PageableCopies,
            _ => match sync {
                // Had the thread not waited, it would have submitted while the GPU was still busy.
                Some(sync) => return Some((Pattern::Synchronization, self.sites[sync.blame])),
                None if gap.shape == Shape::TinyKernels && self.has_many_tiny_kernels => Pattern::TinyKernels,
                // The work was queued in time, and this is what the device needs between two pieces.
                None if blame.cause == Cause::LaunchLatency && part.ns == gap.time.ns() => return None,
                None => Pattern::SlowCalls,
            },
        };
        Some((pattern, site))
    }
}
