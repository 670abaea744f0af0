//! How much an imported file may hold. `docs/inputs.md` states the same figures.

use crate::{Error, ErrorKind};

/// At this many, the events alone take some 20 GB of memory.
pub(super) const MAX_EVENTS: u64 = 500_000_000;

/// Of JSON, after decompression.
#[cfg(feature = "pytorch")]
pub(super) const MAX_JSON_BYTES: u64 = 256 << 30;

/// One event, or one member of the top-level object, has to fit in memory.
#[cfg(feature = "pytorch")]
pub(super) const MAX_JSON_VALUE: usize = 64 << 20;

pub(super) fn too_many_events() -> Error {
    past(format!("{} million events", MAX_EVENTS / 1_000_000))
}

#[cfg(feature = "pytorch")]
pub(super) fn too_much_json() -> Error {
    past(format!("{} GiB of JSON", MAX_JSON_BYTES >> 30))
}

fn past(limit: String) -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("the input is over the limit of {limit}; record a shorter stretch"),
    )
}
