//! The tracks of processes: their threads, their counters and their other events.

use std::collections::BTreeSet;
use std::io::{self, Write};

use nvtx_trace::list::Row;
use nvtx_trace::{Call, Capture, Event, EventKind, Interval, List, Owner, Range, Thread, Track};

use super::flows::{self, Flow, FlowReader};
use super::lanes::Lanes;
use super::packets::{Packets, Phase, Subject, TrackId};
use super::{describe, waits};
use crate::document::Document;
use crate::events;

pub(super) fn write(packets: &mut Packets<impl Write>, document: &Document) -> io::Result<()> {
    let capture = document.capture();
    let (mut pids, mut tids) = (UniqueIds::default(), UniqueIds::default());
    let (mut processes, mut threads) = (Vec::new(), Vec::new());
    for process in &capture.processes {
        let rank = process.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
        let (pid, name) =
            (pids.claim(process.pid.into()), format!("{}{rank}", &capture.strings[process.name]));
        processes.push((pid, packets.track(Subject::Process { pid, name: name.trim() })));
    }
    for (thread, flows) in capture.threads.iter().zip(flows::by_thread(capture, &document.index().launches)) {
        let (pid, tid) = (processes[thread.process].0, tids.claim(thread.tid).into());
        let id = packets.track(Subject::Thread { pid, tid, name: &capture.strings[thread.name] });
        write_thread(packets, capture, thread, id, &flows)?;
        threads.push(id);
    }
    waits::write(packets, document, &threads)?;
    for track in &capture.tracks {
        write_track(packets, capture, track, processes[track.process].1)?;
    }
    Ok(())
}

/// Anything that nests on a thread's own track.
enum Nested {
    Range(Range),
    Call(Call),
    Event(EventKind, Event),
}

impl Nested {
    fn time(&self) -> Interval {
        match self {
            Self::Range(range) => range.interval(),
            Self::Call(call) => call.interval(),
            Self::Event(_, event) => event.interval(),
        }
    }
}

/// A thread's lists merged in order, outer first. Samples are left out.
fn nested(thread: &Thread) -> impl Iterator<Item = Nested> {
    let mut lists: Vec<Box<dyn Iterator<Item = Nested>>> = vec![
        Box::new(thread.ranges.iter().map(Nested::Range)),
        Box::new(thread.calls.iter().map(Nested::Call)),
    ];
    let mut kinds: Vec<_> = thread
        .events
        .lists()
        .filter(|&(kind, _)| events::is_shown(kind) && kind != EventKind::Sample)
        .collect();
    // Of two with the same times, that of the earlier list is the outer one, and a mark encloses nothing.
    kinds.sort_by_key(|&(kind, _)| kind == EventKind::Mark);
    for (kind, list) in kinds {
        lists.push(Box::new(list.iter().map(move |event| Nested::Event(kind, event))));
    }
    let mut lists: Vec<_> = lists.into_iter().map(Iterator::peekable).collect();
    std::iter::from_fn(move || {
        let heads = lists.iter_mut().enumerate();
        let (_, first) =
            heads.filter_map(|(index, list)| Some((list.peek()?.time().outer_first(), index))).min()?;
        lists[first].next()
    })
}

fn write_thread(
    packets: &mut Packets<impl Write>,
    capture: &Capture,
    thread: &Thread,
    id: TrackId,
    flows: &List<Flow>,
) -> io::Result<()> {
    let (mut lanes, mut flows) = (Lanes::nesting(id), FlowReader::new(flows));
    for item in nested(thread) {
        let time = item.time();
        match item {
            Nested::Range(range) => lanes.slice(packets, time, |out| describe::range(out, capture, range))?,
            Nested::Call(call) => lanes.slice(packets, time, |out| {
                out.name("api", &capture.strings[call.name]);
                flows.leaving(call).for_each(|flow| out.flow(flow));
            })?,
            Nested::Event(kind @ EventKind::Mark, event) => {
                lanes.close_until(packets, time.start)?;
                packets.event((id, time.start, Phase::Instant), |out| {
                    describe::event(out, capture, kind, &event)
                })?;
            }
            Nested::Event(kind, event) => {
                lanes.slice(packets, time, |out| describe::event(out, capture, kind, &event))?;
            }
        }
    }
    lanes.close_until(packets, u64::MAX)?;

    let mut lanes = Lanes::flat(id, "start/end ranges".to_owned());
    for span in &thread.spans {
        lanes.slice(packets, span.interval(), |out| describe::range(out, capture, span))?;
    }
    Ok(())
}

fn write_track(
    packets: &mut Packets<impl Write>,
    capture: &Capture,
    track: &Track,
    parent: TrackId,
) -> io::Result<()> {
    if let Owner::Counter(label) = track.owner {
        let id =
            packets.track(Subject::Counter { name: &capture.strings[capture.labels[label].name], parent });
        for (time, value) in track.events.counter_values() {
            packets.event((id, time, Phase::Counter), |out| out.counter_value(value))?;
        }
    }
    for (kind, list) in track.events.lists().filter(|&(kind, _)| events::has_lane(track, kind)) {
        let mut lanes = Lanes::flat(parent, events::track_name(capture, track, kind));
        for event in list {
            lanes.slice(packets, event.interval(), |out| describe::event(out, capture, kind, &event))?;
        }
    }
    Ok(())
}

/// Perfetto takes equal ids for one process or thread, and 0 for the kernel's idle task. A capture
/// may repeat an id: across machines, in containers, or when the system reuses it.
#[derive(Default)]
struct UniqueIds {
    claimed: BTreeSet<u32>,
    substitutes: u32,
}

impl UniqueIds {
    /// `id` if it can be used, and otherwise a number that Linux never gives.
    fn claim(&mut self, id: u64) -> u32 {
        const SUBSTITUTES: u32 = 2_000_000_000;
        if let Ok(id @ 1..SUBSTITUTES) = u32::try_from(id)
            && self.claimed.insert(id)
        {
            return id;
        }
        self.substitutes += 1;
        SUBSTITUTES + self.substitutes
    }
}
