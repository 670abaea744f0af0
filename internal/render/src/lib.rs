//! Words and formats.
