//! The work that was submitted in a stretch.

use nvtx_trace::{Capture, DeviceId, Interval, ProcessId, ThreadId, Work, enumerate};

use crate::base::calls::{CallKind, CallKinds};
use crate::events::Events;

/// Work that was submitted in a stretch is not looked for past this many pieces that were not.
const LOOK_AHEAD: usize = 5_000;

/// A piece of work, with its call.
#[derive(Clone, Copy, Debug)]
pub(in crate::graph) struct Submitted {
    pub work: Work,
    pub device: DeviceId,
    /// The thread of its call, and when that began.
    pub thread: ThreadId,
    pub called: u64,
    /// No record ties it to that call, which launched a graph.
    pub is_adopted: bool,
}

/// The work by thread, then by call, then by start; and when the last of what was submitted earlier ended.
pub(super) fn submitted_in(events: &Events, time: Interval) -> (Vec<Submitted>, u64) {
    let (mut work, mut backlog_end, mut graph_launches) = (Vec::new(), 0, None);
    for (device, launches) in enumerate(events.index.launches.by_device()) {
        // By the GPU's clock, work can begin a little before its call.
        let from = Interval::new(time.start.saturating_sub(1_000_000), u64::MAX);
        let mut later = 0;
        for launch in &launches.within(from, |launch| launch) {
            let call = match launch.call {
                Some(call) => Some((call.thread, call.time.start)),
                None if launch.work.is_migration() => None,
                None if launch.work.correlation != 0 && launch.work.graph_node == 0 => None,
                None => {
                    let launches =
                        graph_launches.get_or_insert_with(|| GraphLaunches::new(&events.capture, time));
                    launches.last_before(&launch.work)
                }
            };
            match call {
                Some((thread, called)) if time.contains(called) => {
                    let is_adopted = launch.call.is_none();
                    work.push(Submitted { work: launch.work, device, thread, called, is_adopted });
                    later = 0;
                }
                Some((_, called)) if called < time.start => backlog_end = launch.work.end.max(backlog_end),
                _ => later += usize::from(launch.work.start >= time.end),
            }
            if later > LOOK_AHEAD {
                break;
            }
        }
    }
    work.sort_by_key(|piece| (piece.thread, piece.called, piece.work.start));
    (work, backlog_end)
}

/// The launches of graphs. CUPTI ties what a conditional node runs to no call, so it is taken to belong
/// to the last of them.
struct GraphLaunches(Vec<(ProcessId, u64, ThreadId)>);

impl GraphLaunches {
    /// Those in `time`, and each thread's next.
    fn new(capture: &Capture, time: Interval) -> Self {
        let (mut kinds, mut launches) = (CallKinds::new(&capture.strings), Vec::new());
        for (id, thread) in enumerate(&capture.threads) {
            let calls = thread.calls.within(Interval::new(time.start, u64::MAX), |call| call);
            let mut later = 0;
            for call in &calls {
                let is_launch = kinds.of(call.name) == CallKind::GraphLaunch;
                launches.extend(is_launch.then_some((thread.process, call.start, id)));
                later += usize::from(call.start >= time.end);
                if later > LOOK_AHEAD || (later > 0 && is_launch) {
                    break;
                }
            }
        }
        launches.sort_unstable();
        Self(launches)
    }

    fn last_before(&self, work: &Work) -> Option<(ThreadId, u64)> {
        let before =
            self.0.partition_point(|&(process, called, _)| (process, called) <= (work.process, work.start));
        let &(process, called, thread) = self.0[..before].last()?;
        (process == work.process).then_some((thread, called))
    }
}
