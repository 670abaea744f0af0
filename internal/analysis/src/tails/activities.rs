//! Gathers all that was done for one call: its own ranges, those that carry its id, and their GPU work.

use std::collections::BTreeMap;

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, FastMap, Interval, LabelId, List, Range, ThreadId, enumerate};

use super::families::Families;
use super::ids::Ids;
use super::public::{CallPartKind, Event};
use crate::base::sum;
use crate::index::Launches;
use crate::ranges::RangeCall;

/// Which of several activities at one instant gets that instant: the highest layer, and in it the last begun.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    /// A start/end range or a future's life, which is open whether or not anything is done for it.
    Open,
    /// GPU work, which host code may hide.
    Gpu,
    /// A push/pop range.
    Thread,
    /// GPU work while one of the call's threads is in a CUDA call, and so most likely waits for it.
    AwaitedGpu,
}

/// One stretch in which something was done for a call.
#[derive(Clone, Copy)]
pub(super) struct Activity {
    pub time: Interval,
    pub layer: Layer,
    pub kind: CallPartKind,
    /// That of an inner or a linked range.
    pub label: Option<LabelId>,
    pub event: Event,
}

/// What happened during one call.
#[derive(Default)]
pub(super) struct Activities {
    /// Of two with the same layer and times, the inner comes later.
    pub all: Vec<Activity>,
    /// See [`SlowCall::meanwhile_gpu_ns`](super::SlowCall::meanwhile_gpu_ns).
    pub meanwhile_gpu_ns: u64,
    /// When each thread worked for the call, in order.
    running: FastMap<ThreadId, Vec<Interval>>,
}

/// Reads the events during calls, up to a limit for all of them together.
pub(super) struct Gatherer<'a> {
    /// The capture before any narrowing.
    pub capture: &'a Capture,
    pub launches: &'a Launches,
    pub families: &'a Families<'a>,
    pub rows_left: usize,
}

impl Gatherer<'_> {
    /// None if there are too many events.
    pub(super) fn gather(&mut self, call: &RangeCall, ids: &mut Ids) -> Option<Activities> {
        let (families, life) = (self.families, call.range.interval());
        let (family, mut call_ids) = (families.of(call.range.label), ids.of(&call.range));
        let during = self.ranges_during(call, !call_ids.is_empty())?;
        let is_own = |other: &RangeCall| match call.range.task {
            0 => other.place == call.place && other.range.label == call.range.label,
            task => other.range.task == task && families.of(other.range.label) == family,
        };
        let is_sibling = |other: &RangeCall| families.of(other.range.label) == family && !is_own(other);
        during
            .iter()
            .filter(|it| is_sibling(it))
            .for_each(|other| ids.drop_shared(&mut call_ids, &other.range));

        // What began earlier holds the call, and what runs on well past its end was not waited for.
        let is_within =
            |time: Interval| time.start >= life.start && time.end.saturating_sub(life.end) <= time.ns() / 4;
        // A start/end range has its thread to itself, unless the thread shows that it serves others meanwhile.
        let serves_others = |other: &RangeCall| match other.place.is_span {
            true => is_sibling(other),
            false => {
                other.range.start >= life.start && (other.range.task != 0 || !is_within(other.place.time))
            }
        };
        let has_its_thread = call.place.is_span
            && call.range.task == 0
            && !during.iter().any(|other| other.place.thread == call.place.thread && serves_others(other));
        let mut found = Activities::default();
        // A future that works for the call is open between its polls too.
        let mut lives: BTreeMap<u64, Activity> = BTreeMap::new();
        for on_thread in during.chunk_by(|a, b| a.place.thread == b.place.thread) {
            // The open ranges that make whatever is inside them the call's.
            let mut roots: Vec<(Interval, CallPartKind)> = Vec::new();
            if has_its_thread && on_thread[0].place.thread == call.place.thread {
                roots.push((Interval::ALWAYS, CallPartKind::Own));
                found.running.entry(call.place.thread).or_default().push(life);
            }
            for other in on_thread {
                let (time, is_span) = (other.place.time, other.place.is_span);
                while roots.pop_if(|(root, _)| root.end <= time.start).is_some() {}
                let is_inside = |&&(root, _): &&(Interval, _)| is_span || time.end <= root.end;
                let kind = match roots.last().filter(is_inside) {
                    _ if is_own(other) && is_span => continue,
                    _ if is_own(other) => CallPartKind::Own,
                    _ if !is_within(time) => continue,
                    Some((_, CallPartKind::Own)) => CallPartKind::Inner,
                    Some(_) => CallPartKind::Linked,
                    None if !call_ids.is_empty()
                        && !is_sibling(other)
                        && ids.carries(&other.range, &call_ids) =>
                    {
                        CallPartKind::Linked
                    }
                    None => continue,
                };
                if !is_span && (roots.is_empty() || kind == CallPartKind::Own) {
                    roots.push((time, kind));
                    found.running.entry(other.place.thread).or_default().push(time);
                }
                let activity = Activity {
                    time,
                    layer: if is_span { Layer::Open } else { Layer::Thread },
                    kind,
                    label: (kind != CallPartKind::Own).then_some(other.range.label),
                    event: Event::Range(other.place),
                };
                found.all.push(activity);
                if other.range.task != 0 && kind != CallPartKind::Own {
                    let life =
                        lives.entry(other.range.task).or_insert(Activity { layer: Layer::Open, ..activity });
                    life.time = life.time.hull(time);
                }
            }
        }
        found.all.extend(lives.into_values());
        found.running.values_mut().for_each(|times| *times = Interval::union(std::mem::take(times)));
        self.add_gpu_work(call, &mut found)?;
        Some(found)
    }

    /// The ranges of the threads that may have worked for a call, thread by thread and in order.
    fn ranges_during(&mut self, call: &RangeCall, has_ids: bool) -> Option<Vec<RangeCall>> {
        let (threads, mut all) = (&self.capture.threads, Vec::new());
        for (id, thread) in enumerate(threads) {
            let may_work = id == call.place.thread || has_ids || call.range.task != 0;
            if may_work && thread.process == threads[call.place.thread].process {
                let first = all.len();
                for (list, is_span) in [(&thread.ranges, false), (&thread.spans, true)] {
                    all.extend(
                        self.read(list, call)?.iter().map(|it: Range| RangeCall::new(id, is_span, it)),
                    );
                }
                all[first..].sort_by_key(|it: &RangeCall| it.range.start);
            }
        }
        Some(all)
    }

    fn add_gpu_work(&mut self, call: &RangeCall, found: &mut Activities) -> Option<()> {
        let Self { capture, launches, .. } = *self;
        let (process, life) = (capture.threads[call.place.thread].process, call.range.interval());
        let mut in_cuda = Vec::new();
        for (&thread, running) in &found.running {
            let calls = self.read(&capture.threads[thread].calls, call)?;
            in_cuda.extend(calls.iter().map(|it| it.interval()).filter(|it| holds(running, it.start)));
        }
        let (in_cuda, mut others) = (Interval::union(in_cuda), Vec::new());
        for (device, launches) in enumerate(launches.by_device()) {
            for launch in self.read(launches, call)?.iter().filter(|it| it.work.process == process) {
                let time = launch.work.interval();
                let submitter = launch.call.and_then(|it| found.running.get(&it.thread));
                if !submitter.is_some_and(|running| holds(running, launch.submitted())) {
                    others.push(time.intersection(life));
                    continue;
                }
                let event = Event::Work(device, launch);
                let work = Activity { time, layer: Layer::Gpu, kind: CallPartKind::Gpu, label: None, event };
                found.all.push(work);
                let later = &in_cuda[in_cuda.partition_point(|wait| wait.end <= time.start)..];
                for wait in later.iter().take_while(|wait| wait.start < time.end) {
                    self.rows_left = self.rows_left.checked_sub(1)?;
                    found.all.push(Activity {
                        time: wait.intersection(time),
                        layer: Layer::AwaitedGpu,
                        ..work
                    });
                }
            }
        }
        found.meanwhile_gpu_ns = sum(Interval::union(others).into_iter().map(Interval::ns));
        Some(())
    }

    /// The rows during a call. They are counted before most of them are unpacked.
    fn read<T: Row>(&mut self, list: &List<T>, call: &RangeCall) -> Option<List<T>> {
        let rows = list.within(call.range.interval(), |row| row);
        self.rows_left = self.rows_left.checked_sub(rows.len())?;
        Some(rows)
    }
}

/// Whether any of these intervals, which are in order and disjoint, holds an instant.
fn holds(times: &[Interval], instant: u64) -> bool {
    times.get(times.partition_point(|time| time.end <= instant)).is_some_and(|time| time.contains(instant))
}
