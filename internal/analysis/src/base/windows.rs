//! Sets of instants, and the part of a capture that an analysis is about.

use nvtx_trace::list::Lookup;
use nvtx_trace::{Capture, Interval, List};

/// A set of instants, as intervals that are in order and do not touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Windows(List<Interval>);

impl Windows {
    /// The union of these intervals.
    pub(crate) fn new(mut intervals: List<Interval>) -> Self {
        intervals.finish();
        Self(Interval::union_of_sorted(&intervals).collect())
    }

    pub(crate) fn always() -> Self {
        Self([Interval::ALWAYS].into_iter().collect())
    }

    /// The time that a capture was recording.
    pub(crate) fn recorded(capture: &Capture) -> Self {
        if capture.windows.is_empty() {
            Self::always()
        } else {
            Self::new(capture.windows.iter().copied().collect())
        }
    }

    pub(crate) fn is_always(&self) -> bool {
        self.0.iter().eq([Interval::ALWAYS])
    }

    /// What they hold from `start` on.
    pub(crate) fn since(&self, start: u64) -> Self {
        let time = Interval::new(start, u64::MAX);
        Self(self.0.within(time, |window| window.intersection(time)))
    }

    pub(crate) fn reader(&self) -> WindowReader<'_> {
        WindowReader { lookup: self.0.lookup(), is_always: self.is_always() }
    }
}

/// Answers questions about [`Windows`]. It is quickest when each is about a time near the last.
pub(crate) struct WindowReader<'a> {
    lookup: Lookup<'a, Interval>,
    is_always: bool,
}

impl WindowReader<'_> {
    /// What the windows hold of `time`.
    #[inline]
    pub(crate) fn clip(&mut self, mut time: Interval) -> impl Iterator<Item = Interval> {
        std::iter::from_fn(move || {
            let piece = self.first_piece(time)?;
            time.start = piece.end;
            Some(piece)
        })
    }

    #[inline(always)]
    fn first_piece(&mut self, time: Interval) -> Option<Interval> {
        if time.is_empty() {
            return None;
        }
        if self.is_always { Some(time) } else { self.look_up(time) }
    }

    fn look_up(&mut self, time: Interval) -> Option<Interval> {
        let mut place = self.lookup.find(|window| window.end <= time.start);
        Some(self.lookup.next(&mut place)?.intersection(time)).filter(|piece| !piece.is_empty())
    }

    #[inline]
    pub(crate) fn contains(&mut self, instant: u64) -> bool {
        self.meets(Interval::new(instant, instant))
    }

    /// Whether they hold any part of `event` or, if it is empty, its instant.
    #[inline]
    pub(crate) fn meets(&mut self, event: Interval) -> bool {
        self.first_piece(Interval::new(event.start, event.end.max(event.start.saturating_add(1)))).is_some()
    }

    /// Whether they hold all of `event` or, if it is empty, its instant.
    pub(crate) fn covers(&mut self, event: Interval) -> bool {
        if event.is_empty() { self.contains(event.start) } else { self.first_piece(event) == Some(event) }
    }
}

/// The part of a capture that an analysis is about.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    /// From when to when.
    pub time: Interval,
    /// For each process, when what its threads did counts.
    pub processes: Vec<Windows>,
}

impl Scope {
    /// All of a capture.
    pub(crate) fn whole(capture: &Capture) -> Self {
        Self { time: Interval::ALWAYS, processes: vec![Windows::always(); capture.processes.len()] }
    }

    /// A reader of each process's windows.
    pub(crate) fn readers(&self) -> Vec<WindowReader<'_>> {
        self.processes.iter().map(Windows::reader).collect()
    }

    /// The recorded time in which some process counts.
    pub(crate) fn counted(&self, capture: &Capture) -> Windows {
        let recorded = Windows::recorded(capture);
        let (mut recorded, mut counted) = (recorded.reader(), List::new());
        for window in self.processes.iter().flat_map(|windows| &windows.0) {
            counted.extend(recorded.clip(window));
        }
        Windows::new(counted)
    }
}
