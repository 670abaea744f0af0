//! Turns the events of a capture into figures and enums. The words are the renderer's.
//!
//! The analysis streams: each stage reads packed lists in order and keeps only sums, or writes a
//! packed list of its own. A stage uses only those before it:
//!
//! | Stage | Takes | Gives |
//! | --- | --- | --- |
//! | [`index`] | a capture | sites, call paths, and the call behind each piece of work |
//! | [`waits`] | the index | what each thread did at every instant, and who is behind each sleep |
//! | [`idle`] | the index and those timelines | every gap, with a cause for each nanosecond |
//! | `audit` | a capture and its index | the records that cannot be right, and the time that is in doubt |
//! | `ranges` | the index | sums by site and by call path |
//! | `steps` | those sums, and the gaps | the loop that the program repeats |
//! | `memory` | the index and the steps | live device memory, who allocated it, and its growth |
//! | `graph` | the index and the steps | the replay: unprofiled times, the critical path, what a fix saves |
//! | `recurrence` | gaps and steps | idle time in groups, one-off apart from recurring |
//! | [`tables`] | all of these | the rows of every table |
//! | [`tails`] | the sums of ranges, and the events of a few calls | the slowest calls, and where their time went |
//! | [`findings`] | gaps, tables and the replay | what is worth fixing |
//! | [`instances`] | the events again | the longest event behind each row |
//! | [`compare`] | two analyses | what changed |
//! | [`budget`] | a capture and its index | whether a range kept to limits on its CUDA calls |
//!
//! This crate's interface is internal to nvtx-kit: programs use `nvtx-kit-report`.
#![forbid(unsafe_code)]

mod analysis;
mod audit;
mod base;
pub mod budget;
mod combine;
pub mod compare;
mod events;
pub mod findings;
pub mod graph;
pub mod idle;
mod idle_stacks;
pub mod index;
pub mod instances;
mod memory;
mod narrow;
pub mod per_step;
mod pipeline;
mod ranges;
mod ranks;
mod recurrence;
mod steps;
mod summary;
pub mod tables;
pub mod tails;
pub mod waits;
mod warning;

pub use analysis::Analysis;
pub use audit::{GpuFailure, Located, LostLaunches, SLIGHT_SKEW_NS};
pub use base::{Cause, Classifier, FULL_QUEUE, Site, add, add_optional, most_time, sum};
pub use combine::{Combination, Input};
pub use events::Events;
pub use idle_stacks::IdleStack;
pub use memory::{Growth, MemoryCoverage};
pub use narrow::{Filter, FilterError};
pub use ranges::Payloads;
pub use recurrence::{Frequency, TopCall};
pub use steps::{Basis, Step, Steps};
pub use summary::Summary;
pub use warning::Warning;
