//! A file that stays within reach, whatever the program does to its descriptors, its user or its root folder.

use std::ffi::c_int;
use std::fs::{File, Metadata};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::{io, thread};

use super::file::{flock, try_lock, unlock};

unsafe extern "C" {
    fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
}

/// The lowest number for the descriptor. A program that has closed it is then slow to be given it again. Going
/// past 63 would have the kernel grow its table, which stalls a program with threads for milliseconds.
const LOWEST_DESCRIPTOR: c_int = 60;

/// It keeps one descriptor until it is closed, with a shared `flock` that tells others that the process lives. The program
/// may close that and open a file of its own under the same number, so it is checked before each use.
#[derive(Debug)]
pub(crate) struct KeptFile {
    path: PathBuf,
    identity: (u64, u64),
    descriptor: AtomicI32,
    /// How many threads are using the descriptor.
    users: AtomicU32,
    is_closed: AtomicBool,
}

impl KeptFile {
    pub(crate) fn open(path: PathBuf) -> io::Result<Self> {
        let file = open_locked(&path)?;
        let (identity, descriptor) = (identity(&file.metadata()?), file.into_raw_fd().into());
        Ok(Self { path, identity, descriptor, users: 0.into(), is_closed: false.into() })
    }

    /// Gives up the descriptor, once no thread is using it. Later uses fail.
    pub(crate) fn close(&self) {
        if self.is_closed.swap(true, SeqCst) {
            return;
        }
        while self.users.load(SeqCst) > 0 {
            thread::yield_now();
        }
        // SAFETY: the descriptor is only looked at unless it is still ours, and then nothing uses it again.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(self.descriptor.load(Relaxed)) });
        if self.length(&file).is_some() {
            drop(ManuallyDrop::into_inner(file));
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// The length of `file`, if it is this one.
    fn length(&self, file: &File) -> Option<u64> {
        file.metadata().ok().filter(|found| identity(found) == self.identity).map(|found| found.len())
    }

    /// Calls `work` with the file and its length.
    pub(crate) fn with<T>(&self, work: impl FnOnce(&File, u64) -> T) -> io::Result<T> {
        self.users.fetch_add(1, SeqCst);
        let result =
            if self.is_closed() { Err(io::ErrorKind::NotFound.into()) } else { self.with_open(work) };
        self.users.fetch_sub(1, SeqCst);
        result
    }

    fn with_open<T>(&self, work: impl FnOnce(&File, u64) -> T) -> io::Result<T> {
        let kept = self.descriptor.load(Relaxed);
        // SAFETY: the descriptor is never closed here, and is only looked at unless it is still ours.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(kept) });
        if let Some(length) = self.length(&file) {
            return Ok(work(&file, length));
        }
        let file = open_locked(&self.path)?;
        const ESTALE: i32 = 116;
        let result = work(&file, self.length(&file).ok_or(io::Error::from_raw_os_error(ESTALE))?);
        if self.descriptor.compare_exchange(kept, file.as_raw_fd(), Relaxed, Relaxed).is_ok() {
            let _ = file.into_raw_fd();
        }
        Ok(result)
    }
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn open_locked(path: &Path) -> io::Result<File> {
    const F_DUPFD_CLOEXEC: c_int = 1030;
    const LOCK_SHARED_OR_FAIL: c_int = 1 | 4;
    let low = File::options().read(true).write(true).open(path)?;
    // SAFETY: the command takes a number, and gives a new descriptor, which nothing else owns.
    let file = match unsafe { fcntl(low.as_raw_fd(), F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR) } {
        // The limit on descriptors is lower than that. One of the standard three is not ours to keep.
        ..0 => low.try_clone()?,
        // SAFETY: as above.
        high => unsafe { File::from_raw_fd(high) },
    };
    flock(file.as_raw_fd(), LOCK_SHARED_OR_FAIL);
    Ok(file)
}

/// Whether some process has the file as a [`KeptFile`], or has part of it mapped.
pub(crate) fn is_kept(file: &File) -> bool {
    if !try_lock(file) {
        return io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
    }
    unlock(file);
    false
}
