//! What each synchronising call waited for, which a trace has if `enable_cuda_sync_events` was set.
//!
//! A wait names the call that recorded its event, and mostly that call's stream too. So each wait
//! also tells of an event record, and the correlation id of that call joins the two.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Event, EventKind, Interval, List, Name, Owner, Payload, ProcessId};

use super::event::JsonEvent;
use crate::builder::Builder;
use crate::calls::KeyedCalls;

/// The trace's name for each type of synchronisation, from the one that CUPTI numbers 1.
const TYPES: [&[u8]; 4] = [b"Event Sync", b"Stream Wait Event", b"Stream Sync", b"Context Sync"];

/// An event of the category `cuda_sync` or `cuda_event`. An id that does not apply is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SyncRecord {
    pub(super) time: Interval,
    pub(super) correlation: u32,
    pub(super) operator: u32,
    /// CUPTI's number for it. None if nothing waits, and an event is only recorded.
    sync_type: Option<u32>,
    stream: Option<u32>,
    event: Option<u32>,
    context: Option<u32>,
    /// The correlation id of the call that recorded the event.
    recorded_by: Option<u32>,
    /// The stream that it was recorded in.
    recorded_in: Option<u32>,
}

impl SyncRecord {
    pub(super) fn new(event: &JsonEvent<'_>, time: Interval) -> Self {
        let mut record = Self { time, ..Self::default() };
        for (key, value) in event.args.members() {
            let id = || value.int().and_then(|id| u32::try_from(id).ok()).filter(|&id| id != u32::MAX);
            match key.bytes() {
                b"correlation" => record.correlation = id().unwrap_or(0),
                b"External id" | b"external id" => record.operator = id().unwrap_or(0),
                b"stream" => record.stream = id(),
                b"context" => record.context = id(),
                b"wait_on_cuda_event_id" | b"event_id" => record.event = id(),
                b"wait_on_cuda_event_record_corr_id" => record.recorded_by = id(),
                b"wait_on_stream" => record.recorded_in = id(),
                _ => {}
            }
        }
        if event.category.bytes() == b"cuda_event" {
            return Self { recorded_by: Some(record.correlation), recorded_in: record.stream, ..record };
        }
        let sync_type = (1..).zip(TYPES).find(|&(_, name)| name == event.name.bytes());
        Self { sync_type: Some(sync_type.map_or(0, |(number, _)| number)), ..record }
    }

    fn arguments(&self, stream: Option<u32>) -> [Option<Payload>; 4] {
        [stream, self.event, self.context, self.recorded_by]
            .map(|id| id.map(|id| Payload::Unsigned(id.into())))
    }
}

/// Adds the waits and the event records to a capture that has its calls. `extent` is that of the rest of
/// the trace, and `process_of` says whose a record is.
pub(super) fn add(
    mut records: List<SyncRecord>,
    extent: Interval,
    builder: &mut Builder,
    mut process_of: impl FnMut(&SyncRecord, &mut Builder) -> ProcessId,
) {
    records.finish();
    let mut recorded = List::new();
    for record in &records {
        let process = process_of(&record, builder);
        if let (Some(correlation), Some(_)) = (record.recorded_by, record.recorded_in) {
            recorded.push(Recorded { process, correlation, record });
        }
        let Some(sync_type) = record.sync_type else { continue };
        if record.time.end < extent.start || extent.end < record.time.start {
            builder.count(crate::builder::OUT_OF_RANGE);
            continue;
        }
        let Interval { start, end } = record.time.intersection(extent);
        let name = Name::Text(builder.intern(EventKind::sync_name(sync_type.into())));
        let sync = Event::new(
            Interval::new(start - extent.start, end - extent.start),
            name,
            record.arguments(record.stream),
        );
        builder
            .track(process, Owner::Process)
            .push(EventKind::Sync, Event { correlation: record.correlation, ..sync });
    }
    recorded.finish();
    if !recorded.is_empty() {
        add_event_records(&recorded, builder);
    }
}

fn add_event_records(recorded: &List<Recorded>, builder: &mut Builder) {
    let calls = KeyedCalls::queueing(&builder.capture);
    let (mut calls, mut last) = (calls.finder(), None);
    for Recorded { process, correlation, record } in recorded {
        // Several calls may wait for one event.
        if last.replace((process, correlation)) != Some((process, correlation))
            && let Some(call) = calls.time(process, correlation, builder)
        {
            let event = Event::new(call, Name::default(), record.arguments(record.recorded_in));
            builder
                .track(process, Owner::Process)
                .push(EventKind::EventRecord, Event { correlation, ..event });
        }
    }
}

impl Row for SyncRecord {
    /// All of it, so that the order of the trace does not matter.
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }

    fn interval(&self) -> Interval {
        self.time
    }

    fn write(&self, out: &mut RowWriter) {
        out.interval(self.time);
        out.serial::<0>(self.correlation);
        out.serial::<1>(self.operator);
        for id in [self.sync_type, self.stream, self.event, self.context, self.recorded_by, self.recorded_in]
        {
            out.uint(id.map_or(0, |id| u64::from(id) + 1));
        }
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (time, correlation, operator) =
            (input.interval()?, input.serial::<0>()? as u32, input.serial::<1>()? as u32);
        let mut id = || Some(input.uint()?.checked_sub(1).map(|id| id as u32));
        let (sync_type, stream, event, context, recorded_by, recorded_in) =
            (id()?, id()?, id()?, id()?, id()?, id()?);
        Some(Self {
            time,
            correlation,
            operator,
            sync_type,
            stream,
            event,
            context,
            recorded_by,
            recorded_in,
        })
    }
}

/// A record that tells of an event record, by the call that made that.
#[derive(Clone, Copy, Debug)]
struct Recorded {
    process: ProcessId,
    correlation: u32,
    record: SyncRecord,
}

impl Row for Recorded {
    type Key = (ProcessId, u32);

    fn key(&self) -> Self::Key {
        (self.process, self.correlation)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.uint(self.correlation);
        self.record.write(out);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self {
            process: ProcessId(input.u32()?),
            correlation: input.u32()?,
            record: SyncRecord::read(input)?,
        })
    }
}
