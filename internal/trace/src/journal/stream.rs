//! Decodes the records of one stream: the inverse of `nvtx_journal::Encoder`.
//!
//! Each method that returns an `Option` gives `None` if the bytes run out or make no sense.

use nvtx_journal::codes::*;
use nvtx_journal::wire::Take;
use nvtx_journal::{ChunkHeader, ClockReading, EventKind, MAX_ARGUMENTS, Named, Op, WorkKind};

use super::assemble::{Assembly, EndedStream};
use super::chunks::Chunk;
use super::nesting::{DomainStack, Nesting};
use super::spans::{End, Span};
use super::stacks::DefinedStacks;
use crate::ids::{LabelId, ProcessId, Str, ThreadId};
use crate::interval::Interval;
use crate::model::{Call, Event, Label, Name, Owner, Payload, Process, Range, Work};

const TAG_MASK: u64 = (1 << TAG_BITS) - 1;
const PUSH: u64 = Op::Push as u64;
const POP: u64 = Op::Pop as u64;
const MARK: u64 = Op::Mark as u64;

/// A call site that the chunk has defined.
#[derive(Clone, Copy)]
struct DefinedSite {
    /// Its label, but for the category.
    label: Label,
    category: u32,
    id: LabelId,
    stack: DomainStack,
}

/// What one range or mark adds to its call site. 0 means none.
#[derive(Clone, Copy, Default)]
struct Details {
    message: Option<Str>,
    category: u32,
    color: u32,
    task: u64,
    payload: Option<Payload>,
}

/// What earlier records of a chunk leave for later ones. In format 1, it lasts for the whole stream.
#[derive(Default)]
struct ChunkState {
    activity_start: u64,
    correlation: u64,
    texts: Vec<Str>,
    sites: Vec<DefinedSite>,
    stacks: DefinedStacks,
}

#[derive(Default)]
pub(super) struct Stream {
    version: u32,
    process: ProcessId,
    thread: Option<ThreadId>,
    /// The time of the last push, pop, mark, start or end.
    time: u64,
    chunk: ChunkState,
    nesting: Nesting,
    /// The number of the chunk that would follow without a gap. There is none after a damaged chunk.
    next_number: Option<u64>,
    /// How many chunks have been read, and how many their numbers say that there were.
    chunks_read: u64,
    chunks_written: u64,
    /// Some records are missing, so a pop may rightly find no push.
    has_gap: bool,
}

impl Stream {
    pub(super) fn new(process: ProcessId, version: u32) -> Self {
        Self { version, process, next_number: Some(0), ..Self::default() }
    }

    pub(super) fn read_chunk(&mut self, assembly: &mut Assembly, chunk: &Chunk<'_>) {
        assembly.clock_reading(self.process, chunk.header.clock);
        if self.version > 1 {
            self.start_chunk(assembly, &chunk.header);
        } else if self.next_number.is_none() {
            // In format 1 a chunk leans on those before it, so a stream is of no use past its first fault.
            return;
        }
        if self.records(assembly, Take(chunk.records)).is_none() {
            self.next_number = None;
            assembly.losses.is_damaged |= !chunk.is_truncated;
        }
        assembly.seen_alive(self.process, self.time);
    }

    pub(super) fn end(mut self, assembly: &mut Assembly) {
        // In a ring, the last chunk in the file need not be the newest.
        if self.next_number.is_some_and(|next| next < self.chunks_written) {
            self.nesting.cut_open_ranges(self.time);
        }
        let missing = &mut assembly.states[self.process].missing_chunks;
        *missing = missing.saturating_add(self.chunks_written.saturating_sub(self.chunks_read));
        if let Some(thread) = self.thread {
            assembly.ended_streams.push(EndedStream { thread, time: self.time, nesting: self.nesting });
        }
    }

    fn start_chunk(&mut self, assembly: &mut Assembly, header: &ChunkHeader) {
        if self.next_number != Some(header.number) {
            // Any open range may have closed in the gap, so none may be paired with a pop after it.
            self.nesting.cut_open_ranges(self.time);
            assembly.records_missing(self.process, Interval::new(self.time.min(header.time), header.time));
            (self.has_gap, self.time) = (true, header.time);
        }
        let count = header.number.saturating_add(1);
        self.next_number = Some(count);
        self.chunks_read += 1;
        self.chunks_written = self.chunks_written.max(count);
        self.time = self.time.max(header.time);
        self.chunk = ChunkState::default();
    }

    fn records(&mut self, assembly: &mut Assembly, mut input: Take<'_>) -> Option<()> {
        while !input.is_empty() {
            let head = input.uint()?;
            if head & TAG_MASK < OTHER {
                let (time, site) = (self.time(&mut input)?, self.site(head >> TAG_BITS)?);
                let range = Range { start: time, end: time, label: site.id, ..Range::default() };
                self.apply(assembly, head & TAG_MASK, site.stack, range)?;
            } else if self.version == 1 {
                let mut fields = Take(input.0);
                self.record(assembly, head, &mut fields)?;
                input = fields;
            } else {
                self.record(assembly, head, &mut Take(input.bytes()?))?;
            }
        }
        Some(())
    }

    /// Does a push, a pop or a mark, at the start of `range`.
    #[inline(always)]
    fn apply(&mut self, assembly: &mut Assembly, op: u64, stack: DomainStack, range: Range) -> Option<()> {
        let thread = self.thread?;
        match op {
            PUSH => self.nesting.push(stack, range),
            POP => {
                let end = End { time: range.start, payload: range.payload };
                if !self.nesting.pop(stack, end, &mut assembly.strings) && !self.has_gap {
                    assembly.states[self.process].stray_pops += 1;
                }
            }
            _ => {
                let (time, name) = (Interval::new(range.start, range.start), Name::Label(range.label));
                let events = &mut assembly.capture.threads[thread].events;
                events.push(EventKind::Mark, Event::new(time, name, [range.payload]));
            }
        }
        Some(())
    }

    /// Any record but a plain push, pop or mark.
    #[inline(never)]
    fn record(&mut self, assembly: &mut Assembly, head: u64, input: &mut Take<'_>) -> Option<()> {
        let process = self.process;
        if let Some(op @ (PUSH | POP | MARK)) = (head & TAG_MASK).checked_sub(DETAILED) {
            let site = *self.site(head >> TAG_BITS)?;
            let range = self.detailed_range(assembly, &site, input)?;
            return self.apply(assembly, op, site.stack, range);
        }
        if head & TAG_MASK != OTHER {
            return self.skip_unknown(assembly);
        }
        match head >> TAG_BITS {
            PROCESS => self.describe_process(assembly, input)?,
            THREAD => self.describe_thread(assembly, input)?,
            CALLSITE => self.define_site(assembly, input)?,
            START => {
                let (id, site) = (input.uint()?, *self.site(input.uint()?)?);
                let span = Span { thread: self.thread?, range: self.detailed_range(assembly, &site, input)? };
                if let Some(span) = assembly.spans.start((process, id), span, &mut assembly.strings) {
                    assembly.add_span(span);
                }
            }
            END => {
                let (id, time, details) = (input.uint()?, self.time(input)?, self.details(assembly, input)?);
                let end = End { time, payload: details.payload };
                if let Some(span) = assembly.spans.end((process, id), end, &mut assembly.strings) {
                    assembly.add_span(span);
                }
            }
            NAME => {
                let (what, id) = (input.u32()?, input.uint()?);
                let (domain, name) = (literal(assembly, input)?, literal(assembly, input)?);
                let Some(what) = Named::from_code(what) else { return self.skip_unknown(assembly) };
                assembly.name(process, what, id, domain, name);
            }
            CALL => {
                let (thread, call) = (assembly.thread(process, input.uint()?), self.call(assembly, input)?);
                assembly.capture.threads[thread].calls.push(call);
            }
            WORK => {
                let (device, kind, stream, bytes) = (input.u32()?, input.u32()?, input.u32()?, input.uint()?);
                let Call { start, end, name, correlation } = self.call(assembly, input)?;
                let Some(kind) = WorkKind::from_code(kind) else { return self.skip_unknown(assembly) };
                let mut work =
                    Work { start, end, kind, name, bytes, process, stream, correlation, ..Work::default() };
                work.blocks = self.optional(input)?.try_into().ok()?;
                work.block_threads = self.optional(input)?.try_into().ok()?;
                work.graph_node = self.optional(input)?;
                assembly.device(process, device).work.push(work);
            }
            DEVICE => {
                let (ordinal, uuid) = (input.u32()?, u128::from_be_bytes(input.bytes()?.try_into().ok()?));
                let name = literal(assembly, input)?;
                assembly.describe_device(process, ordinal, uuid, name);
                assembly.device(process, ordinal).multiprocessors = self.optional(input)?.try_into().ok()?;
            }
            WARNING => assembly.capture.warn(input.string()?),
            WINDOW => {
                let (open, time) = (input.uint()? != 0, input.uint()?);
                assembly.states[process].window_edges.push((time, open));
            }
            PROGRESS => {
                let clock = ClockReading { ticks: input.uint()?, ns: input.uint()? };
                assembly.progress(process, clock, input.uint()? != 0);
            }
            EVENT if self.version > 1 => self.event(assembly, input)?,
            MODULE if self.version > 1 => self.chunk.stacks.define_module(assembly, input)?,
            STACK if self.version > 1 => self.chunk.stacks.define_stack(assembly, input)?,
            V1_COUNTER if self.version == 1 => {
                let (label, time) = (self.site(input.uint()?)?.id, self.time(input)?);
                let value = f64::from_bits(input.uint()?.reverse_bits());
                assembly.track(process, Owner::Counter(label)).push_counter_value(time, value);
            }
            V1_OVERHEAD if self.version == 1 => {
                let thread = assembly.thread(process, input.uint()?);
                let Call { start, end, name, correlation } = self.call(assembly, input)?;
                let event = Event { start, end, name: Name::Text(name), correlation, ..Event::default() };
                assembly.capture.threads[thread].events.push(EventKind::Overhead, event);
            }
            _ => return self.skip_unknown(assembly),
        }
        Some(())
    }

    /// A field that a record may lack. In format 1, what follows a record's last field is the next record.
    #[inline]
    fn optional(&self, input: &mut Take<'_>) -> Option<u64> {
        if self.version == 1 { Some(0) } else { input.uint_or_zero() }
    }

    /// Counts a record that a later release added. Format 1 has none, so there it is damage.
    fn skip_unknown(&self, assembly: &mut Assembly) -> Option<()> {
        if self.version == 1 {
            return None;
        }
        assembly.losses.unknown_records += 1;
        Some(())
    }

    fn describe_process(&self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<()> {
        let (pid, parent, rank) = (input.u32()?, input.u32()?, input.uint()?);
        let (name, host) = (literal(assembly, input)?, literal(assembly, input)?);
        let process = &mut assembly.capture.processes[self.process];
        *process = Process { pid, name, host, rank: rank.checked_sub(1).map(|rank| rank as u32), ..*process };
        assembly.states[self.process].is_forked = parent != 0;
        Some(())
    }

    fn describe_thread(&mut self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<()> {
        let (id, name) = (assembly.thread(self.process, input.uint()?), literal(assembly, input)?);
        if *self.thread.get_or_insert(id) != id {
            return None;
        }
        // A name from a `NAME` record is the program's own, and so is better.
        let thread = &mut assembly.capture.threads[id];
        if thread.name == Str::EMPTY {
            thread.name = name;
        }
        Some(())
    }

    fn define_site(&mut self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<()> {
        let (line, category, color, debug_build) = (input.u32()?, input.u32()?, input.u32()?, input.uint()?);
        let (domain, name, file) =
            (literal(assembly, input)?, literal(assembly, input)?, literal(assembly, input)?);
        let label = Label { domain, name, file, line, category: Str::EMPTY, color };
        let id = assembly.labels.intern(label, self.process, category);
        self.chunk.sites.push(DefinedSite { label, category, id, stack: self.nesting.stack_of(domain) });
        assembly.capture.processes[self.process].debug_build |= debug_build != 0;
        Some(())
    }

    /// A general event. Its deltas and its name are read whatever its kind, since later records lean on them.
    fn event(&mut self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<()> {
        let (kind, track, track_id) = (input.u32()?, input.uint()?, input.uint()?);
        let (Interval { start, end }, correlation) = self.activity(input)?;
        let name = match input.uint()?.checked_sub(1) {
            Some(site) => Name::Label(self.site(site)?.id),
            None => Name::Text(self.text(assembly, input)?),
        };
        let Some(kind) = EventKind::from_code(kind) else { return self.skip_unknown(assembly) };
        let mut event = Event { start, end, name, correlation, ..Event::default() };
        // A later release may give a kind more arguments than we have room for.
        let mut unread = input.uint()?;
        for argument in &mut event.arguments[..unread.min(MAX_ARGUMENTS as u64) as usize] {
            let value_type = input.uint()?;
            *argument = value(assembly, value_type, input)?;
            if value_type > VALUE_FLOAT {
                break;
            }
            unread -= 1;
        }
        if unread == 0
            && name == Name::default()
            && let Some(stack) = input.uint_or_zero()?.checked_sub(1)
        {
            event.name = Name::Stack(self.chunk.stacks.get(stack)?);
        }
        let events = match track {
            TRACK_THREAD => {
                let thread = assembly.thread(self.process, track_id);
                &mut assembly.capture.threads[thread].events
            }
            TRACK_DEVICE => assembly.track(self.process, Owner::Device(track_id.try_into().ok()?)),
            TRACK_COUNTER => {
                assembly.seen_alive(self.process, end);
                assembly.track(self.process, Owner::Counter(self.site(track_id)?.id))
            }
            // A track that a later release added is in the process too.
            _ => assembly.track(self.process, Owner::Process),
        };
        events.push(kind, event);
        Some(())
    }

    #[inline]
    fn site(&self, number: u64) -> Option<&DefinedSite> {
        self.chunk.sites.get(usize::try_from(number).ok()?)
    }

    #[inline(always)]
    fn time(&mut self, input: &mut Take<'_>) -> Option<u64> {
        self.time = self.time.checked_add(input.uint()?)?;
        Some(self.time)
    }

    /// The times and the correlation id of a call, of work or of a general event.
    #[inline]
    fn activity(&mut self, input: &mut Take<'_>) -> Option<(Interval, u32)> {
        let start = input.delta(&mut self.chunk.activity_start)?;
        let end = start.checked_add(input.uint()?)?;
        Some((Interval::new(start, end), input.delta(&mut self.chunk.correlation)? as u32))
    }

    /// The fields that calls and work share.
    #[inline]
    fn call(&mut self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<Call> {
        let (Interval { start, end }, correlation) = self.activity(input)?;
        Some(Call { start, end, correlation, name: self.text(assembly, input)? })
    }

    /// Reads a time and details, and makes an empty range of them.
    fn detailed_range(
        &mut self,
        assembly: &mut Assembly,
        site: &DefinedSite,
        input: &mut Take<'_>,
    ) -> Option<Range> {
        let time = self.time(input)?;
        let Details { message, category, color, task, payload } = self.details(assembly, input)?;
        let mut label = site.id;
        if message.is_some() || category != 0 || color != 0 {
            let name = message.unwrap_or(site.label.name);
            let color = if color == 0 { site.label.color } else { color };
            let category = if category == 0 { site.category } else { category };
            label = assembly.labels.intern(Label { name, color, ..site.label }, self.process, category);
        }
        assembly.reentries.enter(self.process, task);
        Some(Range { start: time, end: time, label, payload, task, cut_short: false })
    }

    fn details(&mut self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<Details> {
        let flags = input.uint()?;
        let message = if flags & 1 != 0 { Some(self.text(assembly, input)?) } else { None };
        let mut number = |bit: u64| if flags & bit != 0 { input.uint() } else { Some(0) };
        let (category, color, task) = (number(2)? as u32, number(4)? as u32, number(8)?);
        if self.version == 1 && flags >> 4 > VALUE_FIELDS {
            return None;
        }
        Some(Details { message, category, color, task, payload: value(assembly, flags >> 4, input)? })
    }

    /// A text that is given by its slot, or that is new and is put in one.
    #[inline]
    fn text(&mut self, assembly: &mut Assembly, input: &mut Take<'_>) -> Option<Str> {
        if self.chunk.texts.is_empty() {
            self.chunk.texts.resize(TEXT_SLOTS, Str::EMPTY);
        }
        let head = input.u32()?;
        let slot = self.chunk.texts.get_mut(head as usize >> 1)?;
        if head & 1 == 1 {
            *slot = literal(assembly, input)?;
        }
        Some(*slot)
    }
}

/// A value of a type that a later release added is counted as unknown, and its event is kept without it.
fn value(assembly: &mut Assembly, value_type: u64, input: &mut Take<'_>) -> Option<Option<Payload>> {
    Some(match value_type {
        0 => None,
        VALUE_UNSIGNED => Some(Payload::Unsigned(input.uint()?)),
        VALUE_SIGNED => Some(Payload::Signed(input.uint()? as i64)),
        V1_VALUE_FLOAT => Some(Payload::Float(f64::from_bits(input.uint()?))),
        VALUE_FIELDS => Some(Payload::Fields(literal(assembly, input)?)),
        VALUE_FLOAT => Some(Payload::Float(f64::from_bits(input.uint()?.reverse_bits()))),
        _ => {
            assembly.losses.unknown_records += 1;
            None
        }
    })
}

fn literal(assembly: &mut Assembly, input: &mut Take<'_>) -> Option<Str> {
    Some(assembly.strings.intern(&String::from_utf8_lossy(input.bytes()?)))
}
