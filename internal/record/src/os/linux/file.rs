//! Small calls on files.

use std::ffi::{CString, OsStr, c_char, c_int, c_uint};
use std::fs::{File, Permissions};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{io, mem, ptr};

use super::dlsym;

unsafe extern "C" {
    safe fn fallocate(fd: c_int, mode: c_int, offset: i64, len: i64) -> c_int;
    pub(super) safe fn flock(fd: c_int, operation: c_int) -> c_int;
    fn fstatvfs(fd: c_int, system: *mut [u64; 16]) -> c_int;
    fn getrlimit(resource: c_int, limit: *mut [u64; 2]) -> c_int;
}

/// Makes a file in memory, which has no path. `/proc` shows its name.
pub(crate) fn memory_file(name: impl AsRef<OsStr>) -> io::Result<File> {
    const MFD_CLOEXEC: c_uint = 1;
    let name = CString::new(name.as_ref().as_bytes())?;
    // SAFETY: that is the function's signature, the names end in a NUL, and nothing else owns the new descriptor.
    let file = unsafe {
        // It is looked up, since a program that named it would not link with glibc before 2.27.
        let create: Option<unsafe extern "C" fn(*const c_char, c_uint) -> c_int> =
            mem::transmute(dlsym(ptr::null_mut(), c"memfd_create".as_ptr()));
        match create.ok_or(io::ErrorKind::Unsupported)?(name.as_ptr(), MFD_CLOEXEC) {
            ..0 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    // Opening it through `/proc` takes the same user in any case.
    let _ = file.set_permissions(Permissions::from_mode(0o700));
    Ok(file)
}

pub(crate) fn descriptor(file: &File) -> u32 {
    file.as_raw_fd() as u32
}

/// The path by which its user can open a file that a process has open, whatever folders each of them sees.
pub(crate) fn descriptor_path(pid: u32, descriptor: u32) -> PathBuf {
    format!("/proc/{pid}/fd/{descriptor}").into()
}

/// Makes a new file that only its owner can read.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

pub(crate) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Takes the file's lock for oneself, unless somebody has it.
pub(crate) fn try_lock(file: &File) -> bool {
    const LOCK_EXCLUSIVE_OR_FAIL: c_int = 2 | 4;
    flock(file.as_raw_fd(), LOCK_EXCLUSIVE_OR_FAIL) == 0
}

pub(crate) fn unlock(file: &File) {
    const UNLOCK: c_int = 8;
    flock(file.as_raw_fd(), UNLOCK);
}

/// Gives the disk back the file's bytes from `offset` on, where it can. Mappings of them stay valid, and read as zeros.
pub(crate) fn discard_from(file: &File, offset: u64) {
    const PUNCH_HOLE_AND_KEEP_SIZE: c_int = 2 | 1;
    let length = file.metadata().map_or(0, |file| file.len().saturating_sub(offset));
    fallocate(file.as_raw_fd(), PUNCH_HOLE_AND_KEEP_SIZE, offset as i64, length as i64);
}

/// The bytes that are free on the file's disk, unless its file system has no size.
pub(crate) fn free_space(file: &File) -> Option<u64> {
    let mut system = [0; 16];
    // SAFETY: on 64-bit Linux a `struct statvfs` is 14 words.
    unsafe { fstatvfs(file.as_raw_fd(), &mut system) };
    let [_, block_size, blocks, _, available, ..] = system;
    (blocks != 0).then(|| available.saturating_mul(block_size))
}

/// Writing past this raises `SIGXFSZ`, which would kill the program.
pub(crate) fn file_size_limit() -> u64 {
    const RLIMIT_FSIZE: c_int = 1;
    let mut limit = [u64::MAX; 2];
    // SAFETY: on 64-bit Linux an `rlimit` is two 64-bit integers.
    unsafe { getrlimit(RLIMIT_FSIZE, &mut limit) };
    limit[0]
}
