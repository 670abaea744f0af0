//! Reads a list from its start to its end.

use std::slice;

use super::block::{Block, BlockRows};
use super::codec::Row;

/// How many rows are unpacked at a time. A tight loop over these is twice as quick as unpacking each
/// when it is asked for, and they are few enough for thousands of iterators to be open at once.
const BATCH_ROWS: usize = 64;

/// The rows of a [`List`](super::List), in order.
#[derive(Clone, Debug)]
pub struct Iter<'a, T: Row> {
    /// Unpacked rows, of which `taken` have been handed out.
    batch: Vec<T>,
    taken: usize,
    block: BlockRows,
    blocks: slice::Iter<'a, Block<T>>,
    /// The rows that follow the blocks.
    unpacked: &'a [T],
    /// How many rows are not yet in `batch`.
    left: usize,
}

impl<'a, T: Row> Iter<'a, T> {
    pub(super) fn new(blocks: &'a [Block<T>], unpacked: &'a [T], len: usize) -> Self {
        Self {
            batch: Vec::new(),
            taken: 0,
            block: BlockRows::default(),
            blocks: blocks.iter(),
            unpacked,
            left: len,
        }
    }

    /// The next `count` rows, or as many as there are.
    #[inline]
    pub fn next_slice(&mut self, count: usize) -> &[T] {
        if self.batch.len() - self.taken < count {
            self.refill(count);
        }
        let start = self.taken;
        self.taken = self.batch.len().min(start + count);
        &self.batch[start..self.taken]
    }

    /// The next row, which stays the next.
    #[inline]
    pub fn peek(&mut self) -> Option<&T> {
        if self.taken == self.batch.len() && self.left > 0 {
            self.refill(1);
        }
        self.batch.get(self.taken)
    }

    /// The next row, if it is `wanted`.
    #[inline]
    pub fn next_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let row = *self.peek().filter(|row| wanted(row))?;
        self.taken += 1;
        Some(row)
    }

    /// Makes at least `count` rows ready, if there are that many.
    #[inline(never)]
    fn refill(&mut self, count: usize) {
        self.batch.drain(..self.taken);
        self.taken = 0;
        let (ready, wanted) = (self.batch.len(), count.max(BATCH_ROWS));
        while self.batch.len() < wanted {
            if self.block.unpack_up_to(wanted - self.batch.len(), &mut self.batch) > 0 {
                continue;
            }
            let Some(block) = self.blocks.next() else {
                let (rows, rest) = self.unpacked.split_at(self.unpacked.len().min(wanted - self.batch.len()));
                self.batch.extend_from_slice(rows);
                self.unpacked = rest;
                break;
            };
            self.block = block.rows();
        }
        self.left -= self.batch.len() - ready;
    }
}

impl<T: Row> Iterator for Iter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let row = *self.peek()?;
        self.taken += 1;
        Some(row)
    }

    /// Passes over whole blocks without reading them.
    fn nth(&mut self, mut skipped: usize) -> Option<T> {
        while skipped > 0 {
            let begun = self.batch.len() - self.taken + self.block.left();
            if let Some(block) = self.blocks.as_slice().first().filter(|block| begun + block.len <= skipped) {
                self.left -= self.block.left() + block.len;
                skipped -= begun + block.len;
                (self.taken, self.block) = (self.batch.len(), BlockRows::default());
                self.blocks.next();
            } else {
                self.next()?;
                skipped -= 1;
            }
        }
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.left + self.batch.len() - self.taken;
        (len, Some(len))
    }
}

impl<T: Row> ExactSizeIterator for Iter<'_, T> {}
