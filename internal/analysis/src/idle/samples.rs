//! Picks the stack samples that count: those in host code while a GPU waits or, with no GPU, all.

use std::iter::Peekable;

use nvtx_trace::{Capture, DeviceId, Interval, Sample, StackId, ThreadId, enumerate};

use super::host::HostState;
use crate::base::Scope;
use crate::index::{PathId, Paths, RangeCursor};

/// A sample, or the part of a sleep that lies in one stretch of host code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CountedSample {
    /// The device that waited.
    pub device: DeviceId,
    pub thread: ThreadId,
    /// An instant of its gap.
    pub time: u64,
    pub ns: u64,
    pub path: PathId,
    pub stack: StackId,
    pub blocked: bool,
    /// False for a further part of a sleep that has been counted.
    pub is_new: bool,
    /// What was known of the thread then.
    pub host: HostState,
    /// That stretch of host code is no longer than what prepares a launch.
    pub is_brief: bool,
}

impl CountedSample {
    fn new(sample: &Sample, device: DeviceId, thread: ThreadId, path: PathId) -> Self {
        let Sample { time, ns, stack, blocked } = *sample;
        Self {
            device,
            thread,
            time,
            ns,
            path,
            stack,
            blocked,
            is_new: true,
            host: HostState::default(),
            is_brief: false,
        }
    }
}

/// Every sample in the scope's time, for a capture that has no GPU.
pub(super) fn all_samples(capture: &Capture, scope: &Scope, paths: &mut Paths) -> Vec<CountedSample> {
    let mut counted = Vec::new();
    for (id, thread) in enumerate(&capture.threads) {
        let mut ranges = RangeCursor::new(thread);
        for sample in thread.events.samples().filter(|sample| scope.time.meets(sample.occupied())) {
            counted.push(CountedSample::new(
                &sample,
                DeviceId::default(),
                id,
                ranges.position_at(sample.time, paths).path,
            ));
        }
    }
    counted
}

/// Reads one thread's samples as time moves forward.
pub(super) struct SampleCursor<'a> {
    /// None for a thread that has no samples, which is the usual case.
    samples: Option<Peekable<Box<dyn Iterator<Item = Sample> + 'a>>>,
    /// The next sample is a sleep that has been counted, and goes on.
    in_sleep: bool,
}

impl<'a> SampleCursor<'a> {
    pub(super) fn new(samples: impl Iterator<Item = Sample> + Clone + 'a) -> Self {
        let samples =
            samples.clone().next().map(|_| (Box::new(samples) as Box<dyn Iterator<Item = _>>).peekable());
        Self { samples, in_sleep: false }
    }

    /// Counts the running samples taken in `time`, and as much of each sleep as lies in it.
    #[inline]
    pub(super) fn count(
        &mut self,
        time: Interval,
        device: DeviceId,
        thread: ThreadId,
        path: PathId,
        counted: &mut Vec<CountedSample>,
    ) {
        let Some(samples) = &mut self.samples else { return };
        while let Some(sample) = samples.peek().filter(|sample| sample.time < time.end) {
            let (whole, sleep) = (CountedSample::new(sample, device, thread, path), sample.occupied());
            if sample.blocked && sleep.end > time.start {
                let part = sleep.intersection(time);
                counted.push(CountedSample {
                    time: part.start,
                    ns: part.ns(),
                    is_new: !self.in_sleep,
                    ..whole
                });
                if sleep.end > time.end {
                    self.in_sleep = true;
                    return;
                }
            } else if !sample.blocked && sample.time >= time.start {
                counted.push(whole);
            }
            samples.next();
            self.in_sleep = false;
        }
    }
}
