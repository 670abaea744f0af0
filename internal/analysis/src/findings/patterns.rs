//! Decides which pattern each part of a gap belongs to.

use std::cell::RefCell;

use nvtx_trace::Str;

use super::finding::Pattern;
use super::parents::Parents;
use crate::audit::{Audit, Doubt};
use crate::base::{Cause, FULL_QUEUE};
use crate::events::Events;
use crate::idle::{Blame, HostState, RawGap, RawPart, Shape};
use crate::index::{Hook, SiteId};
use crate::recurrence::Grouping;
use crate::steps::Steps;
use crate::waits::{ThreadState, WaitReason, names_a_loader};

/// Fewer tiny kernels, small copies or loads than this are not "many".
pub(super) const MANY: u64 = 10;

/// A pattern in one range or, if `is_pooled`, in all those where it is too small to matter alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PatternKey {
    pub pattern: Pattern,
    /// Numbered steps are taken as one.
    pub site: Option<SiteId>,
    pub is_pooled: bool,
    /// In host code, why the thread waited, unless another thread is to blame.
    pub asleep: Option<WaitReason>,
}

impl PatternKey {
    #[inline]
    pub(super) fn new(pattern: Pattern, site: Option<SiteId>) -> Self {
        Self { pattern, site, is_pooled: false, asleep: None }
    }
}

/// Whether a wait is for a data loader, by its chain or by the name of its range.
pub(super) fn is_for_loader(events: &Events, by_chain: bool, site: Option<SiteId>) -> bool {
    by_chain || site.is_some_and(|site| names_a_loader(events.index.paths.sites.name(site)))
}

/// What the patterns are judged against.
pub(super) struct Sorter<'a> {
    events: &'a Events,
    pub parents: Parents,
    /// For each blame, its range.
    sites: Vec<Option<SiteId>>,
    /// For each blame, whether it is a wait for a data loader.
    in_loader: Vec<bool>,
    doubt: Option<RefCell<Doubt<'a>>>,
    full_queue: Option<Str>,
    pub usual_latency_ns: u64,
    pub has_many_small_copies: bool,
    has_many_tiny_kernels: bool,
    has_many_loads: bool,
}

impl<'a> Sorter<'a> {
    pub(super) fn new(events: &'a Events, steps: Option<&Steps>, audit: &'a Audit) -> Self {
        let has_many = |shape| events.idle.gaps_with_shape(shape) >= MANY;
        let blames = events.idle.blames().iter();
        let parents = Parents::new(events, steps);
        let site = |blame: &Blame| match blame.cause {
            Cause::Host => parents.site(blame.path),
            _ => events.index.paths.site_across_steps(blame.path),
        };
        let sites: Vec<_> = blames.clone().map(site).collect();
        let in_loader = blames.zip(&sites).map(|(blame, &site)| {
            is_for_loader(events, blame.host.is_some_and(|host| host.is_for_loader), site)
        });
        Self {
            events,
            in_loader: in_loader.collect(),
            sites,
            parents,
            full_queue: events.capture.strings.find(FULL_QUEUE),
            doubt: audit.doubt().map(RefCell::new),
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
            Cause::Host => {
                return self.host_code(blame.host.unwrap_or_default(), site, self.in_loader[part.blame]);
            }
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
            Cause::LaunchCall if Some(blame.api) == self.full_queue => Pattern::SlowCalls,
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

    #[inline]
    fn host_code(&self, host: HostState, site: Option<SiteId>, is_for_loader: bool) -> Option<PatternKey> {
        let (pattern, asleep) =
            match (site.and_then(|site| self.events.index.paths.sites.hook(site)), host.reason) {
                (_, Some(WaitReason::NoDemand)) => return None,
                (_, cpu @ Some(WaitReason::Cpu)) => (Pattern::WaitsForThread, cpu),
                (Some(Hook::Allocator), _) => (Pattern::HostAllocator, None),
                (Some(Hook::Gc), _) => (Pattern::GcPause, None),
                _ if host.has_culprit && is_for_loader => (Pattern::DataLoader, None),
                _ if host.has_culprit => (Pattern::WaitsForThread, None),
                // A loader that was seen to run in the thread itself is host code, whose functions can be named.
                _ if is_for_loader && host.state != Some(ThreadState::Running) => {
                    (Pattern::DataLoader, Some(WaitReason::Unknown))
                }
                (_, asleep) => (Pattern::HostWork, asleep),
            };
        Some(PatternKey { asleep, ..PatternKey::new(pattern, site) })
    }
}

/// What no change to the host's code would save is in no pattern, and nor is a gap that may not be one.
impl Grouping for Sorter<'_> {
    type Key = PatternKey;

    #[inline]
    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<PatternKey>>) {
        if self.doubt.as_ref().is_some_and(|doubt| doubt.borrow_mut().covers(gap.time)) {
            return keys.extend(parts.iter().map(|_| None));
        }
        let sync = parts.iter().find(|part| self.events.idle.blame(part.blame).cause == Cause::Sync);
        keys.extend(parts.iter().map(|part| self.pattern(gap, part, sync)));
    }

    fn is_lazy(key: PatternKey) -> bool {
        key.pattern == Pattern::ModuleLoading
    }
}
