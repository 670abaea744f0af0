//! Reads the journal that a recorder writes while the program runs.

use std::io::Read;

use crate::error::ReadError;
use crate::model::Capture;

/// Reads a journal from just after its preamble.
pub(crate) fn read(_input: impl Read, _version: u32) -> Result<Capture, ReadError> {
    Err(ReadError::Damaged)
}
