//! The recorder of nvtx-kit: an NVTX tool and a CUPTI client that write a journal.
//!
//! It runs in two ways. `nvtx-profile` starts a [`Recording`] in memory. `cargo nvtx` makes a journal
//! with [`JournalFile`], or a [`Standby`] that records on demand, and has NVTX and CUDA load this crate, built into a library with
//! [`export_entry_points!`], into a program. That is why it uses std alone and has no build script.
//!
//! It runs inside other people's programs, so it never panics or prints. Recording into a file, it keeps one
//! descriptor and handles the `SIGBUS` of its own mappings. Its Rust interface is internal to nvtx-kit.

#![cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    allow(dead_code, unused_imports, reason = "what only the injected recorder uses")
)]

#[cfg(not(target_has_atomic = "64"))]
compile_error!(
    "recording needs 64-bit atomics, which this target lacks; `nvtx-kit` alone still annotates there"
);

mod ancestry;
mod bridge;
mod callsites;
mod chunk;
mod clock;
mod defined_stacks;
mod events;
mod fork;
mod gate;
mod gpu;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[doc(hidden)]
pub mod inject;
mod journal_file;
mod local;
mod os;
mod rank;
mod recording;
mod reentry;
mod region;
mod session;
mod shelter;
mod standby;
mod store;
mod stream;
mod stream_slot;
mod this_thread;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod tool;
mod unwind;
mod writer;

pub use ancestry::ancestry;
pub use bridge::TABLE;
pub use gpu::{CuptiInfo, DriverInfo, Graph, Managed, Probe, Workbench, probe, synchronize};
pub use journal_file::JournalFile;
pub use nvtx_journal::{Extent, Options};
pub use rank::rank;
pub use recording::Recording;
pub use standby::{Asking, Member, STANDBY_VARIABLE, SlowCall, Stage, Standby, Trigger};

/// The environment variable that gives the injected recorder the absolute path of its journal.
pub const JOURNAL_VARIABLE: &str = "NVTX_KIT_JOURNAL";

/// Where this crate's sources are, for `cargo-nvtx`, which compiles them into its recorder library.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

/// `CLOCK_MONOTONIC`, on which a capture gives its start.
pub fn monotonic_ns() -> u64 {
    os::monotonic_ns()
}

/// The calling thread's id, as a capture gives it.
pub fn thread_id() -> u64 {
    os::thread_id()
}

/// Locks a mutex. What ours guard is valid at every step, so poison means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
