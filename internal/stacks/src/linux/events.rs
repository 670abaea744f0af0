//! Which events are opened on which threads, and how large their buffers are.
//!
//! A thread has a *clock* event, which samples it as it runs and also reports mappings, forks and
//! context switches; and, where allowed, a *sleep* event, which copies its stack at each switch.
//! New threads inherit both, which the kernel permits only for events that are tied to one CPU.

use std::io;

use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter, ReadFormat};

use super::ring::Ring;
use super::snapshot::{REGISTER_MASK, STACK_BYTES};
use super::{access, os, procfs, record};
use crate::{Error, Target};

const SMALLEST_RING: usize = 128 << 10;
/// What the rings of all CPUs should take together.
const ALL_RINGS: usize = 128 << 20;

pub(super) struct PerfEvents {
    pub(super) rings: Vec<Ring>,
    /// What this user cannot see, if anything.
    pub(super) limit: Option<Error>,
    /// The CPUs of the first rings.
    cpus: Vec<u32>,
    /// The clock events that have no ring of their own.
    clocks: Vec<Counter>,
    sleeps: Vec<Counter>,
    /// What all events have in common.
    common: Builder<'static>,
}

impl PerfEvents {
    /// Opens the events of the calling thread.
    pub(super) fn open(target: Target, rate: u32) -> Result<Self, Error> {
        let mut common = Builder::new(Software::CPU_CLOCK);
        common
            .read_format(ReadFormat::empty())
            .sample_period(1_000_000_000 / u64::from(rate))
            .sample(record::SAMPLE_FIELDS)
            .sample_regs_user(REGISTER_MASK)
            .sample_id_all(true)
            .clockid(Clock::MONOTONIC)
            .exclude_kernel(false);
        // A builder makes disabled events at first, so these trials record nothing.
        let mut limit = None;
        if common.build().is_err() {
            common.exclude_kernel(true).build().map_err(|error| access::refused(&error))?;
            limit = Some(access::user_only());
        }
        common.enabled(target == Target::ThisProcess).enable_on_exec(target == Target::Children);

        let me = os::this_thread();
        let cpus = procfs::online_cpus();
        if limit.is_none() && 2 * cpus.len() > os::descriptor_limit() / 2 {
            limit = Some(access::few_descriptors());
        }
        let wanted = if rate > 2000 { 16 << 20 } else { 4 << 20 };
        let mut size = 1 << (ALL_RINGS / cpus.len()).clamp(512 << 10, wanted).ilog2();
        let mut events =
            Self { rings: Vec::new(), limit, cpus, clocks: Vec::new(), sleeps: Vec::new(), common };
        // How much memory this user may lock is best found by trying.
        while events.rings.len() < events.cpus.len() {
            let stack_bytes = (size / 32).clamp(8 << 10, STACK_BYTES);
            events.common.sample_stack_user(stack_bytes as u32).wakeup_watermark(size / 4);
            let clock = events.clock(me, Some(events.cpus[events.rings.len()])).build();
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
        let spare = (os::descriptor_limit() / 2).saturating_sub(self.descriptors());
        let outcome = if spare >= 2 * self.cpus.len() + os::descriptor_limit() / 4 {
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
            let clock = self.clock(tid, Some(self.cpus[ring])).build()?;
            self.rings[ring].share_with(&clock)?;
            self.clocks.push(clock);
            self.add_sleep(tid, ring)?;
        }
        Ok(())
    }

    /// Takes two descriptors however many CPUs there are, but misses the threads that `tid` starts.
    fn attach_alone(&mut self, tid: u32) -> io::Result<()> {
        const SIZE: usize = 512 << 10;
        let clock = self.clock(tid, None).wakeup_watermark(SIZE / 4).build()?;
        self.rings.push(Ring::new(clock, SIZE)?);
        self.add_sleep(tid, self.rings.len() - 1)
    }

    /// An event on one thread. If it is tied to one CPU, the threads that `tid` starts inherit it.
    fn on_thread(&self, tid: u32, cpu: Option<u32>) -> Builder<'static> {
        let mut event = self.common.clone();
        event.observe_pid(tid as i32);
        if let Some(cpu) = cpu {
            event.one_cpu(cpu as usize).inherit(true);
        }
        event
    }

    fn clock(&self, tid: u32, cpu: Option<u32>) -> Builder<'static> {
        let mut clock = self.on_thread(tid, cpu);
        clock.mmap(true).mmap2(true).comm(true).comm_exec(true).task(true).context_switch(true);
        clock
    }

    fn add_sleep(&mut self, tid: u32, ring: usize) -> io::Result<()> {
        if self.limit.is_none() {
            let mut sleep = self.on_thread(tid, self.cpus.get(ring).copied());
            let sleep = sleep.event(Software::CONTEXT_SWITCHES).sample_period(1).build()?;
            self.rings[ring].share_with(&sleep)?;
            self.sleeps.push(sleep);
        }
        Ok(())
    }

    fn descriptors(&self) -> usize {
        self.rings.len() + self.clocks.len() + self.sleeps.len()
    }

    /// The room that one sample takes in a ring.
    pub(super) fn sample_bytes(&self) -> usize {
        self.common.attrs().sample_stack_user as usize + 128
    }

    /// Pauses or resumes the copying of stacks at context switches.
    pub(super) fn set_sleep_stacks(&mut self, enabled: bool) {
        for event in &mut self.sleeps {
            let _ = if enabled { event.enable() } else { event.disable() };
        }
    }
}

impl Drop for PerfEvents {
    /// Closing is not enough, since a forked child may hold the descriptors too.
    fn drop(&mut self) {
        let rings = self.rings.iter_mut().map(Ring::event);
        for event in rings.chain(&mut self.clocks).chain(&mut self.sleeps) {
            let _ = event.disable();
        }
    }
}
