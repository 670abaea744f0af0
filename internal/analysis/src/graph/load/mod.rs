//! Reads a stretch of a capture into memory, in the order in which its graph is built.

mod lanes;
mod operations;
mod records;

use nvtx_trace::{DeviceId, Interval, Work, enumerate};

pub(super) use self::lanes::Lanes;
pub(super) use self::operations::{CLOCK_TOLERANCE_NS, Operation};
use self::records::Records;
pub(super) use self::records::{Dependency, argument};
use super::stretch::Stretch;
use crate::events::Events;
use crate::index::Submitter;

/// Work that was submitted in a stretch is not looked for past this many pieces that were not.
const LOOK_AHEAD: usize = 20_000;

/// A piece of work, with its call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Submitted {
    pub work: Work,
    pub device: DeviceId,
    pub call: Submitter,
}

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
}

impl Loaded {
    /// None if no work was submitted in the stretch.
    pub(super) fn new(events: &Events, stretch: &Stretch) -> Option<Self> {
        let (work, backlog_end) = work_submitted_in(events, stretch.time);
        if work.is_empty() {
            return None;
        }
        let mut ends: Vec<_> = work.iter().map(|piece| piece.work.end).zip(0..).collect();
        ends.sort_unstable();
        let records = Records::new(&events.capture, stretch.time);
        let by_thread = operations::by_thread(&events.capture, stretch.time, &work, &ends, &records);
        let lanes = Lanes::new(&events.capture, stretch, &by_thread, &work);
        let mut operations: Vec<_> = by_thread
            .into_iter()
            .flatten()
            .filter(|operation| lanes.of(operation.thread).is_some())
            .collect();
        operations.sort_by_key(|operation| operation.time.start);
        Some(Self { work, ends, backlog_end, operations, lanes })
    }

    /// The entries of [`ends`](Self::ends) up to an instant.
    pub(super) fn ended_by(&self, time: u64) -> &[(u64, usize)] {
        &self.ends[..self.ends.partition_point(|&(end, _)| end <= time)]
    }
}

fn work_submitted_in(events: &Events, time: Interval) -> (Vec<Submitted>, u64) {
    let (mut work, mut backlog_end) = (Vec::new(), 0);
    for (device, launches) in enumerate(events.index.launches.by_device()) {
        // By the GPU's clock, work can begin a little before its call.
        let from = Interval::new(time.start.saturating_sub(1_000_000), u64::MAX);
        let mut later = 0;
        for launch in &launches.within(from, |launch| launch) {
            match launch.call {
                Some(call) if time.contains(call.time.start) => {
                    work.push(Submitted { work: launch.work, device, call });
                    later = 0;
                }
                Some(call) if call.time.start < time.start => backlog_end = launch.work.end.max(backlog_end),
                _ => later += usize::from(launch.work.start >= time.end),
            }
            if later > LOOK_AHEAD {
                break;
            }
        }
    }
    work.sort_by_key(|piece| (piece.call.thread, piece.call.time.start, piece.work.start));
    (work, backlog_end)
}
