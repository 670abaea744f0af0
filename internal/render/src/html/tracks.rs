//! Which tracks the timeline has, from top to bottom, and the events of each.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use nvtx_trace::{Call, Payload, Range, ResourceKind, Str, WorkKind};

use super::kinds::{Kind, Note};
use super::lanes::{self, Packed, Thinning};
use crate::Report;
use crate::analysis::Events;
use crate::render::device_name;

type Event = lanes::Event<Kind, Note>;

pub(super) struct Track {
    pub group: String,
    pub name: String,
    /// How the script treats it.
    pub role: &'static str,
    /// The index of its device or thread.
    pub owner: usize,
    pub packed: Packed<Kind, Note>,
}

/// Every track that has events, unless together they take more than `room` blocks.
pub(super) fn all(report: &Report, thinning: Thinning<'_>, room: usize) -> Option<Vec<Track>> {
    let source = &report.events;
    let mut tracks = Tracks { source, thinning, room, group: String::new(), owner: 0, list: Vec::new() };
    let capture = &*source.capture;
    for (device, row) in report.devices().iter().enumerate() {
        (tracks.group, tracks.owner) = (device_name(report, row), device);
        tracks.device(device)?;
    }
    // The threads that feed a GPU come first.
    let mut threads: Vec<_> = (0..capture.threads.len()).collect();
    threads.sort_by_key(|&thread| Reverse(capture.threads[thread].calls.len()));
    threads.into_iter().try_for_each(|thread| tracks.thread(thread))?;
    tracks.counters()?;

    let steps = report.steps().into_iter().flat_map(|steps| {
        steps.all.iter().enumerate().map(|(index, step)| {
            let kind = if step.outlier { Kind::Outlier } else { Kind::Step };
            let kind = if index < steps.warm_up { Kind::WarmUp } else { kind };
            Event {
                note: Some(Note::Step(index)),
                ..Event::new(step.start_ns, step.start_ns + step.ns, kind)
            }
        })
    });
    let others = tracks.list.len();
    let Some(top) = tracks.list.first() else { return Some(Vec::new()) };
    tracks.group = top.group.clone();
    tracks.add("Steps", "steps", steps)?;
    let added = tracks.list.len() - others;
    tracks.list.rotate_right(added);
    Some(tracks.list)
}

struct Tracks<'a> {
    source: &'a Events,
    thinning: Thinning<'a>,
    room: usize,
    /// Of the tracks being added.
    group: String,
    owner: usize,
    list: Vec<Track>,
}

impl Tracks<'_> {
    fn add(&mut self, name: &str, role: &'static str, events: impl Iterator<Item = Event>) -> Option<()> {
        let packed = lanes::pack(events, self.thinning, &mut self.room)?;
        if !packed.lanes.is_empty() {
            self.list.push(Track {
                group: self.group.clone(),
                name: name.into(),
                role,
                owner: self.owner,
                packed,
            });
        }
        Some(())
    }

    fn device(&mut self, device: usize) -> Option<()> {
        let Events { capture, idle, links, .. } = self.source;
        let gaps = idle.gaps.get(device).map_or(&[][..], Vec::as_slice);
        let whole = gaps
            .iter()
            .map(|gap| Event::new(gap.start, gap.end, Kind::Gap { before: gap.before, after: gap.after }));
        self.add("Gaps", "gaps", whole)?;
        let parts = gaps.iter().flat_map(|gap| {
            idle.parts(gap).scan(gap.start, |time, part| {
                *time += part.ns;
                Some(Event {
                    note: part.bytes.map(Note::Bytes),
                    ..Event::new(*time - part.ns, *time, Kind::Part(part.id))
                })
            })
        });
        self.add("Why idle", "causes", parts)?;

        let work = capture.devices.get(device).map_or(&[][..], |device| &device.work);
        let stream_of = |&index: &u32| (work[index as usize].process, work[index as usize].stream);
        let mut order: Vec<u32> = (0..work.len() as u32).collect();
        order.sort_by_key(stream_of);
        let shared = order.iter().map(|index| stream_of(index).0).collect::<BTreeSet<_>>().len() > 1;
        for indices in order.chunk_by(|a, b| stream_of(a) == stream_of(b)) {
            let (process, stream) = stream_of(&indices[0]);
            let named = capture
                .resources
                .iter()
                .rfind(|it| (it.process, it.kind, it.id) == (process, ResourceKind::Stream, stream.into()));
            let mut name = named
                .map_or_else(|| format!("Stream {stream}"), |named| capture.strings[named.name].to_owned());
            name.extend(shared.then(|| format!(" of {}", capture.processes[process as usize].pid)));
            let events = indices.iter().map(|&index| {
                let work = &work[index as usize];
                Event {
                    note: (work.kind != WorkKind::Kernel).then_some(Note::Bytes(work.bytes)),
                    link: links.get(device, index as usize).map(|id| (id.thread, id.get(capture).start)),
                    ..Event::new(work.start, work.end, Kind::Work(work.into()))
                }
            });
            self.add(&name, "work", events)?;
        }
        Some(())
    }

    fn thread(&mut self, index: usize) -> Option<()> {
        let capture = &*self.source.capture;
        let thread = &capture.threads[index];
        let name =
            capture.strings.non_empty(thread.name).map(|name| format!(" · {name}")).unwrap_or_default();
        (self.group, self.owner) =
            (format!("Thread {}{name}{}", thread.tid, self.process(thread.process)), index);

        let range = |range: Range, pushed: bool| {
            let kind = Kind::Range {
                label: range.label,
                poll: pushed && range.task != 0,
                cut_short: range.cut_short,
            };
            Event { note: range.payload.map(Note::Payload), ..Event::new(range.start, range.end, kind) }
        };
        let call = |call: &Call, kind: fn(Str) -> Kind| Event::new(call.start, call.end, kind(call.name));
        let marks = thread.marks.iter().map(|mark| Event {
            note: mark.payload.map(Note::Payload),
            ..Event::new(mark.time, mark.time, Kind::Mark(mark.label))
        });
        let samples = thread.samples.iter().map(|sample| {
            let end = sample.time.saturating_add(if sample.blocked { sample.ns } else { 0 });
            Event::new(sample.time, end, Kind::Sample { stack: sample.stack, blocked: sample.blocked })
        });
        self.add("CUDA calls", "calls", thread.calls.iter().map(|it| call(it, Kind::Call)))?;
        self.add("Overhead", "bars", thread.overhead.iter().map(|it| call(it, Kind::Overhead)))?;
        self.add("Ranges", "bars", thread.ranges.iter().map(|it| range(it, true)))?;
        self.add("Start/end ranges", "bars", thread.spans.iter().map(|it| range(it, false)))?;
        self.add("Marks", "bars", marks)?;
        self.add("Samples", "bars", samples)
    }

    fn counters(&mut self) -> Option<()> {
        let capture = &*self.source.capture;
        for counter in &capture.counters {
            self.group = format!("Counters{}", self.process(counter.process));
            // A value holds until the next.
            let events = counter.values.iter().enumerate().map(|(index, &(time, value))| {
                let until = counter.values.get(index + 1).map_or(time, |next| next.0);
                let note = Some(Note::Payload(Payload::Float(value)));
                Event { note, weight: value, ..Event::new(time, until, Kind::Counter(counter.label)) }
            });
            self.add(&capture.strings[capture.labels[counter.label].name], "counter", events)?;
        }
        Some(())
    }

    /// What tells a process from the others, if there are others.
    fn process(&self, index: u32) -> String {
        let capture = &*self.source.capture;
        let process = &capture.processes[index as usize];
        let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
        let name = capture.strings.non_empty(process.name).unwrap_or("process");
        if capture.processes.len() > 1 {
            format!(" · {name} ({}{rank})", process.pid)
        } else {
            String::new()
        }
    }
}
