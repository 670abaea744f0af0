//! What to keep, and what may be wrong with that.

use std::time::Duration;

use nvtx_trace::Interval;

/// Which part of a capture to report. Its conditions combine.
///
/// ```no_run
/// use nvtx_report::{Filter, Report};
///
/// let report = Report::load("train.nvtx")?;
/// println!("{}", report.narrow(&Filter::new().range("backward").skip_warm_up(true))?);
/// # Ok::<(), nvtx_report::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub(crate) range: Option<String>,
    pub(crate) since: Option<Duration>,
    pub(crate) until: Option<Duration>,
    pub(crate) device: Option<u32>,
    pub(crate) process: Option<u32>,
    pub(crate) skip_warm_up: bool,
}

impl Filter {
    /// Keeps everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps what a process did while this range was open on any of its threads, and the work that
    /// it submitted then. Unless a range has just this name, `step` also finds `app::step<f32>`.
    #[must_use]
    pub fn range(self, name: impl Into<String>) -> Self {
        Self { range: Some(name.into()), ..self }
    }

    /// Drops what came before this time from the capture's start.
    #[must_use]
    pub fn since(self, time: Duration) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Drops what came after this time from the capture's start.
    #[must_use]
    pub fn until(self, time: Duration) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Keeps the work of the device with this CUDA ordinal.
    #[must_use]
    pub fn device(self, id: u32) -> Self {
        Self { device: Some(id), ..self }
    }

    /// Keeps one process, its work, and the gaps that its work ended.
    #[must_use]
    pub fn process(self, pid: u32) -> Self {
        Self { process: Some(pid), ..self }
    }

    /// Whether to drop what came before the first steady step.
    #[must_use]
    pub fn skip_warm_up(self, skip: bool) -> Self {
        Self { skip_warm_up: skip, ..self }
    }
}

/// Why a [`Filter`] keeps nothing. Each list of what the capture has instead stops after
/// [`LISTED`](Self::LISTED) and one more, which tells that there are others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text explains its fields")]
pub enum FilterError {
    /// Its time ends before it starts.
    EmptyTime,
    /// Its time is outside `extent`, which is from the first event to the last.
    TimeOutsideRun { extent: Interval },
    /// No process has that id.
    NoSuchProcess { pid: u32, present: Vec<u32> },
    /// No device has that ordinal.
    NoSuchDevice { ordinal: u32, present: Vec<u32> },
    /// No range goes by that name.
    NoSuchRange { name: String, present: Vec<String> },
}

impl FilterError {
    /// How many alternatives are worth naming.
    pub const LISTED: usize = 10;
}
