//! The layout that a recorder writes while the program runs, made to be whole at every instant.
//!
//! ```text
//! header   one page: see `Header`
//! chunk    whole pages: see `ChunkHeader`, then `used` bytes of records, then zeros
//! ```
//!
//! Each thread of each process fills chunks of its own, which together are its *stream*. It writes a
//! record first and raises `used` after, so a crash never leaves half of one. A stream defines every
//! site and text before using it, so streams share nothing and take no lock.
#![forbid(unsafe_code)]

mod event;
mod hash;
mod header;
mod kinds;
pub mod preamble;
mod record;
pub mod wire;

pub use event::{EventKind, MAX_ARGUMENTS};
pub use hash::{FastMap, FastState};
pub use header::{ChunkHeader, ClockReading, Header, Options, PAGE, Stop};
pub use kinds::{Direction, ResourceKind, WorkKind};
pub use record::{Details, Encoder, Named, Op, PLAIN_EVENT_BYTES, Record, Value};

/// Where this crate's sources are, for `cargo-nvtx`, which compiles them into its recorder library.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
