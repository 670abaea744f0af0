//! Reports of a part of a capture.

use std::time::Duration;

use nvtx_report::{Cause, ErrorKind, Filter, FindingKind};
use nvtx_trace::{Direction, Interval, Work, WorkKind};

use crate::build::{Run, parts, training};

#[test]
fn a_range_keeps_the_idle_time_and_the_work_that_the_tree_gives_it() {
    let mut run = Run::new();
    for at in [0, 1000, 2000] {
        run.range("app::fit<f32>", at, at + 100).range("prepare", at, at + 50);
        run.call("cudaLaunchKernel", at + 80, at + 90)
            .kernel("fit", at + 120, at + 300)
            .launch(at + 500, 400);
    }
    let whole = run.report();
    let node = whole.tree().iter().find(|node| node.site.name == "app::fit<f32>").unwrap();
    for name in ["app::fit<f32>", "app::fit", "fit"] {
        let report = whole.narrow(&Filter::new().range(name)).unwrap();
        assert_eq!((report.devices()[0].idle_ns, report.devices()[0].busy_ns), (node.idle_ns, node.gpu_ns));
        assert_eq!((report.kernels().len(), report.api_calls()[0].count, report.ranges().len()), (1, 3, 2));
    }
}

#[test]
fn a_range_keeps_what_other_threads_submit_meanwhile() {
    let whole = Run::new()
        .range("backward", 100, 500)
        .on(0, 1)
        .launch(0, 10)
        .launch(200, 70)
        .launch(600, 10)
        .report();
    assert_eq!(whole.narrow(&Filter::new().range("backward")).unwrap().devices()[0].busy_ns, 70);
}

#[test]
fn another_processes_work_does_not_become_idle_time() {
    let whole =
        Run::new().launch(0, 90).launch(1000, 90).on(1, 0).range("other", 0, 200).launch(100, 800).report();
    let report = whole.narrow(&Filter::new().process(100)).unwrap();
    assert_eq!(parts(&report), [(Cause::Host, "", 90), (Cause::LaunchCall, "", 10)]);
    assert_eq!((report.devices()[0].busy_ns, report.ranges().len(), report.threads().len()), (180, 0, 1));
}

#[test]
fn narrowing_again_starts_from_the_whole() {
    let whole = Run::new().launch(0, 5).gpu(1).launch(20, 7).launch(50, 7).report();
    let second = whole.narrow(&Filter::new().device(0)).unwrap().narrow(&Filter::new().device(1)).unwrap();
    assert_eq!((second.devices().len(), second.devices()[0].busy_ns, second.gaps().count()), (1, 14, 1));
}

#[test]
fn warm_up_is_skipped() {
    let whole = training([(9000, 500), (100, 50), (100, 50), (100, 50), (100, 50)]).report();
    let report = whole.narrow(&Filter::new().skip_warm_up(true)).unwrap();
    assert_eq!(
        (report.range("load").unwrap().max_ns, report.kernels()[0].max_ns, report.devices()[0].idle_ns),
        (100, 50, 440)
    );
    let stepless = Run::new().launch(0, 5).report().narrow(&Filter::new().skip_warm_up(true)).unwrap();
    assert!(stepless.warnings()[0].contains("no warm-up was skipped"));
}

#[test]
fn what_is_not_there_is_an_error_that_says_what_is() {
    let whole = training([(100, 50)]).report();
    for (filter, words) in [
        (Filter::new().range("oad"), "no range called `oad`; the capture has `step`, `load`"),
        (Filter::new().device(3), "no device 3; the capture has device 0"),
        (Filter::new().process(7), "no process 7; the capture has process 100"),
        (Filter::new().since(Duration::from_nanos(9)).until(Duration::from_nanos(5)), "is empty"),
        (Filter::new().since(Duration::MAX), "the events run from 0.000000 ms to 0.000160 ms"),
    ] {
        let error = whole.narrow(&filter).unwrap_err();
        assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn time_that_is_left_out_is_in_no_step() {
    let mut run = Run::new();
    for start in [0, 1000, 9000, 10_000, 11_000] {
        run.range("upload", start, start + 100).launch(start, 50);
    }
    let narrowed = run.report().narrow(&Filter::new().range("upload")).unwrap();
    run.capture.windows =
        run.thread().ranges.iter().map(|range| Interval::new(range.start, range.end)).collect();
    for report in [narrowed, run.report()] {
        assert!(report.steps().unwrap().all.iter().all(|step| step.ns == 100 && !step.outlier), "{report}");
    }
}

#[test]
fn a_call_stages_pageable_memory_even_if_its_copy_is_left_out() {
    let kind = WorkKind::Copy { direction: Direction::HostToDevice, pageable: true };
    let mut run = Run::new();
    run.launch(0, 90).gpu(1).call("cudaMemcpy", 100, 900).work(Work {
        start: 890,
        end: 900,
        kind,
        ..Work::default()
    });
    let first_gpu = run.gpu(0).launch(900, 90).report().narrow(&Filter::new().device(0)).unwrap();
    assert_eq!(
        (first_gpu.findings()[0].kind, first_gpu.findings()[0].ns),
        (FindingKind::PageableCopies, 800)
    );
}
