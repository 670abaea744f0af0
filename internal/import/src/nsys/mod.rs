//! Nsight Systems SQLite exports, from 2023 on.

mod convert;
mod counters;
mod cuda;
mod machine;
mod nvtx;

use std::path::Path;

use nvtx_trace::{Capture, FastMap, LATEST, Str, Thread};

pub(super) use self::convert::{read_copy, read_report};
use super::Progress;
use super::builder::{self, Builder};
use super::sqlite::{Database, Value};
use crate::{Error, ErrorKind};

/// An export has at least one of these, however few tables were asked for.
const TELLING_TABLES: &[&str] = &[
    "StringIds",
    "META_DATA_EXPORT",
    "EXPORT_META_DATA",
    "NVTX_EVENTS",
    "CUPTI_ACTIVITY_KIND_RUNTIME",
    "CUPTI_ACTIVITY_KIND_KERNEL",
    "CUPTI_ACTIVITY_KIND_MEMCPY",
    "CUPTI_ACTIVITY_KIND_MEMSET",
];

pub(super) fn read(path: &Path, progress: Progress<'_>) -> Result<Capture, Error> {
    let database = Database::open(path, progress)?;
    check_kind(&database)?;
    let mut export = Export::default();
    database.scan("StringIds", ["id", "value"], |[id, text]| {
        export.texts.insert(id.id(), Text { text: text.text().unwrap_or_default().into(), interned: None });
    })?;
    machine::read_clock(&database, &mut export)?;
    cuda::read_calls(&database, &mut export)?;
    cuda::read_work(&database, &mut export)?;
    nvtx::read(&database, &mut export)?;
    counters::read(&database, &mut export)?;
    cuda::read_overhead(&database, &mut export)?;
    machine::read_names(&database, &mut export)?;
    machine::read_resources(&database, &mut export)?;
    machine::read_diagnostics(&database, &mut export)?;
    Ok(export.builder.finish())
}

fn check_kind(database: &Database<'_>) -> Result<(), Error> {
    if database.has("StringTable") && !database.has("StringIds") {
        let message = "this SQLite file is from nvprof, not Nsight Systems; convert it with `nsys import`";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if TELLING_TABLES.iter().any(|table| database.has(table)) {
        return Ok(());
    }
    let holds = match database.table_names().collect::<Vec<_>>()[..] {
        [] => "no tables".to_owned(),
        [one] => format!("the table {one}"),
        [first, ref rest @ ..] => format!("the table {first} and {} more", rest.len()),
    };
    let message = format!(
        "this SQLite file is not a Nsight Systems export (it has {holds}); \
         make one with `nsys export --type sqlite`"
    );
    Err(Error::new(ErrorKind::Unrecognized, message))
}

/// An export in the course of being read.
#[derive(Default)]
struct Export {
    builder: Builder,
    /// `StringIds`. It also holds the environment and the whole machine's thread names, so a string
    /// enters the capture only once an event uses it.
    texts: FastMap<u64, Text>,
    /// The index of each thread that has events. The export also names those that have none.
    threads: FastMap<GlobalId, usize>,
    /// The timestamp of the session's start: 0, unless the export's times were shifted.
    origin: i64,
    session: Option<machine::Session>,
    /// The latest instant seen.
    last: u64,
}

struct Text {
    text: Box<str>,
    interned: Option<Str>,
}

impl Export {
    /// The string that a cell refers to by id.
    fn text(&self, id: Value<'_>) -> Option<&str> {
        Some(&self.texts.get(&(id.int()? as u64))?.text)
    }

    /// As [`text`](Self::text), added to the capture.
    fn string(&mut self, id: Value<'_>) -> Option<Str> {
        let Text { text, interned } = self.texts.get_mut(&(id.int()? as u64))?;
        Some(*interned.get_or_insert_with(|| self.builder.intern(text)))
    }

    fn process(&mut self, id: GlobalId) -> u32 {
        self.builder.process(id.process_key(), id.pid())
    }

    fn thread(&mut self, id: GlobalId) -> &mut Thread {
        let index = self.threads.get(&id).copied().unwrap_or_else(|| {
            let (process, index) = (self.process(id), self.threads.len());
            self.builder.new_thread(process, id.tid());
            self.threads.insert(id, index);
            index
        });
        &mut self.builder.capture.threads[index]
    }

    /// An event's times from the session's start, or `None` if it has to be left out.
    fn interval(&mut self, start: Option<i64>, end: Option<i64>) -> Option<(u64, u64)> {
        let [Some(start), Some(end)] =
            [start, end].map(|time| time.filter(|time| *time != self.origin && *time != 0))
        else {
            self.builder.count(builder::UNMEASURED);
            return None;
        };
        let (start, end) = self.builder.ordered(start, end)?;
        let (start, end) = (start - self.origin, end - self.origin);
        if end < 0 {
            self.builder.count("Events left out because they were over before the session started");
            return None;
        }
        if end >= LATEST as i64 {
            self.builder.count(builder::OUT_OF_RANGE);
            return None;
        }
        if start < 0 {
            self.builder.count("Events that began before the session, and are counted from its start");
        }
        self.last = self.last.max(end as u64);
        Some((start.max(0) as u64, end as u64))
    }
}

/// A `globalTid` or `globalPid`: 16 bits for the machine, 24 for the process and 24 for the thread.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GlobalId(u64);

impl GlobalId {
    fn process_key(self) -> u64 {
        self.0 >> 24
    }

    fn pid(self) -> u32 {
        (self.0 >> 24) as u32 & 0xff_ffff
    }

    fn tid(self) -> u64 {
        self.0 & 0xff_ffff
    }
}
