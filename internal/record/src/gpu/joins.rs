//! Makes one event of records that share a correlation id, in whatever order CUPTI delivers them.
//!
//! The record of a CUDA event or of a host function lacks the times of its call. The two are nearly always
//! side by side in one buffer, so only the newest of each sort are kept.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use nvtx_journal::{Event, EventKind, Track, Value};

use super::calls;

/// How many of each sort wait for the rest of their event.
const MOST_WAITING: usize = 1 << 14;

/// A host function that was queued in a stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct Callback {
    pub(super) correlation: u32,
    pub(super) stream: Option<u32>,
    pub(super) name: &'static [u8],
    /// A record will say when it ran.
    pub(super) awaits_run: bool,
}

/// An event but for the times of its call.
#[derive(Debug)]
enum Part {
    /// The arguments of an [`EventKind::EventRecord`].
    EventRecord([Option<u64>; 4]),
    Callback {
        stream: Option<u32>,
        name: &'static [u8],
        ran: Option<Range<u64>>,
    },
}

/// Every map is by correlation id.
#[derive(Debug, Default)]
pub(super) struct Joins {
    /// The times of the calls that a part may yet come for.
    calls: BTreeMap<u32, Range<u64>>,
    awaiting_call: BTreeMap<u32, Vec<Part>>,
    awaiting_run: BTreeMap<u32, Callback>,
    ready: Vec<Event<'static>>,
    without_call: usize,
}

impl Joins {
    pub(super) fn add_call(&mut self, correlation: u32, name: &[u8], time: Range<u64>) {
        for part in self.awaiting_call.remove(&correlation).into_iter().flatten() {
            self.ready.push(part.into_event(correlation, &time));
        }
        let stem = calls::stem(name);
        if stem.starts_with(b"EventRecord") || stem == b"GraphLaunch" || calls::queues_host_function(name) {
            self.calls.insert(correlation, time);
            take_surplus(&mut self.calls, correlation);
        }
    }

    /// `ids` are the arguments of an [`EventKind::EventRecord`].
    pub(super) fn add_event_record(&mut self, correlation: u32, ids: [Option<u64>; 4]) {
        self.add_part(correlation, Part::EventRecord(ids));
    }

    pub(super) fn add_callback(&mut self, callback: Callback) {
        if !callback.awaits_run {
            return self.complete_callback(callback, None);
        }
        self.awaiting_run.insert(callback.correlation, callback);
        if let Some(oldest) = take_surplus(&mut self.awaiting_run, callback.correlation) {
            self.complete_callback(oldest, None);
        }
    }

    pub(super) fn add_callback_run(&mut self, correlation: u32, ran: Range<u64>) {
        if let Some(callback) = self.awaiting_run.remove(&correlation) {
            self.complete_callback(callback, Some(ran));
        }
    }

    /// A graph's host node ran. Its call is the graph's launch.
    pub(super) fn add_host_node(&mut self, correlation: u32, stream: u32, ran: Range<u64>) {
        self.add_part(correlation, Part::Callback { stream: Some(stream), name: &[], ran: Some(ran) });
    }

    /// The events that have become whole since the last call.
    pub(super) fn take_ready(&mut self) -> impl Iterator<Item = Event<'static>> {
        self.ready.drain(..)
    }

    /// Stops waiting for functions to run. Returns how many events were lost because their call never came.
    pub(super) fn finish(&mut self) -> usize {
        for callback in mem::take(&mut self.awaiting_run).into_values() {
            self.complete_callback(callback, None);
        }
        mem::take(&mut self.without_call) + mem::take(&mut self.awaiting_call).into_values().flatten().count()
    }

    fn complete_callback(
        &mut self,
        Callback { correlation, stream, name, .. }: Callback,
        ran: Option<Range<u64>>,
    ) {
        self.add_part(correlation, Part::Callback { stream, name, ran });
    }

    fn add_part(&mut self, correlation: u32, part: Part) {
        if let Some(call) = self.calls.get(&correlation) {
            return self.ready.push(part.into_event(correlation, call));
        }
        self.awaiting_call.entry(correlation).or_default().push(part);
        self.without_call +=
            take_surplus(&mut self.awaiting_call, correlation).map_or(0, |parts| parts.len());
    }
}

/// Removes the oldest entry of a map that has too many. Ids wrap, so one far above `newest` is old.
fn take_surplus<T>(map: &mut BTreeMap<u32, T>, newest: u32) -> Option<T> {
    if map.len() <= MOST_WAITING {
        return None;
    }
    let opposite = newest.wrapping_add(1 << 31);
    let oldest = *map.range(opposite..).chain(map.iter()).next()?.0;
    map.remove(&oldest)
}

impl Part {
    fn into_event(self, correlation: u32, call: &Range<u64>) -> Event<'static> {
        let (kind, name, arguments) = match self {
            Self::EventRecord(ids) => (EventKind::EventRecord, &b"Event Record"[..], ids),
            Self::Callback { stream, name, ran } => {
                let (from, until) = ran
                    .map(|ran| (ran.start.saturating_sub(call.start), ran.end.saturating_sub(call.start)))
                    .unzip();
                (EventKind::HostCallback, name, [stream.map(u64::from), from, until, None])
            }
        };
        let event = Event { correlation, ..Event::new(kind, Track::Process, call.start, call.end, name) };
        event.with_arguments(arguments.map(|argument| argument.map(Value::Unsigned)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: [Option<u64>; 4] = [Some(13), Some(2), Some(1), None];

    fn callback(correlation: u32) -> Callback {
        Callback { correlation, stream: Some(7), name: b"decode", awaits_run: true }
    }

    fn times(joins: &mut Joins) -> Vec<(u32, u64, u64)> {
        joins.take_ready().map(|event| (event.correlation, event.start, event.end)).collect()
    }

    #[test]
    fn an_event_record_gets_its_calls_times_whichever_comes_first() {
        let mut joins = Joins::default();
        joins.add_event_record(1, IDS);
        joins.add_call(1, b"cudaLaunchKernelExC", 10..11);
        joins.add_call(2, b"cuEventRecordWithFlags_ptsz", 20..21);
        joins.add_event_record(2, IDS);
        joins.add_event_record(3, IDS);
        assert_eq!((times(&mut joins), joins.finish()), (vec![(1, 10, 11), (2, 20, 21)], 1));
    }

    #[test]
    fn a_callback_has_its_run_if_that_is_reported_and_is_kept_if_not() {
        let mut joins = Joins::default();
        for correlation in [1, 2] {
            joins.add_callback(callback(correlation));
            joins.add_call(correlation, b"cudaLaunchHostFunc", 100..110);
        }
        joins.add_callback_run(2, 150..400);
        assert_eq!(joins.finish(), 0);
        let arguments: Vec<_> = joins.take_ready().map(|event| event.arguments[..3].to_vec()).collect();
        let [stream, from, until] = [7, 50, 300].map(|number| Some(Value::Unsigned(number)));
        assert_eq!(arguments, [[stream, from, until], [stream, None, None]]);
    }

    #[test]
    fn only_the_newest_calls_are_kept_even_when_ids_wrap() {
        let (mut joins, first) = (Joins::default(), u32::MAX - 20_000);
        (0..30_000).for_each(|index| joins.add_call(first.wrapping_add(index), b"cuEventRecord", 5..6));
        assert_eq!(joins.calls.len(), MOST_WAITING);
        [first, u32::MAX, 3].into_iter().for_each(|correlation| joins.add_event_record(correlation, IDS));
        assert_eq!((times(&mut joins), joins.finish()), (vec![(u32::MAX, 5, 6), (3, 5, 6)], 1));
    }
}
