//! A trace's events as packed rows, which is how they wait until the whole trace has been seen.
//!
//! Their times are the trace's own nanoseconds plus [`TIME_ZERO`], because those may be negative.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{FastMap, Interval, List, Str, Strings};

use super::event::Role;
use super::memory::MemoryRecord;
use super::spans::SpanEdge;
use super::syncs::SyncRecord;
use crate::builder::MAX_INSTANT;

/// What a timestamp of 0 is stored as.
pub(super) const TIME_ZERO: u64 = MAX_INSTANT as u64;

/// Everything that a trace says.
#[derive(Default)]
pub(super) struct Trace {
    /// The events' names. They enter the capture in time order, whatever their order in the trace.
    pub(super) names: Strings,
    pub(super) threads: Vec<ThreadRecords>,
    /// By CUDA ordinal.
    pub(super) work: BTreeMap<u32, List<WorkRecord>>,
    /// These describe other events, and are no part of the extent.
    pub(super) syncs: List<SyncRecord>,
    /// So do these.
    pub(super) memory: List<MemoryRecord>,
    /// The two ends of each async range, until they are paired.
    pub(super) span_edges: List<SpanEdge>,
    /// By pid and name.
    pub(super) counters: BTreeMap<(i64, String), List<CounterRecord>>,
    /// The names of processes and threads, by pid and, for a thread's, tid.
    pub(super) titles: FastMap<(i64, Option<i64>), String>,
    /// By CUDA ordinal.
    pub(super) gpus: FastMap<u32, Gpu>,
    pub(super) host: String,
    pub(super) rank: Option<u32>,
    /// The wall-clock time from which timestamps count.
    pub(super) base_unix_ns: i64,
}

/// What a trace says of a GPU.
#[derive(Clone, Default)]
pub(super) struct Gpu {
    pub(super) name: String,
    pub(super) uuid: String,
    pub(super) multiprocessors: u32,
}

/// What one thread did.
#[derive(Default)]
pub(super) struct ThreadRecords {
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) ranges: List<Record>,
    /// Async ranges that began on it.
    pub(super) spans: List<Record>,
    pub(super) calls: List<Record>,
    pub(super) overhead: List<Record>,
    pub(super) marks: List<Record>,
    pub(super) python: List<Record>,
    pub(super) edges: List<Edge>,
    /// Events with XLA's details, until it is known whether this is a stream of a GPU.
    pub(super) detailed: List<WorkRecord>,
}

impl Trace {
    /// From the earliest start to the latest end.
    pub(super) fn extent(&self) -> Option<Interval> {
        let threads = self.threads.iter().map(ThreadRecords::extent);
        let work = self.work.values().map(List::extent);
        threads.chain(work).chain(self.counters.values().map(List::extent)).flatten().reduce(Interval::hull)
    }

    /// The name of a process or, with a `tid`, of a thread. It may be empty.
    pub(super) fn title(&self, pid: i64, tid: Option<i64>) -> &str {
        self.titles.get(&(pid, tid)).map_or("", String::as_str)
    }
}

impl ThreadRecords {
    /// `None` if it has no events.
    pub(super) fn extent(&self) -> Option<Interval> {
        let extents = self.lists().map(List::extent);
        extents.into_iter().chain([self.edges.extent()]).flatten().reduce(Interval::hull)
    }

    /// Every list of plain records.
    pub(super) fn lists(&self) -> [&List<Record>; 6] {
        [&self.ranges, &self.spans, &self.calls, &self.overhead, &self.marks, &self.python]
    }

    pub(super) fn lists_mut(&mut self) -> [&mut List<Record>; 6] {
        [
            &mut self.ranges,
            &mut self.spans,
            &mut self.calls,
            &mut self.overhead,
            &mut self.marks,
            &mut self.python,
        ]
    }
}

/// An event's interval, with what its role needs.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) time: Interval,
    /// One of [`Trace::names`].
    pub(super) name: Str,
    /// The number that an operator shares with the calls and the work made inside it, or 0.
    pub(super) operator: u32,
    pub(super) correlation: u32,
    pub(super) role: Role,
    pub(super) cut_short: bool,
}

impl Row for Record {
    /// Old traces count whole microseconds, so equal times are common. Operators are numbered as they begin.
    type Key = ((u64, Reverse<u64>), Role, u32, u32);

    #[inline]
    fn key(&self) -> Self::Key {
        (self.time.outer_first(), self.role, self.correlation, self.operator)
    }

    #[inline]
    fn interval(&self) -> Interval {
        self.time
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.interval(self.time);
        out.uint(self.name.0);
        out.serial::<0>(self.operator);
        out.serial::<1>(self.correlation);
        out.uint((self.role as u8) << 1 | u8::from(self.cut_short));
    }

    #[inline(always)]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (time, name) = (input.interval()?, Str(input.u32()?));
        let (operator, correlation) = (input.serial::<0>()? as u32, input.serial::<1>()? as u32);
        let role_and_flag = input.u32()? as usize;
        let (role, cut_short) = (*Role::ALL.get(role_and_flag >> 1)?, role_and_flag & 1 == 1);
        Some(Self { time, name, operator, correlation, role, cut_short })
    }
}

/// A kernel, a copy or a memset. The trace does not say whose it is.
#[derive(Clone, Copy)]
pub(super) struct WorkRecord {
    pub(super) record: Record,
    pub(super) stream: u32,
    pub(super) bytes: u64,
    pub(super) blocks: u32,
    pub(super) block_threads: u32,
    pub(super) graph_node: u64,
}

impl WorkRecord {
    /// Work of which nothing more is known.
    pub(super) fn plain(record: Record) -> Self {
        Self { record, stream: 0, bytes: 0, blocks: 0, block_threads: 0, graph_node: 0 }
    }
}

impl Row for WorkRecord {
    type Key = <Record as Row>::Key;

    #[inline]
    fn key(&self) -> Self::Key {
        self.record.key()
    }

    #[inline]
    fn interval(&self) -> Interval {
        self.record.time
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        self.record.write(out);
        out.uint(self.stream);
        out.uint(self.bytes);
        out.uint(self.blocks);
        out.uint(self.block_threads);
        out.uint(self.graph_node);
    }

    #[inline]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self {
            record: Record::read(input)?,
            stream: input.u32()?,
            bytes: input.uint()?,
            blocks: input.u32()?,
            block_threads: input.u32()?,
            graph_node: input.uint()?,
        })
    }
}

/// Half of a range that is written as two events, `B` and `E`.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) record: Record,
    pub(super) begins: bool,
}

impl Row for Edge {
    /// Only their order in the trace tells how edges at one instant pair up.
    type Key = u64;

    fn key(&self) -> u64 {
        self.record.time.start
    }

    fn interval(&self) -> Interval {
        self.record.time
    }

    fn write(&self, out: &mut RowWriter) {
        self.record.write(out);
        out.uint(self.begins);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { record: Record::read(input)?, begins: input.flag()? })
    }
}

/// One value of a counter.
#[derive(Clone, Copy)]
pub(super) struct CounterRecord {
    pub(super) time: u64,
    pub(super) value: f64,
}

impl Row for CounterRecord {
    /// The time, then a number that orders values as [`f64::total_cmp`] does.
    type Key = (u64, i64);

    fn key(&self) -> Self::Key {
        let bits = self.value.to_bits() as i64;
        (self.time, if bits < 0 { bits ^ i64::MAX } else { bits })
    }

    fn interval(&self) -> Interval {
        Interval::new(self.time, self.time)
    }

    fn write(&self, out: &mut RowWriter) {
        out.instant(self.time);
        // Reversed, the zero bits at the end of a whole number take no room.
        out.uint(self.value.to_bits().reverse_bits());
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { time: input.instant()?, value: f64::from_bits(input.uint()?.reverse_bits()) })
    }
}
