//! A trial that goes on running, and answers each line of its input with numbers.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use nvtx_report::Report;

use crate::Outcome;
use crate::bundle::{Bundle, numbers, run};

pub(crate) struct Running {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Outcome<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { answers: BufReader::new(child.stdout.take().ok_or("it has no output")?), child })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn ask<const N: usize>(&mut self, line: impl std::fmt::Display) -> Outcome<[f64; N]> {
        writeln!(self.child.stdin.as_ref().ok_or("it has ended")?, "{line}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        Ok(*numbers(&answer).first_chunk().ok_or(format!("it answered {answer:?}"))?)
    }

    /// Records a window of one that stands by.
    pub(crate) fn capture(&self, bundle: &Bundle, file: &Path, options: &[&str]) -> Outcome<Report> {
        run(bundle
            .command("cargo-nvtx", &["capture", &self.pid().to_string()])
            .args(options)
            .arg("--save")
            .arg(file))?;
        Ok(Report::load(file)?)
    }

    /// Ends its input, after which it must succeed.
    pub(crate) fn end(&mut self) -> Outcome {
        drop(self.child.stdin.take());
        let status = self.child.wait()?;
        if status.success() { Ok(()) } else { Err(format!("it ended with {status}").into()) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A trial under `cargo nvtx exec` with these options.
pub(crate) fn under_exec(bundle: &Bundle, options: &[&str], trial: &[&str]) -> Command {
    let mut command = bundle.command("cargo-nvtx", &["exec"]);
    command.args(options).arg("--").arg(bundle.path("trials")).args(trial);
    command
}
