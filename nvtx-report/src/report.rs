//! The analysis of a run, as a value.

use std::fmt;
use std::path::Path;

use nvtx_analysis::{Analysis, Filter};
use nvtx_render::{Document, filter_error};
use nvtx_trace::{Capture, Error, ErrorKind};

/// What ran, and why each GPU waited.
///
/// Print it for the answer, or read the figures through its accessors. Every table comes largest
/// first. Times are nanoseconds, and instants count from the capture's start.
///
/// Where text folds many names into one row, such as `request {id}`, the accessors have a row for each
/// name. The first call of one then takes the time and the memory to make them.
#[derive(Clone)]
pub struct Report(pub(crate) Document);

impl Report {
    /// Analyses a capture.
    #[doc(hidden)]
    pub fn new(capture: Capture) -> Self {
        Self(Document::new(Analysis::new(capture)))
    }

    /// Analyses what a filter keeps of a capture, without analysing the rest first.
    #[doc(hidden)]
    pub fn narrowed(capture: Capture, filter: &Filter) -> Result<Self, Error> {
        Ok(Self(Document::new(Analysis::filtered(capture, filter).map_err(filter_error)?)))
    }

    /// The events that the report is about.
    #[doc(hidden)]
    pub fn capture(&self) -> &Capture {
        &self.0.analysis().events().capture
    }

    /// Reads and analyses a saved capture or, with their cargo features, a Nsight Systems or
    /// PyTorch trace. The kind is told from the content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        nvtx_import::open(path.as_ref()).map(Self::new)
    }

    /// Saves the whole capture, for [`load`](Self::load) or `cargo nvtx report`. If that fails, a
    /// file that was already there is left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (capture, path) = (self.0.analysis().whole_capture().ok_or_else(no_events)?, path.as_ref());
        capture.save(path).map_err(|error| Error::from(error).at(path))
    }

    /// The report of a part of the capture. It starts from the whole capture, even if this report
    /// is narrowed already. Work that is left out is never taken for idle time.
    ///
    /// # Errors
    /// What the filter names is not in the capture. A report of several inputs keeps no events to
    /// narrow: give the filter to its [`Loader`](crate::Loader).
    pub fn narrow(&self, filter: &Filter) -> Result<Self, Error> {
        let analysis = self.0.analysis().narrow(filter).ok_or_else(no_events)?;
        Ok(Self(Document::new(analysis.map_err(filter_error)?)))
    }

    /// The time from the first event to the last.
    pub fn duration_ns(&self) -> u64 {
        self.0.analysis().summary().extent.ns()
    }
}

fn no_events() -> Error {
    let message = "a report of several inputs keeps no events; load the input that you need by itself";
    Error::new(ErrorKind::Unsupported, message)
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("ranges", &self.0.analysis().summary().tables.ranges)
            .field("findings", &self.0.findings())
            .field("warnings", &self.0.warnings())
            .finish_non_exhaustive()
    }
}
