//! Finds the inputs that used one GPU at the same time.

use nvtx_trace::Interval;

use crate::analysis::Analysis;

/// Which GPUs an input used, and when.
#[derive(Debug)]
pub(super) struct Footprint {
    uuids: Vec<String>,
    /// By the wall clock, which every source has.
    unix: Option<Interval>,
    /// By the monotonic clock, which only our own captures have, and which starts again at each boot.
    monotonic: Option<Interval>,
}

impl Footprint {
    pub(super) fn new(analysis: &Analysis) -> Self {
        let (capture, summary) = (&analysis.events().capture, analysis.summary());
        let from = |origin: u64| {
            (origin != 0).then(|| {
                Interval::new(
                    origin.saturating_add(summary.extent.start),
                    origin.saturating_add(summary.extent.end),
                )
            })
        };
        Self {
            uuids: summary.devices.iter().filter_map(|device| device.uuid.clone()).collect(),
            unix: from(capture.start_unix_ns),
            monotonic: from(capture.start_monotonic_ns),
        }
    }

    /// They must overlap by every clock that both have, and have one.
    fn meets(&self, other: &Self) -> bool {
        let overlaps = [self.unix.zip(other.unix), self.monotonic.zip(other.monotonic)]
            .map(|times| times.map(|(own, other)| own.start < other.end && other.start < own.end));
        overlaps.contains(&Some(true))
            && !overlaps.contains(&Some(false))
            && self.uuids.iter().any(|uuid| other.uuids.contains(uuid))
    }
}

/// The groups of two or more inputs, by their indices.
pub(super) fn groups(inputs: &[(usize, Footprint)]) -> Vec<Vec<usize>> {
    let mut left: Vec<_> = inputs.iter().rev().collect();
    let mut groups = Vec::new();
    while let Some(first) = left.pop() {
        let (mut group, mut searched) = (vec![first], 0);
        while let Some(&(_, footprint)) = group.get(searched) {
            group.extend(left.extract_if(.., |other| footprint.meets(&other.1)));
            searched += 1;
        }
        if group.len() > 1 {
            groups.push(group.into_iter().map(|input| input.0).collect());
        }
    }
    groups
}
