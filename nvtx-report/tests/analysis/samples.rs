//! Which stack samples count, and which function they name.

use nvtx_capture::{Frame, Sample};
use nvtx_report::Report;

use crate::build::Run;

const STD: &str = "/rustc/0123/library/std/src/time.rs";

fn stack(run: &mut Run, frames: &[(&str, &str, u32)]) -> u32 {
    let frames = frames.iter().map(|&(function, file, line)| Frame {
        function: run.text(function),
        file: run.text(file),
        line,
    });
    let frames = frames.collect();
    run.capture.stacks.intern(frames)
}

/// Runs in `lookup` through 1,000 and sleeps from there to 3,000, with one sample in another function.
fn sampled() -> Run {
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
    run.thread().samples.extend(running.chain([Sample { time: 1000, ns: 2000, stack: lock, blocked: true }]));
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
    let text = report.to_string();
    assert!(
        text.contains("Hot functions (10 samples)") && text.contains("Hot functions of each range"),
        "{text}"
    );
    assert!(text.contains("blocked  app::receive  src/io.rs:7"), "{text}");
}
