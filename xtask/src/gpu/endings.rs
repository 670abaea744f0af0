//! Checks what is kept of a program that is killed, whose GPU fails, or that has a CUPTI client of its own.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;

use nvtx_report::Report;

use super::ensure;
use crate::Outcome;
use crate::bundle::{Bundle, need_pytorch, numbers, run};

/// Records a program that may fail. Returns what it printed, and its report.
fn record(bundle: &Bundle, name: &str, program: &Path, arguments: &[&str]) -> Outcome<(String, Report)> {
    let capture = bundle.scratch(&format!("{name}.nvtx"));
    let mut exec = bundle.exec(&capture, &["--no-calibration"]);
    let output = exec.arg(program).args(arguments).output()?;
    Ok((String::from_utf8(output.stdout)?, Report::load(&capture)?))
}

fn ticks(report: &Report) -> u64 {
    report.kernels().iter().filter(|kernel| kernel.name.starts_with("tick")).map(|kernel| kernel.count).sum()
}

/// Kills the program once. Returns how many kernels had finished a second earlier, and how many of those are missing.
fn kill(bundle: &Bundle, program: &Path, round: u64, shape: &str) -> Outcome<(u64, u64)> {
    let ms = (100 + round.wrapping_mul(0x9e37_79b9_7f4a_7c15) % 900).to_string();
    let (printed, report) = record(bundle, &format!("kill-{round}"), program, &["killed", shape, &ms])?;
    let finished = *numbers(&printed).first().ok_or("it printed nothing")? as u64;
    ensure!(report.warnings().iter().any(|warning| warning.contains("did not exit normally")), "{report}");
    ensure!(report.range("doomed").is_some_and(|range| range.cut_short == 1), "{report}");
    // One thread launches them into one stream, so those that had finished are those of its first launches.
    let (capture, each) = (report.capture(), if shape == "graph" { 10 } else { 1 });
    let mut recorded = BTreeMap::new();
    for work in capture.devices.iter().flat_map(|device| &device.work) {
        *recorded.entry(work.correlation).or_insert(0) += 1;
    }
    let launcher = capture.threads.iter().find(|thread| !thread.ranges.is_empty()).ok_or("no thread")?;
    let from = launcher.ranges.iter().next().map_or(0, |doomed| doomed.start);
    let launches = launcher
        .calls
        .iter()
        .filter(|call| call.start >= from && capture.strings[call.name].contains("Launch"));
    let awaited = finished / each * each;
    let kept: u64 =
        launches.take((finished / each) as usize).filter_map(|call| recorded.get(&call.correlation)).sum();
    Ok((awaited, awaited - kept))
}

pub(super) fn kills(bundle: &Bundle) -> Outcome<String> {
    const SHAPES: [&str; 5] = ["steps", "queue", "graph", "threads", "long-kernel"];
    /// CUPTI does not time what follows a running kernel in the same buffer, which holds this many at most.
    const MOST_HIDDEN: u64 = 4096 / 208;
    let program = bundle.cuda_program("endings")?;
    let of_shape = |(index, shape): (u64, &str)| -> Result<String, String> {
        let rounds = (20 * index..20 * (index + 1)).map(|round| kill(bundle, &program, round, shape));
        let rounds: Vec<_> = rounds.collect::<Outcome<_>>().map_err(|error| format!("{shape}: {error}"))?;
        let (finished, worst) =
            rounds.iter().fold((0, 0), |(all, worst), kill| (all + kill.0, kill.1.max(worst)));
        let seen = format!("{shape}: {finished} kernels, at most {worst} missing in a kill");
        let allowed = if shape == "long-kernel" { MOST_HIDDEN } else { 0 };
        if finished > 0 && worst <= allowed { Ok(seen) } else { Err(seen) }
    };
    let seen: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..).zip(SHAPES).map(|shape| scope.spawn(move || of_shape(shape))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Err("a panic".to_owned()))).collect()
    });
    ensure!(seen.iter().all(Result::is_ok), "{seen:?}");
    Ok(format!("20 kills each. {}", seen.into_iter().flatten().collect::<Vec<_>>().join("; ")))
}

pub(super) fn failures(bundle: &Bundle) -> Outcome<String> {
    let (program, mut last) = (bundle.cuda_program("endings")?, String::new());
    for (ending, error, kernel) in [
        ("bad-address", "ILLEGAL_ADDRESS", "writes_nowhere"),
        ("assert-abort", "ASSERT", "checks_index"),
        ("assert", "ASSERT", "checks_index"),
    ] {
        let (_, report) = record(bundle, ending, &program, &[ending])?;
        last = report.warnings().first().cloned().unwrap_or_default();
        let words = [error, "cudaStreamSynchronize returned", &format!("is {kernel}, submitted in lookup")];
        ensure!(
            ticks(&report) == 100 && words.iter().all(|words| last.contains(words)),
            "{ending}\n{report}"
        );
    }
    Ok(last)
}

pub(super) fn pytorch_assert(bundle: &Bundle) -> Outcome<String> {
    let script = bundle.path("tests/programs/bad_index.py");
    let (_, report) = record(bundle, "bad-index", &need_pytorch()?, &[&script.to_string_lossy()])?;
    let warning = report.warnings().first().cloned().unwrap_or_default();
    ensure!(report.kernels().first().is_some_and(|product| product.count == 20), "{report}");
    ensure!(
        ["CUDA_ERROR_ASSERT", "index", "in lookup"].iter().all(|words| warning.contains(words)),
        "{report}"
    );
    Ok(warning)
}

pub(super) fn exits(bundle: &Bundle) -> Outcome<String> {
    let program = bundle.cuda_program("endings")?;
    for (ending, expected) in [("still-running", 200), ("reset", 200), ("exit-beside-threads", 100)] {
        let (_, report) = record(bundle, ending, &program, &[ending])?;
        let ended_well = report.warnings().iter().all(|warning| !warning.contains("did not exit normally"));
        ensure!(ticks(&report) == expected && ended_well, "{ending}\n{report}");
    }
    Ok("nothing that finished is lost to a running kernel, a reset or busy threads".to_owned())
}

pub(super) fn other_client(bundle: &Bundle) -> Outcome<String> {
    let (cupti, _) = super::cupti(bundle)?;
    let program = bundle.cuda_program("endings")?;
    let capture = bundle.scratch("other-client.nvtx");
    run(bundle.exec(&capture, &["--no-calibration"]).arg(program).args(["other-client", &cupti]))?;
    let report = Report::load(&capture)?;
    ensure!(ticks(&report) == 300 && report.warnings().is_empty(), "{report}");
    Ok(format!("a client that loads {cupti} and does not subscribe takes none of our records"))
}
