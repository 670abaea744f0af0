//! What one input holds of one rank, and the cells that several tables share.

use std::io;

use nvtx_trace::{Capture, Label, Payload, ProcessId, Str, Thread, ThreadId};

use super::file::{Cell, TableFile};
use crate::document::Document;

/// The part of a report that goes into one file of each table.
#[derive(Clone, Copy)]
pub(super) struct Partition<'a> {
    pub document: &'a Document,
    pub capture: &'a Capture,
    /// The input's number.
    pub input: u32,
    pub rank: u32,
}

impl<'a> Partition<'a> {
    /// Writes a row: the input's number, and then these groups of cells.
    pub(super) fn push(self, file: &mut TableFile, groups: &[&[Cell<'_>]]) -> io::Result<()> {
        let cells = groups.iter().flat_map(|cells| cells.iter().copied());
        file.push([number(self.input)].into_iter().chain(cells))
    }

    pub(super) fn has(self, process: ProcessId) -> bool {
        self.rank_of(process) == self.rank
    }

    /// Whether it has the lowest rank among these processes or, if there are none, among all. What
    /// belongs to no one process goes there.
    pub(super) fn is_first_of(self, processes: impl Iterator<Item = ProcessId>) -> bool {
        let of_all = || self.capture.processes.iter().map(|process| process.rank.unwrap_or(self.input)).min();
        let lowest = processes.map(|process| self.rank_of(process)).min().or_else(of_all);
        lowest.is_none_or(|rank| rank == self.rank)
    }

    fn rank_of(self, process: ProcessId) -> u32 {
        self.capture.processes[process].rank.unwrap_or(self.input)
    }

    /// Its threads, each with its `pid` and `tid`.
    pub(super) fn threads(self) -> impl Iterator<Item = (&'a Thread, [Cell<'a>; 2])> {
        let own = self.capture.threads.iter().filter(move |thread| self.has(thread.process));
        own.map(move |thread| {
            (thread, [number(self.capture.processes[thread.process].pid), number(thread.tid)])
        })
    }

    /// `pid`, and `tid` if the thread is known.
    pub(super) fn ids(self, process: ProcessId, thread: Option<ThreadId>) -> [Cell<'a>; 2] {
        let tid = thread.map_or(Cell::Null, |thread| number(self.capture.threads[thread].tid));
        [number(self.capture.processes[process].pid), tid]
    }

    pub(super) fn text(self, text: Str) -> Cell<'a> {
        Cell::Text(&self.capture.strings[text])
    }

    /// `domain`, `file` and `line`.
    pub(super) fn site(self, label: Label) -> [Cell<'a>; 3] {
        [self.text(label.domain), self.text(label.file), unless_zero(label.line)]
    }

    /// `category`, `payload` and `fields`.
    pub(super) fn attached(self, label: Label, payload: Option<Payload>) -> [Cell<'a>; 3] {
        let fields = if let Some(Payload::Fields(json)) = payload { self.text(json) } else { Cell::Null };
        let number = payload.and_then(|payload| payload.number(&self.capture.strings)?.to_f64());
        [self.text(label.category), number.map_or(Cell::Null, Cell::Real), fields]
    }
}

/// Signed, because Spark has no unsigned type.
pub(super) fn number(value: impl Into<u64>) -> Cell<'static> {
    Cell::Integer(value.into() as i64)
}

pub(super) fn unless_zero(value: impl Into<u64>) -> Cell<'static> {
    match value.into() {
        0 => Cell::Null,
        value => number(value),
    }
}
