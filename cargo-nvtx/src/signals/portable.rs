//! The same interface for systems other than Linux, where signals keep their usual effect.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

pub(crate) struct Relay(());

impl Relay {
    pub(crate) fn new<'a>(_: impl Iterator<Item = &'a OsStr>) -> io::Result<Self> {
        Ok(Self(()))
    }

    pub(crate) fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        command.spawn()
    }

    pub(crate) fn wait(&mut self, mut program: Child) -> io::Result<ExitStatus> {
        program.wait()
    }
}

/// Callers drop it at a chosen moment, which matters on Linux.
impl Drop for Relay {
    fn drop(&mut self) {}
}

pub(crate) struct Interruptions(());

impl Interruptions {
    pub(crate) fn hold() -> Self {
        Self(())
    }

    pub(crate) fn wait(&mut self, time: std::time::Duration) -> bool {
        std::thread::sleep(time);
        false
    }
}

pub(crate) struct Postponement(());

impl Postponement {
    pub(crate) fn begin() -> Self {
        Self(())
    }
}

pub(crate) struct RemoveOnSignal(());

impl RemoveOnSignal {
    pub(crate) fn file_and_folder(_: &Path) -> Option<Self> {
        Some(Self(()))
    }
}

pub(crate) fn serve_if_witness(_: &[OsString]) {}

pub(crate) fn prepare() {}

pub(crate) fn end_with_us(_: &mut Command) {}

pub(crate) fn die_like(_: ExitStatus) {}
