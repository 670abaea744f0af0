//! The three events that a run has by the million, each with a packed row of its own.

use std::cmp::Reverse;

use nvtx_journal::WorkKind;

use super::payload::Payload;
use crate::ids::{LabelId, ProcessId, Str};
use crate::interval::Interval;
use crate::list::{Row, RowReader, RowWriter};

/// A named stretch of a thread's time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    /// When it opened.
    pub start: u64,
    /// When it closed; never before `start`.
    pub end: u64,
    /// What it is called.
    pub label: LabelId,
    /// The value attached to it.
    pub payload: Option<Payload>,
    /// Unless 0, a number unique in the process to one future. A push/pop range with one is a poll
    /// of that future; a start/end range with one spans its life, and is never blamed for a gap.
    pub task: u64,
    /// It was still open when the recording ended, and `end` is that moment.
    pub cut_short: bool,
}

/// A call of the CUDA runtime or driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// When it was entered.
    pub start: u64,
    /// When it returned; never before `start`.
    pub end: u64,
    /// The function, without a version suffix such as `_v7000`.
    pub name: Str,
    /// Shared, within the process, with the work that it submitted; 0 if none. It may wrap.
    pub correlation: u32,
}

/// A kernel, a copy or a memset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// When it began on the device.
    pub start: u64,
    /// When it ended; never before `start`.
    pub end: u64,
    /// Which of the three it is.
    pub kind: WorkKind,
    /// A kernel's name as its source gave it, which may be mangled. Empty for the other kinds, but for a
    /// copy that is a [`MIGRATION`](Self::MIGRATION).
    pub name: Str,
    /// The bytes copied or set.
    pub bytes: u64,
    /// The process that submitted it.
    pub process: ProcessId,
    /// The stream's number within that process.
    pub stream: u32,
    /// The [`Call::correlation`] of the call that submitted it, or 0.
    pub correlation: u32,
    /// How many blocks a kernel's grid has, up to `u32::MAX`, or 0 if unknown. For a copy that stands for
    /// several of a batch, how many.
    pub blocks: u32,
    /// How many threads each of those blocks has, or 0 if unknown.
    pub block_threads: u32,
    /// The node of the executable graph that it replays, or 0.
    pub graph_node: u64,
}

/// Added to the kind in a row of work that ends with a grid.
const HAS_GRID: u32 = 1 << 5;
/// The same for a graph node, which comes after any grid.
const HAS_GRAPH_NODE: u32 = 1 << 6;

impl Work {
    /// How many kernels, copies or memsets it stands for. Only a copy of a batch stands for several.
    pub fn count(&self) -> u64 {
        if self.kind == WorkKind::Kernel { 1 } else { self.blocks.max(1).into() }
    }

    /// The name of a copy that the driver made by itself, to move pages of managed memory.
    pub const MIGRATION: &str = "page migration";

    /// Whether it is such a copy. No call submits one.
    #[inline]
    pub fn is_migration(&self) -> bool {
        matches!(self.kind, WorkKind::Copy { .. }) && self.name != Str::EMPTY
    }
}

impl Row for Range {
    type Key = (u64, Reverse<u64>);

    #[inline]
    fn key(&self) -> Self::Key {
        self.interval().outer_first()
    }

    #[inline]
    fn interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        let has_more = self.payload.is_some() || self.task != 0 || self.cut_short;
        out.interval(self.interval());
        out.uint(u64::from(self.label.0) << 1 | u64::from(has_more));
        if has_more {
            Payload::write(self.payload, out);
            out.uint(self.task);
            out.uint(self.cut_short);
        }
    }

    #[inline(always)]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (Interval { start, end }, head) = (input.interval()?, input.uint()?);
        let mut range = Self { start, end, label: LabelId((head >> 1).try_into().ok()?), ..Self::default() };
        if head & 1 == 1 {
            (range.payload, range.task, range.cut_short) =
                (Payload::read(input)?, input.uint()?, input.flag()?);
        }
        Some(range)
    }
}

impl Row for Call {
    type Key = (u64, Reverse<u64>);

    #[inline]
    fn key(&self) -> Self::Key {
        self.interval().outer_first()
    }

    #[inline]
    fn interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.interval(self.interval());
        out.uint(self.name.0);
        out.serial::<0>(self.correlation);
    }

    #[inline(always)]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let Interval { start, end } = input.interval()?;
        Some(Self { start, end, name: Str(input.u32()?), correlation: input.serial::<0>()?.try_into().ok()? })
    }
}

impl Row for Work {
    type Key = Interval;

    #[inline]
    fn key(&self) -> Interval {
        self.interval()
    }

    #[inline]
    fn interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        let grid = if self.blocks != 0 || self.block_threads != 0 { HAS_GRID } else { 0 };
        let graph_node = if self.graph_node != 0 { HAS_GRAPH_NODE } else { 0 };
        out.interval(self.interval());
        out.uint(self.kind.code() | grid | graph_node);
        out.uint(self.name.0);
        out.uint(self.bytes);
        out.uint(self.process.0);
        out.uint(self.stream);
        out.serial::<0>(self.correlation);
        if grid != 0 {
            out.uint(self.blocks);
            out.uint(self.block_threads);
        }
        if graph_node != 0 {
            // CUDA puts a graph's number in the upper half and a node's in the lower, and both are small.
            out.uint(self.graph_node >> 32);
            out.uint(self.graph_node as u32);
        }
    }

    #[inline(always)]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (Interval { start, end }, head) = (input.interval()?, input.u32()?);
        let mut work = Self {
            start,
            end,
            kind: WorkKind::from_code(head & !(HAS_GRID | HAS_GRAPH_NODE))?,
            name: Str(input.u32()?),
            bytes: input.uint()?,
            process: ProcessId(input.u32()?),
            stream: input.u32()?,
            correlation: input.serial::<0>()?.try_into().ok()?,
            ..Self::default()
        };
        if head & HAS_GRID != 0 {
            (work.blocks, work.block_threads) = (input.u32()?, input.u32()?);
        }
        if head & HAS_GRAPH_NODE != 0 {
            work.graph_node = u64::from(input.u32()?) << 32 | u64::from(input.u32()?);
        }
        Some(work)
    }
}
