//! Reads the finished records of a buffer that CUPTI still holds, each exactly once.
//!
//! CUPTI gives buffers back in order, and only when all of their work has finished. So one long kernel, or a queue
//! that never empties, would keep everything after it from the disk. But the memory is ours, and CUPTI marks the
//! records that it has yet to complete.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::pool::Buffer;

/// Set in a record's kind until CUPTI has filled in its times. No header declares it, but releases from 12.0 to
/// 13.5 all use it. A release that did not would have unknown kinds, at which reading stops.
const UNFINISHED: u32 = 1 << 31;
/// No record that we ask for is nearly this long.
pub(super) const LONGEST_RECORD: usize = 512;

/// A lent buffer, and what has been read of it. Offsets are in bytes.
#[derive(Debug)]
pub(super) struct Loan {
    pub(super) buffer: Buffer,
    /// Every record before this has been read, or is in `unfinished`.
    seen: usize,
    /// Ascending.
    unfinished: Vec<usize>,
}

impl Loan {
    pub(super) fn new(buffer: Buffer) -> Self {
        Self { buffer, seen: 0, unfinished: Vec::new() }
    }

    /// Visits the records that have become complete. `size_of` gives the size of a kind that it knows, which
    /// is at most [`LONGEST_RECORD`].
    pub(super) fn read_finished(
        &mut self,
        size_of: &mut impl FnMut(u32) -> Option<usize>,
        visit: &mut impl FnMut(&[u8]),
    ) {
        let buffer = &self.buffer;
        // The record's size, and whether it was read.
        let mut try_read = |offset: usize| {
            let words = buffer.words().get(offset / 8..)?;
            let [a, b, c, d, ..] = words.first()?.load(Acquire).to_ne_bytes();
            let kind = Some(u32::from_ne_bytes([a, b, c, d])).filter(|&kind| kind != 0)?;
            let size = size_of(kind & !UNFINISHED).filter(|size| *size >= 8)?;
            let words = words.get(..size / 8)?;
            if kind & UNFINISHED != 0 {
                return Some((size, false));
            }
            let mut copy = [0; LONGEST_RECORD];
            for (bytes, word) in copy.chunks_exact_mut(8).zip(words) {
                bytes.copy_from_slice(&word.load(Relaxed).to_ne_bytes());
            }
            visit(&copy[..size]);
            Some((size, true))
        };
        self.unfinished.retain(|&offset| !matches!(try_read(offset), Some((_, true))));
        while let Some((size, was_read)) = try_read(self.seen) {
            if !was_read {
                self.unfinished.push(self.seen);
            }
            self.seen += size;
        }
    }

    /// Whether [`read_finished`](Self::read_finished) has visited the record at `offset`.
    pub(super) fn has_read(&self, offset: usize) -> bool {
        offset < self.seen && self.unfinished.binary_search(&offset).is_err()
    }

    /// Whether the buffer holds nothing that is still awaited.
    pub(super) fn is_spent(&self) -> bool {
        self.unfinished.is_empty()
    }
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::super::pool;
    use super::*;

    /// Records come and finish in a random order, with reads in between. A record's kind is its length in words.
    #[test]
    fn every_record_is_read_once_and_only_when_it_is_complete() {
        for seed in 1..200_u64 {
            let mut state = seed;
            let mut random = |below: usize| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (state >> 33) as usize % below
            };
            pool::lend();
            let mut loan = Loan::new(pool::take_newly_lent().pop().unwrap());
            let (mut starts, mut end, mut finished, mut read) = (Vec::new(), 0, Vec::new(), Vec::new());
            for _ in 0..120 {
                let (words, length) = (loan.buffer.words(), 2 + random(30));
                match random(3) {
                    0 if end + length <= words.len() => {
                        words[end].store(length as u64 | u64::from(UNFINISHED), Relaxed);
                        starts.push(end);
                        end += length;
                    }
                    1 if !starts.is_empty() => {
                        let start = starts.swap_remove(random(starts.len()));
                        words[start + 1].store(start as u64 + 1, Relaxed);
                        words[start].fetch_and(!u64::from(UNFINISHED), Relaxed);
                        finished.push(start);
                    }
                    _ => {
                        let mut visit = |record: &[u8]| {
                            read.push(u64::from_ne_bytes(record[8..16].try_into().unwrap()) as usize - 1);
                        };
                        loan.read_finished(&mut |kind| Some(8 * kind as usize), &mut visit);
                        read.sort_unstable();
                        finished.sort_unstable();
                        assert_eq!(read, finished, "seed {seed}");
                        assert!(finished.iter().all(|start| loan.has_read(8 * start)));
                        assert!(starts.iter().all(|start| !loan.has_read(8 * start)));
                    }
                }
            }
        }
    }
}
