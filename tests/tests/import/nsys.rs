//! Nsight Systems exports. The fixtures are real ones, of programs in `tests/programs`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use nvtx_kit_tests::{root, tools};
use nvtx_report::{Report, import};
use nvtx_trace::{Capture, Direction, EventKind, Owner, Payload, ResourceKind, Warning, WorkKind};
use tempfile::TempDir;

use crate::{assert_warns, busy_and_idle, bytes, open, ranges};

const TWO_PROCESSES: &str = "nsys/two-processes.sqlite.gz";

/// A copy of a fixture on which `sql` has been run.
pub(crate) fn edited_file(fixture: &str, sql: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a name?with#odd%characters");
    fs::write(&path, bytes(fixture)).unwrap();
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch(&format!("PRAGMA foreign_keys = 0; {sql}"))
        .unwrap();
    (folder, path)
}

fn edited(fixture: &str, sql: &str) -> Capture {
    import::open(&edited_file(fixture, sql).1).unwrap()
}

/// What `every_event.c` does, as far as every release records it.
fn check_every_event(capture: &Capture) {
    let text = |id| &capture.strings[id];
    let [main, worker] = &capture.threads[..] else { panic!("{:#?}", capture.threads) };
    assert_eq!(text(worker.name), "a worker with a long name");
    assert_eq!(text(capture.processes[0].name), "every_event");
    assert_eq!(capture.processes[0].rank, Some(3));

    let [outer, read, open] = main.ranges.iter().collect::<Vec<_>>()[..] else { panic!("{main:#?}") };
    let label = capture.labels[read.label];
    assert_eq!(text(capture.labels[outer.label].name), "outer λ");
    assert_eq!([label.domain, label.name, label.category].map(text), ["io", "read", "disk"]);
    assert_eq!((label.color, read.payload), (0xff33_6699, Some(Payload::Unsigned(4096))));
    assert!(outer.start < read.start && read.end < outer.end && !outer.cut_short);

    let [request, unended] = main.spans.iter().collect::<Vec<_>>()[..] else { panic!("{main:#?}") };
    let work = worker.ranges.iter().next().unwrap();
    assert!(work.start < request.end && request.end < work.end, "it ends on the other thread");

    let marks: Vec<_> = main.events.marks().collect();
    let last = marks.last().unwrap().time;
    for range in [open, unended] {
        assert!(
            range.cut_short && outer.end < range.start && range.start < last && last <= range.end,
            "{range:?}"
        );
    }
    assert_eq!(open.end, unended.end);
    assert!(capture.warnings.contains(&Warning::OpenRanges { count: 2 }));
    let warnings = Report::new(capture.clone()).warnings().to_vec();
    let of_open_ranges = |warning: &&String| warning.contains("still open") || warning.contains("cut short");
    assert_eq!(warnings.iter().filter(of_open_ranges).count(), 1, "{warnings:?}");

    assert_eq!(text(capture.labels[marks[0].label].category), "3", "names are the domain's own");
    let payloads: Vec<_> = marks[1..7].iter().map(|mark| mark.payload.unwrap()).collect();
    use Payload::{Float, Signed, Unsigned};
    let expected =
        [Unsigned(u64::MAX), Signed(-5), Float(2.5), Unsigned(u32::MAX.into()), Signed(-6), Float(0.25)];
    assert_eq!(payloads, expected);
}

fn check_counters(capture: &Capture) {
    let counters = capture.counters().map(|(track, label)| {
        let values = track.events.counter_values().map(|value| value.1).collect();
        (&capture.strings[capture.labels[label].name], values)
    });
    let expected: [(&str, Vec<f64>); 4] = [
        ("queue depth", vec![-1.0, -2.0, -3.0]),
        ("loss", vec![0.25, 0.5, 0.75]),
        ("rows", vec![7.0]),
        ("fill", vec![0.5]),
    ];
    assert_eq!(counters.collect::<Vec<_>>(), expected);
    assert_warns(capture, "Counter values that the export lost");
}

#[test]
fn every_release_since_2023_gives_the_same_events() {
    // The last was exported with `--ts-normalize`, so its times count from 1970.
    for release in ["2023.1", "2024.1", "2025.3", "2026.1"] {
        println!("{release}");
        let capture = open(&format!("nsys/every-event-{release}.sqlite.gz"));
        check_every_event(&capture);
        assert!(capture.threads[0].ranges.iter().next().unwrap().start < 1_000_000_000);
        assert_eq!(&capture.strings[capture.processes[0].host], "node");
        if release >= "2025" {
            check_counters(&capture);
        }
    }
}

#[test]
fn a_report_is_read_through_nsys_and_left_as_it_was() {
    let (Some(nsys), Some(headers)) = (tools::program("nsys"), tools::installed("nvidia-nvtx-13.5.76"))
    else {
        return;
    };
    let folder = TempDir::new().unwrap();
    let run = |command: &mut Command| {
        let output = command.current_dir(folder.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let source = root().join("tests/programs/every_event.c");
    let include = headers.join("nvidia/cu13/include");
    run(Command::new("cc").arg(source).arg("-I").arg(include).args([
        "-pthread",
        "-ldl",
        "-o",
        "every_event",
    ]));
    let options =
        ["profile", "--trace=nvtx", "--sample=none", "--cpuctxsw=none", "--output=made", "./every_event"];
    run(Command::new(&nsys).args(options).env("RANK", "3").env("NVTX_KIT_SECRET", "hunter2"));
    let report = folder.path().join("renamed");
    fs::rename(folder.path().join("made.nsys-rep"), &report).unwrap();
    let before = fs::read(&report).unwrap();
    fs::write(folder.path().join("cut"), &before[..before.len() / 2]).unwrap();

    // The importer finds nsys through the environment, which only a new process can safely be given.
    for (test, program) in [("with_nsys", nsys), ("without_nsys", "/nowhere/nsys".into())] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", "--exact", &format!("nsys::{test}")]);
        run(child.env("NVTX_KIT_NSYS", program).env("NVTX_KIT_TEST_FOLDER", folder.path()));
    }
    assert_eq!(fs::read(&report).unwrap(), before);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3, "nothing is written beside the input");
}

#[test]
#[ignore = "a step of a_report_is_read_through_nsys_and_left_as_it_was"]
fn with_nsys() {
    let Some(folder) = std::env::var_os("NVTX_KIT_TEST_FOLDER").map(PathBuf::from) else { return };
    let capture = import::open(folder.join("renamed")).unwrap();
    check_every_event(&capture);
    check_counters(&capture);
    let Some(Payload::Fields(fields)) = capture.threads[0].events.marks().nth(7).unwrap().payload else {
        panic!("{capture:#?}")
    };
    assert_eq!(&capture.strings[fields], r#"{"rows":7,"fill":0.5}"#);
    assert!(capture.strings.iter().all(|text| !text.contains("hunter2")));
    let error = import::open(folder.join("cut")).unwrap_err().to_string();
    assert!(error.contains("could not export this report") && error.contains("truncated"), "{error}");
}

#[test]
#[ignore = "a step of a_report_is_read_through_nsys_and_left_as_it_was"]
fn without_nsys() {
    let Some(folder) = std::env::var_os("NVTX_KIT_TEST_FOLDER").map(PathBuf::from) else { return };
    let error = import::open(folder.join("renamed")).unwrap_err();
    assert_eq!(error.kind(), nvtx_report::ErrorKind::Tool);
    assert!(error.to_string().contains("needs `nsys`"), "{error}");
}

#[test]
fn two_processes_share_one_device() {
    let capture = open(TWO_PROCESSES);
    let [device] = &capture.devices[..] else { panic!("{:#?}", capture.devices) };
    assert_eq!(busy_and_idle(device), (99_872, 4_127_687));
    assert_eq!(&capture.strings[device.name], "NVIDIA H100 80GB HBM3");
    assert_eq!(&capture.strings[device.uuid], "01234567-89ab-cdef-0123-456789abcdef");
    assert_eq!(capture.warnings, []);

    let streams = capture.resources.iter().filter(|resource| resource.kind == ResourceKind::Stream);
    assert_eq!(streams.clone().count(), 2);
    for stream in streams {
        let steps = ranges(&capture, &capture.strings[stream.name]).len();
        assert_eq!(steps, if &capture.strings[stream.name] == "left" { 8 } else { 5 });
        let own = device
            .work
            .iter()
            .filter(|work| work.process == stream.process && u64::from(work.stream) == stream.id);
        let count = |kind| own.clone().filter(|work| work.kind == kind).count();
        let upload = WorkKind::Copy { direction: Direction::HostToDevice, pageable: false };
        let download = WorkKind::Copy { direction: Direction::DeviceToHost, pageable: true };
        assert_eq!(
            [WorkKind::Memset, upload, WorkKind::Kernel, download].map(count),
            [steps, steps, 4 * steps, steps]
        );
    }
    let named =
        |name: &str| capture.resources.iter().find(|resource| capture.strings[resource.name] == *name);
    assert_eq!(named("shared gpu").unwrap().kind, ResourceKind::Device);
}

#[test]
fn the_wall_clock_and_the_uuid_are_found_wherever_the_export_has_them() {
    assert_eq!(open(TWO_PROCESSES).start_unix_ns, 1_798_194_250_321_763_706);
    let shifted = edited("nsys/every-event-2026.1.sqlite.gz", "DROP TABLE TARGET_INFO_SESSION_START_TIME");
    assert_eq!(shifted.start_unix_ns, 1_798_194_109_656_660_401);

    let uuid = "UPDATE TARGET_INFO_CUDA_DEVICE SET uuid = 'GPU-0A234567-89ab-cdef-0123-456789abcdef'";
    let capture = edited("nsys/causes.sqlite", &format!("DROP TABLE TARGET_INFO_GPU; {uuid}"));
    assert_eq!(&capture.strings[capture.devices[0].uuid], "0a234567-89ab-cdef-0123-456789abcdef");
}

#[test]
fn ordinal_zero_may_be_a_different_gpu_in_each_process() {
    let capture = edited(
        TWO_PROCESSES,
        "INSERT INTO TARGET_INFO_GPU (vmId, id, name, cuDevice) VALUES (0, 5, 'second', 1);
         UPDATE TARGET_INFO_CUDA_DEVICE SET gpuId = 5 WHERE pid = 3341",
    );
    let found: Vec<_> = capture.devices.iter().map(|device| (device.ordinal, device.work.len())).collect();
    assert_eq!(found, [(0, 8 * 7), (5, 5 * 7)]);
    assert_eq!(&capture.strings[capture.devices[1].name], "second");
}

/// SQLite joins each record to its call, whose name says what kind of wait it is.
#[test]
fn synchronisation_records_are_events_of_their_process() {
    const QUERY: &str = "
        SELECT s.globalPid >> 24 & 0xffffff AS pid, s.start, s.end, s.correlationId,
               CASE name.value WHEN 'cudaStreamSynchronize_v3020' THEN 'Stream Synchronize'
                               WHEN 'cudaStreamWaitEvent_v3020' THEN 'Stream Wait Event' END,
               streamId, nullif(eventId, 0xffffffff), contextId, nullif(eventSyncId, 0xffffffff)
        FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION s
        JOIN CUPTI_ACTIVITY_KIND_RUNTIME call
            ON call.correlationId = s.correlationId AND call.globalTid >> 24 = s.globalPid >> 24
        JOIN StringIds name ON name.id = call.nameId
        ORDER BY pid, s.start";
    for (fixture, count) in
        [("nsys/causes.sqlite", 18), (TWO_PROCESSES, 13), ("nsys/whole-graph.sqlite.gz", 3)]
    {
        let (_folder, path) = edited_file(fixture, "");
        let database = rusqlite::Connection::open(&path).unwrap();
        let mut query = database.prepare(QUERY).unwrap();
        let rows = query.query_map([], |row| {
            let ids =
                [5, 6, 7, 8].map(|column| row.get_unwrap::<_, Option<u64>>(column).map(Payload::Unsigned));
            Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, ids.to_vec()))
        });
        let expected: Vec<(u32, u64, u64, u32, String, _)> = rows.unwrap().map(Result::unwrap).collect();

        let capture = import::open(path).unwrap();
        let mut found = Vec::new();
        for track in capture.tracks.iter().filter(|track| track.owner == Owner::Process) {
            for sync in track.events.of(EventKind::Sync) {
                let (pid, name) = (capture.processes[track.process].pid, capture.name(sync.name).to_owned());
                found.push((pid, sync.start, sync.end, sync.correlation, name, sync.arguments[..4].to_vec()));
            }
        }
        found.sort_by_key(|sync| sync.0);
        assert_eq!((found.len(), found), (count, expected), "{fixture}");
    }
}

#[test]
fn a_graph_traced_as_a_whole_is_work() {
    let capture = open("nsys/whole-graph.sqlite.gz");
    let graphs = capture.devices[0].work.iter().filter(|work| &capture.strings[work.name] == "CUDA graph 1");
    assert_eq!(graphs.count(), 3);
    assert_warns(&capture, "--cuda-graph-trace=node");
}

#[test]
fn any_table_may_be_absent() {
    let (_folder, path) = edited_file(TWO_PROCESSES, "");
    let database = rusqlite::Connection::open(path).unwrap();
    let query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'ENUM%'";
    let mut tables = database.prepare(query).unwrap();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let capture = edited(TWO_PROCESSES, &format!("DROP TABLE {table}"));
        let lost = match table.strip_prefix("CUPTI_ACTIVITY_KIND_") {
            Some("KERNEL") => 4 * 13,
            Some("MEMCPY") => 2 * 13,
            Some("MEMSET") => 13,
            _ => 0,
        };
        assert_eq!(capture.devices[0].work.len(), 7 * 13 - lost, "without {table}");
    }
}

#[test]
fn the_columns_and_tables_of_2023_are_enough() {
    let old = edited(
        TWO_PROCESSES,
        "DROP TABLE TARGET_INFO_CUDA_DEVICE;
         ALTER TABLE META_DATA_EXPORT RENAME TO EXPORT_META_DATA;
         CREATE TABLE fewer AS SELECT start, end, eventType, text, globalTid FROM NVTX_EVENTS;
         DROP TABLE NVTX_EVENTS;
         ALTER TABLE fewer RENAME TO NVTX_EVENTS",
    );
    assert!(old == open(TWO_PROCESSES));
}

#[test]
fn zero_and_inverted_timestamps_are_dropped_and_counted() {
    let capture = edited(
        TWO_PROCESSES,
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = 0 WHERE rowid = 1;
         UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = 0, end = 0 WHERE rowid = 2;
         UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET end = start - 1 WHERE rowid = 1;
         UPDATE CUPTI_ACTIVITY_KIND_MEMSET SET end = 9223372036854775807 WHERE rowid = 1;
         UPDATE CUPTI_ACTIVITY_KIND_MEMSET SET end = 1 << 55 WHERE rowid = 2;
         UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET end = 0 WHERE rowid = 1;
         UPDATE NVTX_EVENTS SET start = -5 WHERE rowid = 1",
    );
    assert_eq!(capture.devices[0].work.len(), 7 * 13 - 5);
    assert_warns(&capture, "timestamp is zero or missing: 3.");
    assert_warns(&capture, "end before they start: 1.");
    assert_warns(&capture, "out of range: 2.");
    assert_warns(&capture, "began before the session, and are counted from its start: 1.");
}

#[test]
fn losses_that_nsight_reports_are_passed_on() {
    let loss = "Not all CUDA events might have been collected.";
    let capture =
        edited(TWO_PROCESSES, &format!("INSERT INTO DIAGNOSTIC_EVENT VALUES (1, 1, 1, 2, '{loss}', 0)"));
    assert_eq!(capture.warnings, [format!("Nsight Systems said: {loss}").into()]);
}

#[test]
fn under_cargo_run_the_build_is_out_of_the_way_and_the_program_has_its_name() {
    let session = |helper: &str, messages: &str| {
        let sql = format!(
            "UPDATE PROCESSES SET name = 'cargo';
             INSERT INTO PROCESSES (globalPid, pid, name) VALUES (77 << 24, 77, '{helper}');
             INSERT INTO DIAGNOSTIC_EVENT VALUES (1, 1, 1, 2, 'Not all NVTX events might have been collected.', 77 << 24);
             INSERT INTO StringIds VALUES (999999, '{messages}');
             DROP TABLE IF EXISTS ProcessStreams;
             CREATE TABLE ProcessStreams AS SELECT 999999 AS contentId"
        );
        let capture = edited("nsys/causes.sqlite", &sql);
        (capture.strings[capture.processes[0].name].to_owned(), capture.warnings.len())
    };
    let messages = "Running `rustc app.rs`\n Finished `dev` profile\n Running `target/debug/app --steps 3`\n";
    assert_eq!(session("rust-lld", messages), ("app".to_owned(), 0));
    assert_eq!(session("worker", ""), (String::new(), 1));
}

#[test]
fn a_view_is_never_run() {
    let endless = "DROP TABLE NVTX_EVENTS; CREATE VIEW NVTX_EVENTS AS
        WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT start FROM n";
    let error = import::open(edited_file(TWO_PROCESSES, endless).1).unwrap_err();
    assert!(error.to_string().contains("NVTX_EVENTS is a view"), "{error}");
}

#[test]
fn an_export_is_opened_read_only() {
    let (folder, path) = edited_file(TWO_PROCESSES, "PRAGMA journal_mode = WAL");
    let before = (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    assert_eq!(import::open(&path).unwrap().processes.len(), 2);
    assert!((fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap()) == before);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn changes_that_wait_in_a_log_are_not_passed_over() {
    let (_folder, path) = edited_file(TWO_PROCESSES, "PRAGMA journal_mode = WAL");
    let writer = rusqlite::Connection::open(&path).unwrap();
    writer.execute("DELETE FROM NVTX_EVENTS", []).unwrap();
    assert!(import::open(&path).unwrap_err().to_string().contains("`-wal` file"));
}

/// SQLite itself is the oracle for our reading of its files: deep trees with holes, records that
/// overflow their page, and numbers of every width.
#[test]
fn rows_are_read_as_sqlite_reads_them() {
    for (page_size, vacuum) in [(512, "NONE"), (4096, "FULL"), (65536, "NONE")] {
        let (_folder, path) = edited_file(
            TWO_PROCESSES,
            &format!(
                "DELETE FROM NVTX_EVENTS; PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = {vacuum}; VACUUM;
                 WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
                 INSERT INTO NVTX_EVENTS (rowid, start, eventType, globalTid, int64Value, text)
                 SELECT (i * 7919 % 6007 - 3000) << (i % 2 * 50), i, 34, 1, (i % 3 - 1) << (i % 64),
                        printf('%d%.*c', i, iif(i % 100, i % 600, i * 15), 'x') FROM n WHERE i * 7919 % 6007 != 3000;
                 DELETE FROM NVTX_EVENTS WHERE start % 7 = 0;
                 CREATE INDEX by_start ON NVTX_EVENTS (start);
                 ALTER TABLE NVTX_EVENTS ADD COLUMN later"
            ),
        );
        let database = rusqlite::Connection::open(&path).unwrap();
        let mut query =
            database.prepare("SELECT start, int64Value, text FROM NVTX_EVENTS ORDER BY start").unwrap();
        let rows =
            query.query_map([], |row| Ok((row.get(0)?, Some(Payload::Signed(row.get(1)?)), row.get(2)?)));
        let expected: Vec<(u64, _, String)> = rows.unwrap().map(Result::unwrap).collect();

        let told = Mutex::new(Vec::new());
        let capture =
            import::open_with_progress(&path, &|done, total| told.lock().unwrap().push((done, total)))
                .unwrap();
        let marks = capture.threads.iter().flat_map(|thread| thread.events.marks());
        let name = |label| capture.strings[capture.labels[label].name].to_owned();
        assert!(
            expected.len() > 5000
                && marks.map(|mark| (mark.time, mark.payload, name(mark.label))).eq(expected)
        );
        let told = told.into_inner().unwrap();
        assert!(
            told.iter().all(|(done, total)| done <= total) && (told.len() > 4 || page_size > 4096),
            "{told:?}"
        );
    }
}
