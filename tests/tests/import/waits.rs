//! What imports say of grids, graph nodes, events, host callbacks and managed memory.

use nvtx_kit_tests::data;
use nvtx_report::{FindingKind, Report, import};
use nvtx_trace::{Capture, EventKind, Owner, Recorder};
use serde_json::{Value, json};

use crate::nsys::edited_file;
use crate::pytorch::TRAINING;
use crate::{assert_warns, bytes, open};

const CAUSES: &str = "nsys/causes.sqlite";

/// An event's start, end and correlation id, and then the arguments that its kind has.
type Row = Vec<Option<u64>>;

fn events(capture: &Capture, owner: Owner, kind: EventKind) -> Vec<Row> {
    let tracks = capture.tracks.iter().filter(|track| track.owner == owner).map(|track| &track.events);
    let lists = tracks.chain(capture.threads.iter().map(|thread| &thread.events));
    let rows = lists.flat_map(|events| events.of(kind)).map(|event| {
        let arguments = (0..kind.arguments().len()).map(|index| event.unsigned(index));
        [event.start, event.end, event.correlation.into()].map(Some).into_iter().chain(arguments).collect()
    });
    rows.collect()
}

/// A real export after `edit`, and SQLite's answers about it.
fn export(edit: &str) -> (Capture, impl Fn(&str) -> Vec<Row>) {
    let (folder, path) = edited_file(CAUSES, edit);
    let (capture, database) = (import::open(&path).unwrap(), rusqlite::Connection::open(path).unwrap());
    (capture, move |query| {
        let _kept_until_now = &folder;
        let mut query = database.prepare(query).unwrap();
        let columns = query.column_count();
        let rows = query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
        let rows: Vec<Row> = rows.unwrap().map(Result::unwrap).collect();
        assert!(!rows.is_empty());
        rows
    })
}

#[test]
fn an_export_gives_grids_graph_nodes_and_event_records() {
    let (capture, ask) = export("");
    assert_eq!((capture.recorder, capture.devices[0].multiprocessors), (Recorder::Nsight, 132));
    let kernels = capture.devices[0].work.iter().filter(|work| work.bytes == 0);
    let grids =
        kernels.map(|work| [work.blocks.into(), work.block_threads.into(), work.graph_node].map(Some));
    assert_eq!(
        ask("SELECT gridX * gridY * gridZ, blockX * blockY * blockZ, ifnull(graphNodeId, 0)
             FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY start"),
        grids.collect::<Vec<_>>()
    );
    assert_eq!(
        events(&capture, Owner::Process, EventKind::GraphNode),
        ask("SELECT start, start, 0, graphNodeId, originalGraphNodeId FROM CUDA_GRAPH_NODE_EVENTS")
    );
    assert_eq!(
        events(&capture, Owner::Process, EventKind::EventRecord),
        ask("SELECT start, end, correlationId, streamId, eventId, contextId, eventSyncId
             FROM CUPTI_ACTIVITY_KIND_CUDA_EVENT JOIN CUPTI_ACTIVITY_KIND_RUNTIME USING (correlationId)")
    );
}

#[test]
fn an_event_record_without_its_call_is_counted() {
    let (capture, _) = export("UPDATE CUPTI_ACTIVITY_KIND_CUDA_EVENT SET correlationId = 999999");
    assert!(events(&capture, Owner::Process, EventKind::EventRecord).is_empty());
    assert_warns(&capture, "because their call is missing: 1.");
}

/// The tables have the columns that Nsight Systems 2026.1 gives them.
#[test]
fn an_export_gives_host_callbacks_and_page_faults() {
    let (capture, _) = export(
        "INSERT INTO StringIds VALUES (9000, 'cudaLaunchHostFunc_v10000');
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId, returnValue)
             VALUES (1000, 1200, 0, 281494253732989, 7000, 9000, 0);
         CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE_AND_HOST_LAUNCH AS
             SELECT 1500 AS start, 4000 AS end, 14 AS streamId, 7000 AS correlationId, 281494253731840 AS globalPid;
         CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS AS
             SELECT 50 AS start, 80 AS end, 281494253731840 AS globalPid, 0 AS deviceId, 6 AS numberOfPageFaults;
         CREATE TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS AS SELECT 90 AS start, 281494253731840 AS globalPid",
    );
    assert_eq!(
        events(&capture, Owner::Process, EventKind::HostCallback),
        [[1000, 1200, 7000, 14, 500, 3000].map(Some)]
    );
    assert_eq!(events(&capture, Owner::Device(0), EventKind::PageFault), [[50, 80, 0, 6].map(Some)]);
    assert_eq!(events(&capture, Owner::Process, EventKind::PageFault), [[90, 90, 0, 1].map(Some)]);
}

#[test]
fn page_migrations_are_copies_that_lack_no_call() {
    let report = Report::load(data("promises/inputs/unified_memory.sqlite")).unwrap();
    let migrations = events(report.capture(), Owner::Device(0), EventKind::Migration);
    assert_eq!(
        (migrations.len(), &migrations[0][..]),
        (20, &[1_020_000, 1_030_000, 0, 65536, 1, 0].map(Some)[..])
    );
    assert_eq!(report.copies().iter().map(|row| row.count).sum::<u64>(), 20);
    let [warning] = report.warnings() else { panic!("{:?}", report.warnings()) };
    assert!(warning.contains("migrat"), "{warning}");
    assert!(report.findings().iter().all(|found| found.kind != FindingKind::MissingCalls));
}

#[test]
fn a_pytorch_trace_gives_grids() {
    let (capture, trace) = (open(TRAINING), serde_json::from_slice::<Value>(&bytes(TRAINING)).unwrap());
    assert_eq!((capture.recorder, capture.devices[0].multiprocessors), (Recorder::PyTorch, 132));
    for kernel in trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "kernel") {
        let volume =
            |key| kernel["args"][key].as_array().unwrap().iter().filter_map(Value::as_u64).product::<u64>();
        let work = capture.devices[0]
            .work
            .iter()
            .find(|work| kernel["args"]["correlation"] == work.correlation)
            .unwrap();
        assert_eq!([work.blocks, work.block_threads].map(u64::from), ["grid", "block"].map(volume));
    }
}

#[test]
fn pytorchs_waits_are_joined_to_the_calls_that_recorded_their_events() {
    let event = |category, name, ts: u64, args| json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": 100 + ts, "dur": 2, "args": args});
    let call = |name, ts| event("cuda_runtime", name, ts, json!({"correlation": ts + 1}));
    let wait = |name, ts, stream: i64, (recorded_in, recorded_by): (i64, i64)| {
        let args = json!({"correlation": ts + 1, "stream": stream, "context": 1, "wait_on_cuda_event_id": 9,
            "wait_on_stream": recorded_in, "wait_on_cuda_event_record_corr_id": recorded_by});
        event("cuda_sync", name, ts, args)
    };
    let trace = json!([
        call("cudaEventRecord", 0),
        wait("Stream Wait Event", 10, 24, (20, 1)),
        wait("Event Sync", 20, -1, (20, 1)),
        call("cudaEventRecordWithFlags", 30),
        event(
            "cuda_event",
            "cudaEvent",
            35,
            json!({"correlation": 31, "stream": 28, "context": 1, "event_id": 9})
        ),
        wait("Event Sync", 40, -1, (-1, 31)),
        call("cudaEventSynchronize", 40),
    ]);
    let capture = import::read(trace.to_string().as_bytes()).unwrap();
    assert_eq!(
        events(&capture, Owner::Process, EventKind::EventRecord),
        [[0, 2000, 1, 20, 9, 1, 1], [30_000, 32_000, 31, 28, 9, 1, 31]].map(|row| row.map(Some))
    );
    let syncs = capture.tracks[0].events.of(EventKind::Sync).iter();
    assert_eq!(
        syncs
            .map(|sync| (capture.name(sync.name), sync.correlation, sync.unsigned(0), sync.unsigned(3)))
            .collect::<Vec<_>>(),
        [
            ("Stream Wait Event", 11, Some(24), Some(1)),
            ("Event Synchronize", 21, None, Some(1)),
            ("Event Synchronize", 41, None, Some(31)),
        ]
    );
    assert_eq!(capture.warnings, []);
}
