//! `cargo nvtx sanitize`: Compute Sanitizer's findings, each once, at its source lines.

mod faults;
mod host;
mod log;
mod render;

use std::env;
use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cargo::Subject;
use crate::exit::{Context, Exit, Result, fail};
use crate::output::{self, Format, Output, Stream};
use crate::program::Runner;
use crate::terminal;
use crate::tools::{self, SANITIZER, ToolArgs};
use faults::{Ending, Findings};
pub(crate) use log::is_log;

const FORMATS: &[Format] = &[Format::Text, Format::Json];

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Look for bad accesses, races in shared memory, uninitialised reads, or misused barriers
    #[arg(long, default_value = "memcheck", value_parser = ["memcheck", "racecheck", "initcheck", "synccheck"])]
    tool: String,
    /// With memcheck, count device memory that is never freed as a fault
    #[arg(long)]
    leak_check: bool,
    /// Keep the sanitizer's own log, which `report` reads
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    extra: ToolArgs,
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    args.output.check(FORMATS, Stream::Stderr, args.save.as_slice())?;
    args.save.as_deref().map(output::check_writable).transpose()?;
    let sanitizer = SANITIZER.find()?;
    let programs = args.subject.programs()?;
    let mut runner = Runner::new(&programs)?;
    let scratch = tools::scratch(&env::temp_dir())?;

    let (mut findings, mut logs) = (Findings::new(), Vec::new());
    let (mut checked, mut unfinished, mut failure) = (false, None, None);
    for (index, program) in programs.iter().enumerate() {
        let log = scratch.path().join(format!("{index}.log"));
        let mut command = Command::new(&sanitizer);
        command.args(args.extra.after(args.options())).arg(tools::path_option("log-file", &log));
        terminal::status("Checking", format_args!("{} with {}", program.name(), args.tool));
        let mut status = runner.run(&mut program.under(command)?)?;

        let log = fs::read(log).unwrap_or_default();
        match findings.read(&log[..], &program.folder()).context("cannot read the sanitizer's log")? {
            Ending::Summary => checked = true,
            // Among a package's tests, some have no use for a GPU. The sanitizer hides whether they passed.
            Ending::NoCuda if programs.len() > 1 => {
                terminal::status(
                    "Running",
                    format_args!("{} by itself, as it made no CUDA call", program.name()),
                );
                status = runner.run(&mut program.command())?;
            }
            ending => unfinished = Some(ending),
        }
        failure = failure.or((!status.success()).then_some(status));
        logs.extend(log);
        if unfinished.is_some() {
            break;
        }
    }
    drop(runner);

    if let Some(path) = &args.save {
        let saved = nvtx_trace::replace_file(path, |file| file.write_all(&logs));
        saved.context(format_args!("cannot write {}", path.display()))?;
    }
    conclude(&findings, unfinished.or((!checked).then_some(Ending::NoCuda)), &args.output, Stream::Stderr)?;
    Ok(failure.map_or(Exit::Success, Exit::Like))
}

/// `cargo nvtx report` of a log. It fails just as the run would have.
pub(crate) fn report(path: &Path, output: &Output) -> Result {
    output.check(FORMATS, Stream::Stdout, &[path])?;
    let mut findings = Findings::new();
    let ending = File::open(path).and_then(|log| findings.read(BufReader::new(log), Path::new("")));
    conclude(&findings, Some(ending.context(path.display())?), output, Stream::Stdout)
}

impl Args {
    fn options(&self) -> Vec<String> {
        let mut options = vec!["--target-processes=all", "--strip-paths=no", "--print-limit=10000"];
        // Only single hazards carry the stack of the launch.
        options.extend((self.tool == "racecheck").then_some("--racecheck-report=hazard"));
        options.extend(self.leak_check.then_some("--leak-check=full"));
        options.into_iter().map(String::from).chain([format!("--tool={}", self.tool)]).collect()
    }
}

fn conclude(findings: &Findings, ending: Option<Ending>, output: &Output, stream: Stream) -> Result {
    let finished = ending.as_ref().is_none_or(|ending| *ending == Ending::Summary);
    // An empty list must never stand for a check that did not happen.
    if finished || !findings.faults.is_empty() {
        output.write(stream, |sink, text_format| match output.format() {
            Format::Json => output::json(sink, findings),
            _ => render::text(sink, findings, text_format),
        })?;
    }
    const UNFINISHED: &str = "`compute-sanitizer` never reached its summary";
    match (ending, findings.faults.len()) {
        (Some(Ending::NoCuda), _) => {
            fail!(
                "{UNFINISHED}: the program ended before its first CUDA call; `cargo nvtx doctor` checks the driver"
            )
        }
        (Some(Ending::Early(said)), _) => fail!("{UNFINISHED}, so the check is not complete. {said}"),
        (_, 0) => terminal::status("Finished", "with no fault found"),
        (_, 1) => fail!("the sanitizer found 1 fault"),
        (_, count) => fail!("the sanitizer found {count} distinct faults"),
    }
    Ok(())
}
