//! Which stack samples count, and which function they name.

use nvtx_report::Report;
use nvtx_trace::{Event, EventKind, Frame, Name, Sample, StackId};

use crate::build::{Run, training};

const STD: &str = "/rustc/0123/library/std/src/time.rs";

pub(crate) fn stack(run: &mut Run, frames: &[(&str, &str, u32)]) -> StackId {
    let frames = frames.iter().map(|&(function, file, line)| Frame {
        function: run.text(function),
        file: run.text(file),
        line,
    });
    let frames = frames.collect();
    run.capture.stacks.intern(frames)
}

/// Runs in `lookup` through 1,000 and sleeps from there to 3,000, with one sample in another function.
pub(crate) fn sampled() -> Run {
    let mut run = Run::new();
    let (lookup, main) = (("app::lookup", "src/main.rs", 18), ("app::main", "src/main.rs", 5));
    let clock =
        stack(&mut run, &[("clock_gettime", "", 0), ("std::time::Instant::now", STD, 9), lookup, main]);
    let hash = stack(
        &mut run,
        &[("ahash::mix", "/h/.cargo/registry/src/i/ahash/lib.rs", 1), (lookup.0, lookup.1, 19), main],
    );
    let lock = stack(&mut run, &[("syscall", "", 0), ("app::receive", "src/io.rs", 7), main]);
    let running = (0..10).map(|n| Sample {
        time: n * 100 + 5,
        ns: 100,
        stack: if n == 5 { hash } else { clock },
        blocked: false,
    });
    for sample in running.chain([Sample { time: 1000, ns: 2000, stack: lock, blocked: true }]) {
        run.thread().events.push_sample(sample);
    }
    run.range("first", 0, 1000).range("second", 1000, 3100);
    run
}

fn hot(report: &Report) -> Vec<(&str, Option<u32>, bool, u64, u64)> {
    report
        .hot_functions()
        .iter()
        .map(|it| (&*it.frame.function, it.frame.line, it.blocked, it.samples, it.ns))
        .collect()
}

#[test]
fn only_samples_in_host_parts_count_and_they_name_the_programs_function() {
    let mut run = sampled();
    run.launch(0, 240).call("cudaFree", 700, 800).launch(900, 1590).launch(3000, 10);
    let report = run.report();
    assert_eq!(
        hot(&report),
        [("app::lookup", Some(18), false, 5, 500), ("app::receive", Some(7), true, 1, 500)]
    );
    assert_eq!(report.hot_functions()[0].callers[0].function, "app::main");
    assert_eq!(report.host_stacks().iter().map(|stack| stack.samples).sum::<u64>(), 6);
    let evidence = "running in app::lookup (src/main.rs:18) in 5 of 5 samples";
    assert!(report.findings().iter().any(|found| found.evidence.contains(evidence)), "{report}");
}

#[test]
fn with_no_gpu_every_sample_counts_for_the_run_and_for_its_range() {
    let report = sampled().report();
    assert_eq!(
        hot(&report),
        [("app::lookup", Some(18), false, 10, 1000), ("app::receive", Some(7), true, 1, 2000)]
    );
    let text = format!("{report:#}");
    assert!(
        text.contains("Hot functions (10 samples)") && text.contains("Hot functions of each range"),
        "{text}"
    );
    assert!(text.contains("blocked  app::receive  src/io.rs:7"), "{text}");
}

#[test]
fn a_finding_quotes_only_the_samples_in_its_own_gaps() {
    let mut run = training((0..20).map(|step| (if step == 7 { 100_000 } else { 1000 }, 1000)));
    let [usual, rare] = ["app::usual", "app::rare"].map(|name| stack(&mut run, &[(name, "src/main.rs", 1)]));
    let loads: Vec<_> = run.thread().ranges.iter().skip(1).step_by(2).collect();
    for (step, load) in loads.iter().enumerate() {
        let stack = if step == 7 { rare } else { usual };
        run.thread().events.push_sample(Sample { time: load.start + 1, ns: 1000, stack, blocked: false });
    }
    let report = run.report();
    let [again, once] = report.findings() else { panic!("{report}") };
    assert!(again.evidence.ends_with("app::usual (src/main.rs:1) in 18 of 18 samples."), "{report}");
    assert!(once.evidence.ends_with("app::rare (src/main.rs:1) in 1 of 1 sample."), "{report}");
}

#[test]
fn dependencies_are_shown_when_much_of_the_time_is_in_them() {
    let mut run = sampled();
    assert!(!format!("{:#}", run.report()).contains("inside dependencies"));
    let hash = Name::Stack(run.thread().events.samples().nth(5).unwrap().stack);
    let in_hash = |sample: Event| if sample.start < 400 { Event { name: hash, ..sample } } else { sample };
    run.thread().events.of_mut(EventKind::Sample).rewrite(in_hash);
    let text = format!("{:#}", run.report());
    assert!(
        text.contains("inside dependencies (5 samples)") && text.contains("running  ahash::mix"),
        "{text}"
    );
}
