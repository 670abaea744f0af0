//! What the importers share: numbering processes, threads and devices, and counting what is dropped.

use std::collections::BTreeMap;

use nvtx_trace::{Capture, Device, FastMap, Process, Str, Thread};

/// A source's own timestamps may count from 1970. Below this, they can be added and subtracted as `i64`.
pub(super) const MAX_INSTANT: i64 = 1 << 62;

/// Profilers write zero for a time that they failed to take.
pub(super) const UNMEASURED: &str = "Events left out because a timestamp is zero or missing";

pub(super) const OUT_OF_RANGE: &str = "Events left out because a timestamp is out of range";

pub(super) const STILL_OPEN: &str = "Ranges that were still open when the recording ended";

/// A [`Capture`] that is being filled from another tool's ids.
#[derive(Default)]
pub(super) struct Builder {
    pub(super) capture: Capture,
    processes: FastMap<u64, u32>,
    devices: FastMap<u64, usize>,
    /// How often each kind of trouble was met, by the sentence that describes it.
    trouble: BTreeMap<&'static str, u64>,
}

impl Builder {
    pub(super) fn intern(&mut self, text: &str) -> Str {
        self.capture.strings.intern(text)
    }

    /// The index of the process that the source calls `key`.
    pub(super) fn process(&mut self, key: u64, pid: u32) -> u32 {
        *self.processes.entry(key).or_insert_with(|| {
            self.capture.processes.push(Process { pid, ..Process::default() });
            self.capture.processes.len() as u32 - 1
        })
    }

    pub(super) fn new_thread(&mut self, process: u32, tid: u64) -> &mut Thread {
        let index = self.capture.threads.len();
        self.capture.threads.push(Thread { process, tid, ..Thread::default() });
        &mut self.capture.threads[index]
    }

    /// The device that the source calls `key`; `describe` is called if it is new.
    pub(super) fn device(&mut self, key: u64, describe: impl FnOnce() -> Device) -> &mut Device {
        let devices = &mut self.capture.devices;
        let index = *self.devices.entry(key).or_insert_with(|| {
            devices.push(describe());
            devices.len() - 1
        });
        &mut devices[index]
    }

    /// Counts one more case of something that the report must own up to.
    pub(super) fn count(&mut self, trouble: &'static str) {
        *self.trouble.entry(trouble).or_default() += 1;
    }

    /// Passes an interval whose ends are in order and in range, and counts any other.
    #[inline]
    pub(super) fn ordered(&mut self, start: i64, end: i64) -> Option<(i64, i64)> {
        if end < start {
            self.count("Events left out because they end before they start");
        } else if start <= -MAX_INSTANT || end >= MAX_INSTANT {
            self.count(OUT_OF_RANGE);
        } else {
            return Some((start, end));
        }
        None
    }

    /// A GPU's UUID in the model's spelling. One of zeros identifies nothing.
    pub(super) fn uuid(&mut self, text: &str) -> Str {
        let uuid = text.trim_start_matches("GPU-").to_ascii_lowercase();
        if uuid.bytes().all(|byte| matches!(byte, b'0' | b'-')) { Str::EMPTY } else { self.intern(&uuid) }
    }

    pub(super) fn finish(self) -> Capture {
        let mut capture = self.capture;
        for (trouble, count) in self.trouble {
            capture.warn(format!("{trouble}: {count}."));
        }
        if capture.threads.is_empty() && capture.devices.is_empty() && capture.counters.is_empty() {
            capture.warn("The input holds no ranges, CUDA calls or GPU work.");
        }
        capture.threads.sort_by_key(|thread| (thread.process, thread.tid));
        capture.devices.sort_by_key(|device| device.id);
        capture.finish();
        capture
    }
}

/// Removes the version that CUPTI appends to a runtime call's name, as in `cudaLaunchKernel_v7000`.
pub(super) fn api_name(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((bare, version)) if !version.is_empty() && version.bytes().all(|b| b.is_ascii_digit()) => bare,
        _ => name,
    }
}
