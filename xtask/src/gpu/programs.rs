//! Checks `cargo nvtx exec` on programs that know nothing of it.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use nvtx_report::Cause::*;
use nvtx_report::{Cause, Report};

use super::{ensure, idle};
use crate::Outcome;
use crate::bundle::{Bundle, need_pytorch, numbers, run};

fn kernels(report: &Report) -> u64 {
    report.kernels().iter().map(|kernel| kernel.count).sum()
}

pub(super) fn causes(bundle: &Bundle) -> Outcome<String> {
    const PLANTED: [(Cause, &str, u64); 9] = [
        (Host, "parse", 380_000),
        (Host, "prepare", 95_000),
        (Host, "outlasts", 200_000),
        (Host, "culprit", 665_000),
        (Memory, "case malloc", 50_000),
        (CopyCall, "case pageable", 20_000),
        (ModuleLoad, "case module load", 5000),
        (LaunchCall, "case tiny kernels", 100_000),
        (LaunchLatency, "case tiny kernels", 100_000),
    ];
    super::need_overhead_records(bundle)?;
    let (_, report) =
        bundle.record("causes", &[], &[bundle.cuda_program("causes")?.as_ref(), "1".as_ref()])?;
    for (cause, range, least) in PLANTED {
        ensure!(idle(&report, Some(cause), range) >= least, "{cause:?} in {range}\n{report}");
    }
    ensure!(idle(&report, None, "overlapped") + idle(&report, None, "bystander") == 0, "{report}");
    ensure!(
        idle(&report, None, "prepare") < 200_000 && idle(&report, None, "outlasts") < 600_000,
        "{report}"
    );
    let own: u64 =
        report.devices()[0].causes.iter().filter(|row| row.cause == Profiler).map(|row| row.ns).sum();
    // Three launches of a graph of three kernels, each of which takes as long as most of the others.
    let (replay, busy) = (report.range("replay").ok_or("no replay")?, report.kernels()[0].median_ns);
    ensure!((replay.gpu_ns as f64 / busy as f64).round() == 9.0 && kernels(&report) == 232, "{report}");
    Ok(format!(
        "every planted cause is found, `replay` owns 9 kernels, and the profiler is blamed for {own} ns"
    ))
}

pub(super) fn syncs(bundle: &Bundle) -> Outcome<String> {
    let (program, capture) = (bundle.cuda_program("syncs")?, bundle.output("syncs.nvtx"));
    run(bundle.exec(&capture, &[]).arg(&program))?;
    let is_12 = super::cupti(bundle)?.1 < 130_000;
    nvtx_kit_tests::syncs::check(&capture, is_12)
}

pub(super) fn inside(bundle: &Bundle) -> Outcome<String> {
    let program = bundle.cuda_program("causes")?;
    let (_, report) = bundle.record("inside", &["--inside", "replay"], &[program.as_ref(), "1".as_ref()])?;
    ensure!(kernels(&report) == 9 && report.ranges().len() == 1, "{report}");
    Ok("--inside keeps the 9 kernels that `replay` submitted, and nothing else".to_owned())
}

pub(super) fn two_processes(bundle: &Bundle) -> Outcome<String> {
    let program = bundle.cuda_program("workload")?;
    let both: [&OsStr; 4] =
        ["sh".as_ref(), "-c".as_ref(), r#""$0" gap & "$0" gap; wait"#.as_ref(), program.as_ref()];
    let (_, report) = bundle.record("two-processes", &[], &both)?;
    let launch = report.range("app::launch").ok_or("no launch")?;
    ensure!(
        report.devices().len() == 1 && kernels(&report) == 8 && launch.gpu_ns == report.kernels()[0].total_ns,
        "{report}"
    );
    ensure!(report.devices()[0].causes.iter().all(|row| row.cause != Unknown), "{report}");
    Ok("two processes share one device, and each kernel has its own process's launch".to_owned())
}

pub(super) fn profile_under_exec(bundle: &Bundle) -> Outcome<String> {
    let (printed, report) = bundle.record("profile-under-exec", &[], &[bundle.path("gap").as_ref()])?;
    ensure!(printed.contains("`cargo nvtx` is recording") && printed.contains("lookup"), "{printed}");
    ensure!(
        kernels(&report) == 21 && idle(&report, Some(Host), "lookup") > 0 && report.warnings().is_empty(),
        "{report}"
    );
    Ok("both reports have the ranges, and the outer one the GPU's work".to_owned())
}

fn train(bundle: &Bundle, name: &str, option: &str) -> Outcome<Report> {
    let (python, script) = (need_pytorch()?, bundle.path("tests/programs/train.py"));
    let (_, report) = bundle.record(name, &[], &[python.as_ref(), script.as_ref(), option.as_ref()])?;
    let blamed = report.findings().first().and_then(|finding| finding.range.as_ref());
    ensure!(blamed.is_some_and(|site| site.name == "loader"), "{report}");
    Ok(report)
}

pub(super) fn pytorch(bundle: &Bundle) -> Outcome<String> {
    let report = train(bundle, "pytorch", "")?;
    ensure!(report.warnings().is_empty(), "{:?}", report.warnings());
    Ok(format!("the loader is the first finding, with {} ns", report.findings()[0].ns))
}

pub(super) fn pytorch_profiler(bundle: &Bundle) -> Outcome<String> {
    let report = train(bundle, "pytorch-profiler", "--profiler")?;
    ensure!(report.warnings().iter().any(|warning| warning.contains("PyTorch")), "{:?}", report.warnings());
    Ok("it works under PyTorch's profiler, with a warning".to_owned())
}

pub(super) fn python_frames(bundle: &Bundle) -> Outcome<String> {
    let (python, script) = (need_pytorch()?, bundle.path("tests/programs/workers.py"));
    let (_, report) = bundle.record("python-frames", &["--sample"], &[python.as_ref(), script.as_ref()])?;
    let (source, capture) = (std::fs::read_to_string(&script)?, report.capture());
    // The time whose innermost frame in the script is on the line that ends with `mark`, and who spent it.
    let spent = |mark: &str, blocked: bool| {
        let line = source.lines().position(|line| line.ends_with(mark)).map(|index| index as u32 + 1);
        let (mut ns, mut processes) = (0, BTreeSet::new());
        for thread in &capture.threads {
            for sample in thread.events.samples().filter(|sample| sample.blocked == blocked) {
                let mut frames = capture.stacks[sample.stack].iter();
                let own = frames.find(|frame| capture.strings[frame.file].ends_with("workers.py"));
                if own.map(|frame| frame.line) == line {
                    ns += sample.ns;
                    processes.insert(thread.process);
                }
            }
        }
        (ns / 1_000_000, processes.len())
    };
    let ((hot_ms, workers), (waiting_ms, _)) = (spent("# HOT", false), spent("# WAITS", true));
    ensure!(workers == 2 && hot_ms > 500, "{hot_ms} ms in {workers} processes\n{report}");
    ensure!(waiting_ms > hot_ms / 4, "{waiting_ms} ms\n{report}");
    Ok(format!(
        "two workers ran the planted line for {hot_ms} ms, and the loop waited on its own for {waiting_ms} ms"
    ))
}

pub(super) fn soak(bundle: &Bundle) -> Outcome<String> {
    const LAUNCHES: u64 = 10_000_000;
    let (mut exec, json) =
        (bundle.command("cargo-nvtx", &["exec", "--format", "json", "-o"]), bundle.scratch("soak.json"));
    let memory = numbers(&run(exec
        .arg(&json)
        .arg("--")
        .arg(bundle.path("trials"))
        .args(["soak", &LAUNCHES.to_string()]))?);
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(json)?)?;
    // One more kernel warms up.
    let whole = report["kernels"][0]["count"] == LAUNCHES + 1 && report["ranges"][0]["count"] == LAUNCHES;
    ensure!(
        whole && report["warnings"][0].is_null(),
        "{} {} {}",
        report["kernels"],
        report["ranges"],
        report["warnings"]
    );
    // The recorder's pool of buffers may still grow, to 64 MiB. A leak of 8 bytes a launch would be more.
    ensure!(memory.len() == 2 && memory[1] - memory[0] < 65536.0, "{memory:?} KiB");
    Ok(format!(
        "10M launches on 8 threads are all there; memory went from {} to {} KiB",
        memory[0], memory[1]
    ))
}
