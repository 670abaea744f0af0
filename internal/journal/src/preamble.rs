//! The first 16 bytes of every capture file: `magic, version: u32, layout: u32`.

/// The newest format that this release reads, and the one that it writes. A new kind of event or
/// block needs no new number, since readers skip what they do not know. Any other change does, with
/// new golden files and a reader that still opens the old ones.
pub const FORMAT_VERSION: u32 = 2;

/// What every capture file starts with.
pub const MAGIC: &[u8; 8] = b"\x89NVTXKIT";

/// The compact layout, which is written once a run has ended.
pub const SAVED: u32 = 0;

/// The layout that a recorder writes while the program runs.
pub const JOURNAL: u32 = 1;

/// The preamble's length in bytes.
pub const PREAMBLE: usize = 16;

/// The preamble of a file in this layout and the current version.
pub fn preamble(layout: u32) -> Vec<u8> {
    [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes(), &layout.to_le_bytes()].concat()
}
