//! Ordered lists that take little memory however long they grow.
//!
//! A [`List`] packs its rows into blocks of a few bytes a row, which go to a temporary file once the
//! process holds many. It takes rows in any order and sorts them without unpacking them all. Every
//! table that grows with the length of a run is one, in a capture and in its analysis.

mod block;
mod codec;
mod iter;
mod lookup;
mod sort;
mod spill;
mod store;

use std::sync::Arc;
use std::{fmt, io, mem};

use self::block::{BLOCK_ROWS, Block};
pub use self::codec::{Row, RowReader, RowWriter};
pub use self::iter::Iter;
pub use self::lookup::{Lookup, Place, search_near};
use crate::interval::Interval;

/// Rows in the order of their [`Row::key`], once [`finish`](Self::finish) has been called. Until then
/// they are in no particular order. Cloning a list shares its blocks.
#[derive(Clone)]
pub struct List<T: Row> {
    /// Most lists are short and have none. Clones share it until one of them changes.
    packed: Option<Arc<Packed<T>>>,
    /// The latest rows. They wait here for any that are a little out of order.
    unpacked: Vec<T>,
}

#[derive(Clone)]
struct Packed<T: Row> {
    blocks: Vec<Block<T>>,
    /// The rows in `blocks`.
    len: usize,
}

impl<T: Row> List<T> {
    /// An empty list.
    pub const fn new() -> Self {
        Self { packed: None, unpacked: Vec::new() }
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.packed.as_ref().map_or(0, |packed| packed.len) + self.unpacked.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a row.
    #[inline]
    pub fn push(&mut self, row: T) {
        if self.unpacked.len() >= BLOCK_ROWS + BLOCK_ROWS / 4 {
            self.pack_earliest();
        }
        self.unpacked.push(row);
    }

    /// Adds rows. If they are in order and about a block's worth, they are packed from where they are.
    pub(crate) fn extend_from_slice(&mut self, rows: &[T]) {
        if is_like_a_block(rows) {
            self.pack_all();
            self.push_block(Block::pack(rows));
        } else {
            self.extend(rows.iter().copied());
        }
    }

    /// Adds all the rows of another list.
    pub fn append(&mut self, mut other: Self) {
        if let Some(packed) = other.packed.take() {
            self.pack_all();
            Arc::unwrap_or_clone(packed).blocks.into_iter().for_each(|block| self.push_block(block));
        }
        self.extend(other.unpacked);
    }

    /// Puts the rows in order. It costs next to nothing if they already are.
    pub fn finish(&mut self) {
        if self.packed.is_none() && self.unpacked.len() < BLOCK_ROWS / 16 {
            self.unpacked.sort_by_key(T::key);
            return;
        }
        self.pack_all();
        if let Some(packed) = self.packed.as_mut().filter(|packed| !sort::is_in_order(&packed.blocks)) {
            let blocks = &mut Arc::make_mut(packed).blocks;
            *blocks = sort::merge(mem::take(blocks));
        }
    }

    /// Every row.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter::new(self.blocks(), &self.unpacked, self.len())
    }

    /// A reader that finds rows by key.
    pub fn lookup(&self) -> Lookup<'_, T> {
        Lookup::new(self)
    }

    /// From the earliest start of a row to the latest end.
    pub fn extent(&self) -> Option<Interval> {
        let blocks = self.blocks().iter().map(|block| block.extent);
        blocks.chain(self.unpacked.iter().map(T::interval)).reduce(Interval::hull)
    }

    /// Replaces each row, and finishes the list. The old blocks are freed as the new ones are made.
    pub fn rewrite(&mut self, mut change: impl FnMut(T) -> T) {
        mem::take(self).consume(|rows| {
            rows.iter_mut().for_each(|row| *row = change(*row));
            self.extend_from_slice(rows);
        });
        self.finish();
    }

    /// Keeps the rows for which `keep` holds, and finishes the list.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        mem::take(self).consume(|rows| {
            rows.retain(&mut keep);
            self.extend_from_slice(rows);
        });
        self.finish();
    }

    /// Visits the rows a block at a time, and frees each block once it has been read.
    pub(crate) fn consume(mut self, mut visit: impl FnMut(&mut Vec<T>)) {
        let mut rows = Vec::new();
        for block in self.packed.into_iter().flat_map(|packed| Arc::unwrap_or_clone(packed).blocks) {
            block.unpack_into(&mut rows);
            drop(block);
            visit(&mut rows);
        }
        visit(&mut self.unpacked);
    }

    /// A finished list of the rows that [meet](Interval::meets) `time`, each as `edge` gives it back.
    /// `edge` must leave a row that lies well inside `time` as it is, since blocks of those are
    /// shared without being read.
    #[must_use]
    pub fn within(&self, time: Interval, mut edge: impl FnMut(T) -> T) -> Self {
        let mut kept = Self::new();
        let mut rows = Vec::new();
        let meets = |row: &&T| time.meets(row.interval());
        for block in self.blocks() {
            if block.extent.start >= time.start && block.extent.end < time.end {
                kept.pack_all();
                kept.push_block(block.clone());
            } else if block.extent.start < time.end && block.extent.end >= time.start {
                block.unpack_into(&mut rows);
                kept.extend(rows.iter().filter(meets).map(|&row| edge(row)));
            }
        }
        kept.extend(self.unpacked.iter().filter(meets).map(|&row| edge(row)));
        kept.finish();
        kept
    }

    /// Gives `write` the bytes of each block, and how many rows it has.
    pub(crate) fn write_blocks(
        &self,
        mut write: impl FnMut(&[u8], usize) -> io::Result<()>,
    ) -> io::Result<()> {
        self.blocks().iter().try_for_each(|block| write(&block.bytes(), block.len))?;
        if self.unpacked.is_empty() {
            return Ok(());
        }
        let mut out = RowWriter::default();
        self.unpacked.iter().for_each(|row| row.write(&mut out));
        write(&out.bytes, self.unpacked.len())
    }

    /// Adds the rows of a block from a file, as far as they can be read and are `valid`. Returns `None`
    /// if that is not to its end.
    pub(crate) fn read_block(&mut self, bytes: &[u8], valid: impl Fn(&T) -> bool) -> Option<()> {
        let (mut input, mut rows) = (RowReader::new(bytes), Vec::with_capacity(bytes.len().min(BLOCK_ROWS)));
        while !input.input.is_empty() {
            let Some(row) = T::read(&mut input).filter(&valid) else {
                self.extend(rows);
                return None;
            };
            rows.push(row);
        }
        // A block that is like our own is kept as it is, which saves packing it again.
        if is_like_a_block(&rows) {
            self.pack_all();
            self.push_block(Block::already_packed(&rows, bytes));
        } else {
            self.extend(rows);
        }
        Some(())
    }

    #[inline]
    fn blocks(&self) -> &[Block<T>] {
        self.packed.as_ref().map_or(&[], |packed| &packed.blocks)
    }

    #[cold]
    fn pack_earliest(&mut self) {
        self.unpacked.sort_by_key(T::key);
        self.push_block(Block::pack(&self.unpacked[..BLOCK_ROWS]));
        self.unpacked.drain(..BLOCK_ROWS);
    }

    fn pack_all(&mut self) {
        let mut rows = mem::take(&mut self.unpacked);
        if !rows.is_empty() {
            rows.sort_by_key(T::key);
            self.push_block(Block::pack(&rows));
        }
    }

    fn push_block(&mut self, block: Block<T>) {
        let packed =
            Arc::make_mut(self.packed.get_or_insert_with(|| Arc::new(Packed { blocks: Vec::new(), len: 0 })));
        packed.len += block.len;
        packed.blocks.push(block);
    }
}

fn is_like_a_block<T: Row>(rows: &[T]) -> bool {
    (BLOCK_ROWS / 2..=BLOCK_ROWS * 2).contains(&rows.len()) && rows.is_sorted_by_key(T::key)
}

impl<T: Row> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Row + PartialEq> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other)
    }
}

impl<T: Row + fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<T: Row> Extend<T> for List<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.push(row));
    }
}

/// The list is finished.
impl<T: Row> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(rows: I) -> Self {
        let mut list = Self::new();
        list.extend(rows);
        list.finish();
        list
    }
}

impl<'a, T: Row> IntoIterator for &'a List<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

#[cfg(test)]
mod tests;
