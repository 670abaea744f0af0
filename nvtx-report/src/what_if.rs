//! Changes to a program, and how long it would take after them.

use std::fmt;
use std::io::{self, Write};

use nvtx_analysis::Basis;
use nvtx_analysis::graph::{Change, PathPart};
use nvtx_render::tables::critical_path;
use nvtx_render::{Layout, PredictionDocument, csv, display_layout, html, json, text, what_if_error};
use nvtx_trace::Error;

use crate::report::Report;

/// Changes to try with [`Report::what_if`]. They apply together.
///
/// As in a [`Filter`](crate::Filter), a name's leading path and generic arguments are optional.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhatIf(Vec<Change>);

impl WhatIf {
    /// No change: the program as it is, with no profiler.
    pub fn new() -> Self {
        Self::default()
    }

    /// A kernel, a sampled function, or a range's own host code takes `factor` times as long. 0 removes
    /// it, and 0.5 halves it.
    #[must_use]
    pub fn scale(self, name: impl Into<String>, factor: f64) -> Self {
        self.and(Change::Scale { name: name.into(), factor })
    }

    /// What this range launches is replayed as one CUDA graph.
    #[must_use]
    pub fn graph(self, range: impl Into<String>) -> Self {
        self.and(Change::Graph { range: range.into() })
    }

    /// Every copy uses pinned host memory.
    #[must_use]
    pub fn pin(self) -> Self {
        self.and(Change::Pin)
    }

    /// The host does not wait for the GPU inside this range.
    #[must_use]
    pub fn no_sync(self, range: impl Into<String>) -> Self {
        self.and(Change::NoSync { range: range.into() })
    }

    fn and(mut self, change: Change) -> Self {
        self.0.push(change);
        self
    }
}

impl Report {
    /// Replays the run with some changes and without the profiler's costs, and says how long it would take.
    ///
    /// ```no_run
    /// use nvtx_report::{Report, WhatIf};
    ///
    /// let report = Report::load("train.nvtx")?;
    /// let prediction = report.what_if(&WhatIf::new().scale("attention", 0.5).pin())?;
    /// println!("{prediction}");
    /// assert!(prediction.predicted_ns() <= prediction.unprofiled_ns());
    /// # Ok::<(), nvtx_report::Error>(())
    /// ```
    ///
    /// # Errors
    /// | [`ErrorKind`](crate::ErrorKind) | When |
    /// | --- | --- |
    /// | `NotFound` | A name matches nothing, and the message lists near ones; or there is no GPU work with its calls |
    /// | `InvalidArgument` | A factor is negative, above a million, or not a number |
    /// | `Unsupported` | The report is of several inputs, and so keeps no events |
    pub fn what_if(&self, changes: &WhatIf) -> Result<Prediction, Error> {
        let analysis = self.0.analysis();
        let figures =
            analysis.what_if(&changes.0).map_err(|error| what_if_error(error, analysis.summary()))?;
        Ok(Prediction(PredictionDocument::new(changes.0.clone(), figures)))
    }
}

/// How long a program would take after a [`WhatIf`]. Print it for the answer.
#[derive(Clone, Debug)]
pub struct Prediction(PredictionDocument);

impl Prediction {
    /// Whether the times are of the median steady step. If the run has no steps, they are of all of it.
    pub fn per_step(&self) -> bool {
        self.0.figures().per_step
    }

    /// The time as it was recorded.
    pub fn recorded_ns(&self) -> u64 {
        self.0.figures().recorded_ns
    }

    /// The time with no profiler, before the changes.
    pub fn unprofiled_ns(&self) -> u64 {
        self.0.figures().unprofiled_ns
    }

    /// How the profiler's costs are known.
    pub fn unprofiled_basis(&self) -> Basis {
        self.0.figures().basis
    }

    /// The time with no profiler, after the changes.
    pub fn predicted_ns(&self) -> u64 {
        self.0.figures().predicted_ns
    }

    /// What [`predicted_ns`](Self::predicted_ns) consists of, longest first.
    pub fn critical_path(&self) -> &[PathPart] {
        &self.0.figures().critical_path
    }

    /// Changes that had no effect, and whatever was lost, cut short or guessed.
    pub fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    /// The prediction as text. `Display` gives the same with the default [`Layout`].
    pub fn to_text(&self, layout: &Layout) -> String {
        text::prediction(&self.0, layout)
    }

    /// The prediction as JSON. Its keys are stable.
    pub fn to_json(&self) -> String {
        json::in_memory(|out| self.write_json(out))
    }

    /// Writes what [`to_json`](Self::to_json) returns.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        json::write_prediction(out, &self.0)
    }

    /// Writes the critical path as CSV, with a header.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        csv::write(out, critical_path::records(self.critical_path()))
    }

    /// The prediction as a web page that works offline.
    pub fn to_html(&self) -> String {
        html::prediction(&self.0)
    }
}

/// Fits 100 columns, or as many as a width such as `{:80}` gives.
impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_text(&display_layout(f)).trim_end())
    }
}
