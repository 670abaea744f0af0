//! Writes the compact layout.

use std::io::{self, Write};

use super::*;
use crate::wire::Put;
use crate::{Capture, Payload, Range};

/// A block ends with the first row that takes it past this.
const BLOCK_BYTES: usize = 1 << 16;

/// A block's rows, and the last time and correlation id in it, from which the next ones count.
#[derive(Default)]
struct Block {
    out: Vec<u8>,
    time: u64,
    correlation: u64,
}

impl Block {
    #[inline]
    fn instant(&mut self, time: u64) {
        self.out.delta(&mut self.time, time);
    }

    #[inline]
    fn interval(&mut self, start: u64, end: u64) {
        self.instant(start);
        self.out.uint(end.saturating_sub(start));
    }

    fn correlation(&mut self, correlation: u32) {
        self.out.delta(&mut self.correlation, correlation.into());
    }

    fn uints<const N: usize>(&mut self, values: [u32; N]) {
        values.into_iter().for_each(|value| self.out.uint(value));
    }

    fn payload(&mut self, payload: Option<Payload>) {
        let (kind, bits) = match payload {
            None => return self.out.push(0),
            Some(Payload::Unsigned(value)) => (1, value),
            Some(Payload::Signed(value)) => (2, value as u64),
            Some(Payload::Float(value)) => (3, value.to_bits()),
            Some(Payload::Fields(json)) => (4, json.0.into()),
        };
        self.out.push(kind);
        self.out.uint(bits);
    }

    #[inline]
    fn range(&mut self, range: Range) {
        let more = range.payload.is_some() || range.task != 0 || range.cut_short;
        self.interval(range.start, range.end);
        self.out.uint(u64::from(range.label) << 1 | u64::from(more));
        if more {
            self.payload(range.payload);
            self.out.uint(range.task);
            self.out.uint(range.cut_short);
        }
    }
}

struct Tables<W>(W);

impl<W: Write> Tables<W> {
    fn block(&mut self, kind: u32, owner: usize, rows: &[u8]) -> io::Result<()> {
        let header = [kind, owner as u32, rows.len() as u32].map(u32::to_le_bytes);
        self.0.write_all(header.as_flattened())?;
        self.0.write_all(rows)
    }

    fn table<T>(
        &mut self,
        (kind, owner): (u32, usize),
        rows: impl IntoIterator<Item = T>,
        mut put: impl FnMut(&mut Block, T),
    ) -> io::Result<()> {
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let mut block = Block::default();
            while block.out.len() < BLOCK_BYTES
                && let Some(row) = rows.next()
            {
                put(&mut block, row);
            }
            self.block(kind, owner, &block.out)?;
        }
        Ok(())
    }
}

pub(crate) fn write(capture: &Capture, output: impl Write) -> io::Result<()> {
    let mut tables = Tables(io::BufWriter::with_capacity(1 << 18, output));
    definitions(capture, &mut tables)?;
    events(capture, &mut tables)?;
    tables.block(END, 0, &[])?;
    tables.0.flush()
}

fn definitions(capture: &Capture, tables: &mut Tables<impl Write>) -> io::Result<()> {
    tables.table((ORIGIN, 0), [capture], |row, capture| {
        row.out.uint(capture.start_unix_ns);
        row.out.uint(capture.start_monotonic_ns);
    })?;
    tables.table((WARNINGS, 0), &capture.warnings, |row, text| row.out.bytes(text.as_bytes()))?;
    tables.table((WINDOWS, 0), &capture.windows, |row, &(start, end)| row.interval(start, end))?;
    tables.table((STRINGS, 0), capture.strings.iter().skip(1), |row, text| row.out.bytes(text.as_bytes()))?;
    tables.table((LABELS, 0), capture.labels.as_slice(), |row, label| {
        row.uints([label.domain.0, label.name.0, label.file.0, label.line, label.category.0, label.color]);
    })?;
    tables.table((PROCESSES, 0), &capture.processes, |row, process| {
        row.uints([process.pid, process.name.0, process.host.0]);
        row.out.uint(process.rank.map_or(0, |rank| u64::from(rank) + 1));
        row.out.uint(process.debug_build);
    })?;
    tables.table((THREADS, 0), &capture.threads, |row, thread| {
        row.out.uint(thread.process);
        row.out.uint(thread.tid);
        row.out.uint(thread.name.0);
    })?;
    tables.table((DEVICES, 0), &capture.devices, |row, device| {
        row.uints([device.id, device.uuid.0, device.host.0, device.name.0]);
    })?;
    tables.table((COUNTERS, 0), &capture.counters, |row, counter| {
        row.uints([counter.process, counter.label])
    })?;
    tables.table((RESOURCES, 0), &capture.resources, |row, resource| {
        row.uints([resource.process, resource.kind as u32]);
        row.out.uint(resource.id);
        row.out.uint(resource.name.0);
    })?;
    tables.table((STACKS, 0), capture.stacks.as_slice(), |row, frames| {
        row.out.uint(frames.len() as u64);
        frames.iter().for_each(|frame| row.uints([frame.function.0, frame.file.0, frame.line]));
    })
}

fn events(capture: &Capture, tables: &mut Tables<impl Write>) -> io::Result<()> {
    for (owner, thread) in capture.threads.iter().enumerate() {
        tables.table((RANGES, owner), thread.ranges.iter(), Block::range)?;
        tables.table((SPANS, owner), thread.spans.iter(), Block::range)?;
        tables.table((MARKS, owner), &thread.marks, |row, mark| {
            row.instant(mark.time);
            row.out.uint(mark.label);
            row.payload(mark.payload);
        })?;
        for (kind, calls) in [(CALLS, &thread.calls), (OVERHEAD, &thread.overhead)] {
            tables.table((kind, owner), calls, |row, call| {
                row.interval(call.start, call.end);
                row.out.uint(call.name.0);
                row.correlation(call.correlation);
            })?;
        }
        tables.table((SAMPLES, owner), &thread.samples, |row, sample| {
            row.interval(sample.time, sample.time + sample.ns);
            row.uints([sample.stack, sample.blocked.into()]);
        })?;
    }
    for (owner, device) in capture.devices.iter().enumerate() {
        tables.table((WORK, owner), &device.work, |row, work| {
            row.interval(work.start, work.end);
            row.uints([work.kind.code(), work.name.0]);
            row.out.uint(work.bytes);
            row.uints([work.process, work.stream]);
            row.correlation(work.correlation);
        })?;
    }
    for (owner, counter) in capture.counters.iter().enumerate() {
        tables.table((VALUES, owner), &counter.values, |row, &(time, value)| {
            row.instant(time);
            // Reversed, the zero bits at the end of a whole number take no room.
            row.out.uint(value.to_bits().reverse_bits());
        })?;
    }
    Ok(())
}
