//! Reduces a trace's events to small records, on the trace's own clock.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use nvtx_trace::{FastMap, FastState};

use super::event::{Event, Role};
use super::json::Raw;
use crate::import::builder::{self, Builder};

/// An event's interval, with what its role needs.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) start: i64,
    pub(super) end: i64,
    /// An index into [`Trace::names`].
    pub(super) name: u32,
    pub(super) operator: u32,
    pub(super) correlation: u32,
    pub(super) role: Role,
    pub(super) cut_short: bool,
}

/// A kernel, a copy or a memset. The trace does not say whose it is.
pub(super) struct DeviceRecord {
    pub(super) record: Record,
    pub(super) stream: u32,
    pub(super) bytes: u64,
}

/// What one thread did.
#[derive(Default)]
pub(super) struct Lane {
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) ranges: Vec<Record>,
    pub(super) calls: Vec<Record>,
    pub(super) overhead: Vec<Record>,
    pub(super) marks: Vec<Record>,
    /// The halves of ranges that are written as two events, and whether each is the first.
    pub(super) edges: Vec<(Record, bool)>,
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) builder: Builder,
    /// How many events have been seen, of any use or none.
    pub(super) events: u64,
    pub(super) names: Vec<String>,
    /// By the name as it is written, so that each is decoded once.
    name_ids: FastMap<Box<[u8]>, u32>,
    pub(super) lanes: Vec<Lane>,
    lane_ids: FastMap<(i64, i64), usize>,
    /// By CUDA ordinal.
    pub(super) work: BTreeMap<u32, Vec<DeviceRecord>>,
    /// By pid and name.
    pub(super) counters: BTreeMap<(i64, String), Vec<(i64, f64)>>,
    /// By pid and, for a thread's, tid.
    pub(super) titles: FastMap<(i64, Option<i64>), String>,
    /// The name and UUID of each CUDA ordinal.
    pub(super) gpus: FastMap<u32, (String, String)>,
    pub(super) host: String,
    pub(super) rank: Option<u32>,
    /// The wall-clock time from which timestamps count.
    pub(super) base: i64,
}

impl Trace {
    /// Takes in a member of the top-level object.
    pub(super) fn describe(&mut self, key: &str, value: Raw<'_>) {
        match key {
            "baseTimeNanoseconds" => self.base = value.int().unwrap_or(0),
            "distributedInfo" => self.rank = value.get("rank").int().and_then(|rank| rank.try_into().ok()),
            "host_name" => self.host = value.text().into(),
            "deviceProperties" => self.gpus.extend(value.elements().zip(0..).map(|(gpu, index)| {
                let id = gpu.get("id").int().map_or(index, |id| id as u32);
                (id, (gpu.get("name").text().into(), gpu.get("uuid").text().into()))
            })),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn add(&mut self, event: &Event<'_>) {
        self.events += u64::from(event.phase.is_present());
        match event.phase.bytes() {
            b"X" => self.add_interval(event),
            // Flows draw the correlation ids as arrows.
            b"s" | b"t" | b"f" => {}
            b"i" | b"I" | b"R" => self.add_instant(event),
            b"B" | b"E" => self.add_edge(event),
            b"C" => self.add_counters(event),
            b"M" => self.add_title(event),
            _ => self
                .builder
                .count("Events left out because their phase is missing or not one that PyTorch writes"),
        }
    }

    fn add_interval(&mut self, event: &Event<'_>) {
        let role = event.role();
        match role {
            Role::Echo => return,
            Role::PythonFrame => {
                return self.builder.count("Python stack frames, which do not count as ranges");
            }
            Role::OtherDevice => {
                return self.builder.count("Device events left out because their category is unknown");
            }
            _ => {}
        }
        let Some(record) = self.record(event, role, event.duration.nanoseconds()) else { return };
        match role {
            Role::Kernel | Role::Copy | Role::Memset => {
                let device = event.device.int().unwrap_or_else(|| id(event.pid)) as u32;
                let stream = event.stream.int().unwrap_or_else(|| id(event.tid)) as u32;
                let bytes = event.bytes.int().unwrap_or(0).max(0) as u64;
                self.work.entry(device).or_default().push(DeviceRecord { record, stream, bytes });
            }
            Role::Call => self.lane(event).calls.push(record),
            Role::Overhead => self.lane(event).overhead.push(record),
            _ => self.lane(event).ranges.push(record),
        }
    }

    fn add_instant(&mut self, event: &Event<'_>) {
        let name = event.name.bytes();
        if name == b"[memory]" {
            let (mut on_host, mut device, mut total) = Default::default();
            for (key, value) in event.args.members() {
                match key.bytes() {
                    b"Device Type" => on_host = value.int() == Some(0),
                    b"Device Id" => device = value.int().unwrap_or(0),
                    b"Total Allocated" => total = value,
                    _ => {}
                }
            }
            let name = if on_host {
                "host bytes allocated".to_owned()
            } else {
                format!("GPU {device} bytes allocated")
            };
            self.add_value(event, name, total);
        } else if !name.starts_with(b"Iteration Start: ")
            && name != b"Record Window End"
            && let Some(mark) = self.record(event, Role::Annotation, Some(0))
        {
            self.lane(event).marks.push(mark);
        }
    }

    fn add_edge(&mut self, event: &Event<'_>) {
        let role = if event.role() == Role::Operator { Role::Operator } else { Role::Annotation };
        if let Some(edge) = self.record(event, role, Some(0)) {
            self.lane(event).edges.push((edge, event.phase.bytes() == b"B"));
        }
    }

    fn add_counters(&mut self, event: &Event<'_>) {
        for (series, value) in event.args.members() {
            let name = match series.bytes() {
                b"" | b"value" => event.name.text().into(),
                _ => format!("{} {}", event.name.text(), series.text()),
            };
            self.add_value(event, name, value);
        }
    }

    fn add_value(&mut self, event: &Event<'_>, name: String, value: Raw<'_>) {
        if let Some(value) = value.real()
            && let Some((time, _)) = self.interval(event, Some(0))
        {
            self.counters.entry((id(event.pid), name)).or_default().push((time, value));
        }
    }

    fn add_title(&mut self, event: &Event<'_>) {
        let tid = match event.name.bytes() {
            b"process_name" => None,
            b"thread_name" => Some(id(event.tid)),
            _ => return,
        };
        let title = event.args.get("name").text();
        let wrapped = title.strip_prefix("thread ").and_then(|rest| rest.strip_suffix(')')?.split_once(" ("));
        let title = wrapped.map_or(&*title, |(_, name)| name).trim();
        // A thread that was renamed has two titles. Choosing by text does not depend on their order.
        let known = self.titles.entry((id(event.pid), tid)).or_default();
        if title > known.as_str() {
            *known = title.to_owned();
        }
    }

    #[inline]
    fn record(&mut self, event: &Event<'_>, role: Role, duration: Option<i64>) -> Option<Record> {
        let (start, end) = self.interval(event, duration)?;
        let name = self.name_ids.get(event.name.bytes()).copied().unwrap_or_else(|| {
            self.name_ids.insert(event.name.bytes().into(), self.names.len() as u32);
            self.names.push(event.name.text().into());
            self.names.len() as u32 - 1
        });
        let [operator, correlation] = [event.operator, event.correlation]
            .map(|id| if id.is_present() { id.int().unwrap_or(0) as u32 } else { 0 });
        Some(Record { start, end, name, operator, correlation, role, cut_short: false })
    }

    /// A start of zero passes for now: only the other events tell whether it is a real time.
    #[inline]
    fn interval(&mut self, event: &Event<'_>, duration: Option<i64>) -> Option<(i64, i64)> {
        let (Some(start), Some(duration)) = (event.start.nanoseconds(), duration) else {
            self.builder.count(builder::UNMEASURED);
            return None;
        };
        self.builder.ordered(start, start.saturating_add(duration))
    }

    #[inline]
    fn lane(&mut self, event: &Event<'_>) -> &mut Lane {
        let (pid, tid) = (id(event.pid), id(event.tid));
        let index = *self.lane_ids.entry((pid, tid)).or_insert_with(|| {
            // A process or thread that is known by a word has that for its name.
            for (key, word) in [((pid, None), event.pid), ((pid, Some(tid)), event.tid)] {
                if word.int().is_none() {
                    self.titles.entry(key).or_insert_with(|| word.text().into());
                }
            }
            self.lanes.push(Lane { pid, tid, ..Lane::default() });
            self.lanes.len() - 1
        });
        &mut self.lanes[index]
    }
}

/// A pid or tid, which may be `7`, `"7"`, `"stream 7"` or any word.
#[inline]
fn id(raw: Raw<'_>) -> i64 {
    raw.int().unwrap_or_else(|| {
        let text = raw.text();
        let number = ["stream ", "GPU ", "thread "]
            .iter()
            .find_map(|word| text.strip_prefix(word)?.trim().parse().ok());
        // Above any pid that Linux gives.
        let hashed = || (FastState::default().hash_one(&text) >> 34 | 1 << 30) as i64;
        number.unwrap_or_else(|| if text.is_empty() { 0 } else { hashed() })
    })
}
