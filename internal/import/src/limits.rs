//! How much an imported file may hold. `docs/inputs.md` states the same figures.

use crate::{Error, ErrorKind};

/// At this many, the events alone take some 20 GB of memory.
pub(super) const MAX_EVENTS: u64 = 500_000_000;

/// After decompression.
pub(super) const MAX_BYTES: u64 = 256 << 30;

/// One event, or one member of the top-level object, has to fit in memory.
#[cfg(feature = "pytorch")]
pub(super) const MAX_JSON_VALUE: usize = 64 << 20;

pub(super) fn too_many_events() -> Error {
    past(format!("{} million events", MAX_EVENTS / 1_000_000))
}

pub(super) fn too_many_bytes() -> Error {
    past(format!("{} GiB", MAX_BYTES >> 30))
}

fn past(limit: String) -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("the input is over the limit of {limit}; record a shorter stretch"),
    )
}
