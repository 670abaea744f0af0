//! Capture files: telling one by its first bytes, reading either layout, and saving safely.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{error, fmt, process};

use crate::{Capture, journal, saved, wire};

/// The newest format that this release reads, and the one that it writes. Any change to either
/// layout needs a new number, a new golden file, and a reader that still opens the old ones.
pub const FORMAT_VERSION: u32 = 1;

/// No instant is later than this, a little over a year, so that sums of times cannot overflow.
pub const LATEST: u64 = 1 << 55;

const MAGIC: &[u8; 8] = b"\x89NVTXKIT";
const SAVED: u32 = 0;
pub(crate) const JOURNAL: u32 = 1;

/// `magic, version: u32, layout: u32`
pub(crate) const PREAMBLE: usize = 16;

pub(crate) fn preamble(layout: u32) -> Vec<u8> {
    [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes(), &layout.to_le_bytes()].concat()
}

/// Whether a file that starts with these bytes is a capture, or the start of one.
pub fn is_capture(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || (start.len() > 1 && MAGIC.starts_with(start))
}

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

impl Capture {
    /// Reads a saved capture or a recorder's journal. One that is truncated or damaged gives what is
    /// whole in it, and a warning.
    pub fn read(input: impl Read) -> Result<Self, ReadError> {
        let (mut input, mut start) = (BufReader::with_capacity(1 << 16, input), Vec::new());
        let whole = wire::fill(&mut input, &mut start, PREAMBLE)?;
        if !is_capture(&start) {
            return Err(ReadError::NotACapture);
        }
        if !whole {
            return Err(ReadError::Truncated);
        }
        let word = wire::word(&start, 1);
        let mut capture = match (word as u32, (word >> 32) as u32) {
            (1, SAVED) => saved::read(input)?,
            (1, JOURNAL) => journal::read(input)?,
            (version, _) if version > FORMAT_VERSION => return Err(ReadError::Newer(version)),
            _ => return Err(ReadError::Damaged),
        };
        capture.finish();
        Ok(capture)
    }

    /// Writes the compact layout.
    pub fn write(&self, mut output: impl Write) -> io::Result<()> {
        output.write_all(&preamble(SAVED))?;
        saved::write(self, &mut output)?;
        output.flush()
    }

    /// Writes the compact layout to `path`. If that fails, a file that was already there is untouched.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        replace_file(path.as_ref(), |file| self.write(file))
    }
}

/// Has `write` fill a new file beside `path`, and only then moves it over `path`. A symbolic link is
/// followed, and something that is not a plain file, such as a pipe, is written in place.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let earlier = fs::metadata(path).ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (draft, mut file) = loop {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let draft = path.with_file_name(format!(".nvtx-{}-{serial}.tmp", process::id()));
        match File::create_new(&draft) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => break (draft, created?),
        }
    };
    if let Some(earlier) = &earlier {
        let _ = file.set_permissions(earlier.permissions());
    }
    // Some file systems report a full disk only on syncing, which is worth its time when there is a file to lose.
    write(&mut file)
        .and_then(|()| if earlier.is_some() { file.sync_data() } else { Ok(()) })
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
