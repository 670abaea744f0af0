//! The system calls that std lacks, other than those of perf events.

use std::os::fd::RawFd;
use std::ptr;
use std::time::Duration;

/// Waits until one of the descriptors is readable, or for `timeout`. perf-event2 can wait on one ring
/// only, and the collector has one for each CPU and a pipe.
pub(super) struct Poll(Vec<libc::pollfd>);

impl Poll {
    pub(super) fn new(fds: impl Iterator<Item = RawFd>) -> Self {
        Self(fds.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect())
    }

    pub(super) fn wait(&mut self, timeout: Duration) {
        // SAFETY: the pointer and length are those of one live vector.
        unsafe { libc::poll(self.0.as_mut_ptr(), self.0.len() as _, timeout.as_millis() as _) };
        // The event of a thread that has exited would be ready for ever.
        self.0.retain(|fd| fd.revents & !libc::POLLIN == 0);
    }
}

/// `CLOCK_MONOTONIC`, in nanoseconds.
pub(super) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(super) fn this_thread() -> u32 {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// How many files this process may have open.
pub(super) fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 1024 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, ptr::from_mut(&mut limit)) };
    limit.rlim_cur as usize
}
