//! Reads the compact layout.

use std::io::{self, Read};

use nvtx_journal::wire::{Take, fill};
use nvtx_journal::{EventKind, ResourceKind};

use super::kinds::*;
use super::validate::Bounds;
use super::version1;
use crate::ids::{Id, LabelId, ProcessId, Str};
use crate::interval::{Interval, LATEST};
use crate::model::{
    Capture, Cost, Device, Events, Frame, Label, Owner, Process, Recorder, Resource, Thread, Track,
};
use crate::warning::Warning;

const BLOCK_HEADER: usize = 12;

/// Reads from just after the preamble, as far as the file is whole.
pub(crate) fn read(mut input: impl Read, version: u32) -> io::Result<Capture> {
    let (mut reader, mut buffer) = (Reader { capture: Capture::default(), version, unknown: 0 }, Vec::new());
    let fault = loop {
        if !fill(&mut input, &mut buffer, BLOCK_HEADER)? {
            break Some(Warning::Truncated);
        }
        let [kind, owner, len] = [0, 1, 2].map(|index| u32::from_le_bytes(buffer.as_chunks().0[index]));
        if kind == END {
            // A run of zeros reads as the end too, but more follows it.
            let is_end = len == 0 && !fill(&mut input, &mut buffer, 1)?;
            break (!is_end).then_some(Warning::DamagedFromHereOn);
        }
        let is_whole = fill(&mut input, &mut buffer, len as usize)?;
        let is_sound = reader.block(kind, owner as usize, &buffer).is_some();
        if !is_whole {
            break Some(Warning::Truncated);
        } else if !is_sound {
            break Some(Warning::DamagedFromHereOn);
        }
    };
    let Reader { mut capture, unknown, .. } = reader;
    let unknown = (unknown > 0).then_some(Warning::UnknownRecords { count: unknown });
    unknown.into_iter().chain(fault).for_each(|warning| capture.warn(warning));
    Ok(capture)
}

struct Reader {
    capture: Capture,
    version: u32,
    /// How many records were skipped because a later release added their kind.
    unknown: u64,
}

impl Reader {
    /// Adds a block's rows, as far as they make sense. Returns `None` if that is not to its end.
    fn block(&mut self, kind: u32, owner: usize, bytes: &[u8]) -> Option<()> {
        let (bounds, capture) = (Bounds::of(&self.capture), &mut self.capture);
        match (kind, self.version) {
            (ORIGIN..=STACKS, _) | (COSTS, 2..) => self.definitions(kind, bytes),
            (RANGES, _) => capture.threads.get_mut(owner)?.ranges.read_block(bytes, |row| bounds.range(row)),
            (SPANS, _) => capture.threads.get_mut(owner)?.spans.read_block(bytes, |row| bounds.range(row)),
            (CALLS, _) => capture.threads.get_mut(owner)?.calls.read_block(bytes, |row| bounds.call(row)),
            (WORK, _) => capture.devices.get_mut(owner)?.work.read_block(bytes, |row| bounds.work(row)),
            (_, 1) => version1::read_events(capture, kind, owner, bytes),
            (THREAD_EVENTS, _) => {
                events(&mut capture.threads.get_mut(owner)?.events, bytes, bounds, &mut self.unknown)
            }
            (TRACK_EVENTS, _) => {
                events(&mut capture.tracks.get_mut(owner)?.events, bytes, bounds, &mut self.unknown)
            }
            _ => {
                self.unknown = self.unknown.saturating_add(1);
                Some(())
            }
        }
    }

    fn definitions(&mut self, kind: u32, bytes: &[u8]) -> Option<()> {
        let (mut input, mut window_start) = (Take(bytes), 0);
        while !input.is_empty() {
            // A string's own length is its row's.
            if self.version == 1 || kind == STRINGS {
                self.definition(kind, &mut input, &mut window_start)?;
            } else {
                self.definition(kind, &mut Take(input.bytes()?), &mut window_start)?;
            }
        }
        Some(())
    }

    fn definition(&mut self, kind: u32, row: &mut Take<'_>, window_start: &mut u64) -> Option<()> {
        let (bounds, capture) = (Bounds::of(&self.capture), &mut self.capture);
        let text = |row: &mut Take<'_>| row.index(bounds.strings).map(Str);
        let process = |row: &mut Take<'_>| row.index(bounds.processes).map(ProcessId);
        let counter = |row: &mut Take<'_>| row.index(bounds.labels).map(LabelId).map(Owner::Counter);
        // A field that a row may lack. In format 1, what follows a row's last field is the next row.
        let has_lengths = self.version > 1;
        let optional = |row: &mut Take<'_>| if has_lengths { row.uint_or_zero() } else { Some(0) };
        match kind {
            ORIGIN => {
                (capture.start_unix_ns, capture.start_monotonic_ns) = (row.uint()?, row.uint()?);
                capture.recorder = Recorder::from_code(optional(row)?);
            }
            COSTS => {
                let name = row.string()?;
                let mut ns = || row.uint().map(|bits| f64::from_bits(bits.reverse_bits()));
                let cost = Cost { bare_ns: ns()?, recorded_ns: ns()?, inside_ns: ns()? };
                capture.costs.insert(name, cost.is_sound().then_some(cost)?);
            }
            WARNINGS if self.version == 1 => capture.warn(version1::warning(row.string()?)),
            WARNINGS => match Warning::read(row) {
                Some(warning) => capture.warn(warning),
                None => self.unknown = self.unknown.saturating_add(1),
            },
            WINDOWS => {
                let start = if self.version == 1 { row.delta(window_start)? } else { row.uint()? };
                let window = Interval::new(start, start.checked_add(row.uint()?)?);
                let is_sound =
                    window.end <= LATEST && capture.windows.last().is_none_or(|last| last.end <= start);
                capture.windows.push(is_sound.then_some(window)?);
            }
            // A repeated string, label or stack would shift the ids of all later ones.
            STRINGS => {
                let id = capture.strings_mut().intern(str::from_utf8(row.bytes()?).ok()?);
                (id.index() == bounds.strings).then_some(())?;
            }
            LABELS => {
                let id = capture.intern_label(Label {
                    domain: text(row)?,
                    name: text(row)?,
                    file: text(row)?,
                    line: row.u32()?,
                    category: text(row)?,
                    color: row.u32()?,
                });
                (id.index() == bounds.labels).then_some(())?;
            }
            STACKS => {
                let frames = (0..row.uint()?)
                    .map(|_| Some(Frame { function: text(row)?, file: text(row)?, line: row.u32()? }));
                let id = capture.stacks.intern(frames.collect::<Option<_>>()?);
                (id.index() == bounds.stacks).then_some(())?;
            }
            PROCESSES => capture.processes.push(Process {
                pid: row.u32()?,
                name: text(row)?,
                host: text(row)?,
                rank: row.uint()?.checked_sub(1).map(|rank| rank as u32),
                debug_build: row.index(2)? == 1,
            }),
            THREADS => {
                capture.threads.push(Thread {
                    process: process(row)?,
                    tid: row.uint()?,
                    name: text(row)?,
                    ..Thread::default()
                });
            }
            DEVICES => capture.devices.push(Device {
                ordinal: row.u32()?,
                uuid: text(row)?,
                host: text(row)?,
                name: text(row)?,
                multiprocessors: optional(row)?.try_into().ok()?,
                ..Device::default()
            }),
            TRACKS => {
                let process = process(row)?;
                // In format 1 every track was a counter. An owner that a later release added is in the process too.
                let owner = match if self.version == 1 { 2 } else { row.uint()? } {
                    1 => Owner::Device(row.u32()?),
                    2 => counter(row)?,
                    _ => Owner::Process,
                };
                capture.tracks.push(Track { process, owner, ..Track::default() });
            }
            RESOURCES => {
                let (process, kind, id, name) = (process(row)?, row.u32()?, row.uint()?, text(row)?);
                match ResourceKind::from_code(kind) {
                    Some(kind) => capture.resources.push(Resource { process, kind, id, name }),
                    None => self.unknown = self.unknown.saturating_add(1),
                }
            }
            _ => return None,
        }
        Some(())
    }
}

/// Adds a block of general rows or, if their kind is unknown, adds their count to `unknown`.
fn events(events: &mut Events, bytes: &[u8], bounds: Bounds, unknown: &mut u64) -> Option<()> {
    let mut input = Take(bytes);
    match (EventKind::from_code(input.u32()?), input.uint()?) {
        (Some(kind), _) => events.of_mut(kind).read_block(input.0, |row| bounds.event(row)),
        (None, count) => {
            *unknown = unknown.saturating_add(count);
            Some(())
        }
    }
}
