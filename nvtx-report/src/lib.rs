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

mod analysis;
mod diff;
mod error;
mod export;
mod filter;
mod html;
#[doc(hidden)]
pub mod import;
mod many;
mod render;
mod report;
mod rows;

#[doc(hidden)]
pub use analysis::{demangle, function_name};
pub use diff::{Comparison, Diff, Subject, Verdict};
pub use error::{Error, ErrorKind};
#[cfg(feature = "parquet")]
pub use export::ParquetWriter;
pub use filter::Filter;
pub use many::{Loader, Rank, Straggler};
#[doc(hidden)]
pub use render::csv_cell;
pub use render::{Layout, Table};
pub use report::Report;
pub use rows::*;
