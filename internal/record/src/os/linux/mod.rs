//! The C library's calls on 64-bit Linux, declared here because this crate has no dependencies.

mod file;
mod heap;
mod kept_file;
mod mapping;
mod private_copy;
mod signals;
mod thread_key;

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, io};

pub(crate) use file::*;
pub use heap::Heap;
pub(crate) use kept_file::{KeptFile, is_kept};
pub(crate) use mapping::{Mappings, map, mappings, unmap};
pub(crate) use private_copy::original_of;
pub(crate) use signals::{BlockedSignals, is_on_signal_stack};
pub(crate) use thread_key::{ThreadKey, at_thread_exit};

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
    fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    fn dlerror() -> *const c_char;
    fn dlinfo(library: *mut c_void, request: c_int, info: *mut usize) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn prctl(option: c_int, ...) -> c_int;
    fn pthread_atfork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) -> c_int;
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    safe fn getauxval(entry: c_ulong) -> c_ulong;
    safe fn getpagesize() -> c_int;
}

pub(crate) fn monotonic_ns() -> u64 {
    const CLOCK_MONOTONIC: c_int = 1;
    let mut time = [0; 2];
    // SAFETY: on 64-bit Linux a `timespec` is two 64-bit integers.
    unsafe { clock_gettime(CLOCK_MONOTONIC, &mut time) };
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

/// Whether the kernel still trusts the time-stamp counter to be steady, and the same on every core.
pub(crate) fn trusts_tsc() -> bool {
    let sources = fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    sources.is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"))
}

pub(crate) fn thread_id() -> u64 {
    nvtx_sys::loader::thread_id().into()
}

pub(crate) fn thread_name() -> Vec<u8> {
    const PR_GET_NAME: c_int = 16;
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { prctl(PR_GET_NAME, name.as_mut_ptr()) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

/// Whether the main thread has ended, and no other is left but the caller. It opens no descriptor.
pub(crate) fn is_last_thread() -> bool {
    // The folder has a link for itself, its parent, the ended main thread and this one.
    fs::metadata("/proc/self/task").is_ok_and(|threads| threads.nlink() == 4)
        && fs::read_link("/proc/self/exe").is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

pub(crate) fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// A number that differs between machines and between boots, or 0.
pub(crate) fn machine() -> u64 {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..8).and_then(|start| u64::from_str_radix(start, 16).ok()).unwrap_or(0)
}

/// Whether a statically linked program has loaded this library. It then has a second C library, which was never
/// set up, and whatever has to do with threads would crash.
pub(crate) fn is_in_static_program() -> bool {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            /// The first field of the dynamic loader's `struct r_debug`, which it sets when it starts a program.
            #[link_name = "_r_debug"]
            static LOADER_VERSION: c_int;
        }
        // SAFETY: it does not change from 0 once the program has started.
        unsafe { (&raw const LOADER_VERSION).read_volatile() == 0 }
    }
    // With musl, such a program cannot load a library.
    #[cfg(not(target_env = "gnu"))]
    false
}

/// The unit of [`map`]'s offsets.
pub(crate) fn page_size() -> usize {
    getpagesize() as usize
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is never unloaded.
    unsafe { atexit(handler) };
}

pub(crate) fn at_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the handlers are never unloaded.
    unsafe { pthread_atfork(before, parent, child) };
}

/// Runs `work`, which makes system calls on one of the program's threads, and leaves no trace of them.
/// `errno` is put back, and a pending `pthread_cancel`, which would unwind through us, stays pending.
pub(crate) fn without_side_effects<T>(work: impl FnOnce() -> T) -> T {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    let (errno, mut before) = (__errno_location(), 0);
    // SAFETY: `errno` is this thread's own, and `before` is writable.
    let saved = unsafe {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before);
        errno.read()
    };
    let result = work();
    // SAFETY: as above.
    unsafe {
        errno.write(saved);
        pthread_setcancelstate(before, &mut 0);
    }
    result
}

const RTLD_LAZY: c_int = 1;

/// A shared library, which stays loaded for good.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Library(NonNull<c_void>);

impl Library {
    /// Loads a library or, if `already_loaded`, only finds it in the process.
    pub(crate) fn open(path: &Path, already_loaded: bool) -> Result<Self, String> {
        const RTLD_NOLOAD: c_int = 4;
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path ends in a NUL. Only NVIDIA's libraries, or one that the user named, are opened.
        let handle =
            unsafe { dlopen(path.as_ptr(), RTLD_LAZY | if already_loaded { RTLD_NOLOAD } else { 0 }) };
        // SAFETY: `dlerror` gives null or a string that lasts until this thread's next such call.
        NonNull::new(handle).map(Self).ok_or_else(|| unsafe { text(dlerror()) }.unwrap_or_default())
    }

    pub(crate) fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name ends in a NUL.
        NonNull::new(unsafe { dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// The folders that the loader would search for the program's libraries: those that the executable and
    /// `LD_LIBRARY_PATH` name, and the system's.
    pub(crate) fn folders() -> Vec<PathBuf> {
        const RTLD_DI_SERINFO: c_int = 4;
        const RTLD_DI_SERINFOSIZE: c_int = 5;
        let mut header = [0_usize; 4];
        // SAFETY: a `Dl_serinfo` is its size in bytes and a count, then a name and flags for each folder, then the
        // names. The first call gives the size, and the second fills in a block that starts with the same two.
        unsafe {
            let program = dlopen(ptr::null(), RTLD_LAZY);
            if program.is_null() || dlinfo(program, RTLD_DI_SERINFOSIZE, header.as_mut_ptr()) != 0 {
                return Vec::new();
            }
            let mut info = header.to_vec();
            info.resize(header[0].div_ceil(8).max(header.len()), 0);
            if dlinfo(program, RTLD_DI_SERINFO, info.as_mut_ptr()) != 0 {
                return Vec::new();
            }
            let count = header.as_ptr().add(1).cast::<u32>().read() as usize;
            let names = info[2..].iter().step_by(2).take(count);
            names.filter_map(|&name| text(ptr::with_exposed_provenance(name))).map(PathBuf::from).collect()
        }
    }

    /// The file that holds one of its symbols.
    pub(crate) fn path(self, symbol: &CStr) -> Option<PathBuf> {
        file_of(self.symbol(symbol)?.addr().get())
    }
}

/// What the loader knows of an address: its file's name and base, and the nearest symbol's name and start.
fn look_up(address: usize) -> Option<[*const c_char; 4]> {
    let mut info = [ptr::null(); 4];
    // SAFETY: a `Dl_info` is four pointers, and the address is not read.
    (unsafe { dladdr(ptr::without_provenance(address), &mut info) } != 0).then_some(info)
}

fn file_of(address: usize) -> Option<PathBuf> {
    let [file, ..] = look_up(address)?;
    // SAFETY: it is null or a name that lasts while its library is loaded.
    unsafe { text(file) }.map(PathBuf::from)
}

/// If this code is in a plugin, keeps that loaded for good, since threads and handlers will come back to it.
pub(crate) fn keep_code_loaded() {
    static IS_KEPT: AtomicBool = AtomicBool::new(false);
    if !IS_KEPT.swap(true, Relaxed)
        && let Some(file) = file_of((keep_code_loaded as *const ()).addr())
    {
        // This fails for the executable, which needs no keeping.
        let _ = Library::open(&file, true);
    }
}

/// The exported symbol that starts at a function's address, or else `FILE+0xOFFSET`.
pub(crate) fn describe_function(address: usize) -> Option<String> {
    const AT_PHDR: c_ulong = 3;
    let [file, base, symbol, start] = look_up(address)?;
    // SAFETY: each is null or a name that lasts while its library is loaded.
    let (file, symbol) = unsafe { (text(file), text(symbol)) };
    if start.addr() == address && symbol.is_some() {
        return symbol;
    }
    // The loader knows the executable only by its first argument.
    let is_executable = look_up(getauxval(AT_PHDR) as usize).is_some_and(|executable| executable[1] == base);
    let file = if is_executable { std::env::current_exe().ok()? } else { file?.into() };
    Some(format!("{}+{:#x}", file.display(), address.checked_sub(base.addr())?))
}

/// # Safety
/// `string` is null or ends in a NUL.
unsafe fn text(string: *const c_char) -> Option<String> {
    // SAFETY: as the caller promises.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned())
}
