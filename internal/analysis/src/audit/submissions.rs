//! The calls that are sure to give a GPU work, each with whether that work is in the capture.
//!
//! Those are the launches of kernels and graphs, outside any stream capture. A copy or a memset is never
//! sure to: one of no bytes, or within the host, has no record, and its call does not tell.

use std::iter;

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Call, Capture, Interval, List, ProcessId, Str, Thread};

use crate::base::Windows;
use crate::base::calls::{CallKind, CallKinds};

/// No real call makes more than this many others. Any more are taken as calls of their own.
const MOST_INNER_CALLS: usize = 256;

/// A launch, or a wait for what was launched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Submission {
    pub process: ProcessId,
    /// When it was called.
    pub time: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// Its work began at this time.
    Ran(u64),
    KernelWithoutWork,
    GraphWithoutWork,
    /// The call waited for a stream or an event, and returned.
    Waited,
    /// The same for the whole device.
    WaitedForDevice,
}

impl Outcome {
    pub(super) fn lacks_work(self) -> bool {
        matches!(self, Self::KernelWithoutWork | Self::GraphWithoutWork)
    }

    pub(super) fn is_launch(self) -> bool {
        !matches!(self, Self::Waited | Self::WaitedForDevice)
    }
}

/// What is known of one process's work as a whole.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ProcessWork {
    /// When its last work ended, if it has any.
    pub end: Option<u64>,
    /// Some of its work has no correlation id, so any launch may be the one behind it.
    has_unlinked_work: bool,
    /// The same for nodes of graphs, as those under a conditional node are.
    has_unlinked_nodes: bool,
}

/// Joins calls to their work.
pub(super) struct Submissions<'a> {
    capture: &'a Capture,
    work: List<WorkId>,
    pub processes: Vec<ProcessWork>,
    /// For each process, when it was capturing a stream into a graph. Any thread may launch into that stream.
    capturing: Vec<Windows>,
}

impl<'a> Submissions<'a> {
    pub(super) fn new(capture: &'a Capture) -> Self {
        let (mut ids, mut processes) = (List::new(), vec![ProcessWork::default(); capture.processes.len()]);
        let mut last = None;
        for work in capture.devices.iter().flat_map(|device| &device.work) {
            let process = &mut processes[work.process];
            process.end = process.end.max(Some(work.end));
            if work.correlation == 0 {
                process.has_unlinked_nodes |= work.graph_node != 0;
                process.has_unlinked_work |= work.graph_node == 0 && !work.is_migration();
            } else if last.replace((work.process, work.correlation)) != last {
                ids.push(WorkId { process: work.process, correlation: work.correlation, start: work.start });
            }
        }
        ids.finish();
        Self { capture, work: ids, processes, capturing: stream_captures(capture) }
    }

    /// Visits them thread by thread.
    pub(super) fn for_each(&self, mut visit: impl FnMut(Submission)) {
        let (mut roles, mut work) = (Roles::new(self.capture), self.work.lookup());
        for thread in self.capture.threads.iter().filter(|thread| !thread.calls.is_empty()) {
            self.of_thread(thread, &mut roles, &mut work, &mut visit);
        }
    }

    fn of_thread(
        &self,
        thread: &Thread,
        roles: &mut Roles,
        work: &mut Lookup<'_, WorkId>,
        visit: &mut impl FnMut(Submission),
    ) {
        let (process, known) = (thread.process, self.processes[thread.process]);
        let (mut calls, mut capturing) = (thread.calls.iter(), self.capturing[process].reader());
        // A call and those inside it are one submission, whose work may have the id of any of them.
        let mut nest = Vec::new();
        while let Some(outer) = calls.next() {
            nest.clear();
            nest.push(outer);
            let inside =
                iter::from_fn(|| calls.next_if(|call| call.start < outer.end && call.end <= outer.end));
            nest.extend(inside.take(MOST_INNER_CALLS));
            let Some(mut outcome) = nest.iter().find_map(|call| roles.of(call.name)) else { continue };
            if outcome.is_launch() {
                let may_be_unlinked = known.has_unlinked_work
                    || (known.has_unlinked_nodes && outcome == Outcome::GraphWithoutWork)
                    || nest.iter().all(|call| call.correlation == 0);
                match nest.iter().find_map(|call| start_of_work(work, process, call)) {
                    Some(start) => outcome = Outcome::Ran(start),
                    None if may_be_unlinked || capturing.contains(outer.start) => continue,
                    None => {}
                }
            }
            visit(Submission { process, time: outer.start, outcome });
        }
    }
}

fn start_of_work(work: &mut Lookup<'_, WorkId>, process: ProcessId, call: &Call) -> Option<u64> {
    let mut place = work.find(|key| key < (process, call.correlation));
    work.next(&mut place).filter(|found| found.key() == (process, call.correlation)).map(|found| found.start)
}

/// Tells from a call's name what its outcome is if it has no work, reading each name once.
struct Roles<'a> {
    capture: &'a Capture,
    kinds: CallKinds<'a>,
    known: Vec<Option<Option<Outcome>>>,
}

impl<'a> Roles<'a> {
    fn new(capture: &'a Capture) -> Self {
        Self { capture, kinds: CallKinds::new(&capture.strings), known: vec![None; capture.strings.count()] }
    }

    #[inline]
    fn of(&mut self, name: Str) -> Option<Outcome> {
        *self.known[name].get_or_insert_with(|| {
            let text = &self.capture.strings[name];
            match self.kinds.of(name) {
                // Level Zero appends a kernel to a list, which may never run.
                CallKind::Launch if text.contains("Kernel") && !text.contains("Append") => {
                    Some(Outcome::KernelWithoutWork)
                }
                CallKind::GraphLaunch => Some(Outcome::GraphWithoutWork),
                CallKind::DeviceSync => Some(Outcome::WaitedForDevice),
                CallKind::StreamSync | CallKind::EventSync => Some(Outcome::Waited),
                _ => None,
            }
        })
    }
}

/// For each process, when any of its streams was being captured. The recording may begin or end meanwhile.
fn stream_captures(capture: &Capture) -> Vec<Windows> {
    let begins: Vec<_> = (0..capture.strings.count() as u32)
        .map(|name| &capture.strings[Str(name)])
        .map(|name| {
            let begins = name.contains("StreamBeginCapture");
            (begins || name.contains("StreamEndCapture")).then_some(begins)
        })
        .collect();
    let mut edges = vec![Vec::new(); capture.processes.len()];
    if begins.iter().any(Option::is_some) {
        for thread in &capture.threads {
            let mut outer_end = 0;
            for call in &thread.calls {
                // The driver's call inside the runtime's is the same edge.
                if let Some(begins) = begins[call.name].filter(|_| call.start >= outer_end) {
                    edges[thread.process].push((call.start, begins));
                    outer_end = call.end;
                }
            }
        }
    }
    let between = |mut edges: Vec<(u64, bool)>| {
        edges.sort_unstable();
        let (mut open, mut times) = (Vec::new(), Vec::new());
        for (time, begins) in edges {
            if begins {
                open.push(time);
            } else {
                times.push(Interval::new(open.pop().unwrap_or(0), time));
            }
        }
        times.extend(open.first().map(|&start| Interval::new(start, u64::MAX)));
        Windows::of_sorted(Interval::union(times))
    };
    edges.into_iter().map(between).collect()
}

/// A piece of work, to be found by its correlation id.
#[derive(Clone, Copy, Debug)]
struct WorkId {
    process: ProcessId,
    correlation: u32,
    start: u64,
}

impl Row for WorkId {
    type Key = (ProcessId, u32);

    #[inline]
    fn key(&self) -> Self::Key {
        (self.process, self.correlation)
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.serial::<0>(self.correlation);
        out.instant(self.start);
    }

    #[inline]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (process, correlation) = (ProcessId(input.u32()?), input.serial::<0>()? as u32);
        Some(Self { process, correlation, start: input.instant()? })
    }
}

impl Row for Submission {
    type Key = (ProcessId, u64);

    fn key(&self) -> Self::Key {
        (self.process, self.time)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.instant(self.time);
        match self.outcome {
            Outcome::Ran(start) => {
                out.uint(0u8);
                out.instant(start);
            }
            Outcome::KernelWithoutWork => out.uint(1u8),
            Outcome::GraphWithoutWork => out.uint(2u8),
            Outcome::Waited => out.uint(3u8),
            Outcome::WaitedForDevice => out.uint(4u8),
        }
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (process, time) = (ProcessId(input.u32()?), input.instant()?);
        let outcome = match input.uint()? {
            0 => Outcome::Ran(input.instant()?),
            1 => Outcome::KernelWithoutWork,
            2 => Outcome::GraphWithoutWork,
            3 => Outcome::Waited,
            _ => Outcome::WaitedForDevice,
        };
        Some(Self { process, time, outcome })
    }
}
