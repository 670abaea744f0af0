//! The device time that pinning or merging copies would save, where no other work hides it.

use nvtx_trace::{Direction, FastMap, Work, WorkKind};

use super::finding::{Copies, Pattern};
use super::patterns::{PatternKey, Sorter};
use crate::base::sum;
use crate::events::Events;
use crate::idle::{SMALL_COPY, newly_busy};
use crate::steps::Steps;

/// What PCIe 5.0 x16 carries, which no pinned copy over PCIe beats.
const PINNED_BYTES_PER_NS: u64 = 64;

/// The copies of one pattern, by when they were submitted.
#[derive(Clone, Copy, Default)]
pub(super) struct CopiesByPhase {
    pub before_steps: Copies,
    pub in_steps: Copies,
}

impl CopiesByPhase {
    pub(super) fn add(&mut self, other: Self) {
        self.before_steps.add(other.before_steps);
        self.in_steps.add(other.in_steps);
    }

    pub(super) fn saving_ns(&self) -> u64 {
        sum([self.before_steps.saving_ns, self.in_steps.saving_ns])
    }
}

pub(super) fn by_pattern(
    events: &Events,
    steps: Option<&Steps>,
    sorter: &Sorter,
) -> FastMap<PatternKey, CopiesByPhase> {
    let steps_from = steps.map_or(0, |steps| steps.all[0].start_ns);
    let mut patterns: FastMap<PatternKey, CopiesByPhase> = FastMap::default();
    for launches in events.index.launches.by_device() {
        let (mut launches, mut newly_busy, mut previous) = (launches.iter(), newly_busy(), None);
        while let Some(launch) = launches.next() {
            let mut alone = newly_busy(&launch.work);
            alone.end = launches.peek().map_or(alone.end, |next| next.work.start.min(alone.end));
            let cure = cure(&launch.work, previous.replace(launch.work), sorter);
            let (Some((pattern, saving_ns)), Some(call)) = (cure, launch.call) else { continue };
            let sums = patterns
                .entry(PatternKey::new(pattern, events.index.paths.site_across_steps(call.position.path)))
                .or_default();
            let phase =
                if call.time.start < steps_from { &mut sums.before_steps } else { &mut sums.in_steps };
            phase.add(Copies { count: 1, bytes: launch.work.bytes, saving_ns: saving_ns.min(alone.ns()) });
        }
    }
    patterns
}

/// If this is a copy that could be shorter: the pattern, and by how much.
fn cure(work: &Work, previous: Option<Work>, sorter: &Sorter) -> Option<(Pattern, u64)> {
    let WorkKind::Copy { direction, pageable } = work.kind else { return None };
    let follows_small_copy = previous.is_some_and(|previous| {
        matches!(previous.kind, WorkKind::Copy { direction: same, .. } if same == direction)
            && previous.bytes.max(work.bytes) <= SMALL_COPY
    });
    let saving_ns = (work.end - work.start).saturating_sub(work.bytes / PINNED_BYTES_PER_NS);
    if follows_small_copy && sorter.has_many_small_copies {
        Some((Pattern::SmallCopies, saving_ns))
    } else if pageable && direction != Direction::HostToHost {
        Some((Pattern::PageableCopies, if work.bytes <= SMALL_COPY { 0 } else { saving_ns }))
    } else {
        None
    }
}
