//! Sets of instants, and the part of a capture that an analysis is about.

use nvtx_trace::list::Lookup;
use nvtx_trace::{Capture, Interval, List, Range};

/// A set of instants, as intervals that are in order and do not touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Windows(List<Interval>);

impl Windows {
    /// The union of intervals that come in order of start.
    pub(crate) fn of_sorted(intervals: impl IntoIterator<Item = Interval>) -> Self {
        Self(Interval::union_of_sorted(intervals).collect())
    }

    /// What any of them holds.
    pub(crate) fn union(mut all: Vec<Self>) -> Self {
        all.retain(|windows| !windows.0.is_empty());
        if all.len() < 2 {
            return all.pop().unwrap_or_default();
        }
        let mut intervals = List::new();
        all.into_iter().for_each(|windows| intervals.append(windows.0));
        intervals.finish();
        Self::of_sorted(&intervals)
    }

    pub(crate) fn always() -> Self {
        Self([Interval::ALWAYS].into_iter().collect())
    }

    /// The time that a capture was recording.
    pub(crate) fn recorded(capture: &Capture) -> Self {
        if capture.windows.is_empty() {
            Self::always()
        } else {
            Self::of_sorted(Interval::union(capture.windows.clone()))
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn is_always(&self) -> bool {
        self.0.iter().eq([Interval::ALWAYS])
    }

    /// What they hold from `start` on.
    pub(crate) fn since(&self, start: u64) -> Self {
        let time = Interval::new(start, u64::MAX);
        Self(self.0.within(time, |window| window.intersection(time)))
    }

    /// The ranges that lie wholly in one of the windows. One with no length must begin in one.
    pub(crate) fn covered(&self, ranges: &List<Range>) -> List<Range> {
        let (mut lookup, first_start) = (self.0.lookup(), ranges.extent().unwrap_or_default().start);
        let mut place = lookup.find(|window| window.end <= first_start);
        let (mut window, mut covered) = (Interval::default(), List::new());
        let mut ranges = ranges.iter();
        'ranges: while let [range] = ranges.next_slice(1) {
            while window.end <= range.start {
                let Some(next) = lookup.next(&mut place) else { break 'ranges };
                window = next;
            }
            if window.start <= range.start && range.end <= window.end {
                covered.push(*range);
            }
        }
        covered.finish();
        covered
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

    /// Whether a process counts for only some of the time, as after narrowing to a range.
    pub(crate) fn has_holes(&self) -> bool {
        let has_holes = |windows: &Windows| !windows.reader().clip(self.time).eq([self.time]);
        !self.time.is_empty()
            && self.processes.iter().any(|windows| !windows.is_empty() && has_holes(windows))
    }

    /// A reader of each process's windows.
    pub(crate) fn readers(&self) -> Vec<WindowReader<'_>> {
        self.processes.iter().map(Windows::reader).collect()
    }

    /// The recorded time in which some process counts.
    pub(crate) fn counted(&self, capture: &Capture) -> Windows {
        let (counted, recorded) = (Windows::union(self.processes.clone()), Windows::recorded(capture));
        if recorded.is_always() {
            return counted;
        }
        let (mut recorded, mut pieces) = (recorded.reader(), List::new());
        counted.0.iter().for_each(|window| pieces.extend(recorded.clip(window)));
        pieces.finish();
        Windows(pieces)
    }
}
