//! Capture files: telling one by its first bytes, reading either layout, and saving safely.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use nvtx_journal::preamble::{FORMAT_VERSION, JOURNAL, MAGIC, PREAMBLE, SAVED, preamble};
use nvtx_journal::wire;

use crate::error::ReadError;
use crate::model::Capture;
use crate::{journal, saved};

/// Whether a file that starts with these bytes is a capture, or the start of one.
pub fn is_capture(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || (start.len() > 1 && MAGIC.starts_with(start))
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
            (version @ 1..=FORMAT_VERSION, SAVED) => saved::read(input, version)?,
            (version @ 1..=FORMAT_VERSION, JOURNAL) => journal::read(input, version)?,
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
    let earlier = fs::metadata(path).ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    // Made with `create_new`, the draft gets the permissions of any new file and not a private one's.
    let folder = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new()
        .prefix(".nvtx-")
        .suffix(".tmp")
        .make_in(folder, |draft| File::create_new(draft))?;
    if let Some(earlier) = &earlier {
        let _ = draft.as_file().set_permissions(earlier.permissions());
    }
    write(draft.as_file_mut())?;
    // Some file systems report a full disk only on syncing, which is worth its time when there is a file to lose.
    if earlier.is_some() {
        draft.as_file().sync_data()?;
    }
    draft.persist(path)?;
    Ok(())
}
