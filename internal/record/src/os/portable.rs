//! What std offers everywhere, which is enough to record ranges in memory.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Instant;

const LINUX_ONLY: &str = "nvtx-kit records GPU work and other programs only on 64-bit Linux";

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, LINUX_ONLY))
}

pub(crate) fn monotonic_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub(crate) fn trusts_tsc() -> bool {
    false
}

pub(crate) fn thread_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static ID: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    ID.with(|id| *id)
}

pub(crate) fn thread_name() -> Vec<u8> {
    Vec::new()
}

pub(crate) fn is_last_thread() -> bool {
    false
}

pub(crate) fn host_name() -> String {
    String::new()
}

pub(crate) fn machine() -> u64 {
    0
}

pub(crate) fn file_size_limit() -> u64 {
    u64::MAX
}

pub(crate) fn create_private(_: &Path) -> io::Result<File> {
    unsupported()
}

#[derive(Debug)]
pub(crate) enum KeptFile {}

impl KeptFile {
    pub(crate) fn open(_: PathBuf) -> io::Result<Self> {
        unsupported()
    }

    pub(crate) fn with<T>(&self, _: impl FnOnce(&File, u64) -> T) -> io::Result<T> {
        match *self {}
    }

    pub(crate) fn close(&self) {}

    pub(crate) fn is_closed(&self) -> bool {
        true
    }
}

pub(crate) fn memory_file(_: &str) -> io::Result<File> {
    unsupported()
}

pub(crate) fn descriptor(_: &File) -> u32 {
    0
}

pub(crate) fn descriptor_path(_: u32, _: u32) -> PathBuf {
    PathBuf::new()
}

pub(crate) fn try_lock(_: &File) -> bool {
    false
}

pub(crate) fn unlock(_: &File) {}

pub(crate) fn discard_from(_: &File, _: u64) {}

pub(crate) fn is_kept(_: &File) -> bool {
    false
}

pub(crate) fn free_space(_: &File) -> Option<u64> {
    None
}

pub(crate) fn read_at(_: &File, _: &mut [u8], _: u64) -> io::Result<()> {
    unsupported()
}

pub(crate) fn write_at(_: &File, _: &[u8], _: u64) -> io::Result<()> {
    unsupported()
}

pub(crate) fn page_size() -> usize {
    nvtx_journal::PAGE
}

pub(crate) type Mappings = ();

pub(crate) fn mappings() -> MutexGuard<'static, Mappings> {
    static NONE: Mutex<Mappings> = Mutex::new(());
    crate::lock(&NONE)
}

pub(crate) fn map(_: &File, _: u64, _: usize) -> io::Result<NonNull<u8>> {
    unsupported()
}

/// # Safety
/// None needed: nothing is ever mapped here.
pub(crate) unsafe fn unmap(_: NonNull<u8>, _: usize) {}

/// A key that can never be made.
#[derive(Debug)]
pub(crate) struct ThreadKey;

impl ThreadKey {
    pub(crate) const fn new() -> Self {
        Self
    }

    pub(crate) fn create(&self, _: extern "C" fn(*mut c_void)) {}

    pub(crate) fn get(&self) -> Option<*mut c_void> {
        None
    }

    pub(crate) fn set(&self, _: *const c_void) -> bool {
        false
    }
}

pub(crate) fn at_thread_exit(handler: fn()) {
    struct Guard(Cell<fn()>);
    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.get()();
        }
    }
    thread_local!(static GUARD: Guard = const { Guard(Cell::new(|| ())) });
    let _ = GUARD.try_with(|guard| guard.0.set(handler));
}

pub(crate) fn describe_function(_: usize) -> Option<String> {
    None
}

/// Nothing to do: `std` runs [`at_thread_exit`], and keeps a library loaded until it has.
pub(crate) fn keep_code_loaded() {}

pub(crate) fn at_exit(_: extern "C" fn()) {}

#[cfg(unix)]
pub(crate) fn at_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    unsafe extern "C" {
        fn pthread_atfork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) -> i32;
    }
    // SAFETY: the handlers are never unloaded.
    unsafe { pthread_atfork(before, parent, child) };
}

#[cfg(not(unix))]
pub(crate) fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

pub(crate) fn without_side_effects<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[derive(Debug)]
pub(crate) struct BlockedSignals;

impl BlockedSignals {
    pub(crate) fn new() -> Self {
        Self
    }
}

pub(crate) fn is_on_signal_stack() -> bool {
    false
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Library {}

impl Library {
    pub(crate) fn open(_: &Path, _: bool) -> Result<Self, String> {
        Err(LINUX_ONLY.to_owned())
    }

    pub(crate) fn open_private_copy(_: &Path) -> Option<Self> {
        None
    }

    pub(crate) fn folders() -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn symbol(self, _: &CStr) -> Option<NonNull<c_void>> {
        match self {}
    }

    pub(crate) fn path(self, _: &CStr) -> Option<PathBuf> {
        match self {}
    }
}
