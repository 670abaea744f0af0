//! Where a journal's chunks live: a file that every process of a run shares, or this process's heap.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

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
    page[Header::NEXT * 8..][..8].copy_from_slice(&(os::page_size() as u64).to_le_bytes());
    if page.len() as u64 > os::file_size_limit() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    os::create_private(path)?.write_all(&page).inspect_err(|_| drop(fs::remove_file(path)))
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
    /// Opened afresh for each chunk. A descriptor that we kept could be closed by the program, and its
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
        let header = Header::decode(&page).filter(|header| [0, header.machine].contains(&os::machine()))?;
        clock::select(header.cycle_counter);
        Some(Self { header, page: Region::map(&file, 0, PAGE).ok()?, place: Place::File(path) })
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.place, Place::File(_))
    }

    /// Adds one to a shared word of the header, and returns the sum.
    pub(crate) fn count(&self, word: usize) -> u32 {
        (self.page.word(word).fetch_add(1, Relaxed) as u32).wrapping_add(1)
    }

    /// A new chunk of at least `size` bytes. The first failure stops the recording, for every process.
    pub(crate) fn chunk(&self, process: u32, stream: u32, size: usize) -> Option<Chunk> {
        let stop = self.page.word(Header::STOP);
        if stop.load(Relaxed) != 0 {
            return None;
        }
        let size = size.next_multiple_of(os::page_size());
        let header = ChunkHeader { size: size as u32, process, stream, clock: clock::reading() };
        let region = self.region(header.encode().as_flattened(), size);
        let (chunk, region) =
            Chunk::new(region.map_err(|why| stop.compare_exchange(0, why.code(), Relaxed, Relaxed)).ok()?);
        if let Place::Heap(regions) = &self.place {
            lock(regions).push(region);
        }
        Some(chunk)
    }

    fn region(&self, header: &[u8], size: usize) -> Result<Region, Stop> {
        let offset = self.page.word(Header::NEXT).fetch_add(size as u64, Relaxed);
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
            journal[index * 8..][..8].copy_from_slice(&self.page.word(index).load(Relaxed).to_le_bytes());
        }
        if let Place::Heap(regions) = &self.place {
            let regions = mem::take(&mut *lock(regions));
            regions.into_iter().for_each(|region| chunk::copy(&region, &mut journal));
        }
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
        region.word(index).store(u64::from_ne_bytes(*word), std::sync::atomic::Ordering::Release);
    }
    Ok(region)
}
