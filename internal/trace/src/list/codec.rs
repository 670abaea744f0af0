//! How the rows of a block become bytes. A saved capture holds the same bytes.

use nvtx_journal::wire::{Put, Take};

use crate::interval::Interval;

/// Something that a [`List`](super::List) can hold.
pub trait Row: Copy {
    /// What a list is ordered by. Rows with equal keys stay in the order in which they were pushed.
    type Key: Ord + Copy + std::fmt::Debug;

    /// Its place in the order.
    fn key(&self) -> Self::Key;

    /// When it happened, so that a block can be skipped without being read. A row that is never
    /// selected by time can leave this out.
    #[inline]
    fn interval(&self) -> Interval {
        Interval::default()
    }

    /// Appends it to a block.
    fn write(&self, out: &mut RowWriter);

    /// Takes what [`write`](Self::write) wrote. `None` means that the bytes ran out or make no sense.
    fn read(input: &mut RowReader<'_>) -> Option<Self>;
}

/// The last values in a block that later ones are stored as differences from. Each block starts
/// from zeros, so it can be read alone.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bases {
    time: u64,
    serials: [u64; 2],
}

/// Writes the rows of one block.
#[derive(Debug, Default)]
pub struct RowWriter {
    pub(crate) bytes: Vec<u8>,
    bases: Bases,
}

impl RowWriter {
    /// A number, in fewer bytes the smaller it is.
    #[inline(always)]
    pub fn uint(&mut self, value: impl Into<u64>) {
        self.bytes.uint(value);
    }

    /// An instant, as its distance from the last one.
    #[inline(always)]
    pub fn instant(&mut self, time: u64) {
        self.bytes.delta(&mut self.bases.time, time);
    }

    /// Its start as an instant, then its length.
    #[inline(always)]
    pub fn interval(&mut self, interval: Interval) {
        self.instant(interval.start);
        self.uint(interval.ns());
    }

    /// A number that is near the last one in the same `SLOT`, 0 or 1, such as a correlation id.
    #[inline(always)]
    pub fn serial<const SLOT: usize>(&mut self, value: impl Into<u64>) {
        self.bytes.delta(&mut self.bases.serials[SLOT], value.into());
    }
}

/// Reads what a [`RowWriter`] wrote. Each method is the inverse of the writer's.
#[derive(Debug)]
pub struct RowReader<'a> {
    pub(crate) input: Take<'a>,
    pub(super) bases: Bases,
}

impl<'a> RowReader<'a> {
    /// Starts at the beginning of a block.
    pub(crate) fn new(block: &'a [u8]) -> Self {
        Self { input: Take(block), bases: Bases::default() }
    }

    /// A number.
    #[inline(always)]
    pub fn uint(&mut self) -> Option<u64> {
        self.input.uint()
    }

    /// A number that must fit in 32 bits.
    #[inline(always)]
    pub fn u32(&mut self) -> Option<u32> {
        self.input.u32()
    }

    /// A number that must be 0 or 1.
    #[inline(always)]
    pub fn flag(&mut self) -> Option<bool> {
        Some(self.input.index(2)? == 1)
    }

    /// An instant.
    #[inline(always)]
    pub fn instant(&mut self) -> Option<u64> {
        self.input.delta(&mut self.bases.time)
    }

    /// An interval.
    #[inline(always)]
    pub fn interval(&mut self) -> Option<Interval> {
        let start = self.instant()?;
        Some(Interval::new(start, start.checked_add(self.uint()?)?))
    }

    /// A number that is near the last one in the same `SLOT`.
    #[inline(always)]
    pub fn serial<const SLOT: usize>(&mut self) -> Option<u64> {
        self.input.delta(&mut self.bases.serials[SLOT])
    }
}

impl Row for Interval {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }

    fn interval(&self) -> Self {
        *self
    }

    fn write(&self, out: &mut RowWriter) {
        out.interval(*self);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        input.interval()
    }
}
