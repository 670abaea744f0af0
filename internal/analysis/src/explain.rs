//! The idle rule: finds the gaps, and gives every nanosecond of them one cause.

use nvtx_trace::{Call, Capture, FastMap, Payload, Str, Thread, Work, WorkKind};

use super::cause::Classifier;
use super::cursor::{CallCursor, RangeCursor};
use super::idle::{Blame, Idle, RawGap, Shape};
use super::link::{CallId, Links, submitted};
use super::paths::{Path, Paths};
use super::search::gallop;
use super::stacks::{SampleCursor, Tally};
use super::windows::{Scope, Windows};
use crate::Cause;

/// Up to this size, a copy costs more to set up than to carry out.
pub(super) const SMALL_COPY: u64 = 64 << 10;

/// A kernel this long is not tiny, however slow its launch.
const TINY_KERNEL: u64 = 50_000;

/// Explains every gap in `scope`, and adds the samples that fall in host code to `tally`.
pub(super) fn explain(
    capture: &Capture,
    links: &Links,
    scope: &Scope,
    paths: &mut Paths,
    tally: &mut Tally,
) -> Idle {
    let mut explainer = Explainer {
        capture,
        calls: Classifier::for_calls(&capture.strings),
        overhead: Classifier::for_overhead(&capture.strings),
        hooks: ["alloc", "gc"].map(|domain| capture.strings.find(domain)),
        facts: call_facts(capture, links, paths),
        paths,
        tally,
        idle: Idle::default(),
        has_run: vec![false; capture.strings.iter().len()],
    };
    let recorded = Windows::recorded(capture);
    for (device, work) in capture.devices.iter().map(|device| &device.work).enumerate() {
        if !scope.devices[device] {
            continue;
        }
        explainer.tally.device = explainer.idle.gaps.len() as u32;
        explainer.idle.gaps.push(Vec::new());
        let mut threads = FastMap::default();
        for (before, next) in gaps(work) {
            let together = (next..work.len()).take_while(|&index| work[index].start == work[next].start);
            let submission =
                |&index: &usize| links.get(device, index).map_or(u64::MAX, |id| id.get(capture).start);
            let after = together.min_by_key(submission).unwrap_or(next);
            let (before, call, after) = (&work[before], links.get(device, after), &work[after]);
            let gap = RawGap {
                start: before.end,
                end: after.start,
                submitted: submitted(capture, after, call),
                thread: call.map(|id| id.thread),
                process: after.process,
                before: before.into(),
                after: after.into(),
                shape: if explainer.is_first_run(after, call) {
                    Shape::FirstRun
                } else {
                    shape(capture, before, after, call)
                },
                parts: (0, 0),
            };
            let counts = &scope.host[after.process as usize];
            for (start, end) in recorded.clip(gap.start.max(scope.time.0), gap.end.min(scope.time.1)) {
                let Some(id) = call else {
                    counts
                        .clip(start, end)
                        .for_each(|part| explainer.idle.push(&gap, part, Blame::default(), None));
                    continue;
                };
                let thread = &capture.threads[id.thread as usize];
                let cursors = threads.entry(id.thread).or_insert_with(|| Cursors::new(id.thread, thread));
                let returned = id.get(capture).end.clamp(start, end);
                counts.clip(start, returned).for_each(|stretch| explainer.follow(cursors, &gap, stretch));
                if returned < end && counts.contains(gap.submitted) {
                    explainer.latency(id, &gap, (returned, end));
                }
            }
        }
    }
    explainer.idle
}

/// The indices of the work that ended last before each gap, and of the first work after it.
fn gaps(work: &[Work]) -> impl Iterator<Item = (usize, usize)> {
    let mut last = 0;
    (1..work.len()).filter_map(move |index| {
        let gap = (work[index].start > work[last].end).then_some((last, index));
        if work[index].end >= work[last].end {
            last = index;
        }
        gap
    })
}

fn shape(capture: &Capture, before: &Work, after: &Work, call: Option<CallId>) -> Shape {
    let call = call.map(|id| id.get(capture));
    // No further graph would shorten the launch of a graph.
    let outlasts = |call: &Call| {
        before.end - before.start < (call.end - call.start).min(TINY_KERNEL)
            && !capture.strings[call.name].contains("Graph")
    };
    match (before.kind, after.kind) {
        (WorkKind::Kernel, WorkKind::Kernel) if call.is_some_and(outlasts) => Shape::TinyKernels,
        (WorkKind::Copy { direction: first, .. }, WorkKind::Copy { direction: second, .. })
            if first == second && before.bytes.max(after.bytes) <= SMALL_COPY =>
        {
            Shape::SmallCopies
        }
        _ => Shape::Plain,
    }
}

/// For each call of each thread: the ranges that it was made in, and whether its copy is pageable.
fn call_facts(capture: &Capture, links: &Links, paths: &mut Paths) -> Vec<Vec<(Path, bool)>> {
    let threads = capture.threads.iter().map(|thread| {
        let mut ranges = RangeCursor::new(thread);
        thread.calls.iter().map(|call| (ranges.path_at(call.start, paths), false)).collect()
    });
    let mut facts: Vec<Vec<_>> = threads.collect();
    for (work, id) in links.all(capture) {
        if let (WorkKind::Copy { pageable: true, .. }, Some(id)) = (work.kind, id) {
            // The driver calls inside a runtime call do its copying.
            let calls = &capture.threads[id.thread as usize].calls[id.call as usize..];
            let facts = &mut facts[id.thread as usize][id.call as usize..];
            if !facts[0].1 {
                let inside = gallop(calls, |call| call.start < calls[0].end).max(1);
                facts[..inside].iter_mut().for_each(|fact| fact.1 = true);
            }
        }
    }
    facts
}

/// How far one device's gaps have read one thread.
struct Cursors<'a> {
    index: usize,
    thread: &'a Thread,
    ranges: RangeCursor<'a>,
    calls: CallCursor<'a>,
    overhead: CallCursor<'a>,
    samples: SampleCursor<'a>,
    marks_passed: usize,
    /// The allocator or GC range whose bytes were counted last.
    counted: Option<usize>,
}

impl<'a> Cursors<'a> {
    fn new(index: u32, thread: &'a Thread) -> Self {
        Self {
            index: index as usize,
            thread,
            ranges: RangeCursor::new(thread),
            calls: CallCursor::new(&thread.calls),
            overhead: CallCursor::new(&thread.overhead),
            samples: SampleCursor::new(&thread.samples),
            marks_passed: 0,
            counted: None,
        }
    }
}

struct Explainer<'a> {
    capture: &'a Capture,
    calls: Classifier<'a>,
    overhead: Classifier<'a>,
    hooks: [Option<Str>; 2],
    facts: Vec<Vec<(Path, bool)>>,
    paths: &'a mut Paths,
    tally: &'a mut Tally,
    idle: Idle,
    /// For each name, whether a kernel of that name has ended a gap.
    has_run: Vec<bool>,
}

impl Explainer<'_> {
    /// Whether this kernel is new, and was looked up in its module just before its launch.
    fn is_first_run(&mut self, work: &Work, call: Option<CallId>) -> bool {
        let is_new =
            work.kind == WorkKind::Kernel && !std::mem::replace(&mut self.has_run[work.name.index()], true);
        call.filter(|_| is_new).is_some_and(|id| {
            let earlier = &self.capture.threads[id.thread as usize].calls[..id.call as usize];
            earlier.iter().rev().take(2).any(|call| self.calls.cause(call.name) == Cause::ModuleLoad)
        })
    }

    fn latency(&mut self, id: CallId, gap: &RawGap, stretch: (u64, u64)) {
        let (path, pageable) = self.facts[id.thread as usize][id.call as usize];
        let api = id.get(self.capture).name;
        let blame = Blame { cause: Cause::LaunchLatency, path, api, pageable, ..Blame::default() };
        self.idle.push(gap, stretch, blame, None);
    }

    /// Follows the submitting thread through a stretch before its call returned.
    fn follow(&mut self, cursors: &mut Cursors, gap: &RawGap, (mut time, end): (u64, u64)) {
        let thread = cursors.thread;
        while time < end {
            let mut until = end;
            let range = cursors.ranges.at(time, &mut until, self.paths);
            let mut blame = Blame { path: range.map_or(Path::ROOT, |open| open.path), ..Blame::default() };
            if let Some(index) = cursors.overhead.at(time, &mut until) {
                blame.api = thread.overhead[index].name;
                blame.cause = self.overhead.cause(blame.api);
            } else if let Some(index) = cursors.calls.at(time, &mut until) {
                blame.api = thread.calls[index].name;
                blame.cause = self.calls.cause(blame.api);
                blame.pageable = self.facts[cursors.index][index].1;
            } else {
                cursors.marks_passed +=
                    gallop(&thread.marks[cursors.marks_passed..], |mark| mark.time <= time);
                let (passed, ahead) = thread.marks.split_at(cursors.marks_passed);
                until = ahead.first().map_or(until, |mark| mark.time.min(until));
                let last = passed.last().filter(|mark| mark.time >= gap.start);
                blame.mark = last.map_or(Str::EMPTY, |mark| self.capture.labels[mark.label].name);
                blame.cause = Cause::Host;
                cursors.samples.count((time, until), blame.path, self.tally);
            }
            let bytes = range.and_then(|open| self.hook_bytes(cursors, open.pushed?));
            self.idle.push(gap, (time, until), blame, bytes);
            time = until;
        }
    }

    /// The payload of an allocator or GC range, the first time that it is asked for.
    fn hook_bytes(&self, cursors: &mut Cursors, index: usize) -> Option<u64> {
        let range = cursors.thread.ranges.get(index);
        let bytes = match range.payload? {
            Payload::Unsigned(bytes) => bytes,
            Payload::Signed(bytes) => bytes.unsigned_abs(),
            _ => return None,
        };
        let is_hook = self.hooks.contains(&Some(self.capture.labels[range.label].domain));
        (is_hook && cursors.counted.replace(index) != Some(index)).then_some(bytes)
    }
}
