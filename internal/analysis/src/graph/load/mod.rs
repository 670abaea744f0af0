//! Reads a stretch of a capture into memory, in the order in which its graph is built.

mod lanes;
mod operations;
mod records;
mod timing;
mod work;

pub(super) use self::lanes::Lanes;
pub(super) use self::operations::{CLOCK_TOLERANCE_NS, Operation};
use self::records::Records;
pub(super) use self::records::{Dependency, argument};
pub(super) use self::timing::Timing;
pub(super) use self::work::Submitted;
use super::stretch::Stretch;
use crate::events::Events;

/// What happened in a stretch.
pub(super) struct Loaded {
    /// By thread, then by call, then by start. Work whose call is not in the capture is left out.
    pub work: Vec<Submitted>,
    /// The end of each piece with its index in `work`, in order.
    pub ends: Vec<(u64, usize)>,
    /// When the last of the work that was submitted before the stretch ended.
    pub backlog_end: u64,
    /// By start.
    pub operations: Vec<Operation>,
    pub lanes: Lanes,
    pub timing: Timing,
}

impl Loaded {
    /// None if no work was submitted in the stretch.
    pub(super) fn new(events: &Events, stretch: &Stretch) -> Option<Self> {
        let (work, backlog_end) = work::submitted_in(events, stretch.time);
        if work.is_empty() {
            return None;
        }
        let mut ends: Vec<_> = work.iter().map(|piece| piece.work.end).zip(0..).collect();
        ends.sort_unstable();
        let records = Records::new(&events.capture, stretch.time);
        let by_thread = operations::by_thread(&events.capture, stretch.time, &work, &ends, &records);
        let lanes = Lanes::new(&events.capture, &by_thread, &work);
        let mut operations: Vec<_> = by_thread
            .into_iter()
            .flatten()
            .filter(|operation| lanes.of(operation.thread).is_some())
            .collect();
        operations.sort_by_key(|operation| operation.time.start);
        let timing = Timing::new(&events.capture, stretch, &lanes, &operations, &work)?;
        Some(Self { work, ends, backlog_end, operations, lanes, timing })
    }

    /// The entries of [`ends`](Self::ends) up to an instant.
    pub(super) fn ended_by(&self, time: u64) -> &[(u64, usize)] {
        &self.ends[..self.ends.partition_point(|&(end, _)| end <= time)]
    }
}
