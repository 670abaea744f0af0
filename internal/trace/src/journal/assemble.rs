//! Joins what a journal's streams say, in whatever order they say it, into one capture.

use std::collections::BTreeMap;
use std::{io, mem};

use super::clock::Clock;
use super::{ClockReading, Header, Named, Options, Stop};
use crate::*;

/// A label whose category is still a number, since its name may come later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub(super) process: u32,
    pub(super) domain: Str,
    pub(super) name: Str,
    pub(super) file: Str,
    pub(super) line: u32,
    pub(super) category: u32,
    pub(super) color: u32,
}

/// What is known of a process beyond its [`Process`].
#[derive(Default)]
struct Life {
    /// The journal's number for the process that it forked from, or 0.
    parent: u32,
    last_seen: u64,
    /// The time of its last progress record, and whether GPU records were still to come.
    progress: (u64, bool),
    /// When the range that limits the recording opened and closed.
    edges: Vec<(u64, bool)>,
    stray_pops: u64,
}

/// A capture in the making: its times are ticks, and its labels are ids in `sites`.
#[derive(Default)]
pub(super) struct Assembly {
    pub(super) capture: Capture,
    pub(super) sites: Interner<Site>,
    lives: Vec<Life>,
    processes: FastMap<u32, u32>,
    threads: FastMap<(u32, u64), usize>,
    counters: FastMap<u32, usize>,
    /// Each process's view of a device, by process and ordinal.
    devices: BTreeMap<(u32, u32), Device>,
    categories: FastMap<(u32, Str, u64), Str>,
    resources: BTreeMap<(u32, ResourceKind, u64), Str>,
    /// The halves of start/end ranges whose other half has not been read yet, by process and id.
    starts: FastMap<(u32, u64), (usize, Range)>,
    ends: FastMap<(u32, u64), (u64, Option<Payload>)>,
    /// Push/pop ranges that were never popped, by thread and index.
    open: Vec<(usize, usize)>,
    readings: Vec<ClockReading>,
}

impl Assembly {
    /// The index of the process with this number in the journal.
    pub(super) fn process(&mut self, number: u32) -> u32 {
        *self.processes.entry(number).or_insert_with(|| {
            self.capture.processes.push(Process::default());
            self.lives.push(Life::default());
            self.lives.len() as u32 - 1
        })
    }

    pub(super) fn describe_process(&mut self, index: u32, parent: u32, process: Process) {
        let known = &mut self.capture.processes[index as usize];
        *known = Process { debug_build: known.debug_build, ..process };
        self.lives[index as usize].parent = parent;
    }

    pub(super) fn thread(&mut self, process: u32, tid: u64) -> usize {
        *self.threads.entry((process, tid)).or_insert_with(|| {
            self.capture.threads.push(Thread { process, tid, ..Thread::default() });
            self.capture.threads.len() - 1
        })
    }

    pub(super) fn device(&mut self, process: u32, ordinal: u32) -> &mut Device {
        self.devices.entry((process, ordinal)).or_insert_with(|| Device { id: ordinal, ..Device::default() })
    }

    pub(super) fn describe_device(&mut self, process: u32, ordinal: u32, uuid: u128, name: Str) {
        let hex = format!("{uuid:032x}");
        let text = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        let uuid = if uuid == 0 { Str::EMPTY } else { self.capture.strings.intern(&text) };
        let device = self.device(process, ordinal);
        (device.uuid, device.name) = (uuid, name);
    }

    pub(super) fn start(&mut self, id: (u32, u64), thread: usize, range: Range) {
        match self.ends.remove(&id) {
            Some(end) => self.add_span((thread, range), end),
            None => drop(self.starts.insert(id, (thread, range))),
        }
    }

    pub(super) fn end(&mut self, id: (u32, u64), time: u64, payload: Option<Payload>) {
        match self.starts.remove(&id) {
            Some(start) => self.add_span(start, (time, payload)),
            None => drop(self.ends.insert(id, (time, payload))),
        }
    }

    fn add_span(&mut self, (thread, range): (usize, Range), (end, payload): (u64, Option<Payload>)) {
        self.capture.threads[thread].spans.push(Range { end, payload: payload.or(range.payload), ..range });
    }

    pub(super) fn count(&mut self, process: u32, label: u32, value: (u64, f64)) {
        let counters = &mut self.capture.counters;
        let index = *self.counters.entry(label).or_insert_with(|| {
            counters.push(Counter { process, label, values: Vec::new() });
            counters.len() - 1
        });
        counters[index].values.push(value);
    }

    pub(super) fn name(&mut self, process: u32, what: Named, id: u64, domain: Str, name: Str) {
        match what {
            Named::Thread => {
                let thread = self.thread(process, id);
                self.capture.threads[thread].name = name;
            }
            Named::Category => drop(self.categories.insert((process, domain, id), name)),
            Named::Resource(kind) => drop(self.resources.insert((process, kind, id), name)),
        }
    }

    pub(super) fn window(&mut self, process: u32, open: bool, time: u64) {
        self.lives[process as usize].edges.push((time, open));
    }

    pub(super) fn stray_pop(&mut self, process: u32) {
        self.lives[process as usize].stray_pops += 1;
    }

    pub(super) fn clock_reading(&mut self, process: u32, clock: ClockReading) {
        self.readings.push(clock);
        self.seen(process, clock.ticks);
    }

    pub(super) fn progress(&mut self, process: u32, clock: ClockReading, gpu_pending: bool) {
        self.clock_reading(process, clock);
        let progress = &mut self.lives[process as usize].progress;
        *progress = (clock.ticks, gpu_pending).max(*progress);
    }

    fn seen(&mut self, process: u32, time: u64) {
        let last_seen = &mut self.lives[process as usize].last_seen;
        *last_seen = time.max(*last_seen);
    }

    /// Notes a stream's last time, and the ranges that it left open on its thread.
    pub(super) fn end_stream(
        &mut self,
        process: u32,
        time: u64,
        open: Option<(usize, impl Iterator<Item = usize>)>,
    ) {
        self.seen(process, time);
        if let Some((thread, ranges)) = open {
            self.open.extend(ranges.map(|index| (thread, index)));
        }
    }

    /// `stop` is why the recording ended early, and how many events were lost to that.
    pub(super) fn finish(mut self, header: &Header, stop: Option<(Stop, u64)>) -> Capture {
        self.cut_open_ranges();
        self.warn_of_losses(&header.options, stop);
        self.merge_devices();
        let clock = Clock::new(header, mem::take(&mut self.readings));
        let labels = self.resolve_labels();
        convert(&mut self.capture, &labels, clock.converter());
        self.find_windows(&header.options, clock.converter());

        let Self { mut capture, resources, .. } = self;
        let resources =
            resources.into_iter().map(|((process, kind, id), name)| Resource { process, kind, id, name });
        capture.resources = resources.collect();
        // The recorder's and CUPTI's own threads have nothing but overhead.
        capture.threads.retain(|thread| {
            !(thread.ranges.is_empty()
                && thread.spans.is_empty()
                && thread.marks.is_empty()
                && thread.calls.is_empty())
        });
        (capture.start_unix_ns, capture.start_monotonic_ns) = (header.start_unix_ns, header.start.ns);
        capture
    }

    fn cut_open_ranges(&mut self) {
        let mut starts: Vec<_> = self.starts.drain().collect();
        starts.sort_unstable_by_key(|start| start.0);
        let count = starts.len() + self.open.len();
        for ((process, _), (thread, range)) in starts {
            let end = self.lives[process as usize].last_seen;
            self.add_span((thread, Range { cut_short: true, ..range }), (end, None));
        }
        self.open.sort_unstable();
        for &(thread, index) in &self.open {
            let thread = &mut self.capture.threads[thread];
            let end = self.lives[thread.process as usize].last_seen;
            thread.ranges.set(index, Range { end, cut_short: true, ..thread.ranges.get(index) });
        }
        if count > 0 {
            let ranges = if count == 1 { "1 range was".to_owned() } else { format!("{count} ranges were") };
            self.capture.warn(format!("{ranges} still open when the recording ended, and cut short there."));
        }
    }

    fn warn_of_losses(&mut self, options: &Options, stop: Option<(Stop, u64)>) {
        if let Some((stop, lost)) = stop {
            let why = match stop {
                Stop::Full => format!("the capture reached its size limit of {} bytes", options.max_bytes),
                Stop::FileSizeLimit => "the capture reached the file size limit (ulimit -f)".to_owned(),
                Stop::Os(errno) => {
                    format!("the capture could not grow: {}", io::Error::from_raw_os_error(errno))
                }
            };
            self.capture.warn(format!(
                "Recording stopped early, because {why}. At least {lost} later events are missing."
            ));
        }
        for (index, life) in self.lives.iter().enumerate() {
            let pid = self.capture.processes[index].pid;
            if life.progress.1 && stop.is_none() {
                self.capture.warn(format!(
                    "Process {pid} did not exit normally, so up to the last second of its GPU work and API calls is missing."
                ));
            }
            // A forked child rightly pops what its parent pushed.
            if life.stray_pops > 0 && life.parent == 0 {
                self.capture.warn(format!(
                    "Process {pid} popped a range that it had not pushed ({}×).",
                    life.stray_pops
                ));
            }
        }
    }

    /// Makes one device of each physical GPU, whatever its ordinal in each process.
    fn merge_devices(&mut self) {
        let mut known = FastMap::default();
        for ((process, _), mut device) in mem::take(&mut self.devices) {
            if device.work.is_empty() {
                continue;
            }
            device.host = self.capture.processes[process as usize].host;
            let identity = (device.uuid, if device.uuid == Str::EMPTY { device.id } else { 0 });
            let devices = &mut self.capture.devices;
            let index = *known.entry(identity).or_insert(devices.len());
            match devices.get_mut(index) {
                Some(same) => same.work.append(&mut device.work),
                None => devices.push(device),
            }
        }
    }

    /// The label of each site.
    fn resolve_labels(&mut self) -> Vec<u32> {
        let label = |&Site { process, domain, name, file, line, category, color }| {
            let category = match category {
                0 => Str::EMPTY,
                number => self
                    .categories
                    .get(&(process, domain, number.into()))
                    .copied()
                    .unwrap_or_else(|| self.capture.strings.intern(&number.to_string())),
            };
            self.capture.labels.intern(Label { domain, name, file, line, category, color })
        };
        self.sites.as_slice().iter().map(label).collect()
    }

    fn find_windows(&mut self, options: &Options, mut ns: impl FnMut(u64) -> u64) {
        let allowed = options.window();
        if options.inside.is_none() && allowed == (0..u64::MAX) {
            return;
        }
        let mut windows = Vec::new();
        for life in &mut self.lives {
            life.edges.sort_by_key(|edge| edge.0);
            let mut opened = options.inside.is_none().then_some(0);
            for &(time, open) in life.edges.iter().chain([&(life.last_seen, false)]) {
                if open {
                    opened.get_or_insert(time);
                } else if let Some(start) = opened.take() {
                    windows.push((ns(start).max(allowed.start), ns(time).min(allowed.end)));
                }
            }
        }
        windows.retain(|(start, end)| start < end);
        windows.sort_unstable();
        // Work that was submitted in a window belongs to it, even if it ran later.
        for work in self.capture.devices.iter().flat_map(|device| &device.work) {
            let after = windows.partition_point(|window| window.0 <= work.start);
            if let Some(window) = windows.get_mut(after.saturating_sub(1)) {
                window.1 = window.1.max(work.end);
            }
        }
        windows.dedup_by(|next, kept| {
            let joined = next.0 <= kept.1;
            if joined {
                kept.1 = kept.1.max(next.1);
            }
            joined
        });
        if windows.is_empty() {
            self.capture.warn(match &options.inside {
                Some(name) => {
                    format!("Nothing was recorded, because no range named `{name}` opened in time.")
                }
                None => "Nothing was recorded, because the program had finished before the delay was over."
                    .to_owned(),
            });
        }
        self.capture.windows = windows;
    }
}

/// Replaces every tick with nanoseconds, and every site with its label.
fn convert(capture: &mut Capture, labels: &[u32], mut ns: impl FnMut(u64) -> u64) {
    for thread in &mut capture.threads {
        for ranges in [&mut thread.ranges, &mut thread.spans] {
            for index in 0..ranges.len() {
                let range = ranges.get(index);
                let label = labels[range.label as usize];
                ranges.set(index, Range { start: ns(range.start), end: ns(range.end), label, ..range });
            }
        }
        for mark in &mut thread.marks {
            (mark.time, mark.label) = (ns(mark.time), labels[mark.label as usize]);
        }
        for call in thread.calls.iter_mut().chain(&mut thread.overhead) {
            (call.start, call.end) = (ns(call.start), ns(call.end));
        }
    }
    for work in capture.devices.iter_mut().flat_map(|device| &mut device.work) {
        (work.start, work.end) = (ns(work.start), ns(work.end));
    }
    for counter in &mut capture.counters {
        counter.label = labels[counter.label as usize];
        counter.values.iter_mut().for_each(|value| value.0 = ns(value.0));
    }
}
