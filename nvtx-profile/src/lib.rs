//! Profiles a closure on the CPU and the GPU, and says why the GPU waited.
//!
//! ```
//! #[nvtx::annotate]
//! fn train() -> f32 {
//!     let _load = nvtx::range!("load");
//!     0.25
//! }
//!
//! let (loss, report) = nvtx_profile::profile(train)?;
//! println!("{report}");
//!
//! assert_eq!(loss, 0.25);
//! assert_eq!(report.range("load").unwrap().count, 1);
//! # Ok::<(), nvtx_profile::Error>(())
//! ```
//!
//! | to get | call |
//! | --- | --- |
//! | a [`Report`] of ranges, kernels, copies, API calls and explained gaps | [`profile`], or [`Profiler`] for options |
//! | the same from one moment to another, as in a server | [`Profiler::start`] |
//! | a test that a range does not wait, allocate or launch too much | [`Budget`] |
//! | the minimum, median and spread of each kernel and range | [`Profiler::benchmark`] |
//! | one number | [`wall_time`], [`gpu_time`] |
//! | GPU time in `cargo bench` | `GpuTime`, with the feature `criterion` |
//!
//! CUDA's driver and CUPTI 12 or 13 are opened at run time. Without them, a report has the ranges
//! and says why it has no device.
#![forbid(unsafe_code)]

mod active;
mod budget;
#[cfg(feature = "criterion")]
mod criterion;
mod error;
mod profiler;
mod recording;
mod timers;

pub use budget::{Budget, BudgetError};
#[cfg(feature = "criterion")]
pub use criterion::{GpuTime, Measuring};
pub use error::Error;
pub use nvtx_analysis::budget::Threads;
/// The types of a [`Report`]'s rows and options.
pub use nvtx_report as report;
pub use nvtx_report::Report;
pub use profiler::{Graphs, Profiler, profile};
pub use recording::Recording;
pub use timers::{gpu_time, wall_time};
