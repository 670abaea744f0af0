//! Checks what the recorder keeps of a program's dependencies, its options, and its calibration.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nvtx_kit_tests::dependencies as expected;
use nvtx_report::Report;

use super::ensure;
use crate::Outcome;
use crate::bundle::{Bundle, numbers, run};

const COSTS: [&str; 13] = [
    "call",
    "left_out_call",
    "launch",
    "copy",
    "event",
    "kernel",
    "queued_copy",
    "graph_launch",
    "graph_launch_node",
    "graph_node",
    "range",
    "sample",
    "pinned_mib",
];

/// Records `tests/programs/PROGRAM.cu` with one argument. Returns the numbers that it printed, and its report.
fn record(bundle: &Bundle, options: &[&str], [program, argument]: [&str; 2]) -> Outcome<(Vec<f64>, Report)> {
    let capture = bundle.scratch("recorder.nvtx");
    let mut exec = bundle.exec(&capture, options);
    let printed = run(exec.arg(bundle.cuda_program(program)?).arg(argument))?;
    Ok((numbers(&printed), Report::load(&capture)?))
}

/// The nanoseconds that a mode of `workload.cu` prints with no profiler.
fn unprofiled_ns(bundle: &Bundle, mode: &str) -> Outcome<f64> {
    let printed = run(Command::new(bundle.cuda_program("workload")?).arg(mode))?;
    Ok(*numbers(&printed).first().ok_or("it printed nothing")?)
}

pub(super) fn dependencies(bundle: &Bundle) -> Outcome<String> {
    let (_, report) = record(bundle, &["--no-calibration"], ["dependencies", ""])?;
    let capture = report.capture();
    ensure!(capture.warnings.is_empty(), "{:?}", report.warnings());
    let listing = report.listing().to_string();
    ensure!(listing.contains("decode") && listing.contains("notify"), "a callback has no name\n{listing}");
    let captured_in = report.range("kernel").ok_or("no range")?;
    ensure!(captured_in.replayed_gpu_ns > 0, "{captured_in:?}");
    // CUPTI 12.8 and 12.9 are not asked for event records.
    let has_events = !(26..130_000).contains(&super::cupti(bundle)?.1);
    let events = has_events.then_some(expected::event_records as fn(&_) -> _);
    let checks = [expected::grids, expected::host_callbacks, expected::graph_nodes, expected::managed_memory];
    Ok(checks
        .into_iter()
        .chain(events)
        .map(|check| check(capture))
        .collect::<Result<Vec<_>, _>>()?
        .join(", "))
}

/// Four kernels that ran one after another would take four times as long.
pub(super) fn overlap(bundle: &Bundle) -> Outcome<String> {
    let unprofiled = unprofiled_ns(bundle, "streams")?;
    let (printed, _) = record(bundle, &["--no-calibration"], ["workload", "streams"])?;
    let ratio = printed[0] / unprofiled;
    ensure!(ratio < 1.1, "a step takes {ratio:.2}× as long");
    Ok(format!("four streams joined by events take {ratio:.2}× as long"))
}

pub(super) fn state_calls(bundle: &Bundle) -> Outcome<String> {
    let has_call = |options: &[&str]| -> Outcome<bool> {
        let (_, report) = record(bundle, options, ["dependencies", ""])?;
        Ok(report.api_calls().iter().any(|call| call.name == "cudaGetDevice"))
    };
    let seen = [has_call(&["--no-calibration"])?, has_call(&["--no-calibration", "--all-calls"])?];
    ensure!(seen == [false, true], "{seen:?}");
    Ok("cudaGetDevice is recorded only with --all-calls".to_owned())
}

pub(super) fn whole_graphs(bundle: &Bundle) -> Outcome<String> {
    let (options, unprofiled) = (["--no-calibration", "--graphs", "whole"], unprofiled_ns(bundle, "graph")?);
    let seen = expected::whole_graphs(record(bundle, &options, ["dependencies", ""])?.1.capture())?;
    let ratio = record(bundle, &options, ["workload", "graph"])?.0[0] / unprofiled;
    ensure!(ratio <= 1.2, "a step takes {ratio:.2}× as long");
    // This graph is made, and first launched, while recording is off.
    for calls in ["--all-calls", "--no-api-calls"] {
        let inside = [&options[..], &["--inside", "replay", calls]].concat();
        let (_, report) = record(bundle, &inside, ["causes", "1"])?;
        let [graph] = report.kernels() else { return Err(report.to_string().into()) };
        ensure!(graph.name.starts_with("CUDA graph ") && graph.count == 3, "{report}");
    }
    Ok(format!("{seen}, also with --inside, and a step takes {ratio:.2}× as long"))
}

/// The measured costs must tell how much recording slows a program that they were not measured on.
pub(super) fn calibration(bundle: &Bundle) -> Outcome<String> {
    let unprofiled = unprofiled_ns(bundle, "launch")?;
    let (printed, report) = record(bundle, &["--sample"], ["workload", "launch"])?;
    let costs = &report.capture().costs;
    let is_measured = |name: &&str| costs.get(*name).is_some_and(|cost| cost.recorded_ns > 0.0);
    ensure!(COSTS.iter().all(is_measured) && costs.len() == COSTS.len(), "{costs:?}");
    let (launch, kernel) = (costs["launch"], costs["kernel"]);
    ensure!(0.0 < launch.inside_ns && (1000.0..kernel.recorded_ns).contains(&kernel.inside_ns), "{costs:?}");
    let (measured, real) = (launch.recorded_ns / launch.bare_ns, printed[0] / unprofiled);
    ensure!(measured > 1.0 && (measured / real - 1.0).abs() < 0.3, "{measured:.2}× and {real:.2}×");
    Ok(format!("a launch was measured to take {measured:.2}× as long, and the program's took {real:.2}×"))
}

pub(super) fn calibration_of_managed_memory(bundle: &Bundle) -> Outcome<String> {
    let (_, report) = record(bundle, &[], ["dependencies", ""])?;
    let names = ["gpu_fault_mib", "host_fault_mib", "prefetch_mib", "prefetch_back_mib"];
    let ns = names.map(|name| report.capture().cost(name).map_or(0.0, |cost| cost.bare_ns.round()));
    ensure!(ns.iter().all(|&ns| ns > 0.0) && ns[2] < ns[0], "{:?}", report.capture().costs);
    Ok(format!("{names:?} are {ns:?} ns"))
}

pub(super) fn calibration_on_a_busy_gpu(bundle: &Bundle) -> Outcome<String> {
    bundle.cuda_program("syncs")?;
    let mut other =
        Command::new(bundle.cuda_program("workload")?).arg("busy").stdout(Stdio::piped()).spawn()?;
    let started = other.stdout.take().and_then(|output| BufReader::new(output).lines().next());
    let recorded = record(bundle, &[], ["syncs", ""]);
    other.kill()?;
    other.wait()?;
    let (_, report) = recorded?;
    ensure!(started.is_some() && !report.kernels().is_empty(), "{report}");
    ensure!(report.capture().costs.is_empty(), "{:?}", report.capture().costs);
    Ok("beside a process that keeps the GPU busy, no costs are claimed".to_owned())
}

pub(super) fn racing(bundle: &Bundle) -> Outcome<String> {
    let printed = run(&mut bundle.command("trials", &["racing", "300"]))?;
    ensure!(numbers(&printed).first().is_some_and(|&seen| seen > 270.0), "{printed}");
    Ok(printed)
}

/// Processes that take turns on the GPU stay long in their calls, which is when attaching and detaching can hit one.
pub(super) fn racing_on_a_shared_gpu(bundle: &Bundle) -> Outcome<String> {
    for _ in 0..3 {
        let start = |_| bundle.command("trials", &["racing", "10"]).stdout(Stdio::null()).spawn();
        let crowd: Vec<_> = (0..6).map(start).collect::<Result<_, _>>()?;
        let ends: Vec<_> = crowd.into_iter().map(|mut one| one.wait()).collect::<Result<_, _>>()?;
        ensure!(ends.iter().all(|end| end.success()), "{ends:?}");
    }
    Ok("18 processes, 6 at a time, each made 10 captures beside 4 launching threads".to_owned())
}
