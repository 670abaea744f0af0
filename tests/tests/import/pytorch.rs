//! PyTorch traces: a real one of `profiled_training.py`, three by other people, and small made-up ones.

use std::env;
use std::path::PathBuf;

use nvtx_report::import;
use nvtx_trace::{Capture, Direction, EventKind, Warning, WorkKind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{assert_warns, busy_and_idle, bytes, gzip, open, ranges};

pub(crate) const TRAINING: &str = "pytorch/training.json.gz";

pub(crate) fn read(text: impl AsRef<[u8]>) -> Capture {
    import::read(text.as_ref()).unwrap()
}

#[test]
fn fractional_microseconds_are_exact_and_annotations_are_not_work() {
    let capture = read(
        r#"[{"ph": "X", "cat": "user_annotation", "name": "step", "pid": 9, "tid": 9, "ts": 7000000000000.001, "dur": 50.114},
            {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "pid": 0, "tid": 7, "ts": 7000000000010.0, "dur": 30.5},
            {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 7000000000010.003, "dur": 1.437},
            {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 7000000000030.01, "dur": 2.1}]"#,
    );
    assert_eq!(busy_and_idle(&capture.devices[0]), (1437 + 2100, 30_010 - 10_003 - 1437));
    assert_eq!(
        ranges(&capture, "step").iter().map(|step| step.end - step.start).collect::<Vec<_>>(),
        [50_114]
    );
}

#[test]
fn epoch_timestamps_are_exact_and_synchronisation_is_not_work() {
    // In nanoseconds, this is too large for an `f64` to hold exactly.
    const START: i64 = 1_700_000_000_000_001;
    let wait = event("cuda_sync", "Stream Sync", (0, 7), (START + 3, 5), json!({"device": 0, "stream": 7}));
    let capture = read(json!([kernel(0, (START, 2), 1), wait, kernel(0, (START + 9, 1), 2)]).to_string());
    assert_eq!(busy_and_idle(&capture.devices[0]), (3000, 7000));
    assert_eq!(capture.start_unix_ns, 1_700_000_000_000_001_000);
}

#[test]
fn a_trace_may_have_no_gpu_and_no_schema_version() {
    let events = [event("cpu_op", "aten::add", (9, 9), (10, 5), json!({}))];
    let capture = read(json!({"distributedInfo": {"rank": 0}, "traceEvents": events}).to_string());
    assert!(capture.devices.is_empty());
    assert_eq!((capture.threads[0].ranges.len(), capture.processes[0].rank), (1, Some(0)));
}

#[test]
#[ignore = "it reads other people's traces, from the folder that NVTX_KIT_PUBLISHED_TRACES names"]
fn published_traces_have_their_known_figures() {
    let folder = PathBuf::from(env::var_os("NVTX_KIT_PUBLISHED_TRACES").expect("the folder is named"));
    let published = |name: &str| import::open(folder.join(name)).unwrap();

    let bert = published("bert-small.json.gz");
    assert_eq!(busy_and_idle(&bert.devices[0]), (309_437, 3_598_388));
    assert_eq!(
        ranges(&bert, "ProfilerStep#6").iter().map(|step| step.end - step.start).sum::<u64>(),
        4_426_114
    );
    assert_eq!(bert.warnings.len(), 1);
    assert_warns(&bert, "Python calls are read as a sample every 10 µs");

    let streams = published("event-sync-multi-stream.json.gz");
    assert_eq!(busy_and_idle(&streams.devices[0]), (372_000, 19_134_000));
    assert_eq!(streams.start_unix_ns, 1_712_867_402_348_256_000);

    let no_gpu = published("no-gpu.json.gz");
    assert!(no_gpu.devices.is_empty());
    assert_eq!((no_gpu.threads[0].ranges.len(), no_gpu.processes[0].rank), (2467, Some(0)));
}

#[test]
fn a_training_loop() {
    let capture = open(TRAINING);
    let text = |id| &capture.strings[id];
    let device = &capture.devices[0];
    assert_eq!((text(device.name), device.work.len()), ("NVIDIA H100 80GB HBM3", 72));
    assert_eq!(busy_and_idle(device), (205_982, 13_503_631));
    assert_eq!(capture.warnings, []);

    let sizes: Vec<_> =
        capture.threads.iter().map(|thread| (thread.ranges.len(), thread.calls.len())).collect();
    assert_eq!(sizes, [(123, 52), (219, 36)]);
    let loads = ranges(&capture, "load batch");
    assert!(loads.len() == 3 && loads.iter().all(|load| load.end - load.start > 2_000_000));
    let domain = |name| text(capture.labels[ranges(&capture, name)[0].label].domain);
    assert_eq!((domain("load batch"), domain("aten::linear")), ("", "torch"));

    let upload = WorkKind::Copy { direction: Direction::HostToDevice, pageable: true };
    let uploads = device.work.iter().filter(|work| work.kind == upload);
    assert_eq!(uploads.map(|work| work.bytes).collect::<Vec<_>>(), [64 * 256 * 4; 3]);
    assert_eq!(capture.start_unix_ns, 1_798_194_272_354_805_636);
    let counters: Vec<_> = capture.counters().map(|(_, label)| text(capture.labels[label].name)).collect();
    assert_eq!(counters, ["GPU 0 bytes allocated", "host bytes allocated"]);
}

#[test]
fn spelling_and_order_change_nothing() {
    let clean = String::from_utf8(bytes(TRAINING)).unwrap();
    let expected = read(&clean);
    let same = |what: &str, text: &[u8]| assert!(read(text) == expected, "{what}");
    same("a byte-order mark", format!("\u{feff}{clean}").as_bytes());
    same("CRLF", clean.replace('\n', "\r\n").as_bytes());
    same("much white space first", format!("{}{clean}", "\t\n".repeat(100_000)).as_bytes());
    same("a gzipped byte-order mark", &gzip(format!("\u{feff}{clean}").as_bytes()));
    let (first, second) = clean.as_bytes().split_at(clean.len() / 2);
    same("two gzip members", &[gzip(first), gzip(second)].concat());
    same("escapes", clean.replace("\"aten::", "\"\\u0061ten::").as_bytes());

    // This trace's timestamps have few enough digits to pass through an `f64`.
    let mut document: Value = serde_json::from_str(&clean).unwrap();
    same("sorted keys, on one line", document.to_string().as_bytes());
    document["traceEvents"].as_array_mut().unwrap().reverse();
    same("reversed events", document.to_string().as_bytes());

    let quote = |value: Option<&mut Value>| {
        value
            .filter(|value| value.is_number())
            .into_iter()
            .for_each(|value| *value = value.to_string().into());
    };
    for event in document["traceEvents"].as_array_mut().unwrap() {
        for key in ["/pid", "/tid", "/id", "/ts", "/dur", "/args/correlation", "/args/stream", "/args/device"]
        {
            quote(event.pointer_mut(key));
        }
    }
    same("numbers as strings", document.to_string().as_bytes());

    let bare = read(document["traceEvents"].to_string());
    assert!(bare.threads == expected.threads && bare.warnings.is_empty());
    assert_eq!(busy_and_idle(&bare.devices[0]), busy_and_idle(&expected.devices[0]));
}

fn training_events() -> Vec<Value> {
    let mut document: Value = serde_json::from_slice(&bytes(TRAINING)).unwrap();
    serde_json::from_value(document["traceEvents"].take()).unwrap()
}

/// Thousands of events on two processes, so that lists are packed, with many equal times and ids.
fn crowded_events() -> impl Strategy<Value = Vec<Value>> {
    let category = prop::sample::select(&["cpu_op", "cuda_runtime", "kernel", "overhead"][..]);
    let one = (category, "[a-c]", 1..3_i64, (1..40_i64, 0..3_i64), 0..3_u32).prop_map(
        |(category, name, pid, times, id)| {
            event(category, &name, (pid, 1), times, json!({"correlation": id, "device": 0, "stream": pid}))
        },
    );
    prop::collection::vec(one, 12_000)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        cases: 4,
        max_shrink_iters: 0,
        ..Default::default()
    })]

    #[test]
    fn a_real_trace_may_be_in_any_order(shuffled in Just(training_events()).prop_shuffle()) {
        prop_assert!(read(json!(shuffled).to_string()) == read(json!(training_events()).to_string()));
    }

    #[test]
    fn events_at_equal_times_are_all_kept_in_one_order(mut events in crowded_events()) {
        let capture = read(json!(events).to_string());
        let on_threads = capture.threads.iter().map(|thread| {
            thread.ranges.len() + thread.calls.len() + thread.events.of(EventKind::Overhead).len()
        });
        prop_assert_eq!(on_threads.sum::<usize>() + capture.devices[0].work.len(), events.len());
        events.reverse();
        prop_assert!(read(json!(events).to_string()) == capture);
    }
}

#[test]
fn a_truncated_trace_gives_its_whole_events() {
    let whole = bytes(TRAINING);
    let count = |capture: &Capture| capture.threads.iter().map(|thread| thread.ranges.len()).sum::<usize>();
    for file in [whole.clone(), gzip(&whole)] {
        let mut before = 0;
        for length in (1..40).map(|part| file.len() * part / 40) {
            let capture = read(&file[..length]);
            assert_warns(&capture, "truncated");
            assert!(count(&capture) >= before.max(1));
            before = count(&capture);
        }
        assert_eq!(before, 123 + 219);
        assert_warns(&read(&file[..file.len() - 2]), "truncated");
    }
}

pub(crate) fn event(
    category: &str,
    name: &str,
    (pid, tid): (i64, i64),
    (ts, dur): (i64, i64),
    args: Value,
) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args})
}

pub(crate) fn kernel(device: i64, times: (i64, i64), correlation: u32) -> Value {
    event(
        "kernel",
        "k",
        (device, 7),
        times,
        json!({"device": device, "stream": 7, "correlation": correlation}),
    )
}

#[test]
fn zero_and_inverted_timestamps_are_dropped_and_counted() {
    const LATE: i64 = 1_700_000_000_000_000;
    let no_duration = json!({"ph": "X", "cat": "kernel", "ts": LATE});
    let events = json!([
        kernel(0, (LATE, 5), 1),
        kernel(0, (0, 0), 2),
        kernel(0, (0, LATE), 3),
        kernel(0, (LATE, -1), 4),
        no_duration
    ]);
    let capture = read(events.to_string());
    assert_eq!(busy_and_idle(&capture.devices[0]), (5000, 0));
    assert_warns(&capture, "timestamp is zero or missing: 3.");
    assert_warns(&capture, "end before they start: 1.");

    let shifted = read(json!([kernel(0, (0, 5), 1), kernel(0, (8, 1), 2)]).to_string());
    assert_eq!((busy_and_idle(&shifted.devices[0]), shifted.warnings.len()), ((6000, 3000), 0));
}

#[test]
fn a_timestamp_years_from_the_rest_is_dropped() {
    const LATE: i64 = 1_700_000_000_000_000;
    let times = [(5, 1), (LATE, 1), (LATE + 2, 1), (LATE + 4, LATE), (2 * LATE, 1)];
    let capture = read(Value::from_iter(times.map(|times| kernel(0, times, 1))).to_string());
    assert_eq!(busy_and_idle(&capture.devices[0]), (2000, 1000));
    assert_warns(&capture, "out of range: 3.");
}

#[test]
fn a_merged_trace_keeps_processes_and_gpus_apart() {
    let launch = |pid, ts, id| {
        event("cuda_runtime", "cudaLaunchKernel", (pid, pid), (ts, 2), json!({"correlation": id}))
    };
    let events = json!([
        launch(100, 10, 1),
        kernel(0, (15, 1), 1),
        launch(200, 20, 1),
        kernel(1, (25, 1), 1),
        launch(200, 30, 2),
        kernel(0, (35, 1), 2),
    ]);
    let capture = read(events.to_string());
    let owners = |device: usize| {
        capture.devices[device]
            .work
            .iter()
            .map(|work| capture.processes[work.process].pid)
            .collect::<Vec<_>>()
    };
    assert_eq!((owners(0), owners(1)), (vec![100, 200], vec![200]));
    assert_warns(&capture, "several processes could have submitted, given to the latest to call: 1.");
}

#[test]
fn python_calls_become_samples_that_name_the_programs_own_function() {
    let call = |name, times| event("python_function", name, (9, 9), times, json!({}));
    let launch =
        |ts, id| event("cuda_runtime", "cudaLaunchKernel", (9, 9), (ts, 2), json!({"correlation": id}));
    let mut events = vec![
        launch(10, 1),
        kernel(0, (15, 5), 1),
        call("train.py(3): step", (5, 10_000)),
        call("data (new)/set.py(20): __getitem__", (100, 6000)),
        call("torchvision/transforms/functional.py(127): to_tensor", (1100, 4000)),
        call("<built-in method div of Tensor object at 0x7f12>", (1100, 3000)),
        call("queue.py(154): get", (7000, 2500)),
        call("<built-in method acquire of _thread.lock object at 0x7f34>", (7200, 2000)),
        launch(10_000, 2),
        kernel(0, (10_005, 5), 2),
    ];
    let capture = read(json!(events).to_string());
    assert!(capture.threads[0].ranges.is_empty());
    events.reverse();
    assert!(read(json!(events).to_string()) == capture);

    let report = nvtx_report::Report::new(capture);
    let rows = report.hot_functions().iter().map(|hot| {
        (
            &*hot.frame.function,
            hot.frame.location().unwrap(),
            hot.blocked,
            (hot.ns + 50_000) / 100_000,
            hot.inside.as_deref(),
        )
    });
    assert_eq!(
        rows.map(|row| format!("{row:?}")).collect::<std::collections::BTreeSet<_>>(),
        [
            r#"("__getitem__", "data (new)/set.py:20", false, 60, Some("to_tensor"))"#,
            r#"("step", "train.py:3", false, 20, None)"#,
            r#"("step", "train.py:3", true, 20, Some("get"))"#,
        ]
        .map(String::from)
        .into()
    );
    let names: Vec<_> = report.host_stacks()[0].frames.iter().map(|frame| &*frame.function).collect();
    assert_eq!(names, ["div of Tensor", "to_tensor", "__getitem__", "step"]);
}

#[test]
fn calls_and_overhead_find_their_threads() {
    let events = json!([
        event("cpu_op", "MmBackward", (9, 10), (100, 50), json!({"External id": 4})),
        event(
            "cuda_runtime",
            "cudaLaunchKernel",
            (9, -12345),
            (110, 30),
            json!({"External id": 4, "correlation": 1})
        ),
        event("overhead", "Lazy Function Loading", (-1, 0), (115, 10), json!({})),
        event("overhead", "Activity Buffer Request", (-1, 0), (300, 10), json!({})),
    ]);
    let capture = read(events.to_string());
    let [thread] = &capture.threads[..] else { panic!("{capture:#?}") };
    assert_eq!((thread.tid, thread.calls.len(), thread.events.of(EventKind::Overhead).len()), (10, 1, 1));
    assert_warns(&capture, "no CUDA call encloses them to tell their thread: 1.");
}

#[test]
fn ranges_with_equal_times_nest_as_they_began() {
    let operator = |name, id| event("cpu_op", name, (1, 1), (10, 1), json!({"External id": id}));
    let capture = read(json!([operator("a inner", 8), operator("b outer", 7)]).to_string());
    assert_eq!(
        &capture.strings[capture.labels[capture.threads[0].ranges.iter().next().unwrap().label].name],
        "b outer"
    );
}

#[test]
fn old_categories_and_the_rest_of_chromes_format() {
    let capture = read(
        r#"[{"ph": "X", "cat": "Kernel", "name": "k", "pid": "3", "tid": "stream 7", "ts": 30, "dur": 1,
             "args": {"occupancy": nan, "warps": -inf}},
            {"ph": "E", "pid": "app", "tid": "main", "ts": 20},
            {"ph": "B", "name": "closed", "pid": "app", "tid": "main", "ts": 1e1},
            {"ph": "B", "name": "open", "pid": "app", "tid": "main", "ts": 21},
            {"ph": "i", "name": "C:\temp", "pid": "app", "tid": "main", "ts": 25},
            {"ph": "C", "name": "queue", "pid": "app", "ts": 12, "args": {"depth": 2.5}},
            {"ph": "O", "name": "object", "ts": 12},
           ]"#,
    );
    assert_eq!((capture.devices[0].ordinal, capture.devices[0].work.iter().next().unwrap().stream), (3, 7));
    let thread = &capture.threads[0];
    assert_eq!([thread.name, capture.processes[0].name].map(|name| &capture.strings[name]), ["main", "app"]);
    let times: Vec<_> = thread.ranges.iter().map(|range| (range.start, range.end, range.cut_short)).collect();
    assert_eq!(times, [(0, 10_000, false), (11_000, 15_000, true)]);
    assert_eq!(thread.events.marks().count(), 1);
    assert_eq!(capture.tracks[0].events.counter_values().collect::<Vec<_>>(), [(2000, 2.5)]);
    assert_eq!(capture.warnings[1..], [Warning::OpenRanges { count: 1 }]);
    assert_eq!(capture.processes[0].pid, 1_533_673_994, "a word has the same number in every run");
    assert_warns(&capture, "phase is missing or unknown: 1.");
}
