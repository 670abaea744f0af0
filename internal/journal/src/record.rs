//! A stream's records, and how they are written. `replay` reads them.
//!
//! Each starts with a number whose low three bits are an [`Op`], and whose other bits are a site. With
//! the low bits [`OTHER`], the other bits are one of the kinds below.

use std::hash::BuildHasher;

use crate::ClockReading;
use crate::wire::Put;
use crate::{FastState, ResourceKind, WorkKind};

/// What an event does. Its site counts from 0 in the order of the stream's [`Record::Site`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Opens a range on the thread.
    Push = 0,
    /// Closes the thread's innermost range in the site's domain.
    Pop = 1,
    /// An instant.
    Mark = 2,
}

/// Added to an [`Op`] when [`Details`] follow.
pub(super) const DETAILED: u64 = 4;
pub(super) const OTHER: u64 = 3;

pub(super) const PROCESS: u64 = 0;
pub(super) const THREAD: u64 = 1;
pub(super) const SITE: u64 = 2;
pub(super) const START: u64 = 3;
pub(super) const END: u64 = 4;
pub(super) const COUNTER: u64 = 5;
pub(super) const NAME: u64 = 6;
pub(super) const CALL: u64 = 7;
pub(super) const OVERHEAD: u64 = 8;
pub(super) const WORK: u64 = 9;
pub(super) const DEVICE: u64 = 10;
pub(super) const WARNING: u64 = 11;
pub(super) const WINDOW: u64 = 12;
pub(super) const PROGRESS: u64 = 13;

/// How many recent texts a stream can repeat by number.
pub(super) const TEXT_SLOTS: usize = 256;
/// A longer text is cut, and ends in an ellipsis.
const LONGEST_TEXT: usize = 1 << 20;
/// A longer text is written out each time, which bounds the encoder's memory.
const LONGEST_REMEMBERED: usize = 8192;

/// The most bytes that [`Encoder::plain_event`] writes.
pub const PLAIN_EVENT_BYTES: usize = 16;

/// A payload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A count or a size.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A real number.
    Float(f64),
    /// A JSON object.
    Fields(&'a [u8]),
}

/// What one event adds to its site. 0 means none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Details<'a> {
    /// Replaces the site's name.
    pub message: Option<&'a [u8]>,
    /// Replaces the site's category.
    pub category: u32,
    /// Replaces the site's colour.
    pub color: u32,
    /// See `Range::task` in the event model.
    pub task: u64,
    /// The payload.
    pub value: Option<Value<'a>>,
}

/// What a [`Record::Name`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    /// The thread with that operating-system id.
    Thread,
    /// The category of that number, in a domain.
    Category,
    /// Anything else.
    Resource(ResourceKind),
}

/// One entry in a stream. Times are in ticks, and text is meant to be UTF-8.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are those of the model")]
pub enum Record<'a> {
    /// Describes the stream's process. `parent` is the number of the one that it forked from, or 0.
    Process { pid: u32, parent: u32, rank: Option<u32>, name: &'a [u8], host: &'a [u8] },
    /// Describes the stream's thread. It comes first.
    Thread { tid: u64, name: &'a [u8] },
    /// Defines the stream's next site.
    Site {
        domain: &'a [u8],
        name: &'a [u8],
        file: &'a [u8],
        line: u32,
        category: u32,
        color: u32,
        debug_build: bool,
    },
    /// A push, a pop or a mark.
    Event { op: Op, site: u32, time: u64, details: Details<'a> },
    /// Opens a range that any stream of the process may end.
    Start { id: u64, site: u32, time: u64, details: Details<'a> },
    /// Ends it.
    End { id: u64, time: u64, value: Option<Value<'a>> },
    /// A value of the counter that the site names.
    Counter { site: u32, time: u64, value: f64 },
    /// Gives something a name.
    Name { what: Named, id: u64, domain: &'a [u8], name: &'a [u8] },
    /// An API call on some thread of the process or, if `overhead`, time that a tool or the driver took there.
    Call { overhead: bool, tid: u64, start: u64, end: u64, correlation: u32, name: &'a [u8] },
    /// Work on the device with that ordinal in this process.
    Work {
        device: u32,
        kind: WorkKind,
        start: u64,
        end: u64,
        correlation: u32,
        stream: u32,
        bytes: u64,
        name: &'a [u8],
    },
    /// Describes a device.
    Device { ordinal: u32, uuid: [u8; 16], name: &'a [u8] },
    /// A sentence for the report.
    Warning(&'a str),
    /// The range that the recording is limited to opened or closed.
    Window { open: bool, time: u64 },
    /// The process was alive at `clock`. If the last of these has `gpu_pending`, the process died with
    /// GPU records that it had not written.
    Progress { clock: ClockReading, gpu_pending: bool },
}

/// Writes one stream. Every record that it encodes must reach the stream, in order.
#[derive(Debug, Default)]
pub struct Encoder {
    time: u64,
    gpu_time: u64,
    correlation: u64,
    texts: Vec<Vec<u8>>,
}

impl Encoder {
    /// An encoder for a new stream.
    pub const fn new() -> Self {
        Self { time: 0, gpu_time: 0, correlation: 0, texts: Vec::new() }
    }

    /// Writes an event that has no details, without allocating, and returns its length.
    #[inline(always)]
    pub fn plain_event(&mut self, out: &mut [u8; PLAIN_EVENT_BYTES], op: Op, site: u32, time: u64) -> usize {
        let (head, elapsed) = (u64::from(site) << 3 | op as u64, self.advance(time));
        if head | elapsed < 0x80 {
            out[..2].copy_from_slice(&((elapsed << 8 | head) as u16).to_le_bytes());
            return 2;
        }
        let mut len = 0;
        for mut value in [head, elapsed] {
            while value >= 0x80 {
                out[len % PLAIN_EVENT_BYTES] = value as u8 | 0x80;
                (len, value) = (len + 1, value >> 7);
            }
            out[len % PLAIN_EVENT_BYTES] = value as u8;
            len += 1;
        }
        len
    }

    /// The ticks since the stream's last event. A clock that steps back stands still instead.
    #[inline(always)]
    fn advance(&mut self, time: u64) -> u64 {
        let elapsed = time.saturating_sub(self.time);
        self.time += elapsed;
        elapsed
    }

    /// Appends a record to `out`.
    pub fn encode(&mut self, out: &mut Vec<u8>, record: &Record<'_>) {
        let other = |out: &mut Vec<u8>, kind: u64, numbers: &[u64]| {
            out.uint(kind << 3 | OTHER);
            numbers.iter().for_each(|&number| out.uint(number));
        };
        match *record {
            Record::Event { op, site, time, details } => {
                out.uint(u64::from(site) << 3 | DETAILED | op as u64);
                out.uint(self.advance(time));
                self.details(out, &details);
            }
            Record::Process { pid, parent, rank, name, host } => {
                other(out, PROCESS, &[pid.into(), parent.into(), rank.map_or(0, |rank| u64::from(rank) + 1)]);
                [name, host].into_iter().for_each(|text| literal(out, text));
            }
            Record::Thread { tid, name } => {
                other(out, THREAD, &[tid]);
                literal(out, name);
            }
            Record::Site { domain, name, file, line, category, color, debug_build } => {
                other(out, SITE, &[line.into(), category.into(), color.into(), debug_build.into()]);
                [domain, name, file].into_iter().for_each(|text| literal(out, text));
            }
            Record::Start { id, site, time, details } => {
                other(out, START, &[id, site.into(), self.advance(time)]);
                self.details(out, &details);
            }
            Record::End { id, time, value } => {
                other(out, END, &[id, self.advance(time)]);
                self.details(out, &Details { value, ..Details::default() });
            }
            Record::Counter { site, time, value } => {
                other(out, COUNTER, &[site.into(), self.advance(time), value.to_bits().reverse_bits()]);
            }
            Record::Name { what, id, domain, name } => {
                let what = match what {
                    Named::Thread => 0,
                    Named::Category => 1,
                    Named::Resource(kind) => 2 + kind as u64,
                };
                other(out, NAME, &[what, id]);
                [domain, name].into_iter().for_each(|text| literal(out, text));
            }
            Record::Call { overhead, tid, start, end, correlation, name } => {
                other(out, if overhead { OVERHEAD } else { CALL }, &[tid]);
                self.activity(out, (start, end), correlation, name);
            }
            Record::Work { device, kind, start, end, correlation, stream, bytes, name } => {
                other(out, WORK, &[device.into(), kind.code().into(), stream.into(), bytes]);
                self.activity(out, (start, end), correlation, name);
            }
            Record::Device { ordinal, uuid, name } => {
                other(out, DEVICE, &[ordinal.into()]);
                out.bytes(&uuid);
                literal(out, name);
            }
            Record::Warning(text) => {
                other(out, WARNING, &[]);
                literal(out, text.as_bytes());
            }
            Record::Window { open, time } => other(out, WINDOW, &[open.into(), time]),
            Record::Progress { clock, gpu_pending } => {
                other(out, PROGRESS, &[clock.ticks, clock.ns, gpu_pending.into()]);
            }
        }
    }

    fn activity(&mut self, out: &mut Vec<u8>, (start, end): (u64, u64), correlation: u32, name: &[u8]) {
        out.delta(&mut self.gpu_time, start);
        out.uint(end.saturating_sub(start));
        out.delta(&mut self.correlation, correlation.into());
        self.text(out, name);
    }

    /// A byte whose bits 0 to 3 say which of the message, category, colour and task follow, and whose
    /// upper bits are the kind of the value that follows them, or 0.
    fn details(&mut self, out: &mut Vec<u8>, details: &Details<'_>) {
        let numbers = [details.category.into(), details.color.into(), details.task];
        let kind = match details.value {
            None => 0,
            Some(Value::Unsigned(_)) => 1,
            Some(Value::Signed(_)) => 2,
            Some(Value::Float(_)) => 3,
            Some(Value::Fields(_)) => 4,
        };
        let present = numbers.iter().rev().fold(0, |bits, &number| bits << 1 | u8::from(number != 0));
        out.push(kind << 4 | present << 1 | u8::from(details.message.is_some()));
        if let Some(message) = details.message {
            self.text(out, message);
        }
        numbers.into_iter().filter(|&number| number != 0).for_each(|number| out.uint(number));
        match details.value {
            None => {}
            Some(Value::Unsigned(value)) => out.uint(value),
            Some(Value::Signed(value)) => out.uint(value as u64),
            Some(Value::Float(value)) => out.uint(value.to_bits()),
            Some(Value::Fields(json)) => literal(out, json),
        }
    }

    /// Twice a slot's number, for the text last put there; or that plus one, and a new text for the slot.
    fn text(&mut self, out: &mut Vec<u8>, text: &[u8]) {
        if self.texts.is_empty() {
            self.texts.resize(TEXT_SLOTS, Vec::new());
        }
        // Slot 0 always holds the empty text, and slot 1 what is too long to remember.
        let slot = match text.len() {
            0 => 0,
            1..=LONGEST_REMEMBERED => 2 + FastState::default().hash_one(text) as usize % (TEXT_SLOTS - 2),
            _ => 1,
        };
        let known = self.texts[slot] == text;
        out.uint((slot as u64) << 1 | u64::from(!known));
        if !known {
            literal(out, text);
            if slot != 1 {
                text.clone_into(&mut self.texts[slot]);
            }
        }
    }
}

fn literal(out: &mut Vec<u8>, text: &[u8]) {
    if text.len() <= LONGEST_TEXT {
        out.bytes(text);
    } else {
        out.bytes(&[&text[..LONGEST_TEXT], "…".as_bytes()].concat());
    }
}
