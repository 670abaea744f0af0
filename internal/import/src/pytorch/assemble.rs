//! Turns a trace's records into a capture that does not depend on the order in which they came.

use std::cmp::Reverse;
use std::mem;

use nvtx_trace::{
    Call, Capture, Counter, Device, Direction, LATEST, Label, Mark, Range, Str, Work, WorkKind,
};

use super::event::Role;
use super::link::{self, Owners};
use super::trace::{DeviceRecord, Lane, Record, Trace};
use crate::import::builder::{self, Builder, api_name};

/// The domain of PyTorch's own operators. Annotations, which are the program's, have none.
const OPERATOR_DOMAIN: &str = "torch";

pub(super) fn assemble(mut trace: Trace) -> Capture {
    drop_unmeasured(&mut trace);
    drop_outlying(&mut trace);
    let origin = starts(&trace).min().unwrap_or(0);
    let Trace { mut builder, names, mut lanes, work, counters, titles, gpus, host, rank, base, .. } = trace;
    let last = lanes.iter().flat_map(Lane::records).map(|record| record.end).max().unwrap_or(0);
    lanes.sort_by_key(|lane| (lane.pid, lane.tid));
    for lane in &mut lanes {
        pair_edges(lane, last, &mut builder);
        sort(lane, &names);
    }
    for index in link::rehome(&mut lanes, &mut builder) {
        sort(&mut lanes[index], &names);
    }
    let owners = Owners::new(&lanes);

    let known = vec![Known::default(); names.len()];
    let mut assembly = Assembly { builder, names: &names, known, origin };
    for lane in lanes.into_iter().filter(|lane| lane.records().next().is_some()) {
        let title = titles.get(&(lane.pid, Some(lane.tid)));
        assembly.add_thread(lane, title.map_or("", String::as_str));
    }
    let host = assembly.builder.intern(&host);
    for (id, records) in work.into_iter().filter(|(_, records)| !records.is_empty()) {
        let (name, uuid) = gpus.get(&id).cloned().unwrap_or_default();
        let (name, uuid) = (assembly.builder.intern(&name), assembly.builder.uuid(&uuid));
        let work = assembly.work(records, &owners);
        assembly.builder.device(id.into(), || Device { id, uuid, host, name, work });
    }
    for ((pid, name), values) in counters.into_iter().filter(|(_, values)| !values.is_empty()) {
        assembly.add_counter(pid, &name, values);
    }

    let mut builder = assembly.builder;
    for index in 0..builder.capture.processes.len() {
        let title = titles.get(&(builder.capture.processes[index].pid.into(), None));
        let name = builder.intern(title.map_or("", String::as_str));
        let process = &mut builder.capture.processes[index];
        (process.name, process.host, process.rank) = (name, host, rank);
    }
    // Without a base, old traces count from 1970, and others from nothing in particular.
    const YEAR_2001: i64 = 1_000_000_000_000_000_000;
    let unix = if origin >= YEAR_2001 { origin } else { base.saturating_add(origin) };
    builder.capture.start_unix_ns = if unix >= YEAR_2001 { unix as u64 } else { 0 };
    builder.finish()
}

impl Lane {
    fn records(&self) -> impl Iterator<Item = &Record> {
        let lists = [&self.ranges, &self.calls, &self.overhead, &self.marks];
        lists.into_iter().flatten().chain(self.edges.iter().map(|edge| &edge.0))
    }
}

/// The start and end of every event.
fn intervals(trace: &Trace) -> impl Iterator<Item = (i64, i64)> {
    let work = trace.work.values().flatten().map(|work| &work.record);
    let records = trace.lanes.iter().flat_map(Lane::records).chain(work);
    let values = trace.counters.values().flatten();
    records.map(|record| (record.start, record.end)).chain(values.map(|value| (value.0, value.0)))
}

fn starts(trace: &Trace) -> impl Iterator<Item = i64> {
    intervals(trace).map(|interval| interval.0)
}

/// CUPTI writes zero for a time that it failed to take. But zero is also where a trace begins once
/// a tool has shifted it, and then the other events are close by.
fn drop_unmeasured(trace: &mut Trace) {
    const CLOSE: i64 = 60_000_000_000;
    if starts(trace).any(|start| start == 0) {
        let shifted = starts(trace).filter(|start| *start != 0).min().is_none_or(|next| next < CLOSE);
        retain(trace, builder::UNMEASURED, &|start, end, role| {
            start != 0 || shifted && (end != 0 || role < Role::Call)
        });
    }
}

/// A capture lasts a year at most. If the trace seems to last longer, most of its events are right.
fn drop_outlying(trace: &mut Trace) {
    const REACH: u64 = LATEST / 2;
    let extent = intervals(trace).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    if extent.is_some_and(|(first, last)| first.abs_diff(last) >= LATEST) {
        let mut all: Vec<_> = starts(trace).collect();
        let half = all.len() / 2;
        let middle = *all.select_nth_unstable(half).1;
        retain(trace, builder::OUT_OF_RANGE, &|start, end, _| {
            start.abs_diff(middle).max(end.abs_diff(middle)) < REACH
        });
    }
}

/// Drops the events whose start, end and role do not pass, and counts them as `trouble`.
fn retain(trace: &mut Trace, trouble: &'static str, passes: &dyn Fn(i64, i64, Role) -> bool) {
    let mut keep = |start, end, role| {
        let passed = passes(start, end, role);
        if !passed {
            trace.builder.count(trouble);
        }
        passed
    };
    let mut keep_record = |record: &Record| keep(record.start, record.end, record.role);
    for lane in &mut trace.lanes {
        for list in [&mut lane.ranges, &mut lane.calls, &mut lane.overhead, &mut lane.marks] {
            list.retain(&mut keep_record);
        }
        lane.edges.retain(|edge| keep_record(&edge.0));
    }
    trace.work.values_mut().for_each(|list| list.retain(|work| keep_record(&work.record)));
    trace
        .counters
        .values_mut()
        .for_each(|list| list.retain(|value| keep(value.0, value.0, Role::Annotation)));
}

/// Joins each `B` event to its `E`. One that has none lasts until `last`.
fn pair_edges(lane: &mut Lane, last: i64, builder: &mut Builder) {
    let mut edges = mem::take(&mut lane.edges);
    edges.sort_by_key(|edge| edge.0.start);
    let mut open = Vec::new();
    for (edge, begins) in edges {
        if begins {
            open.push(edge);
        } else if let Some(range) = open.pop() {
            lane.ranges.push(Record { end: edge.start, ..range });
        } else {
            builder.count("Ends of ranges left out because their beginning is missing");
        }
    }
    for range in open {
        builder.count(builder::STILL_OPEN);
        lane.ranges.push(Record { end: last, cut_short: true, ..range });
    }
}

/// Old traces count whole microseconds, so equal times are common. Operators are numbered as they begin.
fn order<'a>(record: &Record, names: &'a [String]) -> impl Ord + use<'a> {
    let Record { start, end, name, operator, correlation, role, .. } = *record;
    (start, Reverse(end), role, correlation, operator, &names[name as usize])
}

fn sort(lane: &mut Lane, names: &[String]) {
    for list in [&mut lane.ranges, &mut lane.calls, &mut lane.overhead, &mut lane.marks] {
        list.sort_unstable_by(|a, b| {
            a.start.cmp(&b.start).then_with(|| order(a, names).cmp(&order(b, names)))
        });
    }
}

/// What a name has become in the capture, in each of its uses.
#[derive(Clone, Copy, Default)]
struct Known {
    plain: Option<Str>,
    call: Option<Str>,
    annotation: Option<u32>,
    operator: Option<u32>,
    copy: Option<WorkKind>,
}

struct Assembly<'a> {
    builder: Builder,
    names: &'a [String],
    known: Vec<Known>,
    /// The earliest timestamp.
    origin: i64,
}

impl Assembly<'_> {
    fn times(&self, record: &Record) -> (u64, u64) {
        ((record.start - self.origin) as u64, (record.end - self.origin) as u64)
    }

    fn process(&mut self, pid: i64) -> u32 {
        self.builder.process(pid as u64, pid as u32)
    }

    fn string(&mut self, record: &Record) -> Str {
        let (name, known) = (&self.names[record.name as usize], &mut self.known[record.name as usize]);
        match record.role {
            Role::Call => *known.call.get_or_insert_with(|| self.builder.intern(api_name(name))),
            _ => *known.plain.get_or_insert_with(|| self.builder.intern(name)),
        }
    }

    fn label(&mut self, record: &Record) -> u32 {
        let (name, known) = (self.string(record), &mut self.known[record.name as usize]);
        let (label, domain) = match record.role {
            Role::Operator => (&mut known.operator, OPERATOR_DOMAIN),
            _ => (&mut known.annotation, ""),
        };
        *label.get_or_insert_with(|| {
            let domain = self.builder.intern(domain);
            self.builder.capture.labels.intern(Label { domain, name, ..Label::default() })
        })
    }

    fn add_thread(&mut self, lane: Lane, title: &str) {
        let range = |record: Record| {
            let (start, end) = self.times(&record);
            Range { start, end, label: self.label(&record), cut_short: record.cut_short, ..Range::default() }
        };
        let ranges = lane.ranges.into_iter().map(range).collect();
        let mut call = |record: Record| {
            let (start, end) = self.times(&record);
            Call { start, end, name: self.string(&record), correlation: record.correlation }
        };
        let calls = lane.calls.into_iter().map(&mut call).collect();
        let overhead = lane.overhead.into_iter().map(call).collect();
        let mark = |record| Mark { time: self.times(&record).0, label: self.label(&record), payload: None };
        let marks = lane.marks.into_iter().map(mark).collect();

        let (process, name) = (self.process(lane.pid), self.builder.intern(title));
        // Some releases write a thread's handle as a signed 32-bit number.
        let tid = u64::try_from(lane.tid).unwrap_or(u64::from(lane.tid as u32));
        let thread = self.builder.new_thread(process, tid);
        (thread.name, thread.ranges, thread.calls, thread.overhead, thread.marks) =
            (name, ranges, calls, overhead, marks);
    }

    fn work(&mut self, mut records: Vec<DeviceRecord>, owners: &Owners) -> Vec<Work> {
        let key = |work: &DeviceRecord| (order(&work.record, self.names), work.stream, work.bytes);
        records
            .sort_unstable_by(|a, b| a.record.start.cmp(&b.record.start).then_with(|| key(a).cmp(&key(b))));
        let work = |DeviceRecord { record, stream, bytes }| {
            let (kind, name) = match record.role {
                Role::Kernel => (WorkKind::Kernel, self.string(&record)),
                Role::Memset => (WorkKind::Memset, Str::EMPTY),
                _ => {
                    let name = record.name as usize;
                    (*self.known[name].copy.get_or_insert_with(|| copy_kind(&self.names[name])), Str::EMPTY)
                }
            };
            let pid = owners.of(&record, &mut self.builder);
            let ((start, end), process) = (self.times(&record), self.process(pid));
            Work { start, end, kind, name, bytes, process, stream, correlation: record.correlation }
        };
        records.into_iter().map(work).collect()
    }

    fn add_counter(&mut self, pid: i64, name: &str, mut values: Vec<(i64, f64)>) {
        values.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let values = values.into_iter().map(|(time, value)| ((time - self.origin) as u64, value)).collect();
        let (process, name) = (self.process(pid), self.builder.intern(name));
        let label = self.builder.capture.labels.intern(Label { name, ..Label::default() });
        self.builder.capture.counters.push(Counter { process, label, values });
    }
}

/// From a name such as `Memcpy HtoD (Pageable -> Device)`.
fn copy_kind(name: &str) -> WorkKind {
    let direction = match name.split(' ').nth(1).unwrap_or_default() {
        "HtoD" | "HtoA" => Direction::HostToDevice,
        "DtoH" | "AtoH" => Direction::DeviceToHost,
        "DtoD" | "DtoA" | "AtoD" | "AtoA" => Direction::DeviceToDevice,
        "HtoH" => Direction::HostToHost,
        "PtoP" => Direction::PeerToPeer,
        _ => Direction::Unknown,
    };
    WorkKind::Copy { direction, pageable: name.contains("Pageable") }
}
