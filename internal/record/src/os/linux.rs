//! The C library's calls on 64-bit Linux, declared here because this crate has no dependencies.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
    fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    fn dlerror() -> *const c_char;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn getrlimit(resource: c_int, limit: *mut [u64; 2]) -> c_int;
    fn mmap(at: *mut c_void, len: usize, access: c_int, flags: c_int, fd: c_int, offset: i64) -> *mut c_void;
    fn munmap(at: *mut c_void, len: usize) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
    fn pthread_atfork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) -> c_int;
    fn pthread_key_create(key: *mut c_uint, destructor: extern "C" fn(*mut c_void)) -> c_int;
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
    fn pthread_sigmask(how: c_int, set: *const [u64; 16], old: *mut [u64; 16]) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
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
    // By number, because the C library has had `gettid` only since glibc 2.30.
    const GETTID: c_long = match (cfg!(target_arch = "x86_64"), cfg!(target_arch = "powerpc64")) {
        (true, _) => 186,
        (_, true) => 207,
        _ => 178,
    };
    // SAFETY: `gettid` takes no arguments and cannot fail.
    unsafe { syscall(GETTID) as u64 }
}

pub(crate) fn thread_name() -> Vec<u8> {
    const PR_GET_NAME: c_int = 16;
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { prctl(PR_GET_NAME, name.as_mut_ptr()) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

pub(crate) fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// A number that differs between machines and between boots, or 0.
pub(crate) fn machine() -> u64 {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..8).and_then(|start| u64::from_str_radix(start, 16).ok()).unwrap_or(0)
}

/// Writing past this raises `SIGXFSZ`, which would kill the program.
pub(crate) fn file_size_limit() -> u64 {
    const RLIMIT_FSIZE: c_int = 1;
    let mut limit = [u64::MAX; 2];
    // SAFETY: on 64-bit Linux an `rlimit` is two 64-bit integers.
    unsafe { getrlimit(RLIMIT_FSIZE, &mut limit) };
    limit[0]
}

/// Makes a new file that only its owner can read.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// The unit of [`map`]'s offsets.
pub(crate) fn page_size() -> usize {
    getpagesize() as usize
}

/// Maps part of a file, shared and writable.
pub(crate) fn map(file: &File, offset: u64, len: usize) -> io::Result<NonNull<u8>> {
    const READ_WRITE: c_int = 3;
    const MAP_SHARED: c_int = 1;
    // SAFETY: the kernel picks the address, so no memory that is in use is replaced.
    let start =
        unsafe { mmap(ptr::null_mut(), len, READ_WRITE, MAP_SHARED, file.as_raw_fd(), offset as i64) };
    NonNull::new(start.cast()).filter(|_| start.addr() != usize::MAX).ok_or_else(io::Error::last_os_error)
}

/// # Safety
/// `start` and `len` are a mapping from [`map`], which nothing uses any more.
pub(crate) unsafe fn unmap(start: NonNull<u8>, len: usize) {
    // SAFETY: as the caller promises.
    unsafe { munmap(start.as_ptr().cast(), len) };
}

/// Has this thread call `handler` when it ends, after its thread-locals' destructors, which may still
/// record. The handler must be the same on every call.
pub(crate) fn at_thread_exit(handler: fn()) {
    static KEY: OnceLock<(Option<c_uint>, fn())> = OnceLock::new();
    extern "C" fn run(_: *mut c_void) {
        KEY.get().inspect(|(_, handler)| handler());
    }
    let create = || {
        let mut key = 0;
        // SAFETY: `key` is writable, and `run` is never unloaded.
        ((unsafe { pthread_key_create(&mut key, run) } == 0).then_some(key), handler)
    };
    if let (Some(key), _) = KEY.get_or_init(create) {
        // SAFETY: the key exists. Its value only has to be non-null, and is never read.
        unsafe { pthread_setspecific(*key, ptr::dangling()) };
    }
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is never unloaded.
    unsafe { atexit(handler) };
}

pub(crate) fn at_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the handlers are never unloaded.
    unsafe { pthread_atfork(before, parent, child) };
}

/// Runs `work` with every signal blocked. A thread that it starts never takes one meant for the program.
pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    const SIG_SETMASK: c_int = 2;
    let mut before = [0; 16];
    // SAFETY: a `sigset_t` is 1,024 bits.
    unsafe { pthread_sigmask(SIG_SETMASK, &[u64::MAX; 16], &mut before) };
    let result = work();
    // SAFETY: as above.
    unsafe { pthread_sigmask(SIG_SETMASK, &before, ptr::null_mut()) };
    result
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

/// A shared library, which stays loaded for good.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Library(NonNull<c_void>);

impl Library {
    /// Loads a library or, if `already_loaded`, only finds it in the process.
    pub(crate) fn open(path: &Path, already_loaded: bool) -> Result<Self, String> {
        const RTLD_LAZY: c_int = 1;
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

    /// The file that holds one of its symbols.
    pub(crate) fn path(self, symbol: &CStr) -> Option<PathBuf> {
        let mut info = [ptr::null(); 4];
        // SAFETY: a `Dl_info` is four pointers, of which the first is null or a file's name.
        unsafe {
            dladdr(self.symbol(symbol)?.as_ptr(), &mut info);
            text(info[0]).map(PathBuf::from)
        }
    }
}

/// The exported symbol that starts at a function's address, or else `FILE+0xOFFSET`.
pub(crate) fn describe_function(address: usize) -> Option<String> {
    const AT_PHDR: c_ulong = 3;
    let look_up = |address: usize| {
        let mut info = [ptr::null(); 4];
        // SAFETY: a `Dl_info` is four pointers, and the address is not read.
        (unsafe { dladdr(ptr::without_provenance(address), &mut info) } != 0).then_some(info)
    };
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
