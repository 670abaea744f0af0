//! Puts blocks that overlap in order: the merge phase of an external sort.
//!
//! A block is opened only when the merge reaches its first row, and one that overlaps no other is
//! not rewritten. Events arrive nearly in order, so few blocks are open at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::block::{BLOCK_ROWS, Block, BlockRows};
use super::codec::Row;

pub(super) fn is_in_order<T: Row>(blocks: &[Block<T>]) -> bool {
    blocks.windows(2).all(|pair| pair[0].last <= pair[1].first)
}

/// Of rows with equal keys, that of the earlier block in `blocks` comes first.
pub(super) fn merge<T: Row>(blocks: Vec<Block<T>>) -> Vec<Block<T>> {
    let mut unopened: Vec<_> = blocks.into_iter().enumerate().collect();
    unopened.sort_by_key(|(age, block)| Reverse((block.first, *age)));
    let mut merge = Merge { heap: BinaryHeap::new(), open: Vec::new(), free: Vec::new() };
    let (mut sorted, mut rows) = (Vec::new(), Vec::new());
    loop {
        let next_block = unopened.last().map(|(age, block)| (block.first, *age));
        while let Some(row) = merge.pop_before(next_block) {
            rows.push(row);
            if rows.len() == BLOCK_ROWS {
                seal(&mut rows, &mut sorted);
            }
        }
        let Some((age, block)) = unopened.pop() else { break };
        let precedes_open =
            merge.heap.peek().is_none_or(|Reverse((key, other, _))| (block.last, age) < (*key, *other));
        let precedes_unopened =
            unopened.last().is_none_or(|(other, next)| (block.last, age) < (next.first, *other));
        if precedes_open && precedes_unopened {
            seal(&mut rows, &mut sorted);
            sorted.push(block);
        } else {
            merge.open(age, &block);
        }
    }
    seal(&mut rows, &mut sorted);
    sorted
}

fn seal<T: Row>(rows: &mut Vec<T>, blocks: &mut Vec<Block<T>>) {
    if !rows.is_empty() {
        blocks.push(Block::pack(rows));
        rows.clear();
    }
}

/// The blocks that are being merged.
struct Merge<T: Row> {
    /// For each: the key of its next row, its age, and its index in `open`.
    heap: BinaryHeap<Reverse<(T::Key, usize, usize)>>,
    /// For each: its next row, and the rest.
    open: Vec<(T, BlockRows)>,
    /// The indices in `open` whose block has ended.
    free: Vec<usize>,
}

impl<T: Row> Merge<T> {
    fn open(&mut self, age: usize, block: &Block<T>) {
        let mut rest = block.rows();
        let Some(row) = rest.next() else { return };
        let index = self.free.pop().unwrap_or(self.open.len());
        match self.open.get_mut(index) {
            Some(slot) => *slot = (row, rest),
            None => self.open.push((row, rest)),
        }
        self.heap.push(Reverse((block.first, age, index)));
    }

    /// The least row, if its key and its block's age come before `limit`.
    #[inline]
    fn pop_before(&mut self, limit: Option<(T::Key, usize)>) -> Option<T> {
        let mut least = self.heap.peek_mut()?;
        let Reverse((key, age, index)) = *least;
        if limit.is_some_and(|limit| limit < (key, age)) {
            return None;
        }
        let (next, rest) = &mut self.open[index];
        let row = *next;
        match rest.next::<T>() {
            Some(following) => (*next, least.0.0) = (following, following.key()),
            None => {
                PeekMut::pop(least);
                self.free.push(index);
            }
        }
        Some(row)
    }
}
