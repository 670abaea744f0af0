//! The state that the readers of an export's tables share: its strings, its threads and its clock.

use nvtx_trace::{FastMap, Interval, LATEST, ProcessId, Str, Thread, ThreadId};

use crate::builder::{self, Builder};
use crate::sqlite::Value;

/// An export in the course of being read.
#[derive(Default)]
pub(super) struct Export {
    pub(super) builder: Builder,
    /// `StringIds`. It also holds the environment and the whole machine's thread names, so a string
    /// enters the capture only once an event uses it.
    texts: FastMap<u64, Text>,
    /// The threads that have events. The export also names those that have none.
    threads: FastMap<GlobalId, ThreadId>,
    /// The timestamp of the session's start: 0, unless the export's times were shifted.
    pub(super) origin: i64,
    pub(super) session: Option<Session>,
    /// The latest instant seen.
    pub(super) last: u64,
}

struct Text {
    text: Box<str>,
    interned: Option<Str>,
}

/// How long the session lasted, and when it started by the system's clock.
#[derive(Clone, Copy)]
pub(super) struct Session {
    pub(super) duration: i64,
    pub(super) system_start: i64,
}

impl Export {
    /// Takes in a row of `StringIds`.
    pub(super) fn add_text(&mut self, id: Value<'_>, text: Value<'_>) {
        self.texts.insert(id.id(), Text { text: text.text().unwrap_or_default().into(), interned: None });
    }

    /// The string that a cell refers to by id.
    pub(super) fn text(&self, id: Value<'_>) -> Option<&str> {
        Some(&self.texts.get(&(id.int()? as u64))?.text)
    }

    /// As [`text`](Self::text), added to the capture.
    pub(super) fn string(&mut self, id: Value<'_>) -> Option<Str> {
        let Text { text, interned } = self.texts.get_mut(&(id.int()? as u64))?;
        Some(*interned.get_or_insert_with(|| self.builder.intern(text)))
    }

    pub(super) fn process(&mut self, id: GlobalId) -> ProcessId {
        self.builder.process(id.process_key(), id.pid())
    }

    pub(super) fn thread(&mut self, id: GlobalId) -> &mut Thread {
        let thread = self.threads.get(&id).copied().unwrap_or_else(|| {
            let process = self.process(id);
            let thread = self.builder.add_thread(Thread { process, tid: id.tid(), ..Thread::default() });
            self.threads.insert(id, thread);
            thread
        });
        &mut self.builder.capture.threads[thread]
    }

    /// Whether a thread has any events so far.
    pub(super) fn has_thread(&self, id: GlobalId) -> bool {
        self.threads.contains_key(&id)
    }

    /// The instant at which the recording ended.
    pub(super) fn end(&self) -> u64 {
        self.session.map_or(0, |session| session.duration as u64).max(self.last)
    }

    /// An event's times from the session's start, or `None` if it has to be left out.
    pub(super) fn interval(&mut self, start: Option<i64>, end: Option<i64>) -> Option<Interval> {
        let [Some(start), Some(end)] =
            [start, end].map(|time| time.filter(|time| *time != self.origin && *time != 0))
        else {
            self.builder.count(builder::UNMEASURED);
            return None;
        };
        if !self.builder.check_times(start, end) {
            return None;
        }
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
        Some(Interval::new(start.max(0) as u64, end as u64))
    }
}

/// A `globalTid` or `globalPid`: 16 bits for the machine, 24 for the process and 24 for the thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GlobalId(pub(super) u64);

impl GlobalId {
    pub(super) fn process_key(self) -> u64 {
        self.0 >> 24
    }

    pub(super) fn pid(self) -> u32 {
        (self.0 >> 24) as u32 & 0xff_ffff
    }

    pub(super) fn tid(self) -> u64 {
        self.0 & 0xff_ffff
    }
}
