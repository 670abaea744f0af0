//! Finds where a GPU failed for good: the call that said so, and the work that never finished.

use nvtx_trace::{Capture, Event, EventKind, Id, Name, ProcessId, ThreadId, fatal_gpu_error};

use crate::base::{Frame, Site};
use crate::events::Events;
use crate::index::{Paths, RangeCursor, demangle};

/// A GPU failed, as after a device-side assert.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuFailure {
    /// The process that it was working for.
    pub pid: u32,
    /// The driver's name for the error, unless a later release recorded one that is not known here.
    pub error: Option<&'static str>,
    /// When the error was first returned.
    pub at_ns: u64,
    /// The call that returned it. It has no name if it was the profiler's own.
    pub call: Located,
    /// The first work in each stream that never finished, and where it was submitted. Only kernels have names.
    pub unfinished: Vec<Located>,
}

/// A call or a piece of work, and where in the program it came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Located {
    /// What it is called.
    pub name: Option<String>,
    /// The innermost range that was open.
    pub range: Option<Site>,
    /// The program's own function, if call sites were recorded.
    pub caller: Option<Frame>,
}

pub(super) fn find(events: &Events) -> Vec<GpuFailure> {
    let (capture, mut failures) = (&*events.capture, Vec::new());
    for (index, thread) in capture.threads.iter().enumerate() {
        let Some(failure) = thread.events.of(EventKind::Failure).iter().next() else { continue };
        let mut paths = events.index.paths.clone();
        let mut locate = |event: Event, otherwise| {
            let name = match event.name {
                Name::Text(name) => capture.strings.owned(name).map(|name| demangle(&name)),
                _ => None,
            };
            let place = call_with(capture, thread.process, event.correlation, event.start).or(otherwise);
            Located { name, ..place.map_or_else(Located::default, |place| at(events, &mut paths, place)) }
        };
        let code = failure.unsigned(0).and_then(|code| code.try_into().ok());
        failures.push(GpuFailure {
            pid: capture.processes[thread.process].pid,
            error: code.and_then(fatal_gpu_error),
            at_ns: failure.start,
            call: locate(failure, Some((ThreadId::new(index), failure.start))),
            unfinished: thread
                .events
                .of(EventKind::Unfinished)
                .iter()
                .map(|work| locate(work, None))
                .collect(),
        });
    }
    failures
}

/// The thread and the start of the last call before `time` that has this correlation id.
fn call_with(capture: &Capture, process: ProcessId, correlation: u32, time: u64) -> Option<(ThreadId, u64)> {
    let threads = capture.threads.iter().enumerate().filter(|(_, thread)| thread.process == process);
    let calls = threads.flat_map(|(index, thread)| thread.calls.iter().map(move |call| (index, call)));
    let fitting =
        calls.filter(|(_, call)| correlation != 0 && call.correlation == correlation && call.start <= time);
    fitting.max_by_key(|(_, call)| call.start).map(|(index, call)| (ThreadId::new(index), call.start))
}

fn at(events: &Events, paths: &mut Paths, (thread, time): (ThreadId, u64)) -> Located {
    let position = RangeCursor::new(&events.capture.threads[thread]).position_at(time, paths);
    let sites = &events.index.call_sites;
    let caller = sites.finder().at(thread, time).map(|site| sites.caller(site).frame.clone());
    Located { name: None, range: paths.range_at(position), caller }
}
