//! Decides which pattern each part of a gap belongs to.

use super::finding::Pattern;
use crate::base::Cause;
use crate::events::Events;
use crate::idle::{RawGap, RawPart, Shape};
use crate::index::{Hook, SiteId};
use crate::recurrence::Grouping;

/// Fewer tiny kernels, small copies or loads than this are not "many".
pub(super) const MANY: u64 = 10;

/// A pattern in one range or, if `is_pooled`, in all those where it is too small to matter alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PatternKey {
    pub pattern: Pattern,
    /// Numbered steps are taken as one.
    pub site: Option<SiteId>,
    pub is_pooled: bool,
}

impl PatternKey {
    #[inline]
    pub(super) fn new(pattern: Pattern, site: Option<SiteId>) -> Self {
        Self { pattern, site, is_pooled: false }
    }
}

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
            Cause::Unknown if gap.after.is_migration() => return None,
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
                Some(sync) => return Some(PatternKey::new(Pattern::Synchronization, self.sites[sync.blame])),
                None if gap.shape == Shape::TinyKernels && self.has_many_tiny_kernels => Pattern::TinyKernels,
                // The work was queued in time, and this is what the device needs between two pieces.
                None if blame.cause == Cause::LaunchLatency && part.ns == gap.time.ns() => return None,
                None => Pattern::SlowCalls,
            },
        };
        Some(PatternKey::new(pattern, site))
    }
}

/// What no change to the host's code would save is in no pattern.
impl Grouping for Sorter<'_> {
    type Key = PatternKey;

    #[inline]
    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<PatternKey>>) {
        let sync = parts.iter().find(|part| self.events.idle.blame(part.blame).cause == Cause::Sync);
        keys.extend(parts.iter().map(|part| self.pattern(gap, part, sync)));
    }

    fn is_lazy(key: PatternKey) -> bool {
        key.pattern == Pattern::ModuleLoading
    }
}
