//! The replay of several threads and processes: which wait for each other, and whose time is the step's.

use nvtx_report::WhatIf;
use nvtx_trace::Work;

use crate::build::Run;
use crate::replay::{assert_near, predicted};
use crate::simulator::Op::*;
use crate::simulator::{STEPS, US, simulate, wide};

/// A launch on a stream and a wait for it, which together take `us`.
fn launch_and_wait(run: &mut Run, name: &str, stream: u32, start: u64, us: u64) {
    let (name, end) = (run.text(name), start + us * US);
    run.call("cuLaunchKernel", start, start + US);
    run.work(Work { start: start + US, end, name, stream, ..Work::default() });
    run.call("cuStreamSynchronize", start + US, end);
}

#[test]
fn threads_that_take_turns_wait_for_each_other() {
    let program = |us| {
        [Thread(0), wide("f", 0, 10), Thread(1), Host("backward", us), wide("b", 0, 10), Thread(0), Wait(0)]
    };
    let report = simulate(&program(1000)).run.report();
    assert_near(
        predicted(&report, WhatIf::new().scale("backward", 0.25)),
        simulate(&program(250)).step_ns,
        US,
    );
}

#[test]
fn code_before_a_hand_over_is_the_first_threads() {
    let program =
        |us| [Thread(0), wide("f", 0, 10), Host("loss", us), Thread(1), wide("b", 0, 10), Thread(0), Wait(0)];
    let report = simulate(&program(1000)).run.report();
    assert_eq!(report.critical_path()[0].range.as_ref().unwrap().name, "loss");
    assert_near(predicted(&report, WhatIf::new().scale("loss", 0.25)), simulate(&program(250)).step_ns, US);
}

#[test]
fn workers_whose_calls_never_overlap_are_still_independent() {
    let mut run = Run::new();
    for (worker, step) in (0..3).flat_map(|worker| (0..STEPS).map(move |step| (worker, step))) {
        let start = (step * 1100 + worker * 300) * US;
        run.on(0, worker).range("step", start, start + 1100 * US).range("prepare", start, start + 1000 * US);
        launch_and_wait(&mut run, "k", worker as u32, start + 1000 * US, 100);
    }
    assert_eq!(predicted(&run.report(), WhatIf::new().scale("prepare", 0.5)), 600 * US);
}

#[test]
fn a_step_waits_for_the_thread_of_each_gpu() {
    let mut run = Run::new();
    for start in (0..STEPS).map(|step| step * 1200 * US) {
        run.on(0, 0).range("step", start, start + 1200 * US).range("scatter", start, start + 200 * US);
        for (gpu, name, us) in [(0, "slow", 1000), (1, "quick", 800)] {
            launch_and_wait(run.on(0, 1 + gpu as u64).gpu(gpu), name, 7, start + 200 * US, us);
        }
    }
    let report = run.report();
    assert_near(predicted(&report, WhatIf::new().scale("slow", 0.5)), 1000 * US, 2 * US);
    assert_near(predicted(&report, WhatIf::new().scale("quick", 2.0)), 1800 * US, 2 * US);
    assert_near(predicted(&report, WhatIf::new().scale("scatter", 0.0)), 1000 * US, 2 * US);
}

#[test]
fn a_thread_that_only_waits_does_not_hide_a_one_off_saving() {
    const COMPILE_NS: u64 = 500_000 * US;
    let mut run = Run::new();
    run.launch(0, US).range("compile", 2 * US, COMPILE_NS);
    for start in (0..STEPS).map(|step| COMPILE_NS + step * 1000 * US) {
        launch_and_wait(run.on(0, 0).range("step", start, start + 1000 * US), "k", 0, start, 1000);
        run.on(0, 1).call("cuEventSynchronize", start + 2 * US, start + 1000 * US);
    }
    run.call("cuEventSynchronize", 5, US);
    assert_near(run.report().findings()[0].saving_ns, COMPILE_NS, 5 * US);
}

#[test]
fn a_process_that_does_not_make_the_steps_keeps_its_findings() {
    let mut run = simulate(&[wide("k", 0, 1000), Wait(0)]).run;
    run.on(1, 0).gpu(1);
    for start in (0..STEPS).map(|step| step * 1008 * US) {
        run.range("load", start, start + 900 * US).launch(start + 900 * US, 100 * US);
    }
    let report = run.report();
    assert!(
        report.findings().iter().map(|found| &found.range.as_ref().unwrap().name).eq(["load"]),
        "{report}"
    );
    assert_near(report.findings()[0].step_saving_ns.unwrap(), 900 * US, 10 * US);
}
