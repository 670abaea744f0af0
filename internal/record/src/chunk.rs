//! How a thread publishes records without a lock, to a reader that may come at any moment.
//! The tests run this file under loom, over a model of `Region`.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use nvtx_journal::ChunkHeader;

use crate::region::Region;

/// The writing end of a region that holds a chunk. A region has only one.
#[derive(Debug)]
pub(crate) struct Chunk {
    region: Arc<Region>,
    used: usize,
    capacity: usize,
}

impl Chunk {
    /// The chunk, and its region for [`copy`].
    pub(crate) fn new(region: Region) -> (Self, Arc<Region>) {
        let (capacity, region) = (region.len() - ChunkHeader::BYTES, Arc::new(region));
        (Self { region: region.clone(), used: 0, capacity }, region)
    }

    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        self.capacity - self.used
    }

    /// If there is room for `len` bytes, has `write` fill them, and publishes as many as it says it used.
    #[inline(always)]
    pub(crate) fn append(&mut self, len: usize, write: impl FnOnce(&mut [u8]) -> usize) -> bool {
        if self.room() < len {
            return false;
        }
        let used = self.region.word(ChunkHeader::USED);
        // SAFETY: there is room, and nothing reads these bytes until they are published.
        self.used += unsafe { self.region.write(ChunkHeader::BYTES + self.used, len, write) }.min(len);
        used.store((self.used as u64).to_le(), Release);
        true
    }

    /// If there is room for `bytes`, publishes them.
    #[inline]
    pub(crate) fn append_bytes(&mut self, bytes: &[u8]) -> bool {
        self.append(bytes.len(), |free| {
            free.copy_from_slice(bytes);
            bytes.len()
        })
    }
}

/// Appends the chunk that a region holds to `out`, as far as its writer has published it.
pub(crate) fn copy(region: &Region, out: &mut Vec<u8>) {
    let end = out.len() + region.len();
    let header: [u64; ChunkHeader::BYTES / 8] = std::array::from_fn(|index| region.word(index).load(Acquire));
    out.extend(header.iter().flat_map(|word| word.to_ne_bytes()));
    let used = u64::from_le(header[ChunkHeader::USED]) as usize;
    // SAFETY: `append` stored `used` after writing those bytes, and never writes them again.
    unsafe { region.read(ChunkHeader::BYTES, used, |records| out.extend(records)) };
    out.resize(end, 0);
}
