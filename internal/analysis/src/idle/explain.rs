//! Follows the submitting thread through each gap.

use nvtx_trace::list::Iter;
use nvtx_trace::{
    Call, Capture, DeviceId, Event, EventKind, FastMap, Interval, Name, Str, Thread, ThreadId, Work,
    WorkKind, enumerate,
};

use super::gaps::{SMALL_COPY, around_gaps};
use super::host::{self, HostState};
use super::rows::{Blame, RawGap, Shape};
use super::samples::{CountedSample, SampleCursor, all_samples};
use super::store::{Idle, IdleBuilder};
use crate::base::{Cause, Classifier, Scope, Windows};
use crate::index::{CallSiteFinder, Index, InnermostCursor, Launch, PathId, Paths, RangeCursor, Submitter};
use crate::waits::{CountedWait, Timeline, Timelines, WaitSums};

/// A kernel this long is not tiny, however slow its launch.
const TINY_KERNEL_NS: u64 = 50_000;
/// A framework prepares a launch within this time.
const BRIEF_NS: u64 = 500_000;

/// Explains what `scope` holds of every gap.
pub(crate) fn explain(
    capture: &Capture,
    index: &Index,
    timelines: Timelines,
    paths: &mut Paths,
    scope: &Scope,
) -> Idle {
    let Index { launches, call_sites, .. } = index;
    let mut explainer = Explainer {
        capture,
        timelines: &timelines,
        waits: Vec::new(),
        paths,
        calls: Classifier::for_calls(&capture.strings),
        overhead: Classifier::for_overhead(&capture.strings),
        is_pageable: launches.pageable.tester(),
        call_sites: (!call_sites.is_empty()).then(|| call_sites.finder()),
        device: DeviceId::default(),
        idle: IdleBuilder::default(),
        samples: Vec::new(),
    };
    let (recorded, mut shapes) = (Windows::recorded(capture), Shapes::new(capture));
    let (mut recorded, mut in_scope) = (recorded.reader(), scope.readers());
    for (device, launches) in enumerate(launches.by_device()) {
        explainer.device = device;
        // Each device's gaps come in time order, so each reads a thread with cursors of its own.
        let mut threads: FastMap<ThreadId, Box<ThreadCursor>> = FastMap::default();
        for (before, after) in around_gaps(launches) {
            let gap = RawGap {
                time: Interval::new(before.end, after.work.start),
                submitted: after.submitted(),
                thread: after.call.map(|call| call.thread),
                process: after.work.process,
                before: (&before).into(),
                after: (&after.work).into(),
                shape: shapes.of(&before, &after),
                part_count: 0,
            };
            let in_scope = &mut in_scope[gap.process];
            for time in recorded.clip(gap.time.intersection(scope.time)) {
                let Some(call) = &after.call else {
                    in_scope
                        .clip(time)
                        .for_each(|time| explainer.idle.push(&gap, time, Blame::default(), None, None));
                    continue;
                };
                let returned = call.time.end.clamp(time.start, time.end);
                for time in in_scope.clip(Interval::new(time.start, returned)) {
                    let new = || {
                        Box::new(ThreadCursor::new(call.thread, &capture.threads[call.thread], &timelines))
                    };
                    let cursor = threads.entry(call.thread).or_insert_with(new);
                    explainer.follow(cursor, &gap, time);
                    // No later gap can wait for a thread whose last call has returned.
                    if cursor.last_return <= time.end {
                        threads.remove(&call.thread);
                    }
                }
                if returned < time.end && in_scope.contains(gap.submitted) {
                    explainer.latency(call, &gap, Interval::new(returned, time.end));
                }
            }
        }
        explainer.idle.end_device();
    }
    let has_gpu_work = capture.devices.iter().any(|device| !device.work.is_empty());
    let Explainer { idle, samples, waits, .. } = explainer;
    let (samples, waited) = if has_gpu_work {
        let mut sums = WaitSums::new(capture, &timelines);
        waits.iter().for_each(|wait| sums.add(wait));
        (samples, sums.finish())
    } else {
        (all_samples(capture, scope, paths), host::all_waits(capture, &timelines, scope))
    };
    idle.finish(samples, waits, waited, timelines)
}

/// Tells the [`Shape`] of each gap in turn.
struct Shapes<'a> {
    capture: &'a Capture,
    /// For each name, whether a kernel of that name has ended a gap.
    has_run: Vec<bool>,
    /// For each name that has been asked about, whether it is that of a call that launches a graph.
    launches_graph: Vec<Option<bool>>,
}

impl<'a> Shapes<'a> {
    fn new(capture: &'a Capture) -> Self {
        let names = capture.strings.count();
        Self { capture, has_run: vec![false; names], launches_graph: vec![None; names] }
    }

    #[inline]
    fn of(&mut self, before: &Work, Launch { work: after, call }: &Launch) -> Shape {
        let is_new =
            after.kind == WorkKind::Kernel && !std::mem::replace(&mut self.has_run[after.name], true);
        match (before.kind, after.kind, call) {
            (_, _, Some(call)) if is_new && call.follows_module_load => Shape::FirstRun,
            (WorkKind::Kernel, WorkKind::Kernel, Some(call)) if self.is_shorter_than_launch(before, call) => {
                Shape::TinyKernels
            }
            (WorkKind::Copy { direction: first, .. }, WorkKind::Copy { direction: second, .. }, _)
                if first == second && before.bytes.max(after.bytes) <= SMALL_COPY =>
            {
                Shape::SmallCopies
            }
            _ => Shape::Plain,
        }
    }

    /// The launch of a graph does not count, since no further graph would shorten it.
    fn is_shorter_than_launch(&mut self, kernel: &Work, call: &Submitter) -> bool {
        let is_graph = || self.capture.strings[call.name].contains("Graph");
        kernel.end - kernel.start < call.time.ns().min(TINY_KERNEL_NS)
            && !*self.launches_graph[call.name].get_or_insert_with(is_graph)
    }
}

/// How far one device's gaps have read one thread.
struct ThreadCursor<'a> {
    id: ThreadId,
    ranges: RangeCursor<'a>,
    calls: InnermostCursor<'a, Call>,
    overhead: InnermostCursor<'a, Event>,
    samples: SampleCursor<'a>,
    timeline: Option<&'a Timeline>,
    marks: Iter<'a, Event>,
    /// The time and name of the last mark passed.
    last_mark: Option<(u64, Name)>,
    /// The index of the allocator or GC range whose bytes were counted last.
    counted_hook_range: Option<u64>,
    /// When the thread's last call returned.
    last_return: u64,
}

impl<'a> ThreadCursor<'a> {
    fn new(id: ThreadId, thread: &'a Thread, timelines: &'a Timelines) -> Self {
        Self {
            id,
            timeline: timelines.of(id),
            ranges: RangeCursor::new(thread),
            calls: InnermostCursor::new(&thread.calls),
            overhead: InnermostCursor::new(thread.events.of(EventKind::Overhead)),
            samples: SampleCursor::new(thread.events.samples()),
            marks: thread.events.of(EventKind::Mark).iter(),
            last_mark: None,
            counted_hook_range: None,
            last_return: thread.calls.extent().unwrap_or_default().end,
        }
    }

    /// The last mark passed by `time`. Lowers `until` to the next one.
    #[inline]
    fn mark_at(&mut self, time: u64, until: &mut u64) -> Option<(u64, Name)> {
        while let Some(mark) = self.marks.peek() {
            if mark.start > time {
                *until = mark.start.min(*until);
                break;
            }
            self.last_mark = Some((mark.start, mark.name));
            self.marks.next();
        }
        self.last_mark
    }
}

struct Explainer<'a, P> {
    capture: &'a Capture,
    timelines: &'a Timelines,
    paths: &'a mut Paths,
    calls: Classifier<'a>,
    overhead: Classifier<'a>,
    is_pageable: P,
    call_sites: Option<CallSiteFinder<'a>>,
    device: DeviceId,
    idle: IdleBuilder,
    samples: Vec<CountedSample>,
    waits: Vec<CountedWait>,
}

impl<P: FnMut(ThreadId, u64, u64) -> bool> Explainer<'_, P> {
    /// Explains time after the submitting call returned.
    fn latency(&mut self, call: &Submitter, gap: &RawGap, time: Interval) {
        let pageable = (self.is_pageable)(call.thread, call.index, call.time.start);
        let blame = Blame {
            cause: Cause::LaunchLatency,
            path: call.position.path,
            api: call.name,
            mark: Str::EMPTY,
            pageable,
            host: None,
            call_site: self.call_sites.as_mut().and_then(|sites| sites.at(call.thread, call.time.start)),
        };
        self.idle.push(gap, time, blame, call.position.own_label, None);
    }

    /// Explains time before it returned, with a part for each change in what the thread was doing.
    fn follow(&mut self, thread: &mut ThreadCursor, gap: &RawGap, time: Interval) {
        let mut now = time.start;
        while now < time.end {
            let mut until = time.end;
            let range = thread.ranges.at(now, &mut until, self.paths);
            let (position, hook_bytes) =
                range.map(|open| (open.position, open.hook_bytes)).unwrap_or_default();
            let mut blame = Blame { path: position.path, ..Blame::default() };
            if let Some(call) =
                self.call_sites.as_mut().and_then(|sites| sites.current_or_next(thread.id, now))
            {
                (blame.call_site, until) = (Some(call.site), until.min(call.time.end));
            }
            if let Some((_, record)) = thread.overhead.at(now, &mut until) {
                blame.api = record.name.text();
                blame.cause = self.overhead.cause(blame.api);
            } else if let Some((index, call)) = thread.calls.at(now, &mut until) {
                blame.api = call.name;
                blame.cause = self.calls.cause(call.name);
                blame.pageable = (self.is_pageable)(thread.id, *index, call.start);
            } else {
                blame.cause = Cause::Host;
                if let Some((passed, Name::Label(label))) = thread.mark_at(now, &mut until)
                    && passed >= gap.time.start
                {
                    blame.mark = self.capture.labels[label].name;
                }
            }
            // A range's bytes go to the first part that is in it.
            let bytes =
                hook_bytes.filter(|&(range, _)| thread.counted_hook_range.replace(range) != Some(range));
            let (time, mut bytes) = (Interval::new(now, until), bytes.map(|(_, bytes)| bytes));
            match thread.timeline.filter(|_| blame.cause == Cause::Host) {
                Some(timeline) => {
                    for (part, host) in host::states(
                        self.timelines,
                        (thread.id, timeline),
                        self.device,
                        time,
                        &mut self.waits,
                    ) {
                        self.count_samples(thread, part, blame.path, host);
                        let blame =
                            Blame { host: Some(host).filter(|&host| host != HostState::default()), ..blame };
                        self.idle.push(gap, part, blame, position.own_label, bytes.take());
                    }
                }
                None => self.idle.push(gap, time, blame, position.own_label, bytes),
            }
            now = until;
        }
    }

    fn count_samples(&mut self, thread: &mut ThreadCursor, time: Interval, path: PathId, host: HostState) {
        let counted = self.samples.len();
        thread.samples.count(time, self.device, thread.id, path, &mut self.samples);
        for sample in &mut self.samples[counted..] {
            (sample.host, sample.is_brief) = (host, time.ns() <= BRIEF_NS);
        }
    }
}
