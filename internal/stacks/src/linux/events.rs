//! Which events are opened on which threads, and how large their buffers are.
//!
//! A thread has a *clock* event, which samples it as it runs and also reports mappings, forks and
//! context switches; and, where allowed, a *sleep* event, which copies its stack at each switch.
//! New threads inherit both, which the kernel permits only for events that are tied to one CPU.

use std::io;

use super::perf::{self, Attr, Event, Ring};
use super::{access, procfs, record, unwind};
use crate::{Error, Target};

const SOFTWARE: u32 = 1;
const CPU_CLOCK: u64 = 0;
const CONTEXT_SWITCHES: u64 = 3;

const DISABLED: u64 = 1 << 0;
const INHERIT: u64 = 1 << 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const MMAP: u64 = 1 << 8;
const COMM: u64 = 1 << 9;
const ENABLE_ON_EXEC: u64 = 1 << 12;
const TASK: u64 = 1 << 13;
const WATERMARK: u64 = 1 << 14;
const SAMPLE_ID_ALL: u64 = 1 << 18;
const MMAP2: u64 = 1 << 23;
const COMM_EXEC: u64 = 1 << 24;
const USE_CLOCKID: u64 = 1 << 25;
const CONTEXT_SWITCH: u64 = 1 << 26;

/// The most of a stack that is copied.
pub(super) const STACK_BYTES: usize = 32 << 10;
const SMALLEST_RING: usize = 128 << 10;
const ALL_RINGS: usize = 128 << 20;

pub(super) struct Events {
    pub(super) rings: Vec<Ring>,
    /// What this user cannot see, if anything.
    pub(super) limit: Option<Error>,
    /// The CPUs of the first rings.
    cpus: Vec<u32>,
    /// The clock events that have no ring of their own.
    clocks: Vec<Event>,
    sleeps: Vec<Event>,
    /// What all events have in common.
    attr: Attr,
}

impl Events {
    /// Opens the events of the calling thread.
    pub(super) fn open(target: Target, rate: u32) -> Result<Self, Error> {
        let deferred = if target == Target::Children { DISABLED | ENABLE_ON_EXEC } else { 0 };
        let mut attr = Attr {
            kind: SOFTWARE,
            sample_period: 1_000_000_000 / u64::from(rate),
            sample_type: record::SAMPLE_TYPE,
            flags: deferred | EXCLUDE_HYPERVISOR | WATERMARK | SAMPLE_ID_ALL | USE_CLOCKID,
            sample_regs_user: unwind::REGISTER_MASK,
            clockid: libc::CLOCK_MONOTONIC,
            ..Attr::default()
        };
        let me = perf::this_thread();
        let trial = |attr: Attr| Event::open(Attr { flags: attr.flags | DISABLED, ..attr }, me, None);
        let mut limit = None;
        if trial(attr).is_err() {
            attr.flags |= EXCLUDE_KERNEL;
            trial(attr).map_err(|error| access::refused(&error))?;
            limit = Some(access::user_only());
        }

        let cpus = procfs::online_cpus();
        if limit.is_none() && 2 * cpus.len() > perf::descriptor_limit() / 2 {
            limit = Some(access::few_descriptors());
        }
        let wanted = if rate > 2000 { 16 << 20 } else { 4 << 20 };
        let mut size = 1 << (ALL_RINGS / cpus.len()).clamp(512 << 10, wanted).ilog2();
        let mut events =
            Self { rings: Vec::new(), limit, cpus, clocks: Vec::new(), sleeps: Vec::new(), attr };
        // How much memory this user may lock is best found by trying.
        while events.rings.len() < events.cpus.len() {
            events.attr.sample_stack_user = (size / 32).clamp(8 << 10, STACK_BYTES) as u32;
            events.attr.wakeup_watermark = size as u32 / 4;
            let clock = Event::open(events.clock(INHERIT), me, Some(events.cpus[events.rings.len()]));
            match Ring::new(clock.map_err(|error| access::refused(&error))?, size) {
                Ok(ring) => events.rings.push(ring),
                Err(error) if size == SMALLEST_RING => return Err(access::no_memory(&error)),
                Err(_) => {
                    events.rings.clear();
                    size /= 2;
                }
            }
        }
        for ring in 0..events.cpus.len() {
            events.add_sleep(me, ring).map_err(|error| access::refused(&error))?;
        }
        Ok(events)
    }

    /// Adds another thread, and says whether that worked. One that has just exited needs nothing.
    pub(super) fn attach(&mut self, tid: u32) -> bool {
        // Most of the descriptors stay the program's.
        let spare = (perf::descriptor_limit() / 2).saturating_sub(self.descriptors());
        let outcome = if spare >= 2 * self.cpus.len() + perf::descriptor_limit() / 4 {
            self.attach_with_descendants(tid)
        } else if spare >= 2 {
            self.attach_alone(tid)
        } else {
            return false;
        };
        outcome.err().is_none_or(|error| error.raw_os_error() == Some(libc::ESRCH))
    }

    fn attach_with_descendants(&mut self, tid: u32) -> io::Result<()> {
        for ring in 0..self.cpus.len() {
            let clock = Event::open(self.clock(INHERIT), tid, Some(self.cpus[ring]))?;
            clock.write_to(&self.rings[ring])?;
            self.clocks.push(clock);
            self.add_sleep(tid, ring)?;
        }
        Ok(())
    }

    /// Takes two descriptors however many CPUs there are, but misses the threads that `tid` starts.
    fn attach_alone(&mut self, tid: u32) -> io::Result<()> {
        const SIZE: usize = 512 << 10;
        let attr = Attr { wakeup_watermark: SIZE as u32 / 4, ..self.clock(0) };
        self.rings.push(Ring::new(Event::open(attr, tid, None)?, SIZE)?);
        self.add_sleep(tid, self.rings.len() - 1)
    }

    fn clock(&self, flags: u64) -> Attr {
        let reports = MMAP | MMAP2 | COMM | COMM_EXEC | TASK | CONTEXT_SWITCH;
        Attr { config: CPU_CLOCK, flags: self.attr.flags | flags | reports, ..self.attr }
    }

    fn add_sleep(&mut self, tid: u32, ring: usize) -> io::Result<()> {
        if self.limit.is_none() {
            let cpu = self.cpus.get(ring).copied();
            let flags = self.attr.flags | if cpu.is_some() { INHERIT } else { 0 };
            let attr = Attr { config: CONTEXT_SWITCHES, sample_period: 1, flags, ..self.attr };
            let sleep = Event::open(attr, tid, cpu)?;
            sleep.write_to(&self.rings[ring])?;
            self.sleeps.push(sleep);
        }
        Ok(())
    }

    fn descriptors(&self) -> usize {
        self.rings.len() + self.clocks.len() + self.sleeps.len()
    }

    /// The room that one sample takes in a ring.
    pub(super) fn sample_bytes(&self) -> usize {
        self.attr.sample_stack_user as usize + 128
    }

    /// Pauses or resumes the copying of stacks at context switches.
    pub(super) fn set_sleep_stacks(&self, enabled: bool) {
        self.sleeps.iter().for_each(|event| event.set_enabled(enabled));
    }
}

impl Drop for Events {
    /// Closing is not enough, since a forked child may hold the descriptors too.
    fn drop(&mut self) {
        let rings = self.rings.iter().map(|ring| &ring.event);
        rings.chain(&self.clocks).chain(&self.sleeps).for_each(|event| event.set_enabled(false));
    }
}
