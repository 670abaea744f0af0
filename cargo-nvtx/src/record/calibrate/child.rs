//! The process that takes the measurements, and prints a line for each cost.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use nvtx_record::{Options, Recording, Workbench};
use nvtx_stacks::Sampler;
use nvtx_trace::{Capture, Cost};

use super::cpu::{self, Cpu};
use super::loops::{self, Loops, Timing, median};
use super::rounds::Rounds;
use crate::exit::{Context, Error, Result};
use crate::record::scope::Detail;
use crate::terminal;

/// How many times the recorder is attached. The loops also run bare before, between and after.
const RECORDINGS: usize = 3;
/// A round trip takes about 10 µs. It takes a time slice, a millisecond or so, if another process keeps
/// the GPU busy.
const LONGEST_ROUND_TRIP_NS: f64 = 200_000.0;
const SAMPLE_RATE: u32 = 5000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The UUID of the GPU to measure on
    #[arg(value_parser = uuid)]
    gpu: u128,
    /// Wait until no other measurement holds this file
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Measure a stack sample too
    #[arg(long)]
    sample: bool,
    /// Measure managed memory's page faults and prefetches too
    #[arg(long)]
    managed: bool,
    /// Show every round's figures too, on standard error
    #[arg(long)]
    rounds: bool,
    #[command(flatten)]
    detail: Detail,
}

fn uuid(text: &str) -> Result<u128, std::num::ParseIntError> {
    u128::from_str_radix(&text.trim_start_matches("GPU-").replace('-', ""), 16)
}

pub(crate) fn run(args: &Args) -> Result {
    let _turn = args.lock.as_deref().map(cpu::take_turn).transpose().context("cannot open the lock")?;
    let costs =
        measure(args).map_err(|why| Error::Failed(format!("cannot measure what recording costs: {why}")))?;
    let line = |(name, Cost { bare_ns, recorded_ns, inside_ns }): (&str, Cost)| {
        format!("{name:18} {bare_ns:10.1} {recorded_ns:10.1} {inside_ns:10.1}\n")
    };
    let lines: String = costs.into_iter().map(line).collect();
    io::stdout().write_all(lines.as_bytes()).context("cannot print the costs")
}

fn measure(args: &Args) -> Result<BTreeMap<&'static str, Cost>, String> {
    let (bench, options) = (Workbench::open(args.gpu.to_be_bytes())?, args.detail.options());
    let (cpu, mut rounds) = (Cpu::current(), Rounds::default());
    // Taking turns cancels any drift in the host's speed. A recording ends by finalising CUPTI, after
    // which a process is as quick as one that never had it.
    rounds.add_bare(&time(&bench, cpu, args.managed)?);
    for _ in 0..RECORDINGS {
        let (timings, capture) = recorded(&options, || time(&bench, cpu, args.managed))?;
        rounds.add_recorded(&timings, &capture);
        rounds.add_bare(&time(&bench, cpu, args.managed)?);
    }
    if args.rounds {
        terminal::write_to_stderr(&rounds.describe());
    }
    let mut costs = rounds.costs();
    if args.sample
        && let Ok(_sampler) = Sampler::this_process(SAMPLE_RATE)
    {
        costs.insert(
            "sample",
            Cost { recorded_ns: cpu.run(|| loops::sample_ns(SAMPLE_RATE)), ..Cost::default() },
        );
    }
    Ok(costs)
}

fn time(bench: &Workbench, cpu: Cpu, managed: bool) -> Result<Vec<Timing>, String> {
    let loops = Loops::prepare(bench)?;
    if median((0..9).map(|_| loops::round_trip_ns(bench))) > LONGEST_ROUND_TRIP_NS {
        return Err("another process is using the GPU".to_owned());
    }
    let mut timings = cpu.run(|| loops.time())?;
    if managed {
        // The recorder counts faults from the first allocation that it sees, so each round makes its own.
        let memory = bench.managed()?;
        timings.extend(cpu.run(|| loops::time_managed(bench, &memory))?);
    }
    Ok(timings)
}

fn recorded<T>(options: &Options, work: impl FnOnce() -> Result<T, String>) -> Result<(T, Capture), String> {
    let recording = Recording::start(options).ok_or("a recording is under way")?;
    if let Some(why) = recording.without_gpu() {
        return Err(why.trim_end_matches('.').to_owned());
    }
    let value = work()?;
    let capture = Capture::read(recording.finish().as_slice()).map_err(|error| error.to_string())?;
    if capture.devices.is_empty() {
        return Err("the recorder saw no GPU work".to_owned());
    }
    Ok((value, capture))
}
