//! The second step of narrowing: drops the events that were needed only to explain the gaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvtx_trace::list::Row;
use nvtx_trace::{Call, Capture, Interval, Range, ThreadId};

use super::select::{Selection, keep_events};
use crate::base::{Scope, Windows};
use crate::index::Launches;

/// The events in the selection's scope. `launches` is cut to match.
pub(crate) fn cut(Selection { capture, scope, .. }: &Selection, launches: &mut Launches) -> Arc<Capture> {
    let by_process = !scope.processes.iter().all(Windows::is_always);
    if scope.time == Interval::ALWAYS && !by_process {
        return capture.clone();
    }
    let (mut capture, time, mut windows) = (Capture::clone(capture), scope.time, scope.readers());

    // Work across the edge keeps its duration.
    launches.narrow(|launches| {
        let in_time = launches.within(time, |launch| launch);
        if !by_process {
            return in_time;
        }
        in_time.iter().filter(|launch| windows[launch.work.process].contains(launch.submitted())).collect()
    });
    for (device, launches) in capture.devices.iter_mut().zip(launches.by_device()) {
        device.work = if by_process {
            launches.iter().map(|launch| launch.work).collect()
        } else {
            device.work.within(time, |work| work)
        };
    }

    for thread in &mut capture.threads {
        for ranges in [&mut thread.ranges, &mut thread.spans] {
            *ranges = ranges.within(time, |range| Range {
                start: range.start.max(time.start),
                end: range.end.min(time.end),
                ..range
            });
        }
        let mut windows = by_process.then(|| &mut windows[thread.process]);
        thread.calls = thread.calls.within(time, |call| call);
        if let Some(windows) = &mut windows {
            thread.calls = thread.calls.iter().filter(|call| windows.contains(call.start)).collect();
        }
        keep_events(&mut thread.events, time, windows);
    }
    for track in &mut capture.tracks {
        keep_events(&mut track.events, time, by_process.then(|| &mut windows[track.process]));
    }
    for ((thread, _), call) in calls_outside(scope, launches) {
        capture.threads[thread].calls.push(call);
    }
    capture.finish();
    Arc::new(capture)
}

/// The calls outside the scope's time whose work is inside it, by thread and index. These stay too.
fn calls_outside(scope: &Scope, launches: &Launches) -> BTreeMap<(ThreadId, u64), Call> {
    if scope.time == Interval::ALWAYS {
        return BTreeMap::new();
    }
    let calls = launches.all().filter_map(|launch| {
        let call = launch.call?;
        let row = Call {
            start: call.time.start,
            end: call.time.end,
            name: call.name,
            correlation: launch.work.correlation,
        };
        (!scope.time.meets(row.interval())).then_some(((call.thread, call.index), row))
    });
    calls.collect()
}
