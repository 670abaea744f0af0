//! Sets of instants, and the scope of an analysis.

use nvtx_trace::Capture;

/// Ordered, disjoint, half-open stretches of time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Windows(Vec<(u64, u64)>);

impl Windows {
    /// The union of these stretches.
    pub(crate) fn new(mut stretches: Vec<(u64, u64)>) -> Self {
        stretches.retain(|(start, end)| start < end);
        stretches.sort_unstable();
        stretches.dedup_by(|next, last| {
            let joins = next.0 <= last.1;
            if joins {
                last.1 = last.1.max(next.1);
            }
            joins
        });
        Self(stretches)
    }

    pub(crate) fn always() -> Self {
        Self(vec![(0, u64::MAX)])
    }

    /// The time that a capture was recording.
    pub(crate) fn recorded(capture: &Capture) -> Self {
        if capture.windows.is_empty() { Self::always() } else { Self::new(capture.windows.clone()) }
    }

    /// What they hold of `start..end`.
    #[inline]
    pub(crate) fn clip(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, u64)> {
        let rest = &self.0[self.0.partition_point(|window| window.1 <= start)..];
        let clipped = rest.iter().map(move |window| (window.0.max(start), window.1.min(end)));
        clipped.take_while(|(start, end)| start < end)
    }

    pub(crate) fn contains(&self, time: u64) -> bool {
        self.clip(time, time.saturating_add(1)).next().is_some()
    }

    /// Whether one of them holds all of `start..end`.
    pub(crate) fn covers(&self, start: u64, end: u64) -> bool {
        if start == end { self.contains(start) } else { self.clip(start, end).next() == Some((start, end)) }
    }
}

/// The part of a capture that a report is about.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    /// From when to when.
    pub time: (u64, u64),
    /// For each process, when what its threads did counts.
    pub host: Vec<Windows>,
    /// For each device, whether it counts.
    pub devices: Vec<bool>,
}

impl Scope {
    /// The recorded time in which some process counts.
    pub(crate) fn counted(&self, capture: &Capture) -> Windows {
        let (recorded, all) = (Windows::recorded(capture), self.host.iter().flat_map(|windows| &windows.0));
        Windows::new(all.flat_map(|&(start, end)| recorded.clip(start, end)).collect())
    }

    /// Whether any of `start..end`, or the instant if it is empty, lies in the scope's time.
    pub(crate) fn meets(&self, start: u64, end: u64) -> bool {
        start < self.time.1 && (end > self.time.0 || start == self.time.0)
    }
}
