//! Appends records to one stream of a journal, in chunks that can each be read alone.

use std::mem;
use std::sync::Arc;

use nvtx_journal::{
    ChunkHeader, Encoder, Event, EventKind, EventName, Named, Op, PAGE, PLAIN_RECORD_BYTES, Record,
    SiteNumber, Track,
};

use crate::callsites::{self, CallsiteId};
use crate::chunk::Chunk;
use crate::defined_stacks::DefinedStacks;
use crate::shelter::{self, Shelter};
use crate::store::{LARGE_CHUNK, Refusal, Store, Tally};
use crate::unwind::{StackKey, Unwinder};
use crate::{clock, os};

/// A new chunk has this much room to spare: for the record of how long it took to get, and a few more.
const SPARE: usize = 256;

/// Every chunk defines its call sites and stacks again. So that a thread with thousands of them does not write
/// little else, its chunks grow to this many times the size of the repeated definitions, up to [`LARGEST_CHUNK`].
const CHUNK_PER_DEFINITIONS: usize = 32;
const LARGEST_CHUNK: usize = 4 << 20;

/// How long a stream that was refused a chunk waits before it asks again.
const RETRY_NS: u64 = 10_000_000;

/// Which stream a writer is, and the number of its next chunk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    stream: u32,
    number: u64,
}

/// A stretch in which a stream has no chunk.
#[derive(Debug)]
struct Outage {
    tally: Tally,
    /// On `CLOCK_MONOTONIC`, unless the recording is over.
    retry_at: Option<u64>,
    has_lost_events: bool,
}

#[derive(Debug)]
pub(crate) struct Writer {
    /// There is none before the first record, nor in an outage.
    chunk: Option<Chunk>,
    outage: Option<Outage>,
    pub(crate) position: Position,
    encoder: Encoder,
    /// By call site: its number in the current chunk plus one, or 0 if the chunk has not defined it. It is
    /// negated for a site that is kept off the fast path.
    site_numbers: Vec<i32>,
    off_fast_path: Vec<bool>,
    /// The call sites that the current chunk has defined.
    defined: Vec<CallsiteId>,
    /// By call site: whether any chunk has defined it.
    ever_defined: Vec<bool>,
    stacks: DefinedStacks,
    /// The bytes that the current chunk has spent on stacks, and on call sites that earlier ones had defined.
    repeated_bytes: usize,
    store: Arc<Store>,
    process: u32,
    /// Chunks start small, since most threads record little.
    next_size: usize,
    /// The records that every chunk starts with: the process, and the thread or the devices.
    prologue: Vec<u8>,
    /// Where in `prologue` the thread's record starts.
    thread_offset: usize,
    /// The program's thread that writes this stream, and so waits for its new chunks.
    tid: Option<u64>,
    scratch: Vec<u8>,
}

impl Writer {
    /// A new stream of the process with this number. `description` is its encoded [`Record::Process`].
    pub(crate) fn new(store: Arc<Store>, process: u32, description: &[u8]) -> Self {
        Self {
            chunk: None,
            outage: None,
            position: Position { stream: store.new_id(), number: 0 },
            encoder: Encoder::default(),
            site_numbers: Vec::new(),
            off_fast_path: Vec::new(),
            defined: Vec::new(),
            ever_defined: Vec::new(),
            stacks: DefinedStacks::default(),
            repeated_bytes: 0,
            process,
            next_size: PAGE,
            store,
            prologue: description.to_vec(),
            thread_offset: description.len(),
            tid: None,
            scratch: Vec::new(),
        }
    }

    /// Makes a new writer the successor of one that stopped at `position`.
    pub(crate) fn go_on_from(&mut self, position: Position) {
        self.position = position;
        self.encoder.start_chunk(clock::now());
    }

    /// Says, in every chunk from the next on, that this is the stream of the thread `tid`.
    pub(crate) fn set_thread(&mut self, tid: u64, name: &[u8]) {
        self.tid = Some(tid);
        self.prologue.truncate(self.thread_offset);
        Encoder::default().encode(&mut self.prologue, &Record::Thread { tid, name });
    }

    /// Writes a record that has no time and no call site, now and at the start of every later chunk.
    pub(crate) fn write_in_every_chunk(&mut self, record: &Record<'_>) {
        self.write(record);
        Encoder::default().encode(&mut self.prologue, record);
    }

    /// The call site's number, if the current chunk has defined it.
    #[inline(always)]
    pub(crate) fn site_number(&self, site: CallsiteId) -> Option<SiteNumber> {
        self.site_numbers.get(site.index())?.unsigned_abs().checked_sub(1).map(SiteNumber)
    }

    /// The same, unless the site is kept off the fast path.
    #[inline(always)]
    pub(crate) fn fast_site_number(&self, site: CallsiteId) -> Option<SiteNumber> {
        self.site_numbers
            .get(site.index())
            .filter(|&&number| number > 0)
            .map(|&number| SiteNumber(number as u32 - 1))
    }

    pub(crate) fn keep_off_fast_path(&mut self, site: CallsiteId) {
        *callsites::entry(&mut self.off_fast_path, site) = true;
        if let Some(number) = self.site_numbers.get_mut(site.index()) {
            *number = -number.abs();
        }
    }

    /// Records a push, a pop or a mark with no details, if the current chunk has room.
    #[inline(always)]
    pub(crate) fn try_plain(&mut self, op: Op, site: SiteNumber, time: u64) -> bool {
        let Self { chunk: Some(chunk), encoder, .. } = self else { return false };
        chunk.append(
            PLAIN_RECORD_BYTES,
            #[inline(always)]
            |free| {
                let Some(free) = free.first_chunk_mut() else { return 0 };
                encoder.plain(free, op, site, time)
            },
        )
    }

    /// Defines the call site and makes room for a short record, so that any wait falls outside a range
    /// that is about to open. Gives `None` if there is no such call site.
    #[inline(always)]
    pub(crate) fn prepare(&mut self, site: CallsiteId) -> Option<()> {
        if self.has_room() && self.site_number(site).is_some() { Some(()) } else { self.make_ready(site) }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.chunk.as_ref().is_some_and(|chunk| chunk.room() >= 4 * PLAIN_RECORD_BYTES)
    }

    /// Starts a new chunk, unless the current one has room for a short record.
    pub(crate) fn make_room(&mut self) {
        if !self.has_room() {
            self.start_chunk(|_, _| {});
        }
    }

    #[cold]
    fn make_ready(&mut self, site: CallsiteId) -> Option<()> {
        self.make_room();
        if self.chunk.is_some() && self.site_number(site).is_none() {
            // The registry is locked twice, and one shelter serves both.
            let _shelter = Shelter::enter();
            callsites::registry().get(site)?;
            self.append(|writer, out| {
                writer.define(site, out);
            });
        }
        Some(())
    }

    /// Writes a record that has no call site.
    pub(crate) fn write(&mut self, record: &Record<'_>) {
        let is_written = self.append(|writer, out| writer.encoder.encode(out, record));
        if !is_written && !matches!(record, Record::Progress { .. }) {
            self.count_lost_event();
        }
    }

    /// Writes the record that `record` makes from the number of a [prepared](Self::prepare) call site.
    /// The number changes if the record turns out to need a new chunk.
    #[inline]
    pub(crate) fn write_from<'a>(&mut self, site: CallsiteId, record: impl Fn(SiteNumber) -> Record<'a>) {
        let encode = |writer: &mut Self, out: &mut Vec<u8>| {
            let number = writer.site_number(site).unwrap_or_else(|| writer.define(site, out));
            writer.encoder.encode(out, &record(number));
        };
        if !self.append(encode) {
            self.count_lost_event();
        }
    }

    /// Writes an event whose name is the stack that `unwinder` found last.
    #[inline]
    pub(crate) fn write_with_stack(&mut self, event: &Event<'_>, stack: StackKey, unwinder: &Unwinder) {
        let encode = |writer: &mut Self, out: &mut Vec<u8>| {
            let number = writer.stacks.number(stack).unwrap_or_else(|| {
                let start = out.len();
                let number = writer.stacks.define(stack, &unwinder.describe(stack), out);
                writer.repeated_bytes += out.len() - start;
                number
            });
            writer.encoder.encode(out, &Record::Event(Event { name: EventName::Stack(number), ..*event }));
        };
        if !self.append(encode) {
            self.count_lost_event();
        }
    }

    fn count_lost_event(&mut self) {
        if let Some(outage) = &mut self.outage {
            outage.has_lost_events = true;
            self.store.count_lost_event(outage.tally);
        }
    }

    /// Encodes the definition of a call site, with the name of its category, and gives it the next number.
    #[cold]
    fn define(&mut self, site: CallsiteId, out: &mut Vec<u8>) -> SiteNumber {
        let (registry, start) = (callsites::registry(), out.len());
        let callsite = registry.get(site).unwrap_or_default();
        self.encoder.encode(out, &Record::Callsite(&callsite));
        let (domain, id) = (&callsite.domain, callsite.category.into());
        if id != 0
            && let Some(name) = registry.categories.get(&(domain.clone(), id))
        {
            self.encoder.encode(out, &Record::Name { what: Named::Category, id, domain, name });
        }
        if mem::replace(callsites::entry(&mut self.ever_defined, site), true) {
            self.repeated_bytes += out.len() - start;
        }
        self.defined.push(site);
        let sign = if self.off_fast_path.get(site.index()) == Some(&true) { -1 } else { 1 };
        *callsites::entry(&mut self.site_numbers, site) = sign * self.defined.len() as i32;
        SiteNumber(self.defined.len() as u32 - 1)
    }

    /// Publishes what `encode` writes, and says whether that worked. If it does not fit in the current
    /// chunk, it is encoded again for a new one.
    #[inline]
    fn append(&mut self, encode: impl Fn(&mut Self, &mut Vec<u8>)) -> bool {
        if self.chunk.is_some() {
            let (mut bytes, time) = (mem::take(&mut self.scratch), self.encoder.time());
            bytes.clear();
            encode(self, &mut bytes);
            let fits = self.chunk.as_mut().is_some_and(|chunk| chunk.append_bytes(&bytes));
            if bytes.capacity() <= LARGE_CHUNK {
                self.scratch = bytes;
            }
            if fits {
                return true;
            }
            self.encoder.start_chunk(time);
        }
        self.start_chunk(encode)
    }

    /// Starts a chunk with the prologue and what `encode` writes, and says whether that worked.
    #[cold]
    fn start_chunk(&mut self, encode: impl Fn(&mut Self, &mut Vec<u8>)) -> bool {
        let must_wait = |outage: &Outage| outage.retry_at.is_none_or(|time| os::monotonic_ns() < time);
        if self.outage.as_ref().is_some_and(must_wait) {
            return false;
        }
        let wait_start = clock::now();
        shelter::sheltered(|| {
            self.chunk = None;
            let for_definitions = (self.repeated_bytes * CHUNK_PER_DEFINITIONS).min(LARGEST_CHUNK);
            let time = self.encoder.time();
            self.forget_chunk(time);

            let mut bytes = self.prologue.clone();
            encode(self, &mut bytes);
            self.claim_chunk(
                ChunkHeader::BYTES + bytes.len() + SPARE,
                self.next_size.max(for_definitions),
                time,
            );
            let Some(chunk) = &mut self.chunk else { return false };
            chunk.append_bytes(&bytes);
            if let Some(tid) = self.tid {
                self.write_wait(tid, wait_start);
            }
            true
        })
    }

    /// Gets a chunk whose first event counts from `time`, or else begins or prolongs an outage.
    fn claim_chunk(&mut self, needed: usize, wanted: usize, time: u64) {
        let has_lost_events = self.outage.take().is_some_and(|outage| outage.has_lost_events);
        // A number is left out for lost events, so that no range is paired across them.
        let (Position { stream, number }, process) = (self.position, self.process);
        let number = number + u64::from(has_lost_events);
        let header =
            ChunkHeader { size: wanted as u32, process, stream, number, time, ..ChunkHeader::default() };
        match self.store.claim_chunk(header, needed) {
            Ok(chunk) => {
                self.chunk = Some(chunk);
                self.position.number = number + 1;
                self.next_size = (self.next_size * 4).min(LARGE_CHUNK);
            }
            Err(refusal) => {
                let retry_at = matches!(refusal, Refusal::Trouble(_)).then(|| os::monotonic_ns() + RETRY_NS);
                self.outage = Some(Outage { tally: self.store.tally(refusal), retry_at, has_lost_events });
            }
        }
    }

    /// Forgets what the last chunk defined.
    fn forget_chunk(&mut self, time: u64) {
        self.encoder.start_chunk(time);
        self.repeated_bytes = 0;
        self.stacks.clear();
        for site in self.defined.drain(..) {
            self.site_numbers[site.index()] = 0;
        }
    }

    /// Records that the thread has waited for a chunk since `start`. [`SPARE`] leaves room for it.
    fn write_wait(&mut self, tid: u64, start: u64) {
        let name = b"Recorder Buffer Request";
        let wait = Event::new(EventKind::Overhead, Track::Thread(tid), start, clock::now(), name);
        self.write(&Record::Event(wait));
    }
}
