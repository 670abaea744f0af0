//! The fixed parts of a journal. Every field is a little-endian 64-bit word.

use std::io;
use std::time::Duration;

use crate::preamble::{JOURNAL, preamble};
use crate::wire::{Put, Take, word};

/// The size of the header, and the unit of chunks.
pub const PAGE: usize = 4096;

/// What to record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Keep ranges, marks and counters of these domains only. Empty keeps all; `""` is the default domain.
    pub domains: Vec<String>,
    /// Record only while a range of this name, or whose path ends in it, is open in the process.
    pub inside: Option<String>,
    /// Record nothing until this long after the journal was made.
    pub delay: Duration,
    /// Record for this long after the delay.
    pub duration: Option<Duration>,
    /// Record CUDA API calls. Without them, gaps have no cause.
    pub api_calls: bool,
    /// Among those, record the ones that only read state, such as `cudaGetDevice`.
    pub all_calls: bool,
    /// Time each launch of a CUDA graph as one piece of work, and not node by node.
    pub whole_graphs: bool,
    /// Note the stack of each launch, copy, wait and allocation. It needs `api_calls`.
    pub call_sites: bool,
    /// Stop recording when the journal would grow past this.
    pub max_bytes: u64,
    /// How much of its processes' lives the journal is about.
    pub extent: Extent,
}

/// How much of its processes' lives a journal is about. Unless that is all, ranges are cut at both ends as a
/// matter of course.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// From their first event on.
    Run,
    /// A window that was asked of a running program. Each process says when its own opened and closed.
    Window,
    /// The end of what a ring held. Its chunks may have events from before the start, which do not count.
    Ring,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            domains: Vec::new(),
            inside: None,
            delay: Duration::ZERO,
            duration: None,
            api_calls: true,
            all_calls: false,
            whole_graphs: false,
            call_sites: false,
            max_bytes: 8 << 30,
            extent: Extent::Run,
        }
    }
}

impl Options {
    /// The stretch that the delay and the duration leave, in nanoseconds from the journal's start.
    pub fn window(&self) -> std::ops::Range<u64> {
        if self.extent == Extent::Window {
            return 0..u64::MAX;
        }
        let start = nanos(self.delay);
        start..self.duration.map_or(u64::MAX, |duration| start.saturating_add(nanos(duration)))
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The recorder's clock and `CLOCK_MONOTONIC`, read together. These turn ticks into nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClockReading {
    /// The recorder's clock.
    pub ticks: u64,
    /// `CLOCK_MONOTONIC`.
    pub ns: u64,
}

/// Why a recording ended before its program did, for all of its processes.
///
/// A recorder only writes `Full`. The other causes are in older captures, and are now a [`Loss`](crate::ledger::Loss).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// [`Options::max_bytes`] was reached.
    Full,
    /// The process's limit on the size of a file was reached.
    FileSizeLimit,
    /// The system refused, with this error number.
    Os(i32),
}

impl Stop {
    /// Its value in the word [`Header::STOP`].
    pub fn code(self) -> u64 {
        match self {
            Self::Full => 1,
            Self::FileSizeLimit => 2,
            Self::Os(errno) => 3 + u64::from(errno.unsigned_abs()),
        }
    }

    /// The cause that a value of the word [`Header::STOP`] stands for, if any.
    pub fn from_code(code: u64) -> Option<Self> {
        match code {
            0 => None,
            1 => Some(Self::Full),
            2 => Some(Self::FileSizeLimit),
            _ => Some(Self::Os((code - 3).try_into().unwrap_or(0))),
        }
    }
}

/// A journal's first page.
///
/// ```text
/// word 0, 1   magic, version, layout
///      2..=6  NEXT, STOP, LOST, READY, IDS: shared by all writers, and changed atomically
///      7      1 if ticks are the processor's counter, 0 if they are CLOCK_MONOTONIC
///      8, 9   the clock reading at instant 0
///      10     the wall-clock time at instant 0
///      11     tells the machine, and its boot, from others
///      12..   the options
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// Ticks are the processor's counter.
    pub cycle_counter: bool,
    /// Instant 0.
    pub start: ClockReading,
    /// Instant 0, in nanoseconds since 1970.
    pub start_unix_ns: u64,
    /// Differs between machines, which share neither a clock nor a mapping.
    pub machine: u64,
    /// What to record.
    pub options: Options,
}

impl Header {
    /// The word that holds the offset of the next chunk.
    pub const NEXT: usize = 2;
    /// The word that holds a [`Stop::code`], or 0.
    pub const STOP: usize = 3;
    /// The word that counts events lost since the stop.
    pub const LOST: usize = 4;
    /// The word that counts the bytes of this header and of the chunks that have theirs. It is behind
    /// [`NEXT`](Self::NEXT) by the room that writers have claimed and not yet set up. Format 1 lacks it.
    pub const READY: usize = 5;
    /// The word that processes and streams draw their numbers from.
    pub const IDS: usize = 6;

    /// The page, for a journal with no chunks yet.
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let Self { cycle_counter, start, start_unix_ns, machine, options } = self;
        let shared = [PAGE as u64, 0, 0, PAGE as u64, 0];
        let fixed = [(*cycle_counter).into(), start.ticks, start.ns, *start_unix_ns, *machine];
        let mut page = preamble(JOURNAL);
        page.extend(shared.into_iter().chain(fixed).flat_map(u64::to_le_bytes));
        page.uint(options.max_bytes);
        page.uint(options.api_calls);
        page.uint(nanos(options.delay));
        page.uint(options.duration.map_or(u64::MAX, nanos));
        for names in [options.inside.as_slice(), &options.domains] {
            page.uint(names.len() as u64);
            names.iter().for_each(|name| page.bytes(name.as_bytes()));
        }
        page.uint(options.all_calls);
        page.uint(options.whole_graphs);
        page.uint(options.call_sites);
        page.uint(options.extent as u64);
        if page.len() > PAGE {
            let why = "the names of the domains and the range to record take more than 3,900 bytes";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        page.resize(PAGE, 0);
        Ok(page)
    }

    /// Reads what [`encode`](Self::encode) wrote, in any format so far. The caller checks the preamble.
    pub fn decode(page: &[u8]) -> Option<Self> {
        if page.len() != PAGE {
            return None;
        }
        let mut input = Take(&page[12 * 8..]);
        let (max_bytes, api_calls, delay, duration) =
            (input.uint()?, input.uint()?, input.uint()?, input.uint()?);
        let mut names = || (0..input.uint()?).map(|_| input.string()).collect::<Option<Vec<_>>>();
        let (inside, domains) = (names()?.pop(), names()?);
        Some(Self {
            cycle_counter: word(page, 7) == 1,
            start: ClockReading { ticks: word(page, 8), ns: word(page, 9) },
            start_unix_ns: word(page, 10),
            machine: word(page, 11),
            options: Options {
                inside,
                domains,
                // The rest of the page is zeros, so a journal that lacks these reads as having none.
                all_calls: input.uint_or_zero()? != 0,
                whole_graphs: input.uint_or_zero()? != 0,
                call_sites: input.uint_or_zero()? != 0,
                extent: match input.uint_or_zero()? {
                    1 => Extent::Window,
                    2 => Extent::Ring,
                    _ => Extent::Run,
                },
                delay: Duration::from_nanos(delay),
                duration: (duration != u64::MAX).then(|| Duration::from_nanos(duration)),
                api_calls: api_calls != 0,
                max_bytes,
            },
        })
    }
}

/// The start of a chunk.
///
/// ```text
/// word 0      "CHNK", then the chunk's size as 32 bits
///      1      USED: the bytes of whole records that follow this header
///      2      the process's number, then the stream's, as 32 bits each
///      3, 4   a clock reading
///      5      the chunk's number in its stream (from format 2)
///      6      the time that its first event counts from (from format 2)
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct ChunkHeader {
    /// The chunk's bytes, this header included; a multiple of [`PAGE`].
    pub size: u32,
    /// The process's number in the journal, from 1.
    pub process: u32,
    /// The stream's number in the journal.
    pub stream: u32,
    /// When the chunk was made.
    pub clock: ClockReading,
    /// Its position in its stream, from 0. A reader that misses a number knows that the ranges it has
    /// seen open may have closed, and that others may have opened.
    pub number: u64,
    /// The time of the stream's last push, pop, mark, start or end before this chunk, or 0.
    pub time: u64,
}

impl ChunkHeader {
    /// Its size.
    pub const BYTES: usize = 56;
    /// Its size in format 1, which had neither `number` nor `time`.
    pub const V1_BYTES: usize = 40;
    /// The word that holds how many bytes of records there are.
    pub const USED: usize = 1;
    const MAGIC: u32 = u32::from_le_bytes(*b"CHNK");

    /// The header of an empty chunk.
    pub fn encode(&self) -> [[u8; 8]; Self::BYTES / 8] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let Self { size, process, stream, clock, number, time } = *self;
        [pair(Self::MAGIC, size), 0, pair(process, stream), clock.ticks, clock.ns, number, time]
            .map(u64::to_le_bytes)
    }

    /// The header in `bytes`, which are [`BYTES`](Self::BYTES) or [`V1_BYTES`](Self::V1_BYTES) long, and how
    /// many bytes of records follow it.
    pub fn decode(bytes: &[u8]) -> Option<(Self, usize)> {
        let pair = |index| (word(bytes, index) as u32, (word(bytes, index) >> 32) as u32);
        let ((magic, size), (process, stream), used) = (pair(0), pair(2), word(bytes, Self::USED));
        let capacity = u64::from(size).checked_sub(bytes.len() as u64)?;
        if magic != Self::MAGIC || !(size as usize).is_multiple_of(PAGE) || used > capacity {
            return None;
        }
        let clock = ClockReading { ticks: word(bytes, 3), ns: word(bytes, 4) };
        let (number, time) =
            if bytes.len() == Self::BYTES { (word(bytes, 5), word(bytes, 6)) } else { (0, 0) };
        Some((Self { size, process, stream, clock, number, time }, used as usize))
    }
}
