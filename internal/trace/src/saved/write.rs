//! Writes the compact layout. A list's blocks go into the file as they are.

use std::io::{self, BufWriter, Write};

use nvtx_journal::wire::Put;

use super::kinds::*;
use crate::list::{List, Row};
use crate::model::{Capture, Events, Owner};

/// A block of definitions ends with the first row that takes it past this.
const BLOCK_BYTES: usize = 1 << 16;

pub(crate) fn write(capture: &Capture, output: impl Write) -> io::Result<()> {
    let mut file = Blocks(BufWriter::with_capacity(1 << 18, output));
    definitions(capture, &mut file)?;
    for (owner, thread) in capture.threads.iter().enumerate() {
        file.list(RANGES, owner, &thread.ranges)?;
        file.list(SPANS, owner, &thread.spans)?;
        file.list(CALLS, owner, &thread.calls)?;
        file.events(THREAD_EVENTS, owner, &thread.events)?;
    }
    for (owner, device) in capture.devices.iter().enumerate() {
        file.list(WORK, owner, &device.work)?;
    }
    for (owner, track) in capture.tracks.iter().enumerate() {
        file.events(TRACK_EVENTS, owner, &track.events)?;
    }
    file.block(END, 0, &[], &[])?;
    file.0.flush()
}

fn definitions(capture: &Capture, file: &mut Blocks<impl Write>) -> io::Result<()> {
    file.definitions(ORIGIN, [capture], |row, capture| {
        put(row, [capture.start_unix_ns, capture.start_monotonic_ns, capture.recorder as u64]);
    })?;
    file.definitions(COSTS, &capture.costs, |row, (name, cost)| {
        row.bytes(name.as_bytes());
        put(row, [cost.bare_ns, cost.recorded_ns, cost.inside_ns].map(|ns| ns.to_bits().reverse_bits()));
    })?;
    file.definitions(WARNINGS, &capture.warnings, |row, warning| warning.write(row))?;
    file.definitions(WINDOWS, &capture.windows, |row, window| put(row, [window.start, window.ns()]))?;
    file.definitions(STRINGS, capture.strings.iter().skip(1), |row, text| row.extend(text.as_bytes()))?;
    file.definitions(LABELS, capture.labels.as_slice(), |row, label| {
        put(row, [label.domain.0, label.name.0, label.file.0, label.line, label.category.0, label.color]);
    })?;
    file.definitions(PROCESSES, &capture.processes, |row, process| {
        put(row, [process.pid, process.name.0, process.host.0]);
        put(row, [process.rank.map_or(0, |rank| u64::from(rank) + 1), process.debug_build.into()]);
    })?;
    file.definitions(THREADS, &capture.threads, |row, thread| {
        put(row, [thread.process.0.into(), thread.tid, thread.name.0.into()]);
    })?;
    file.definitions(DEVICES, &capture.devices, |row, device| {
        put(row, [device.ordinal, device.uuid.0, device.host.0, device.name.0, device.multiprocessors]);
    })?;
    file.definitions(TRACKS, &capture.tracks, |row, track| {
        let (sort, id) = match track.owner {
            Owner::Process => (0, 0),
            Owner::Device(ordinal) => (1, ordinal),
            Owner::Counter(label) => (2, label.0),
        };
        put(row, [track.process.0, sort, id]);
    })?;
    file.definitions(RESOURCES, &capture.resources, |row, resource| {
        put(row, [resource.process.0.into(), resource.kind as u64, resource.id, resource.name.0.into()]);
    })?;
    file.definitions(STACKS, capture.stacks.as_slice(), |row, frames| {
        row.uint(frames.len() as u64);
        frames.iter().for_each(|frame| put(row, [frame.function.0, frame.file.0, frame.line]));
    })
}

fn put<T: Into<u64>>(row: &mut Vec<u8>, numbers: impl IntoIterator<Item = T>) {
    numbers.into_iter().for_each(|number| row.uint(number));
}

/// A file that blocks are appended to.
struct Blocks<W>(W);

impl<W: Write> Blocks<W> {
    fn block(&mut self, kind: u32, owner: usize, prefix: &[u8], rows: &[u8]) -> io::Result<()> {
        let header = [kind, owner as u32, (prefix.len() + rows.len()) as u32].map(u32::to_le_bytes);
        [header.as_flattened(), prefix, rows].into_iter().try_for_each(|bytes| self.0.write_all(bytes))
    }

    fn list<T: Row>(&mut self, kind: u32, owner: usize, list: &List<T>) -> io::Result<()> {
        list.write_blocks(|rows, _| self.block(kind, owner, &[], rows))
    }

    fn events(&mut self, kind: u32, owner: usize, events: &Events) -> io::Result<()> {
        events.lists().try_for_each(|(event_kind, list)| {
            list.write_blocks(|rows, count| {
                let mut prefix = Vec::new();
                put(&mut prefix, [event_kind.code().into(), count as u64]);
                self.block(kind, owner, &prefix, rows)
            })
        })
    }

    /// Writes each item as a row that starts with its length.
    fn definitions<T>(
        &mut self,
        kind: u32,
        items: impl IntoIterator<Item = T>,
        write_row: impl Fn(&mut Vec<u8>, T),
    ) -> io::Result<()> {
        let (mut items, mut row) = (items.into_iter().peekable(), Vec::new());
        while items.peek().is_some() {
            let mut rows = Vec::new();
            while rows.len() < BLOCK_BYTES
                && let Some(item) = items.next()
            {
                row.clear();
                write_row(&mut row, item);
                rows.bytes(&row);
            }
            self.block(kind, 0, &[], &rows)?;
        }
        Ok(())
    }
}
