//! Turns a failed allocation, wherever it happens, into one message and an ordinary exit.
//!
//! Rust would abort, and an allocator may not unwind. Nothing can be allocated by then either, so the
//! message is made beforehand, each time that what it should say changes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::borrow::Cow;
use std::fmt::Display;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::exit::Exit;
use crate::terminal;

#[global_allocator]
static ALLOCATOR: ExitOnFailure = ExitOnFailure;

/// Nothing is allocated under this lock, so a thread that runs out of memory does not hold it.
static FAILURE: Mutex<Failure> =
    Mutex::new(Failure { message: Cow::Borrowed("error: out of memory\n"), exit: Exit::Failure });

/// What to do if memory runs out.
struct Failure {
    message: Cow<'static, str>,
    exit: Exit,
}

/// From now on, the message names these inputs.
pub(crate) fn reading(inputs: impl Display) {
    let cure = "allow more memory, or record a shorter stretch";
    prepare(format_args!("{inputs}: out of memory; {cure}"), Exit::Failure);
}

/// From now on, the message says where the recording is. The program's own failure, if it had one,
/// still decides the exit status.
pub(crate) fn recording_is_in(files: impl Display, program: ExitStatus) {
    let cure = "allow more, and run `cargo nvtx report` on the recording";
    let exit = if program.success() { Exit::Failure } else { Exit::Like(program) };
    prepare(format_args!("out of memory; {cure}, which is kept as {files}"), exit);
}

fn prepare(message: impl Display, exit: Exit) {
    let message = format!("{}{}", terminal::erase_progress_bar(), terminal::error_line(message)).into();
    *lock() = Failure { message, exit };
}

fn lock() -> MutexGuard<'static, Failure> {
    FAILURE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct ExitOnFailure;

// SAFETY: every method is the system allocator's, and a failure ends the process without unwinding.
unsafe impl GlobalAlloc for ExitOnFailure {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: our caller's promises are the ones that `System` asks for.
        exit_if_null(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        exit_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`, and the block came from `System`.
        exit_if_null(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn exit_if_null(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        fail();
    }
    block
}

#[cold]
fn fail() -> ! {
    // The lock is never released, so other threads that run out wait here and there is one message.
    let failure = lock();
    write_and_exit(&failure.message, failure.exit)
}

/// It bypasses std, whose locks on the standard streams another thread may hold.
#[cfg(unix)]
fn write_and_exit(message: &str, exit: Exit) -> ! {
    // SAFETY: the pointer and length are those of a live string.
    unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
    let code = exit.code();
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code.into()) }
}

#[cfg(not(unix))]
fn write_and_exit(message: &str, exit: Exit) -> ! {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
    std::process::exit(exit.code().into())
}
