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

mod assemble;
mod clock;
mod header;
mod record;
mod replay;

pub use header::{ChunkHeader, ClockReading, Header, Options, PAGE, Stop};
pub use record::{Details, Encoder, Named, Op, PLAIN_EVENT_BYTES, Record, Value};
pub(crate) use replay::read;
