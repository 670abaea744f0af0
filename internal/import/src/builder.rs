//! What the importers share: numbering processes, threads, devices and tracks, and counting what is
//! dropped or guessed.

use std::collections::BTreeMap;

use nvtx_trace::{
    Capture, Device, DeviceId, Event, EventKind, Events, FastMap, Id, Interval, Label, LabelId,
    MAX_ARGUMENTS, MemoryArguments, MemoryOperation, Name, Owner, Payload, Process, ProcessId, Recorder, Str,
    Thread, ThreadId, Track, Warning,
};

/// A source's own timestamps may count from 1970. Below this, they can be added and subtracted as `i64`.
pub(crate) const MAX_INSTANT: i64 = 1 << 62;

/// A timestamp this large, which is in the year 2001, counts from 1970 and not from a boot or a session.
pub(crate) const EARLIEST_UNIX_NS: i64 = 1_000_000_000_000_000_000;

/// Profilers write zero for a time that they failed to take.
pub(crate) const UNMEASURED: &str = "Events left out because a timestamp is zero or missing";

pub(crate) const OUT_OF_RANGE: &str = "Events left out because a timestamp is out of range";

/// A [`Capture`] that is being filled from another tool's ids.
#[derive(Default)]
pub(crate) struct Builder {
    pub(crate) capture: Capture,
    /// How many ranges were still open when the recording ended.
    pub(crate) open_ranges: u64,
    processes: FastMap<u64, ProcessId>,
    devices: FastMap<u64, DeviceId>,
    /// Indices into the capture's tracks.
    tracks: FastMap<(ProcessId, Owner), usize>,
    /// How many events were dropped or guessed at, by the sentence that gives the reason.
    counts: BTreeMap<&'static str, u64>,
    /// How many events of a GPU were not understood, by their format.
    unread: BTreeMap<String, u64>,
}

impl Builder {
    pub(crate) fn intern(&mut self, text: &str) -> Str {
        self.capture.intern(text)
    }

    /// A label that has a name and nothing else.
    pub(crate) fn plain_label(&mut self, name: &str) -> LabelId {
        let name = self.intern(name);
        self.capture.intern_label(Label { name, ..Label::default() })
    }

    /// The process that the source calls `key`.
    pub(crate) fn process(&mut self, key: u64, pid: u32) -> ProcessId {
        *self.processes.entry(key).or_insert_with(|| {
            self.capture.processes.push(Process { pid, ..Process::default() });
            ProcessId::new(self.capture.processes.len() - 1)
        })
    }

    /// Adds a thread. The id holds until [`finish`](Self::finish) sorts the threads.
    pub(crate) fn add_thread(&mut self, thread: Thread) -> ThreadId {
        self.capture.threads.push(thread);
        ThreadId::new(self.capture.threads.len() - 1)
    }

    /// The device that the source calls `key`; `describe` is called if it is new.
    pub(crate) fn device(&mut self, key: u64, describe: impl FnOnce() -> Device) -> &mut Device {
        let devices = &mut self.capture.devices;
        let id = *self.devices.entry(key).or_insert_with(|| {
            devices.push(describe());
            DeviceId::new(devices.len() - 1)
        });
        &mut devices[id]
    }

    /// The events of a track, which is added if it is new.
    pub(crate) fn track(&mut self, process: ProcessId, owner: Owner) -> &mut Events {
        let tracks = &mut self.capture.tracks;
        let index = *self.tracks.entry((process, owner)).or_insert_with(|| {
            tracks.push(Track { process, owner, events: Events::default() });
            tracks.len() - 1
        });
        &mut tracks[index].events
    }

    /// Adds an event of device memory to a track.
    pub(crate) fn add_memory(
        &mut self,
        (process, owner): (ProcessId, Owner),
        time: u64,
        operation: MemoryOperation,
        correlation: u32,
        arguments: MemoryArguments,
    ) {
        let name = Name::Text(self.intern(operation.name()));
        let arguments = <[_; MAX_ARGUMENTS]>::from(arguments).map(|number| number.map(Payload::Unsigned));
        let event = Event { correlation, ..Event::new(Interval::new(time, time), name, arguments) };
        self.track(process, owner).push(EventKind::Memory, event);
    }

    /// Counts one more event that was dropped or guessed at. The capture warns "`reason`: count."
    pub(crate) fn count(&mut self, reason: &'static str) {
        *self.counts.entry(reason).or_default() += 1;
    }

    /// Counts events of a GPU that are in a format that is not understood. Only so many formats are named.
    #[cfg(feature = "pytorch")]
    pub(crate) fn count_unread(&mut self, format: &str, count: u64) {
        const MOST_NAMED: usize = 8;
        let is_named = self.unread.len() < MOST_NAMED || self.unread.contains_key(format);
        *self.unread.entry(if is_named { format } else { "other formats" }.to_owned()).or_default() += count;
    }

    /// Whether an event's ends are in order and in range. One whose ends are not is counted.
    #[inline]
    pub(crate) fn check_times(&mut self, start: i64, end: i64) -> bool {
        if end < start {
            self.count("Events left out because they end before they start");
            return false;
        }
        if start <= -MAX_INSTANT || end >= MAX_INSTANT {
            self.count(OUT_OF_RANGE);
            return false;
        }
        true
    }

    /// A GPU's UUID in the model's spelling. One of zeros identifies nothing.
    pub(crate) fn uuid(&mut self, text: &str) -> Str {
        let uuid = text.trim_start_matches("GPU-").to_ascii_lowercase();
        if uuid.bytes().all(|byte| matches!(byte, b'0' | b'-')) { Str::EMPTY } else { self.intern(&uuid) }
    }

    pub(crate) fn finish(self, recorder: Recorder) -> Capture {
        let mut capture = Capture { recorder, ..self.capture };
        for (reason, count) in self.counts {
            capture.warn(format!("{reason}: {count}."));
        }
        for (format, count) in self.unread.into_iter().filter(|&(_, count)| count > 0) {
            capture.warn(Warning::UnreadWork { format, count });
        }
        if self.open_ranges > 0 {
            capture.warn(Warning::OpenRanges { count: self.open_ranges });
        }
        if capture.threads.is_empty() && capture.devices.is_empty() && capture.counters().next().is_none() {
            capture.warn("The input holds no ranges, CUDA calls or GPU work.");
        }
        capture.threads.sort_by_key(|thread| (thread.process, thread.tid));
        capture.devices.sort_by_key(|device| device.ordinal);
        capture.finish();
        capture
    }
}

/// The product of the sides of a grid or a block, up to `u32::MAX`. It is 0 if any is unknown.
#[inline]
pub(crate) fn volume(sides: impl IntoIterator<Item = Option<i64>>) -> u32 {
    let sides = sides.into_iter().map(|side| side.unwrap_or(0).clamp(0, u32::MAX.into()) as u32);
    sides.reduce(u32::saturating_mul).unwrap_or(0)
}

/// Removes the version that CUPTI appends to a runtime call's name, as in `cudaLaunchKernel_v7000`.
pub(crate) fn api_name(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((bare, version)) if !version.is_empty() && version.bytes().all(|b| b.is_ascii_digit()) => bare,
        _ => name,
    }
}
