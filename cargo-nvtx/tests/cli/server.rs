//! A program that goes on running under `cargo nvtx`, and takes orders on its input.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::stand_in::with_driver;
use crate::support::Folder;

/// A report's warnings, but for the ranges that were open when its window closed.
pub(crate) fn troubles(report: &serde_json::Value) -> Vec<&str> {
    let warnings = report["warnings"].as_array().unwrap().iter().filter_map(|warning| warning.as_str());
    warnings.filter(|warning| !warning.contains("cut short")).collect()
}

pub(crate) struct Server {
    pub(crate) folder: Folder,
    command: Child,
    answers: BufReader<ChildStdout>,
    /// The program's id.
    pub(crate) pid: u32,
}

impl Server {
    /// `tests/programs/server.c`, with the stand-in for the driver and CUPTI.
    pub(crate) fn in_c(options: &str) -> Option<Self> {
        let folder = with_driver()?;
        folder.compile_with("server", &["-L.", "-l:libcuda.so.1"])?;
        symlink("libcuda.so.1", folder.path("libcupti.so.13")).unwrap();
        let mut command = folder.nvtx(&format!("exec {options} -- ./server"));
        command.env("LD_LIBRARY_PATH", folder.path("")).env_remove("NVTX_KIT_CUPTI");
        command.env("FINALIZED", "finalized");
        Some(Self::start(folder, &mut command))
    }

    /// Returns once the program answers.
    pub(crate) fn start(folder: Folder, command: &mut Command) -> Self {
        fs::create_dir(folder.path("tmp")).unwrap();
        command.env("TMPDIR", folder.path("tmp")).stderr(File::create(folder.path("log")).unwrap());
        let mut command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(command.stdout.take().unwrap());
        let mut server = Self { folder, command, answers, pid: 0 };
        server.pid = server.order("ready");
        server
    }

    /// The id of `cargo nvtx`.
    pub(crate) fn command_pid(&self) -> u32 {
        self.command.id()
    }

    /// Returns the id of the process that has carried it out.
    pub(crate) fn order(&mut self, line: &str) -> u32 {
        writeln!(self.command.stdin.as_ref().unwrap(), "{line}").unwrap();
        let answer = (&mut self.answers).lines().find_map(|line| line.ok()?.rsplit(' ').next()?.parse().ok());
        answer.unwrap_or_else(|| panic!("no answer:\n{}", self.log()))
    }

    /// `cargo nvtx capture`, with JSON on its standard output.
    pub(crate) fn capture(&self, pid: u32, options: &str) -> Command {
        let mut capture = self.folder.nvtx(&format!("capture {pid} --format json {options}"));
        capture.env("TMPDIR", self.folder.path("tmp")).stdout(Stdio::piped()).stderr(Stdio::piped());
        capture
    }

    pub(crate) fn log(&self) -> String {
        self.folder.read("log")
    }

    #[track_caller]
    pub(crate) fn wait_until(&self, holds: impl Fn() -> bool) {
        let has_come = (0..6000).any(|_| {
            holds() || {
                thread::sleep(Duration::from_millis(10));
                false
            }
        });
        assert!(has_come, "{}", self.log());
    }

    /// Whether the program has a thread of this name.
    pub(crate) fn has_thread(&self, name: &str) -> bool {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.pid)).unwrap().flatten();
        threads.any(|thread| {
            fs::read_to_string(thread.path().join("comm")).is_ok_and(|found| found.trim() == name)
        })
    }

    /// Ends the program's input, and checks that all is well.
    pub(crate) fn end(&mut self) {
        drop(self.command.stdin.take());
        assert!(self.command.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This also ends the program.
        let _ = self.command.kill().and_then(|()| self.command.wait());
    }
}
