//! Where a recording, or the part of it that is analysed, begins and ends. A call across such an edge
//! is shorter than it really was.

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, FastSet, Interval, LabelId, Range, ThreadId, enumerate};

use crate::base::Scope;

/// The edges of what is analysed.
pub(crate) struct Edges<'a> {
    extent: Interval,
    windows: &'a [Interval],
    /// The ranges that narrowing has shortened, with what it left of them.
    clipped: FastSet<(ThreadId, LabelId, Interval)>,
    /// Narrowing to a range drops the start/end ranges that span the lives of futures.
    pub(super) keeps_lives: bool,
}

impl<'a> Edges<'a> {
    /// `uncut` is the capture before it was cut to the scope, and `extent` is of what that left.
    pub(crate) fn new(uncut: &'a Capture, scope: &Scope, extent: Interval) -> Self {
        let mut clipped = FastSet::default();
        for edge in [scope.time.start, scope.time.end].into_iter().filter(|edge| (1..u64::MAX).contains(edge))
        {
            for (id, thread) in enumerate(&uncut.threads) {
                for list in [&thread.ranges, &thread.spans] {
                    let open = list.within(Interval::new(edge, edge + 1), |range| range);
                    let across = open.iter().filter(|range| range.start < edge);
                    clipped.extend(across.map(|it| (id, it.label, it.interval().intersection(scope.time))));
                }
            }
        }
        let keeps_lives = scope.processes.iter().all(|windows| {
            windows.is_empty() || windows.reader().clip(extent).eq((!extent.is_empty()).then_some(extent))
        });
        Self { extent, windows: &uncut.windows, clipped, keeps_lives }
    }

    /// Whether a range is known to have begun earlier or ended later than it says.
    #[inline]
    pub(super) fn cut(&self, thread: ThreadId, range: &Range) -> bool {
        range.cut_short
            || (!self.clipped.is_empty() && self.clipped.contains(&(thread, range.label, range.interval())))
    }

    /// How long the recording had run when `time` began, and how long it ran on after its end.
    pub(super) fn margins(&self, time: Interval) -> (u64, u64) {
        let window_at = |instant: u64| {
            let later = self.windows.partition_point(|window| window.start <= instant);
            self.windows.get(later.saturating_sub(1)).map_or(self.extent, |it| it.intersection(self.extent))
        };
        (
            time.start.saturating_sub(window_at(time.start).start),
            window_at(time.end).end.saturating_sub(time.end),
        )
    }
}
