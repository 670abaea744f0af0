//! The temporary files that blocks go to. They have no name, so the system removes them however the
//! process ends.

use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{io, process};

/// A file takes no more blocks past this size, so that its space comes back when they are dropped.
const FILE_BYTES: u64 = 256 << 20;

/// If the system allows no file this large, so many would be needed that descriptors could run out.
const LEAST_FILE_BYTES: u64 = 8 << 20;

/// The file that blocks are being added to, and its length.
static CURRENT: Mutex<(Weak<SpillFile>, u64)> = Mutex::new((Weak::new(), 0));

#[derive(Debug)]
struct SpillFile {
    file: File,
    /// The process that made it. A forked child must not append to its parent's file.
    pid: u32,
    max_bytes: u64,
}

/// Bytes in a temporary file.
#[derive(Debug)]
pub(super) struct Spilled {
    file: Arc<SpillFile>,
    offset: u64,
    len: usize,
}

impl Spilled {
    pub(super) fn new(bytes: &[u8]) -> io::Result<Self> {
        let (file, offset) = reserve(bytes.len() as u64)?;
        os::write_at(&file.file, bytes, offset)?;
        Ok(Self { file, offset, len: bytes.len() })
    }

    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        os::read_at(&self.file.file, &mut bytes, self.offset).map(|()| bytes)
    }
}

/// A file, and the offset in it of `len` bytes that nobody else will write.
fn reserve(len: u64) -> io::Result<(Arc<SpillFile>, u64)> {
    let (current, used) = &mut *CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    let file =
        match current.upgrade().filter(|file| file.pid == process::id() && *used + len <= file.max_bytes) {
            Some(file) => file,
            None => {
                // Writing past the system's limit would end the process with SIGXFSZ.
                let max_bytes = os::file_size_limit().map_or(FILE_BYTES, |limit| limit.min(FILE_BYTES));
                if max_bytes < LEAST_FILE_BYTES.max(len) {
                    return Err(io::ErrorKind::FileTooLarge.into());
                }
                let file = Arc::new(SpillFile { file: tempfile::tempfile()?, pid: process::id(), max_bytes });
                (*current, *used) = (Arc::downgrade(&file), 0);
                file
            }
        };
    *used += len;
    Ok((file, *used - len))
}

/// These leave the file's position alone, which a forked child shares.
#[cfg(unix)]
mod os {
    use std::fs::File;
    use std::io;
    use std::os::unix::fs::FileExt;

    use rustix::process::{Resource, getrlimit};

    pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }

    pub(super) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        file.read_exact_at(bytes, offset)
    }

    pub(super) fn file_size_limit() -> Option<u64> {
        getrlimit(Resource::Fsize).current
    }
}

#[cfg(not(unix))]
mod os {
    use std::fs::File;
    use std::io::{self, Read, Seek, SeekFrom, Write};
    use std::sync::Mutex;

    /// Held from a seek until the read or write that follows it.
    static POSITION: Mutex<()> = Mutex::new(());

    pub(super) fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        let _position = POSITION.lock();
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes))
    }

    pub(super) fn read_at(mut file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let _position = POSITION.lock();
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(bytes))
    }

    pub(super) fn file_size_limit() -> Option<u64> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_blocks_read_back_in_any_order() {
        let blocks = [vec![1; 5000], vec![], (0..=255).collect()];
        let spilled = blocks.each_ref().map(|bytes| Spilled::new(bytes).unwrap());
        for index in [2, 0, 1, 0] {
            assert_eq!(spilled[index].read().unwrap(), blocks[index]);
        }
    }

    #[test]
    fn a_full_file_is_followed_by_another() {
        let (first, _) = reserve(FILE_BYTES / 2 + 1).unwrap();
        let (second, _) = reserve(FILE_BYTES / 2 + 1).unwrap();
        assert!(!Arc::ptr_eq(&first, &second));
        assert_eq!(reserve(FILE_BYTES + 1).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }
}
