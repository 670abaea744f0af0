//! What steps are found from, and how many make a loop.

use nvtx_trace::{Capture, Interval};

use crate::base::Windows;
use crate::index::{Launches, Sites, WorkNames};
use crate::ranges::RangeSums;

/// What repeats less often than this is no loop.
pub(super) const FEWEST_STEPS: usize = 3;
/// What repeats more often than this is an inner loop, and not worth a row for each turn.
pub(super) const MOST_STEPS: usize = 200_000;

/// What steps are found from.
pub(crate) struct StepInput<'a> {
    pub capture: &'a Capture,
    pub launches: &'a Launches,
    pub work_names: &'a WorkNames,
    pub sites: &'a Sites,
    pub ranges: &'a RangeSums,
    /// From the first event to the last.
    pub extent: Interval,
    /// The time that was recorded, and that the analysis is about.
    pub counted: Windows,
    /// The analysis ends before the run does.
    pub is_cut_short: bool,
}
