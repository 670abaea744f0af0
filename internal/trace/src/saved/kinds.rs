//! The kinds of block. The numbers are stored in files, so none is ever changed or reused.

pub(super) const END: u32 = 0;

// Definitions. From format 2 on, each of their rows starts with its length, so it can grow.
pub(super) const ORIGIN: u32 = 1;
pub(super) const WARNINGS: u32 = 2;
pub(super) const WINDOWS: u32 = 3;
pub(super) const STRINGS: u32 = 4;
pub(super) const LABELS: u32 = 5;
pub(super) const PROCESSES: u32 = 6;
pub(super) const THREADS: u32 = 7;
pub(super) const DEVICES: u32 = 8;
pub(super) const TRACKS: u32 = 9;
pub(super) const RESOURCES: u32 = 10;
pub(super) const STACKS: u32 = 11;
pub(super) const COSTS: u32 = 22;

// Packed rows.
pub(super) const RANGES: u32 = 12;
pub(super) const SPANS: u32 = 13;
pub(super) const CALLS: u32 = 15;
pub(super) const WORK: u32 = 18;

// General rows, after their event kind and their count.
pub(super) const THREAD_EVENTS: u32 = 20;
pub(super) const TRACK_EVENTS: u32 = 21;

// What format 1 had in place of general rows.
pub(super) const V1_MARKS: u32 = 14;
pub(super) const V1_OVERHEAD: u32 = 16;
pub(super) const V1_SAMPLES: u32 = 17;
pub(super) const V1_COUNTER_VALUES: u32 = 19;
