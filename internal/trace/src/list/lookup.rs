//! Finds rows by key in a finished list.

use super::List;
use super::block::BLOCK_ROWS;
use super::codec::Row;

/// The most memory that one [`Lookup`] spends on unpacked blocks.
const CACHE_BYTES: usize = 32 << 20;

/// Reads a finished list at any place. It is quickest when each place is near the last.
///
/// It keeps a few blocks unpacked, and keeps more if it finds that it unpacks the same ones again.
#[derive(Debug)]
pub struct Lookup<'a, T: Row> {
    list: &'a List<T>,
    /// Unpacked blocks with their numbers. A block's slot is its number modulo the length.
    cache: Vec<(usize, Vec<T>)>,
    /// How many blocks have been unpacked since the cache last grew.
    misses: usize,
    /// The answer of the last search.
    last: Place,
}

/// A place between two rows of a list, from [`Lookup::find`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The block of the row after it. The list's unpacked rows count as one more block.
    block: usize,
    row: usize,
}

impl<'a, T: Row> Lookup<'a, T> {
    pub(super) fn new(list: &'a List<T>) -> Self {
        Self { list, cache: Vec::new(), misses: 0, last: Place::default() }
    }

    /// The place after the rows whose keys are `before` it, as `partition_point` finds in a slice.
    #[inline]
    pub fn find(&mut self, before: impl Fn(T::Key) -> bool) -> Place {
        let block = search_near(self.list.blocks(), self.last.block, |block| before(block.last));
        let hint = if block == self.last.block { self.last.row } else { 0 };
        self.last = Place { block, row: search_near(self.rows(block), hint, |row| before(row.key())) };
        self.last
    }

    /// The row before a place.
    #[inline]
    pub fn before(&mut self, place: Place) -> Option<T> {
        match place.row.checked_sub(1) {
            Some(row) => Some(self.rows(place.block)[row]),
            None => self.rows(place.block.checked_sub(1)?).last().copied(),
        }
    }

    /// The row after a place, which then moves past it.
    #[inline]
    pub fn next(&mut self, place: &mut Place) -> Option<T> {
        let is_packed = place.block < self.list.blocks().len();
        let rows = self.rows(place.block);
        let row = *rows.get(place.row)?;
        place.row += 1;
        if is_packed && place.row == rows.len() {
            *place = Place { block: place.block + 1, row: 0 };
        }
        Some(row)
    }

    #[inline]
    fn rows(&mut self, block: usize) -> &[T] {
        if block == self.list.blocks().len() {
            return &self.list.unpacked;
        }
        if self.cache.get(self.slot(block)).is_none_or(|(cached, _)| *cached != block) {
            self.unpack(block);
        }
        &self.cache[self.slot(block)].1
    }

    #[inline]
    fn slot(&self, block: usize) -> usize {
        block & self.cache.len().wrapping_sub(1)
    }

    #[cold]
    fn unpack(&mut self, block: usize) {
        let blocks = self.list.blocks();
        self.misses += 1;
        let can_grow = self.cache.len() < blocks.len()
            && self.cache.len() * 8 * BLOCK_ROWS * size_of::<T>() <= CACHE_BYTES;
        if self.cache.is_empty() || (self.misses > 2 * blocks.len() && can_grow) {
            self.cache.resize((self.cache.len() * 8).max(4), (usize::MAX, Vec::new()));
            self.misses = 0;
        }
        let slot = self.slot(block);
        self.cache[slot].0 = block;
        blocks[block].unpack_into(&mut self.cache[slot].1);
    }
}

/// `partition_point`, for an answer that is likely near `hint`, which is at most the length.
#[inline]
pub fn search_near<T>(list: &[T], hint: usize, before: impl Fn(&T) -> bool) -> usize {
    let (mut from, mut stride) = (hint, 1);
    while from > 0 && !before(&list[from - 1]) {
        (from, stride) = (from.saturating_sub(stride), stride * 2);
    }
    let (rest, mut end) = (&list[from..], 1);
    while end <= rest.len() && before(&rest[end - 1]) {
        end *= 2;
    }
    from + end / 2 + rest[end / 2..(end - 1).min(rest.len())].partition_point(before)
}
