//! Checks recording a tokio server on demand, the flight recorder, and `--duration`.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, Instant};

use nvtx_report::Report;

use super::ensure;
use crate::Outcome;
use crate::bundle::Bundle;
use crate::running::{Running, under_exec};

/// Long enough after a capture for CUPTI to be finalised, so that the next one attaches afresh.
const SETTLE: Duration = Duration::from_millis(1600);

/// Starts the server, with its standard error kept as `NAME.txt`.
fn start(bundle: &Bundle, name: &str, options: &[&str], trial: &[&str]) -> Outcome<Running> {
    let log = File::create(bundle.output(&format!("{name}.txt")))?;
    Running::start(under_exec(bundle, options, trial).stderr(log))
}

/// Waits until that file has some words, and returns all of it.
fn log_with(bundle: &Bundle, name: &str, words: &str) -> Outcome<String> {
    let start = Instant::now();
    loop {
        let log = fs::read_to_string(bundle.output(&format!("{name}.txt")))?;
        if log.contains(words) {
            return Ok(log);
        }
        ensure!(start.elapsed().as_secs() < 20, "{log}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// Whether its only warning is of the ranges that were open when the window closed.
fn is_whole(report: &Report) -> bool {
    report.warnings().iter().all(|warning| warning.contains("cut short"))
}

/// Each `forward` launches two kernels, but for those at the edges of the window.
fn check_window(report: &Report) -> Outcome {
    let forwards = report.range("forward").map_or(0, |range| range.count);
    let kernels: u64 = report.kernels().iter().map(|kernel| kernel.count).sum();
    ensure!(forwards > 20 && (2 * forwards - 6..3 * forwards).contains(&kernels), "{report:#}");
    Ok(())
}

pub(super) fn captured_100_times(bundle: &Bundle) -> Outcome<String> {
    let mut server = start(bundle, "standby", &["--standby"], &["server", "0"])?;
    let [.., has_cupti] = server.ask::<6>("")?;
    ensure!(has_cupti == 0.0, "CUPTI is loaded before any capture");
    let (mut mib, mut stalls) = (Vec::new(), Vec::new());
    for round in 0..100 {
        let report = server.capture(bundle, &bundle.output("standby.nvtx"), &["--duration=100ms"])?;
        ensure!(is_whole(&report), "capture {round}: {:?}", report.warnings());
        check_window(&report)?;
        let stream = report.resources().iter().find(|resource| resource.name == "inference");
        ensure!(stream.is_some_and(|stream| stream.gpu_ns > Some(0)), "{:?}", report.resources());
        if round % 10 == 9 {
            thread::sleep(SETTLE);
            let [_, _, _, longest_us, kib] = server.ask("")?;
            mib.push((kib / 102.4).round() / 10.0);
            stalls.push((longest_us / 1000.0).round());
        }
    }
    let [_, requests, failures] = server.ask("")?;
    server.end()?;
    ensure!(failures == 0.0 && mib[9] - mib[1] < 4.0, "{failures} failed, in {mib:?} MiB");
    Ok(format!(
        "none of {requests} requests failed; by tens of captures, {mib:?} MiB, and the longest took {stalls:?} ms"
    ))
}

pub(super) fn captured_with_several_gpu_threads(bundle: &Bundle) -> Outcome<String> {
    let mut server = start(bundle, "standby-threads", &["--standby"], &["server-threads", "3"])?;
    server.ask::<1>("")?;
    for options in [&[][..], &["--call-sites"], &["--sample"], &[]] {
        let options = [&["--duration=200ms"], options].concat();
        let report = server.capture(bundle, &bundle.output("standby-threads.nvtx"), &options)?;
        check_window(&report)?;
        ensure!(report.warnings().iter().any(|warning| warning.contains("CUPTI stays attached")), "{report}");
        ensure!(report.call_sites().is_empty() != options.contains(&"--call-sites"), "{report:#}");
        // This GPU hardly waits, so the report's tables may have none of the samples.
        let has_samples =
            report.capture().threads.iter().any(|thread| thread.events.samples().next().is_some());
        ensure!(has_samples == options.contains(&"--sample"), "{report:#}");
    }
    let [_, requests, failures] = server.ask("")?;
    server.end()?;
    ensure!(failures == 0.0, "{failures} failed");
    Ok(format!("none of {requests} requests failed, with call sites and samples too"))
}

pub(super) fn captured_with_a_graph(bundle: &Bundle) -> Outcome<String> {
    let mut server = start(bundle, "standby-graph", &["--standby"], &["server-graph"])?;
    server.ask::<1>("")?;
    for _ in 0..2 {
        let report = server.capture(bundle, &bundle.output("standby-graph.nvtx"), &["--duration=200ms"])?;
        check_window(&report)?;
        ensure!(report.warnings().iter().any(|warning| warning.contains("break CUDA graphs")), "{report}");
        thread::sleep(SETTLE);
    }
    let [_, requests, failures] = server.ask("")?;
    server.end()?;
    ensure!(failures == 0.0, "{failures} failed");
    Ok(format!("none of {requests} requests failed"))
}

pub(super) fn flight_recorder(bundle: &Bundle) -> Outcome<String> {
    let save = format!("--save={}", bundle.output("flight.nvtx").display());
    let options = ["--standby", "--when=request>20ms", "--delay=4s", "--duration=1s", "--max-saves=1", &save];
    let mut server = start(bundle, "flight", &options, &["server", "50"])?;
    let log = log_with(bundle, "flight", "--max-saves")?;
    server.end()?;
    ensure!(log.contains("a call was slow again"), "{log}");
    check_window(&Report::load(bundle.output("flight.1.gpu.nvtx"))?)?;
    let report = Report::load(bundle.output("flight.1.nvtx"))?;
    let call =
        report.slowest_calls().find(|call| call.range.name.ends_with("::request")).ok_or(log.clone())?;
    let id: u64 = call.payload.as_deref().unwrap_or_default().parse()?;
    let culprit = call.parts.first().and_then(|part| part.range.as_ref()).map_or("", |range| &range.name);
    ensure!(
        id % 50 == 49 && culprit.ends_with("::tokenize") && log.contains(&format!("payload {id},")),
        "{log}"
    );
    Ok(format!("it names request {id}, and {culprit} in it, and the GPU window has a repeat"))
}

pub(super) fn duration(bundle: &Bundle) -> Outcome<String> {
    let file = bundle.output("duration.nvtx");
    let (options, began) =
        (["--delay=3s", "--duration=1s", &format!("--save={}", file.display())], Instant::now());
    let mut server = start(bundle, "duration", &options, &["server", "0"])?;
    log_with(bundle, "duration", "no longer recorded")?;
    let (seconds, report) = (began.elapsed().as_secs_f64(), Report::load(file)?);
    check_window(&report)?;
    ensure!(is_whole(&report), "{:?}", report.warnings());
    let [_, _, failures] = server.ask("")?;
    server.end()?;
    ensure!(failures == 0.0, "{failures} failed");
    Ok(format!("the report on a window that ended at 4 s came at {seconds:.2} s, and the server ran on"))
}
