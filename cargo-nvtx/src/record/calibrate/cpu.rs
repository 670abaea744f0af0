//! Keeps a measurement on one CPU, and keeps other measurements off its GPU.

use std::fs::File;
use std::io;
use std::path::Path;

/// The CPU that a thread was on when it asked. A machine's CPUs can differ in speed by more than recording costs.
#[derive(Clone, Copy)]
pub(super) struct Cpu(#[cfg(target_os = "linux")] Option<usize>);

#[cfg(target_os = "linux")]
impl Cpu {
    pub(super) fn current() -> Self {
        // SAFETY: it takes nothing.
        let number = usize::try_from(unsafe { libc::sched_getcpu() }).ok();
        Self(number.filter(|&number| number < libc::CPU_SETSIZE as usize))
    }

    /// Runs `work` on this CPU. Threads that start meanwhile stay on it, so start none.
    pub(super) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        const SIZE: usize = size_of::<libc::cpu_set_t>();
        // SAFETY: zeros are an empty set, the CPU's number is within a set, and both sets are that size.
        let before = self.0.and_then(|number| unsafe {
            let (mut before, mut only) = (std::mem::zeroed(), std::mem::zeroed());
            libc::CPU_SET(number, &mut only);
            let is_pinned = libc::sched_getaffinity(0, SIZE, &mut before) == 0
                && libc::sched_setaffinity(0, SIZE, &only) == 0;
            is_pinned.then_some(before)
        });
        let value = work();
        if let Some(before) = before {
            // SAFETY: the set is that size.
            unsafe { libc::sched_setaffinity(0, SIZE, &before) };
        }
        value
    }
}

#[cfg(not(target_os = "linux"))]
impl Cpu {
    pub(super) fn current() -> Self {
        Self()
    }

    pub(super) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

/// Waits until no other process holds this file, and holds it until it is closed. A file system that has
/// no locks is no error.
pub(super) fn take_turn(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    #[cfg(unix)]
    // SAFETY: the descriptor is open.
    unsafe {
        libc::flock(std::os::fd::AsRawFd::as_raw_fd(&file), libc::LOCK_EX)
    };
    Ok(file)
}
