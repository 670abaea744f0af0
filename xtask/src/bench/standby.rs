//! What standing by and the flight recorder cost a launch-bound loop.
//!
//! Two processes of one program differ by more than either costs. So several of each kind stay alive, and take turns
//! of a few milliseconds on one core.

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
const TURNS: usize = 20;

fn start(bundle: &Bundle, options: Option<&[&str]>) -> Outcome<Vec<Running>> {
    let start = |_| {
        let mut command = options
            .map_or_else(|| bundle.command("trials", &TRIAL), |options| under_exec(bundle, options, &TRIAL));
        Running::start(command.current_dir(bundle.scratch("")).stderr(Stdio::null()))
    };
    (0..PROCESSES).map(start).collect()
}

/// For each kind, the mean over its processes of the median µs of a launch, with this many launches in a range.
fn take_turns<const N: usize>(kinds: &mut [Vec<Running>; N], launches: u32) -> Outcome<[f64; N]> {
    let mut times = [(); N].map(|()| vec![Vec::new(); PROCESSES]);
    for turn in 0..TURNS * PROCESSES {
        for (kind, times) in kinds.iter_mut().zip(&mut times) {
            times[turn % PROCESSES].extend(kind[turn % PROCESSES].ask::<1>(launches)?);
        }
    }
    Ok(times.map(|times| times.into_iter().map(median).sum::<f64>() / PROCESSES as f64 / 1000.0))
}

pub(super) fn launch(bundle: &Bundle) -> Outcome<Vec<Row>> {
    need_gpu()?;
    let flight = ["--standby", "--when=step>10s"];
    let mut kinds =
        [start(bundle, None)?, start(bundle, Some(&["--standby"]))?, start(bundle, Some(&flight))?];
    let mut kib = [0.0; 3];
    for (kind, kib) in kinds.iter_mut().zip(&mut kib) {
        *kib = median(kind.iter_mut().map(|one| one.ask(0).map(|[kib]| kib)).collect::<Outcome<Vec<_>>>()?);
    }
    let status = fs::read_to_string(format!("/proc/{}/status", kinds[2][0].pid()))?;
    let command_kib = status.lines().filter(|line| line.starts_with("VmRSS")).flat_map(numbers).sum::<f64>();

    let ([bare, before, dense], [sparse_bare, _, sparse]) =
        (take_turns(&mut kinds, 1)?, take_turns(&mut kinds, 10)?);
    for one in &mut kinds[1] {
        let mut capture =
            bundle.command("cargo-nvtx", &["capture", &one.pid().to_string(), "--duration=200ms"]);
        let mut capture = capture.stdout(Stdio::null()).spawn()?;
        while capture.try_wait()?.is_none() {
            one.ask::<1>(1)?;
        }
        capture.wait()?.success().then_some(()).ok_or("a capture failed")?;
    }
    thread::sleep(Duration::from_secs(3));
    let [later_bare, after, _] = take_turns(&mut kinds, 1)?;

    let row = |what: &str, ours, bare, most| Row::new(what, "µs", ours, ("no profiler", bare), AtMost(most));
    Ok(vec![
        row("a launch in a range of its own, under `--standby`", before, bare, 1.01),
        row("the same after a capture", after, later_bare, 1.01),
        row("the same with the flight recorder", dense, bare, 1.02),
        row("the same with a range for ten launches", sparse, sparse_bare, 1.02),
        Row::new(
            "the flight recorder's memory, with `cargo nvtx`'s",
            "MiB",
            (kib[2] - kib[0] + command_kib) / 1024.0,
            ("the budget", 64.0),
            AtMost(1.0),
        ),
    ])
}
