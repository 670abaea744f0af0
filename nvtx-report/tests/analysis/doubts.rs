//! Records that are missing or cannot be right get a warning with their size, and no advice rests on them.

use std::time::Duration;

use nvtx_report::{Filter, FindingKind, Report};
use nvtx_trace::{Call, Interval, Warning, Work};
use proptest::prelude::*;

use crate::build::{Run, seeded};

const MS: u64 = 1_000_000;

/// Steps of 10 ms: 4 ms of host code, a launch, and a wait for its kernel, whose record may be lost.
fn steps(count: u64, is_lost: impl Fn(u64) -> bool) -> Run {
    let mut run = Run::new();
    for (step, at) in (0..count).map(|step| (step, step * 10 * MS)) {
        run.range("step", at, at + 10 * MS).range("load", at, at + 4 * MS);
        run.call("cudaLaunchKernel", at + 4 * MS, at + 4 * MS + 10);
        if !is_lost(step) {
            run.kernel("k", at + 4 * MS + 10, at + 10 * MS - 10);
        }
        run.call("cudaStreamSynchronize", at + 4 * MS + 10, at + 10 * MS);
    }
    run
}

#[track_caller]
fn assert_warns(report: &Report, words: &str) {
    assert!(report.warnings().iter().any(|warning| warning.contains(words)), "{:#?}", report.warnings());
}

#[track_caller]
fn assert_silent(run: &Run) {
    assert_eq!(run.report().warnings(), [""; 0]);
}

#[track_caller]
fn assert_no_advice(report: &Report) {
    assert_eq!((report.findings(), report.ncu_command()), (&[][..], None));
    assert_eq!(report.steps().and_then(|steps| steps.unprofiled_ns), None);
    let text = report.to_string();
    assert!(text.contains("Records are missing or wrong") && !text.contains("Nothing:"), "{text}");
}

#[test]
fn many_lost_kernels_withdraw_the_advice_and_leave_the_figures() {
    let report = steps(6, |step| (1..5).contains(&step)).report();
    assert_warns(&report, "4 of 6 launches, the first at 14.000000 ms, have no GPU work");
    assert_warns(&report, "40.0 ms of the idle time is where records are missing");
    assert_eq!(report.devices()[0].idle_ns, 44 * MS + 20);
    assert_no_advice(&report);
}

#[test]
fn a_run_whose_every_kernel_is_lost_is_not_said_to_have_none() {
    let report = steps(6, |_| true).report();
    assert_warns(&report, "6 of 6 launches");
    assert!(report.to_string().contains("No GPU work is known"), "{report}");
    assert_no_advice(&report);
}

#[test]
fn a_few_lost_kernels_cost_only_their_own_gaps() {
    let report = steps(100, |step| (10..13).contains(&step)).report();
    assert_warns(&report, "3 of 100 launches");
    let found: Vec<_> = report.findings().iter().map(|found| (found.kind, found.ns)).collect();
    assert_eq!(found, [(FindingKind::HostWork, 95 * 4 * MS)]);
}

#[test]
fn launches_into_a_graph_on_any_thread_are_not_lost() {
    let mut run = steps(4, |_| false);
    run.call("cudaStreamBeginCapture", 40 * MS, 41 * MS).call("cuStreamBeginCapture", 40 * MS + 1, 41 * MS);
    run.call("cudaLaunchKernel", 41 * MS, 42 * MS).call("cudaStreamEndCapture", 44 * MS, 45 * MS);
    run.on(0, 1).call("cuLaunchKernelEx", 42 * MS, 43 * MS).launch(50 * MS, 10);
    assert_silent(&run);
    run.call("cudaLaunchKernel", 46 * MS, 47 * MS);
    assert_warns(&run.report(), "1 of 6 launches, at 46.000000 ms, has no GPU work");
}

#[test]
fn calls_that_need_not_have_work_are_not_lost() {
    for name in ["cudaMemcpyAsync", "cudaMemsetAsync", "cudaLaunchHostFunc", "cudaGraphKernelNodeSetParams"] {
        assert_silent(steps(4, |_| false).call(name, 11 * MS, 12 * MS).call(name, 12 * MS, 13 * MS));
    }
    // A graph may be empty.
    assert_silent(steps(4, |_| false).call("cudaGraphLaunch", 11 * MS, 12 * MS));
    // The work has the id of the driver's call inside, and not the runtime's.
    let mut run = steps(4, |_| false);
    run.call("cudaLaunchKernel", 11 * MS, 12 * MS).call("cuLaunchKernel", 11 * MS + 1, 12 * MS - 1);
    assert_silent(run.kernel("k", 12 * MS, 13 * MS));
}

#[test]
fn work_with_no_id_may_be_that_of_any_launch() {
    let mut run = steps(4, |_| false);
    run.capture.devices[0].work.rewrite(|work| Work { correlation: 0, ..work });
    assert!(run.report().warnings().iter().all(|warning| !warning.contains("launches")));
}

#[test]
fn launches_at_the_edges_of_a_recording_are_not_lost() {
    let mut run = steps(4, |_| false);
    run.call("cudaLaunchKernel", 10, 20).call("cudaLaunchKernel", 40 * MS, 41 * MS);
    assert_silent(&run);

    let mut run = steps(4, |_| false);
    run.capture.windows = vec![Interval::new(0, 21 * MS), Interval::new(23 * MS, 40 * MS)];
    for at in [20 * MS, 22 * MS, 23 * MS] {
        run.call("cudaLaunchKernel", at, at + 10);
    }
    assert!(run.report().warnings().iter().all(|warning| warning.starts_with("Only 2 windows")));
}

#[test]
fn narrowing_loses_no_launch_and_counts_only_its_own() {
    let mut run = steps(6, |_| false);
    let report = run.gpu(1).launch(MS, 10).launch(11 * MS, 10).report();
    for filter in [Filter::new().device(1), Filter::new().until(Duration::from_millis(15))] {
        assert_eq!(report.narrow(&filter).unwrap().warnings(), [""; 0]);
    }
    let report = steps(20, |step| step < 10 && step > 0).report();
    let later = report.narrow(&Filter::new().since(Duration::from_millis(110))).unwrap();
    assert_eq!((later.warnings(), later.findings().len()), (&[][..], 1));
}

#[test]
fn a_death_is_told_with_what_is_missing() {
    let mut run = steps(20, |_| false);
    run.capture.warn(Warning::AbnormalExit { pid: 100 });
    let whole = "Process 100 did not exit normally. Every launch that was recorded has its GPU work. Its CUDA \
                 calls and GPU work end at 200.000000 ms; any later ones are missing.";
    assert_eq!(run.report().warnings(), [whole]);

    run.call("cudaLaunchKernel", 200 * MS, 201 * MS).call("cudaLaunchKernel", 201 * MS, 202 * MS);
    let report = run.range("doomed", 200 * MS, 205 * MS).report();
    let cut = "Process 100 did not exit normally. 2 of 22 launches, the first at 200.000000 ms, have no GPU work \
               in the capture: it had not finished or been written when it died. Its CUDA calls and GPU work \
               end at 202.000000 ms, 3.00 ms before it was last seen; any later ones are missing.";
    assert_eq!(report.warnings(), [cut]);
    assert_eq!(report.findings()[0].kind, FindingKind::HostWork);
}

#[test]
fn steps_after_the_last_record_of_a_dead_process_are_not_idle() {
    let mut run = steps(3, |_| false);
    for at in (3..20).map(|step| step * 10 * MS) {
        run.range("step", at, at + 10 * MS).range("load", at, at + 4 * MS);
    }
    run.capture.warn(Warning::AbnormalExit { pid: 100 });
    let report = run.report();
    assert_warns(&report, "end at 30.000000 ms, 170 ms before it was last seen");
    assert_eq!(report.devices()[0].idle_ns, 8 * MS + 40);
    assert_no_advice(&report);
}

#[test]
fn a_kernel_that_never_finished_puts_the_gaps_of_other_streams_in_doubt() {
    let mut run = steps(20, |_| false);
    run.on(0, 1).call("cudaLaunchKernel", 11 * MS, 12 * MS);
    assert_eq!(run.report().findings().len(), 1);
    run.capture.warn(Warning::AbnormalExit { pid: 100 });
    assert_no_advice(&run.report());
}

#[test]
fn a_helper_that_was_killed_casts_no_doubt_on_the_rest() {
    let mut run = steps(20, |_| false);
    run.on(1, 0).range("serve", 0, 200 * MS).call("cudaMalloc", 0, MS);
    run.capture.warn(Warning::AbnormalExit { pid: 101 });
    assert_eq!(run.report().findings().len(), 1);
}

/// Twenty steps on stream 7, whose second kernel is changed.
fn with_second_kernel(change: impl Fn(Work) -> Work) -> Run {
    let mut run = steps(20, |_| false);
    let on_stream = |work| Work { stream: 7, ..work };
    let change = |work: Work| if work.correlation == 3 { change(work) } else { work };
    run.capture.devices[0].work.rewrite(|work| change(on_stream(work)));
    run
}

#[test]
fn a_kernel_that_outlasts_later_ones_on_its_stream_cannot_be_right() {
    let report = with_second_kernel(|work| Work { end: 200 * MS, ..work }).report();
    assert_warns(&report, "cannot be right for 1 piece of GPU work, from 14.000010 ms on");
    assert_warns(&report, "Up to 176 ms of the busy time may have been idle");
    assert_no_advice(&report);
}

#[test]
fn work_may_overlap_on_other_streams_in_a_graph_or_with_its_successor() {
    assert_silent(&with_second_kernel(|work| Work { end: 200 * MS, stream: 8, ..work }));
    assert_silent(&with_second_kernel(|work| Work { end: 200 * MS, graph_node: 1, ..work }));
    assert_silent(&with_second_kernel(|work| Work { end: 31 * MS, ..work }));
}

#[test]
fn a_clock_that_is_far_behind_withdraws_the_advice_and_a_slight_skew_does_not() {
    let behind = |ns| {
        let mut run = steps(20, |_| false);
        run.capture.devices[0].work.rewrite(|work| Work {
            start: work.start - ns,
            end: work.end - ns,
            ..work
        });
        run.report()
    };
    assert_warns(&behind(3 * MS), "20 pieces of GPU work began up to 3.00 ms before");
    assert_no_advice(&behind(3 * MS));
    assert_warns(
        &behind(2010),
        "up to 2.00 µs before the submitting call did: the GPU's clock and the host's disagree a little",
    );
    assert_eq!(behind(2010).findings()[0].kind, FindingKind::HostWork);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_kernel_that_was_waited_for_and_lost_is_counted(
        is_lost in prop::collection::vec(prop::bool::weighted(0.2), 3..40),
        threads in 1..4_usize,
    ) {
        let mut run = steps(is_lost.len() as u64, |step| is_lost[step as usize]);
        let calls: Vec<Call> = std::mem::take(&mut run.thread().calls).iter().collect();
        for (index, call) in calls.into_iter().enumerate() {
            run.on(0, (index % threads) as u64).thread().calls.push(call);
        }
        let (report, lost) = (run.report(), is_lost.iter().filter(|&&is_lost| is_lost).count());
        let expected = format!("{lost} of {} launches", is_lost.len());
        prop_assert_eq!(report.warnings().first().map(|first| first.starts_with(&expected)), (lost > 0).then_some(true));
        prop_assert!(report.findings().iter().all(|found| found.kind == FindingKind::HostWork));
    }
}

#[test]
fn only_work_at_the_edges_of_a_window_may_lack_its_call() {
    let missing = |is_window: bool, has_hole: bool| {
        let mut run = Run::new();
        run.capture.windows.extend(is_window.then_some(Interval::new(0, 1000)));
        run.orphan(10, 20).orphan(20, 30).orphan(30, 40).launch(100, 50);
        if has_hole {
            run.orphan(200, 210);
        }
        let report = run.launch(300, 50).orphan(400, 410).report();
        let warnings = report.warnings().iter();
        let count =
            |text: &String| text.strip_prefix("The submitting call is missing for ")?[..1].parse().ok();
        warnings.filter_map(count).next()
    };
    assert_eq!([missing(true, false), missing(true, true), missing(false, false)], [None, Some(1), Some(4)]);
}
