//! Memory that one side writes while another may read it: part of a shared file, or of the heap.

use std::fs::File;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, slice};

use nvtx_capture::journal::ChunkHeader;

use crate::os;

/// `len` initialised bytes, aligned for 64-bit words.
#[derive(Debug)]
pub(crate) struct Region {
    start: NonNull<u8>,
    len: usize,
    mapped: bool,
}

// SAFETY: a region owns its memory. Shared access is to atomic words, or to bytes that `Chunk` has published.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    /// `start`, then zeros, `len` bytes in all.
    pub(crate) fn heap(start: &[u8], len: usize) -> Self {
        let mut words = vec![0_u64; len / 8].into_boxed_slice();
        words
            .iter_mut()
            .zip(start.as_chunks().0)
            .for_each(|(word, bytes)| *word = u64::from_ne_bytes(*bytes));
        Self { len: words.len() * 8, start: NonNull::from(Box::leak(words)).cast(), mapped: false }
    }

    /// Part of a file. It must have been written already: on a full disk, touching a hole raises `SIGBUS`.
    pub(crate) fn map(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        Ok(Self { start: os::map(file, offset, len)?, len, mapped: true })
    }

    /// A word of the header that the region starts with.
    #[inline(always)]
    pub(crate) fn word(&self, index: usize) -> &AtomicU64 {
        debug_assert!(index * 8 < ChunkHeader::BYTES || index <= nvtx_capture::journal::Header::STREAMS);
        // SAFETY: every region is at least a page, and a header's words are only ever accessed atomically.
        unsafe { self.start.cast().add(index).as_ref() }
    }

    /// Appends the chunk that this region holds, as far as its writer has published it.
    pub(crate) fn copy_chunk(&self, out: &mut Vec<u8>) {
        let (end, mut header) = (out.len() + self.len, [0; ChunkHeader::BYTES / 8]);
        header
            .iter_mut()
            .enumerate()
            .for_each(|(index, word)| *word = self.word(index).load(Ordering::Acquire));
        out.extend(header.iter().flat_map(|word| word.to_ne_bytes()));
        let used = u64::from_le(header[ChunkHeader::USED]) as usize;
        // SAFETY: `Chunk` stored `used` with release order after writing those bytes, and never writes them again.
        out.extend(unsafe { slice::from_raw_parts(self.start.add(ChunkHeader::BYTES).as_ptr(), used) });
        out.resize(end, 0);
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the memory came from the matching constructor, and this was its only owner.
        unsafe {
            if self.mapped {
                os::unmap(self.start, self.len);
            } else {
                drop(Box::from_raw(ptr::slice_from_raw_parts_mut(
                    self.start.cast::<u64>().as_ptr(),
                    self.len / 8,
                )));
            }
        }
    }
}

/// The writing end of a region that holds a chunk. A region has only one.
#[derive(Debug)]
pub(crate) struct Chunk {
    /// The region's start, kept here to spare the hot path a load.
    start: NonNull<u8>,
    used: usize,
    capacity: usize,
    _region: Option<Arc<Region>>,
}

// SAFETY: `start` points into the region that the chunk keeps alive.
unsafe impl Send for Chunk {}

impl Chunk {
    /// A chunk with no room.
    pub(crate) const NONE: Self = Self { start: NonNull::dangling(), used: 0, capacity: 0, _region: None };

    /// The chunk, and its region for a reader.
    pub(crate) fn new(region: Region) -> (Self, Arc<Region>) {
        let (start, capacity, region) = (region.start, region.len - ChunkHeader::BYTES, Arc::new(region));
        (Self { start, used: 0, capacity, _region: Some(region.clone()) }, region)
    }

    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        self.capacity - self.used
    }

    /// If there is room for `len` bytes, has `write` fill them, and publishes as many as it says it used.
    #[inline(always)]
    pub(crate) fn append(&mut self, len: usize, write: impl FnOnce(&mut [u8]) -> usize) -> bool {
        if len == 0 || self.room() < len {
            return false;
        }
        // SAFETY: the bytes are inside the region, and nothing reads them until they are published.
        let free = unsafe {
            slice::from_raw_parts_mut(self.start.add(ChunkHeader::BYTES + self.used).as_ptr(), len)
        };
        self.used += write(free).min(len);
        // SAFETY: there was room, so there is a region, and this is an aligned word of its header.
        let used = unsafe { self.start.cast::<AtomicU64>().add(ChunkHeader::USED).as_ref() };
        used.store((self.used as u64).to_le(), Ordering::Release);
        true
    }
}
