//! The replay against programs that are really changed, on paper. Real recordings are held to real
//! times in the workspace's tests.

use std::time::Duration;

use nvtx_report::{Basis, Filter, FindingKind, PathKind, Report, WhatIf};
use nvtx_trace::{Direction, Frame, Sample, Work, WorkKind};
use proptest::prelude::*;

use crate::build::{Run, noise, seeded};
use crate::simulator::Op::{self, *};
use crate::simulator::{Recording, STEPS, US, narrow, simulate, wide};

pub(crate) fn predicted(report: &Report, changes: WhatIf) -> u64 {
    report.what_if(&changes).unwrap().predicted_ns()
}

#[track_caller]
pub(crate) fn assert_near(ns: u64, true_ns: u64, tolerance_ns: u64) {
    assert!(ns.abs_diff(true_ns) <= tolerance_ns, "{ns} is not {true_ns}");
}

/// The step that the first finding promises, and its kind.
fn first_finding(report: &Report) -> (FindingKind, u64) {
    let found = report.findings().first().unwrap_or_else(|| panic!("{report}"));
    (found.kind, report.steps().unwrap().unprofiled_ns.unwrap() - found.step_saving_ns.unwrap())
}

/// Steps of up to four streams. Each begins with a kernel `a` and host code `x`, so that both exist.
fn programs() -> impl Strategy<Value = Vec<Op>> {
    let (stream, us) = (0..4u32, (1..40u64).prop_map(|tens| tens * 10));
    let op = prop_oneof![
        2 => (prop::sample::select(&["x", "y"]), us.clone()).prop_map(|(name, us)| Host(name, us)),
        4 => (prop::sample::select(&["a", "b"]), stream.clone(), us).prop_map(|(name, stream, us)| narrow(name, stream, us)),
        2 => (stream.clone(), stream.clone()).prop_map(|(producer, waiter)| Follow(producer, waiter)),
        1 => stream.prop_map(Wait),
    ];
    prop::collection::vec(op, 0..12)
        .prop_map(|ops| [&[narrow("a", 0, 100), Host("x", 100)], &ops[..], &[WaitForAll]].concat())
}

fn scaled(program: &[Op], scaled_name: &str, halves: u64) -> Vec<Op> {
    let scale = |op: &Op| match *op {
        Host(name, us) if name == scaled_name => Host(name, us * halves / 2),
        Kernel { name, stream, us, .. } if name == scaled_name => narrow(name, stream, us * halves / 2),
        op => op,
    };
    program.iter().map(scale).collect()
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn with_no_cost_and_no_change_the_replay_is_the_recording(program in programs(), without_records: bool) {
        let simulation = Recording { without_records, ..Recording::default() }.simulate(&program);
        let report = simulation.run.report();
        prop_assert_eq!(report.steps().unwrap().unprofiled_ns, Some(simulation.step_ns));
        prop_assert_eq!(report.critical_path().iter().map(|part| part.ns).sum::<u64>(), simulation.step_ns);
        for found in report.findings() {
            prop_assert!(found.step_saving_ns.unwrap() <= simulation.step_ns);
            prop_assert!(found.saving_ns <= simulation.step_ns * STEPS);
        }
    }

    #[test]
    fn a_prediction_is_the_changed_program(program in programs(), name in prop::sample::select(&["a", "x"]), halves in 0..5u64) {
        let prediction = simulate(&program).run.report().what_if(&WhatIf::new().scale(name, halves as f64 / 2.0)).unwrap();
        assert_near(prediction.predicted_ns(), simulate(&scaled(&program, name, halves)).step_ns, 10 * US);
        prop_assert_eq!(prediction.critical_path().iter().map(|part| part.ns).sum::<u64>(), prediction.predicted_ns());
    }

    #[test]
    fn measured_costs_come_off(program in programs(), inside in 0..3 * US, outside in 0..30 * US) {
        let recorded = Recording { launch_cost_ns: (inside, outside), ..Recording::default() }.simulate(&program);
        let steps = recorded.run.report().steps().unwrap().clone();
        prop_assert_eq!((steps.median_ns, steps.unprofiled_basis), (recorded.step_ns, Some(Basis::Measured)));
        assert_near(steps.unprofiled_ns.unwrap(), simulate(&program).step_ns, 5 * US);
    }
}

#[test]
fn idle_time_that_only_the_profiler_caused_is_no_finding() {
    let program = [vec![wide("k", 0, 10); 100], vec![Wait(0)]].concat();
    let recorded = Recording { launch_cost_ns: (3 * US, 14 * US), ..Recording::default() }.simulate(&program);
    let report = recorded.run.report();
    assert!(report.steps().unwrap().idle_ns > 900 * US);
    assert_near(report.steps().unwrap().unprofiled_ns.unwrap(), simulate(&program).step_ns, 5 * US);
    assert_eq!(report.findings(), []);
}

#[test]
fn calls_that_were_not_recorded_still_cost() {
    let mut run = Run::new();
    run.capture.costs.get_mut("left_out_call").unwrap().recorded_ns = 200.0;
    run.capture.costs.get_mut("launch").unwrap().inside_ns = 10.0;
    for step in 0..10 {
        let start = u64::from(step) * 1000 * US;
        run.range("step", start, start + 1000 * US).next_id(1 + step * 1001).launch(start + 900 * US, US);
    }
    // A thousand of them, at 1.6 times the driver's cost since this program uses the runtime.
    assert_eq!(run.report().steps().unwrap().unprofiled_ns, Some(680 * US));
}

#[test]
fn without_measured_costs_the_step_is_modelled_and_without_calls_it_is_unknown() {
    let mut run = simulate(&[wide("k", 0, 1), wide("k", 0, 1), Wait(0)]).run;
    run.capture.costs.clear();
    let steps = run.report().steps().unwrap().clone();
    assert!(
        steps.unprofiled_basis == Some(Basis::Modelled) && steps.unprofiled_ns.unwrap() < steps.median_ns
    );
    run.capture.threads[0].calls = Default::default();
    let steps = run.report().steps().unwrap().clone();
    assert_eq!((steps.unprofiled_basis, steps.unprofiled_ns), (None, None));
}

#[test]
fn the_largest_kernel_need_not_be_on_the_critical_path() {
    let program =
        [narrow("large", 1, 800), narrow("first", 0, 450), narrow("second", 0, 600), Follow(1, 0), Wait(0)];
    let report = simulate(&program).run.report();
    let top: Vec<_> =
        report.critical_path().iter().take(2).map(|part| (part.kind, &*part.name, part.ns)).collect();
    assert_eq!(top, [(PathKind::Kernel, "second", 600 * US), (PathKind::Kernel, "first", 450 * US)]);
    assert_eq!(predicted(&report, WhatIf::new().scale("large", 0.5)), report.steps().unwrap().median_ns);
    assert_near(predicted(&report, WhatIf::new().scale("second", 0.0)), 808 * US, 2 * US);
}

#[test]
fn a_host_that_runs_ahead_becomes_the_limit() {
    let report = simulate(&[Host("x", 100), wide("k", 0, 1000)]).run.report();
    assert_eq!(predicted(&report, WhatIf::new().scale("x", 0.0)), 1001 * US);
    assert_eq!(predicted(&report, WhatIf::new().scale("k", 0.01)), 103 * US);
}

#[test]
fn waits_are_inferred_where_nothing_records_them() {
    let program = [
        Upload { stream: 1, us: 300 },
        Follow(1, 0),
        wide("k", 0, 500),
        Follow(0, 2),
        wide("l", 2, 200),
        Wait(2),
    ];
    let report = Recording { without_records: true, ..Recording::default() }.simulate(&program).run.report();
    let prediction = report.what_if(&WhatIf::new().scale("k", 0.5)).unwrap();
    assert_eq!(prediction.predicted_ns(), prediction.unprofiled_ns() - 250 * US);
    assert!(prediction.warnings().iter().any(|warning| warning.contains("infers")), "{prediction}");
}

#[test]
fn polling_is_waiting() {
    let report = simulate(&[wide("k", 0, 500), Poll(0)]).run.report();
    assert_near(
        predicted(&report, WhatIf::new().scale("k", 0.5)),
        simulate(&[wide("k", 0, 250), Poll(0)]).step_ns,
        3 * US,
    );
}

#[test]
fn a_wait_that_the_capture_lacks_is_warned_of() {
    let prediction =
        simulate(&[wide("k", 0, 500), Host("x", 510)]).run.report().what_if(&WhatIf::new().scale("k", 0.5));
    assert!(prediction.unwrap().warnings().iter().any(|warning| warning.contains("in another way")));
}

#[test]
fn dropping_a_wait_hides_host_code_but_is_not_ranked_above_it() {
    let report = simulate(&[Host("x", 100), wide("k", 0, 200), Wait(0)]).run.report();
    assert_eq!(
        predicted(&report, WhatIf::new().no_sync("wait")),
        simulate(&[Host("x", 100), wide("k", 0, 200)]).step_ns
    );
    assert_eq!(
        first_finding(&report),
        (FindingKind::HostWork, simulate(&[wide("k", 0, 200), Wait(0)]).step_ns)
    );
}

#[test]
fn streams_in_a_chain_are_a_finding_only_if_their_kernels_fit_side_by_side() {
    let chain = |kernel: fn(&'static str, u32, u64) -> Op| {
        let ops: Vec<_> =
            (0..4).flat_map(|stream| [Follow((stream + 3) % 4, stream), kernel("k", stream, 500)]).collect();
        simulate(&ops).run.report()
    };
    let report = chain(narrow);
    let serial = report.findings().iter().find(|found| found.kind == FindingKind::SerialStreams).unwrap();
    assert_eq!(serial.step_saving_ns, Some(3 * 501 * US));
    assert_eq!(chain(wide).findings(), []);
}

#[test]
fn a_kernel_is_narrow_only_if_nothing_fills_the_gpu_beside_it() {
    assert_eq!(
        first_finding(&simulate(&[narrow("k", 0, 800)]).run.report()),
        (FindingKind::NarrowKernels, 103 * US)
    );
    let side_by_side: Vec<_> = (0..8).map(|stream| narrow("k", stream, 800)).collect();
    assert_eq!(simulate(&side_by_side).run.report().findings(), []);
}

#[test]
fn copies_are_exposed_until_they_overlap() {
    let upload = Upload { stream: 1, us: 400 };
    let (kind, ns) =
        first_finding(&simulate(&[Follow(0, 1), upload, Follow(1, 0), wide("k", 0, 600)]).run.report());
    let overlapped = simulate(&[upload, Follow(1, 0), wide("k", 0, 600)]);
    assert_eq!(kind, FindingKind::ExposedCopies);
    assert_near(ns, overlapped.step_ns, 2 * US);
    assert_eq!(overlapped.run.report().findings(), []);
}

#[test]
fn a_stream_that_waits_for_a_host_callback_names_it() {
    let program = |us| [Callback { stream: 1, us }, Follow(1, 0), wide("k", 0, 500), Wait(0)];
    for without_records in [false, true] {
        let report =
            Recording { without_records, ..Recording::default() }.simulate(&program(2000)).run.report();
        assert!(report.findings()[0].evidence.contains("the host callback callback"), "{report}");
        assert_near(first_finding(&report).1, simulate(&program(0)).step_ns, 5 * US);
        assert_near(
            predicted(&report, WhatIf::new().scale("callback", 0.5)),
            simulate(&program(1000)).step_ns,
            5 * US,
        );
    }
}

#[test]
fn each_sampled_function_saves_its_own_time() {
    let mut run = simulate(&[Host("x", 3000), wide("k", 0, 1000), Wait(0)]).run;
    let step_ns = run.report().steps().unwrap().median_ns;
    let [parse, augment] = ["parse", "augment"].map(|name| {
        let frame = Frame { function: run.text(name), file: run.text("src/main.rs"), line: 1 };
        run.capture.stacks.intern(vec![frame])
    });
    for step in 0..STEPS {
        for (index, stack) in (0..).zip([parse, augment, augment]) {
            let time = step * step_ns + (index * 1000 + 500) * US;
            run.thread().events.push_sample(Sample { time, ns: 1000 * US, stack, blocked: false });
        }
    }
    let report = run.report();
    let savings: Vec<_> = report.findings().iter().map(|found| found.step_saving_ns.unwrap()).collect();
    assert_eq!(savings, [2000 * US, 1000 * US]);
    assert_eq!(predicted(&report, WhatIf::new().scale("augment", 0.5)), step_ns - 1000 * US);
    assert_eq!((&*report.critical_path()[0].name, report.critical_path()[0].ns), ("augment", 2000 * US));
}

#[test]
fn a_run_too_long_to_replay_whole_gives_the_same_answer() {
    let program = [vec![Host("x", 4000)], vec![wide("k", 0, 5); 4000], vec![Wait(0)]].concat();
    let simulation = simulate(&program);
    let report = simulation.run.report();
    assert_eq!(first_finding(&report), (FindingKind::HostWork, simulation.step_ns - 4000 * US));
    assert_near(report.findings()[0].saving_ns, STEPS * 4000 * US, 4000 * US);
}

#[test]
fn what_recurs_only_after_the_loop_is_still_a_finding() {
    let mut run = simulate(&[wide("k", 0, 1000), Wait(0)]).run;
    for start in (0..5).map(|round| (25_000 + round * 2000) * US) {
        run.range("evaluate", start, start + 1900 * US).launch(start + 1900 * US, 90 * US);
    }
    let report = run.report();
    let found =
        report.findings().iter().find(|found| found.range.as_ref().is_some_and(|it| it.name == "evaluate"));
    assert_eq!(found.unwrap().step_saving_ns, Some(0));
    assert_near(found.unwrap().saving_ns, 5 * 1900 * US, 400 * US);
}

#[test]
fn a_long_run_with_no_steps_is_scaled_by_its_work_and_not_by_its_start_up() {
    const COMPILE_NS: u64 = 60_000_000 * US;
    let mut run = Run::new();
    run.launch(0, US).range("compile", 2 * US, COMPILE_NS);
    for (start, name) in (0..40_000).map(|index| COMPILE_NS + index * 100 * US).zip(noise(1, 500)) {
        let called = start + 60 * US;
        run.call("cuLaunchKernel", called, called + US).kernel(
            &format!("k{name}"),
            called + US,
            start + 100 * US,
        );
    }
    let report = run.report();
    let [again, once] = report.findings() else { panic!("{report}") };
    assert_eq!(report.steps(), None);
    assert_near(again.saving_ns, 40_000 * 61 * US, 50_000 * US);
    assert_near(once.saving_ns, COMPILE_NS, 100 * US);
}

#[test]
fn steps_whose_work_is_cut_off_are_not_steps_of_no_time() {
    let report = simulate(&[Host("x", 100), wide("k", 0, 2000)]).run.report();
    let steps =
        report.narrow(&Filter::new().until(Duration::from_millis(12))).unwrap().steps().unwrap().clone();
    assert_eq!((steps.median_ns, steps.unprofiled_ns), (2001 * US, Some(2001 * US)));
}

#[test]
fn a_change_to_few_steps_gives_the_mean_step_too() {
    let (mut run, mut now) = (Run::new(), 0);
    for step in 0..41 {
        let end = now + if step % 10 == 5 { 11_000 } else { 1000 } * US;
        run.range("step", now, end).launch(now, US).range("checkpoint", now + 1000 * US, end);
        now = end;
    }
    let prediction = run.report().what_if(&WhatIf::new().scale("checkpoint", 0.0)).unwrap();
    assert_eq!(prediction.predicted_ns(), 1000 * US);
    assert!(prediction.warnings()[0].contains("mean step would go from 2.00 ms to 1.00 ms"), "{prediction}");
}

#[test]
fn a_download_blocks_however_far_apart_the_clocks_are() {
    let kind = WorkKind::Copy { direction: Direction::DeviceToHost, pageable: true };
    for skew in [0, 40 * US] {
        let mut run = Run::new();
        for start in (0..20).map(|step| step * 1000 * US) {
            let done = start + 990 * US + skew;
            run.range("step", start, start + 1000 * US);
            run.call("cuLaunchKernel", start, start + US).kernel("k", done - 988 * US, done);
            run.call("cuMemcpyDtoH", start + US, start + 1000 * US);
            run.work(Work { start: done + US, end: done + 2 * US, kind, bytes: 4, ..Work::default() });
        }
        assert_eq!(predicted(&run.report(), WhatIf::new().scale("k", 0.5)), 506 * US);
    }
}

#[test]
fn a_launch_that_found_the_queue_full_is_not_slow() {
    const DEPTH: u64 = 1000;
    let (mut run, mut now) = (Run::new(), 0);
    for index in 0..5000u64 {
        let returned = (now + 4 * US).max(index.saturating_sub(DEPTH) * 15 * US);
        run.range("step", now, returned).call("cuLaunchKernel", now, returned);
        run.kernel("k", (5 + index * 15) * US, (20 + index * 15) * US);
        now = returned;
    }
    assert_eq!(predicted(&run.report(), WhatIf::new().scale("k", 0.4)), 6 * US);
}

#[test]
fn streams_that_fork_and_join_are_not_in_a_chain() {
    let program = |us| {
        [
            narrow("first", 0, 100),
            Follow(0, 1),
            wide("a", 0, us),
            narrow("b", 1, 300),
            Follow(1, 0),
            wide("last", 0, 100),
            Wait(0),
        ]
    };
    for without_records in [false, true] {
        let report =
            Recording { without_records, ..Recording::default() }.simulate(&program(500)).run.report();
        assert!(report.findings().iter().all(|found| found.kind != FindingKind::SerialStreams), "{report}");
        assert_near(
            predicted(&report, WhatIf::new().scale("a", 0.2)),
            simulate(&program(100)).step_ns,
            5 * US,
        );
    }
}

#[test]
fn a_loop_of_one_short_launch_is_cured_by_a_graph_of_several_steps() {
    assert_eq!(
        first_finding(&simulate(&[Host("step", 2), wide("k", 0, 1)]).run.report()).0,
        FindingKind::TinyKernels
    );
}
