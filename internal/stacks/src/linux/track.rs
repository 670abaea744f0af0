//! Follows processes and threads through their records, and turns ticks and sleeps into samples.

use std::collections::BTreeMap;
use std::process;

use nvtx_trace::{FastMap, Sample};

use super::image::{Images, Space};
use super::record::{Record, What};
use super::series::Series;
use super::unwind::{Path, Unwinder};
use super::{perf, procfs};
use crate::{Error, Target};

/// With more samples than this, they are thinned. It is half an hour of one thread, in 48 MB.
const MOST_SAMPLES: usize = 2_000_000;

/// The most sleeping threads whose stacks are fetched in one round.
const MOST_PEEKS: usize = 16;

pub(super) struct Tracker {
    /// By `(pid, tid)`, including those that have exited.
    pub(super) threads: BTreeMap<(u32, u32), Thread>,
    pub(super) processes: FastMap<u32, Process>,
    pub(super) images: Images,
    pub(super) unwinder: Unwinder,
    pub(super) losses: Losses,
    pub(super) own_tid: u32,
    own_pid: u32,
    target: Target,
    period: u64,
    kept: usize,
    /// The threads that are asleep at a place that we have yet to see.
    unseen: FastMap<(u32, u32), u64>,
}

#[derive(Default)]
pub(super) struct Losses {
    pub(super) limit: Option<Error>,
    pub(super) overflowed: bool,
    pub(super) records: u64,
    pub(super) threads: u32,
    pub(super) throttled: bool,
    /// The time that a sample stands for since they were thinned, or 0.
    pub(super) grain: u64,
}

#[derive(Default)]
pub(super) struct Process {
    /// Its executable's index among the images.
    pub(super) program: Option<u32>,
    space: Space,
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
    Leaving(Path),
    Asleep {
        since: u64,
        path: Path,
    },
    Preempted {
        since: u64,
    },
}

impl Tracker {
    pub(super) fn new(target: Target, rate: u32, limit: Option<Error>, own_tid: u32) -> Self {
        Self {
            threads: BTreeMap::new(),
            processes: FastMap::default(),
            images: Images::default(),
            unwinder: Unwinder::default(),
            losses: Losses { limit, ..Losses::default() },
            own_tid,
            own_pid: process::id(),
            target,
            period: 1_000_000_000 / u64::from(rate),
            kept: 0,
            unseen: FastMap::default(),
        }
    }

    /// Starts following a thread whose birth we did not see.
    pub(super) fn adopt(&mut self, pid: u32, tid: u32) {
        if !self.processes.contains_key(&pid) {
            self.read_mappings(pid);
        }
        self.processes.entry(pid).or_default().live_threads += 1;
        let mut thread = Thread { name: procfs::thread_name(pid, tid), ..Thread::default() };
        if tid != perf::this_thread() && procfs::asleep_at(pid, tid).is_some() {
            let since = perf::now();
            thread.state = State::Asleep { since, path: Path::UNSEEN };
            self.unseen.insert((pid, tid), since);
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
            match record.what {
                What::Lost(count) => self.losses.records += count,
                What::Throttled => self.losses.throttled = true,
                _ if (record.pid == self.own_pid) == (self.target == Target::ThisProcess) => {
                    self.follow(record)
                }
                _ => {}
            }
        }
        if self.losses.records > lost {
            // Some of what was lost may have been mappings.
            let live = self.processes.iter().filter(|(_, process)| process.live_threads > 0);
            live.map(|(&pid, _)| pid).collect::<Vec<_>>().into_iter().for_each(|pid| self.read_mappings(pid));
        }
    }

    fn follow(&mut self, Record { time, pid, tid, what }: Record) {
        let key = (pid, tid);
        match what {
            What::Forked { parent_pid, parent_tid } => return self.fork(key, (parent_pid, parent_tid)),
            What::Named { exec: true, .. } => {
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
        match what {
            What::Tick(snapshot) => {
                thread.state = State::Running;
                let sample = Sample { time, ns: self.period, stack: unwind(snapshot).0, blocked: false };
                self.keep(key, sample);
            }
            What::Leaving(snapshot) => thread.state = State::Leaving(unwind(snapshot)),
            What::SwitchedOut { preempted: true } => thread.state = State::Preempted { since: time },
            What::SwitchedOut { preempted: false } => {
                let path = if let State::Leaving(path) = thread.state { path } else { Path::UNSEEN };
                thread.state = State::Asleep { since: time, path };
                if path == Path::UNSEEN {
                    self.unseen.insert(key, time);
                }
            }
            What::SwitchedIn => self.wake(key, time),
            What::Peeked { began, snapshot } => match &mut thread.state {
                State::Asleep { since, path: path @ Path::UNSEEN } if *since <= began => {
                    *path = unwind(snapshot)
                }
                _ => {}
            },
            What::Mapped(mapping) => {
                let image = self.images.add(pid, &mapping);
                process.space.map(&mapping, image);
                process.program = process.program.or(image);
            }
            What::Named { name, .. } => thread.name = name,
            What::Exited => {
                thread.state = State::Running;
                process.live_threads = process.live_threads.saturating_sub(1);
                if process.live_threads == 0 && self.losses.records == 0 && pid != self.own_pid {
                    process.space = Space::default();
                }
            }
            What::Forked { .. } | What::Lost(_) | What::Throttled => {}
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
        self.unseen.remove(&key);
        let Some(thread) = self.threads.get_mut(&key) else { return };
        match std::mem::take(&mut thread.state) {
            State::Asleep { since, path } if time > since => {
                self.keep(key, Sample { time: since, ns: time - since, stack: path.0, blocked: true });
            }
            State::Preempted { since } => thread.preempted_ns += time.saturating_sub(since),
            _ => {}
        }
    }

    fn keep(&mut self, key: (u32, u32), sample: Sample) {
        let Some(thread) = self.threads.get_mut(&key) else { return };
        self.kept += usize::from(thread.series.push(sample, self.losses.grain));
        if self.kept > MOST_SAMPLES {
            while self.kept > MOST_SAMPLES * 3 / 4 {
                self.losses.grain = (self.losses.grain * 2).max(self.period.min(1_000_000));
                self.threads.values_mut().for_each(|thread| thread.series.thin(self.losses.grain));
                self.kept = self.threads.values().map(|thread| thread.series.samples.len()).sum();
            }
        }
    }

    /// Copies the stacks of the threads that have slept longest at an unknown place.
    pub(super) fn peek(&mut self) -> Vec<Record> {
        let mut sleepers: Vec<_> = self.unseen.iter().map(|(&key, &since)| (since, key)).collect();
        sleepers.sort_unstable();
        let peeks = sleepers.into_iter().take(MOST_PEEKS).filter_map(|(_, (pid, tid))| {
            self.unseen.remove(&(pid, tid));
            let what = What::Peeked { began: perf::now(), snapshot: procfs::peek(pid, tid)? };
            Some(Record { time: perf::now(), pid, tid, what })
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
