//! The programs that `cargo xtask gpu` and `cargo xtask bench` run: `trials NAME [NUMBER [FILE]]`.
//!
//! A check asserts what it is about, and prints what it saw. A measurement prints numbers.

mod budgets;
mod checks;
mod costs;
mod detaching;
mod generated;
mod handle;
mod layer;
mod memory;
mod server;

use std::time::Duration;
use std::{env, fs};

use lessons::Result;
use nvtx_profile::Graphs;

fn main() -> Result {
    let arguments: Vec<String> = env::args().collect();
    let number =
        || arguments.get(2).ok_or("this trial needs a number")?.parse().map_err(|_| "that is no number");
    match arguments.get(1).map_or("", String::as_str) {
        "timers" => checks::timers(),
        "in-flight" => checks::in_flight(),
        "threads-and-panic" => checks::threads_and_panic(),
        "queue-full" => checks::queue_full(),
        "vanishing-contexts" => checks::vanishing_contexts(),
        "racing" => checks::racing(number()?),
        "open-capture" => detaching::open_capture(),
        "finalised-later" => detaching::finalised_later(),
        "graph-outlives-nodes" => detaching::graph_outlives(Graphs::Nodes),
        "graph-outlives-whole" => detaching::graph_outlives(Graphs::Whole),
        "failed" => detaching::failed(),
        "repeated" => checks::repeated(number()?),
        "budgets" => budgets::planted_and_fixed(number()?),
        "budget-cases" => budgets::cases(),
        "budget-neighbour" => budgets::beside_a_busy_thread(number()?),
        "handle" => handle::across_threads(),
        "tasks" => checks::tasks(),
        "graph-modes" => checks::graph_modes(),
        "managed" => checks::managed(),
        "memory" => memory::growth(),
        "names" => checks::names(),
        "sampled" => checks::sampled(),
        "soak" => checks::soak(number()?),
        "range-cost" => costs::range(number()?),
        "layer-cost" => layer::cost(),
        "ranges" => costs::ranges(number()?),
        "formatted-names" => costs::formatted_names(number()?),
        "launches" => generated::launches(number()?, arguments.get(3).ok_or("this trial needs a file")?),
        "server" => server::serve(1, number()?, false),
        "server-graph" => server::serve(1, 0, true),
        "server-threads" => server::serve(number()?, 0, false),
        "launch-in-turns" => server::launch_in_turns(),
        "ping-pong" => costs::ping_pong(),
        "launch-after" => costs::launch_after_profile(),
        other => Err(format!("there is no trial named `{other}`").into()),
    }
}

const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

/// A figure of this process's from `/proc`, such as `VmRSS`, in KiB.
fn memory_kib(figure: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(figure)).ok_or("no such figure")?;
    Ok(line.split_whitespace().nth(1).ok_or("no value")?.parse()?)
}
