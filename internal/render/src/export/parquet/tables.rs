//! The tables and their columns, which `docs/clusters.md` documents and which are a public interface.

use std::path::Path;
use std::{fs, io};

use nvtx_trace::{Capture, Label, Payload, Str, Thread, WorkKind};

use super::file::Type::{Flag, Integer, Real, Rising, Text};
use super::file::{Cell, TableFile, Type};
use crate::Report;
use crate::analysis::RawGap;
use crate::export::blamed_range;

type Columns = &'static [(&'static str, Type)];

const PLACE: Columns = &[("pid", Integer), ("tid", Integer)];
const TIMES: Columns = &[("start_ns", Rising), ("end_ns", Rising)];
const SITE: Columns = &[("domain", Text), ("file", Text), ("line", Integer)];
const ATTACHED: Columns = &[("category", Text), ("payload", Real), ("fields", Text)];

/// A table's name, its columns after `input`, and what writes its rows.
type Table = (&'static str, &'static [Columns], fn(&mut Rows<'_, '_>) -> io::Result<()>);

#[rustfmt::skip]
pub(super) const TABLES: &[Table] = &[
    ("threads", &[PLACE, &[("name", Text), ("process", Text), ("host", Text), ("start_unix_ns", Integer)]], threads),
    ("ranges", &[PLACE, TIMES, &[("name", Text)], SITE, ATTACHED, &[("kind", Text), ("cut_short", Flag)]], ranges),
    ("marks", &[PLACE, &[("time_ns", Rising), ("name", Text)], SITE, ATTACHED], marks),
    ("counters", &[&[("pid", Integer), ("time_ns", Rising), ("name", Text), ("domain", Text), ("value", Real)]], counters),
    ("calls", &[PLACE, TIMES, &[("name", Text), ("kind", Text), ("correlation", Rising)]], calls),
    ("work", &[PLACE, TIMES, &[
        ("name", Text), ("kind", Text), ("correlation", Rising),
        ("device", Integer), ("stream", Integer), ("bytes", Integer), ("pageable", Flag),
    ]], work),
    ("devices", &[&[
        ("device", Integer), ("uuid", Text), ("host", Text), ("name", Text), ("busy_ns", Integer), ("idle_ns", Integer),
    ]], devices),
    ("gaps", &[PLACE, TIMES, &[("device", Integer), ("gap", Rising), ("before", Text), ("after", Text)]], gaps),
    ("gap_parts", &[TIMES, &[
        ("device", Integer), ("gap", Rising), ("cause", Text), ("api", Text), ("mark", Text), ("range_name", Text),
    ], SITE], gap_parts),
    ("warnings", &[&[("text", Text)]], warnings),
];

/// What one input holds of one rank.
#[derive(Clone, Copy)]
pub(super) struct Partition<'a> {
    pub(super) report: &'a Report,
    /// The input's number.
    pub(super) input: u32,
    pub(super) rank: u32,
    /// The rank of each process.
    pub(super) ranks: &'a [u32],
}

impl Partition<'_> {
    /// Writes a file for each table, even an empty one, so that every table can be queried.
    pub(super) fn write(self, root: &Path) -> io::Result<()> {
        for (name, columns, write) in TABLES {
            let folder = root.join(name).join(format!("rank={}", self.rank));
            fs::create_dir_all(&folder)?;
            let columns = [&[("input", Integer)], &columns.concat()[..]].concat();
            let file = TableFile::create(&folder.join(format!("input-{}.parquet", self.input)), &columns)?;
            let mut rows = Rows { partition: &self, capture: &self.report.events.capture, file };
            write(&mut rows)?;
            rows.file.finish()?;
        }
        Ok(())
    }

    fn has(&self, process: u32) -> bool {
        self.ranks[process as usize] == self.rank
    }

    /// Its gaps, each with its device and its number. Two GPUs may have one ordinal, so the numbers run on.
    fn gaps(&self) -> impl Iterator<Item = (&RawGap, [Cell<'static>; 2])> {
        let events = &self.report.events;
        let devices = events.capture.devices.iter().zip(&events.idle.gaps);
        let all = devices.flat_map(|(device, gaps)| gaps.iter().map(|gap| (gap, device.id))).zip(0_u64..);
        all.filter(|((gap, _), _)| self.has(gap.process))
            .map(|((gap, device), index)| (gap, [number(device), number(index)]))
    }

    /// What belongs to no one process goes with the lowest rank that it concerns.
    fn is_first_of(&self, processes: impl Iterator<Item = u32>) -> bool {
        let lowest = processes.map(|process| self.ranks[process as usize]).min();
        lowest.or(self.ranks.iter().copied().min()).is_none_or(|rank| rank == self.rank)
    }
}

pub(super) struct Rows<'a, 'p> {
    partition: &'p Partition<'a>,
    capture: &'a Capture,
    file: TableFile<'a>,
}

impl<'a, 'p> Rows<'a, 'p> {
    fn push(&mut self, groups: &[&[Cell<'a>]]) -> io::Result<()> {
        let cells = groups.iter().flat_map(|cells| cells.iter().copied());
        self.file.push([number(self.partition.input)].into_iter().chain(cells))
    }

    fn threads(&self) -> impl Iterator<Item = (&'a Thread, [Cell<'a>; 2])> + use<'a, 'p> {
        let (capture, partition) = (self.capture, self.partition);
        let own = capture.threads.iter().filter(|thread| partition.has(thread.process));
        own.map(|thread| {
            (thread, [number(capture.processes[thread.process as usize].pid), number(thread.tid)])
        })
    }

    /// The submitting process, and the thread if it is known.
    fn submitter(&self, process: u32, thread: Option<u32>) -> [Cell<'a>; 2] {
        let tid = thread.map_or(Cell::Null, |thread| number(self.capture.threads[thread as usize].tid));
        [number(self.capture.processes[process as usize].pid), tid]
    }

    fn text(&self, text: Str) -> Cell<'a> {
        Cell::Text(&self.capture.strings[text])
    }

    /// The name, and then [`SITE`].
    fn site(&self, label: Label) -> [Cell<'a>; 4] {
        [self.text(label.name), self.text(label.domain), self.text(label.file), unless_zero(label.line)]
    }

    fn attached(&self, label: Label, payload: Option<Payload>) -> [Cell<'a>; 3] {
        let (payload, fields) = match payload {
            Some(Payload::Unsigned(value)) => (Cell::Real(value as f64), Cell::Null),
            Some(Payload::Signed(value)) => (Cell::Real(value as f64), Cell::Null),
            Some(Payload::Float(value)) => (Cell::Real(value), Cell::Null),
            Some(Payload::Fields(json)) => (Cell::Null, self.text(json)),
            None => (Cell::Null, Cell::Null),
        };
        [self.text(label.category), payload, fields]
    }
}

/// Signed, because Spark has no unsigned type.
fn number(value: impl Into<u64>) -> Cell<'static> {
    Cell::Integer(value.into() as i64)
}

fn unless_zero(value: impl Into<u64>) -> Cell<'static> {
    Some(value.into()).filter(|value| *value != 0).map_or(Cell::Null, number)
}

fn threads(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    rows.threads().try_for_each(|(thread, place)| {
        let process = rows.capture.processes[thread.process as usize];
        let names = [thread.name, process.name, process.host].map(|name| rows.text(name));
        rows.push(&[&place, &names, &[unless_zero(rows.capture.start_unix_ns)]])
    })
}

fn ranges(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    for (thread, place) in rows.threads() {
        for (kind, ranges) in [("push_pop", &thread.ranges), ("start_end", &thread.spans)] {
            for range in ranges.iter() {
                let (label, times) = (rows.capture.labels[range.label], [range.start, range.end].map(number));
                let rest = [Cell::Text(kind), Cell::Flag(range.cut_short)];
                rows.push(&[&place, &times, &rows.site(label), &rows.attached(label, range.payload), &rest])?;
            }
        }
    }
    Ok(())
}

fn marks(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    for (thread, place) in rows.threads() {
        for mark in &thread.marks {
            let label = rows.capture.labels[mark.label];
            rows.push(&[
                &place,
                &[number(mark.time)],
                &rows.site(label),
                &rows.attached(label, mark.payload),
            ])?;
        }
    }
    Ok(())
}

fn counters(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    let (capture, partition) = (rows.capture, rows.partition);
    for counter in capture.counters.iter().filter(|counter| partition.has(counter.process)) {
        let (pid, label) =
            (number(capture.processes[counter.process as usize].pid), capture.labels[counter.label]);
        for &(time, value) in &counter.values {
            rows.push(&[&[
                pid,
                number(time),
                rows.text(label.name),
                rows.text(label.domain),
                Cell::Real(value),
            ]])?;
        }
    }
    Ok(())
}

fn calls(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    for (thread, place) in rows.threads() {
        for (kind, calls) in [("api", &thread.calls), ("overhead", &thread.overhead)] {
            for call in calls {
                let rest = [rows.text(call.name), Cell::Text(kind), unless_zero(call.correlation)];
                rows.push(&[&place, &[call.start, call.end].map(number), &rest])?;
            }
        }
    }
    Ok(())
}

fn work(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    let (capture, partition) = (rows.capture, rows.partition);
    let events = &partition.report.events;
    for device in 0..capture.devices.len() {
        for (work, call) in
            events.links.of_device(capture, device).filter(|(work, _)| partition.has(work.process))
        {
            let (kind, bytes, pageable) = match work.kind {
                WorkKind::Kernel => ("kernel", Cell::Null, Cell::Null),
                WorkKind::Memset => ("memset", number(work.bytes), Cell::Null),
                WorkKind::Copy { pageable, .. } => ("copy", number(work.bytes), Cell::Flag(pageable)),
            };
            rows.push(&[
                &rows.submitter(work.process, call.map(|call| call.thread)),
                &[work.start, work.end].map(number),
                &[Cell::Text(events.names.get(work.into())), Cell::Text(kind), unless_zero(work.correlation)],
                &[number(capture.devices[device].id), number(work.stream), bytes, pageable],
            ])?;
        }
    }
    Ok(())
}

fn devices(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    for (device, totals) in rows.capture.devices.iter().zip(rows.partition.report.devices()) {
        if rows.partition.is_first_of(device.work.iter().map(|work| work.process)) {
            let names = [device.uuid, device.host, device.name].map(|name| rows.text(name));
            rows.push(&[&[number(device.id)], &names, &[totals.busy_ns, totals.idle_ns].map(number)])?;
        }
    }
    Ok(())
}

fn gaps(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    let events = &rows.partition.report.events;
    rows.partition.gaps().try_for_each(|(gap, ids)| {
        let sides = [gap.before, gap.after].map(|work| Cell::Text(events.names.get(work)));
        rows.push(&[
            &rows.submitter(gap.process, gap.thread),
            &[gap.start, gap.end].map(number),
            &ids,
            &sides,
        ])
    })
}

fn gap_parts(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    let events = &rows.partition.report.events;
    for (gap, ids) in rows.partition.gaps() {
        let mut time = gap.start;
        for part in events.idle.parts(gap) {
            let (blame, times) = (part.blame, [time, time + part.ns].map(number));
            let cause = [Cell::Text(blame.cause.as_str()), rows.text(blame.api), rows.text(blame.mark)];
            rows.push(&[&times, &ids, &cause, &rows.site(blamed_range(events, blame))])?;
            time += part.ns;
        }
    }
    Ok(())
}

fn warnings(rows: &mut Rows<'_, '_>) -> io::Result<()> {
    let warnings =
        if rows.partition.is_first_of(std::iter::empty()) { rows.partition.report.warnings() } else { &[] };
    warnings.iter().try_for_each(|warning| rows.push(&[&[Cell::Text(warning)]]))
}
