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
        "10 steps, spread 0 ns. Left out: start-up, 5.01 s.",
        "6.00 ms >99% host code load",
        "step 1 10.0 ms 4.00 ms",
        "load 1 6.00 ms",
        "solve 1 4.00 ms 4.00 ms",
    ] {
        assert!(lines.iter().any(|line| line == expected), "no `{expected}` in {lines:#?}");
    }
    assert!(lines.iter().all(|line| !line.contains("setup") && !line.contains("autotune")), "{lines:#?}");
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
