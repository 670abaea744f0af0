//! A model of the recorder's `Region`, in which loom sees every access, and the test of `chunk` over it.

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU64;
use nvtx_journal::ChunkHeader;

use crate::chunk::{self, Chunk};

#[derive(Debug)]
pub(crate) struct Region {
    words: [AtomicU64; ChunkHeader::BYTES / 8],
    bytes: [UnsafeCell<u8>; 8],
}

// SAFETY: loom runs one thread at a time, and fails the test on an access that would be a race.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) fn word(&self, index: usize) -> &AtomicU64 {
        &self.words[index]
    }

    pub(crate) fn len(&self) -> usize {
        ChunkHeader::BYTES + self.bytes.len()
    }

    pub(crate) unsafe fn read(&self, offset: usize, len: usize, read: impl FnOnce(&[u8])) {
        let cells = &self.bytes[offset - ChunkHeader::BYTES..][..len];
        // SAFETY: loom checks it.
        read(&cells.iter().map(|cell| cell.with(|byte| unsafe { *byte })).collect::<Vec<_>>());
    }

    pub(crate) unsafe fn write<T>(&self, offset: usize, len: usize, write: impl FnOnce(&mut [u8]) -> T) -> T {
        let mut bytes = vec![0; len];
        let result = write(&mut bytes);
        for (cell, value) in self.bytes[offset - ChunkHeader::BYTES..].iter().zip(bytes) {
            // SAFETY: loom checks it.
            cell.with_mut(|byte| unsafe { *byte = value });
        }
        result
    }
}

#[test]
fn a_reader_sees_whole_records_or_none_in_every_interleaving() {
    loom::model(|| {
        let bytes = std::array::from_fn(|_| UnsafeCell::new(0));
        let (mut chunk, region) = Chunk::new(Region { words: Default::default(), bytes });
        let writer = loom::thread::spawn(move || {
            // As a plain event does, the first asks for more room than it uses.
            let first = chunk.append(4, |free| {
                free[..3].fill(1);
                3
            });
            [first, chunk.append_bytes(&[2; 3]), chunk.append_bytes(&[3; 3])]
        });
        let mut copy = Vec::new();
        chunk::copy(&region, &mut copy);
        let (used, records) = (usize::from(copy[ChunkHeader::USED * 8]), &copy[ChunkHeader::BYTES..]);
        assert!([0, 3, 6].contains(&used));
        assert_eq!(records[..used], [1, 1, 1, 2, 2, 2][..used]);
        assert_eq!(writer.join().unwrap(), [true, true, false]);
    });
}
