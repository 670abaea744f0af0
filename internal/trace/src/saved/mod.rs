//! The compact layout: the model's tables, one after another, in blocks.
//!
//! ```text
//! block   kind: u32, owner: u32, length: u32, then `length` bytes of rows
//! ```
//!
//! The owner is the thread, device or counter that the rows belong to. Rows refer only to earlier
//! blocks, so any prefix of the file makes sense. `docs/capture-format.md` lists each kind's row.

mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

const BLOCK_HEADER: usize = 12;

const END: u32 = 0;
const ORIGIN: u32 = 1;
const WARNINGS: u32 = 2;
const WINDOWS: u32 = 3;
const STRINGS: u32 = 4;
const LABELS: u32 = 5;
const PROCESSES: u32 = 6;
const THREADS: u32 = 7;
const DEVICES: u32 = 8;
const COUNTERS: u32 = 9;
const RESOURCES: u32 = 10;
const STACKS: u32 = 11;
const RANGES: u32 = 12;
const SPANS: u32 = 13;
const MARKS: u32 = 14;
const CALLS: u32 = 15;
const OVERHEAD: u32 = 16;
const SAMPLES: u32 = 17;
const WORK: u32 = 18;
const VALUES: u32 = 19;
