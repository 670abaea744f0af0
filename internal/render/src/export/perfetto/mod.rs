//! A report as a trace for Perfetto. `docs/perfetto.md` describes the tracks.

mod lanes;
mod packets;
mod proto;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};

use nvtx_trace::{Capture, FastMap, Label, Payload, Range, ResourceKind, Str, Work, WorkKind};

use self::lanes::Lanes;
use self::packets::Argument::{Float, Signed, Text, Unsigned};
use self::packets::{Event, Packets, Phase, Subject, Track};
use super::blamed_range;
use crate::Report;
use crate::analysis::Events;

impl Report {
    /// Writes the timeline as a trace that <https://ui.perfetto.dev> opens: threads, streams, an arrow
    /// from each launch to its work, and for each GPU a track of its gaps, split by cause.
    ///
    /// ```no_run
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let report = nvtx_report::Report::load("run.nvtx")?;
    /// report.write_perfetto(std::fs::File::create("run.pftrace")?)?;
    /// # Ok(()) }
    /// ```
    pub fn write_perfetto(&self, output: impl Write) -> io::Result<()> {
        super::check_single(self).map_err(io::Error::other)?;
        let (events, capture) = (&self.events, &*self.events.capture);
        let part_names = part_names(events);
        let mut trace = Trace { events, capture, part_names: &part_names, packets: Packets::new(output) };
        trace.warnings(self.warnings(), self.tables.span.0)?;
        trace.hosts()?;
        (0..capture.devices.len()).try_for_each(|device| trace.device(device))?;
        trace.packets.finish()
    }
}

/// What each kind of part of a gap is called, by the id of its blame.
fn part_names(events: &Events) -> Vec<String> {
    let names = events.idle.blames.as_slice().iter().map(|blame| match blamed_range(events, blame).name {
        Str::EMPTY => blame.cause.to_string(),
        range => format!("{} in {}", blame.cause, &events.capture.strings[range]),
    });
    names.collect()
}

/// The flow from a call to `capture.devices[device].work[work]`.
fn flow(device: usize, work: usize) -> u64 {
    ((device as u64) << 40) + work as u64 + 1
}

struct Trace<'a, W> {
    events: &'a Events,
    capture: &'a Capture,
    part_names: &'a [String],
    packets: Packets<'a, W>,
}

impl<'a, W: Write> Trace<'a, W> {
    fn warnings(&mut self, warnings: &'a [String], time: u64) -> io::Result<()> {
        let mut track = None;
        warnings.iter().try_for_each(|warning| {
            let track = *track
                .get_or_insert_with(|| self.packets.track(Subject::Plain { name: "Warnings", parent: None }));
            self.packets.event((track, time, Phase::Instant), |event| _ = event.name("warning", warning))
        })
    }

    /// Every process, with its threads and counters.
    fn hosts(&mut self) -> io::Result<()> {
        let capture = self.capture;
        let (mut pids, mut tids) = (Distinct::default(), Distinct::default());
        let mut processes = Vec::new();
        for process in &capture.processes {
            let rank = process.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
            let (pid, name) =
                (pids.like(process.pid.into()), format!("{}{rank}", &capture.strings[process.name]));
            processes.push((pid, self.packets.track(Subject::Process { pid, name: name.trim() })));
        }

        let mut flows = vec![Vec::new(); capture.threads.len()];
        for device in 0..capture.devices.len() {
            for (work, (_, id)) in self.events.links.of_device(capture, device).enumerate() {
                id.into_iter()
                    .for_each(|id| flows[id.thread as usize].push((id.call as usize, flow(device, work))));
            }
        }
        for (index, (thread, mut flows)) in capture.threads.iter().zip(flows).enumerate() {
            let (pid, tid) = (processes[thread.process as usize].0, tids.like(thread.tid).into());
            let track = self.packets.track(Subject::Thread { pid, tid, name: &capture.strings[thread.name] });
            flows.sort_unstable();
            self.thread(index, track, &flows)?;
        }

        for counter in &capture.counters {
            let (name, parent) =
                (&capture.strings[capture.labels[counter.label].name], processes[counter.process as usize].1);
            let track = self.packets.track(Subject::Counter { name, parent });
            for &(time, value) in &counter.values {
                self.packets.event((track, time, Phase::Counter), |event| event.counter_value(value))?;
            }
        }
        Ok(())
    }

    /// `flows` holds the index of a call with each flow that leaves it, in order.
    fn thread(&mut self, index: usize, track: Track, mut flows: &[(usize, u64)]) -> io::Result<()> {
        let (capture, packets) = (self.capture, &mut self.packets);
        let thread = &capture.threads[index];
        let mut lanes = Lanes::nesting(track);
        // Ranges, calls, overhead and marks share the track. They are merged in order, outer first.
        let mut next = [0; 4];
        loop {
            let range = (next[0] < thread.ranges.len()).then(|| thread.ranges.get(next[0]));
            let (call, overhead) = (thread.calls.get(next[1]), thread.overhead.get(next[2]));
            let mark = thread.marks.get(next[3]);
            let times = [
                range.map(|range| (range.start, Reverse(range.end), 0)),
                call.map(|call| (call.start, Reverse(call.end), 1)),
                overhead.map(|call| (call.start, Reverse(call.end), 2)),
                mark.map(|mark| (mark.time, Reverse(mark.time), 3)),
            ];
            let Some((start, Reverse(end), list)) = times.into_iter().flatten().min() else { break };
            let at = next[list];
            next[list] += 1;
            match list {
                0 => lanes.slice(packets, (start, end), |event| {
                    describe_range(event, capture, thread.ranges.get(at))
                })?,
                1 => lanes.slice(packets, (start, end), |event| {
                    event.name("api", &capture.strings[thread.calls[at].name]);
                    let own = flows
                        .iter()
                        .take_while(|flow| flow.0 == at)
                        .inspect(|flow| event.flow(flow.1))
                        .count();
                    flows = &flows[own..];
                })?,
                2 => lanes.slice(packets, (start, end), |event| {
                    event.name("overhead", &capture.strings[thread.overhead[at].name]);
                })?,
                _ => {
                    lanes.close_until(packets, start)?;
                    packets.event((track, start, Phase::Instant), |event| {
                        let label = capture.labels[thread.marks[at].label];
                        event.name("mark", &capture.strings[label.name]);
                        describe_label(event, capture, label, thread.marks[at].payload);
                    })?;
                }
            }
        }
        lanes.close_until(packets, u64::MAX)?;

        let mut lanes = Lanes::flat(track, "start/end ranges".to_owned());
        let mut add = |span: Range| {
            lanes.slice(packets, (span.start, span.end), |event| describe_range(event, capture, span))
        };
        thread.spans.iter().try_for_each(&mut add)
    }

    fn device(&mut self, index: usize) -> io::Result<()> {
        let (events, capture) = (self.events, self.capture);
        let device = &capture.devices[index];
        let host =
            capture.strings.non_empty(device.host).map(|host| format!(" on {host}")).unwrap_or_default();
        let name = format!("GPU {} {}", device.id, &capture.strings[device.name]).trim().to_owned() + &host;
        let group = self.packets.track(Subject::Plain { name: &name, parent: None });
        self.gaps(index, group)?;

        let mut streams = FastMap::default();
        for (at, work) in device.work.iter().enumerate() {
            let lanes = streams
                .entry((work.process, work.stream))
                .or_insert_with(|| Lanes::flat(group, stream_name(capture, work)));
            lanes.slice(&mut self.packets, (work.start, work.end), |event| {
                let name = events.names.get(work.into());
                match work.kind {
                    WorkKind::Kernel => event.name("kernel", name),
                    WorkKind::Memset => event.name("memset", name).argument("bytes", Unsigned(work.bytes)),
                    WorkKind::Copy { pageable, .. } => event
                        .name("copy", name)
                        .argument("bytes", Unsigned(work.bytes))
                        .argument("memory", Text(if pageable { "pageable" } else { "" })),
                };
                if events.links.get(index, at).is_some() {
                    event.flow(flow(index, at));
                }
            })?;
        }
        Ok(())
    }

    /// Each gap is a slice, and its parts are slices inside it.
    fn gaps(&mut self, device: usize, group: Track) -> io::Result<()> {
        let (events, capture, packets) = (self.events, self.capture, &mut self.packets);
        let mut lanes =
            Lanes::nesting(packets.track(Subject::Plain { name: "Idle, by cause", parent: Some(group) }));
        for gap in &events.idle.gaps[device] {
            lanes.slice(packets, (gap.start, gap.end), |event| {
                let [before, after] = [gap.before, gap.after].map(|work| Text(events.names.get(work)));
                event.name("gap", "idle").argument("before", before).argument("after", after);
            })?;
            let mut time = gap.start;
            for part in events.idle.parts(gap) {
                lanes.slice(packets, (time, time + part.ns), |event| {
                    let (blame, range) = (part.blame, blamed_range(events, part.blame));
                    event
                        .name("gap_part", &self.part_names[part.id as usize])
                        .argument("cause", Text(blame.cause.as_str()));
                    for (name, text) in [("range", range.name), ("api", blame.api), ("mark", blame.mark)] {
                        event.argument(name, Text(&capture.strings[text]));
                    }
                    describe_label(event, capture, Label { category: Str::EMPTY, ..range }, None);
                })?;
                time += part.ns;
            }
        }
        lanes.close_until(packets, u64::MAX)
    }
}

fn describe_range<'a>(event: &mut Event<'a>, capture: &'a Capture, range: Range) {
    let label = capture.labels[range.label];
    event.name("range", &capture.strings[label.name]);
    event.argument("end", Text(if range.cut_short { "cut short" } else { "" }));
    describe_label(event, capture, label, range.payload);
}

fn describe_label<'a>(event: &mut Event<'a>, capture: &'a Capture, label: Label, payload: Option<Payload>) {
    for (name, text) in [("domain", label.domain), ("category", label.category), ("file", label.file)] {
        event.argument(name, Text(&capture.strings[text]));
    }
    if label.line != 0 {
        event.argument("line", Unsigned(label.line.into()));
    }
    let payload = match payload {
        Some(Payload::Unsigned(number)) => Unsigned(number),
        Some(Payload::Signed(number)) => Signed(number),
        Some(Payload::Float(number)) => Float(number),
        Some(Payload::Fields(json)) => Text(&capture.strings[json]),
        None => return,
    };
    event.argument("payload", payload);
}

fn stream_name(capture: &Capture, work: &Work) -> String {
    let mut name = format!("Stream {}", work.stream);
    let wanted = (ResourceKind::Stream, work.process, u64::from(work.stream));
    if let Some(named) =
        capture.resources.iter().rfind(|named| (named.kind, named.process, named.id) == wanted)
    {
        name += &format!(" {}", &capture.strings[named.name]);
    }
    if capture.processes.len() > 1 {
        name += &format!(" (pid {})", capture.processes[work.process as usize].pid);
    }
    name
}

/// Perfetto takes equal ids for one process or thread, and 0 for the kernel's idle task. A capture
/// may repeat an id: across machines, in containers, or when the system reuses it.
#[derive(Default)]
struct Distinct {
    given: BTreeSet<u32>,
    substitutes: u32,
}

impl Distinct {
    /// `id` if it can be used, and otherwise a number that Linux never gives.
    fn like(&mut self, id: u64) -> u32 {
        const SUBSTITUTES: u32 = 2_000_000_000;
        u32::try_from(id)
            .ok()
            .filter(|id| (1..SUBSTITUTES).contains(id) && self.given.insert(*id))
            .unwrap_or_else(|| {
                self.substitutes += 1;
                SUBSTITUTES + self.substitutes
            })
    }
}
