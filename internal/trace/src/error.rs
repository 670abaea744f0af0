//! The public error type, and the reasons for which a capture cannot be read.

use std::path::{Path, PathBuf};
use std::{error, fmt, io};

use nvtx_journal::preamble::FORMAT_VERSION;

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
    /// An argument makes no sense whatever the input, such as a negative factor.
    InvalidArgument,
}

impl Error {
    /// `message` starts in lower case and has no full stop: the cause, a semicolon, the cure.
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, path: None, message: message.into() }
    }

    /// Names the file that the error is about, unless one is named already.
    #[doc(hidden)]
    #[must_use]
    pub fn at(mut self, path: &Path) -> Self {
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

/// Why a capture could not be read at all. Damage further in is a warning in the capture.
#[derive(Debug)]
pub enum ReadError {
    /// Reading failed.
    Io(io::Error),
    /// It does not start as a capture does.
    NotACapture,
    /// It ends inside its header.
    Truncated,
    /// Its header makes no sense.
    Damaged,
    /// A later release wrote it, in this format version.
    Newer(u32),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::NotACapture => f.write_str("it is not an nvtx-kit capture"),
            Self::Truncated => {
                f.write_str("the capture is truncated inside its header, so it holds no events")
            }
            Self::Damaged => f.write_str("the capture's header is damaged"),
            Self::Newer(version) => write!(
                f,
                "the capture is in format version {version}, newer than this release reads \
                 (up to {FORMAT_VERSION}); update nvtx-kit"
            ),
        }
    }
}

impl error::Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
