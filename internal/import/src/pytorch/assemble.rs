//! Turns a trace's records into a capture that does not depend on the order in which they came.

use std::collections::BTreeMap;

use nvtx_trace::list::Row;
use nvtx_trace::{
    Call, Capture, Device, Direction, Event, EventKind, Interval, Label, LabelId, List, Mark, Name, Owner,
    ProcessId, Range, Recorder, Str, Strings, Thread, Work, WorkKind,
};

use super::event::Role;
use super::python::PythonSampler;
use super::records::{CounterRecord, Gpu, Record, TIME_ZERO, ThreadRecords, Trace, WorkRecord};
use super::submitters::Submitters;
use super::{gpu_tracks, memory, spans, syncs, threads, timestamps};
use crate::builder::{Builder, EARLIEST_UNIX_NS, api_name};

/// The domain of PyTorch's own operators. Annotations, which are the program's, have none.
const OPERATOR_DOMAIN: &str = "torch";

pub(super) fn assemble(mut trace: Trace, mut builder: Builder) -> Capture {
    spans::pair(&mut trace, &mut builder);
    gpu_tracks::separate(&mut trace, &mut builder);
    timestamps::drop_unmeasured(&mut trace, &mut builder);
    timestamps::drop_outliers(&mut trace, &mut builder);
    timestamps::drop_stray_work(&mut trace, &mut builder);
    let extent = trace.extent().unwrap_or(Interval::new(TIME_ZERO, TIME_ZERO));
    let origin = extent.start;
    threads::complete(&mut trace.threads, &mut builder);
    let submitters = Submitters::new(&trace.threads);
    let title = |pid, tid| trace.titles.get(&(pid, tid)).map_or("", String::as_str);

    let converted = vec![ConvertedName::default(); trace.names.count()];
    let python = PythonSampler::new(&trace.threads, &mut builder);
    let mut assembler = Assembler { builder, names: &trace.names, converted, python, origin };
    for thread in trace.threads {
        let name = title(thread.pid, Some(thread.tid));
        assembler.add_thread(thread, name);
    }
    let host = assembler.builder.intern(&trace.host);
    let mut find_pid = submitters.finder();
    for (ordinal, records) in trace.work.into_iter().filter(|(_, records)| !records.is_empty()) {
        let Gpu { name, uuid, multiprocessors } = trace.gpus.get(&ordinal).cloned().unwrap_or_default();
        let (name, uuid) = (assembler.builder.intern(&name), assembler.builder.uuid(&uuid));
        let work = assembler.work(records, &mut find_pid);
        assembler.builder.device(ordinal.into(), || Device {
            ordinal,
            uuid,
            host,
            name,
            multiprocessors,
            work,
        });
    }
    for ((pid, name), values) in trace.counters.into_iter().filter(|(_, values)| !values.is_empty()) {
        assembler.add_counter(pid, &name, values);
    }

    let mut builder = assembler.builder;
    memory::add(trace.memory, extent, &mut builder);
    syncs::add(trace.syncs, extent, &mut builder, |sync, builder| {
        let (time, operator, correlation) = (sync.time, sync.operator, sync.correlation);
        let record =
            Record { time, name: Str::EMPTY, operator, correlation, role: Role::Sync, cut_short: false };
        let pid = find_pid(&record, builder);
        builder.process(pid as u64, pid as u32)
    });
    for index in 0..builder.capture.processes.len() {
        let name = builder.intern(title(builder.capture.processes[index].pid.into(), None));
        let process = &mut builder.capture.processes[index];
        (process.name, process.host, process.rank) = (name, host, trace.rank);
    }
    builder.capture.start_unix_ns = unix_time(origin.wrapping_sub(TIME_ZERO) as i64, trace.base_unix_ns);
    builder.finish(Recorder::PyTorch)
}

/// A timestamp's wall-clock time, or 0. Without a base, old traces count from 1970, and others from
/// nothing in particular.
fn unix_time(timestamp: i64, base: i64) -> u64 {
    let unix = if timestamp >= EARLIEST_UNIX_NS { timestamp } else { base.saturating_add(timestamp) };
    if unix >= EARLIEST_UNIX_NS { unix as u64 } else { 0 }
}

/// Visits the rows of a finished list. Those with equal keys, which the list has in the order of the
/// trace, come in the order of `tie_break` instead. It must tell any two rows that differ apart.
fn for_each_in_order<T: Row, K: Ord>(list: List<T>, tie_break: impl Fn(&T) -> K, mut visit: impl FnMut(T)) {
    let mut rows = list.iter().peekable();
    while let Some(row) = rows.next() {
        if rows.peek().is_none_or(|next| next.key() != row.key()) {
            visit(row);
            continue;
        }
        // Copies are counted, so that a trace that repeats one event takes no memory for it.
        let mut tied = BTreeMap::from([(tie_break(&row), (row, 1_u64))]);
        while let Some(next) = rows.next_if(|next| next.key() == row.key()) {
            tied.entry(tie_break(&next)).or_insert((next, 0)).1 += 1;
        }
        for (row, copies) in tied.into_values() {
            (0..copies).for_each(|_| visit(row));
        }
    }
}

/// What one of the trace's names has become in the capture, in each of its uses so far.
#[derive(Clone, Copy, Default)]
struct ConvertedName {
    plain: Option<Str>,
    call: Option<Str>,
    annotation: Option<LabelId>,
    operator: Option<LabelId>,
    copy: Option<WorkKind>,
}

struct Assembler<'a> {
    builder: Builder,
    names: &'a Strings,
    /// One for each of `names`.
    converted: Vec<ConvertedName>,
    python: PythonSampler,
    /// The earliest timestamp, which becomes instant 0.
    origin: u64,
}

impl Assembler<'_> {
    fn time(&self, record: &Record) -> Interval {
        Interval::new(record.time.start - self.origin, record.time.end - self.origin)
    }

    fn process(&mut self, pid: i64) -> ProcessId {
        self.builder.process(pid as u64, pid as u32)
    }

    fn string(&mut self, record: &Record) -> Str {
        let (converted, name) = (&mut self.converted[record.name], || &self.names[record.name]);
        match record.role {
            Role::Call => *converted.call.get_or_insert_with(|| self.builder.intern(api_name(name()))),
            _ => *converted.plain.get_or_insert_with(|| self.builder.intern(name())),
        }
    }

    fn label(&mut self, record: &Record) -> LabelId {
        let (name, converted) = (self.string(record), &mut self.converted[record.name]);
        let (label, domain) = match record.role {
            Role::Operator => (&mut converted.operator, OPERATOR_DOMAIN),
            _ => (&mut converted.annotation, ""),
        };
        *label.get_or_insert_with(|| {
            let domain = self.builder.intern(domain);
            self.builder.capture.intern_label(Label { domain, name, ..Label::default() })
        })
    }

    fn add_thread(&mut self, records: ThreadRecords, name: &str) {
        let names = self.names;
        let tie_break = |record: &Record| (&names[record.name], record.cut_short);
        let tid = threads::unsigned_tid(records.tid);
        let mut thread = Thread { process: self.process(records.pid), tid, ..Thread::default() };
        for (records, ranges) in [(records.ranges, &mut thread.ranges), (records.spans, &mut thread.spans)] {
            for_each_in_order(records, tie_break, |record| {
                let (Interval { start, end }, label) = (self.time(&record), self.label(&record));
                ranges.push(Range { start, end, label, cut_short: record.cut_short, ..Range::default() });
            });
        }
        for_each_in_order(records.calls, tie_break, |record| {
            let (Interval { start, end }, name) = (self.time(&record), self.string(&record));
            thread.calls.push(Call { start, end, name, correlation: record.correlation });
        });
        for_each_in_order(records.overhead, tie_break, |record| {
            let event = Event::new(self.time(&record), Name::Text(self.string(&record)), []);
            thread.events.push(EventKind::Overhead, Event { correlation: record.correlation, ..event });
        });
        for_each_in_order(records.marks, tie_break, |record| {
            let (time, label) = (self.time(&record).start, self.label(&record));
            thread.events.push_mark(Mark { time, label, payload: None });
        });
        let mut stack = self.python.thread(names, &mut self.builder.capture, &mut thread.events);
        for_each_in_order(records.python, tie_break, |Record { time, name, .. }| {
            stack.enter(Interval::new(time.start - self.origin, time.end - self.origin), name);
        });
        stack.finish();
        thread.name = self.builder.intern(name);
        // Finishing packs the last rows now, so that those of many threads do not wait unpacked.
        thread.ranges.finish();
        thread.calls.finish();
        self.builder.add_thread(thread);
    }

    fn work(
        &mut self,
        mut records: List<WorkRecord>,
        find_pid: &mut impl FnMut(&Record, &mut Builder) -> i64,
    ) -> List<Work> {
        let (names, mut work) = (self.names, List::new());
        let tie_break = |work: &WorkRecord| {
            (
                &names[work.record.name],
                work.stream,
                work.bytes,
                work.blocks,
                work.block_threads,
                work.graph_node,
            )
        };
        records.finish();
        for_each_in_order(
            records,
            tie_break,
            |WorkRecord { record, stream, bytes, blocks, block_threads, graph_node }| {
                let (kind, name) = match record.role {
                    Role::Kernel => (WorkKind::Kernel, self.string(&record)),
                    Role::Memset => (WorkKind::Memset, Str::EMPTY),
                    _ => {
                        let kind = &mut self.converted[record.name].copy;
                        (*kind.get_or_insert_with(|| copy_kind(&names[record.name])), Str::EMPTY)
                    }
                };
                let pid = find_pid(&record, &mut self.builder);
                let (Interval { start, end }, process) = (self.time(&record), self.process(pid));
                work.push(Work {
                    start,
                    end,
                    kind,
                    name,
                    bytes,
                    process,
                    stream,
                    correlation: record.correlation,
                    blocks,
                    block_threads,
                    graph_node,
                });
            },
        );
        work.finish();
        work
    }

    fn add_counter(&mut self, pid: i64, name: &str, mut values: List<CounterRecord>) {
        let (process, label) = (self.process(pid), self.builder.plain_label(name));
        let events = self.builder.track(process, Owner::Counter(label));
        values.finish();
        for CounterRecord { time, value } in &values {
            events.push_counter_value(time - self.origin, value);
        }
    }
}

/// From a name such as `Memcpy HtoD (Pageable -> Device)`, or XLA's `MemcpyH2D`.
fn copy_kind(name: &str) -> WorkKind {
    let ends = name.strip_prefix("Memcpy").or_else(|| Some(name.split_once(' ')?.1)).unwrap_or_default();
    let direction = match ends.split_ascii_whitespace().next().unwrap_or_default() {
        "HtoD" | "HtoA" | "H2D" => Direction::HostToDevice,
        "DtoH" | "AtoH" | "D2H" => Direction::DeviceToHost,
        "DtoD" | "DtoA" | "AtoD" | "AtoA" | "D2D" => Direction::DeviceToDevice,
        "HtoH" | "H2H" => Direction::HostToHost,
        "PtoP" | "P2P" => Direction::PeerToPeer,
        _ => Direction::Unknown,
    };
    WorkKind::Copy { direction, pageable: name.contains("Pageable") }
}
