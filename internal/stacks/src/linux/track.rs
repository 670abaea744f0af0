//! Follows processes and threads through their records, and turns ticks and sleeps into samples.

use std::collections::BTreeMap;
use std::process;

use nvtx_trace::FastMap;

use super::image::{AddressSpace, ImageId, Images};
use super::record::{Record, RecordKind};
use super::series::{RawSample, Series};
use super::unwind::{CallPath, Unwinder};
use super::{os, procfs};
use crate::{Error, Target};

/// Our own thread's name, by which it is left out even when another sampler watches this one.
pub(super) const THREAD_NAME: &str = "nvtx-sampler";

/// With more samples than this, they are thinned. It is half an hour of one thread, in 48 MB.
const MAX_SAMPLES: usize = 2_000_000;

/// The most sleeping threads whose stacks are fetched in one round.
const MAX_PEEKS: usize = 16;

pub(super) struct Tracker {
    /// By `(pid, tid)`, including those that have exited.
    pub(super) threads: BTreeMap<(u32, u32), Thread>,
    pub(super) processes: BTreeMap<u32, Process>,
    pub(super) images: Images,
    pub(super) unwinder: Unwinder,
    pub(super) losses: Losses,
    pub(super) own_tid: u32,
    own_pid: u32,
    target: Target,
    period: u64,
    /// How many samples all the threads hold.
    kept: usize,
    /// The threads that are asleep with a stack that we have yet to copy, and since when.
    unknown_sleeps: FastMap<(u32, u32), u64>,
}

#[derive(Default)]
pub(super) struct Losses {
    pub(super) limit: Option<Error>,
    pub(super) overflowed: bool,
    pub(super) records: u64,
    pub(super) threads: u32,
    pub(super) throttled: bool,
    /// The time that a sample stands for since they were thinned, or 0.
    pub(super) min_ns: u64,
}

#[derive(Default)]
pub(super) struct Process {
    /// Its executable.
    pub(super) program: Option<ImageId>,
    space: AddressSpace,
    live_threads: u32,
}

#[derive(Default)]
pub(super) struct Thread {
    pub(super) name: String,
    pub(super) series: Series,
    /// How long it was ready to run, with no CPU to run on.
    pub(super) preempted_ns: u64,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Running,
    Leaving(CallPath),
    Asleep {
        since: u64,
        path: CallPath,
    },
    Preempted {
        since: u64,
    },
}

impl Tracker {
    pub(super) fn new(target: Target, rate: u32, limit: Option<Error>, own_tid: u32) -> Self {
        Self {
            threads: BTreeMap::new(),
            processes: BTreeMap::new(),
            images: Images::default(),
            unwinder: Unwinder::default(),
            losses: Losses { limit, ..Losses::default() },
            own_tid,
            own_pid: process::id(),
            target,
            period: 1_000_000_000 / u64::from(rate),
            kept: 0,
            unknown_sleeps: FastMap::default(),
        }
    }

    /// Starts following a thread whose birth we did not see.
    pub(super) fn adopt(&mut self, pid: u32, tid: u32) {
        if !self.processes.contains_key(&pid) {
            self.read_mappings(pid);
        }
        self.processes.entry(pid).or_default().live_threads += 1;
        let mut thread = Thread { name: procfs::thread_name(pid, tid), ..Thread::default() };
        if tid != os::this_thread() && procfs::asleep_at(pid, tid).is_some() {
            let since = os::now();
            thread.state = State::Asleep { since, path: CallPath::UNKNOWN };
            self.unknown_sleeps.insert((pid, tid), since);
        }
        self.threads.insert((pid, tid), thread);
    }

    fn read_mappings(&mut self, pid: u32) {
        let (process, executable) = (self.processes.entry(pid).or_default(), procfs::executable(pid));
        for mapping in procfs::mappings(pid) {
            let image = self.images.add(pid, &mapping);
            process.space.map(&mapping, image);
            if executable.as_ref() == Some(&mapping.path) {
                process.program = image;
            }
        }
    }

    /// Takes in records, which are in time order.
    pub(super) fn apply(&mut self, records: impl Iterator<Item = Record>) {
        let lost = self.losses.records;
        for record in records {
            match record.kind {
                RecordKind::Lost(count) => self.losses.records += count,
                RecordKind::Throttled => self.losses.throttled = true,
                _ if self.is_target(record.pid) => self.follow(record),
                _ => {}
            }
        }
        if self.losses.records > lost {
            // Some of what was lost may have been mappings.
            let live = self.processes.iter().filter(|(_, process)| process.live_threads > 0);
            live.map(|(&pid, _)| pid).collect::<Vec<_>>().into_iter().for_each(|pid| self.read_mappings(pid));
        }
    }

    /// Threads and children alike inherit the events, so some records are not of the target.
    fn is_target(&self, pid: u32) -> bool {
        match self.target {
            Target::ThisProcess => pid == self.own_pid,
            Target::Children => pid != self.own_pid,
        }
    }

    fn follow(&mut self, Record { time, pid, tid, kind }: Record) {
        let key = (pid, tid);
        match kind {
            RecordKind::Forked { parent_pid, parent_tid } => return self.fork(key, (parent_pid, parent_tid)),
            RecordKind::Named { exec: true, .. } => {
                self.processes.insert(pid, Process { live_threads: 1, ..Process::default() });
                self.threads.entry(key).or_default();
            }
            // A thread that has been reaped has no id left.
            _ if tid == u32::MAX || tid == 0 => return,
            _ if !self.threads.contains_key(&key) => self.adopt(pid, tid),
            _ => {}
        }
        let (Some(process), Some(thread)) = (self.processes.get_mut(&pid), self.threads.get_mut(&key)) else {
            return;
        };
        let mut unwind = |snapshot| self.unwinder.unwind(&snapshot, &process.space, &self.images);
        match kind {
            RecordKind::Tick(snapshot) => {
                thread.state = State::Running;
                let sample = RawSample { time, ns: self.period, path: unwind(snapshot), blocked: false };
                self.keep(key, sample);
            }
            RecordKind::Leaving(snapshot) => thread.state = State::Leaving(unwind(snapshot)),
            RecordKind::SwitchedOut { preempted: true } => thread.state = State::Preempted { since: time },
            RecordKind::SwitchedOut { preempted: false } => {
                let path = if let State::Leaving(path) = thread.state { path } else { CallPath::UNKNOWN };
                thread.state = State::Asleep { since: time, path };
                if path == CallPath::UNKNOWN {
                    self.unknown_sleeps.insert(key, time);
                }
            }
            RecordKind::SwitchedIn => self.wake(key, time),
            RecordKind::Peeked { began, snapshot } => match &mut thread.state {
                State::Asleep { since, path: path @ CallPath::UNKNOWN } if *since <= began => {
                    *path = unwind(snapshot)
                }
                _ => {}
            },
            RecordKind::Mapped(mapping) => {
                let image = self.images.add(pid, &mapping);
                process.space.map(&mapping, image);
                process.program = process.program.or(image);
            }
            RecordKind::Named { name, .. } => thread.name = name,
            RecordKind::Exited => {
                thread.state = State::Running;
                process.live_threads = process.live_threads.saturating_sub(1);
                if process.live_threads == 0 && self.losses.records == 0 && pid != self.own_pid {
                    process.space = AddressSpace::default();
                }
            }
            RecordKind::Forked { .. } | RecordKind::Lost(_) | RecordKind::Throttled => {}
        }
    }

    fn fork(&mut self, child: (u32, u32), parent: (u32, u32)) {
        if child.0 != parent.0 {
            let inherited =
                self.processes.get(&parent.0).map(|parent| (parent.program, parent.space.clone()));
            let (program, space) = inherited.unwrap_or_default();
            self.processes.insert(child.0, Process { program, space, live_threads: 0 });
        }
        self.processes.entry(child.0).or_default().live_threads += 1;
        let name = self.threads.get(&parent).map(|parent| parent.name.clone());
        self.threads.entry(child).or_default().name = name.unwrap_or_default();
    }

    fn wake(&mut self, key: (u32, u32), time: u64) {
        self.unknown_sleeps.remove(&key);
        let Some(thread) = self.threads.get_mut(&key) else { return };
        match std::mem::take(&mut thread.state) {
            State::Asleep { since, path } if time > since => {
                self.keep(key, RawSample { time: since, ns: time - since, path, blocked: true });
            }
            State::Preempted { since } => thread.preempted_ns += time.saturating_sub(since),
            _ => {}
        }
    }

    fn keep(&mut self, key: (u32, u32), sample: RawSample) {
        let Some(thread) = self.threads.get_mut(&key) else { return };
        if thread.series.push(sample, self.losses.min_ns) {
            self.kept += 1;
        }
        if self.kept > MAX_SAMPLES {
            while self.kept > MAX_SAMPLES * 3 / 4 {
                self.losses.min_ns = (self.losses.min_ns * 2).max(self.period.min(1_000_000));
                self.threads.values_mut().for_each(|thread| thread.series.thin(self.losses.min_ns));
                self.kept = self.threads.values().map(|thread| thread.series.samples.len()).sum();
            }
        }
    }

    /// Copies the stacks of the threads that have slept longest at an unknown place.
    pub(super) fn peek(&mut self) -> Vec<Record> {
        let mut sleepers: Vec<_> = self.unknown_sleeps.iter().map(|(&key, &since)| (since, key)).collect();
        sleepers.sort_unstable();
        let peeks = sleepers.into_iter().take(MAX_PEEKS).filter_map(|(_, (pid, tid))| {
            self.unknown_sleeps.remove(&(pid, tid));
            let kind = RecordKind::Peeked { began: os::now(), snapshot: procfs::peek(pid, tid)? };
            Some(Record { time: os::now(), pid, tid, kind })
        });
        peeks.collect()
    }

    /// Ends the sleeps that are still going on.
    pub(super) fn finish(&mut self, end: u64) {
        for key in self.threads.keys().copied().collect::<Vec<_>>() {
            self.wake(key, end);
        }
    }
}
