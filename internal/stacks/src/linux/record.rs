//! Decodes the records of a perf ring buffer, whose layouts are in `perf_event_open(2)`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::unwind::{REGISTER_COUNT, Registers, Snapshot};

/// `PERF_SAMPLE_TID`, `TIME`, `PERIOD`, `REGS_USER` and `STACK_USER`.
pub(super) const SAMPLE_TYPE: u64 = 1 << 1 | 1 << 2 | 1 << 8 | 1 << 12 | 1 << 13;

/// Something that happened to a thread, at a time on `CLOCK_MONOTONIC`.
pub(super) struct Record {
    pub(super) time: u64,
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) what: What,
}

pub(super) enum What {
    /// The clock ticked while it ran.
    Tick(Snapshot),
    /// It is about to leave the CPU.
    Leaving(Snapshot),
    /// It left the CPU: to sleep, or because it was pushed off.
    SwitchedOut {
        preempted: bool,
    },
    SwitchedIn,
    /// Not the kernel's: we copied its stack, beginning at `began`, believing it asleep.
    Peeked {
        began: u64,
        snapshot: Snapshot,
    },
    Mapped(Mapping),
    Named {
        name: String,
        exec: bool,
    },
    Forked {
        parent_pid: u32,
        parent_tid: u32,
    },
    Exited,
    /// The ring was full, and this many records of any thread were dropped.
    Lost(u64),
    /// The kernel found sampling too dear, and suspended it for a moment.
    Throttled,
}

/// Executable memory.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mapping {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) offset: u64,
    pub(super) inode: u64,
    pub(super) path: PathBuf,
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn text(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// Decodes one record. `None` is a kind that we have no use for.
pub(super) fn parse(bytes: &[u8]) -> Option<Record> {
    const EXEC: u16 = 1 << 13;
    const SWITCH_OUT: u16 = 1 << 13;
    const PREEMPTED: u16 = 1 << 14;

    let mut body = Fields(bytes);
    let (kind, flags, _size) = (body.u32()?, u16::from_ne_bytes(body.take()?), body.take::<2>()?);
    if kind == 9 {
        return sample(body);
    }
    // Every other record ends with the thread that wrote it, and the time.
    let mut trailer = Fields(body.0.last_chunk::<16>()?);
    let (mut pid, mut tid, time) = (trailer.u32()?, trailer.u32()?, trailer.u64()?);
    let what = match kind {
        2 => What::Lost(body.u64().and_then(|_id| body.u64())?),
        3 => {
            (pid, tid) = (body.u32()?, body.u32()?);
            What::Named { name: String::from_utf8_lossy(body.text()).into(), exec: flags & EXEC != 0 }
        }
        4 => What::Exited,
        5 => What::Throttled,
        7 => {
            let [child_pid, parent_pid, child_tid, parent_tid] =
                [body.u32()?, body.u32()?, body.u32()?, body.u32()?];
            (pid, tid) = (child_pid, child_tid);
            What::Forked { parent_pid, parent_tid }
        }
        10 => {
            let (_thread, start, len, offset) = (body.u64()?, body.u64()?, body.u64()?, body.u64()?);
            let (_device, inode, _generation_and_flags) = (body.u64()?, body.u64()?, body.take::<16>()?);
            let path = OsStr::from_bytes(body.text()).into();
            What::Mapped(Mapping { start, end: start.saturating_add(len), offset, inode, path })
        }
        14 if flags & SWITCH_OUT != 0 => What::SwitchedOut { preempted: flags & PREEMPTED != 0 },
        14 => What::SwitchedIn,
        _ => return None,
    };
    Some(Record { time, pid, tid, what })
}

fn sample(mut body: Fields<'_>) -> Option<Record> {
    const ABI_64: u64 = 2;
    let (pid, tid, time, period) = (body.u32()?, body.u32()?, body.u64()?, body.u64()?);
    if body.u64()? != ABI_64 {
        return None;
    }
    let mut registers = [0; REGISTER_COUNT];
    for register in &mut registers {
        *register = body.u64()?;
    }
    let room = body.u64()? as usize;
    let (stack, rest) = body.0.split_at_checked(room)?;
    let filled = Fields(rest).u64().unwrap_or(0) as usize;
    let snapshot =
        Snapshot { registers: Registers::from_perf(registers), stack: stack.get(..filled)?.into() };
    // The sleep event fires at every occurrence, and the clock after at least 100,000 ns.
    let what = if period == 1 { What::Leaving(snapshot) } else { What::Tick(snapshot) };
    Some(Record { time, pid, tid, what })
}
