//! Steps, and how findings are ranked. Each kind of finding is also held to a real recording, in
//! the workspace's tests.

use nvtx_report::{FindingKind, Report};

use crate::build::{Run, training};

const MS: u64 = 1_000_000;

#[test]
fn warm_up_does_not_bury_what_recurs() {
    let mut late = Run::new();
    late.launch(0, 100).range("compile", 110, 453 * MS);
    for step in 0..20 {
        let start = (453 + 3 * step) * MS;
        late.range("step", start, start + 3 * MS)
            .range("load", start, start + MS)
            .launch(start + MS, 2 * MS - 10);
    }
    let report = late.report();
    let found = report.findings().iter().map(|it| (&*it.range.as_ref().unwrap().name, it.recurring, it.ns));
    assert_eq!(found.collect::<Vec<_>>(), [("load", true, 20 * MS), ("compile", false, 453 * MS - 110)]);
    assert!(report.to_string().contains("every step"));
}

#[test]
fn a_debug_build_is_blamed_for_the_host_code() {
    let mut run = training([(MS, 2 * MS); 20]);
    assert!(run.report().findings().iter().all(|found| found.kind != FindingKind::DebugBuild));
    run.capture.processes[0].debug_build = true;
    let debug = run.report().findings()[0].clone();
    assert!(debug.advice.contains("--release") && debug.step_saving_ns == Some(MS));
}

#[test]
fn slivers_of_host_code_do_not_make_a_long_wait_look_short() {
    let mut run = Run::new();
    for step in 0..40 {
        let start = step * MS;
        run.launch(start, 1000).launch(start + 2000, 1000).launch(start + 4000, 1000);
    }
    let report = run.report();
    let host = report.findings().iter().find(|found| found.kind == FindingKind::HostWork).unwrap();
    assert!(host.evidence.contains("mostly in waits of about 995 µs"), "{}", host.evidence);
    assert!(!host.advice.contains("Each wait is short"), "{}", host.advice);
}

#[test]
fn a_spike_is_parted_from_the_same_cause_in_every_step() {
    let report = training((0..20).map(|step| (if step == 7 { 100 * MS } else { MS }, MS))).report();
    let found: Vec<_> =
        report.findings().iter().map(|found| (found.recurring, found.ns, found.count)).collect();
    assert_eq!(found, [(true, 18 * MS, 18), (false, 100 * MS, 1)]);
    assert!(
        report.gaps().any(|gap| gap.start_ns == report.findings()[1].gap_start_ns && gap.ns() > 100 * MS)
    );
}

/// Twenty steps of a kernel, before each of which `calls` says what the host does and for how long.
fn steps_of<const N: usize>(calls: impl Fn(u64) -> [(&'static str, u64); N]) -> Report {
    let (mut run, mut now) = (Run::new(), 0);
    for step in 0..20 {
        let start = now;
        for (name, ns) in calls(step) {
            run.call(name, now, now + ns);
            now += ns;
        }
        run.launch(now, 1000);
        now += 1010;
        run.range("step", start, now);
    }
    run.report()
}

#[test]
fn each_half_of_a_pattern_names_its_own_call() {
    let report = steps_of(|step| [if step == 7 { ("cudaMallocHost", 900 * MS) } else { ("cudaMalloc", MS) }]);
    let [again, once] = report.findings() else { panic!("{report}") };
    assert!(again.evidence.ends_with("inside cudaMalloc."), "{report}");
    assert!(once.evidence.ends_with("inside cudaMallocHost."), "{report}");
}

#[test]
fn one_call_is_not_given_the_time_of_others() {
    let text = steps_of(|_| [("cuMemAlloc", 3 * MS), ("cuMemFree", 2 * MS)]).to_string();
    assert!(text.contains("allocating or freeing") && !text.contains("inside cuMemAlloc"), "{text}");
    assert!(text.contains("calls such as cuMemAlloc"), "{text}");
}

#[test]
fn advice_fits_the_call() {
    let advice = |report: Report| report.findings()[0].advice.clone();
    assert!(advice(steps_of(|_| [("cuMemAlloc", MS)])).contains("use a pool"));
    assert!(advice(steps_of(|_| [("cuMemAllocAsync", MS)])).contains("release threshold"));
    assert!(!advice(steps_of(|_| [("cuMemAllocAsync", 2000)])).contains("pool"));
    let load = |ns| advice(steps_of(|step| [("cuModuleLoadData", if step == 1 { ns } else { 0 })]));
    assert!(load(4000 * MS).contains("compiling PTX") && load(4 * MS).contains("Warm up"));
}

#[test]
fn warm_up_the_median_step_and_outliers_come_apart() {
    let loads = [900, 500, 100, 101, 99, 100, 700, 100, 102, 100];
    let report = training(loads.map(|load| (load, 90))).report();
    let steps = report.steps().unwrap();
    assert_eq!(
        (steps.all.len(), steps.warm_up, steps.median_ns, steps.busy_ns, steps.idle_ns),
        (10, 2, 200, 90, 110)
    );
    assert_eq!(steps.all.iter().map(|step| step.outlier).collect::<Vec<_>>(), loads.map(|load| load == 700));
}

#[test]
fn steps_that_the_host_only_queues_take_the_gpus_time() {
    let mut run = Run::new();
    for step in 0..20 {
        let (queued, runs) = (step * 100, 1000 + step * MS);
        run.range("step", queued, queued + 90).call("cudaLaunchKernel", queued, queued + 10).kernel(
            "k",
            runs,
            runs + MS,
        );
    }
    let report = run.report();
    let steps = report.steps().unwrap();
    assert_eq!((steps.median_ns, steps.spread_ns, steps.busy_ns, steps.warm_up), (MS, 0, MS, 0));
}

#[test]
fn numbered_steps_are_one_name() {
    let mut run = Run::new();
    for step in 0..4 {
        run.range(&format!("ProfilerStep#{step}"), step * 100, step * 100 + 100).launch(step * 100, 50);
    }
    assert_eq!(run.report().steps().unwrap().range.as_ref().unwrap().name, "ProfilerStep");
}

#[test]
fn without_ranges_steps_come_from_the_order_of_work() {
    let mut run = Run::new();
    run.call("cudaLaunchKernel", 0, 10).kernel("init", 10, 20);
    for (at, name) in (100..).step_by(100).zip(["a", "a", "b"].repeat(6)) {
        run.call("cudaLaunchKernel", at, at + 10).kernel(name, at + 10, at + 60);
    }
    let report = run.report();
    let steps = report.steps().unwrap();
    assert_eq!((&steps.range, steps.all.len(), steps.median_ns, steps.busy_ns), (&None, 6, 300, 150));
}

#[test]
fn a_healthy_gpu_gets_no_finding_but_the_command_for_its_top_kernel() {
    let mut run = training([(1000, MS); 30]);
    run.call("cudaLaunchKernel", 30 * MS, 30 * MS + 1).kernel("_ZN2ns4gemmIfEEvPT_", 30 * MS, 90 * MS);
    let report = run.report();
    assert_eq!(report.findings(), []);
    assert!(report.to_string().contains("cargo nvtx ncu --kernel gemm\n"));
    let odd = Run::new().kernel("a;b'$c", 0, 1).report();
    assert_eq!(odd.ncu_command().unwrap(), r"cargo nvtx ncu --kernel 'a;b'\''$c'");
}

#[test]
fn a_cause_spread_thinly_over_many_ranges_is_one_finding() {
    let mut run = Run::new();
    for op in 0..400 {
        run.range(&format!("op {op}"), op * 1000, op * 1000 + 1000).launch(op * 1000 + 500, 490);
    }
    let report = run.report();
    assert_eq!((report.findings()[0].kind, &report.findings()[0].range), (FindingKind::HostWork, &None));
    assert!(report.findings()[0].evidence.contains("399 ranges"));
}

#[test]
fn work_without_calls_is_a_finding() {
    assert_eq!(
        Run::new().orphan(0, 10).orphan(50, 60).report().findings()[0].kind,
        FindingKind::MissingCalls
    );
}

#[test]
fn a_wait_that_outweighs_all_others_is_one_off_even_beside_another_spike() {
    let load = |step| {
        [(7, 7000 * MS), (12, 20 * MS)].into_iter().find(|spike| spike.0 == step).map_or(MS, |spike| spike.1)
    };
    let report = training((0..20).map(|step| (load(step), MS))).report();
    let found: Vec<_> = report.findings().iter().map(|found| (found.recurring, found.ns)).collect();
    assert_eq!(found, [(true, 37 * MS), (false, 7000 * MS)]);
}

#[test]
fn the_ncu_command_is_never_cut() {
    let name = "sm80_xmma_".repeat(15);
    let text = Run::new().kernel(&name, 0, 1).report().to_string();
    assert!(text.contains(&format!("\n    cargo nvtx ncu --kernel {name}\n")), "{text}");
}
