//! When a device is busy, and when it is not.

use nvtx_trace::{Capture, DeviceId, Interval, List, Work, enumerate};

use crate::base::{Windows, sum};
use crate::index::{Launch, Launches};

/// Up to this size, a copy costs more to set up than to carry out.
pub(crate) const SMALL_COPY: u64 = 64 << 10;

/// Is given a device's work in order, and gives back the part of each piece that no earlier one
/// covers. Together those parts are the device's busy time.
pub(crate) fn newly_busy() -> impl FnMut(&Work) -> Interval {
    let mut busy_until = 0;
    move |work| {
        let start = work.start.max(busy_until);
        busy_until = work.end.max(start);
        Interval::new(start, busy_until)
    }
}

/// For each gap of a device, the work that ended last before it, and the launch that ends it. Where
/// several pieces begin together, that is the first to have been submitted.
pub(super) fn around_gaps(launches: &List<Launch>) -> impl Iterator<Item = (Work, Launch)> {
    let mut launches = launches.iter();
    let mut last_to_end = launches.next().map(|launch| launch.work).unwrap_or_default();
    std::iter::from_fn(move || {
        loop {
            let (before, mut first) = (last_to_end, launches.next()?);
            let mut pass = |work: Work| {
                if work.end >= last_to_end.end {
                    last_to_end = work;
                }
            };
            pass(first.work);
            if first.work.start <= before.end {
                continue;
            }
            let called = |launch: &Launch| launch.call.map_or(u64::MAX, |call| call.time.start);
            while let Some(other) = launches.next_if(|other| other.work.start == first.work.start) {
                pass(other.work);
                if called(&other) < called(&first) {
                    first = other;
                }
            }
            return Some((before, first));
        }
    })
}

/// For each gap of a whole capture, its device, when the work that ends it was submitted, and its length. This
/// is far quicker than explaining them.
pub(crate) fn unexplained_gaps(
    capture: &Capture,
    launches: &Launches,
    mut visit: impl FnMut(DeviceId, u64, u64),
) {
    let recorded = Windows::recorded(capture);
    let mut recorded = recorded.reader();
    for (device, launches) in enumerate(launches.by_device()) {
        for (before, after) in around_gaps(launches) {
            let pieces = recorded.clip(Interval::new(before.end, after.work.start));
            visit(device, after.submitted(), sum(pieces.map(Interval::ns)));
        }
    }
}
