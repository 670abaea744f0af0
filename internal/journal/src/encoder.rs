//! Turns records into bytes. `nvtx_trace` reads them, and `docs/internals/capture-format.md` lists their fields.

use std::hash::BuildHasher;

use crate::codes::*;
use crate::hash::FastState;
use crate::record::{Details, Event, EventName, Op, Record, SiteNumber, Track, Value};
use crate::wire::Put;

/// A longer text is cut, and ends in an ellipsis.
const LONGEST_TEXT: usize = 1 << 20;
/// A longer text is written out each time, which bounds the encoder's memory.
const LONGEST_REMEMBERED: usize = 8192;

/// The most bytes that [`Encoder::plain`] writes.
pub const PLAIN_RECORD_BYTES: usize = 16;

/// Writes one stream. A record leans on those before it in its chunk, so if one is encoded and
/// then not written, call [`start_chunk`](Self::start_chunk) before the next.
#[derive(Debug, Default)]
pub struct Encoder {
    /// The time of the last push, pop, mark, start or end.
    time: u64,
    /// The start of the last call, work or general event. These come in no particular order.
    activity_start: u64,
    correlation: u64,
    texts: Vec<Vec<u8>>,
}

impl Encoder {
    /// The time that the next push, pop, mark, start or end will count from.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Forgets what earlier chunks said. `time` is the new chunk's [`ChunkHeader::time`](crate::ChunkHeader::time).
    pub fn start_chunk(&mut self, time: u64) {
        (self.time, self.activity_start, self.correlation) = (time, 0, 0);
        self.texts.iter_mut().for_each(Vec::clear);
    }

    /// Writes a push, a pop or a mark that has no details, without allocating, and returns its length.
    #[inline(always)]
    pub fn plain(
        &mut self,
        out: &mut [u8; PLAIN_RECORD_BYTES],
        op: Op,
        site: SiteNumber,
        time: u64,
    ) -> usize {
        let (head, elapsed) = (u64::from(site.0) << TAG_BITS | op as u64, self.advance(time));
        if head | elapsed < 0x80 {
            out[..2].copy_from_slice(&((elapsed << 8 | head) as u16).to_le_bytes());
            return 2;
        }
        // The two numbers take at most 15 bytes. Taking the remainder only spares a bounds check.
        let mut len = 0;
        for mut value in [head, elapsed] {
            while value >= 0x80 {
                out[len % PLAIN_RECORD_BYTES] = value as u8 | 0x80;
                (len, value) = (len + 1, value >> 7);
            }
            out[len % PLAIN_RECORD_BYTES] = value as u8;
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

    /// Appends a record to `out`: its head, its length and its fields.
    ///
    /// It is inlined so that a caller that knows the kind of its record keeps only that kind's code.
    #[inline(always)]
    pub fn encode(&mut self, out: &mut Vec<u8>, record: &Record<'_>) {
        out.uint(head(record));
        // Nearly every length fits in one byte, so that much room is left for it.
        let length_at = out.len();
        out.push(0);
        self.fields(out, record);
        let length = out.len() - length_at - 1;
        if length < 0x80 {
            out[length_at] = length as u8;
        } else {
            put_long_length(out, length_at, length);
        }
    }

    #[inline(always)]
    fn fields(&mut self, out: &mut Vec<u8>, record: &Record<'_>) {
        match *record {
            Record::Detailed { time, ref details, .. } => {
                out.uint(self.advance(time));
                self.details(out, details);
            }
            Record::Process { pid, parent, rank, name, host } => {
                numbers(out, [pid.into(), parent.into(), rank.map_or(0, |rank| u64::from(rank) + 1)]);
                literals(out, [name, host]);
            }
            Record::Thread { tid, name } => {
                out.uint(tid);
                literal(out, name);
            }
            Record::Callsite(site) => {
                numbers(out, [site.line, site.category, site.color, site.debug_build.into()].map(u64::from));
                literals(out, [&site.domain, &site.name, &site.file]);
            }
            Record::Module(module) => {
                out.uint(module.version);
                literal(out, &module.path);
            }
            Record::Stack { frames, is_cut } => {
                numbers(out, [is_cut.into(), frames.len() as u64]);
                frames.iter().for_each(|frame| numbers(out, [frame.module.into(), frame.offset]));
            }
            Record::Start { id, site, time, ref details } => {
                numbers(out, [id, site.0.into(), self.advance(time)]);
                self.details(out, details);
            }
            Record::End { id, time, value } => {
                numbers(out, [id, self.advance(time)]);
                self.details(out, &Details { value, ..Details::default() });
            }
            Record::Name { what, id, domain, name } => {
                numbers(out, [what.code().into(), id]);
                literals(out, [domain, name]);
            }
            Record::Call { tid, start, end, correlation, name } => {
                out.uint(tid);
                self.activity(out, start, end, correlation);
                self.text(out, name);
            }
            Record::Work {
                device,
                kind,
                start,
                end,
                correlation,
                stream,
                bytes,
                name,
                blocks,
                block_threads,
                graph_node,
            } => {
                numbers(out, [device.into(), kind.code().into(), stream.into(), bytes]);
                self.activity(out, start, end, correlation);
                self.text(out, name);
                if blocks != 0 || block_threads != 0 || graph_node != 0 {
                    numbers(out, [blocks.into(), block_threads.into()]);
                }
                if graph_node != 0 {
                    out.uint(graph_node);
                }
            }
            Record::Event(ref event) => self.event(out, event),
            Record::Device { ordinal, uuid, name, multiprocessors } => {
                out.uint(ordinal);
                literals(out, [&uuid, name]);
                out.uint(multiprocessors);
            }
            Record::Warning(text) => literal(out, text.as_bytes()),
            Record::Window { open, time } => numbers(out, [open.into(), time]),
            Record::Progress { clock, gpu_pending } => {
                numbers(out, [clock.ticks, clock.ns, gpu_pending.into()]);
            }
        }
    }

    #[inline(always)]
    fn activity(&mut self, out: &mut Vec<u8>, start: u64, end: u64, correlation: u32) {
        out.delta(&mut self.activity_start, start);
        out.uint(end.saturating_sub(start));
        out.delta(&mut self.correlation, correlation.into());
    }

    #[inline(always)]
    fn event(&mut self, out: &mut Vec<u8>, event: &Event<'_>) {
        let (track, id) = match event.track {
            Track::Process => (TRACK_PROCESS, 0),
            Track::Thread(tid) => (TRACK_THREAD, tid),
            Track::Device(ordinal) => (TRACK_DEVICE, ordinal.into()),
            Track::Counter(site) => (TRACK_COUNTER, site.0.into()),
        };
        numbers(out, [event.kind.code().into(), track, id]);
        self.activity(out, event.start, event.end, event.correlation);
        match event.name {
            EventName::Callsite(site) => out.uint(u64::from(site.0) + 1),
            EventName::Text(text) => {
                out.uint(0_u8);
                self.text(out, text);
            }
            // An empty text. The stack comes last, where a release that knows no stacks does not look.
            EventName::Stack(_) => numbers(out, [0, 0]),
        }
        let count = event.arguments.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        out.uint(count as u64);
        for &argument in &event.arguments[..count] {
            out.uint(value_type(argument));
            value(out, argument);
        }
        if let EventName::Stack(stack) = event.name {
            out.uint(u64::from(stack.0) + 1);
        }
    }

    /// Starts with a number whose bits 0 to 3 say which of the message, category, colour and task follow.
    /// Its upper bits are the type of the value that follows them.
    #[inline(always)]
    fn details(&mut self, out: &mut Vec<u8>, details: &Details<'_>) {
        let Details { message, category, color, task, .. } = *details;
        let present = u64::from(message.is_some())
            | u64::from(category != 0) << 1
            | u64::from(color != 0) << 2
            | u64::from(task != 0) << 3;
        out.uint(value_type(details.value) << 4 | present);
        if let Some(message) = message {
            self.text(out, message);
        }
        for number in [category.into(), color.into(), task] {
            if number != 0 {
                out.uint(number);
            }
        }
        value(out, details.value);
    }

    /// Writes twice a slot's number, for the text last put there; or that plus one, and a new text for the slot.
    fn text(&mut self, out: &mut Vec<u8>, text: &[u8]) {
        // Slot 0 always holds the empty text.
        if text.is_empty() {
            return out.push(0);
        }
        if self.texts.is_empty() {
            self.texts.resize(TEXT_SLOTS, Vec::new());
        }
        // Slot 1 holds what is too long to remember.
        let slot = match text.len() {
            ..=LONGEST_REMEMBERED => 2 + FastState::default().hash_one(text) as usize % (TEXT_SLOTS - 2),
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

/// Replaces the one byte at `length_at` with as many as `length` takes.
#[cold]
fn put_long_length(out: &mut Vec<u8>, length_at: usize, length: usize) {
    let mut bytes = Vec::new();
    bytes.uint(length as u64);
    out.splice(length_at..=length_at, bytes);
}

#[inline(always)]
fn head(record: &Record<'_>) -> u64 {
    let kind = match *record {
        Record::Detailed { op, site, .. } => return u64::from(site.0) << TAG_BITS | DETAILED | op as u64,
        Record::Process { .. } => PROCESS,
        Record::Thread { .. } => THREAD,
        Record::Callsite(_) => CALLSITE,
        Record::Module(_) => MODULE,
        Record::Stack { .. } => STACK,
        Record::Start { .. } => START,
        Record::End { .. } => END,
        Record::Name { .. } => NAME,
        Record::Call { .. } => CALL,
        Record::Work { .. } => WORK,
        Record::Event(_) => EVENT,
        Record::Device { .. } => DEVICE,
        Record::Warning(_) => WARNING,
        Record::Window { .. } => WINDOW,
        Record::Progress { .. } => PROGRESS,
    };
    kind << TAG_BITS | OTHER
}

fn value_type(value: Option<Value<'_>>) -> u64 {
    match value {
        None => 0,
        Some(Value::Unsigned(_)) => VALUE_UNSIGNED,
        Some(Value::Signed(_)) => VALUE_SIGNED,
        Some(Value::Float(_)) => VALUE_FLOAT,
        Some(Value::Fields(_)) => VALUE_FIELDS,
    }
}

#[inline(always)]
fn value(out: &mut Vec<u8>, value: Option<Value<'_>>) {
    match value {
        None => {}
        Some(Value::Unsigned(value)) => out.uint(value),
        Some(Value::Signed(value)) => out.uint(value as u64),
        Some(Value::Float(value)) => out.uint(value.to_bits().reverse_bits()),
        Some(Value::Fields(json)) => literal(out, json),
    }
}

#[inline(always)]
fn numbers<const N: usize>(out: &mut Vec<u8>, numbers: [u64; N]) {
    for number in numbers {
        out.uint(number);
    }
}

fn literals<const N: usize>(out: &mut Vec<u8>, texts: [&[u8]; N]) {
    texts.into_iter().for_each(|text| literal(out, text));
}

fn literal(out: &mut Vec<u8>, text: &[u8]) {
    if text.len() <= LONGEST_TEXT {
        out.bytes(text);
    } else {
        out.bytes(&[&text[..LONGEST_TEXT], "…".as_bytes()].concat());
    }
}
