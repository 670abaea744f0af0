//! A run of rows in order, packed into a few bytes each.

use std::sync::Arc;

use nvtx_journal::wire::Take;

use super::codec::{Bases, Row, RowReader, RowWriter};
use super::store::Stored;
use crate::interval::Interval;

/// How many rows a block is given. Reading one row at random costs unpacking this many.
pub(super) const BLOCK_ROWS: usize = 1024;

/// At least one row. Cloning it shares the bytes.
#[derive(Clone, Debug)]
pub(super) struct Block<T: Row> {
    pub(super) first: T::Key,
    pub(super) last: T::Key,
    /// From the earliest start of a row to the latest end.
    pub(super) extent: Interval,
    pub(super) len: usize,
    stored: Arc<Stored>,
}

impl<T: Row> Block<T> {
    /// Packs rows that are in order.
    pub(super) fn pack(rows: &[T]) -> Self {
        let mut out = RowWriter::default();
        out.bytes.reserve(rows.len() * 16);
        rows.iter().for_each(|row| row.write(&mut out));
        Self::already_packed(rows, &out.bytes)
    }

    /// From rows that are in order, and the bytes that they were read from.
    pub(super) fn already_packed(rows: &[T], bytes: &[u8]) -> Self {
        Self {
            first: rows[0].key(),
            last: rows[rows.len() - 1].key(),
            extent: rows.iter().fold(rows[0].interval(), |extent, row| extent.hull(row.interval())),
            len: rows.len(),
            stored: Arc::new(Stored::new(bytes)),
        }
    }

    pub(super) fn bytes(&self) -> Arc<[u8]> {
        self.stored.bytes()
    }

    /// Replaces the contents of `rows` with the block's.
    pub(super) fn unpack_into(&self, rows: &mut Vec<T>) {
        rows.clear();
        self.rows().unpack_up_to(self.len, rows);
    }

    pub(super) fn rows(&self) -> BlockRows {
        BlockRows { bytes: Some(self.bytes()), offset: 0, left: self.len, bases: Bases::default() }
    }
}

#[inline(always)]
fn read<T: Row>(input: &mut RowReader<'_>) -> T {
    T::read(input).expect("a block holds the rows that were packed into it")
}

/// Unpacks a block a little at a time, so that thousands can be open at once.
#[derive(Clone, Debug, Default)]
pub(super) struct BlockRows {
    bytes: Option<Arc<[u8]>>,
    offset: usize,
    left: usize,
    bases: Bases,
}

impl BlockRows {
    /// How many rows have not been unpacked.
    pub(super) fn left(&self) -> usize {
        self.left
    }

    #[inline]
    pub(super) fn next<T: Row>(&mut self) -> Option<T> {
        self.left = self.left.checked_sub(1)?;
        Some(self.resume(read))
    }

    /// Appends up to `count` rows, and returns how many.
    pub(super) fn unpack_up_to<T: Row>(&mut self, count: usize, rows: &mut Vec<T>) -> usize {
        let count = count.min(self.left);
        self.left -= count;
        rows.reserve(count);
        self.resume(|input| {
            for _ in 0..count {
                rows.push(read(input));
            }
        });
        count
    }

    /// Lets `unpack` read on from where the last call stopped.
    #[inline(always)]
    fn resume<R>(&mut self, unpack: impl FnOnce(&mut RowReader<'_>) -> R) -> R {
        let bytes = self.bytes.as_deref().unwrap_or_default();
        let mut input = RowReader { input: Take(&bytes[self.offset..]), bases: self.bases };
        let result = unpack(&mut input);
        (self.offset, self.bases) = (bytes.len() - input.input.0.len(), input.bases);
        result
    }
}
