//! One record that is malformed, or timed by a wrong clock, costs only itself.

use nvtx_report::{ErrorKind, Report, import};
use nvtx_trace::Warning;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::nsys::edited_file;
use crate::pytorch::{event, kernel, read};
use crate::{assert_warns, busy_and_idle, open, ranges};

const CAUSES: &str = "nsys/causes.sqlite";

/// Ways in which the part of an event after its phase may be broken.
const FAULTS: [&str; 6] = [
    r#""name": "{"kind": "cpu"}(3): run", "ts": 5, "dur": 1}"#,
    r#""name": "a 5" disk", "ts": 5, "dur": 1}"#,
    r#""name": "C:\", "ts": 5, "dur": 1}"#,
    r#""name": "op", "ts": 5, "dur": 1, "args": {"Inputs": ["a"b", [1]], "more": [{"name": "x"}, {"b": 2}]}}"#,
    r#""name": "op", "ts": , "dur": 1}"#,
    r#""name" "op"}"#,
];

/// A trace whose events are whole or have one of the faults, with `padding` bytes in each whole one.
fn trace(faults: &[Option<usize>], padding: usize, separator: &str) -> String {
    let whole =
        format!(r#""name": "whole", "ts": 5, "dur": 1, "args": {{"a": "{}"}}}}"#, "x".repeat(padding));
    let rests = faults.iter().map(|fault| fault.map_or(&*whole, |fault| FAULTS[fault]));
    let events: Vec<_> = rests.map(|rest| format!(r#"{{"ph": "X", "pid": 1, "tid": 1, {rest}"#)).collect();
    format!(r#"{{"traceEvents": [{}], "host_name": "node"}}"#, events.join(separator))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_malformed_event_is_counted_and_every_other_is_read(
        mut faults in prop::collection::vec(prop::option::weighted(0.4, 0..FAULTS.len()), 1..24),
        padding in prop_oneof![Just(0), 0..40_000_usize],
        separator in prop::sample::select(&[",", ",\n  "][..]),
    ) {
        faults.push(None);
        let capture = read(trace(&faults, padding, separator));
        let malformed = faults.iter().flatten().count();
        prop_assert_eq!(ranges(&capture, "whole").len(), faults.len() - malformed);
        prop_assert_eq!(capture.warnings.len(), usize::from(malformed > 0));
        if malformed > 0 {
            assert_warns(&capture, &format!("their JSON is malformed: {malformed}."));
        }
    }
}

#[test]
fn what_follows_a_malformed_last_event_is_read() {
    let capture = read(trace(&[None, Some(0)], 0, ",\n"));
    assert_warns(&capture, "their JSON is malformed: 1.");
    assert_eq!((capture.warnings.len(), &capture.strings[capture.processes[0].host]), (1, "node"));
}

#[test]
fn a_malformed_property_costs_no_event() {
    let whole = trace(&[None, None], 0, ",");
    for (text, words) in [
        (whole.replacen('{', r#"{"traceName": "a "b" c", "#, 1), "malformed before the list"),
        (whole.replace("node", r#"a "b" c"#), "malformed after the list"),
    ] {
        let capture = read(text);
        assert_eq!(ranges(&capture, "whole").len(), 2);
        assert_warns(&capture, words);
    }
}

#[test]
fn a_kernel_by_a_wrong_clock_is_left_out() {
    const START: i64 = 1_700_000_000_000_000;
    let launch =
        |id: u32, at| event("cuda_runtime", "cudaLaunchKernel", (9, 9), (at, 5), json!({"correlation": id}));
    for error in [-100_000_000_000, 100_000_000_000] {
        let events = json!([
            launch(1, START),
            kernel(0, (START + 10, 100), 1),
            launch(2, START + 30),
            kernel(0, (START + 1015 + error, 10), 2),
            launch(3, START + 1010),
            kernel(0, (START + 1020, 100), 3),
        ]);
        let capture = read(events.to_string());
        assert_eq!(
            (busy_and_idle(&capture.devices[0]), capture.extent().end),
            ((200_000, 910_000), 1_120_000)
        );
        let report = Report::new(capture);
        assert!(
            report.warnings()[0].contains("1 piece of GPU work, timed by a wrong clock, up to 100000 s"),
            "{report}"
        );
        assert_eq!(report.findings(), []);
    }
}

#[test]
fn a_queue_may_outlast_the_host_by_any_time() {
    let minute = 60_000_000;
    let host = event("cuda_runtime", "cudaGraphLaunch", (9, 9), (10, 5), json!({}));
    let capture =
        read(json!([host, kernel(0, (20, minute), 1), kernel(0, (minute + 30, minute), 2)]).to_string());
    assert_eq!((capture.devices[0].work.len(), &capture.warnings[..]), (2, &[][..]));
}

#[test]
fn an_exports_kernel_long_after_its_session_is_left_out() {
    let sql =
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = start + 3600e9, end = end + 3600e9 WHERE rowid = 2";
    let (capture, whole) = (import::open(edited_file(CAUSES, sql).1).unwrap(), open(CAUSES));
    assert_eq!(capture.devices[0].work.len() + 1, whole.devices[0].work.len());
    assert_eq!(capture.extent(), whole.extent());
    assert!(matches!(capture.warnings[..], [Warning::WrongClock { count: 1, .. }]), "{:?}", capture.warnings);
}

#[test]
fn a_table_that_cannot_be_read_is_an_error() {
    const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
    for (replacement, words) in [
        ("VIEW {} AS SELECT * FROM old", "is a view"),
        ("TABLE {} (start PRIMARY KEY, end) /* ) */ without  RowId", "is a table WITHOUT ROWID"),
        ("TABLE {} AS SELECT start AS began, end FROM old", "has no stored column `start`"),
    ] {
        let sql =
            format!("ALTER TABLE {KERNELS} RENAME TO old; CREATE {}", replacement.replace("{}", KERNELS));
        let error = import::open(edited_file(CAUSES, &sql).1).unwrap_err();
        assert!(error.to_string().contains(&format!("{KERNELS} {words}")), "{error}");
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
    let unread = "CREATE VIEW v AS SELECT 1; CREATE TABLE notes (rowid PRIMARY KEY) WITHOUT ROWID";
    assert!(import::open(edited_file(CAUSES, unread).1).unwrap() == open(CAUSES));
}
