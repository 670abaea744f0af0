//! How much an imported file may hold. `docs/reference/inputs.md` states the same figures.
//!
//! Events that do not fit in memory go to a temporary file, so these limits also bound what a small
//! gzip can make us write there.

use nvtx_trace::{Error, ErrorKind};

/// Events, rows and counter values. At this many, they take 5 to 10 GB when packed.
pub(crate) const MAX_EVENTS: u64 = 500_000_000;

/// After decompression.
pub(crate) const MAX_BYTES: u64 = 256 << 30;

/// One JSON event, one member of the top-level object, or one SQLite row: each has to fit in memory.
pub(crate) const MAX_VALUE_BYTES: usize = 64 << 20;

pub(crate) fn too_many_events() -> Error {
    over_limit(format!("{} million events", MAX_EVENTS / 1_000_000))
}

pub(crate) fn too_many_bytes() -> Error {
    over_limit(format!("{} GiB", MAX_BYTES >> 30))
}

/// `value` names what is over [`MAX_VALUE_BYTES`], and `input` what it should be removed from.
pub(crate) fn value_too_large(value: &str, input: &str) -> Error {
    let message = format!("{value} is over {} MiB; remove it from the {input}", MAX_VALUE_BYTES >> 20);
    Error::new(ErrorKind::TooLarge, message)
}

fn over_limit(limit: String) -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("the input is over the limit of {limit}; record a shorter stretch"),
    )
}
