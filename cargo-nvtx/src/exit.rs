//! The ways in which a command ends.

use std::fmt::Display;
use std::process::ExitStatus;

use crate::{signals, terminal};

/// What stopped a command, as one message that names the cause and the cure.
#[derive(Debug)]
pub(crate) enum Error {
    /// Bad input, a missing tool, or a failure of ours.
    Failed(String),
    /// Arguments that make no sense together.
    Usage(String),
    /// Another program failed, and has said why.
    Reported(ExitStatus),
}

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Returns an [`Error::Failed`] with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::exit::Error::Failed(format!($($message)*))) };
}
pub(crate) use fail;

/// Turns another crate's error into ours.
pub(crate) trait Context<T> {
    /// Puts what was being attempted before the error's own message.
    fn context(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, attempt: impl Display) -> Result<T> {
        self.map_err(|error| Error::Failed(format!("{attempt}: {error}")))
    }
}

impl From<nvtx_report::Error> for Error {
    fn from(error: nvtx_report::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Error {
    /// Prints the message, and gives the exit that goes with it.
    pub(crate) fn report(self) -> Exit {
        let (message, exit) = match self {
            Self::Failed(message) => (message, Exit::Failure),
            Self::Usage(message) => (message, Exit::Usage),
            Self::Reported(status) => return Exit::Like(status),
        };
        terminal::error(message);
        exit
    }
}

/// How this process exits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exit {
    Success,
    Failure,
    Usage,
    Regression,
    /// Just as another program did.
    Like(ExitStatus),
}

impl Exit {
    /// The exit after running a program and then doing our own part. The program's failure comes first.
    pub(crate) fn after(program: ExitStatus, ours: Result) -> Self {
        let ours = ours.map_or_else(Error::report, |()| Self::Success);
        if program.success() { ours } else { Self::Like(program) }
    }

    /// The code to exit with. To end like a program that a signal killed, it raises that signal.
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failure => 1,
            Self::Usage => 2,
            Self::Regression => 3,
            Self::Like(status) => {
                signals::die_like(status);
                status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
            }
        }
    }
}
