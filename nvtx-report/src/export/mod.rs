//! Writes every event, and every explained gap, for other tools.

#[cfg(feature = "parquet")]
mod parquet;
mod perfetto;

#[cfg(feature = "parquet")]
pub use self::parquet::ParquetWriter;
use nvtx_capture::Label;

use crate::analysis::{Blame, Events};

/// The innermost range that a part of a gap is blamed on; an empty label if there is none.
fn blamed_range(events: &Events, blame: &Blame) -> Label {
    let site = events.paths.site(blame.path);
    site.map(|site| events.capture.labels[events.paths.label(site)]).unwrap_or_default()
}
