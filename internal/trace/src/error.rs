//! The crate's one error type.

use std::path::{Path, PathBuf};
use std::{error, fmt, io};

/// Why a report could not be made or written. Its message names the cause and, where there is one, the cure.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io(io::ErrorKind),
    /// The input is empty, or is not a capture or a trace.
    Unrecognized,
    /// The input is of a known kind, but is cut short or corrupt.
    Damaged,
    /// The input needs a newer release, a cargo feature that is off, or converting first.
    Unsupported,
    /// The input is past one of the documented limits.
    TooLarge,
    /// An outside program is missing, or failed.
    Tool,
    /// What was asked for, such as a range or a device, is not in the input.
    NotFound,
}

impl Error {
    /// `message` starts in lower case and has no full stop: the cause, a semicolon, the cure.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, path: None, message: message.into() }
    }

    /// Names the file that the error is about, unless one is named already.
    pub(crate) fn at(mut self, path: &Path) -> Self {
        self.path.get_or_insert_with(|| path.to_owned());
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file that it is about, if any.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default();
        // Messages quote the input, which must not be able to steer a terminal.
        for c in path.chars().chain(self.message.chars()) {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") }?;
        }
        Ok(())
    }
}

impl error::Error for Error {}
