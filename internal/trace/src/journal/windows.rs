//! Finds the stretches of a run that were recorded, when its options limited them.

use nvtx_journal::Options;

use super::assemble::ProcessState;
use super::clock::Clock;
use crate::interval::Interval;
use crate::model::Device;

/// The windows, in order and disjoint, or `None` if all of the run was recorded. The times of the
/// `devices` are nanoseconds already.
pub(super) fn find(
    options: &Options,
    states: &mut [ProcessState],
    devices: &[Device],
    clock: &mut Clock,
) -> Option<Vec<Interval>> {
    let allowed = Interval::new(options.window().start, options.window().end);
    if options.inside.is_none() && allowed == Interval::ALWAYS {
        return None;
    }
    let mut windows = Vec::new();
    for state in states {
        state.window_edges.sort_by_key(|&(time, _)| time);
        // With no range to wait for, a process is recorded from the start.
        let mut opened = options.inside.is_none().then_some(0);
        for &(time, is_opening) in state.window_edges.iter().chain([&(state.last_seen, false)]) {
            if is_opening {
                opened.get_or_insert(time);
            } else if let Some(start) = opened.take() {
                windows.push(Interval::new(clock.ns(start), clock.ns(time)).intersection(allowed));
            }
        }
    }
    windows.retain(|window| !window.is_empty());
    windows.sort_unstable();
    // Work that was submitted in a window belongs to it, even if it ran later.
    for work in devices.iter().flat_map(|device| &device.work) {
        let after = windows.partition_point(|window| window.start <= work.start);
        if let Some(window) = windows.get_mut(after.saturating_sub(1)) {
            window.end = window.end.max(work.end);
        }
    }
    Some(Interval::union_of_sorted(windows).collect())
}
