//! The file that the processes under one standby share.
//!
//! ```text
//! section 0   the words of `Word`, the watched range's name, and an entry for each member of a capture
//!         1   a journal's header and ledger      these are there only
//!         2   the ring's table                   for the flight recorder
//!         3…  the ring's slots
//! ```

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::os;
use crate::region::Region;

/// What `/proc` calls the file.
pub(super) const FILE_NAME: &str = "nvtx-kit-standby";
/// Its last byte is the version of the layout. `capture` may be of another release than the standby.
const MAGIC: u64 = u64::from_le_bytes(*b"STANDBY1");

/// A whole number of pages on any machine.
pub(super) const SECTION: usize = 64 << 10;
const NAME_WORDS: std::ops::Range<usize> = 32..160;
const MEMBER_WORDS: std::ops::Range<usize> = 512..1536;

#[derive(Clone, Copy)]
pub(super) enum Word {
    Magic,
    /// Not 0 once any process has loaded the recorder, and once any has initialised CUDA.
    HasAgents,
    UsesCuda,
    /// The latest request's number and phase.
    Request,
    /// The asker's process and its descriptor of the journal, as 32 bits each.
    Journal,
    /// The process that is to be recorded, with its descendants, or 0 for all.
    Target,
    /// Not 0 while the flight recorder runs.
    IsWatching,
    /// A call is slow if it takes more nanoseconds than this.
    Limit,
    /// Calls that began before this time on `CLOCK_MONOTONIC` are ignored.
    WatchFrom,
    /// Not 0 once any range has had the watched name.
    WasSeen,
    /// The slow call that waits to be saved. It is claimed by its process, and complete once it has a length.
    SlowProcess,
    SlowStart,
    SlowLength,
    /// Not 0 if a call was slow in the latest capture.
    HasRecurred,
}

#[derive(Debug)]
pub(super) struct Board(Region);

impl Board {
    /// Sets up a new file of zeros.
    pub(super) fn create(file: &File) -> io::Result<Self> {
        let board = Self(Region::map(file, 0, SECTION)?);
        board.word(Word::Magic).store(MAGIC, Relaxed);
        Ok(board)
    }

    /// Whether a descriptor in `/proc` is that of a board. Opening anything else could disturb it.
    pub(super) fn is_at(path: &Path) -> bool {
        fs::read_link(path).is_ok_and(|file| file == Path::new(&format!("/memfd:{FILE_NAME} (deleted)")))
    }

    pub(super) fn open(path: &Path) -> io::Result<(Self, File)> {
        if !Self::is_at(path) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (file, mut magic) = (File::options().read(true).write(true).open(path)?, [0; 8]);
        os::read_at(&file, &mut magic, 0)?;
        if u64::from_ne_bytes(magic) != MAGIC {
            return Err(io::Error::other("another release of cargo-nvtx started it; use that one"));
        }
        Ok((Self(Region::map(&file, 0, SECTION)?), file))
    }

    pub(super) fn word(&self, word: Word) -> &AtomicU64 {
        self.0.word(word as usize)
    }

    pub(super) fn is_set(&self, flag: Word) -> bool {
        self.word(flag).load(Relaxed) != 0
    }

    pub(super) fn set(&self, flag: Word, is_set: bool) {
        self.word(flag).store(is_set.into(), Relaxed);
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &AtomicU64> {
        MEMBER_WORDS.map(|index| self.0.word(index))
    }

    /// The name of the watched range.
    pub(super) fn name(&self) -> Vec<u8> {
        let bytes = NAME_WORDS.flat_map(|index| self.0.word(index).load(Relaxed).to_ne_bytes());
        bytes.take_while(|&byte| byte != 0).collect()
    }

    pub(super) fn set_name(&self, name: &str) -> io::Result<()> {
        let (mut bytes, most) = (name.as_bytes().to_vec(), 8 * NAME_WORDS.len());
        if bytes.len() > most {
            return Err(io::Error::other(format!("the range's name has more than {most} bytes")));
        }
        bytes.resize(most, 0);
        for (index, bytes) in NAME_WORDS.zip(bytes.as_chunks().0) {
            self.0.word(index).store(u64::from_ne_bytes(*bytes), Relaxed);
        }
        Ok(())
    }
}
