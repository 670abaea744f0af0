//! Writes every event, and every explained gap, for other tools.

#[cfg(feature = "parquet")]
mod parquet;
mod perfetto;

#[cfg(feature = "parquet")]
pub use self::parquet::ParquetWriter;
use nvtx_trace::Label;

use crate::analysis::{Blame, Events};
use crate::{Error, ErrorKind, Report};

/// A report of several inputs keeps their totals, but not their events.
fn check_single(report: &Report) -> Result<(), Error> {
    let message = "a report of several inputs has no events to export; export each input's own report";
    if report.whole.is_some() { Ok(()) } else { Err(Error::new(ErrorKind::Unsupported, message)) }
}

/// The innermost range that a part of a gap is blamed on; an empty label if there is none.
fn blamed_range(events: &Events, blame: &Blame) -> Label {
    let site = events.paths.site(blame.path);
    site.map(|site| events.capture.labels[events.paths.label(site)]).unwrap_or_default()
}
