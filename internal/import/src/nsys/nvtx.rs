//! The table `NVTX_EVENTS`: ranges and marks, mixed with the names of domains, categories and threads.

use std::collections::BTreeMap;

use nvtx_trace::{Error, FastMap, Interval, Label, LabelId, List, Mark, Payload, Range, Str};

use super::export::{Export, GlobalId, Session};
use crate::sqlite::{Database, Value};

/// What a row is, from its `eventType`. Events imported from an `.nvtxt` file have numbers of their own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EventType {
    Mark,
    PushPop,
    StartEnd,
    CategoryName,
    DomainName,
    ThreadName,
}

impl EventType {
    fn of(event_type: u64) -> Option<Self> {
        Some(match event_type {
            34 | 65 => Self::Mark,
            35 | 59 | 66 | 70 => Self::PushPop,
            37 | 60 | 68 | 71 => Self::StartEnd,
            33 | 64 => Self::CategoryName,
            75 => Self::DomainName,
            39 | 72 => Self::ThreadName,
            _ => return None,
        })
    }
}

/// A label as the export gives it. Its domain and category may be named by any row, earlier or later.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Attributes {
    process: u64,
    domain: u64,
    category: u64,
    color: u32,
    name: Str,
}

/// The names of each process's domains and categories.
#[derive(Default)]
struct Names {
    domains: FastMap<(u64, u64), Str>,
    categories: FastMap<(u64, u64, u64), Str>,
}

impl Names {
    fn read(database: &Database<'_>, export: &mut Export) -> Result<Self, Error> {
        let mut names = Self::default();
        let columns = ["eventType", "globalTid", "domainId", "category", "text", "textId"];
        database.scan("NVTX_EVENTS", columns, |[kind, thread, domain, category, text, id]| {
            let (process, domain) = (GlobalId(thread.id()).process_key(), domain.id());
            match EventType::of(kind.id()) {
                Some(EventType::DomainName) => {
                    names.domains.insert((process, domain), message(export, text, id))
                }
                Some(EventType::CategoryName) => {
                    names.categories.insert((process, domain, category.id()), message(export, text, id))
                }
                _ => None,
            };
        })?;
        Ok(names)
    }

    fn label(&self, export: &mut Export, attributes: Attributes) -> LabelId {
        let Attributes { process, domain, category, color, name } = attributes;
        let mut number = |n: u64| if n == 0 { Str::EMPTY } else { export.builder.intern(&n.to_string()) };
        let category =
            self.categories.get(&(process, domain, category)).copied().unwrap_or_else(|| number(category));
        let domain = self.domains.get(&(process, domain)).copied().unwrap_or_else(|| number(domain));
        export.builder.capture.intern_label(Label { domain, name, category, color, ..Label::default() })
    }
}

#[rustfmt::skip]
const COLUMNS: [&str; 17] = [
    "eventType", "start", "end", "globalTid", "domainId", "category", "color", "text", "textId",
    "uint64Value", "uint32Value", "int64Value", "int32Value", "doubleValue", "floatValue", "jsonText", "jsonTextId",
];

pub(super) fn read(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let names = Names::read(database, export)?;
    let mut labels = FastMap::default();
    let mut thread_names = FastMap::default();
    // Ranges that were never closed wait here until the recording's end is known.
    let mut open = BTreeMap::<_, List<Range>>::new();
    database.scan("NVTX_EVENTS", COLUMNS, |row| {
        let [kind, start, end, thread, domain, category, color, text, text_id, values @ ..] = row;
        let Some(kind) = EventType::of(kind.id()) else { return };
        let (thread, name) = (GlobalId(thread.id()), message(export, text, text_id));
        let payload = payload(export, values);
        match kind {
            EventType::CategoryName | EventType::DomainName => {}
            EventType::ThreadName => {
                thread_names.insert(thread, name);
            }
            EventType::Mark | EventType::PushPop | EventType::StartEnd => {
                let (start, end) = if kind == EventType::Mark {
                    (start.int(), None)
                } else {
                    undo_forced_end(export, start.int(), end.int())
                };
                let cut_short = end.is_none();
                let Some(Interval { start, end }) = export.interval(start, end.or(start)) else {
                    return;
                };
                let (domain, category, color) = (domain.id(), category.id(), color.id() as u32);
                let attributes = Attributes { process: thread.process_key(), domain, category, color, name };
                let label = *labels.entry(attributes).or_insert_with(|| names.label(export, attributes));
                let range = Range { start, end, label, payload, task: 0, cut_short };
                match kind {
                    EventType::Mark => {
                        export.thread(thread).events.push_mark(Mark { time: start, label, payload })
                    }
                    _ if cut_short => open.entry((thread, kind)).or_default().push(range),
                    _ => add_range(export, thread, kind, range),
                }
            }
        }
    })?;
    for ((thread, kind), ranges) in open {
        export.builder.open_ranges += ranges.len() as u64;
        for range in &ranges {
            add_range(export, thread, kind, Range { end: export.end(), ..range });
        }
    }
    for (thread, name) in thread_names {
        if export.has_thread(thread) {
            export.thread(thread).name = name;
        }
    }
    Ok(())
}

/// A range's true start and end, or no end if it was never closed. Nsight Systems closes such a
/// range at the session's end, and 2026.1 does so by the wrong clock.
fn undo_forced_end(export: &Export, start: Option<i64>, end: Option<i64>) -> (Option<i64>, Option<i64>) {
    let (Some(Session { duration, system_start }), Some(until)) = (export.session, end) else {
        return (start, end);
    };
    let (stop, system_stop) = (export.origin + duration, system_start + duration);
    if start == end && until > stop && (system_start..system_stop).contains(&until) {
        (Some(until - system_start + export.origin), None)
    } else if until == stop || until == system_stop {
        (start, None)
    } else {
        (start, end)
    }
}

fn add_range(export: &mut Export, thread: GlobalId, kind: EventType, range: Range) {
    let thread = export.thread(thread);
    let list = if kind == EventType::PushPop { &mut thread.ranges } else { &mut thread.spans };
    list.push(range);
}

/// A string that is in the row itself or, if it was registered, in `StringIds`.
fn message(export: &mut Export, text: Value<'_>, id: Value<'_>) -> Str {
    export.string(id).or_else(|| Some(export.builder.intern(&text.text()?))).unwrap_or_default()
}

fn payload(export: &mut Export, values: [Value<'_>; 8]) -> Option<Payload> {
    let [u64, u32, i64, i32, f64, f32, json, json_id] = values;
    if let Some(bits) = u64.int().or(u32.int()) {
        Some(Payload::Unsigned(bits as u64))
    } else if let Some(number) = i64.int().or(i32.int()) {
        Some(Payload::Signed(number))
    } else if let Some(number) = f64.real().or(f32.real()) {
        Some(Payload::Float(number))
    } else {
        Some(message(export, json, json_id)).filter(|fields| *fields != Str::EMPTY).map(Payload::Fields)
    }
}
