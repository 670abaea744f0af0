//! Which tracks the timeline has, from top to bottom, and the bars of each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_analysis::index::CallSiteFinder;
use nvtx_analysis::instances::Holder;
use nvtx_analysis::waits::Hop;
use nvtx_analysis::{Steps, add};
use nvtx_trace::list::Row;
use nvtx_trace::{
    DeviceId, Event, EventKind, Id, Interval, List, Payload, ProcessId, Range, ThreadId, WorkKind, enumerate,
};

use super::kinds::{Kind, Note};
use super::lanes::{self, Lanes, Merging, TooMany};
use super::links::Exempt;
use crate::document::Document;
use crate::events;
use crate::words::{capitalised, device_name};

type Bar = lanes::Bar<Kind, Note>;

/// One named row of the timeline.
pub(super) struct TimelineTrack<'a> {
    /// The heading that it is under.
    pub group: String,
    pub name: String,
    /// How the script treats it; `web/data.js` lists the roles.
    pub role: &'static str,
    /// The index of its device or thread.
    pub owner: usize,
    /// The list that its events come from, if a link can lead into that.
    pub holder: Option<Holder>,
    pub lanes: Lanes<'a, Kind, Note>,
}

/// Every track that has events, unless together they take more than `room` blocks.
pub(super) fn all<'a>(
    document: &'a Document,
    resolution: u64,
    exempt: &'a Exempt,
    room: usize,
) -> Result<Vec<TimelineTrack<'a>>, TooMany> {
    let capture = document.capture();
    let mut builder =
        Builder { document, resolution, exempt, room, group: String::new(), owner: 0, tracks: Vec::new() };
    for device in document.idle().devices() {
        builder.device(device)?;
    }
    // The threads that feed a GPU come first, and then those that they wait for.
    let mut blamed_ns = vec![0; capture.threads.len()];
    for waited in document.idle().waited() {
        waited.culprit.inspect(|(thread, _)| add(&mut blamed_ns[thread.index()], waited.ns));
    }
    let mut threads: Vec<(ThreadId, _)> = enumerate(&capture.threads).collect();
    threads.sort_by_key(|(id, thread)| Reverse((thread.calls.len(), blamed_ns[id.index()])));
    let mut sites = document.index().call_sites.finder();
    for (thread, _) in threads {
        builder.thread(thread, &mut sites)?;
    }
    builder.process_events()?;
    builder.counters()?;
    if let Some(steps) = document.steps() {
        builder.steps(steps)?;
    }
    Ok(builder.tracks)
}

struct Builder<'a> {
    document: &'a Document,
    /// See [`Merging`].
    resolution: u64,
    exempt: &'a Exempt,
    room: usize,
    /// The group and the owner of the tracks that are being added.
    group: String,
    owner: usize,
    tracks: Vec<TimelineTrack<'a>>,
}

impl<'a> Builder<'a> {
    fn lanes(&self, holder: Option<Holder>) -> Lanes<'a, Kind, Note> {
        Lanes::new(Merging { resolution: self.resolution, exempt: self.exempt.of(holder) })
    }

    fn add(
        &mut self,
        name: &str,
        role: &'static str,
        holder: impl Into<Option<Holder>>,
        bars: impl Iterator<Item = Bar>,
    ) -> Result<(), TooMany> {
        let holder = holder.into();
        let mut lanes = self.lanes(holder);
        for bar in bars {
            lanes.push(bar, &mut self.room)?;
        }
        self.add_lanes(name, role, holder, lanes);
        Ok(())
    }

    fn add_lanes(
        &mut self,
        name: &str,
        role: &'static str,
        holder: Option<Holder>,
        lanes: Lanes<'a, Kind, Note>,
    ) {
        if !lanes.lanes.is_empty() {
            let (group, name, owner) = (self.group.clone(), name.to_owned(), self.owner);
            self.tracks.push(TimelineTrack { group, name, role, owner, holder, lanes });
        }
    }

    /// General events of any kind.
    fn add_events(
        &mut self,
        name: &str,
        kind: EventKind,
        thread: Option<ThreadId>,
        list: &List<Event>,
    ) -> Result<(), TooMany> {
        let bars = list.iter().map(|event| {
            let note = events::arguments(kind, &event).next().map(|_| Note::Arguments(kind, Box::new(event)));
            Bar::new(event.interval(), Kind::Event(kind, event.name)).with_note(note)
        });
        self.add(
            &capitalised(name),
            if thread.is_some() { "events" } else { "bars" },
            thread.map(|thread| Holder::Events(thread, kind)),
            bars,
        )
    }

    /// The steps go at the very top, in the first group.
    fn steps(&mut self, steps: &Steps) -> Result<(), TooMany> {
        let Some(top) = self.tracks.first() else { return Ok(()) };
        self.group = top.group.clone();
        let bars = steps.all.iter().enumerate().map(|(index, step)| {
            let kind = if step.outlier { Kind::Outlier } else { Kind::Step };
            let kind = if index < steps.warm_up { Kind::WarmUp } else { kind };
            // A host that runs ahead begins the next step long before the GPU is through with this one.
            let next = steps.all.get(index + 1).map_or(u64::MAX, |next| next.start_ns);
            Bar::new(Interval::new(step.start_ns, step.time().end.min(next)), kind)
                .with_note(Some(Note::Step(index)))
        });
        let mut others = std::mem::take(&mut self.tracks);
        self.add("Steps", "steps", Holder::Steps, bars)?;
        self.tracks.append(&mut others);
        Ok(())
    }

    fn device(&mut self, device: DeviceId) -> Result<(), TooMany> {
        let (document, idle) = (self.document, self.document.idle());
        self.group = device_name(document.devices(), device.index());
        self.owner = device.index();
        let gaps = idle.gaps(device).iter().map(|gap| Bar {
            origin: gap.thread.map(|thread| (thread, gap.submitted)),
            ..Bar::new(gap.time, Kind::Gap(gap.before, gap.after))
        });
        self.add("Gaps", "gaps", Holder::Gaps(device), gaps)?;

        let mut lanes = self.lanes(Some(Holder::Parts(device)));
        for (gap, parts) in idle.with_parts(device) {
            let mut start = gap.time.start;
            for part in parts {
                let bar = Bar {
                    note: part.bytes.map(Note::Bytes),
                    cause: Some(idle.blame(part.blame).cause),
                    ..Bar::new(Interval::new(start, start + part.ns), Kind::Part(part.blame, part.own_label))
                };
                lanes.push(bar, &mut self.room)?;
                start += part.ns;
            }
        }
        self.add_lanes("Why idle", "causes", Some(Holder::Parts(device)), lanes);
        self.streams(device)
    }

    fn streams(&mut self, device: DeviceId) -> Result<(), TooMany> {
        let (capture, mut streams) = (self.document.capture(), BTreeMap::new());
        let mut sites = self.document.index().call_sites.finder();
        for launch in self.document.index().launches.of(device) {
            let (work, call) = (launch.work, launch.call);
            let bar = Bar {
                note: (work.kind != WorkKind::Kernel).then_some(Note::Bytes(work.bytes)),
                origin: call.map(|call| (call.thread, call.time.start)),
                ..Bar::new(work.interval(), Kind::Work((&work).into(), sites.of_work(&launch)))
            };
            let lanes = streams
                .entry((work.process, work.stream))
                .or_insert_with(|| self.lanes(Some(Holder::Stream(device, work.process, work.stream))));
            lanes.push(bar, &mut self.room)?;
        }
        let first_process = streams.keys().next().map(|&(process, _)| process);
        let is_shared = streams.keys().any(|&(process, _)| Some(process) != first_process);
        for ((process, stream), lanes) in streams {
            let given = events::stream_name(capture, process, stream);
            let mut name = given.map_or_else(|| format!("Stream {stream}"), str::to_owned);
            if is_shared {
                name += &format!(" of {}", capture.processes[process].pid);
            }
            self.add_lanes(&name, "work", Some(Holder::Stream(device, process, stream)), lanes);
        }
        Ok(())
    }

    fn thread(&mut self, id: ThreadId, sites: &mut CallSiteFinder<'_>) -> Result<(), TooMany> {
        let capture = self.document.capture();
        let thread = &capture.threads[id];
        let name =
            capture.strings.non_empty(thread.name).map(|name| format!(" · {name}")).unwrap_or_default();
        self.group = format!("Thread {}{name}{}", thread.tid, self.process_suffix(thread.process));
        self.owner = id.index();

        let range = |range: Range, is_poll: bool| {
            let kind = Kind::Range { label: range.label, is_poll, cut_short: range.cut_short };
            Bar::new(range.interval(), kind).with_note(range.payload.map(Note::Payload))
        };
        let marks = thread.events.marks().map(|mark| {
            let bar = Bar::new(Interval::new(mark.time, mark.time), Kind::Mark(mark.label));
            bar.with_note(mark.payload.map(Note::Payload))
        });
        let samples = thread.events.samples().map(|sample| {
            let end = sample.time.saturating_add(if sample.blocked { sample.ns } else { 0 });
            Bar::new(
                Interval::new(sample.time, end),
                Kind::Sample { stack: sample.stack, blocked: sample.blocked },
            )
        });
        let calls = thread
            .calls
            .iter()
            .map(|call| Bar::new(call.interval(), Kind::Call(call.name, sites.of_call(id, call.interval()))));
        self.add("CUDA calls", "calls", Holder::Calls(id), calls)?;
        for (kind, list) in thread.events.lists() {
            if events::is_shown(kind) && !matches!(kind, EventKind::Mark | EventKind::Sample) {
                self.add_events(&events::kind_name(kind), kind, Some(id), list)?;
            }
        }
        self.add(
            "Ranges",
            "ranges",
            Holder::Ranges(id),
            thread.ranges.iter().map(|pushed| range(pushed, pushed.task != 0)),
        )?;
        let spans = |of_futures| {
            thread
                .spans
                .iter()
                .filter(move |span| (span.task != 0) == of_futures)
                .map(|span| range(span, false))
        };
        self.add("Start/end ranges", "spans", Holder::Spans(id), spans(false))?;
        self.add("Futures", "bars", Holder::Spans(id), spans(true))?;
        self.add("Marks", "events", Holder::Events(id, EventKind::Mark), marks)?;
        let waits = self.document.hops(id).map(|Hop { sleep, place, waker, woken_at, evidence }| Bar {
            origin: Some((waker, woken_at)),
            ..Bar::new(sleep, Kind::Wait { place, waker, evidence })
        });
        self.add("Waits", "waits", Holder::Sleeps(id), waits)?;
        self.add("Samples", "samples", Holder::Events(id, EventKind::Sample), samples)
    }

    /// The general events that belong to no thread.
    fn process_events(&mut self) -> Result<(), TooMany> {
        let capture = self.document.capture();
        for track in &capture.tracks {
            self.group = format!("Process{}", self.process_suffix(track.process));
            for (kind, list) in track.events.lists().filter(|&(kind, _)| events::has_lane(track, kind)) {
                self.add_events(&events::track_name(capture, track, kind), kind, None, list)?;
            }
        }
        Ok(())
    }

    fn counters(&mut self) -> Result<(), TooMany> {
        let capture = self.document.capture();
        for (track, label) in capture.counters() {
            self.group = format!("Counters{}", self.process_suffix(track.process));
            // A value holds until the next.
            let mut next_times = track.events.counter_values().skip(1).map(|(time, _)| time);
            let bars = track.events.counter_values().map(|(time, value)| Bar {
                note: Some(Note::Payload(Payload::Float(value))),
                weight: value,
                ..Bar::new(
                    Interval::new(time, next_times.next().unwrap_or(time)),
                    Kind::Counter(label, track.process),
                )
            });
            self.add(
                &capture.strings[capture.labels[label].name],
                "counter",
                Holder::Counter(track.process, label),
                bars,
            )?;
        }
        Ok(())
    }

    /// What tells a process from the others, if there are others.
    fn process_suffix(&self, id: ProcessId) -> String {
        let capture = self.document.capture();
        if capture.processes.len() == 1 {
            return String::new();
        }
        let process = &capture.processes[id];
        let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
        let name = capture.strings.non_empty(process.name).unwrap_or("process");
        format!(" · {name} ({}{rank})", process.pid)
    }
}
