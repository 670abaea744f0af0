//! The idle rule, and the ways in which other profilers have miscounted idle time.

use nvtx_report::Cause::*;
use nvtx_report::{Layout, Report};
use nvtx_trace::{Direction, Interval, Payload, Range, Work, WorkKind};

use crate::build::{Run, parts};

fn totals(report: &Report) -> (u64, u64, u64) {
    let device = &report.devices()[0];
    (device.busy_ns, device.idle_ns, device.gap_count)
}

fn warns(report: &Report, words: &str) -> bool {
    report.warnings().iter().any(|warning| warning.contains(words))
}

#[test]
fn busy_is_the_union_of_kernels_copies_and_memsets_across_streams() {
    let copy = WorkKind::Copy { direction: Direction::HostToDevice, pageable: false };
    let mut run = Run::new();
    for (start, end, kind, stream) in [
        (0, 100, WorkKind::Kernel, 1),
        (20, 50, WorkKind::Kernel, 2),
        (90, 150, copy, 3),
        (200, 210, WorkKind::Memset, 1),
    ] {
        run.work(Work { start, end, kind, stream, ..Work::default() });
    }
    let report = run.call("cudaDeviceSynchronize", 0, 500).report();
    assert_eq!(totals(&report), (160, 50, 1));
    let gap = report.gaps().next().unwrap();
    assert_eq!((&*gap.before, &*gap.after), ("host_to_device", "memset"));
}

#[test]
fn each_call_has_its_cause() {
    for (name, cause) in [
        ("cuModuleLoadData", ModuleLoad),
        ("cuLinkComplete", ModuleLoad),
        ("cudaMallocAsync", Memory),
        ("cuMemCreate", Memory),
        ("cudaHostUnregister", Memory),
        ("cudaEventQuery", Sync),
        ("cuMemsetD8", CopyCall),
        ("cudaGraphLaunch", LaunchCall),
        ("cudaEventRecord", OtherCall),
        ("cudaGraphExecMemcpyNodeSetParams", OtherCall),
        ("cuGraphAddMemAllocNode", OtherCall),
    ] {
        let report = Run::new().launch(0, 10).call(name, 20, 50).launch(50, 10).report();
        assert_eq!(parts(&report)[0], (cause, "", 30), "{name}");
    }
}

#[test]
fn the_profilers_buffers_are_not_the_programs_stall() {
    let mut run = Run::new();
    run.launch(0, 10).call("cudaLaunchKernel", 20, 1000).kernel("k", 1005, 1010);
    run.overhead("Activity Buffer Request", 30, 900).overhead("Lazy Function Loading", 100, 200);
    let expected = [
        (LaunchCall, 10),
        (Profiler, 70),
        (ModuleLoad, 100),
        (Profiler, 700),
        (LaunchCall, 100),
        (LaunchLatency, 5),
    ];
    assert_eq!(parts(&run.report()), expected.map(|(cause, ns)| (cause, "", ns)));
}

#[test]
fn a_graph_is_one_call_with_many_kernels_and_they_may_run_out_of_order() {
    let mut run = Run::new();
    run.range("late", 0, 10).call("cudaLaunchKernel", 0, 10).kernel("k", 500, 507);
    run.range("replay", 10, 20).call("cudaGraphLaunch", 10, 20).kernel("k", 30, 40).kernel("k", 42, 50);
    let report = run.report();
    assert_eq!(["late", "replay"].map(|name| report.range(name).unwrap().gpu_ns), [7, 18]);
    assert_eq!(parts(&report), [(LaunchLatency, "replay", 2), (LaunchLatency, "late", 450)]);
}

#[test]
fn of_work_that_ends_a_gap_together_the_first_submitted_counts() {
    let mut run = Run::new();
    run.launch(0, 10).orphan(100, 101).range("second", 0, 100).launch(90, 5);
    run.on(0, 1).range("first", 0, 100).call("cudaLaunchKernel", 80, 100).kernel("k", 100, 200);
    assert_eq!(parts(&run.report()), [(Host, "first", 60), (LaunchCall, "first", 20)]);
}

#[test]
fn of_a_runtime_call_and_its_driver_call_the_outer_submits() {
    let mut run = Run::new();
    run.launch(0, 10).next_id(7).call("cuLaunchKernel", 25, 30).next_id(7).call("cudaLaunchKernel", 20, 40);
    let report = run.kernel("k", 45, 50).report();
    assert_eq!(
        parts(&report),
        [(LaunchCall, "", 5), (LaunchCall, "", 5), (LaunchCall, "", 10), (LaunchLatency, "", 5)]
    );
}

#[test]
fn work_without_its_launch_is_counted_and_warned_of() {
    let report = Run::new().launch(0, 10).orphan(50, 80).report();
    assert_eq!((totals(&report), parts(&report)), ((40, 30, 1), vec![(Unknown, "", 30)]));
    assert!(warns(&report, "missing for 1 piece"));
}

#[test]
fn a_capture_without_api_calls_says_so() {
    assert!(warns(&Run::new().orphan(0, 10).orphan(50, 80).report(), "no CUDA API calls"));
    assert!(Run::new().range("host only", 0, 10).report().warnings().is_empty());
}

#[test]
fn a_kernel_stamped_before_its_launch_is_counted_and_warned_of() {
    let report = Run::new()
        .launch(0, 10)
        .range("r", 20, 70)
        .call("cudaLaunchKernel", 60, 70)
        .kernel("k", 55, 58)
        .report();
    assert_eq!((parts(&report), report.range("r").unwrap().gpu_ns), (vec![(Host, "r", 35)], 3));
    assert!(warns(&report, "1 piece of GPU work began up to"));
}

#[test]
fn a_correlation_id_may_repeat_in_another_process() {
    let mut run = Run::new();
    run.on(0, 0).range("a", 0, 200).next_id(1).launch(100, 7);
    run.on(1, 0).range("b", 0, 200).next_id(1).launch(0, 11);
    let report = run.report();
    assert_eq!(["a", "b"].map(|name| report.range(name).unwrap().gpu_ns), [7, 11]);
    assert_eq!(parts(&report)[0], (Host, "a", 79));
}

#[test]
fn a_correlation_id_may_wrap() {
    const LAP: u64 = 1_000_000;
    let mut run = Run::new();
    run.range("first", 0, 50)
        .next_id(5)
        .launch(0, 7)
        .range("second", LAP, LAP + 50)
        .next_id(5)
        .launch(LAP, 11);
    run.range("early", 2 * LAP, 2 * LAP + 50).next_id(5).call("cudaLaunchKernel", 2 * LAP, 2 * LAP + 10);
    let report = run.kernel("k", 2 * LAP - 20, 2 * LAP - 7).report();
    assert_eq!(["first", "second", "early"].map(|name| report.range(name).unwrap().gpu_ns), [7, 11, 13]);
}

#[test]
fn another_threads_range_is_shown_as_meanwhile_and_never_blamed() {
    let mut run = Run::new();
    run.range("backward", 0, 1000).on(0, 1).launch(0, 100).launch(500, 200);
    let report = run.report();
    let backward = report.range("backward").unwrap();
    assert_eq!((backward.gpu_ns, backward.meanwhile_gpu_ns, backward.idle_ns), (0, 300, 0));
    assert_eq!(report.gaps().next().unwrap().meanwhile[0].name, "backward");
    assert!(format!("{report:#}").contains("Open while other threads submitted"));
}

#[test]
fn thousands_of_short_calls_are_summed_by_name() {
    let mut run = Run::new();
    run.launch(0, 10);
    for at in (20..).step_by(100).take(5000) {
        run.call("cudaEventQuery", at, at + 90);
    }
    let report = run.launch(500_020, 10).report();
    let top = &report.devices()[0].causes[0];
    assert_eq!((top.cause, top.ns), (Sync, 450_000));
    let gap = report.gaps().next().unwrap();
    assert_eq!(gap.parts.iter().map(|part| part.ns).sum::<u64>(), gap.ns());
    assert!(gap.parts.len() < 1010 && format!("{report:#}").contains("450 µs  cudaEventQuery"), "{report}");
}

#[test]
fn the_listed_gaps_and_a_row_for_the_rest_add_up() {
    let mut run = Run::new();
    for at in [0, 120, 340, 660, 1080] {
        run.launch(at, 20);
    }
    let text = run.report().to_text(&Layout::new().gaps(2));
    for row in ["idle 1.00 µs", "400 ns at", "300 ns at", "300 ns in 2 other gaps"] {
        assert!(text.contains(row), "{row} in {text}");
    }
}

#[test]
fn a_row_of_marks_times_the_steps_between_them() {
    let report = Run::new()
        .mark("before", 5)
        .launch(0, 10)
        .mark("read", 30)
        .mark("parsed", 70)
        .launch(100, 5)
        .report();
    let gap = report.gaps().next().unwrap();
    let marks: Vec<_> = gap.parts.iter().map(|part| (part.mark.as_deref(), part.ns)).collect();
    assert_eq!(marks, [(None, 10), (Some("read"), 40), (Some("parsed"), 30), (None, 10)]);
}

#[test]
fn a_start_end_range_serves_unless_it_is_a_futures_life() {
    let mut run = Run::new();
    run.launch(0, 10).span("request", 0, 60, 0).span("life", 10, 200, 1).range("inner", 30, 40).launch(90, 5);
    let expected = [
        (Host, "request", 10),
        (Host, "inner", 10),
        (Host, "request", 20),
        (Host, "", 30),
        (LaunchCall, "", 10),
    ];
    assert_eq!(parts(&run.report()), expected);
}

#[test]
fn a_gc_pause_is_named_with_its_bytes() {
    let pause = Range { start: 20, end: 9000, payload: Some(Payload::Unsigned(3 << 20)), ..Range::default() };
    let mut run = Run::new();
    run.launch(0, 10)
        .range("update", 0, 9100)
        .push("gc@full", pause)
        .call("cudaFree", 500, 600)
        .launch(9000, 10);
    let report = run.report();
    let bytes: Vec<_> = report.gaps().flat_map(|gap| gap.parts).filter_map(|part| part.bytes).collect();
    assert_eq!(bytes, [3 << 20]);
    assert!(report.to_string().contains("garbage collection, 3.00 MiB  full"), "{report}");
    assert!(report.findings()[0].evidence.contains("(3.00 MiB), inside update"), "{report}");
}

#[test]
fn time_between_recorded_windows_is_not_idle() {
    let mut run = Run::new();
    run.launch(0, 10).range("load", 1000, 1040).launch(1040, 10);
    run.capture.windows = vec![Interval::new(0, 25), Interval::new(1000, 1100)];
    let report = run.report();
    assert_eq!(parts(&report), [(Host, "", 5), (Host, "load", 40), (LaunchCall, "", 10)]);
    assert!(totals(&report) == (20, 55, 2) && warns(&report, "2 windows"));
}

/// Any of these would take minutes if it were quadratic.
#[test]
fn matching_ranges_to_work_is_not_quadratic() {
    const N: u64 = 50_000;
    let mut run = Run::new();
    for n in 0..N {
        run.range("nested", n, 100 * N - n).span("overlapping", n, 100 * N + n, 0);
        run.range("staggered", 100 * N + n, 200 * N + n).next_id(1).launch(N + 40 * n, 5);
    }
    let report = run.report();
    assert_eq!((report.range("nested").unwrap().gpu_ns, report.devices()[0].gap_count), (N * N * 5, N - 1));
}
