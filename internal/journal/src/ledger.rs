//! A journal's second page, in which a process counts the events that it could not write.
//!
//! ```text
//! word 0      0, so that a reader that looks for chunks passes over the page
//!      1      "LEDGER\0\0"
//!      2..    entries of two words: a `key`, or 0 if the entry is free; and a count
//! ```
//!
//! It is set up before the run, because a process that cannot get a chunk cannot get one to say so either.

use crate::header::PAGE;
use crate::wire::word;

const MAGIC: u64 = u64::from_le_bytes(*b"LEDGER\0\0");

/// The words of the page at which its entries start.
pub fn entry_words() -> impl ExactSizeIterator<Item = usize> + Clone {
    (2..PAGE / 8).step_by(2)
}

/// Why one process lost events. It may record again later, and other processes go on meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// They came from a signal handler or an allocator, while their thread was inside the recorder.
    Interrupted,
    /// The process's limit on the size of a file was reached.
    FileSizeLimit,
    /// The rest of the disk was left for the program, and for saving the capture.
    DiskReserve,
    /// Something truncated the journal.
    Truncated,
    /// The system refused, with this error number.
    Os(u16),
}

impl Loss {
    /// The codes below this are kept for causes that have no error number.
    const FIRST_OS_CODE: u32 = 64;

    /// Its number in a file.
    pub fn code(self) -> u32 {
        match self {
            Self::Interrupted => 1,
            Self::FileSizeLimit => 2,
            Self::DiskReserve => 3,
            Self::Truncated => 4,
            Self::Os(errno) => Self::FIRST_OS_CODE + u32::from(errno),
        }
    }

    /// The cause with this number in a file, unless a later release added it.
    pub fn from_code(code: u32) -> Option<Self> {
        match code {
            1 => Some(Self::Interrupted),
            2 => Some(Self::FileSizeLimit),
            3 => Some(Self::DiskReserve),
            4 => Some(Self::Truncated),
            _ => Some(Self::Os(code.checked_sub(Self::FIRST_OS_CODE)?.try_into().ok()?)),
        }
    }
}

impl From<std::io::Error> for Loss {
    fn from(error: std::io::Error) -> Self {
        Self::Os(error.raw_os_error().and_then(|errno| errno.try_into().ok()).unwrap_or(0))
    }
}

/// The first word of an entry. Pid 0 stands for the processes that found no entry free.
pub fn key(pid: u32, cause: Loss) -> u64 {
    u64::from(pid) << 32 | u64::from(cause.code())
}

/// What one process lost to one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The process, or 0 for any number of others.
    pub pid: u32,
    /// It is `None` if a later release added it.
    pub cause: Option<Loss>,
    /// A push and a pop are an event each.
    pub events: u64,
}

/// The page with no entries.
pub fn empty() -> Vec<u8> {
    let mut page = [0, MAGIC].map(u64::to_le_bytes).concat();
    page.resize(PAGE, 0);
    page
}

/// A copy of a page, in which every entry has counted nothing.
pub fn without_counts(page: &[u8]) -> Vec<u8> {
    let mut page = page.to_vec();
    entry_words().for_each(|index| page[8 * (index + 1)..][..8].fill(0));
    page
}

/// The entries of a page, if it is a ledger.
pub fn decode(page: &[u8]) -> Option<Vec<Entry>> {
    if page.len() != PAGE || (word(page, 0), word(page, 1)) != (0, MAGIC) {
        return None;
    }
    let entry = |index| {
        let (key, events) = (word(page, index), word(page, index + 1));
        (key != 0).then(|| Entry { pid: (key >> 32) as u32, cause: Loss::from_code(key as u32), events })
    };
    Some(entry_words().filter_map(entry).collect())
}
