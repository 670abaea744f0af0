//! Leaves out the work that a wrong clock timed, which would make a gap of hours in a run of seconds.

use nvtx_trace::list::Row;
use nvtx_trace::{Interval, List, Warning};

/// Work is never this far from all else, nor further than the host's events last.
const FAR_NS: u64 = 10_000_000_000;

/// `host` is the time of all that is known not to be the GPU's, and each device's list is finished. Work may
/// go on long after the host's last event, but then one piece follows another.
pub(crate) fn drop_stray_work<'a, T: Row + 'a>(
    host: Interval,
    devices: impl Iterator<Item = &'a mut List<T>>,
) -> Option<Warning> {
    let (far_ns, mut count, mut most_ns) = (host.ns().max(FAR_NS), 0, 0);
    let near = Interval::new(host.start.saturating_sub(far_ns), host.end.saturating_add(far_ns));
    for work in devices.filter(|work| work.extent().is_some_and(|time| near.hull(time) != near)) {
        let mut reached = host.end;
        let is_near = |row: &T| {
            let time = row.interval();
            let distance = host.start.saturating_sub(time.start).max(time.start.saturating_sub(reached));
            if distance > far_ns {
                (count, most_ns) = (count + 1, distance.max(most_ns));
                return false;
            }
            reached = reached.max(time.end);
            true
        };
        *work = work.iter().filter(is_near).collect();
    }
    (count > 0).then_some(Warning::WrongClock { count, most_ns })
}
