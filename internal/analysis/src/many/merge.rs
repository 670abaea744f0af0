//! Joins captures whose processes shared a GPU, since a device is busy across processes.

use nvtx_trace::{Capture, Frame, Label, Payload, Range, Ranges, Str};

use crate::Report;

/// Which GPUs an input used, and when by its machine's clock.
pub(super) struct Footprint {
    /// Host and UUID.
    devices: Vec<(Option<String>, String)>,
    span: (u64, u64),
}

impl Footprint {
    pub(super) fn new(report: &Report) -> Self {
        let (zero, (first, last)) = (origin(report.capture()), report.tables.span);
        let devices = report.devices().iter().filter(|_| zero != 0);
        Self {
            devices: devices.filter_map(|device| Some((device.host.clone(), device.uuid.clone()?))).collect(),
            span: (zero.saturating_add(first), zero.saturating_add(last)),
        }
    }

    fn meets(&self, other: &Self) -> bool {
        self.span.0 < other.span.1
            && other.span.0 < self.span.1
            && self.devices.iter().any(|device| other.devices.contains(device))
    }
}

/// Instant 0 by a clock that the captures of one machine share, or 0.
fn origin(capture: &Capture) -> u64 {
    if capture.start_monotonic_ns != 0 { capture.start_monotonic_ns } else { capture.start_unix_ns }
}

/// The groups of two or more inputs that used a GPU at the same time.
pub(super) fn sharing_a_device(inputs: &[(usize, Footprint)]) -> Vec<Vec<usize>> {
    let mut left: Vec<_> = inputs.iter().rev().collect();
    let mut groups = Vec::new();
    while let Some(first) = left.pop() {
        let (mut group, mut searched) = (vec![first], 0);
        while let Some(&(_, footprint)) = group.get(searched) {
            group.extend(left.extract_if(.., |other| footprint.meets(&other.1)));
            searched += 1;
        }
        if group.len() > 1 {
            groups.push(group.into_iter().map(|input| input.0).collect());
        }
    }
    groups
}

/// One capture with all that explains the gaps of these, on the clock of the earliest.
pub(super) fn merge(captures: Vec<Capture>) -> Capture {
    let zero = captures.iter().map(origin).min().unwrap_or(0);
    let mut all = Capture::default();
    for capture in captures {
        let shift = origin(&capture) - zero;
        append(&mut all, capture, |time| time.saturating_add(shift));
    }
    all
}

fn append(all: &mut Capture, capture: Capture, at: impl Fn(u64) -> u64) {
    let strings: Vec<_> = capture.strings.iter().map(|text| all.strings.intern(text)).collect();
    let text = |id: Str| strings[id.index()];
    let labels = capture.labels.as_slice().iter().map(|label| {
        let [domain, name, file, category] = [label.domain, label.name, label.file, label.category].map(text);
        all.labels.intern(Label { domain, name, file, category, ..*label })
    });
    let labels: Vec<_> = labels.collect();
    let frame = |frame: &Frame| Frame { function: text(frame.function), file: text(frame.file), ..*frame };
    let stacks =
        capture.stacks.as_slice().iter().map(|stack| all.stacks.intern(stack.iter().map(frame).collect()));
    let stacks: Vec<_> = stacks.collect();
    let payload =
        |payload| if let Payload::Fields(json) = payload { Payload::Fields(text(json)) } else { payload };
    let ranges = |ranges: &Ranges| {
        let moved = ranges.iter().map(|range| Range {
            start: at(range.start),
            end: at(range.end),
            label: labels[range.label as usize],
            payload: range.payload.map(payload),
            ..range
        });
        moved.collect()
    };

    let first_process = all.processes.len() as u32;
    for mut process in capture.processes {
        (process.name, process.host, process.rank) = (text(process.name), text(process.host), None);
        all.processes.push(process);
    }
    for mut thread in capture.threads {
        (thread.process, thread.name) = (thread.process + first_process, text(thread.name));
        (thread.ranges, thread.spans) = (ranges(&thread.ranges), ranges(&thread.spans));
        for mark in &mut thread.marks {
            (mark.time, mark.label, mark.payload) =
                (at(mark.time), labels[mark.label as usize], mark.payload.map(payload));
        }
        for call in thread.calls.iter_mut().chain(&mut thread.overhead) {
            (call.start, call.end, call.name) = (at(call.start), at(call.end), text(call.name));
        }
        for sample in &mut thread.samples {
            (sample.time, sample.stack) = (at(sample.time), stacks[sample.stack as usize]);
        }
        all.threads.push(thread);
    }
    for mut device in capture.devices {
        (device.uuid, device.host, device.name) = (text(device.uuid), text(device.host), text(device.name));
        for work in &mut device.work {
            (work.start, work.end, work.name) = (at(work.start), at(work.end), text(work.name));
            work.process += first_process;
        }
        let mut known = all.devices.iter_mut().filter(|known| known.uuid != Str::EMPTY);
        match known.find(|known| (known.uuid, known.host) == (device.uuid, device.host)) {
            Some(known) => known.work.append(&mut device.work),
            None => all.devices.push(device),
        }
    }
    let windows = if capture.windows.is_empty() { vec![(0, u64::MAX)] } else { capture.windows };
    all.windows.extend(windows.into_iter().map(|(start, end)| (at(start), at(end))));
}
