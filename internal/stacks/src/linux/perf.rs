//! The system calls: `perf_event_open(2)` and its ring buffer, and a few small ones beside it.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{io, ptr, slice};

use memmap2::{MmapOptions, MmapRaw};

/// `struct perf_event_attr`, as of Linux 4.1.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Attr {
    pub(super) kind: u32,
    pub(super) size: u32,
    pub(super) config: u64,
    pub(super) sample_period: u64,
    pub(super) sample_type: u64,
    pub(super) read_format: u64,
    pub(super) flags: u64,
    pub(super) wakeup_watermark: u32,
    pub(super) breakpoint: [u32; 5],
    pub(super) branch_sample_type: u64,
    pub(super) sample_regs_user: u64,
    pub(super) sample_stack_user: u32,
    pub(super) clockid: i32,
    pub(super) unused: [u64; 2],
}

const _: () = assert!(size_of::<Attr>() == 112);

/// One open event. The threads that inherit it write to its ring.
pub(super) struct Event(OwnedFd);

impl Event {
    /// Opens an event on a thread, for one CPU or for all.
    pub(super) fn open(attr: Attr, tid: u32, cpu: Option<u32>) -> io::Result<Self> {
        const CLOSE_ON_EXEC: libc::c_ulong = 8;
        let mut attr = Attr { size: size_of::<Attr>() as u32, ..attr };
        let cpu = cpu.map_or(-1, |cpu| cpu as libc::c_int);
        // SAFETY: `attr` is as large as it says, and outlives the call.
        let fd =
            unsafe { libc::syscall(libc::SYS_perf_event_open, &raw mut attr, tid, cpu, -1, CLOSE_ON_EXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as RawFd) }))
    }

    /// Turns it on or off, in every thread that inherited it too.
    pub(super) fn set_enabled(&self, enabled: bool) {
        let _ = self.control(if enabled { 0x2400 } else { 0x2401 }, 0);
    }

    /// Sends its records to another event's ring.
    pub(super) fn write_to(&self, ring: &Ring) -> io::Result<()> {
        self.control(0x2405, ring.fd())
    }

    fn control(&self, request: u16, argument: libc::c_int) -> io::Result<()> {
        // SAFETY: each of our requests takes an integer, and touches none of our memory.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request.into(), libc::c_long::from(argument)) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// An event with its buffer: one page of control words, then a power of two of data bytes.
pub(super) struct Ring {
    map: MmapRaw,
    size: usize,
    pub(super) event: Event,
}

impl Ring {
    const HEAD: usize = 1024;
    const TAIL: usize = 1032;

    pub(super) fn new(event: Event, size: usize) -> io::Result<Self> {
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        Ok(Self { map: MmapOptions::new().len(page + size).map_raw(&event.0)?, size, event })
    }

    pub(super) fn fd(&self) -> RawFd {
        self.event.0.as_raw_fd()
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets are aligned words of the control page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }

    /// The bytes that the kernel may still write.
    pub(super) fn room(&self) -> usize {
        let [tail, head] = [Self::TAIL, Self::HEAD].map(|offset| self.word(offset).load(Ordering::Relaxed));
        self.size.saturating_sub((head - tail) as usize)
    }

    /// Hands over each record that has been written so far, header included, and frees its space.
    pub(super) fn drain(&mut self, mut each: impl FnMut(&[u8])) {
        let head = self.word(Self::HEAD).load(Ordering::Acquire);
        let mut tail = self.word(Self::TAIL).load(Ordering::Relaxed);
        let data = self.map.len() - self.size;
        let bytes = |at: usize, len: usize| {
            assert!(at + len <= self.size);
            // SAFETY: this is inside the mapping, and is asked for only between tail and head,
            // where the kernel does not write until the tail has moved on.
            unsafe { slice::from_raw_parts(self.map.as_ptr().add(data + at), len) }
        };
        while tail < head {
            let at = tail as usize % self.size;
            // Records are multiples of 8 bytes, so a header never wraps.
            let header = bytes(at, 8);
            let len = usize::from(u16::from_ne_bytes([header[6], header[7]])).max(8);
            match (at + len).saturating_sub(self.size) {
                0 => each(bytes(at, len)),
                wrapped => each(&[bytes(at, len - wrapped), bytes(0, wrapped)].concat()),
            }
            tail += len as u64;
            self.word(Self::TAIL).store(tail, Ordering::Release);
        }
    }
}

/// Waits until one of the descriptors is readable, or for `timeout`.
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
