//! The recorder, against a stand-in for CUPTI that replays real records, and under loom.

#[cfg(target_os = "linux")]
mod budgets;
#[path = "../../../internal/record/src/chunk.rs"]
mod chunk;
#[cfg(target_os = "linux")]
mod cupti;
#[cfg(target_os = "linux")]
mod detaching;
#[cfg(target_os = "linux")]
mod handle;
#[cfg(target_os = "linux")]
mod memory;
mod region;
