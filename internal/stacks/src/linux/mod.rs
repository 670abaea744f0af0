//! Sampling through perf events. Data flows down this list.
//!
//! | module | job |
//! | --- | --- |
//! | `access` | what the kernel allows, and the cure when it refuses |
//! | `os`, `snapshot` | small system calls; a copy of a thread's stack |
//! | `record`, `procfs`, `tracefs`, `blocking`, `time_namespace` | what the kernel tells us |
//! | `ring`, `events` | perf's buffers; which events are opened on which threads |
//! | `watch`, `breakpoints` | the functions that wake threads, for where the scheduler may not be traced |
//! | `collect`, `ration`, `storms` | our thread, which puts records in order and bounds their cost |
//! | `track`, `thread`, `series` | each process's and thread's state, and its samples |
//! | `wakeups`, `wakers` | who ended each sleep |
//! | `image`, `unwind` | mapped files, and walking a copied stack through them |
//! | `call_frames`, `native` | the registers of each function on that stack |
//! | `python` | the Python frames that those lead to |
//! | `symbols`, `perf_map`, `naming` | names and lines |
//! | `merge` | the capture |
//! | `places` | the same names for stacks that the recorder took |

mod access;
mod blocking;
mod breakpoints;
mod call_frames;
mod collect;
mod events;
mod image;
mod merge;
mod naming;
mod native;
mod os;
mod perf_map;
mod places;
mod procfs;
mod python;
mod ration;
mod record;
mod ring;
mod series;
mod snapshot;
mod storms;
mod symbols;
mod thread;
mod time_namespace;
mod tracefs;
mod track;
mod unwind;
mod wakers;
mod wakeups;
mod watch;

use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};
use std::{mem, process};

use nvtx_trace::Capture;

use self::collect::StopSignal;
use self::events::PerfEvents;
pub(crate) use self::places::name_frames;
pub(crate) use self::symbols::frames_at;
use self::track::{THREAD_NAME, Tracker};
use crate::{Access, DEFAULT_RATE, Error, Target};

pub(crate) fn probe() -> Result<Access, Error> {
    Ok(PerfEvents::open(Target::Children, DEFAULT_RATE)?.access())
}

pub(crate) struct Sampler {
    collector: Option<JoinHandle<Option<Tracker>>>,
    stop: Arc<StopSignal>,
    start: u64,
    pid: u32,
}

pub(crate) struct Samples {
    /// `None` if the collector died.
    tracker: Option<Tracker>,
    start: u64,
}

impl Sampler {
    /// `running` are the processes whose threads exist already.
    pub(crate) fn start(target: Target, running: &[u32], rate: u32) -> Result<Self, Error> {
        let no_thread =
            |error| Error::new(format!("the sampler could not start ({error})"), "raise the `ulimit`s");
        let stop = Arc::new(StopSignal::new().map_err(no_thread)?);
        let (send_tid, tid) = mpsc::channel();
        let (send_work, work) = mpsc::channel();
        // The collector exists before the events do, or it would inherit them.
        let collector = Builder::new().name(THREAD_NAME.into()).spawn({
            let stop = stop.clone();
            move || {
                send_tid.send(os::this_thread()).ok()?;
                let (events, tracker) = work.recv().ok()?;
                Some(collect::run(events, tracker, &stop))
            }
        });
        let collector = Some(collector.map_err(no_thread)?);

        let mut events = PerfEvents::open(target, rate)?;
        let mut tracker = Tracker::new(target, rate, &events, tid.recv().unwrap_or_default());
        for &pid in running {
            let others = procfs::threads(pid).filter(|&tid| tid != tracker.own_tid);
            for tid in others.collect::<Vec<_>>() {
                if tid == os::this_thread() || events.attach((pid, tid)) {
                    tracker.adopt(pid, tid);
                } else {
                    tracker.losses.threads += 1;
                }
            }
        }
        let _ = send_work.send((events, tracker));
        Ok(Self { collector, stop, start: os::now(), pid: process::id() })
    }

    pub(crate) fn stop(mut self) -> Samples {
        Samples { tracker: self.join(), start: self.start }
    }

    fn join(&mut self) -> Option<Tracker> {
        let (collector, end) = (self.collector.take()?, os::now());
        if process::id() != self.pid {
            // A forked child has no collector to wait for, and must not stop its parent's.
            mem::forget(collector);
            return None;
        }
        self.stop.at(end);
        collector.join().ok()?
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.join();
    }
}

impl Samples {
    pub(crate) fn add_to(self, capture: &mut Capture) {
        match self.tracker {
            Some(tracker) => merge::add(tracker, self.start, capture),
            None => capture.warn("Host stacks are missing, because the sampler's thread ended early."),
        }
    }
}
