//! The tables and their columns, which `docs/guide/clusters.md` documents and which are a public interface.

use std::io;

use nvtx_analysis::index::Launch;
use nvtx_analysis::tables::columns::Value;
use nvtx_trace::{Event, EventKind, List, Owner, Payload, WorkKind, enumerate};

use super::file::Type::{Delta, Flag, Integer, Real, Text};
use super::file::{Cell, TableFile, Type};
use super::partition::{Partition, number, unless_zero};
use crate::{events, json};

type Columns = &'static [(&'static str, Type)];

const IDS: Columns = &[("pid", Integer), ("tid", Integer)];
const TIMES: Columns = &[("start_ns", Delta), ("end_ns", Delta)];
const SITE: Columns = &[("domain", Text), ("file", Text), ("line", Integer)];
const ATTACHED: Columns = &[("category", Text), ("payload", Real), ("fields", Text)];
const NAMED: Columns = &[("name", Text), ("kind", Text), ("correlation", Delta)];
const GAP: Columns = &[("device", Integer), ("gap", Delta)];

/// A table's name, its columns after `input`, and what writes its rows.
type Table = (&'static str, &'static [Columns], fn(Partition<'_>, &mut TableFile) -> io::Result<()>);

#[rustfmt::skip]
pub(super) const TABLES: &[Table] = &[
    ("threads", &[IDS, &[("name", Text), ("process", Text), ("host", Text), ("start_unix_ns", Integer)]], threads),
    ("ranges", &[IDS, TIMES, &[("name", Text)], SITE, ATTACHED, &[("kind", Text), ("cut_short", Flag)]], ranges),
    ("marks", &[IDS, &[("time_ns", Delta), ("name", Text)], SITE, ATTACHED], marks),
    ("counters", &[&[("pid", Integer), ("time_ns", Delta), ("name", Text), ("domain", Text), ("value", Real)]], counters),
    ("calls", &[IDS, TIMES, NAMED], calls),
    ("work", &[IDS, TIMES, NAMED, &[
        ("device", Integer), ("stream", Integer), ("bytes", Integer), ("pageable", Flag),
        ("blocks", Integer), ("block_threads", Integer),
    ]], work),
    ("devices", &[&[
        ("device", Integer), ("uuid", Text), ("host", Text), ("name", Text), ("busy_ns", Integer), ("idle_ns", Integer),
    ]], devices),
    ("gaps", &[IDS, TIMES, GAP, &[("before", Text), ("after", Text)]], gaps),
    ("gap_parts", &[TIMES, GAP, &[("cause", Text), ("api", Text), ("mark", Text), ("range_name", Text)], SITE], gap_parts),
    ("events", &[IDS, TIMES, NAMED, &[("device", Integer), ("arguments", Text)]], other_events),
    ("warnings", &[&[("text", Text)]], warnings),
];

fn threads(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (thread, ids) in from.threads() {
        let process = from.capture.processes[thread.process];
        let names = [thread.name, process.name, process.host].map(|name| from.text(name));
        from.push(file, &[&ids, &names, &[unless_zero(from.capture.start_unix_ns)]])?;
    }
    Ok(())
}

fn ranges(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (thread, ids) in from.threads() {
        for (kind, ranges) in [("push_pop", &thread.ranges), ("start_end", &thread.spans)] {
            for range in ranges {
                let label = from.capture.labels[range.label];
                let first = [number(range.start), number(range.end), from.text(label.name)];
                let last = [Cell::Text(kind), Cell::Flag(range.cut_short)];
                from.push(
                    file,
                    &[&ids, &first, &from.site(label), &from.attached(label, range.payload), &last],
                )?;
            }
        }
    }
    Ok(())
}

fn marks(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (thread, ids) in from.threads() {
        for mark in thread.events.marks() {
            let label = from.capture.labels[mark.label];
            let first = [number(mark.time), from.text(label.name)];
            from.push(file, &[&ids, &first, &from.site(label), &from.attached(label, mark.payload)])?;
        }
    }
    Ok(())
}

fn counters(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (track, label) in from.capture.counters().filter(|(track, _)| from.has(track.process)) {
        let (pid, label) = (number(from.capture.processes[track.process].pid), from.capture.labels[label]);
        let names = [from.text(label.name), from.text(label.domain)];
        for (time, value) in track.events.counter_values() {
            from.push(file, &[&[pid, number(time)], &names, &[Cell::Real(value)]])?;
        }
    }
    Ok(())
}

fn calls(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (thread, ids) in from.threads() {
        for call in &thread.calls {
            let named = [from.text(call.name), Cell::Text("api"), unless_zero(call.correlation)];
            from.push(file, &[&ids, &[call.start, call.end].map(number), &named])?;
        }
        for event in thread.events.of(EventKind::Overhead) {
            from.push(file, &[&ids, &event_cells(from, EventKind::Overhead, &event)])?;
        }
    }
    Ok(())
}

fn work(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    let index = from.document.index();
    for (id, device) in enumerate(&from.capture.devices) {
        for Launch { work, call } in
            index.launches.of(id).iter().filter(|launch| from.has(launch.work.process))
        {
            let (kind, bytes, pageable) = match work.kind {
                WorkKind::Kernel => ("kernel", Cell::Null, Cell::Null),
                WorkKind::Memset => ("memset", number(work.bytes), Cell::Null),
                WorkKind::Copy { pageable, .. } => ("copy", number(work.bytes), Cell::Flag(pageable)),
            };
            let ids = from.ids(work.process, call.map(|call| call.thread));
            let name = index.work_names.get((&work).into());
            let named = [Cell::Text(name), Cell::Text(kind), unless_zero(work.correlation)];
            let last = [number(device.ordinal), number(work.stream), bytes, pageable];
            let grid = [work.blocks, work.block_threads].map(unless_zero);
            from.push(file, &[&ids, &[work.start, work.end].map(number), &named, &last, &grid])?;
        }
    }
    Ok(())
}

fn devices(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (device, totals) in from.capture.devices.iter().zip(from.document.devices()) {
        if from.is_first_of(device.work.iter().map(|work| work.process)) {
            let names = [device.uuid, device.host, device.name].map(|name| from.text(name));
            from.push(
                file,
                &[&[number(device.ordinal)], &names, &[totals.busy_ns, totals.idle_ns].map(number)],
            )?;
        }
    }
    Ok(())
}

/// A gap's number runs on from one device to the next, since two GPUs may have one ordinal.
fn gaps(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    let (idle, names) = (from.document.idle(), &from.document.index().work_names);
    let all = idle.devices().flat_map(|device| idle.gaps(device).iter().map(move |gap| (device, gap)));
    for (index, (device, gap)) in (0_u64..).zip(all).filter(|(_, (_, gap))| from.has(gap.process)) {
        let figures = [gap.time.start, gap.time.end, from.capture.devices[device].ordinal.into(), index];
        let sides = [gap.before, gap.after].map(|work| Cell::Text(names.get(work)));
        from.push(file, &[&from.ids(gap.process, gap.thread), &figures.map(number), &sides])?;
    }
    Ok(())
}

/// Gaps are numbered as in [`gaps`].
fn gap_parts(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    let idle = from.document.idle();
    let all = idle
        .devices()
        .flat_map(|device| idle.with_parts(device).map(move |(gap, parts)| (device, gap, parts)));
    for (index, (device, gap, parts)) in (0_u64..).zip(all).filter(|(_, (_, gap, _))| from.has(gap.process)) {
        let mut start = gap.time.start;
        for part in &parts {
            let figures = [start, start + part.ns, from.capture.devices[device].ordinal.into(), index];
            let (blame, (label, range)) = (idle.blame(part.blame), from.document.blamed_range(part));
            let names = [
                Cell::Text(blame.cause.as_str()),
                from.text(blame.api),
                from.text(blame.mark),
                Cell::Text(range),
            ];
            from.push(file, &[&figures.map(number), &names, &from.site(label)])?;
            start += part.ns;
        }
    }
    Ok(())
}

/// The general events that no other table has.
fn other_events(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    for (thread, ids) in from.threads() {
        for (kind, list) in thread.events.lists() {
            if events::is_shown(kind) && !matches!(kind, EventKind::Mark | EventKind::Overhead) {
                push_events(from, file, ids, Cell::Null, kind, list)?;
            }
        }
    }
    for track in from.capture.tracks.iter().filter(|track| from.has(track.process)) {
        let device = if let Owner::Device(ordinal) = track.owner { number(ordinal) } else { Cell::Null };
        for (kind, list) in track.events.lists().filter(|&(kind, _)| !events::is_counter(track, kind)) {
            push_events(from, file, from.ids(track.process, None), device, kind, list)?;
        }
    }
    Ok(())
}

fn push_events(
    from: Partition<'_>,
    file: &mut TableFile,
    ids: [Cell<'_>; 2],
    device: Cell<'_>,
    kind: EventKind,
    list: &List<Event>,
) -> io::Result<()> {
    let value = |payload| match payload {
        Payload::Unsigned(number) => Value::Integer(number),
        Payload::Signed(number) => Value::Signed(number),
        Payload::Float(number) => Value::Float(number),
        Payload::Fields(json) => Value::from(&from.capture.strings[json]),
    };
    for event in list {
        let arguments = events::arguments(kind, &event).map(|(name, payload)| (name, value(payload)));
        let arguments = json::inline(Value::Object(arguments.collect()));
        from.push(file, &[&ids, &event_cells(from, kind, &event), &[device, Cell::Text(&arguments)]])?;
    }
    Ok(())
}

/// [`TIMES`] and [`NAMED`].
fn event_cells<'a>(from: Partition<'a>, kind: EventKind, event: &Event) -> [Cell<'a>; 5] {
    let (name, kind) = (Cell::Text(from.capture.name(event.name)), Cell::Text(kind.as_str()));
    [number(event.start), number(event.end), name, kind, unless_zero(event.correlation)]
}

fn warnings(from: Partition<'_>, file: &mut TableFile) -> io::Result<()> {
    if from.is_first_of(std::iter::empty()) {
        for warning in from.document.warnings() {
            from.push(file, &[&[Cell::Text(warning)]])?;
        }
    }
    Ok(())
}
