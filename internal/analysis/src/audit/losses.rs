//! Finds the launches whose work is missing, and what is missing of a process that did not exit normally.

use std::iter::Peekable;

use nvtx_trace::{Capture, EventKind, Id, Interval, List, ProcessId, Warning as CaptureWarning, enumerate};

use super::submissions::{Outcome, Submission, Submissions};
use crate::base::{Scope, WindowReader};
use crate::warning::Warning;

/// A profiler may begin to record calls this long before it records their work.
const START_UP_NS: u64 = 1_000_000;
/// No more launches than this wait in the driver's queues, so no more can be unfinished when a recording ends.
const MOST_QUEUED: u64 = 16_384;

/// How many launches have no work in the capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LostLaunches {
    /// How many have none.
    pub count: u64,
    /// How many launches of kernels and graphs there are.
    pub all: u64,
    /// When the first that has none was made.
    pub from_ns: Option<u64>,
    /// How many of those that have none come after the last that has some.
    pub at_end: u64,
}

impl LostLaunches {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.all += other.all;
        self.at_end += other.at_end;
        self.from_ns = self.from_ns.into_iter().chain(other.from_ns).min();
    }
}

/// Adds the time in which the missing work may have run to `doubt`.
pub(super) fn find(capture: &Capture, scope: &Scope, doubt: &mut List<Interval>) -> Vec<Warning> {
    let (submissions, endings) = (Submissions::new(capture), endings(capture));
    // Nearly every capture is whole, and then nothing needs sorting.
    let mut is_whole = endings.iter().all(Option::is_none);
    submissions.for_each(|submission| is_whole &= !submission.outcome.lacks_work());
    if is_whole {
        return Vec::new();
    }
    let mut sorted = List::new();
    submissions.for_each(|submission| sorted.push(submission));
    sorted.finish();

    let (mut sorted, ends) = (sorted.iter().peekable(), last_events(capture));
    let last_work = submissions.processes.iter().filter_map(|process| process.end).max();
    let (mut warnings, mut in_others) = (Vec::new(), LostLaunches::default());
    for (process, in_scope) in enumerate::<ProcessId, _>(scope.readers()) {
        let (work_end, LastEvents { call, any }) = (submissions.processes[process].end, ends[process]);
        let (recorded_until, end) = (work_end.max(call), any.max(work_end.unwrap_or(0)));
        let search = Search {
            scope_time: scope.time,
            in_scope,
            has_work: work_end.is_some(),
            is_cut_off: endings[process].is_some(),
            end,
            doubt,
            lost: LostLaunches::default(),
            unfinished_from: None,
        };
        let lost = search.run(process, &mut sorted, &capture.windows);
        let Some(is_running) = endings[process] else {
            in_others.add(lost);
            continue;
        };
        let unrecorded = Interval::new(recorded_until.unwrap_or(0), end);
        // A helper that went quiet long before it was killed casts no doubt on those that went on.
        if work_end == last_work {
            doubt.push(unrecorded);
        }
        warnings.push(Warning::CutOff {
            pid: capture.processes[process].pid,
            is_running,
            lost,
            recorded_until_ns: recorded_until,
            unrecorded_ns: unrecorded.ns(),
        });
    }
    warnings.extend((in_others.count > 0).then_some(Warning::LostWork(in_others)));
    warnings
}

/// For each process whose records were cut off, whether that is because it still runs.
fn endings(capture: &Capture) -> Vec<Option<bool>> {
    let ending = |own: u32| {
        capture.warnings.iter().find_map(|warning| match *warning {
            CaptureWarning::AbnormalExit { pid } if pid == own => Some(false),
            CaptureWarning::StillRunning { pid } if pid == own => Some(true),
            _ => None,
        })
    };
    capture.processes.iter().map(|process| ending(process.pid)).collect()
}

/// When a process's last call returned, and when any of its threads was last seen.
#[derive(Clone, Copy, Default)]
struct LastEvents {
    call: Option<u64>,
    any: u64,
}

fn last_events(capture: &Capture) -> Vec<LastEvents> {
    let mut all = vec![LastEvents::default(); capture.processes.len()];
    for thread in &capture.threads {
        let (last, calls) = (&mut all[thread.process.index()], thread.calls.extent());
        let [marks, samples] =
            [EventKind::Mark, EventKind::Sample].map(|kind| thread.events.of(kind).extent());
        let extents = [calls, thread.ranges.extent(), thread.spans.extent(), marks, samples];
        last.call = last.call.max(calls.map(|calls| calls.end));
        last.any = extents.into_iter().flatten().map(|extent| extent.end).fold(last.any, u64::max);
    }
    all
}

/// Launches without work that follow one another.
#[derive(Default)]
struct Streak {
    /// From the first's call to the last's.
    time: Interval,
    count: u64,
    /// Those that the analysis is about.
    in_scope: LostLaunches,
    has_kernel: bool,
    /// A wait for the GPU returned after the first, so work was done while the recording went on.
    is_awaited: bool,
}

/// Goes through the submissions of one process.
struct Search<'a> {
    scope_time: Interval,
    in_scope: WindowReader<'a>,
    has_work: bool,
    /// The process died or still runs.
    is_cut_off: bool,
    /// When it was last seen.
    end: u64,
    doubt: &'a mut List<Interval>,
    lost: LostLaunches,
    /// The first launch without work since the last wait for the whole device.
    unfinished_from: Option<u64>,
}

impl Search<'_> {
    fn run(
        mut self,
        process: ProcessId,
        sorted: &mut Peekable<impl Iterator<Item = Submission>>,
        windows: &[Interval],
    ) -> LostLaunches {
        let windows = if windows.is_empty() { &[Interval::ALWAYS] } else { windows };
        while let Some(first) = sorted.peek().filter(|next| next.process == process) {
            match windows.get(windows.partition_point(|window| window.end <= first.time)) {
                Some(&window) if window.contains(first.time) => {
                    let is_in_it = |next: &Submission| next.process == process && next.time < window.end;
                    self.window(window, std::iter::from_fn(|| sorted.next_if(is_in_it)));
                }
                _ => drop(sorted.next()),
            }
        }
        // Work that had not finished may have run beside all that came after it, on other streams.
        let unfinished_from = self.unfinished_from.filter(|_| self.is_cut_off);
        self.doubt.extend(unfinished_from.map(|start| Interval::new(start, self.end)));
        self.lost
    }

    fn window(&mut self, window: Interval, submissions: impl Iterator<Item = Submission>) {
        let (mut streak, mut has_begun) = (None::<Streak>, false);
        for Submission { time, outcome, .. } in submissions {
            let counts =
                outcome.is_launch() && self.scope_time.contains(time) && self.in_scope.contains(time);
            self.lost.all += u64::from(counts);
            match outcome {
                Outcome::Ran(start) => {
                    if let Some(streak) = streak.take() {
                        let is_early = !has_begun && streak.time.end < window.start + START_UP_NS;
                        if (streak.is_awaited || !is_early) && !streak.may_be_an_empty_graph() {
                            self.count(&streak, start.max(time));
                        }
                    }
                    has_begun = true;
                }
                Outcome::KernelWithoutWork | Outcome::GraphWithoutWork => {
                    let new = || Streak { time: Interval::new(time, time), ..Streak::default() };
                    let streak = streak.get_or_insert_with(new);
                    (streak.time.end, streak.count) = (time, streak.count + 1);
                    streak.has_kernel |= outcome == Outcome::KernelWithoutWork;
                    if counts {
                        streak.in_scope.add(LostLaunches {
                            count: 1,
                            from_ns: Some(time),
                            all: 0,
                            at_end: 0,
                        });
                    }
                }
                Outcome::Waited | Outcome::WaitedForDevice => {
                    streak.iter_mut().for_each(|streak| streak.is_awaited = true);
                    if outcome == Outcome::WaitedForDevice {
                        self.unfinished_from = None;
                    }
                }
            }
        }
        // A recording that ends in the ordinary way leaves out the work that is still queued.
        let Some(mut streak) = streak else { return };
        let was_done = streak.is_awaited || streak.count > MOST_QUEUED || !self.has_work;
        if self.is_cut_off || (was_done && !streak.may_be_an_empty_graph()) {
            streak.in_scope.at_end = if self.end <= window.end { streak.in_scope.count } else { 0 };
            self.count(&streak, window.end.min(self.end));
        }
    }

    /// Counts a streak as lost. Its work was over by `until`.
    fn count(&mut self, streak: &Streak, until: u64) {
        self.lost.add(streak.in_scope);
        self.doubt.push(Interval::new(streak.time.start, until));
        if !streak.is_awaited {
            self.unfinished_from.get_or_insert(streak.time.start);
        }
    }
}

impl Streak {
    /// A graph with no nodes for the GPU has no work. Records are lost many at a time.
    fn may_be_an_empty_graph(&self) -> bool {
        self.count == 1 && !self.has_kernel
    }
}
