//! Memory that one side writes while another may read it: part of a shared file, or of the heap.

use std::fs::File;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::{io, slice};

use nvtx_journal::PAGE;

use crate::os;
use crate::standby::Lease;

/// `len` initialised bytes, aligned for 64-bit words.
#[derive(Debug)]
pub(crate) struct Region {
    start: NonNull<u8>,
    len: usize,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Heap,
    Mapping,
    /// A slot of a ring, which is free again once this is dropped.
    Ring {
        _lease: Lease,
    },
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
        Self { len: words.len() * 8, start: NonNull::from(Box::leak(words)).cast(), source: Source::Heap }
    }

    /// Part of a file. It must have been written already: on a full disk, what is written to a hole is lost.
    pub(crate) fn map(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        Ok(Self { start: os::map(file, offset, len)?, len, source: Source::Mapping })
    }

    /// # Safety
    /// The bytes are inside the region and start on a word, and nothing else writes them while the lease lasts.
    pub(crate) unsafe fn lend(&'static self, offset: usize, len: usize, lease: Lease) -> Self {
        // SAFETY: as the caller promises.
        Self { start: unsafe { self.start.add(offset) }, len, source: Source::Ring { _lease: lease } }
    }

    /// A word of the header or the ledger that the region starts with.
    #[inline(always)]
    pub(crate) fn word(&self, index: usize) -> &AtomicU64 {
        // Every region is at least a page, so the first test settles it for a constant.
        assert!(index < PAGE / 8 || index < self.len / 8);
        // SAFETY: the word is inside the region, and such words are only ever accessed atomically.
        unsafe { self.start.cast().add(index).as_ref() }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    /// The bytes are inside the region, past its header, and nothing writes them meanwhile.
    pub(crate) unsafe fn read(&self, offset: usize, len: usize, read: impl FnOnce(&[u8])) {
        // SAFETY: as the caller promises.
        read(unsafe { slice::from_raw_parts(self.start.add(offset).as_ptr(), len) });
    }

    /// # Safety
    /// The bytes are inside the region, past its header, and nothing else uses them meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn write<T>(&self, offset: usize, len: usize, write: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: as the caller promises.
        write(unsafe { slice::from_raw_parts_mut(self.start.add(offset).as_ptr(), len) })
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the memory came from the matching constructor, and this was its only owner.
        unsafe {
            match self.source {
                Source::Mapping => os::unmap(self.start, self.len),
                Source::Heap => drop(Box::from_raw(ptr::slice_from_raw_parts_mut(
                    self.start.cast::<u64>().as_ptr(),
                    self.len / 8,
                ))),
                Source::Ring { .. } => {}
            }
        }
    }
}
