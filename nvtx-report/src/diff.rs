//! The comparison of two runs, as a value.

use std::fmt;
use std::io::{self, Write};

use nvtx_analysis::compare::Comparison;
use nvtx_render::tables::comparisons;
use nvtx_render::{DiffDocument, Layout, csv, display_layout, json, text};

use crate::report::Report;

/// What differs between two runs.
///
/// Where both repeat the same step, it compares their median steps past warm-up. A figure has
/// changed if it moved by more than the threshold, and by more than its spread. It also compares the
/// 99th percentile of each range's latency.
///
/// ```no_run
/// use nvtx_report::{Diff, Report};
///
/// let diff = Diff::new(&Report::load("before.nvtx")?, &Report::load("after.nvtx")?).threshold(0.03);
/// print!("{diff}");
/// assert_eq!(diff.regressions().count(), 0);
/// # Ok::<(), nvtx_report::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diff(DiffDocument);

impl Diff {
    /// Compares the runs with a threshold of 5%.
    pub fn new(before: &Report, after: &Report) -> Self {
        Self(DiffDocument::new(&before.0, &after.0))
    }

    /// Sets by how much a figure must move, as a fraction of the first run's: 0.05 is 5%.
    #[must_use]
    pub fn threshold(mut self, fraction: f64) -> Self {
        self.0.set_threshold(fraction);
        self
    }

    /// Every figure, changed or not.
    pub fn comparisons(&self) -> &[Comparison] {
        self.0.comparisons()
    }

    /// The figures that changed.
    pub fn changes(&self) -> impl Iterator<Item = &Comparison> {
        self.0.changes()
    }

    /// The changes that should fail a build: more GPU busy time, more idle time, a slower range or a longer tail.
    pub fn regressions(&self) -> impl Iterator<Item = &Comparison> {
        self.0.regressions()
    }

    /// The warnings of both runs, and what makes them hard to compare.
    pub fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    /// The changes as text, which is empty if there are none.
    pub fn to_text(&self, layout: &Layout) -> String {
        text::diff(&self.0, layout)
    }

    /// Every comparison as JSON. Its keys are stable.
    pub fn to_json(&self) -> String {
        json::in_memory(|out| self.write_json(out))
    }

    /// Writes what [`to_json`](Self::to_json) returns.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        json::write_diff(out, &self.0)
    }

    /// Writes every comparison as CSV, with a header.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        csv::write(out, comparisons::records(self.comparisons()))
    }
}

/// Fits 100 columns, or as many as a width such as `{:80}` gives.
impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(&display_layout(f)))
    }
}
