//! The Parquet tables, and the manual's queries on them, against our own totals.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use nvtx_kit_tests::{root, tools};
use nvtx_report::{ParquetWriter, Report};
use nvtx_trace::{Call, Capture, Device, Frame, Label, Process, Range, Sample, Thread, Work};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::perfetto::with_syncs;
use crate::{answers, documented_queries, open, python};

const RANKS: u32 = 256;
const STRAGGLER: u32 = 77;
const STEPS: u32 = 10;

pub(crate) fn query(engine: &str, folder: &Path, queries: &[impl AsRef<str>]) -> Option<Vec<Value>> {
    Some(answers(python("query_parquet.py")?.arg(engine).arg(folder).args(queries.iter().map(AsRef::as_ref))))
}

/// A rank that loads a batch and launches a kernel, again and again. One loads slowly.
fn generated(rank: u32) -> Capture {
    let mut capture = Capture::default();
    let [host, load, launch, kernel] = [&format!("node{}", rank / 8), "load", "cudaLaunchKernel", "_Z4gemmv"]
        .map(|text| capture.intern(text));
    let label = capture.intern_label(Label { name: load, ..Label::default() });
    let (mut thread, mut device) =
        (Thread::default(), Device { ordinal: rank % 8, host, ..Device::default() });
    let mut now = 0;
    for correlation in 1..=STEPS {
        let loading = if rank == STRAGGLER { 50_000 + u64::from(correlation) } else { 10_000 };
        let [loaded, returned, began] = [0, 3000, 4000].map(|later| now + loading + later);
        thread.ranges.push(Range { start: now, end: loaded, label, ..Range::default() });
        thread.calls.push(Call { start: loaded, end: returned, name: launch, correlation });
        now = began + 20_000 + u64::from(rank);
        device.work.push(Work { start: began, end: now, name: kernel, correlation, ..Work::default() });
    }
    capture.processes.push(Process { pid: 100 + rank % 8, host, rank: Some(rank), ..Process::default() });
    capture.threads.push(thread);
    capture.devices.push(device);
    capture
}

fn check_documented_queries(engine: &str) {
    let folder = TempDir::new().unwrap();
    let writer = ParquetWriter::create(folder.path()).unwrap();
    let (mut devices, mut causes, mut kernel_ns, mut range_ns) = (Vec::new(), BTreeMap::new(), 0, 0);
    // In another order than the ranks', as a shell lists their files.
    for (input, rank) in (0..).zip((0..RANKS).rev()) {
        let report = Report::new(generated(rank));
        writer.add(input, &report).unwrap();
        let device = &report.devices()[0];
        devices.push((rank, device.busy_ns, device.idle_ns));
        for total in &device.causes {
            let range = total.range.as_ref().map(|range| range.name.clone());
            *causes.entry((total.cause.as_str(), range)).or_insert(0) += total.ns;
        }
        kernel_ns += report.kernels()[0].total_ns;
        range_ns += report.ranges()[0].total_ns;
    }
    writer.finish().unwrap();
    assert_eq!(fs::read_dir(folder.path().join("gaps")).unwrap().count(), RANKS as usize);

    let Some(rows) = query(engine, folder.path(), &documented_queries("guide/clusters.md")) else { return };
    devices.sort_by_key(|&(rank, _, idle)| (u64::MAX - idle, rank));
    let mut causes: Vec<_> = causes.into_iter().map(|((cause, range), ns)| (cause, range, ns)).collect();
    causes.sort_by_key(|cause| u64::MAX - cause.2);
    // The first load comes before any work, so it is in no gap.
    let extra: u32 = (2..=STEPS).map(|step| 40_000 + step).sum();
    let expected = [
        json!(devices),
        json!(causes),
        json!([[STRAGGLER, "host", "load", extra]]),
        json!([["gemm()", RANKS * STEPS, kernel_ns]]),
        json!([["load", RANKS * STEPS, range_ns, 50_010]]),
        json!([
            [STRAGGLER, "host", "load", 50_010],
            [STRAGGLER, "launch_call", null, 3000],
            [STRAGGLER, "launch_latency", null, 1000]
        ]),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn duckdb_agrees_with_us_on_256_ranks() {
    check_documented_queries("duckdb");
}

#[test]
#[ignore = "needs Java, and pyspark in the tools folder's venv; takes minutes"]
fn spark_agrees_with_us_on_256_ranks() {
    assert!(tools::find("java").is_some(), "Spark needs Java");
    check_documented_queries("spark");
}

#[test]
fn a_payload_that_a_result_joined_to_fields_keeps_its_column() {
    let (folder, mut capture) = (TempDir::new().unwrap(), generated(0));
    let fields = r#"{"payload":7,"ok":true}"#;
    let (payload, last) = (Some(nvtx_trace::Payload::Fields(capture.intern(fields))), 1_000_000);
    let thread = capture.threads.last_mut().unwrap();
    let label = thread.ranges.iter().next().unwrap().label;
    thread.ranges.push(Range { start: last, end: last + 1, label, payload, ..Range::default() });
    let writer = ParquetWriter::create(folder.path()).unwrap();
    writer.add(0, &Report::new(capture)).unwrap();
    writer.finish().unwrap();
    let select = "SELECT payload, fields FROM ranges WHERE fields IS NOT NULL";
    let Some(rows) = query("duckdb", folder.path(), &[select]) else { return };
    assert_eq!(rows, [json!([[7.0, fields]])]);
}

#[test]
fn real_captures_keep_every_event() {
    let folder = TempDir::new().unwrap();
    let writer = ParquetWriter::create(folder.path()).unwrap();
    let mut shared = open("nsys/two-processes.sqlite.gz");
    shared.processes.iter_mut().for_each(|process| process.rank = Some(process.pid - 3330));
    let inputs = [open("nsys/causes.sqlite"), open("nsys/every-event-2025.3.sqlite.gz"), shared];
    (0..).zip(inputs).for_each(|(input, capture)| writer.add(input, &Report::new(capture)).unwrap());
    writer.finish().unwrap();
    let queries = [
        "SELECT rank, count(*), count(c.name) FROM work w LEFT JOIN calls c USING (rank, input, pid, tid, correlation)
         WHERE c.kind = 'api' GROUP BY rank ORDER BY rank",
        "SELECT rank, busy_ns, idle_ns FROM devices ORDER BY rank",
        "SELECT input, count(*), sum(end_ns - start_ns) FROM gaps GROUP BY input ORDER BY input",
        "SELECT sum(end_ns - start_ns) FROM gap_parts WHERE cause = 'host' AND range_name = 'parse'",
        "SELECT name, domain, category, payload, kind, cut_short FROM ranges WHERE rank = 3 ORDER BY start_ns",
        "SELECT (SELECT count(*) FROM marks), (SELECT sum(value) FROM counters), (SELECT count(*) FROM threads)",
        "SELECT DISTINCT rank FROM warnings WHERE text LIKE '%still open%'",
    ];
    let Some(rows) = query("duckdb", folder.path(), &queries) else { return };
    let expected = [
        json!([[0, 233, 233], [10, 56, 56], [11, 35, 35]]),
        json!([[0, 6_602_879, 7_803_706], [10, 99_872, 4_127_687]]),
        json!([[0, 231, 7_803_706], [2, 90, 4_127_687]]),
        json!([[401_239]]),
        json!([
            ["outer λ", null, null, null, "push_pop", false],
            ["read", "io", "disk", 4096.0, "push_pop", false],
            ["request", "io", null, null, "start_end", false],
            ["work", null, null, null, "push_pop", false],
            ["never popped", null, null, null, "push_pop", true],
            ["never ended", null, null, null, "start_end", true],
        ]),
        json!([[9, 3.0, 6]]),
        json!([[3]]),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn kinds_with_no_table_of_their_own_share_one() {
    let mut capture = with_syncs();
    let function = capture.intern("parse");
    let stack = capture.stacks.intern(vec![Frame { function, ..Frame::default() }]);
    capture.threads[0].events.push_sample(Sample { time: 50, ns: 5, stack, blocked: true });
    let folder = TempDir::new().unwrap();
    Report::new(capture).write_parquet(folder.path()).unwrap();
    let events = "SELECT pid, tid, start_ns, end_ns, name, kind, correlation, device, arguments FROM events ORDER BY start_ns";
    let Some(rows) = query("duckdb", folder.path(), &[events]) else { return };
    let expected = json!([
        [7, 8, 10, 15, "on a thread", "sync", 1, null, r#"{"stream":3}"#],
        [7, null, 20, 25, "on the process", "sync", 2, null, r#"{"stream":3}"#],
        [7, null, 30, 35, "on a device", "sync", 3, 1, r#"{"stream":3}"#],
        [7, 8, 50, 55, "parse", "sample", null, null, r#"{"blocked":1}"#],
    ]);
    assert_eq!(rows, [expected]);
}

#[test]
fn the_manual_lists_every_column() {
    let folder = TempDir::new().unwrap();
    Report::new(Capture::default()).write_parquet(folder.path()).unwrap();
    let columns = "SELECT table_name, string_agg('`' || column_name || '`', ', ' ORDER BY ordinal_position)
        FROM information_schema.columns WHERE column_name NOT IN ('input', 'rank') GROUP BY table_name";
    let Some(rows) = query("duckdb", folder.path(), &[columns]) else { return };
    let manual = fs::read_to_string(root().join("docs/guide/clusters.md")).unwrap();
    let tables: Vec<(String, String)> = serde_json::from_value(rows[0].clone()).unwrap();
    assert_eq!(tables.len(), 11);
    for (table, columns) in tables {
        let listed = |line: &str| {
            line.starts_with(&format!("| `{table}` |")) && line.ends_with(&format!("| {columns} |"))
        };
        assert!(manual.lines().any(listed), "{table}: {columns}");
    }
}

#[test]
fn a_table_may_have_several_row_groups() {
    let mut capture = generated(0);
    let more = (1 << 20..).take(140_000).map(|start| Range { start, end: start + 1, ..Range::default() });
    capture.threads[0].ranges = more.collect();
    let folder = TempDir::new().unwrap();
    Report::new(capture).write_parquet(folder.path()).unwrap();
    let totals = "SELECT count(DISTINCT start_ns), sum(end_ns - start_ns) FROM ranges";
    let Some(rows) = query("duckdb", folder.path(), &[totals]) else { return };
    assert_eq!(rows, [json!([[140_000, 140_000]])]);
}

#[test]
fn an_earlier_export_is_replaced_only_by_a_whole_one() {
    let folder = TempDir::new().unwrap();
    let has = |path: &str| folder.path().join(path).exists();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    Report::new(generated(1)).write_parquet(folder.path()).unwrap();

    let report = Report::new(generated(2));
    ParquetWriter::create(folder.path()).unwrap().add(0, &report).unwrap();
    let failing = ParquetWriter::create(folder.path()).unwrap();
    failing.add(0, &report).unwrap();
    assert!(failing.add(0, &report).is_err() && failing.finish().is_err());
    assert!(has("gaps/rank=1/input-0.parquet") && !has("gaps/rank=2"));

    report.write_parquet(folder.path()).unwrap();
    assert!(has("gaps/rank=2") && !has("gaps/rank=1") && has("notes.txt"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 12, "no draft is left");
}

#[test]
fn what_we_did_not_write_is_never_replaced() {
    let folder = TempDir::new().unwrap();
    let thesis = folder.path().join("work/thesis.tex");
    fs::create_dir(folder.path().join("work")).unwrap();
    fs::write(&thesis, "mine").unwrap();
    let report = Report::new(generated(0));
    assert!(
        report
            .write_parquet(folder.path())
            .unwrap_err()
            .to_string()
            .contains("not a table that nvtx-kit wrote")
    );
    assert!(report.write_parquet(&thesis).unwrap_err().to_string().contains("this is a file"));
    assert_eq!(fs::read_to_string(thesis).unwrap(), "mine");
}
