//! A journal of bounded size, in which new chunks take the place of old ones.
//!
//! Its slots are taken in turn. One is passed over while a thread writes to it, and for half a lap after that. So
//! everything since some instant, the *horizon*, is still there, however slowly a thread fills its chunk.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::{io, process};

use nvtx_journal::ChunkHeader;

use super::board::SECTION;
use crate::os;
use crate::region::Region;

const SLOTS: usize = 1536;
const SLOTS_OFFSET: usize = 3 * SECTION;

/// The words of the table that come before those of the slots: how many turns have been taken, and the horizon.
const TURNS: usize = 0;
const HORIZON: usize = 1;

#[derive(Debug)]
pub(crate) struct Ring {
    table: Region,
    slots: Region,
}

/// A slot's words in the table.
struct Entry<'a> {
    /// Its generation, which is odd while it is being emptied, and the writing process or 0, as 32 bits each.
    state: &'a AtomicU64,
    /// When its writer let go of it: in turns, and on `CLOCK_MONOTONIC`.
    freed_turn: &'a AtomicU64,
    freed_ns: &'a AtomicU64,
}

const GENERATION: u64 = 1 << 32;

/// A chunk's header and its records.
type CopiedChunk = (ChunkHeader, Vec<u8>);

/// A slot that this process writes to, until it is dropped.
#[derive(Debug)]
pub(crate) struct Lease {
    ring: &'static Ring,
    slot: usize,
    pid: u32,
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A forked child drops its copy of its parent's.
        if self.pid == process::id() {
            self.ring.free(self.slot, self.pid);
        }
    }
}

impl Ring {
    pub(crate) const SLOT_BYTES: usize = 32 << 10;
    /// Where in the board's file the journal's header is, and how long that file is.
    pub(crate) const FRONT_OFFSET: u64 = SECTION as u64;
    pub(super) const FILE_BYTES: u64 = (SLOTS_OFFSET + SLOTS * Self::SLOT_BYTES) as u64;

    /// Maps it for the life of the process.
    pub(super) fn map(file: &File) -> io::Result<&'static Self> {
        let table = Region::map(file, 2 * SECTION as u64, SECTION)?;
        let slots = Region::map(file, SLOTS_OFFSET as u64, SLOTS * Self::SLOT_BYTES)?;
        Ok(Box::leak(Box::new(Self { table, slots })))
    }

    fn entry(&self, slot: usize) -> Entry<'_> {
        let [state, freed_turn, freed_ns] = [0, 1, 2].map(|word| self.table.word(8 + 3 * slot + word));
        Entry { state, freed_turn, freed_ns }
    }

    fn turn(taken: u64) -> u64 {
        // A slot that was never used has then been free for a whole lap.
        taken + SLOTS as u64
    }

    /// A slot that starts with this header, unless threads are writing to them all.
    pub(crate) fn claim(&'static self, header: &[[u8; 8]]) -> Option<Region> {
        let pid = process::id();
        (0..2 * SLOTS).find_map(|_| {
            let turn = Self::turn(self.table.word(TURNS).fetch_add(1, Relaxed));
            let slot = (turn % SLOTS as u64) as usize;
            let entry = self.entry(slot);
            let free = entry.state.load(Acquire);
            if free as u32 != 0 || turn < entry.freed_turn.load(Relaxed) + SLOTS as u64 / 2 {
                return None;
            }
            self.forget_until(entry.freed_ns.load(Relaxed));
            let emptying = free.wrapping_add(GENERATION) | GENERATION | u64::from(pid);
            entry.state.compare_exchange(free, emptying, AcqRel, Relaxed).ok()?;
            // SAFETY: the slot is inside the ring, and the exchange has made it ours until the lease is dropped.
            let region = unsafe {
                self.slots.lend(slot * Self::SLOT_BYTES, Self::SLOT_BYTES, Lease { ring: self, slot, pid })
            };
            for (index, word) in header.iter().enumerate() {
                region.word(index).store(u64::from_ne_bytes(*word), Release);
            }
            entry.state.store(emptying.wrapping_add(GENERATION), Release);
            Some(region)
        })
    }

    fn free(&self, slot: usize, writer: u32) {
        let entry = self.entry(slot);
        let state = entry.state.load(Relaxed);
        if state as u32 == writer {
            entry.freed_turn.store(Self::turn(self.table.word(TURNS).load(Relaxed)), Relaxed);
            entry.freed_ns.store(os::monotonic_ns(), Relaxed);
            entry.state.store(state - u64::from(writer), Release);
        }
    }

    /// Frees the slots of the processes that have ended.
    pub(super) fn sweep(&self, is_alive: impl Fn(u32) -> bool) {
        let mut alive = BTreeMap::from([(0, true)]);
        for slot in 0..SLOTS {
            let writer = self.entry(slot).state.load(Relaxed) as u32;
            if !*alive.entry(writer).or_insert_with(|| is_alive(writer)) {
                self.free(slot, writer);
            }
        }
    }

    /// Notes that events up to this time on `CLOCK_MONOTONIC` may be missing.
    pub(super) fn forget_until(&self, ns: u64) {
        self.table.word(HORIZON).fetch_max(ns, Release);
    }

    /// The chunks that may have events since `wanted_ns`, in the order of their streams.
    /// Also gives the time since which they lack nothing. `file` is the board's.
    pub(super) fn read(&self, file: &File, wanted_ns: u64) -> io::Result<(Vec<CopiedChunk>, u64)> {
        // All are listed before any is read, so that none is read half full and its successor too.
        let listed = (0..SLOTS).filter_map(|slot| {
            let (entry, state) = (self.entry(slot), self.entry(slot).state.load(Acquire));
            let is_recent = state as u32 != 0 || entry.freed_ns.load(Relaxed) >= wanted_ns;
            (is_recent && state & GENERATION == 0).then_some((slot, state / GENERATION))
        });
        let mut chunks = Vec::new();
        for (slot, generation) in listed.collect::<Vec<_>>() {
            let word =
                |index| self.slots.word(slot * Self::SLOT_BYTES / 8 + index).load(Acquire).to_ne_bytes();
            let header: Vec<u8> = (0..ChunkHeader::BYTES / 8).flat_map(word).collect();
            let Some((header, used)) = ChunkHeader::decode(&header) else { continue };
            let mut records = vec![0; used.min(Self::SLOT_BYTES - ChunkHeader::BYTES)];
            os::read_at(
                file,
                &mut records,
                (SLOTS_OFFSET + slot * Self::SLOT_BYTES + ChunkHeader::BYTES) as u64,
            )?;
            fence(Acquire);
            if self.entry(slot).state.load(Relaxed) / GENERATION == generation {
                chunks.push((header, records));
            }
        }
        chunks.sort_by_key(|(header, _)| (header.stream, header.number));
        Ok((chunks, self.table.word(HORIZON).load(Acquire).max(wanted_ns)))
    }
}

#[cfg(all(test, target_os = "linux", target_pointer_width = "64"))]
mod tests {
    use super::*;
    use crate::chunk::Chunk;

    fn new_ring() -> (File, &'static Ring) {
        let file = os::memory_file("ring").unwrap();
        file.set_len(Ring::FILE_BYTES).unwrap();
        let ring = Ring::map(&file).unwrap();
        (file, ring)
    }

    fn claim(ring: &'static Ring, stream: usize, number: u64) -> Option<Chunk> {
        let header = ChunkHeader {
            size: Ring::SLOT_BYTES as u32,
            stream: stream as u32,
            number,
            ..Default::default()
        };
        ring.claim(&header.encode()).map(|region| Chunk::new(region).0)
    }

    /// Streams change their chunks at very different rates. A record is the time at which it was written.
    #[test]
    fn nothing_since_the_horizon_is_missing_and_that_is_half_a_lap_ago() {
        for seed in 1..6_u64 {
            let ((file, ring), mut state) = (new_ring(), seed);
            let mut streams: Vec<_> = (0..12).map(|stream| (claim(ring, stream, 0), 0)).collect();
            let (mut written, mut claims) = (Vec::new(), Vec::new());
            for _ in 0..8 * SLOTS {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let stream = ((state >> 33).trailing_zeros() as usize).min(streams.len() - 1);
                let ((chunk, number), now) = (&mut streams[stream], os::monotonic_ns());
                assert!(chunk.as_mut().unwrap().append_bytes(&now.to_ne_bytes()));
                written.push(now);
                if state >> 63 == 0 {
                    (*chunk, *number) = (None, *number + 1);
                    *chunk = claim(ring, stream, *number);
                    claims.push(now);
                }
            }
            let (chunks, horizon) = ring.read(&file, 0).unwrap();
            let records = chunks.iter().flat_map(|(_, records)| records.as_chunks().0);
            let mut read: Vec<_> =
                records.map(|&time| u64::from_ne_bytes(time)).filter(|&time| time > horizon).collect();
            read.sort_unstable();
            written.retain(|&time| time > horizon);
            assert_eq!(read, written, "seed {seed}");
            assert!(0 < horizon && horizon < claims[claims.len() - SLOTS / 3], "seed {seed}");
        }
    }

    #[test]
    fn a_full_ring_refuses_until_a_writer_has_died() {
        let (_file, ring) = new_ring();
        let held: Vec<_> = (0..SLOTS).map(|stream| claim(ring, stream, 0).unwrap()).collect();
        ring.sweep(|_| true);
        assert!(claim(ring, SLOTS, 0).is_none());
        ring.sweep(|_| false);
        assert!(claim(ring, SLOTS, 0).is_some());
        drop(held);
    }
}
