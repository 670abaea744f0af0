//! Where blocks are kept: in memory up to a budget for the whole process, and past that in
//! temporary files. The files have no name, so the system removes them however the process ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// How many bytes of blocks a process keeps in memory. That is some 10 million events of launches.
const MEMORY_BUDGET: usize = 128 << 20;

/// A file takes no more blocks past this size, so that its space comes back when they are dropped.
const FILE_BYTES: u64 = 256 << 20;

static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

/// The file that blocks are being added to.
static CURRENT_FILE: Mutex<Weak<SpillFile>> = Mutex::new(Weak::new());

#[derive(Debug)]
pub(super) struct SpillFile {
    /// The file and its length.
    file: Mutex<(File, u64)>,
    /// The process that made it. A forked child must not append to its parent's file.
    pid: u32,
}

/// The bytes of one block.
#[derive(Debug)]
pub(super) enum Stored {
    Memory(Arc<[u8]>),
    Spilled { file: Arc<SpillFile>, offset: u64, len: usize },
}

impl Stored {
    pub(super) fn new(bytes: &[u8]) -> Self {
        // With no room on the disk, using more memory is better than losing events.
        let over_budget = IN_MEMORY.load(Relaxed) + bytes.len() > MEMORY_BUDGET;
        if over_budget && let Ok(spilled) = Self::spill(bytes) {
            return spilled;
        }
        IN_MEMORY.fetch_add(bytes.len(), Relaxed);
        Self::Memory(bytes.into())
    }

    fn spill(bytes: &[u8]) -> io::Result<Self> {
        let file = current_file()?;
        let offset = {
            let (handle, len) = &mut *lock(&file.file);
            handle.seek(SeekFrom::Start(*len))?;
            handle.write_all(bytes)?;
            std::mem::replace(len, *len + bytes.len() as u64)
        };
        Ok(Self::Spilled { file, offset, len: bytes.len() })
    }

    /// # Panics
    /// If the system cannot read back its own temporary file, which is as fatal as lost swap.
    pub(super) fn bytes(&self) -> Arc<[u8]> {
        match self {
            Self::Memory(bytes) => bytes.clone(),
            Self::Spilled { file, offset, len } => {
                let mut bytes = vec![0; *len];
                let (handle, _) = &mut *lock(&file.file);
                let read = handle.seek(SeekFrom::Start(*offset)).and_then(|_| handle.read_exact(&mut bytes));
                read.expect("events cannot be read back from their temporary file");
                bytes.into()
            }
        }
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if let Self::Memory(bytes) = self {
            IN_MEMORY.fetch_sub(bytes.len(), Relaxed);
        }
    }
}

fn current_file() -> io::Result<Arc<SpillFile>> {
    let mut current = lock(&CURRENT_FILE);
    let has_room = |file: &Arc<SpillFile>| file.pid == process::id() && lock(&file.file).1 < FILE_BYTES;
    if let Some(file) = current.upgrade().filter(has_room) {
        return Ok(file);
    }
    let file = Arc::new(SpillFile { file: Mutex::new((tempfile::tempfile()?, 0)), pid: process::id() });
    *current = Arc::downgrade(&file);
    Ok(file)
}

/// A panic leaves nothing half done under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_blocks_read_back_in_any_order() {
        let blocks = [vec![1; 5000], vec![], (0..=255).collect()];
        let stored = blocks.each_ref().map(|bytes| Stored::spill(bytes).unwrap());
        for index in [2, 0, 1, 0] {
            assert_eq!(*stored[index].bytes(), *blocks[index]);
        }
    }
}
