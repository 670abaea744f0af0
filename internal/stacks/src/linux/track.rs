//! Follows processes and threads through their records, and turns ticks and sleeps into samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::{mem, process};

use nvtx_trace::FastMap;

use super::blocking::Blocking;
use super::events::PerfEvents;
use super::image::{AddressSpace, ImageId, Images};
use super::python::Moment;
use super::record::{Mapping, Record, RecordKind};
use super::series::{Activity, RawSample, Wake};
use super::thread::{Key, Sleep, State, Thread};
use super::unwind::{CallPath, Unwinder};
use super::wakers::{Ended, Exit};
use super::wakeups::Wakeups;
use super::watch::Watch;
use super::{os, procfs};
use crate::{Error, Target};

/// Our own thread's name, by which it is left out even when another sampler watches this one.
pub(super) const THREAD_NAME: &str = "nvtx-sampler";

/// With more samples than this, they are thinned. It is half an hour of one thread, in 96 MB.
const MAX_SAMPLES: usize = 2_000_000;

/// The most sleeping threads whose stacks are fetched in one round.
const MAX_PEEKS: usize = 8;

/// A shorter wait for a CPU is not kept.
const SHORTEST_PREEMPTION_NS: u64 = 50_000;

pub(super) struct Tracker {
    /// Including those that have exited.
    pub(super) threads: BTreeMap<Key, Thread>,
    pub(super) processes: BTreeMap<u32, Process>,
    /// One has loaded the C library, forked or ended since this was last cleared.
    pub(super) processes_changed: bool,
    pub(super) images: Images,
    pub(super) unwinder: Unwinder,
    pub(super) losses: Losses,
    pub(super) own_tid: u32,
    own_pid: u32,
    pub(super) target: Target,
    period: u64,
    wakeups: Wakeups,
    /// How many samples all the threads hold.
    kept: usize,
    /// The threads that are asleep in a place or a call that we have yet to look at, and since when.
    unknown_sleeps: FastMap<Key, u64>,
    paused_since: Option<u64>,
}

#[derive(Default)]
pub(super) struct Losses {
    pub(super) limit: Option<Error>,
    pub(super) overflowed: bool,
    pub(super) records: u64,
    pub(super) threads: u32,
    /// The processes in which wake-ups could be neither traced nor watched.
    pub(super) unwatched: u32,
    pub(super) throttled: bool,
    /// How long sampling was paused for storms.
    pub(super) paused_ns: u64,
    /// The time that a sample stands for since they were thinned, or 0.
    pub(super) min_ns: u64,
}

#[derive(Default)]
pub(super) struct Process {
    /// Its executable.
    pub(super) program: Option<ImageId>,
    pub(super) parent: Option<u32>,
    pub(super) watch: Watch,
    space: AddressSpace,
    live_threads: u32,
}

impl Process {
    pub(super) fn is_live(&self) -> bool {
        self.live_threads > 0
    }
}

impl Tracker {
    pub(super) fn new(target: Target, rate: u32, events: &PerfEvents, own_tid: u32) -> Self {
        Self {
            threads: BTreeMap::new(),
            processes: BTreeMap::new(),
            processes_changed: false,
            images: Images::default(),
            unwinder: Unwinder::default(),
            losses: Losses { limit: events.limit.clone(), ..Losses::default() },
            own_tid,
            own_pid: process::id(),
            target,
            period: 1_000_000_000 / u64::from(rate),
            wakeups: Wakeups::new(events.is_tracing()),
            kept: 0,
            unknown_sleeps: FastMap::default(),
            paused_since: None,
        }
    }

    /// Starts following a thread whose birth we did not see.
    pub(super) fn adopt(&mut self, pid: u32, tid: u32) {
        if !self.processes.contains_key(&pid) {
            self.read_mappings(pid);
        }
        self.processes.entry(pid).or_default().live_threads += 1;
        let mut thread = Thread::named(procfs::thread_name(pid, tid));
        if tid != os::this_thread() && procfs::asleep_at(pid, tid).is_some() {
            let since = os::now();
            thread.state = State::Asleep(Sleep::unknown(since));
            self.unknown_sleeps.insert((pid, tid), since);
        }
        self.threads.insert((pid, tid), thread);
        self.wakeups.add((pid, tid));
    }

    fn read_mappings(&mut self, pid: u32) {
        let executable = procfs::executable(pid);
        for mapping in procfs::mappings(pid) {
            let image = self.map(pid, &mapping);
            if executable.as_ref() == Some(&mapping.path) {
                self.processes.entry(pid).or_default().program = image;
            }
        }
    }

    fn map(&mut self, pid: u32, mapping: &Mapping) -> Option<ImageId> {
        let (process, image) = (self.processes.entry(pid).or_default(), self.images.add(pid, mapping));
        process.space.map(mapping, image);
        process.program = process.program.or(image);
        if let Some(image) = image.filter(|_| !self.wakeups.is_tracing()) {
            self.processes_changed |= process.watch.mapped(mapping, &self.images[image]);
        }
        image
    }

    /// Takes in records, which are in time order.
    pub(super) fn apply(&mut self, records: impl Iterator<Item = Record>) {
        let mut may_lack_mappings = false;
        for record in records {
            let time = record.time;
            match record.kind {
                RecordKind::Lost(count) => {
                    self.losses.records += count;
                    self.wakeups.lost_records_before(time);
                    may_lack_mappings = true;
                }
                RecordKind::Throttled => self.losses.throttled = true,
                RecordKind::Paused { spared } => self.pause(time, &spared),
                RecordKind::Resumed => {
                    self.resume(time);
                    may_lack_mappings = true;
                }
                RecordKind::Watching(function, is_watching) => {
                    self.wakeups.set_watching(function, is_watching, time)
                }
                RecordKind::Waking { machine_tid, woken, in_interrupt } => {
                    self.waking(record.writer(), machine_tid, woken, in_interrupt, time);
                }
                _ if self.is_target(record.pid) => self.follow(record),
                _ => {}
            }
        }
        if may_lack_mappings {
            let live = self.processes.iter().filter(|(_, process)| process.is_live());
            live.map(|(&pid, _)| pid).collect::<Vec<_>>().into_iter().for_each(|pid| self.read_mappings(pid));
        }
    }

    /// Threads and children alike inherit the events, so some records are not of the target.
    fn is_target(&self, pid: u32) -> bool {
        match self.target {
            Target::ThisProcess => pid == self.own_pid,
            Target::Children | Target::Others => pid != self.own_pid,
        }
    }

    /// The kernel reports this to the events of both threads, so the waker may be any on the machine.
    fn waking(&mut self, waker: Key, machine_tid: u32, woken: u32, in_interrupt: bool, time: u64) {
        let is_sampled = self.threads.contains_key(&waker);
        if is_sampled {
            self.wakeups.identify(waker, machine_tid);
        }
        if let Some(thread) = self.wakeups.thread(woken).and_then(|key| self.threads.get_mut(&key)) {
            let waker = (is_sampled && !in_interrupt).then_some(waker.1);
            thread.traced_wake = Some(Wake { time, waker, is_traced: true });
        }
    }

    fn follow(&mut self, Record { time, pid, tid, kind }: Record) {
        let key = (pid, tid);
        match kind {
            RecordKind::Forked { parent_pid, parent_tid } => {
                return self.fork(key, (parent_pid, parent_tid), time);
            }
            RecordKind::Named { exec: true, .. } => {
                let parent = self.processes.get(&pid).and_then(|process| process.parent);
                self.processes.insert(pid, Process { live_threads: 1, parent, ..Process::default() });
                self.threads.entry(key).or_default();
                self.unwinder.python.forget(pid);
            }
            // A thread that has been reaped has no id left.
            _ if tid == u32::MAX || tid == 0 => return,
            _ if !self.threads.contains_key(&key) => self.adopt(pid, tid),
            _ => {}
        }
        let (Some(process), Some(thread)) = (self.processes.get_mut(&pid), self.threads.get_mut(&key)) else {
            return;
        };
        let moment = Moment { pid, tid, time, may_sleep: !matches!(kind, RecordKind::Tick(_)) };
        let mut unwind = |snapshot| self.unwinder.unwind(&snapshot, moment, &process.space, &self.images);
        match kind {
            RecordKind::Tick(snapshot) => {
                thread.runs_on();
                let sample =
                    RawSample { time, ns: self.period, path: unwind(snapshot), activity: Activity::Running };
                self.keep(key, sample);
            }
            RecordKind::Leaving { snapshot, machine_tid, uninterruptible } => {
                thread.is_leaving(time, unwind(snapshot), uninterruptible);
                machine_tid.into_iter().for_each(|id| self.wakeups.identify(key, id));
            }
            RecordKind::Called { address, snapshot } => {
                if let Some((function, _)) = process.watch.functions().find(|&(_, at)| at == address)
                    && let Some(call) = self.wakeups.called(key, time, function, snapshot.registers.arguments)
                {
                    thread.will_wait(time, unwind(snapshot), call);
                }
            }
            RecordKind::SwitchedOut { preempted: true } => thread.is_preempted(time),
            RecordKind::SwitchedOut { preempted: false } => {
                let has_stack = thread.falls_asleep(time);
                if !has_stack || !self.wakeups.is_tracing() {
                    self.unknown_sleeps.insert(key, time);
                }
            }
            RecordKind::SwitchedIn => self.end_absence(key, time, true),
            RecordKind::Peeked { began, snapshot, call } => {
                thread.was_found(began, call, || unwind(snapshot))
            }
            RecordKind::Mapped(mapping) => _ = self.map(pid, &mapping),
            RecordKind::Named { name, .. } => thread.name = name,
            RecordKind::Exited => self.exit(key, time),
            _ => {}
        }
    }

    fn fork(&mut self, child: Key, parent: Key, time: u64) {
        if child.0 != parent.0 {
            let inherited = self.processes.get(&parent.0).map(|from| Process {
                program: from.program,
                parent: Some(parent.0),
                watch: from.watch.forked_at(time),
                space: from.space.clone(),
                live_threads: 0,
            });
            self.processes.insert(child.0, inherited.unwrap_or_default());
            self.processes_changed = true;
        }
        self.processes.entry(child.0).or_default().live_threads += 1;
        let name = self.threads.get(&parent).map(|parent| parent.name.clone());
        let thread = self.threads.entry(child).or_default();
        thread.state =
            if name.is_some() { State::Starting { since: time, parent: parent.1 } } else { State::Running };
        thread.name = name.unwrap_or_default();
        self.wakeups.add(child);
    }

    fn exit(&mut self, key: Key, time: u64) {
        let (Some(process), Some(thread)) = (self.processes.get_mut(&key.0), self.threads.get_mut(&key))
        else {
            return;
        };
        thread.state = State::Exited;
        process.live_threads = process.live_threads.saturating_sub(1);
        let parent_pid = process.parent.filter(|_| !process.is_live());
        self.wakeups.wakers.exited(Exit { time, thread: key, parent_pid });
        self.wakeups.forget(key);
        self.processes_changed |= !process.is_live();
        if !process.is_live() {
            self.unwinder.python.forget(key.0);
        }
        let saw_every_thread = self.losses.records == 0 && self.losses.paused_ns == 0;
        if !process.is_live() && saw_every_thread && key.0 != self.own_pid {
            process.space = AddressSpace::default();
        }
    }

    /// Keeps the time that a thread has had no CPU. Either it now `runs`, or we stop seeing it.
    fn end_absence(&mut self, key: Key, end: u64, runs: bool) {
        self.unknown_sleeps.remove(&key);
        let Some(thread) = self.threads.get_mut(&key).filter(|thread| !matches!(thread.state, State::Exited))
        else {
            return;
        };
        let (state, traced) = (mem::take(&mut thread.state), thread.traced_wake.take());
        let ran_from = if runs { mem::replace(&mut thread.ran_from, end) } else { thread.ran_from };
        let (start, path, activity) = match state {
            State::Asleep(Sleep { since, path, call, uninterruptible }) if end > since => {
                let habits = &self.threads[&key].habits;
                let sleep = Ended { thread: key, ran_from, start: since, end, call: call.as_ref(), habits };
                let process = self.processes.get(&key.0).filter(|_| runs);
                let is_sibling = |tid| self.threads.contains_key(&(key.0, tid));
                let wake = process
                    .and_then(|process| self.wakeups.ended(&sleep, traced, &process.watch, is_sibling));
                (
                    since,
                    self.unwinder.path_of_sleep(key, path, end),
                    Activity::Asleep { wake, uninterruptible },
                )
            }
            State::Preempted { since } if end >= since + SHORTEST_PREEMPTION_NS => {
                (since, CallPath::ROOT, Activity::Preempted)
            }
            State::Starting { since, parent } if runs => {
                (since, CallPath::ROOT, Activity::Starting { parent })
            }
            _ => return,
        };
        self.keep(key, RawSample { time: start, ns: end.saturating_sub(start), path, activity });
    }

    fn keep(&mut self, key: Key, sample: RawSample) {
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

    /// Looks at the threads that have slept longest in an unknown place or call.
    pub(super) fn peek(&mut self) -> Vec<Record> {
        let mut sleepers: Vec<_> = self.unknown_sleeps.iter().map(|(&key, &since)| (since, key)).collect();
        sleepers.sort_unstable();
        let peeks = sleepers.into_iter().take(MAX_PEEKS).filter_map(|(_, (pid, tid))| {
            self.unknown_sleeps.remove(&(pid, tid));
            let (began, stopped) = (os::now(), procfs::asleep_at(pid, tid)?);
            let (snapshot, call) = (procfs::peek(pid, &stopped)?, Blocking::in_call(pid, stopped.call));
            Some(Record { time: os::now(), pid, tid, kind: RecordKind::Peeked { began, snapshot, call } })
        });
        peeks.collect()
    }

    /// The live threads but for some, from the one that ran last.
    pub(super) fn recently_active(&self, except: &[Key]) -> Vec<Key> {
        let live = self
            .threads
            .iter()
            .filter(|(key, thread)| !matches!(thread.state, State::Exited) && !except.contains(key));
        let last_seen =
            |thread: &Thread| thread.series.samples.last().map_or(0, |last| last.time).max(thread.ran_from);
        let mut threads: Vec<_> = live.map(|(&key, thread)| (Reverse(last_seen(thread)), key)).collect();
        threads.sort_unstable();
        threads.into_iter().map(|(_, key)| key).collect()
    }

    fn pause(&mut self, time: u64, spared: &[Key]) {
        for key in self.threads.keys().filter(|key| !spared.contains(key)).copied().collect::<Vec<_>>() {
            self.end_absence(key, time, false);
        }
        self.paused_since = Some(time);
        self.wakeups.set_blind_until(u64::MAX);
    }

    fn resume(&mut self, time: u64) {
        self.losses.paused_ns += self.paused_since.take().map_or(0, |since| time.saturating_sub(since));
        self.wakeups.set_blind_until(time);
    }

    /// Ends the sleeps that are still going on.
    pub(super) fn finish(&mut self, end: u64) {
        self.resume(end);
        self.pause(end, &[]);
    }
}
