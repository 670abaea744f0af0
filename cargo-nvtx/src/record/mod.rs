//! `cargo nvtx run`, `test`, `bench` and `exec`: runs programs with the recorder loaded into them.

pub(crate) mod calibrate;
mod callbacks;
mod journal;
mod ranks;
mod results;
mod run;
mod sampling;
mod scope;
mod stacks;
pub(crate) mod standby;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::cargo::{Build, Verb};
use crate::exit::{Exit, Result};
use crate::output::Stream;
use crate::program::{Program, Runner};
use crate::{library, terminal};

/// Through these, NVTX and CUDA load a tool when they start.
const INJECTION_VARIABLES: [&str; 2] = ["NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH"];
/// One of these tells the recorder what to do.
const RECORDER_VARIABLES: [&str; 2] = [nvtx_record::JOURNAL_VARIABLE, nvtx_record::STANDBY_VARIABLE];

/// The arguments of a command that builds what it records.
#[derive(Debug, clap::Args)]
pub(crate) struct BuildArgs {
    #[command(flatten)]
    build: Build,
    #[command(flatten)]
    recording: Recording,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ExecArgs {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
    #[command(flatten)]
    recording: Recording,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recording")]
struct Recording {
    #[command(flatten)]
    sampling: sampling::Sampling,
    /// Skip measuring what recording costs, which takes a second after the program ends
    #[arg(long)]
    no_calibration: bool,
    #[command(flatten)]
    scope: scope::Scope,
    #[command(flatten)]
    results: results::Results,
    #[command(flatten)]
    on_demand: standby::OnDemand,
}

impl BuildArgs {
    pub(crate) fn run(self, verb: Verb) -> Result<Exit> {
        let library = self.recording.prepare()?;
        let programs = self.build.programs(verb)?;
        let keep_going = self.build.flags.has_any(&["no-fail-fast"]);
        self.recording.start(&programs, &library, keep_going)
    }
}

impl ExecArgs {
    pub(crate) fn run(self) -> Result<Exit> {
        let library = self.recording.prepare()?;
        self.recording.start(&[Program::new(&self.program)?], &library, false)
    }
}

impl Recording {
    /// Finds what would fail later before any time is spent, and returns the recorder library.
    fn prepare(&self) -> Result<PathBuf> {
        self.check_standby()?;
        self.results.check(Stream::Stderr)?;
        library::unpack()
    }

    fn start(self, programs: &[Program], library: &Path, keep_going: bool) -> Result<Exit> {
        if self.on_demand.standby {
            self.stand_by(programs, library, keep_going)
        } else {
            self.record(programs, library, keep_going)
        }
    }
}

/// Runs the programs in turn as cargo would, and returns the first failure. The variable is one of
/// [`RECORDER_VARIABLES`].
fn run_all(
    runner: &mut Runner,
    programs: &[Program],
    library: &Path,
    (variable, path): (&str, &Path),
    keep_going: bool,
) -> Result<ExitStatus> {
    let mut outcome = ExitStatus::default();
    for program in programs {
        if programs.len() > 1 {
            terminal::status("Recording", program.name());
        }
        let mut command = program.command();
        command.envs(INJECTION_VARIABLES.map(|name| (name, library)));
        RECORDER_VARIABLES.into_iter().for_each(|outer| _ = command.env_remove(outer));
        let status = runner.run(command.env(variable, path))?;
        if outcome.success() {
            outcome = status;
        }
        if status.code().is_none() || !(status.success() || keep_going) {
            break;
        }
    }
    Ok(outcome)
}

fn displaced_tool(library: &Path) -> Option<String> {
    let is_other = |name: &&str| env::var_os(name).is_some_and(|tool| !tool.is_empty() && tool != library);
    let name = INJECTION_VARIABLES.into_iter().find(is_other)?;
    Some(format!("{name} named another tool, which the recorder replaced for this run."))
}
