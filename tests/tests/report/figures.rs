//! Two Nsight Systems exports whose right answers were worked out independently.

use nvtx_kit_tests::data;
use nvtx_report::Cause::{self, *};
use nvtx_report::{Diff, Filter, FindingKind, Report, Subject};
use nvtx_trace::Work;

fn load(name: &str) -> Report {
    Report::load(data(&format!("nsys/{name}.sqlite"))).unwrap()
}

fn totals(report: &Report) -> Vec<(u64, u64, u64)> {
    report.devices().iter().map(|device| (device.busy_ns, device.idle_ns, device.gap_count)).collect()
}

fn idle(report: &Report, cause: Cause, range: Option<&str>) -> u64 {
    let causes = report.devices()[0].causes.iter().filter(|row| row.cause == cause);
    causes.filter(|row| row.range.as_ref().map(|site| &*site.name) == range).map(|row| row.ns).sum()
}

#[test]
fn the_stall_before_a_launch_is_explained() {
    let report = load("copy-launch-copy");
    assert_eq!(totals(&report), [(29_536, 976_571, 11)]);
    let gap = report.gaps().find(|gap| gap.ns() == 166_975).unwrap();
    let of = |cause| gap.parts.iter().filter(move |part| part.cause == cause);
    let stall = of(Host).max_by_key(|part| part.ns).unwrap();
    assert_eq!((&*stall.range.as_ref().unwrap().name, stall.ns), ("app::lookup<f64, 2>", 147_161));
    assert_eq!(
        [LaunchCall, LaunchLatency].map(|cause| of(cause).map(|part| part.ns).sum::<u64>()),
        [15_011, 1_129]
    );
    let in_launch =
        [ModuleLoad, LaunchCall, OtherCall].map(|cause| idle(&report, cause, Some("app::launch")));
    assert_eq!(in_launch, [166_212, 445_453, 1_501]);
}

#[test]
fn its_first_step_is_warm_up_its_third_an_outlier_and_only_the_copies_recur() {
    let report = load("copy-launch-copy");
    let steps = report.steps().unwrap();
    assert_eq!((steps.warm_up, steps.all.iter().position(|step| step.outlier)), (1, Some(2)));
    assert_eq!(
        (report.findings()[0].kind, report.findings()[0].recurring),
        (FindingKind::PageableCopies, true)
    );
    assert!(
        report
            .findings()
            .iter()
            .any(|found| (found.cause, found.ns, found.recurring) == (Host, 147_161, false))
    );
    let steady = report.narrow(&Filter::new().skip_warm_up(true)).unwrap();
    assert!(steady.devices()[0].causes.iter().all(|row| row.cause != ModuleLoad));
}

#[test]
fn every_planted_cause_is_found_and_no_bystander_is_blamed() {
    let report = load("causes");
    assert_eq!(totals(&report), [(6_602_879, 7_803_706, 231)]);
    for (cause, range, ns) in [
        (Host, Some("parse"), 401_239),
        (Host, Some("prepare"), 101_265),
        (Host, Some("outlasts"), 365_942),
        (Host, Some("culprit"), 700_639),
        (Memory, Some("case malloc"), 619_700),
        (CopyCall, Some("case pageable"), 907_963),
        (ModuleLoad, Some("case module load"), 23_630),
        (LaunchCall, Some("case tiny kernels"), 527_253),
        (LaunchLatency, Some("case tiny kernels"), 469_365),
        (Profiler, None, 70_492),
    ] {
        assert_eq!(idle(&report, cause, range), ns, "{cause} in {range:?}");
    }
    assert_eq!(["overlapped", "bystander"].map(|name| report.range(name).unwrap().idle_ns), [0, 0]);
}

#[test]
fn a_range_that_replays_a_graph_owns_its_kernels() {
    let report = load("causes");
    let replay = report.narrow(&Filter::new().range("replay")).unwrap();
    let kernels: Vec<_> = replay.kernels().iter().map(|kernel| (kernel.count, kernel.total_ns)).collect();
    assert_eq!(kernels, [(9, report.range("replay").unwrap().gpu_ns)]);
}

#[test]
fn a_diff_is_silent_on_the_same_run_and_catches_kernels_that_are_a_tenth_slower() {
    for path in ["nsys/causes.sqlite", "findings/host_work-flawed.nvtx"] {
        let report = Report::load(data(path)).unwrap();
        assert_eq!(Diff::new(&report, &report).to_string(), "");
        let mut slower = report.capture().clone();
        slower.devices[0].work.rewrite(|work| Work { end: work.end + (work.end - work.start) / 10, ..work });
        assert!(
            Diff::new(&report, &Report::new(slower)).regressions().any(|row| row.subject == Subject::Busy),
            "{path}"
        );
    }
}
