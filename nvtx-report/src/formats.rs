//! A report in each format.

use std::fmt;
use std::io::{self, Write};

use nvtx_render::{Layout, csv, display_layout, folded, html, json, perfetto, text};

use crate::report::Report;
use crate::tables::Table;

impl Report {
    /// The report as text. `Display` gives the same with the default [`Layout`].
    pub fn to_text(&self, layout: &Layout) -> String {
        text::report(&self.0, layout)
    }

    /// Every range, mark, CUDA call, overhead record, synchronisation, kernel, copy and gap, one a
    /// line, in time order. It fits 100 columns, or as many as a width such as `{:120}` gives.
    pub fn listing(&self) -> impl fmt::Display {
        text::Listing(&self.0)
    }

    /// The report as JSON, with each device's 20 longest gaps. Its keys are stable.
    pub fn to_json(&self) -> String {
        json::in_memory(|out| self.write_json(out, &Layout::new()))
    }

    /// Writes the JSON report, with as many gaps as `layout` asks for.
    pub fn write_json(&self, out: impl Write, layout: &Layout) -> io::Result<()> {
        json::write_report(out, &self.0, layout)
    }

    /// Writes one table, with a header. Text that a spreadsheet would run as a formula is given a
    /// leading apostrophe.
    pub fn write_csv(&self, out: impl Write, table: Table, layout: &Layout) -> io::Result<()> {
        let records = nvtx_render::tables::records(&self.0, table.as_str(), layout);
        csv::write(out, records.expect("every variant of `Table` has the name of a table"))
    }

    /// The report as a web page that works offline: findings, a zoomable timeline and sortable tables.
    ///
    /// ```no_run
    /// let report = nvtx_report::Report::load("train.nvtx")?;
    /// std::fs::write("train.html", report.to_html())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_html(&self) -> String {
        html::report(&self.0)
    }

    /// Prints the page for an evcxr notebook, which calls this when a cell's value is a report.
    pub fn evcxr_display(&self) {
        println!("{}", html::notebook_output(&self.0));
    }

    /// Writes the timeline as a trace that <https://ui.perfetto.dev> opens: threads, streams, an arrow
    /// from each launch to its work, and for each GPU a track of its gaps, split by cause.
    ///
    /// ```no_run
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let report = nvtx_report::Report::load("run.nvtx")?;
    /// report.write_perfetto(std::fs::File::create("run.pftrace")?)?;
    /// # Ok(()) }
    /// ```
    pub fn write_perfetto(&self, output: impl Write) -> io::Result<()> {
        perfetto::write(output, &self.0)
    }

    /// Writes the idle time as folded stacks, for flame-graph tools. A line has the open ranges, then any
    /// sampled functions, then the cause, and its weight in nanoseconds.
    ///
    /// With no GPU work, the weights are the time that the samples stand for. The format has no place
    /// for [`warnings`](Self::warnings).
    ///
    /// ```no_run
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let report = nvtx_report::Report::load("run.nvtx")?;
    /// report.write_folded(std::fs::File::create("idle.folded")?)?;
    /// # Ok(()) }
    /// ```
    pub fn write_folded(&self, output: impl Write) -> io::Result<()> {
        folded::write(output, &self.0)
    }
}

/// Fits 100 columns, or as many as a width such as `{:80}` gives. It is one screen long, and `{:#}` gives every section.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_text(&display_layout(f)).trim_end())
    }
}
