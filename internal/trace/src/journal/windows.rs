//! Finds the stretches of a run that were recorded, when its options limited them.

use nvtx_journal::{Extent, Options};

use super::assemble::ProcessState;
use super::clock::Clock;
use crate::interval::Interval;
use crate::model::{Capture, Device};

/// The windows, in order and disjoint, or `None` if all of the run was recorded. The times of the
/// `devices` are nanoseconds already.
pub(super) fn find(
    options: &Options,
    states: &mut [ProcessState],
    devices: &[Device],
    clock: &mut Clock,
) -> Option<Vec<Interval>> {
    let allowed = Interval::new(options.window().start, options.window().end);
    let has_edges = options.inside.is_some() || options.extent == Extent::Window;
    if !has_edges && allowed == Interval::ALWAYS {
        return None;
    }
    let mut windows = Vec::new();
    for state in states {
        state.window_edges.sort_by_key(|&(time, _)| time);
        // With nothing to wait for, a process is recorded from the start.
        let mut opened = (!has_edges).then_some(0);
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

/// In a stretch of a running program, it is no fault that ranges lack their other end. Those that are open when a
/// process's window closes are cut there.
pub(super) fn expect_cuts(options: &Options, states: &mut [ProcessState]) {
    for state in states {
        state.stray_pops = 0;
        if options.extent == Extent::Ring {
            state.missing_chunks = 0;
        }
        if let Some(&(closed, _)) = state.window_edges.iter().find(|(_, is_opening)| !is_opening) {
            state.last_seen = closed;
        }
    }
}

/// Drops what a ring's chunks have from before its start, where every time reads as 0, and from after its `end`.
pub(super) fn drop_outside(capture: &mut Capture, end: u64) {
    let is_inside = |start: u64| (1..end).contains(&start);
    for thread in &mut capture.threads {
        thread.ranges.retain(|range| is_inside(range.start));
        thread.spans.retain(|span| is_inside(span.start));
    }
    capture.event_lists_mut().for_each(|list| list.retain(|event| is_inside(event.start)));
    capture.tracks.retain(|track| track.events.lists().any(|(_, list)| !list.is_empty()));
}
