//! What profiling costs a program that launches kernels.

use std::process::Command;

use super::Target::AtMost;
use super::{Row, interleaved, nsys_profile, printed};
use crate::Outcome;
use crate::bundle::{Bundle, need, need_gpu, run};

pub(super) fn launch(bundle: &Bundle) -> Outcome<Vec<Row>> {
    need_gpu()?;
    let (program, floor) = (bundle.cuda_program("workload")?, bundle.scratch("bare_cupti.so"));
    let source = bundle.path("tests/programs/bare_cupti.c");
    run(Command::new(need("cc")?)
        .args(["-O2", "-shared", "-fPIC", "-o"])
        .arg(&floor)
        .arg(source)
        .arg("-ldl"))?;
    let launch = |command: &mut Command| printed(command.arg("launch")).map(|[ns]| ns / 1000.0);
    let [cupti, ours, nsys] = interleaved(5, || {
        Ok([
            launch(Command::new(&program).env("CUDA_INJECTION64_PATH", &floor))?,
            launch(bundle.exec(&bundle.scratch("launch.nvtx"), &[]).arg(&program))?,
            launch(nsys_profile(bundle, "cuda,nvtx", "launch")?.arg(&program))?,
        ])
    })?;
    let what = format!(
        "kernel launch while recording ({:.2} µs with no profiler)",
        launch(&mut Command::new(&program))?
    );
    Ok(vec![
        Row::new(&what, "µs", ours, ("bare CUPTI", cupti), AtMost(1.03)),
        Row::new(what, "µs", ours, ("Nsight Systems", nsys), AtMost(1.0)),
    ])
}

pub(super) fn launch_after_profile(bundle: &Bundle) -> Outcome<Vec<Row>> {
    need_gpu()?;
    let [before, after] = interleaved(7, || printed(&mut bundle.command("trials", &["launch-after"])))?;
    Ok(vec![Row::new(
        "launch after `profile` has returned",
        "µs",
        after / 1000.0,
        ("never profiled", before / 1000.0),
        AtMost(1.02),
    )])
}

pub(super) fn sampling(bundle: &Bundle) -> Outcome<Vec<Row>> {
    need_gpu()?;
    let step = |options| {
        printed(bundle.exec(&bundle.scratch("sampled.nvtx"), options).arg(bundle.path("gap_unannotated")))
    };
    let [plain, sampled] = interleaved(5, || Ok([step(&[])?, step(&["--sample"])?].map(|[ns]| ns / 1000.0)))?;
    Ok(vec![Row::new(
        "a step of `gap_unannotated` with `--sample`",
        "µs",
        sampled,
        ("without", plain),
        AtMost(1.05),
    )])
}
