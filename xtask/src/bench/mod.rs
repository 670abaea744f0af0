//! `cargo xtask bench`: measures us beside each peer, in one run, and prints the ratios.

mod command;
mod gpu;
mod imports;
mod peers;
mod recorder;
mod scale;
mod standby;
mod waits;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Outcome;
use crate::bundle::{Bundle, Skipped};

type Benchmark = fn(&Bundle) -> Outcome<Vec<Row>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("annotations", peers::annotations),
    ("clean-build", peers::clean_build),
    ("recorder", recorder::range),
    ("layer", recorder::layer),
    ("size", recorder::size),
    ("scale", scale::ranges),
    ("scale-launches", scale::launches),
    ("scale-names", scale::names),
    ("scale-gpus", scale::gpus),
    ("command", command::time_to_answer),
    ("nsys-export", imports::nsys_export),
    ("pytorch-trace", imports::pytorch_trace),
    ("launch", gpu::launch),
    ("call-sites", gpu::call_sites),
    ("graph", gpu::graph),
    ("decode", gpu::decode),
    ("after", gpu::launch_after_profile),
    ("standby", standby::launch),
    ("sampling", gpu::sampling),
    ("sampling-server", waits::server),
    ("sampling-ping-pong", waits::ping_pong),
];

/// What our figure is held to.
#[derive(Clone, Copy)]
enum Target {
    /// At most this many times the peer's.
    AtMost(f64),
    /// At least this many times less than the peer's.
    TimesLess(f64),
}

/// One comparison. Less is better for both figures.
struct Row {
    what: String,
    unit: &'static str,
    ours: f64,
    peer: (&'static str, f64),
    target: Target,
}

impl Row {
    fn new(
        what: impl Into<String>,
        unit: &'static str,
        ours: f64,
        peer: (&'static str, f64),
        target: Target,
    ) -> Self {
        Self { what: what.into(), unit, ours, peer, target }
    }

    /// `baseline` is the same row of another build, if one was measured.
    fn print(&self, baseline: Option<&Self>) {
        let Self { what, unit, ours, peer: (peer, theirs), target } = self;
        let (ratio, target, met) = match *target {
            Target::AtMost(most) => (
                format!("{:.*}×", if most > 1.0 && most < 1.03 { 3 } else { 2 }, ours / theirs),
                format!("≤ {most}×"),
                ours / theirs <= most,
            ),
            Target::TimesLess(least) => {
                (format!("{:.1}× less", theirs / ours), format!("≥ {least}× less"), theirs / ours >= least)
            }
        };
        let verdict = if met { "met" } else { "MISSED" };
        let figure = |value: f64| {
            format!("{value:.*} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
        };
        let baseline = baseline.map(|row| format!("baseline: {}, {:.2}×", figure(row.ours), ours / row.ours));
        let (ours, theirs, baseline) = (figure(*ours), figure(*theirs), baseline.unwrap_or_default());
        println!("| {what} | {ours} | {peer}: {theirs} | {ratio} | {target} | {verdict} | {baseline} |");
    }
}

/// `--baseline FOLDER` names what `--pack` made of another commit. Each benchmark then runs that build
/// just before this one.
pub(crate) fn run(arguments: &[String]) -> Outcome {
    let mut arguments = arguments.to_vec();
    let baseline = match arguments.iter().position(|argument| argument == "--baseline") {
        Some(at) => {
            let folder = arguments.get(at + 1).ok_or("--baseline needs a folder")?.clone();
            arguments.drain(at..=at + 1);
            Bundle::from_arguments(&["--from".to_owned(), folder])?
        }
        None => None,
    };
    let Some(bundle) = Bundle::from_arguments(&arguments)? else { return Ok(()) };
    println!("| what | ours | peer | ratio | target | | |\n| --- | --- | --- | --- | --- | --- | --- |");
    let mut failed = false;
    for (name, benchmark) in bundle.chosen(BENCHMARKS)? {
        let baseline_rows = baseline.as_ref().map_or(Ok(Vec::new()), benchmark).unwrap_or_else(|why| {
            eprintln!("no baseline for {name}: {why}");
            Vec::new()
        });
        match benchmark(&bundle) {
            Ok(rows) => rows.iter().enumerate().for_each(|(index, row)| row.print(baseline_rows.get(index))),
            Err(why) if why.is::<Skipped>() => eprintln!("skipped {name}: {why}"),
            Err(why) => {
                eprintln!("{name} failed: {why}");
                failed = true;
            }
        }
    }
    if failed { Err("some benchmarks did not run".into()) } else { Ok(()) }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Takes turns at `N` measurements, so that all see the same machine, and returns the median of each.
fn interleaved<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut() -> Outcome<[f64; N]>,
) -> Outcome<[f64; N]> {
    let rounds = (0..rounds).map(|_| measure()).collect::<Outcome<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]))))
}

/// Runs a program that must succeed, with its output discarded. Returns its seconds and its peak MiB.
fn time_and_memory(command: &mut Command) -> Outcome<[f64; 2]> {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and `wait4` writes only through the two references.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    if status != 0 {
        return Err(format!("{command:?} failed, with wait status {status}").into());
    }
    Ok([start.elapsed().as_secs_f64(), usage.ru_maxrss as f64 / 1024.0])
}

/// The seconds and the peak MiB of a text report.
fn report(bundle: &Bundle, input: &Path, options: &[&str]) -> Outcome<[f64; 2]> {
    time_and_memory(bundle.command("cargo-nvtx", &["report"]).args(options).arg(input))
}

/// `nsys profile`, tracing only `traced`, into `NAME.nsys-rep` among the scratch files. The caller adds the program.
fn nsys_profile(bundle: &Bundle, traced: &str, name: &str) -> Outcome<Command> {
    let mut nsys = Command::new(crate::bundle::need("nsys")?);
    nsys.args(["profile", "-t", traced, "-s", "none", "--cpuctxsw=none", "-f", "true", "-o"])
        .arg(bundle.scratch(name));
    Ok(nsys)
}

/// The first `N` numbers that a program prints.
fn printed<const N: usize>(command: &mut Command) -> Outcome<[f64; N]> {
    let text = crate::bundle::run(command)?;
    Ok(*crate::bundle::numbers(&text).first_chunk().ok_or(format!("{command:?} printed {text:?}"))?)
}
