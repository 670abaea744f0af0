//! The text as it is by default: a steady step, and little else.

use nvtx_report::Layout;

use crate::build::Run;

const MS: u64 = 1_000_000;

/// Five seconds of start-up, and then ten steps. In each, the host works for `host_ms[gpu]` and then each GPU for 4 ms.
fn job(host_ms: &[u64]) -> Run {
    let mut run = Run::new();
    for (gpu, &host) in host_ms.iter().enumerate() {
        run.on(0, gpu as u64).gpu(gpu).range("setup", 0, 5000 * MS);
        run.call("cudaLaunchKernel", 0, 10).kernel("autotune", 10, 900 * MS);
        for at in (0..10).map(|step| (5000 + 10 * step) * MS) {
            let (launched, end) = (at + host * MS, at + 10 * MS);
            run.range("step", at, end).range("load", at, launched).call(
                "cudaLaunchKernel",
                launched,
                launched + 1,
            );
            run.kernel("solve", launched + 1, end).call("cudaStreamSynchronize", launched + 1, end);
        }
    }
    run
}

fn lines(run: &Run) -> Vec<String> {
    let text = run.report().to_text(&Layout::new().width(200));
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn figures_are_those_of_a_step_and_start_up_has_one_line() {
    let lines = lines(&job(&[6]));
    for expected in [
        "That is the median of 10 steps, spread 0 ns. Tables give the mean of 9. Left out: start-up, 5.01 s.",
        "6.00 ms >99% host code load",
        "step 1 10.0 ms 4.00 ms",
        "load 1 6.00 ms",
        "solve 1 4.00 ms 4.00 ms",
    ] {
        assert!(lines.iter().any(|line| line == expected), "no `{expected}` in {lines:#?}");
    }
    assert!(
        lines.iter().filter(|line| line.contains("setup")).all(|line| line.starts_with("Outside the steps"))
    );
    assert!(lines.iter().all(|line| !line.contains("autotune")), "{lines:#?}");
}

/// Steps that keep the GPU busy for 10 ms, after so many milliseconds of `load`.
fn loop_with(loads_ms: impl Iterator<Item = u64>) -> Run {
    let (mut run, mut at) = (Run::new(), 0);
    for load in loads_ms.map(|ms| ms * MS) {
        let (launched, end) = (at + load, at + load + 10 * MS);
        run.range("step", at, end).range("load", at, launched).call(
            "cudaLaunchKernel",
            launched,
            launched + 1,
        );
        run.kernel("solve", launched + 1, end).call("cudaStreamSynchronize", launched + 1, end);
        at = end;
    }
    run
}

#[test]
fn slow_steps_count_if_they_come_back() {
    let often = lines(&loop_with((0..41).map(|step| if step % 4 == 3 { 100 } else { 0 })));
    assert!(often[2].contains("with 10 outliers that take 78% of the time"), "{often:#?}");
    assert!(often.contains(&"25.0 ms >99% host code load".to_owned()), "{often:#?}");
    let once = lines(&loop_with((0..41).map(|step| if step == 20 { 1000 } else { 0 })));
    assert!(once[2].ends_with("Left out: 1 outlier, 1.01 s."), "{once:#?}");
    assert!(once.iter().any(|line| line.contains("in load, once: save 1.00 s")), "{once:#?}");
}

#[test]
fn a_long_start_up_is_named_even_if_the_steps_are_healthy() {
    let lines = lines(&job(&[0])).join("\n");
    assert!(
        lines.contains("In the steps: Nothing") && lines.contains("Outside the steps: Host code"),
        "{lines}"
    );
}

#[test]
fn every_way_of_asking_gives_every_section() {
    let report = job(&[6]).report();
    let layouts = [Layout::new().full(true), Layout::new().rows(12), Layout::new().gaps(3)];
    for text in layouts.map(|layout| report.to_text(&layout)) {
        assert_eq!(text.trim_end(), format!("{report:#}"));
        assert!(["Longest gaps", "setup", "autotune"].iter().all(|words| text.contains(words)), "{text}");
    }
}

#[test]
fn gpus_that_behave_alike_share_a_block() {
    let lines = lines(&job(&[6, 6, 1, 6]));
    let blocks: Vec<_> = lines.iter().filter(|line| line.contains("why it waited")).collect();
    assert!(
        matches!(&blocks[..], [alike, apart] if alike.contains("2 GPUs like it") && !apart.contains("like")),
        "{lines:#?}"
    );
}

#[test]
fn warnings_are_cut_last_and_then_counted() {
    let mut run = job(&[6]);
    (0..20).for_each(|index| run.capture.warn(format!("Trouble {index}.")));
    assert!(lines(&run).iter().any(|line| line == "! Trouble 19."));
    (20..100).for_each(|index| run.capture.warn(format!("Trouble {index}.")));
    let lines = lines(&run);
    let shown = lines.iter().filter(|line| line.starts_with('!')).count();
    assert!(lines.len() == 50 && lines.contains(&format!("and {} more", 100 - shown)), "{lines:#?}");
}

#[test]
fn a_step_that_waits_often_is_not_simply_told_to_use_a_graph() {
    let advice = |waits: u64| {
        let mut run = Run::new();
        for at in (0..10).map(|step| step * MS) {
            run.range("step", at, at + MS);
            for (index, at) in (0..100).map(|index| (index, at + index * 10_000)) {
                run.call("cudaLaunchKernel", at, at + 8000).kernel("tiny", at + 8000, at + 9000);
                if index < waits {
                    run.call("cudaStreamSynchronize", at + 8000, at + 9100);
                }
            }
        }
        let report = run.report();
        format!("{} {}", report.findings()[0].evidence, report.findings()[0].advice)
    };
    assert!(advice(22).contains("waits for the GPU 22 times in a step. A CUDA graph cannot span a wait"));
    assert!(advice(1).contains("µs. Capture the launches in a CUDA graph"), "{}", advice(1));
}
