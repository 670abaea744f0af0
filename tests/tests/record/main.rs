//! The recorder, against a stand-in for CUPTI that replays real records, and under loom.

#[path = "../../../internal/record/src/chunk.rs"]
mod chunk;
#[cfg(target_os = "linux")]
mod cupti;
#[cfg(target_os = "linux")]
mod detaching;
mod region;
