//! Explains why a GPU sat idle, from nvtx-kit, Nsight Systems or PyTorch traces.
//!
//! ```no_run
//! use nvtx_report::Report;
//!
//! let report = Report::load("train.nvtx")?;
//! println!("{report}");
//!
//! for finding in report.findings() {
//!     println!("{} could save {} ns: {}", finding.kind.title(), finding.saving_ns, finding.advice);
//! }
//! for gap in report.gaps().filter(|gap| gap.ns() > 100_000) {
//!     println!("{} ns before {}: {:?}", gap.ns(), gap.after, gap.parts);
//! }
//! # Ok::<(), nvtx_report::Error>(())
//! ```
//!
//! A GPU is *busy* over the union of its kernels, copies and memsets, and a [`Gap`] is a stretch
//! between two of them. Every nanosecond of a gap gets one [`Cause`], from what the thread that
//! submitted the next work was doing at that instant.
//!
//! Those figures are as recorded. [`Steps::unprofiled_ns`], every saving, and [`Report::what_if`] come
//! from a replay of the run without the profiler's costs.

mod diff;
mod formats;
mod loader;
#[cfg(feature = "parquet")]
mod parquet;
mod report;
mod tables;
mod what_if;

pub use nvtx_analysis::compare::{Comparison, Subject, Verdict};
pub use nvtx_analysis::graph::{PathKind, PathPart};
pub use nvtx_analysis::idle::{Gap, Part};
#[doc(hidden)]
pub use nvtx_analysis::index::{demangle, function_name};
pub use nvtx_analysis::waits::{ThreadState, WaitEvidence, WaitReason};
pub use nvtx_analysis::{Basis, Cause, Filter, MemoryCoverage, Payloads, Site, Step, Steps};
#[doc(hidden)]
pub use nvtx_import as import;
pub use nvtx_render::{Finding, FindingKind, Layout, Straggler};
#[doc(hidden)]
pub use nvtx_render::{csv::csv_cell, html::escape_html};
pub use nvtx_trace::{Error, ErrorKind};

pub use self::diff::Diff;
pub use self::loader::Loader;
#[cfg(feature = "parquet")]
pub use self::parquet::ParquetWriter;
pub use self::report::Report;
pub use self::tables::*;
pub use self::what_if::{Prediction, WhatIf};
