//! `cargo nvtx`: profiles any CUDA program and says why the GPU waited.

mod cargo;
mod completions;
mod cures;
mod diff;
mod doctor;
mod exit;
mod library;
mod memory;
mod narrow;
mod ncu;
mod nsys;
mod output;
mod program;
mod progress;
mod record;
mod report;
mod sanitize;
mod signals;
mod source;
mod terminal;
mod tools;
mod values;
mod what_if;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use cargo::Verb;
use exit::{Error, Exit, Result};

/// Profiles any CUDA program and says why the GPU waited
#[derive(Debug, Parser)]
#[command(name = "cargo-nvtx", bin_name = "cargo nvtx", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Build a binary or an example, record it, and report
    Run(record::BuildArgs),
    /// Build the tests, record them, and report
    Test(record::BuildArgs),
    /// Build the benchmarks, record them, and report
    Bench(record::BuildArgs),
    /// Record any program, and report
    Exec(record::ExecArgs),
    /// Record a window of a program that was started with --standby, and report
    Capture(record::standby::capture::Args),
    /// Explain saved captures, or files from Nsight or PyTorch
    Report(report::Args),
    /// Predict how long a step would take after a change, before you make it
    WhatIf(what_if::Args),
    /// Compare two runs
    Diff(diff::Args),
    /// Build, record with Nsight Systems, and report
    Nsys(nsys::Args),
    /// Build, and find the slow lines of kernels with Nsight Compute
    Ncu(ncu::Args),
    /// Build, and find bad accesses and races in kernels with Compute Sanitizer
    Sanitize(sanitize::Args),
    /// Check the driver, CUPTI, NVIDIA's tools and permissions
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Measure what recording costs on a GPU. The commands that record run this themselves
    #[command(name = record::calibrate::SUBCOMMAND, hide = true)]
    Calibrate(record::calibrate::Args),
    /// Save what the flight recorder holds. --when runs this itself
    #[command(name = record::standby::slow_call::SUBCOMMAND, hide = true)]
    SaveSlowCall(record::standby::slow_call::Args),
}

fn main() -> ExitCode {
    let mut words: Vec<OsString> = env::args_os().collect();
    signals::serve_if_witness(&words);
    signals::prepare();
    let outcome = match words.get(1).and_then(|word| word.to_str()) {
        Some(cargo::RUNNER) => cargo::describe(&words[2..]),
        first => {
            // Cargo passes on the name of its subcommand. Without cargo there is none.
            if first == Some("nvtx") {
                words.remove(1);
            }
            run(Cli::parse_from(words).command)
        }
    };
    outcome.unwrap_or_else(Error::report).code().into()
}

fn run(command: Command) -> Result<Exit> {
    if matches!(command, Command::Report(_) | Command::WhatIf(_) | Command::Diff(_) | Command::Nsys(_)) {
        // SAFETY: no thread has been started yet.
        unsafe { tools::NSYS.publish() };
    }
    match command {
        Command::Run(args) => args.run(Verb::Run),
        Command::Test(args) => args.run(Verb::Test),
        Command::Bench(args) => args.run(Verb::Bench),
        Command::Exec(args) => args.run(),
        Command::Capture(args) => record::standby::capture::run(args).map(|()| Exit::Success),
        Command::SaveSlowCall(args) => record::standby::slow_call::run(&args).map(|()| Exit::Success),
        Command::Report(args) => report::run(&args).map(|()| Exit::Success),
        Command::WhatIf(args) => what_if::run(&args).map(|()| Exit::Success),
        Command::Diff(args) => diff::run(&args),
        Command::Nsys(args) => nsys::run(&args),
        Command::Ncu(args) => ncu::run(&args),
        Command::Sanitize(args) => sanitize::run(&args),
        Command::Calibrate(args) => record::calibrate::run(&args).map(|()| Exit::Success),
        Command::Doctor => doctor::run(),
        Command::Completions { shell } => completions::run(shell, Cli::command()).map(|()| Exit::Success),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_clash() {
        Cli::command().debug_assert();
    }
}
