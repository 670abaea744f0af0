//! The project's chores: `cargo xtask TASK`.

mod bench;
mod bindgen;
mod bundle;
mod cubecl;
mod cupti;
mod gpu;
mod install_check;
mod ports;
mod probe;
mod races;
mod running;
mod targets;
mod toolchain;
mod truths;

use std::process::ExitCode;

/// What a task returns. Its error is printed for the contributor.
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A task's name, what it does, and its entry point, which takes the remaining arguments.
type Task = (&'static str, &'static str, fn(&[String]) -> Outcome);

const TASKS: &[Task] = &[
    ("bindgen", "regenerate the NVTX bindings; with --check, fail if they are out of date", bindgen::run),
    ("targets", "build for GPUs, other systems, no_std and the off switch", targets::run),
    ("ports", "run tests for aarch64 and i686 under qemu-user, and for Windows under Wine", ports::run),
    ("cubecl", "check that annotations are refused in kernels of each CubeCL release", cubecl::check),
    ("races", "run the annotation and recorder tests under ThreadSanitizer", races::check),
    ("cupti", "check the recorder's CUPTI declarations against NVIDIA's headers", cupti::check),
    ("gpu", "run every check that needs a GPU, or those named", gpu::run_checks),
    ("bench", "measure us beside each peer", bench::run),
    ("truths", "time flawed and fixed programs with no profiler, to score the predictions", truths::run),
    ("install-check", "install cargo-nvtx from a path, git and packages, and try each", install_check::check),
];

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let Some((_, _, run)) = TASKS.iter().find(|task| args.first().is_some_and(|name| name == task.0)) else {
        eprintln!("usage: cargo xtask TASK\n");
        for (name, purpose, _) in TASKS {
            eprintln!("  {name:14} {purpose}");
        }
        return ExitCode::from(2);
    };
    match run(&args[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Prints a claim that holds. One that does not is an error, with its evidence.
fn expect(holds: bool, claim: &str, evidence: &str) -> Outcome {
    if !holds {
        return Err(format!("not so: {claim}\n{evidence}").into());
    }
    println!("ok: {claim}");
    Ok(())
}
