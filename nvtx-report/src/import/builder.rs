//! What the importers share: numbering processes, threads and devices, and counting what is dropped.

use std::collections::BTreeMap;

use nvtx_capture::{Capture, Device, FastMap, Process, Str, Thread};

/// No capture lasts 146 years. Below this, instants can be added and subtracted as `i64`.
pub(super) const MAX_INSTANT: i64 = 1 << 62;

/// A [`Capture`] that is being filled from another tool's ids.
#[derive(Default)]
pub(super) struct Builder {
    pub(super) capture: Capture,
    processes: FastMap<u64, u32>,
    threads: FastMap<(u32, u64), usize>,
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

    pub(super) fn thread(&mut self, process: u32, tid: u64) -> &mut Thread {
        let threads = &mut self.capture.threads;
        let index = *self.threads.entry((process, tid)).or_insert_with(|| {
            threads.push(Thread { process, tid, ..Thread::default() });
            threads.len() - 1
        });
        &mut threads[index]
    }

    /// The process, if it has any event. Sources also name processes that have none.
    pub(super) fn known_process(&mut self, key: u64) -> Option<&mut Process> {
        self.processes.get(&key).map(|&index| &mut self.capture.processes[index as usize])
    }

    /// The thread, if it has any event.
    pub(super) fn known_thread(&mut self, process_key: u64, tid: u64) -> Option<&mut Thread> {
        let process = *self.processes.get(&process_key)?;
        self.threads.get(&(process, tid)).map(|&index| &mut self.capture.threads[index])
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

    /// Passes an interval whose ends were both measured and are in order, and counts any other.
    /// Profilers write zero for a time that they failed to take.
    pub(super) fn measured(&mut self, start: Option<i64>, end: Option<i64>) -> Option<(i64, i64)> {
        self.count(match (start.unwrap_or(0), end.unwrap_or(0)) {
            (0, _) | (_, 0) => "Events left out because a timestamp is zero or missing",
            (start, end) if end < start => "Events left out because they end before they start",
            (start, end) if start <= -MAX_INSTANT || end >= MAX_INSTANT => {
                "Events left out because a timestamp is out of range"
            }
            interval => return Some(interval),
        });
        None
    }

    pub(super) fn finish(self) -> Capture {
        let mut capture = self.capture;
        for (trouble, count) in self.trouble {
            capture.warn(format!("{trouble}: {count}."));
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
