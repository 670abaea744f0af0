//! What waits for what: synchronisation, CUDA events, host callbacks, graph nodes and page faults.

use nvtx_trace::{Error, Event, EventKind, Name, Owner, Payload};

use super::export::{Export, GlobalId};
use crate::calls::{CallFinder, KeyedCalls};
use crate::sqlite::{Database, Value};

const EVENT_RECORDS: &str = "CUPTI_ACTIVITY_KIND_CUDA_EVENT";
const HOST_CALLBACKS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE_AND_HOST_LAUNCH";

/// The calls must have been read.
pub(super) fn read(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    read_syncs(database, export)?;
    if database.has(EVENT_RECORDS) || database.has(HOST_CALLBACKS) {
        let calls = KeyedCalls::queueing(&export.builder.capture);
        read_event_records(database, export, &mut calls.finder())?;
        read_host_callbacks(database, export, &mut calls.finder())?;
    }
    read_graph_nodes(database, export)?;
    read_page_faults(database, export)
}

/// CUPTI sets every bit of an id that does not apply.
fn id_argument(id: Value<'_>) -> Option<Payload> {
    id.int().filter(|&id| id != -1 && id != i64::from(u32::MAX)).map(|id| Payload::Unsigned(id as u64))
}

/// What each synchronising call waited for.
fn read_syncs(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    const STREAM_WAIT_EVENT: u64 = 2;
    const STREAM_SYNCHRONIZE: u64 = 3;
    #[rustfmt::skip]
    let columns = ["start", "end", "globalPid", "correlationId", "syncType", "streamId", "eventId", "contextId", "eventSyncId"];
    database.scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", columns, |row| {
        let [start, end, process, correlation, sync_type, ids @ ..] = row;
        let Some(time) = export.interval(start.int(), end.int()) else { return };
        let [stream, event, context, event_sync] = ids.map(id_argument);
        // Exports from 2025 give `cudaStreamSynchronize` the type of `cudaStreamWaitEvent`, with no event.
        let sync_type = match sync_type.id() {
            STREAM_WAIT_EVENT if event.is_none() => STREAM_SYNCHRONIZE,
            other => other,
        };
        let name = Name::Text(export.builder.intern(EventKind::sync_name(sync_type)));
        let sync = Event::new(time, name, [stream, event, context, event.and(event_sync)]);
        let (process, correlation) = (export.process(GlobalId(process.id())), correlation.id() as u32);
        export.builder.track(process, Owner::Process).push(EventKind::Sync, Event { correlation, ..sync });
    })
}

fn read_event_records(
    database: &Database<'_>,
    export: &mut Export,
    calls: &mut CallFinder,
) -> Result<(), Error> {
    let columns = ["globalPid", "correlationId", "streamId", "eventId", "contextId", "eventSyncId"];
    database.scan(EVENT_RECORDS, columns, |[process, correlation, ids @ ..]| {
        let (process, correlation) = (export.process(GlobalId(process.id())), correlation.id() as u32);
        let Some(call) = calls.time(process, correlation, &mut export.builder) else { return };
        let record = Event { correlation, ..Event::new(call, Name::default(), ids.map(id_argument)) };
        export.builder.track(process, Owner::Process).push(EventKind::EventRecord, record);
    })
}

fn read_host_callbacks(
    database: &Database<'_>,
    export: &mut Export,
    calls: &mut CallFinder,
) -> Result<(), Error> {
    let columns = ["start", "end", "globalPid", "correlationId", "streamId"];
    database.scan(HOST_CALLBACKS, columns, |[start, end, process, correlation, stream]| {
        let Some(ran) = export.interval(start.int(), end.int()) else { return };
        let (process, correlation) = (export.process(GlobalId(process.id())), correlation.id() as u32);
        let Some(call) = calls.time(process, correlation, &mut export.builder) else { return };
        let [from, until] =
            [ran.start, ran.end].map(|time| Some(Payload::Unsigned(time.saturating_sub(call.start))));
        let callback =
            Event { correlation, ..Event::new(call, Name::default(), [id_argument(stream), from, until]) };
        export.builder.track(process, Owner::Process).push(EventKind::HostCallback, callback);
    })
}

/// A clone has two rows: one when it is made, and one that names its original.
fn read_graph_nodes(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let columns = ["start", "globalTid", "graphNodeId", "originalGraphNodeId"];
    database.scan("CUDA_GRAPH_NODE_EVENTS", columns, |[start, thread, nodes @ ..]| {
        let Some(time) = export.interval(start.int(), start.int()) else { return };
        let node = Event::new(time, Name::default(), nodes.map(id_argument));
        export.thread(GlobalId(thread.id())).events.push(EventKind::GraphNode, node);
    })
}

fn read_page_faults(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let mut add = |start: Value<'_>, end: Value<'_>, process: Value<'_>, owner, faults| {
        let Some(time) = export.interval(start.int(), end.int()) else { return };
        let fault = Event::new(time, Name::default(), [Some(Payload::Unsigned(faults))]);
        let process = export.process(GlobalId(process.id()));
        export.builder.track(process, owner).push(EventKind::PageFault, fault);
    };
    let columns = ["start", "end", "globalPid", "deviceId", "numberOfPageFaults"];
    database.scan("CUDA_UM_GPU_PAGE_FAULT_EVENTS", columns, |[start, end, process, device, faults]| {
        add(start, end, process, Owner::Device(device.id() as u32), faults.id().max(1));
    })?;
    database.scan("CUDA_UM_CPU_PAGE_FAULT_EVENTS", ["start", "globalPid"], |[start, process]| {
        add(start, start, process, Owner::Process, 1);
    })
}
