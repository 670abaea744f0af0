//! The layout that a recorder writes while the program runs, made to be whole at every instant.
//!
//! ```text
//! header   one page: see `Header`
//! ledger   one page, in a file: see `ledger`
//! chunk    whole pages: see `ChunkHeader`, then `used` bytes of records, then zeros
//! ```
//!
//! Each thread of each process fills chunks of its own, which together are its *stream*. It writes a
//! record first and raises `used` after, so a crash never leaves half of one. Streams share
//! nothing, so they take no lock. A chunk is numbered within its stream, and defines the process, the
//! thread, the call sites, the stacks and the texts that it uses, so it can be read without any other.
//!
//! This crate uses std alone, because `cargo-nvtx` compiles it into its recorder with bare `rustc`.
#![forbid(unsafe_code)]

pub mod codes;
mod encoder;
mod event;
mod hash;
mod header;
mod kinds;
pub mod ledger;
mod memory;
pub mod preamble;
mod record;
mod stack;
pub mod wire;

pub use encoder::{Encoder, PLAIN_RECORD_BYTES};
pub use event::{EventKind, MAX_ARGUMENTS, fatal_gpu_error};
pub use hash::{FastMap, FastState};
pub use header::{ChunkHeader, ClockReading, Extent, Header, Options, PAGE, Stop};
pub use kinds::{Direction, ResourceKind, WorkKind};
pub use memory::{MemoryArguments, MemoryOperation};
pub use record::{
    Callsite, Details, Event, EventName, Named, Op, Record, SiteNumber, TASK_IF_REENTERED, Track, Value,
};
pub use stack::{CodeOffset, Module, StackNumber};

/// Where this crate's sources are, for `cargo-nvtx`, which compiles them into its recorder library.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
