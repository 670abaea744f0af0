//! Where a recording, or the part of it that is analysed, begins and ends. A call across such an edge
//! is shorter than it really was.

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, FastSet, Interval, LabelId, Range, Recorder, ThreadId, enumerate};

use crate::base::{Scope, Windows};

/// The edges of what is analysed.
pub(crate) struct Edges<'a> {
    /// The capture before any narrowing.
    pub(super) whole: &'a Capture,
    pub(super) time: Interval,
    /// Narrowing may have taken out ranges.
    pub(super) is_narrowed: bool,
    /// The ranges that narrowing has shortened, with what it left of them.
    clipped: FastSet<(ThreadId, LabelId, Interval)>,
}

impl<'a> Edges<'a> {
    pub(crate) fn new(whole: &'a Capture, scope: &Scope) -> Self {
        let mut clipped = FastSet::default();
        for edge in [scope.time.start, scope.time.end].into_iter().filter(|edge| (1..u64::MAX).contains(edge))
        {
            for (id, thread) in enumerate(&whole.threads) {
                for list in [&thread.ranges, &thread.spans] {
                    let open = list.within(Interval::new(edge, edge + 1), |range| range);
                    let across = open.iter().filter(|range| range.start < edge);
                    clipped.extend(across.map(|it| (id, it.label, it.interval().intersection(scope.time))));
                }
            }
        }
        let is_narrowed = scope.time != Interval::ALWAYS || !scope.processes.iter().all(Windows::is_always);
        Self { whole, time: scope.time, is_narrowed, clipped }
    }

    /// Whether a range is known to have begun earlier or ended later than it says.
    #[inline]
    pub(super) fn cut(&self, thread: ThreadId, range: &Range) -> bool {
        range.cut_short
            || (!self.clipped.is_empty() && self.clipped.contains(&(thread, range.label, range.interval())))
    }
}

/// The stretches that were recorded, whatever is analysed of them.
#[derive(Default)]
pub(super) struct Recording {
    windows: Vec<Interval>,
    /// Nothing came before it. Another profiler's file does not say whether anything did.
    pub(super) began_with_program: bool,
}

impl Recording {
    pub(super) fn new(whole: &Capture) -> Self {
        let (extent, is_all) = (whole.extent(), whole.windows.is_empty());
        let windows = if is_all { &[extent] } else { &whole.windows[..] };
        let windows = windows.iter().filter(|it| it.start <= extent.end && it.end >= extent.start);
        Self {
            windows: windows.map(|it| it.intersection(extent)).collect(),
            began_with_program: is_all && whole.recorder == Recorder::NvtxKit,
        }
    }

    /// The stretch that an instant is in.
    pub(super) fn window_at(&self, instant: u64) -> Interval {
        let later = self.windows.partition_point(|window| window.start <= instant);
        self.windows.get(later.saturating_sub(1)).copied().unwrap_or_default()
    }
}
