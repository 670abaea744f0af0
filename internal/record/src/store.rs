//! Where a journal's chunks live: a file or a ring that every process of a run shares, or this process's heap.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{io, mem, process};

use nvtx_journal::ledger::{self, Loss};
use nvtx_journal::preamble::{JOURNAL, preamble};
use nvtx_journal::{ChunkHeader, Header, Options, PAGE, Stop};

use crate::chunk::{self, Chunk};
use crate::region::Region;
use crate::standby::Ring;
use crate::{clock, lock, os};

/// The usual size of a busy thread's chunks.
pub(crate) const LARGE_CHUNK: usize = 256 << 10;

/// A journal grows only while this many times its size stays free on its disk: once for the saved capture, which
/// is no larger, and once for the program.
const FREE_SPACE_PER_BYTE: u64 = 2;

/// How many of the ledger's entries are kept for the causes of processes that find the others taken.
const SHARED_ENTRIES: usize = 16;

/// What a ring is said to refuse with: a record that no slot can hold, and more threads than it has slots.
const EMSGSIZE: u16 = 90;
const ENOBUFS: u16 = 105;

/// The length of the header and the ledger. Chunks are mapped, so they start on the machine's pages, which may be
/// larger than the format's.
pub(crate) fn front_bytes() -> usize {
    (2 * PAGE).next_multiple_of(os::page_size())
}

fn set_word(header: &mut [u8], index: usize, value: u64) {
    header[index * 8..][..8].copy_from_slice(&value.to_le_bytes());
}

/// Has the header at the start of `journal` say that all of it is in use.
pub(crate) fn set_length(journal: &mut [u8]) {
    for index in [Header::NEXT, Header::READY] {
        set_word(journal, index, journal.len() as u64);
    }
}

pub(crate) fn new_header(options: &Options) -> Header {
    let cycle_counter = clock::has_cycle_counter();
    clock::select(cycle_counter);
    let (machine, options) = (os::machine(), options.clone());
    let start_unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    Header { cycle_counter, start: clock::reading(), start_unix_ns, machine, options }
}

/// Why there is no chunk to be had.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    /// The recording is over, for every process.
    Stopped,
    /// This process cannot get one now.
    Trouble(Loss),
}

impl<T: Into<Loss>> From<T> for Refusal {
    fn from(cause: T) -> Self {
        Self::Trouble(cause.into())
    }
}

/// The word of a store that counts the events lost to one refusal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally(usize);

#[derive(Debug)]
enum Place {
    File { file: os::KeptFile, zeros: Vec<u8> },
    Heap(Mutex<Vec<Arc<Region>>>),
    Ring(&'static Ring),
}

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) header: Header,
    /// The header's page and, in a file, the ledger's.
    front: Region,
    place: Place,
}

impl Store {
    pub(crate) fn in_memory(options: &Options) -> io::Result<Self> {
        let header = new_header(options);
        Ok(Self {
            front: Region::heap(&header.encode()?, PAGE),
            header,
            place: Place::Heap(Mutex::default()),
        })
    }

    /// Joins a [`JournalFile`](crate::JournalFile) that was made on this machine.
    pub(crate) fn open(path: PathBuf) -> Option<Self> {
        let file = os::KeptFile::open(path).ok()?;
        let Some((header, front)) = file.with(|file, _| read_front(file, 0)).ok().flatten() else {
            file.close();
            return None;
        };
        Some(Self { header, front, place: Place::File { file, zeros: vec![0; LARGE_CHUNK] } })
    }

    /// Joins the ring that is in this file.
    pub(crate) fn in_ring(file: &File, ring: &'static Ring) -> Option<Self> {
        read_front(file, Ring::FRONT_OFFSET).map(|(header, front)| Self {
            header,
            front,
            place: Place::Ring(ring),
        })
    }

    /// Whether other processes can write to it too.
    pub(crate) fn is_shared(&self) -> bool {
        !matches!(self.place, Place::Heap(_))
    }

    /// Lets go of the file. A thread keeps the store until its next event, which may never come.
    pub(crate) fn close(&self) {
        if let Place::File { file, .. } = &self.place {
            file.close();
        }
    }

    /// A number for a process or a stream, from 1, that no other in the journal has.
    pub(crate) fn new_id(&self) -> u32 {
        (self.front.word(Header::IDS).fetch_add(1, Relaxed) as u32).wrapping_add(1)
    }

    /// Where this process counts the events that it loses to `refusal`.
    pub(crate) fn tally(&self, refusal: Refusal) -> Tally {
        let (Refusal::Trouble(cause), true) = (refusal, self.is_shared()) else { return Tally(Header::LOST) };
        let takes = |index: usize, pid| {
            let key = ledger::key(pid, cause).to_le();
            self.front
                .word(index)
                .compare_exchange(0, key, Relaxed, Relaxed)
                .err()
                .is_none_or(|had| had == key)
        };
        let (mut entries, pid) = (ledger::entry_words().map(|index| PAGE / 8 + index), process::id());
        let own_entries = entries.len() - SHARED_ENTRIES;
        let own = entries.by_ref().take(own_entries).find(|&index| takes(index, pid));
        // With more causes than there are shared entries, the last one has to stand for the rest.
        let entry = own.or_else(|| entries.clone().find(|&index| takes(index, 0))).or(entries.last());
        Tally(entry.map_or(Header::LOST, |index| index + 1))
    }

    pub(crate) fn count_lost_event(&self, tally: Tally) {
        self.front.word(tally.0).fetch_add(1, Relaxed);
    }

    /// A new chunk with this header, but for its clock reading and its size. That is at least `needed`, and in whole
    /// pages. Call it in a shelter.
    pub(crate) fn claim_chunk(&self, header: ChunkHeader, needed: usize) -> Result<Chunk, Refusal> {
        if self.front.word(Header::STOP).load(Relaxed) != 0 {
            return Err(Refusal::Stopped);
        }
        let size = match self.place {
            Place::Ring(_) if needed > Ring::SLOT_BYTES => return Err(Loss::Os(EMSGSIZE).into()),
            Place::Ring(_) => Ring::SLOT_BYTES,
            _ => needed.max(header.size as usize).next_multiple_of(os::page_size()),
        };
        let header = ChunkHeader { size: size as u32, clock: clock::reading(), ..header }.encode();
        let chunk = match &self.place {
            Place::Heap(regions) => {
                self.claim_room(size, |_, _| Ok(()))?;
                let (chunk, region) = Chunk::new(Region::heap(header.as_flattened(), size));
                lock(regions).push(region);
                chunk
            }
            Place::Ring(ring) => Chunk::new(ring.claim(&header).ok_or(Loss::Os(ENOBUFS))?).0,
            Place::File { file, zeros } => {
                // Read before the file's length, which never falls behind it unless the file is truncated.
                let ready = self.ready().load(Acquire);
                let region = file.with(|file, length| match ready {
                    1.. if ready <= length => self.extend(file, zeros, size),
                    _ => Err(Loss::Truncated.into()),
                });
                let region = region
                    .map_err(|error| if file.is_closed() { Refusal::Stopped } else { error.into() })??;
                // Backwards, so that the magic number comes last.
                for (index, word) in header.iter().enumerate().rev() {
                    region.word(index).store(u64::from_ne_bytes(*word), Release);
                }
                Chunk::new(region).0
            }
        };
        self.ready().fetch_add(size as u64, Release);
        Ok(chunk)
    }

    fn ready(&self) -> &AtomicU64 {
        self.front.word(Header::READY)
    }

    /// Takes the journal's next `size` bytes, unless `check` refuses their start and end, and gives their offset.
    fn claim_room(&self, size: usize, check: impl Fn(u64, u64) -> Result<(), Loss>) -> Result<u64, Refusal> {
        let next = self.front.word(Header::NEXT);
        loop {
            let offset = next.load(Relaxed);
            let end = offset.saturating_add(size as u64);
            if end > self.header.options.max_bytes {
                self.front.word(Header::STOP).store(Stop::Full.code(), Relaxed);
                return Err(Refusal::Stopped);
            }
            check(offset, end)?;
            // A reader that sees this claim must see all of the stream's last chunk, hence `Release`.
            if next.compare_exchange(offset, end, Release, Relaxed).is_ok() {
                return Ok(offset);
            }
        }
    }

    /// Writing zeros claims the disk space, so that a full disk is an error here and not a fault later. It
    /// also leaves the pages in memory, which makes them far cheaper to touch than those of a sparse file.
    fn extend(&self, file: &File, zeros: &[u8], size: usize) -> Result<Region, Refusal> {
        let offset = self.claim_room(size, |offset, end| check_limits(file, offset, end))?;
        let write =
            |done: usize| os::write_at(file, &zeros[..zeros.len().min(size - done)], offset + done as u64);
        let region =
            (0..size).step_by(zeros.len()).try_for_each(write).and_then(|()| Region::map(file, offset, size));
        if region.is_err() {
            // So that trying again and again does not use up the journal's limit.
            let _ = self.front.word(Header::NEXT).compare_exchange(
                offset + size as u64,
                offset,
                Relaxed,
                Relaxed,
            );
        }
        Ok(region?)
    }

    /// Takes everything recorded in memory, as the bytes of a journal.
    pub(crate) fn drain(&self) -> Vec<u8> {
        let mut journal = self.header.encode().unwrap_or_default();
        for index in [Header::STOP, Header::LOST] {
            set_word(&mut journal, index, self.front.word(index).load(Relaxed));
        }
        if let Place::Heap(regions) = &self.place {
            let regions = mem::take(&mut *lock(regions));
            regions.into_iter().for_each(|region| chunk::copy(&region, &mut journal));
        }
        set_length(&mut journal);
        journal
    }
}

/// The header of a journal that was made on this machine, and the mapping of that and of its ledger.
fn read_front(file: &File, offset: u64) -> Option<(Header, Region)> {
    let mut pages = vec![0; 2 * PAGE];
    os::read_at(file, &mut pages, offset).ok().filter(|()| pages.starts_with(&preamble(JOURNAL)))?;
    ledger::decode(&pages[PAGE..])?;
    let header = Header::decode(&pages[..PAGE])?;
    [0, header.machine].contains(&os::machine()).then_some(())?;
    let front = Region::map(file, offset, front_bytes()).ok()?;
    clock::select(header.cycle_counter);
    Some((header, front))
}

/// Whether this process may grow the file from `offset` to `end`.
fn check_limits(file: &File, offset: u64, end: u64) -> Result<(), Loss> {
    if end > os::file_size_limit() {
        return Err(Loss::FileSizeLimit);
    }
    // A file server takes a while to say what is free, so it is asked each time the file has grown by a sixteenth.
    let stride = end.ilog2().saturating_sub(4);
    let needed = end.saturating_mul(FREE_SPACE_PER_BYTE).saturating_add(end - offset);
    if offset >> stride != end >> stride && os::free_space(file).is_some_and(|free| free < needed) {
        return Err(Loss::DiskReserve);
    }
    Ok(())
}
