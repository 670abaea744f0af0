//! Joins the captures of one machine into one, on one clock.

use crate::ids::{Id, LabelId, ProcessId, StackId, Str};
use crate::interval::Interval;
use crate::list::{List, Row};
use crate::model::{Call, Capture, Event, Frame, Label, Name, Owner, Payload, Range, Recorder, Work};

impl Capture {
    /// One capture of all their events, from the start of the earliest. Devices with the same
    /// UUID become one.
    ///
    /// The monotonic clock lines them up if all of them have it, since it never steps. Otherwise the
    /// wall clock does, which is all that other profilers record.
    pub fn merge(captures: Vec<Self>) -> Self {
        let is_monotonic = captures.iter().all(|capture| capture.start_monotonic_ns != 0);
        let origin =
            |capture: &Self| if is_monotonic { capture.start_monotonic_ns } else { capture.start_unix_ns };
        let earliest = captures.iter().map(origin).min().unwrap_or(0);
        let mut merged = Self::default();
        // Costs describe one profiler, so they say nothing of a capture that mixes several.
        let recorder = captures.first().map_or(Recorder::Unknown, |first| first.recorder);
        if captures.iter().all(|capture| capture.recorder == recorder) {
            merged.recorder = recorder;
            merged.costs = captures.iter().rev().flat_map(|capture| capture.costs.clone()).collect();
        }
        for capture in captures {
            let shift = origin(&capture) - earliest;
            merged.append(capture, shift);
        }
        merged.windows = Interval::union(merged.windows);
        merged.finish();
        merged
    }

    fn append(&mut self, mut other: Self, shift: u64) {
        let new = Translation::new(&other, self, shift);
        other.event_lists_mut().for_each(|list| list.rewrite(|event| new.event(event)));
        for mut process in other.processes {
            (process.name, process.host) = (new.strings[process.name], new.strings[process.host]);
            self.processes.push(process);
        }
        for mut thread in other.threads {
            (thread.process, thread.name) = (new.process(thread.process), new.strings[thread.name]);
            new.ranges(&mut thread.ranges);
            new.ranges(&mut thread.spans);
            thread.calls.rewrite(|call| {
                let Interval { start, end } = new.time(call.interval());
                Call { start, end, name: new.strings[call.name], ..call }
            });
            self.threads.push(thread);
        }
        for mut track in other.tracks {
            track.process = new.process(track.process);
            if let Owner::Counter(label) = &mut track.owner {
                *label = new.labels[*label];
            }
            self.tracks.push(track);
        }
        for mut resource in other.resources {
            (resource.process, resource.name) = (new.process(resource.process), new.strings[resource.name]);
            self.resources.push(resource);
        }
        for mut device in other.devices {
            [device.uuid, device.host, device.name] =
                [device.uuid, device.host, device.name].map(|id| new.strings[id]);
            device.work.rewrite(|work| {
                let Interval { start, end } = new.time(work.interval());
                Work { start, end, name: new.strings[work.name], process: new.process(work.process), ..work }
            });
            // A UUID is unique in the world, so a source that names no host still matches.
            let mut known = self.devices.iter_mut().filter(|known| known.uuid != Str::EMPTY);
            match known.find(|known| known.uuid == device.uuid) {
                Some(known) => {
                    known.multiprocessors = known.multiprocessors.max(device.multiprocessors);
                    known.work.append(device.work);
                }
                None => self.devices.push(device),
            }
        }
        let windows = if other.windows.is_empty() { vec![Interval::ALWAYS] } else { other.windows };
        self.windows.extend(windows.into_iter().map(|window| new.time(window)));
    }
}

/// What the ids and times of one capture become in the merged one.
struct Translation {
    strings: Vec<Str>,
    labels: Vec<LabelId>,
    stacks: Vec<StackId>,
    first_process: usize,
    shift: u64,
}

impl Translation {
    fn new(from: &Capture, to: &mut Capture, shift: u64) -> Self {
        let strings: Vec<_> = from.strings.iter().map(|text| to.intern(text)).collect();
        let labels = from.labels.as_slice().iter().map(|label| {
            let [domain, name, file, category] =
                [label.domain, label.name, label.file, label.category].map(|id| strings[id]);
            to.intern_label(Label { domain, name, file, category, ..*label })
        });
        let labels = labels.collect();
        let frame =
            |frame: &Frame| Frame { function: strings[frame.function], file: strings[frame.file], ..*frame };
        let stacks =
            from.stacks.as_slice().iter().map(|stack| to.stacks.intern(stack.iter().map(frame).collect()));
        let stacks = stacks.collect();
        Self { strings, labels, stacks, first_process: to.processes.len(), shift }
    }

    fn process(&self, process: ProcessId) -> ProcessId {
        ProcessId::new(self.first_process + process.index())
    }

    fn time(&self, time: Interval) -> Interval {
        Interval::new(time.start.saturating_add(self.shift), time.end.saturating_add(self.shift))
    }

    fn payload(&self, payload: Option<Payload>) -> Option<Payload> {
        match payload {
            Some(Payload::Fields(json)) => Some(Payload::Fields(self.strings[json])),
            other => other,
        }
    }

    fn ranges(&self, ranges: &mut List<Range>) {
        ranges.rewrite(|range| {
            let Interval { start, end } = self.time(range.interval());
            Range {
                start,
                end,
                label: self.labels[range.label],
                payload: self.payload(range.payload),
                ..range
            }
        });
    }

    fn event(&self, event: Event) -> Event {
        let Interval { start, end } = self.time(event.interval());
        let name = match event.name {
            Name::Text(text) => Name::Text(self.strings[text]),
            Name::Label(label) => Name::Label(self.labels[label]),
            Name::Stack(stack) => Name::Stack(self.stacks[stack]),
        };
        Event { start, end, name, arguments: event.arguments.map(|argument| self.payload(argument)), ..event }
    }
}
