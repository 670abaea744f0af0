//! Reduces each event of a trace to a record, and files it under its thread, device or counter.

use nvtx_trace::{Error, FastMap, Interval};

use super::event::{JsonEvent, Role};
use super::gpu_tracks::Details;
use super::json::RawValue;
use super::memory::MemoryRecord;
use super::python;
use super::records::{CounterRecord, Edge, Gpu, Record, TIME_ZERO, ThreadRecords, Trace, WorkRecord};
use super::spans::SpanEdge;
use super::syncs::SyncRecord;
use crate::builder::{self, Builder, volume};
use crate::limits::{self, MAX_EVENTS, MAX_VALUE_BYTES};

/// Fills a [`Trace`].
#[derive(Default)]
pub(super) struct Collector {
    pub(super) trace: Trace,
    /// So far it only counts what is left out.
    pub(super) builder: Builder,
    /// How many events have been seen, of any use or none.
    pub(super) events: u64,
    /// How many counter values there are beyond one for each event.
    extra_values: u64,
    /// Indices into the trace's threads, by pid and tid.
    threads: FastMap<(i64, i64), usize>,
}

impl Collector {
    /// Takes in a member of the top-level object.
    pub(super) fn add_property(&mut self, key: &str, value: RawValue<'_>) {
        let trace = &mut self.trace;
        match key {
            "baseTimeNanoseconds" => trace.base_unix_ns = value.int().unwrap_or(0),
            "distributedInfo" => trace.rank = value.get("rank").int().and_then(|rank| rank.try_into().ok()),
            "host_name" => trace.host = value.text().into(),
            "deviceProperties" => {
                for (gpu, index) in value.elements().zip(0..) {
                    let ordinal = gpu.get("id").int().map_or(index, |id| id as u32);
                    let [name, uuid] = ["name", "uuid"].map(|key| gpu.get(key).text().into());
                    let multiprocessors = volume([gpu.get("numSms").int()]);
                    trace.gpus.insert(ordinal, Gpu { name, uuid, multiprocessors });
                }
            }
            _ => {}
        }
    }

    /// Takes in an event. It fails only if that goes over a limit.
    #[inline]
    pub(super) fn add_event(&mut self, event: &JsonEvent<'_>) -> Result<(), Error> {
        self.events += u64::from(event.phase.is_present());
        match event.phase.bytes() {
            b"X" => self.add_interval(event),
            // Flows draw the correlation ids as arrows.
            b"s" | b"t" | b"f" => {}
            b"i" | b"I" | b"R" | b"n" => self.add_instant(event),
            b"B" | b"E" => self.add_edge(event),
            b"b" | b"e" | b"S" | b"F" => self.add_span_edge(event),
            b"C" => self.add_counters(event)?,
            b"M" => self.add_title(event),
            _ => self.builder.count("Events left out because their phase is missing or unknown"),
        }
        if self.events + self.extra_values > MAX_EVENTS { Err(limits::too_many_events()) } else { Ok(()) }
    }

    fn add_interval(&mut self, event: &JsonEvent<'_>) {
        let role = event.role();
        match role {
            Role::Duplicate => return,
            Role::Sync => {
                let time = self.interval(event, event.duration.nanoseconds());
                return self.trace.syncs.extend(time.map(|time| SyncRecord::new(event, time)));
            }
            Role::OtherDevice => {
                let format = match &*event.category.text() {
                    "mtia_ccp_events" => "MTIA's category `mtia_ccp_events`".to_owned(),
                    other => format!("the category `{other:.60}`"),
                };
                return self.builder.count_unread(&format, 1);
            }
            _ => {}
        }
        let Some(record) = self.record(event, role, event.duration.nanoseconds()) else { return };
        match role {
            Role::Kernel | Role::Copy | Role::Memset => {
                let device = event.device.int().unwrap_or_else(|| numeric_id(event.pid)) as u32;
                let stream = event.stream.int().unwrap_or_else(|| numeric_id(event.tid)) as u32;
                let bytes = event.bytes.int().unwrap_or(0).max(0) as u64;
                let [blocks, block_threads] =
                    [event.grid, event.block].map(|sides| volume(sides.elements().map(RawValue::int)));
                let graph_node = event.graph_node.int().unwrap_or(0).max(0) as u64;
                let work = WorkRecord { record, stream, bytes, blocks, block_threads, graph_node };
                self.trace.work.entry(device).or_default().push(work);
            }
            Role::Call => self.thread(event).calls.push(record),
            Role::PythonFrame => self.thread(event).python.push(record),
            Role::Overhead => self.thread(event).overhead.push(record),
            _ if event.xla_details.is_present() => self.add_detailed(event, record),
            _ => self.thread(event).ranges.push(record),
        }
    }

    fn add_detailed(&mut self, event: &JsonEvent<'_>, mut record: Record) {
        let details = Details(&event.xla_details.text());
        // PyTorch says so in a copy's name, which is where it is looked for.
        if details.is_pageable() {
            record.name = self.trace.names.intern(&format!("{} (Pageable)", event.name.text()));
        }
        self.thread(event).detailed.push(details.work(record));
    }

    fn add_instant(&mut self, event: &JsonEvent<'_>) {
        let name = event.name.bytes();
        if name == b"[memory]" {
            return self.add_memory_use(event);
        }
        let is_the_profilers = name.starts_with(b"Iteration Start: ") || name == b"Record Window End";
        if !is_the_profilers && let Some(mark) = self.record(event, Role::Annotation, Some(0)) {
            self.thread(event).marks.push(mark);
        }
    }

    fn add_memory_use(&mut self, event: &JsonEvent<'_>) {
        let (mut on_host, mut device, mut total) = (false, 0, RawValue::default());
        for (key, value) in event.args.members() {
            match key.bytes() {
                b"Device Type" => on_host = value.int() == Some(0),
                b"Device Id" => device = value.int().unwrap_or(0),
                b"Total Allocated" => total = value,
                _ => {}
            }
        }
        let name =
            if on_host { "host bytes allocated".to_owned() } else { format!("GPU {device} bytes allocated") };
        if let Some(time) = self.add_counter_value(event, name, total) {
            self.trace.memory.extend(MemoryRecord::new(
                event,
                time,
                numeric_id(event.pid),
                numeric_id(event.tid),
            ));
        }
    }

    fn add_edge(&mut self, event: &JsonEvent<'_>) {
        let role = if event.role() == Role::Operator { Role::Operator } else { Role::Annotation };
        if let Some(record) = self.record(event, role, Some(0)) {
            self.thread(event).edges.push(Edge { record, begins: event.phase.bytes() == b"B" });
        }
    }

    fn add_span_edge(&mut self, event: &JsonEvent<'_>) {
        if let Some(record) = self.record(event, Role::Annotation, Some(0)) {
            let (edge, thread) = (
                Edge { record, begins: matches!(event.phase.bytes(), b"b" | b"S") },
                self.thread_index(event),
            );
            self.trace.span_edges.push(SpanEdge::new(event, edge, thread));
        }
    }

    /// Each argument is a counter, named after both the event and the argument.
    fn add_counters(&mut self, event: &JsonEvent<'_>) -> Result<(), Error> {
        let mut name_bytes = 0;
        for (index, (series, value)) in event.args.members().enumerate() {
            let name = match series.bytes() {
                b"" | b"value" => event.name.text().into(),
                _ => format!("{} {}", event.name.text(), series.text()),
            };
            name_bytes += name.len();
            if name_bytes > MAX_VALUE_BYTES {
                return Err(limits::value_too_large("the list of one event's counter names", "trace"));
            }
            self.extra_values += u64::from(index > 0);
            self.add_counter_value(event, name, value);
        }
        Ok(())
    }

    /// Returns its time, unless it is left out.
    fn add_counter_value(&mut self, event: &JsonEvent<'_>, name: String, value: RawValue<'_>) -> Option<u64> {
        let (value, time) = (value.real()?, self.interval(event, Some(0))?.start);
        self.trace
            .counters
            .entry((numeric_id(event.pid), name))
            .or_default()
            .push(CounterRecord { time, value });
        Some(time)
    }

    fn add_title(&mut self, event: &JsonEvent<'_>) {
        let tid = match event.name.bytes() {
            b"process_name" => None,
            b"thread_name" => Some(numeric_id(event.tid)),
            _ => return,
        };
        let title = event.args.get("name").text();
        // PyTorch writes `thread 7 (name)`.
        let wrapped = title.strip_prefix("thread ").and_then(|rest| rest.strip_suffix(')')?.split_once(" ("));
        let title = wrapped.map_or(&*title, |(_, name)| name).trim();
        // A thread that was renamed has two titles. Choosing by text does not depend on their order.
        let known = self.trace.titles.entry((numeric_id(event.pid), tid)).or_default();
        if title > known.as_str() {
            *known = title.to_owned();
        }
    }

    #[inline]
    fn record(&mut self, event: &JsonEvent<'_>, role: Role, duration: Option<i64>) -> Option<Record> {
        let time = self.interval(event, duration)?;
        let name = event.name.text();
        let name = self.trace.names.intern(if role == Role::PythonFrame {
            python::without_address(&name)
        } else {
            &name
        });
        let [operator, correlation] = [event.operator, event.correlation]
            .map(|id| if id.is_present() { id.int().unwrap_or(0) as u32 } else { 0 });
        Some(Record { time, name, operator, correlation, role, cut_short: false })
    }

    /// A start of zero passes for now: only the other events tell whether it is a real time.
    #[inline]
    fn interval(&mut self, event: &JsonEvent<'_>, duration: Option<i64>) -> Option<Interval> {
        let (Some(start), Some(duration)) = (event.start.nanoseconds(), duration) else {
            self.builder.count(builder::UNMEASURED);
            return None;
        };
        let end = start.saturating_add(duration);
        if !self.builder.check_times(start, end) {
            return None;
        }
        Some(Interval::new(TIME_ZERO.wrapping_add_signed(start), TIME_ZERO.wrapping_add_signed(end)))
    }

    #[inline]
    fn thread(&mut self, event: &JsonEvent<'_>) -> &mut ThreadRecords {
        let index = self.thread_index(event);
        &mut self.trace.threads[index]
    }

    #[inline]
    fn thread_index(&mut self, event: &JsonEvent<'_>) -> usize {
        let (pid, tid, trace) = (numeric_id(event.pid), numeric_id(event.tid), &mut self.trace);
        *self.threads.entry((pid, tid)).or_insert_with(|| {
            // A process or thread that is known by a word has that for its name.
            for (key, word) in [((pid, None), event.pid), ((pid, Some(tid)), event.tid)] {
                if word.int().is_none() {
                    trace.titles.entry(key).or_insert_with(|| word.text().into());
                }
            }
            trace.threads.push(ThreadRecords { pid, tid, ..ThreadRecords::default() });
            trace.threads.len() - 1
        })
    }
}

/// A pid or tid, which may be `7`, `"7"`, `"stream 7"` or any word.
#[inline]
fn numeric_id(raw: RawValue<'_>) -> i64 {
    raw.int().unwrap_or_else(|| {
        let text = raw.text();
        let number = ["stream ", "GPU ", "thread "]
            .iter()
            .find_map(|word| text.strip_prefix(word)?.trim().parse().ok());
        number.unwrap_or_else(|| if text.is_empty() { 0 } else { id_of_word(&text) })
    })
}

/// A hash of the word, above any pid that Linux gives. Reports show it, so it has to be the same in
/// every run and release, which no library's hasher promises.
fn id_of_word(word: &str) -> i64 {
    let (chunks, rest) = word.as_bytes().as_chunks();
    let last = rest.iter().fold(rest.len() as u64, |chunk, &byte| chunk << 8 | u64::from(byte));
    let mut hash = 0;
    for chunk in chunks.iter().copied().map(u64::from_le_bytes).chain([last, 0xff]) {
        let product = u128::from(hash ^ chunk ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        hash = (product >> 64) as u64 ^ product as u64;
    }
    (hash >> 34 | 1 << 30) as i64
}
