//! What standing by and the flight recorder cost a launch-bound loop.
//!
//! A host's speed wanders by far more than either costs. So several processes of each kind stay alive, and take
//! thousands of turns of about a millisecond on one core. Each turn is held against the one next to it.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use super::Target::AtMost;
use super::{Row, median};
use crate::Outcome;
use crate::bundle::{Bundle, need_gpu, numbers};
use crate::running::{Running, under_exec};

const TRIAL: [&str; 1] = ["launch-in-turns"];
const PROCESSES: usize = 6;
const TURNS: usize = 3000;

/// The processes of each kind, which has these options or no profiler. They start in turn too.
fn start<const N: usize>(bundle: &Bundle, kinds: [Option<&[&str]>; N]) -> Outcome<[Vec<Running>; N]> {
    let mut processes = [(); N].map(|()| Vec::new());
    for (kind, options) in kinds.iter().enumerate().cycle().take(N * PROCESSES) {
        let mut command = options
            .map_or_else(|| bundle.command("trials", &TRIAL), |options| under_exec(bundle, options, &TRIAL));
        processes[kind].push(Running::start(command.current_dir(bundle.scratch("")).stderr(Stdio::null()))?);
    }
    Ok(processes)
}

/// The µs of a launch for `ours` and for `bare`, with this many launches in a range. Their ratio is the median turn's.
fn take_turns(ours: &mut [Running], bare: &mut [Running], launches: u32) -> Outcome<[f64; 2]> {
    let mut turns = Vec::new();
    for turn in 0..TURNS {
        let pair = [&mut ours[turn % PROCESSES], &mut bare[turn % PROCESSES]];
        let mut times = [0.0; 2];
        let first = turn / PROCESSES % 2;
        for side in [first, 1 - first] {
            [times[side]] = pair[side].ask(launches)?;
        }
        turns.push(times);
    }
    let bare_us = median(turns.iter().map(|[_, bare]| bare / 1000.0));
    Ok([bare_us * median(turns.iter().map(|[ours, bare]| ours / bare)), bare_us])
}

pub(super) fn launch(bundle: &Bundle) -> Outcome<Vec<Row>> {
    need_gpu()?;
    let mut kinds =
        start(bundle, [None, Some(&["--standby"]), Some(&["--standby", "--when=step>10s"]), None])?;
    let mut kib = [0.0; 4];
    for (kind, kib) in kinds.iter_mut().zip(&mut kib) {
        *kib = median(kind.iter_mut().map(|one| one.ask(0).map(|[kib]| kib)).collect::<Outcome<Vec<_>>>()?);
    }
    let status = fs::read_to_string(format!("/proc/{}/status", kinds[2][0].pid()))?;
    let command_kib = status.lines().filter(|line| line.starts_with("VmRSS")).flat_map(numbers).sum::<f64>();

    let [bare, standby, flight, control] = &mut kinds;
    let (noise, before) = (take_turns(control, bare, 1)?, take_turns(standby, bare, 1)?);
    let (sparse, dense) = (take_turns(flight, bare, 10)?, take_turns(flight, bare, 1)?);
    for one in &mut *standby {
        let mut capture =
            bundle.command("cargo-nvtx", &["capture", &one.pid().to_string(), "--duration=200ms"]);
        let mut capture = capture.stdout(Stdio::null()).spawn()?;
        while capture.try_wait()?.is_none() {
            one.ask::<1>(1)?;
        }
        capture.wait()?.success().then_some(()).ok_or("a capture failed")?;
    }
    thread::sleep(Duration::from_secs(3));
    let after = take_turns(standby, bare, 1)?;

    let row = |what: &str, [ours, bare]: [f64; 2], most| {
        Row::new(what, "µs", ours, ("no profiler", bare), AtMost(most))
    };
    Ok(vec![
        row("a launch in a range of its own, with no profiler again", noise, 1.005),
        row("the same under `--standby`", before, 1.01),
        row("the same after a capture", after, 1.01),
        row("the same with the flight recorder", dense, 1.02),
        row("the same with a range for ten launches", sparse, 1.02),
        Row::new(
            "the flight recorder's memory, with `cargo nvtx`'s",
            "MiB",
            (kib[2] - kib[0] + command_kib) / 1024.0,
            ("the budget", 64.0),
            AtMost(1.0),
        ),
    ])
}
