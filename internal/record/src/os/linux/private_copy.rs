//! Loads a library so that the program can neither get it by asking for its name, nor share its state.
//!
//! The dynamic loader answers a request for a library with any loaded one that has that name or is that file. So
//! this loads a copy in memory, from which the name is struck.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::mem;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nvtx_journal::Module;

use super::{Library, file_size_limit, memory_file};
use crate::lock;

/// The path by which the loader knows each copy, and the file that it is a copy of.
static COPIES: Mutex<Vec<(PathBuf, PathBuf)>> = Mutex::new(Vec::new());

impl Library {
    /// Loads a private copy of the file. There is none if the file has no name to strike, or the system forbids
    /// running code from memory.
    pub(crate) fn open_private_copy(path: &Path) -> Option<Self> {
        let mut bytes = fs::read(path).ok().filter(|bytes| bytes.len() as u64 <= file_size_limit())?;
        strike_name(&mut bytes)?;
        let original = std::path::absolute(path).ok()?;
        let mut copy = in_memory(&original).or_else(|| in_memory(&Path::new(".").join(path.file_name()?)))?;
        copy.write_all(&bytes).ok()?;
        // A debugger reads this path, so it does not say `self`. The loader would also answer a request for the same
        // path with this library, so it is spelt as no program would.
        let process = Path::new("/proc").join(fs::read_link("/proc/self").ok()?);
        let name = process.join(format!("fd/../fd/{}", copy.as_raw_fd()));
        let library = Self::open(&name, false).ok()?;
        mem::forget(copy);
        lock(&COPIES).push((name, original));
        Some(library)
    }
}

/// The file that was copied, if the loader knows a private copy by this name.
pub(crate) fn original_of(name: &Path) -> Option<PathBuf> {
    lock(&COPIES).iter().find(|copy| copy.0 == name).map(|copy| copy.1.clone())
}

/// A file with no path, whose mappings tell the sampler what it is a copy of. It fails for a long path.
fn in_memory(original: &Path) -> Option<File> {
    memory_file(OsStr::from_bytes(
        &[Module::COPY_PREFIX.as_bytes(), original.as_os_str().as_bytes()].concat(),
    ))
    .ok()
}

/// Turns a 64-bit ELF file's `DT_SONAME` into `DT_SYMBOLIC`, which also keeps it from calling into another copy.
fn strike_name(file: &mut [u8]) -> Option<()> {
    const PT_DYNAMIC: u32 = 2;
    const DT_SONAME: usize = 14;
    const DT_SYMBOLIC: usize = 16;
    const SEGMENT_BYTES: usize = 56;
    let word = |bytes: &[u8], at: usize| Some(usize::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let header = file.get(..64).filter(|header| header.starts_with(b"\x7fELF\x02"))?;
    let count = u16::from_ne_bytes([header[56], header[57]]).into();
    let mut segments = file.get(word(header, 32)?..)?.chunks_exact(SEGMENT_BYTES).take(count);
    let dynamic = segments.find(|segment| segment.starts_with(&PT_DYNAMIC.to_ne_bytes()))?;
    let (offset, length) = (word(dynamic, 8)?, word(dynamic, 32)?);
    let mut entries = file.get_mut(offset..)?.get_mut(..length)?.chunks_exact_mut(16);
    entries.find(|entry| word(entry, 0) == Some(DT_SONAME))?[..8].copy_from_slice(&DT_SYMBOLIC.to_ne_bytes());
    Some(())
}
