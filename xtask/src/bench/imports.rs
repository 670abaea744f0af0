//! `cargo nvtx report` on other profilers' files, beside those profilers' own reports.
//!
//! No GPU is needed: each large input is a small real recording, repeated in time.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use nvtx_kit_tests::tools;

use super::{Row, Target, interleaved, report, time_and_memory};
use crate::Outcome;
use crate::bundle::{Bundle, Skipped, need, run};

const ROUNDS: usize = 3;

/// 1.2 million events, in 64 MB.
pub(super) fn nsys_export(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let mut stats = Command::new(need("nsys")?);
    let export = repeated(bundle, "nsys/two-processes.sqlite.gz", 5000)?;
    stats.args(["stats", "--quiet", "--report", "nvtx_sum,cuda_gpu_kern_sum,nvtx_gpu_proj_sum"]).arg(&export);
    // It succeeds even when it skips a report. This run also fills the page cache for both.
    if !run(&mut stats)?.contains("Total Proj Time") {
        return Err("nsys stats gave no projection".into());
    }
    let [ours, theirs] =
        interleaved(ROUNDS, || Ok([report(bundle, &export, &[])?[0], time_and_memory(&mut stats)?[0]]))?;
    let what = "report of a Nsight Systems export of 1.2M events";
    Ok(vec![Row::new(what, "s", ours, ("nsys stats", theirs), Target::TimesLess(10.0))])
}

/// 56 MB of JSON.
pub(super) fn pytorch_trace(bundle: &Bundle) -> Outcome<Vec<Row>> {
    const PEER: &str = "Holistic Trace Analysis";
    let python = tools::folder().join("venv/bin/python");
    run(Command::new(&python).args(["-c", "import hta"])).map_err(|_| {
        Skipped(format!("it needs `{} -m pip install HolisticTraceAnalysis`", python.display()))
    })?;
    let (trace, timing) = (repeated(bundle, "pytorch/training.json.gz", 200)?, bundle.scratch("hta-seconds"));
    let mut hta = Command::new(python);
    hta.arg(bundle.path("tests/programs/hta_idle_time.py")).arg(&trace).arg(&timing);
    let [time, memory, their_time, their_memory] = interleaved(ROUNDS, || {
        let ([time, memory], [_, their_memory]) = (report(bundle, &trace, &[])?, time_and_memory(&mut hta)?);
        Ok([time, memory, fs::read_to_string(&timing)?.parse()?, their_memory])
    })?;
    Ok(vec![
        Row::new(
            "report of a PyTorch trace of 56 MB",
            "s",
            time,
            (PEER, their_time),
            Target::TimesLess(20.0),
        ),
        Row::new("its peak memory", "MiB", memory, (PEER, their_memory), Target::TimesLess(4.0)),
    ])
}

fn repeated(bundle: &Bundle, fixture: &str, times: u32) -> Outcome<PathBuf> {
    let fixture = bundle.path("tests/data").join(fixture);
    let large = bundle.scratch(&fixture.file_stem().unwrap_or_default().to_string_lossy());
    let mut script = Command::new(need("python3")?);
    run(script
        .arg(bundle.path("tests/programs/repeat_recording.py"))
        .arg(fixture)
        .arg(times.to_string())
        .arg(&large))?;
    Ok(large)
}
