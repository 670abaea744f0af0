//! Traces in Chrome's format from other makers and other profilers are read rightly, or named in a warning.

use nvtx_report::{Cause, FindingKind, Report};
use nvtx_trace::{Direction, Warning, WorkKind};
use serde_json::{Value, json};

use crate::pytorch::{event, kernel, read};
use crate::ranges;

fn report(trace: Value) -> Report {
    Report::new(read(trace.to_string()))
}

/// Twelve calls of 90 µs, each of which launches a kernel of 10 µs.
fn launches(category: &str, name: &str) -> Vec<Value> {
    let launch = |id: u32| {
        let at = i64::from(id) * 100;
        [event(category, name, (9, 9), (at, 90), json!({"correlation": id})), kernel(0, (at + 90, 10), id)]
    };
    (1..=12).flat_map(launch).collect()
}

fn causes(report: &Report) -> Vec<(Cause, u64)> {
    report.devices()[0].causes.iter().map(|row| (row.cause, row.ns)).collect()
}

fn title(pid: impl Into<Value>, tid: Option<i64>, name: &str) -> Value {
    let kind = if tid.is_some() { "thread_name" } else { "process_name" };
    json!({"ph": "M", "name": kind, "pid": pid.into(), "tid": tid, "args": {"name": name}})
}

#[test]
fn other_makers_calls_are_calls_and_get_no_ncu_command() {
    for (category, name) in [
        ("cuda_runtime", "hipExtModuleLaunchKernel"),
        ("xpu_runtime", "urEnqueueKernelLaunch"),
        ("xpu_driver", "zeCommandListAppendLaunchKernel"),
        ("mtia_runtime", "mtiaLaunchKernel"),
        ("privateuse1_runtime", "musaLaunchKernel"),
        ("privateuse1_driver", "muLaunchKernel"),
    ] {
        let report = report(launches(category, name).into());
        assert_eq!(causes(&report), [(Cause::LaunchCall, 990_000)], "{name}");
        assert_eq!((report.ncu_command(), report.warnings()), (None, &[][..]), "{name}");
    }
    let events = launches("cuda_runtime", "cudaLaunchKernel");
    let on = |gpu: &str| report(json!({"deviceProperties": [{"name": gpu}], "traceEvents": events}));
    assert!(on("NVIDIA H100").ncu_command().is_some() && on("AMD Instinct MI300X").ncu_command().is_none());
}

#[test]
fn intels_waits_and_copies_have_their_causes() {
    for (name, cause) in [
        ("urQueueFinish", Cause::Sync),
        ("urEventWait", Cause::Sync),
        ("urEnqueueUSMFill", Cause::CopyCall),
        ("zeCommandListAppendMemoryCopy", Cause::CopyCall),
        ("urProgramBuildExp", Cause::ModuleLoad),
    ] {
        assert_eq!(causes(&report(launches("xpu_runtime", name).into())), [(cause, 990_000)], "{name}");
    }
}

#[test]
fn a_full_command_buffer_is_the_drivers_back_pressure() {
    let mut events = launches("cuda_runtime", "cudaLaunchKernel");
    events.extend(
        (1..=12).map(|id| event("overhead", "Command Buffer Full", (-1, 0), (id * 100, 88), json!({}))),
    );
    let report = report(events.into());
    assert_eq!(causes(&report), [(Cause::LaunchCall, 990_000)]);
    let found = &report.findings()[0];
    assert_eq!((found.kind, found.ns), (FindingKind::SlowCalls, 11 * 88_000));
    assert!(
        found.advice.contains("back-pressure") && report.to_string().contains("the driver's queue is full")
    );
}

#[test]
fn xlas_streams_are_work_wherever_their_titles_come() {
    let mut events = Vec::new();
    for id in 1..=3 {
        let args =
            json!({"correlation_id": id.to_string(), "kernel_details": "regs:32 grid:4,2,1 block:64,1,1"});
        events.push(event("", "cutlass_gemm", (701, 5), (id * 1000, 5), json!({"correlation_id": id})));
        events.push(event("", "cutlass_gemm", (2, 1), (id * 1000 + 10, 100), args));
        events.push(event("", "jit_step", (2, 2), (id * 1000 + 10, 100), json!({})));
        events.push(event("", "prepare", (701, 5), (id * 1000 - 800, 800), json!({})));
    }
    let copy = json!({"correlation_id": 4, "memcpy_details": "kind_src:pageable kind_dst:device size:4096"});
    events.push(event("", "MemcpyH2D", (701, 5), (3020, 5), copy.clone()));
    events.push(event("", "MemcpyH2D", (2, 3), (3050, 20), copy));
    events.extend([title(2, None, "/device:GPU:1"), title(701, None, "/host:CPU")]);
    let rows = [(1, "Stream #7(Compute)"), (2, "XLA Modules"), (3, "Stream #13(MemcpyH2D)")];
    events.extend(rows.map(|(tid, name)| title(2, Some(tid), name)));

    let capture = read(json!({"traceEvents": events}).to_string());
    let [first, .., copy] = capture.devices[0].work.iter().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!((capture.devices[0].ordinal, first.stream, first.blocks, first.block_threads), (1, 7, 8, 64));
    let upload = WorkKind::Copy { direction: Direction::HostToDevice, pageable: true };
    assert_eq!((copy.kind, copy.bytes, copy.stream), (upload, 4096, 13));
    assert_eq!((capture.threads.len(), capture.threads[0].calls.len()), (1, 4));

    let report = Report::new(capture);
    assert_eq!((report.devices()[0].busy_ns, report.devices()[0].idle_ns), (300_000, 1_800_000));
    assert_eq!(causes(&report)[0], (Cause::Host, 1_600_000));
    assert!(
        causes(&report).contains(&(Cause::LaunchCall, 10_000)) && report.warnings().is_empty(),
        "{report}"
    );
}

#[test]
fn a_correlation_id_alone_makes_no_call() {
    let args = json!({"correlation_id": 7, "kernel_details": "none"});
    let capture = read(json!([event("web", "request", (9, 9), (10, 5), args)]).to_string());
    assert_eq!((ranges(&capture, "request").len(), capture.threads[0].calls.len()), (1, 0));
}

#[test]
fn gpu_work_that_is_not_understood_is_named_and_is_no_range() {
    let on = |pid: Value| json!({"ph": "X", "name": "MatMul", "pid": pid, "tid": 0, "ts": 20, "dur": 5});
    let on_stream = |category| event(category, "MatMul", (0, 1), (20, 5), json!({"device": 0, "stream": 1}));
    for (mut events, format) in [
        (vec![on(3.into()), title(3, None, "/device:GPU:0/stream:all Compute")], "TensorFlow 1"),
        (vec![on(3.into()), title(3, None, "/gpu:0/memcpy Compute")], "TensorFlow 1"),
        (vec![on(3.into()), title(3, None, "/device:TPU:0")], "TPU"),
        (vec![on("CUDA functions".into())], "legacy autograd profiler"),
        (vec![on_stream("mtia_ccp_events")], "MTIA"),
        (vec![on_stream("npu_task")], "`npu_task`"),
    ] {
        events.push(event("Op", "step", (9, 9), (10, 50), json!({})));
        events.push(title(9, None, "/job:localhost/replica:0/task:0/device:GPU:0 Compute"));
        let capture = read(Value::from(events).to_string());
        assert_eq!((ranges(&capture, "MatMul").len(), ranges(&capture, "step").len()), (0, 1), "{format}");
        let [Warning::UnreadWork { format: named, count: 1 }] = &capture.warnings[..] else {
            panic!("{format}: {:?}", capture.warnings)
        };
        assert!(named.contains(format), "{named}");
        let text = Report::new(capture).to_string();
        assert!(text.contains("No GPU work is known") && text.contains("cannot be read"), "{text}");
    }
}

#[test]
fn async_events_are_ranges_that_may_overlap_nest_and_change_threads() {
    let edge = |phase: &str, name: &str, id: u32, tid: u32, ts: u32| json!({"ph": phase, "name": name, "cat": "model", "id": id, "pid": 1, "tid": tid, "ts": ts});
    let capture = read(
        json!([
            edge("e", "forward", 2, 1, 170),
            edge("b", "forward", 1, 0, 100),
            edge("b", "layer", 1, 0, 110),
            edge("b", "forward", 2, 0, 120),
            edge("e", "", 1, 0, 130),
            edge("n", "checked", 1, 0, 140),
            edge("e", "forward", 1, 0, 150),
            edge("b", "serve", 3, 0, 160),
            edge("e", "unbegun", 4, 0, 200),
        ])
        .to_string(),
    );
    let times = |name| {
        let all = ranges(&capture, name).into_iter();
        all.map(|range| (range.start / 1000, range.end / 1000, range.cut_short)).collect::<Vec<_>>()
    };
    assert_eq!(times("forward"), [(0, 50, false), (20, 70, false)]);
    assert_eq!((times("layer"), times("serve")), (vec![(10, 30, false)], vec![(60, 100, true)]));
    assert_eq!((capture.threads.len(), capture.threads[0].events.marks().count()), (1, 1));
    crate::assert_warns(&capture, "their beginning is missing: 1.");
    assert!(capture.warnings.contains(&Warning::OpenRanges { count: 1 }));
    let forward = Report::new(capture).range("forward").unwrap();
    assert_eq!((forward.count, forward.total_ns), (2, 100_000));
}
