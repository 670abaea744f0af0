//! A journal as whoever starts the recorded programs sees it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use nvtx_journal::preamble::{JOURNAL, preamble};
use nvtx_journal::{Header, Options, Stop, ledger};

use crate::os;
use crate::store::{front_bytes, new_header, set_length};

/// The file that the processes of one run record into.
#[derive(Debug)]
pub struct JournalFile(File);

impl JournalFile {
    /// Makes the file, which must not exist yet.
    pub fn create(path: &Path, options: &Options) -> io::Result<Self> {
        let mut front = [new_header(options).encode()?, ledger::empty()].concat();
        front.resize(front_bytes(), 0);
        set_length(&mut front);
        if front.len() as u64 > os::file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut file = os::create_private(path)?;
        file.write_all(&front).inspect_err(|_| drop(fs::remove_file(path)))?;
        Ok(Self(file))
    }

    /// The open file, which outlasts its name.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// Whether something has emptied or overwritten it.
    pub fn has_lost_its_header(&self) -> bool {
        let mut start = preamble(JOURNAL);
        os::read_at(&self.0, &mut start, 0).is_err() || start != preamble(JOURNAL)
    }

    /// Whether any process has begun to record into it.
    pub fn was_joined(&self) -> bool {
        let mut ids = [0; 8];
        os::read_at(&self.0, &mut ids, Header::IDS as u64 * 8).is_err() || ids != [0; 8]
    }

    /// Whether a process that has joined it, or was forked from one, is still alive.
    pub fn has_writers(&self) -> bool {
        os::is_kept(&self.0)
    }

    /// Has those processes stop recording, each thread at the end of its current chunk.
    pub fn stop_writers(&self) -> io::Result<()> {
        os::write_at(&self.0, &Stop::Full.code().to_le_bytes(), Header::STOP as u64 * 8)
    }

    /// Erases what was recorded. Removing the file frees nothing while a thread still has a chunk of it mapped.
    pub fn discard(&self) {
        os::discard_from(&self.0, front_bytes() as u64);
    }
}
