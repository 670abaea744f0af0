//! The table `NVTX_EVENTS`: ranges and marks, mixed with the names of domains, categories and threads.

use nvtx_trace::{FastMap, Label, Mark, Payload, Range, Str};

use super::{Export, GlobalId};
use crate::Error;
use crate::import::builder::STILL_OPEN;
use crate::import::sqlite::{Database, Value};

/// What a row is, from its `eventType`. Events imported from an `.nvtxt` file have numbers of their own.
#[derive(Clone, Copy, PartialEq)]
enum Row {
    Mark,
    PushPop,
    StartEnd,
    CategoryName,
    DomainName,
    ThreadName,
}

impl Row {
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
struct Look {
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
            match Row::of(kind.id()) {
                Some(Row::DomainName) => names.domains.insert((process, domain), message(export, text, id)),
                Some(Row::CategoryName) => {
                    names.categories.insert((process, domain, category.id()), message(export, text, id))
                }
                _ => None,
            };
        })?;
        Ok(names)
    }

    fn label(&self, export: &mut Export, look: Look) -> u32 {
        let Look { process, domain, category, color, name } = look;
        let mut number = |n: u64| if n == 0 { Str::EMPTY } else { export.builder.intern(&n.to_string()) };
        let category =
            self.categories.get(&(process, domain, category)).copied().unwrap_or_else(|| number(category));
        let domain = self.domains.get(&(process, domain)).copied().unwrap_or_else(|| number(domain));
        export.builder.capture.labels.intern(Label { domain, name, category, color, ..Label::default() })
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
    let mut thread_names = Vec::new();
    let mut open = Vec::new();
    database.scan("NVTX_EVENTS", COLUMNS, |row| {
        let [kind, start, end, thread, domain, category, color, text, text_id, values @ ..] = row;
        let Some(kind) = Row::of(kind.id()) else { return };
        let (thread, name) = (GlobalId(thread.id()), message(export, text, text_id));
        let payload = payload(export, values);
        match kind {
            Row::CategoryName | Row::DomainName => {}
            Row::ThreadName => thread_names.push((thread, name)),
            Row::Mark | Row::PushPop | Row::StartEnd => {
                let (start, end) = if kind == Row::Mark {
                    (start.int(), None)
                } else {
                    export.reopen(start.int(), end.int())
                };
                let cut_short = end.is_none();
                let Some((start, end)) = export.interval(start, end.or(start)) else {
                    return;
                };
                let (domain, category, color) = (domain.id(), category.id(), color.id() as u32);
                let look = Look { process: thread.process_key(), domain, category, color, name };
                let label = *labels.entry(look).or_insert_with(|| names.label(export, look));
                let range = Range { start, end, label, payload, task: 0, cut_short };
                match kind {
                    Row::Mark => export.thread(thread).marks.push(Mark { time: start, label, payload }),
                    _ if cut_short => open.push((thread, kind, range)),
                    _ => add_range(export, thread, kind, range),
                }
            }
        }
    })?;
    for (thread, kind, range) in open {
        export.builder.count(STILL_OPEN);
        add_range(export, thread, kind, Range { end: export.end(), ..range });
    }
    for (thread, name) in thread_names {
        if export.threads.contains_key(&thread) {
            export.thread(thread).name = name;
        }
    }
    Ok(())
}

fn add_range(export: &mut Export, thread: GlobalId, kind: Row, range: Range) {
    let thread = export.thread(thread);
    if kind == Row::PushPop { &mut thread.ranges } else { &mut thread.spans }.push(range);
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
