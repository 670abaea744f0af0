//! Measures what recording costs on this machine, once the program has ended.
//!
//! A child process times a few loops with and without the recorder. It is a process of its own so that
//! this one never loads CUDA, and so that a driver that hangs or crashes costs only the measurement.

mod child;
mod cpu;
mod loops;
mod rounds;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use nvtx_trace::{Capture, Cost, EventKind, Str};

pub(crate) use child::{Args, run};

use super::scope::Detail;
use super::{INJECTION_VARIABLES, RECORDER_VARIABLES};
use crate::progress::Progress;

/// The hidden subcommand that the child runs.
pub(crate) const SUBCOMMAND: &str = "calibrate";

/// It takes about a second, but CUDA can be slow to start, and ranks that share a GPU take turns.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Adds the costs to a capture that has GPU work. If they cannot be measured, it is left without.
/// `library` is the recorder's, whose folder is this user's own.
pub(super) fn add_costs(capture: &mut Capture, detail: &Detail, sampled: bool, library: &Path) {
    let known = capture.devices.iter().filter(|device| device.uuid != Str::EMPTY);
    let Some(device) = known.max_by_key(|device| device.work.len()) else { return };
    let gpu = &capture.strings[device.uuid];
    let lock: PathBuf = library.with_file_name(format!("gpu-{gpu}.lock"));
    let Ok(mut command) = env::current_exe().map(Command::new) else { return };
    command.args([SUBCOMMAND, gpu, "--lock"]).arg(lock);
    let flags = [
        (sampled, "--sample"),
        (capture.tracks.iter().any(|track| !track.events.of(EventKind::Migration).is_empty()), "--managed"),
    ];
    command.args(detail.flags()).args(flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)));
    for variable in INJECTION_VARIABLES.into_iter().chain(RECORDER_VARIABLES) {
        command.env_remove(variable);
    }
    let printed = Progress::during("Measuring", "what recording costs", |_| output(command, TIME_LIMIT));
    capture.costs = printed.and_then(|printed| parse(&printed)).unwrap_or_default();
}

/// What a program prints, if it succeeds in time. That must fit in a pipe's buffer.
fn output(mut command: Command, limit: Duration) -> Option<String> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait().ok()? {
            let mut printed = String::new();
            child.stdout?.read_to_string(&mut printed).ok()?;
            return status.success().then_some(printed);
        }
        thread::sleep(Duration::from_millis(10));
    }
    // It is not waited for, since a process that is stuck in the driver may not die.
    let _ = child.kill();
    None
}

/// Reads a line for each cost: its name, then its bare, recorded and inside nanoseconds.
fn parse(printed: &str) -> Option<BTreeMap<String, Cost>> {
    let cost = |line: &str| {
        let (name, figures) = line.split_once(' ')?;
        let mut figures = figures.split_whitespace().map(|figure| figure.parse().ok());
        let cost =
            Cost { bare_ns: figures.next()??, recorded_ns: figures.next()??, inside_ns: figures.next()?? };
        cost.is_sound().then(|| (name.to_owned(), cost))
    };
    printed.lines().map(cost).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unsound_line_voids_them_all() {
        let launch = Cost { bare_ns: 2100.5, recorded_ns: 3900.0, inside_ns: 3400.0 };
        assert_eq!(parse("launch   2100.5 3900 3400\n"), Some([("launch".to_owned(), launch)].into()));
        for bad in ["call 1 2", "call 1 NaN 3", "call -1 2 3", "Segmentation fault"] {
            assert_eq!(parse(&format!("launch 1 2 3\n{bad}\n")), None, "{bad}");
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_child_that_fails_or_hangs_gives_nothing() {
        let shell = |script: &str, seconds| {
            let mut command = Command::new("sh");
            command.args(["-c", script]);
            output(command, Duration::from_secs_f64(seconds))
        };
        assert_eq!(shell("echo call", 600.0).as_deref(), Some("call\n"));
        assert_eq!(shell("echo call; exit 1", 600.0), None);
        assert_eq!(shell("echo call; exec sleep 600", 0.05), None);
    }
}
