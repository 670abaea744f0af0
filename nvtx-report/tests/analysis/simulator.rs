//! Runs a small CUDA program on paper, so that a replay can be held to the changed program itself.

use std::collections::BTreeMap;

use nvtx_trace::{Cost, Direction, Event, EventKind, Interval, Name, Payload, Work, WorkKind};

use crate::build::Run;

pub(crate) const US: u64 = 1000;
pub(crate) const MULTIPROCESSORS: u32 = 128;
const CALL_NS: u64 = 3 * US;
const TO_GPU_NS: u64 = 3 * US;
const BETWEEN_WORK_NS: u64 = US;
const TO_HOST_NS: u64 = 2 * US;
const BYTES_PER_NS: u64 = 50;

/// One thing that a step does. Times are in microseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// Host code, in a range of this name.
    Host(&'static str, u64),
    Kernel {
        name: &'static str,
        stream: u32,
        us: u64,
        blocks: u32,
    },
    /// From pinned memory.
    Upload {
        stream: u32,
        us: u64,
    },
    /// The second stream waits for what the first has so far.
    Follow(u32, u32),
    /// A host function that a stream runs, in a range `callback`.
    Callback {
        stream: u32,
        us: u64,
    },
    /// In a range `wait`.
    Wait(u32),
    /// For every stream, in a range `wait`.
    WaitForAll,
    /// Polls until a stream is done.
    Poll(u32),
    /// The thread that makes what follows.
    Thread(u64),
}

/// A kernel that leaves room for seven more.
pub(crate) const fn narrow(name: &'static str, stream: u32, us: u64) -> Op {
    Op::Kernel { name, stream, us, blocks: MULTIPROCESSORS / 8 }
}

/// A kernel that fills the GPU.
pub(crate) const fn wide(name: &'static str, stream: u32, us: u64) -> Op {
    Op::Kernel { name, stream, us, blocks: MULTIPROCESSORS }
}

/// How a program is recorded.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Recording {
    /// What the profiler adds to a launch, inside its record and after it.
    pub launch_cost_ns: (u64, u64),
    /// The records that say what waits for what are left out.
    pub without_records: bool,
}

/// A program that has run.
pub(crate) struct Simulation {
    pub run: Run,
    /// The time of a step, once the loop has settled.
    pub step_ns: u64,
    now: u64,
    /// When each stream is done with what it has.
    streams: BTreeMap<u32, u64>,
    recording: Recording,
}

pub(crate) const STEPS: u64 = 24;

pub(crate) fn simulate(step: &[Op]) -> Simulation {
    Recording::default().simulate(step)
}

impl Recording {
    pub(crate) fn simulate(self, step: &[Op]) -> Simulation {
        let mut it =
            Simulation { run: Run::new(), step_ns: 0, now: 0, streams: BTreeMap::new(), recording: self };
        let (bare_ns, (inside, outside)) = (CALL_NS as f64, self.launch_cost_ns);
        let inside_ns = bare_ns + inside as f64;
        it.run
            .capture
            .costs
            .insert("launch".into(), Cost { bare_ns, inside_ns, recorded_ns: inside_ns + outside as f64 });
        let period_ns = (2 * US + BETWEEN_WORK_NS) as f64;
        it.run.capture.costs.insert(
            "kernel".into(),
            Cost { bare_ns: period_ns, recorded_ns: period_ns, inside_ns: (2 * US) as f64 },
        );
        let mut ends = Vec::new();
        for _ in 0..STEPS {
            let start = it.now;
            step.iter().for_each(|&op| it.perform(op));
            it.run.on(0, 0).range("step", start, it.now);
            ends.push(it.all_done().max(it.now));
        }
        it.step_ns = ends[ends.len() / 2] - ends[ends.len() / 2 - 1];
        it.run.capture.devices.iter_mut().for_each(|device| device.multiprocessors = MULTIPROCESSORS);
        it
    }
}

impl Simulation {
    fn all_done(&self) -> u64 {
        self.streams.values().copied().max().unwrap_or(0)
    }

    fn done(&self, stream: u32) -> u64 {
        self.streams.get(&stream).copied().unwrap_or(0)
    }

    fn call(&mut self, name: &str, ns: u64) -> Interval {
        let time = Interval::new(self.now, self.now + ns);
        self.run.call(name, time.start, time.end);
        self.now = time.end;
        time
    }

    /// The record of the last call.
    fn record(&mut self, kind: EventKind, time: Interval, arguments: [Option<u32>; 2]) {
        if !self.recording.without_records {
            let arguments = arguments.map(|id| id.map(|id| Payload::Unsigned(id.into())));
            self.run.record(kind, Event::new(time, Name::default(), arguments));
        }
    }

    /// Puts something that takes `us` in a stream.
    fn queue(&mut self, stream: u32, us: u64) -> Work {
        let start = (self.now + TO_GPU_NS).max(self.done(stream) + BETWEEN_WORK_NS);
        self.streams.insert(stream, start + us * US);
        Work { start, end: start + us * US, stream, ..Work::default() }
    }

    fn wait(&mut self, name: &str, done: u64) -> Interval {
        let time = self.call(name, (done + TO_HOST_NS).saturating_sub(self.now).max(US));
        self.run.range("wait", time.start, time.end);
        time
    }

    fn perform(&mut self, op: Op) {
        match op {
            Op::Host(name, us) => {
                self.run.range(name, self.now, self.now + us * US);
                self.now += us * US;
            }
            Op::Kernel { name, stream, us, blocks } => {
                self.call("cuLaunchKernel", CALL_NS + self.recording.launch_cost_ns.0);
                let work = Work { name: self.run.text(name), blocks, ..self.queue(stream, us) };
                self.run.work(work);
                self.now += self.recording.launch_cost_ns.1;
            }
            Op::Upload { stream, us } => {
                self.call("cuMemcpyHtoDAsync", CALL_NS);
                let kind = WorkKind::Copy { direction: Direction::HostToDevice, pageable: false };
                let work = Work { kind, bytes: us * US * BYTES_PER_NS, ..self.queue(stream, us) };
                self.run.work(work);
            }
            Op::Follow(producer, waiter) => {
                let time = self.call("cuEventRecord", US);
                self.record(EventKind::EventRecord, time, [Some(producer), Some(1)]);
                let time = self.call("cuStreamWaitEvent", US);
                self.record(EventKind::Sync, time, [Some(waiter), Some(1)]);
                self.streams.insert(waiter, self.done(waiter).max(self.done(producer)));
            }
            Op::Callback { stream, us } => {
                let time = self.call("cuLaunchHostFunc", US);
                self.record(EventKind::HostCallback, time, [Some(stream), None]);
                let ran = self.queue(stream, us);
                self.run.on(0, 99).range("callback", ran.start, ran.end).on(0, 0);
            }
            Op::Wait(stream) => {
                let time = self.wait("cuStreamSynchronize", self.done(stream));
                self.record(EventKind::Sync, time, [Some(stream), None]);
            }
            Op::WaitForAll => _ = self.wait("cuCtxSynchronize", self.all_done()),
            Op::Poll(stream) => {
                while self.call("cuStreamQuery", US).start < self.done(stream) {
                    self.now += US;
                }
            }
            Op::Thread(tid) => _ = self.run.on(0, tid),
        }
    }
}
