//! Where a journal's chunks live: a file that every process of a run shares, or this process's heap.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use nvtx_journal::preamble::{JOURNAL, preamble};
use nvtx_journal::{ChunkHeader, Header, Options, PAGE, Stop};

use crate::chunk::{self, Chunk};
use crate::region::Region;
use crate::{clock, lock, os};

/// The usual size of a busy thread's chunks.
pub(crate) const LARGE_CHUNK: usize = 256 << 10;

/// Makes the file that the processes of one run will record into. It must not exist yet.
pub fn create_journal(path: impl AsRef<Path>, options: &Options) -> io::Result<()> {
    let (path, mut page) = (path.as_ref(), new_header(options).encode()?);
    // Chunks are mapped, so they start on the machine's pages, which may be larger than the format's.
    page.resize(os::page_size(), 0);
    set_length(&mut page);
    if page.len() as u64 > os::file_size_limit() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    os::create_private(path)?.write_all(&page).inspect_err(|_| drop(fs::remove_file(path)))
}

fn set_word(header: &mut [u8], index: usize, value: u64) {
    header[index * 8..][..8].copy_from_slice(&value.to_le_bytes());
}

/// Has the header at the start of `journal` say that all of it is in use.
fn set_length(journal: &mut [u8]) {
    for index in [Header::NEXT, Header::READY] {
        set_word(journal, index, journal.len() as u64);
    }
}

fn new_header(options: &Options) -> Header {
    let cycle_counter = clock::has_cycle_counter();
    clock::select(cycle_counter);
    let (machine, options) = (os::machine(), options.clone());
    let start_unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    Header { cycle_counter, start: clock::reading(), start_unix_ns, machine, options }
}

#[derive(Debug)]
enum Place {
    /// Opened again for each chunk. A descriptor that we kept could be closed by the program, and its
    /// number given to one of the program's own files.
    File(PathBuf),
    Heap(Mutex<Vec<Arc<Region>>>),
}

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) header: Header,
    page: Region,
    place: Place,
}

impl Store {
    pub(crate) fn in_memory(options: &Options) -> io::Result<Self> {
        let header = new_header(options);
        Ok(Self { page: Region::heap(&header.encode()?, PAGE), header, place: Place::Heap(Mutex::default()) })
    }

    /// Joins a journal that [`create_journal`] made on this machine.
    pub(crate) fn open(path: PathBuf) -> Option<Self> {
        let (mut file, mut page) = (File::options().read(true).write(true).open(&path).ok()?, vec![0; PAGE]);
        file.read_exact(&mut page).ok()?;
        if !page.starts_with(&preamble(JOURNAL)) {
            return None;
        }
        let header = Header::decode(&page).filter(|header| [0, header.machine].contains(&os::machine()))?;
        clock::select(header.cycle_counter);
        Some(Self { header, page: Region::map(&file, 0, PAGE).ok()?, place: Place::File(path) })
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.place, Place::File(_))
    }

    /// A number for a process or a stream, from 1, that no other in the journal has.
    pub(crate) fn new_id(&self) -> u32 {
        (self.page.word(Header::IDS).fetch_add(1, Relaxed) as u32).wrapping_add(1)
    }

    pub(crate) fn count_lost_event(&self) {
        self.page.word(Header::LOST).fetch_add(1, Relaxed);
    }

    /// Whether some process has failed to get a chunk, which stops the recording for all of them.
    pub(crate) fn has_stopped(&self) -> bool {
        self.page.word(Header::STOP).load(Relaxed) != 0
    }

    /// A new chunk with this header, but for its clock reading, and with its size rounded up to pages.
    pub(crate) fn claim_chunk(&self, header: ChunkHeader) -> Option<Chunk> {
        let size = (header.size as usize).next_multiple_of(os::page_size());
        let header = ChunkHeader { size: size as u32, clock: clock::reading(), ..header };
        let (chunk, region) = match self.region(header.encode().as_flattened(), size) {
            Ok(region) => Chunk::new(region),
            Err(cause) => {
                // The first cause stands.
                let _ = self.page.word(Header::STOP).compare_exchange(0, cause.code(), Relaxed, Relaxed);
                return None;
            }
        };
        self.page.word(Header::READY).fetch_add(size as u64, Release);
        if let Place::Heap(regions) = &self.place {
            lock(regions).push(region);
        }
        Some(chunk)
    }

    fn region(&self, header: &[u8], size: usize) -> Result<Region, Stop> {
        // A reader that sees this claim must see all of the stream's last chunk, hence `Release`.
        let offset = self.page.word(Header::NEXT).fetch_add(size as u64, Release);
        let end = offset + size as u64;
        match &self.place {
            _ if end > self.header.options.max_bytes => Err(Stop::Full),
            Place::Heap(_) => Ok(Region::heap(header, size)),
            Place::File(_) if end > os::file_size_limit() => Err(Stop::FileSizeLimit),
            Place::File(path) => extend(path, offset, header, size)
                .map_err(|error| Stop::Os(error.raw_os_error().unwrap_or(0))),
        }
    }

    /// Takes everything recorded in memory, as the bytes of a journal.
    pub(crate) fn drain(&self) -> Vec<u8> {
        let mut journal = self.header.encode().unwrap_or_default();
        for index in [Header::STOP, Header::LOST] {
            set_word(&mut journal, index, self.page.word(index).load(Relaxed));
        }
        if let Place::Heap(regions) = &self.place {
            let regions = mem::take(&mut *lock(regions));
            regions.into_iter().for_each(|region| chunk::copy(&region, &mut journal));
        }
        set_length(&mut journal);
        journal
    }
}

/// Writing zeros claims the disk space, so that a full disk is an error here and not a fault later. It
/// also leaves the pages in memory, which makes them far cheaper to touch than those of a sparse file.
fn extend(path: &Path, offset: u64, header: &[u8], size: usize) -> io::Result<Region> {
    static ZEROS: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| vec![0; LARGE_CHUNK]);
    let file = File::options().read(true).write(true).open(path)?;
    for done in (0..size).step_by(LARGE_CHUNK) {
        os::write_at(&file, &ZEROS[..LARGE_CHUNK.min(size - done)], offset + done as u64)?;
    }
    let region = Region::map(&file, offset, size)?;
    // Backwards, so that the magic number comes last.
    for (index, word) in header.as_chunks().0.iter().enumerate().rev() {
        region.word(index).store(u64::from_ne_bytes(*word), Release);
    }
    Ok(region)
}
