//! An analysis, the comparison of two, or a prediction, together with its sentences.

use nvtx_analysis::compare::{Comparison, Differences, Verdict};
use nvtx_analysis::graph::{Change, PathPart, Prediction};
use nvtx_analysis::idle::{Gap, Idle, RawPart};
use nvtx_analysis::index::Index;
use nvtx_analysis::tables::columns::{ReportTotals, Topic, View};
use nvtx_analysis::tables::{Device, Rank, Tables};
use nvtx_analysis::tails::Tail;
use nvtx_analysis::waits::Hop;
use nvtx_analysis::{Analysis, Steps, sum};
use nvtx_trace::{Capture, Error, ErrorKind, Interval, Label, ThreadId};

use crate::ncu::{self, NcuSuggestion};
use crate::words::units::{counted, time};
use crate::words::{self, Finding, Straggler, warnings};

/// What every format of a report is written from.
///
/// Its tables and devices are those that people read, in which names are folded. The ones with a row
/// for each name may take a second analysis, so only JSON and CSV ask [`analysis`](Self::analysis) for them.
#[derive(Clone, Debug)]
pub struct Document {
    analysis: Analysis,
    findings: Vec<Finding>,
    straggler: Option<Straggler>,
    warnings: Vec<String>,
}

impl Document {
    /// Puts an analysis into words.
    pub fn new(analysis: Analysis) -> Self {
        let summary = analysis.summary();
        Self {
            findings: summary.findings.iter().map(|found| Finding::new(found, summary)).collect(),
            straggler: summary.straggler.clone().map(|it| Straggler::new(it, summary.is_advice_withdrawn())),
            warnings: warnings::sentences(&summary.warnings),
            analysis,
        }
    }

    /// The figures.
    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// The figures, without the sentences.
    pub fn into_analysis(self) -> Analysis {
        self.analysis
    }

    /// What is worth fixing.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The rank that holds the others up, if one does.
    pub fn straggler(&self) -> Option<&Straggler> {
        self.straggler.as_ref()
    }

    /// Whatever was lost, cut short or guessed.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What sets the length of the median step.
    pub fn critical_path(&self) -> &[PathPart] {
        &self.analysis.summary().critical_path
    }

    /// The command that looks inside the kernel that is most worth it.
    pub fn ncu_command(&self) -> Option<String> {
        self.ncu_suggestion().map(|suggestion| suggestion.command)
    }

    pub(crate) fn ncu_suggestion(&self) -> Option<NcuSuggestion> {
        ncu::suggestion(&self.analysis)
    }

    /// What the GPU did in a step, and what of that is the profiler's doing.
    pub(crate) fn about_the_step(&self) -> Vec<String> {
        words::step::about_the_step(self.analysis.summary(), self.capture().recorder)
    }

    /// What a device's busy time consists of, if that needs saying.
    pub(crate) fn busy_parts(&self, device_index: usize) -> Option<String> {
        words::step::busy_parts(self.analysis.summary(), &self.devices()[device_index])
    }

    /// What stands in place of the findings if there are none.
    pub(crate) fn no_findings(&self) -> String {
        words::step::no_findings(self.analysis.summary())
    }

    /// What must follow a recorded figure that the profiler has moved far, with its leading space; or nothing.
    pub(crate) fn as_recorded(&self) -> &'static str {
        if words::step::is_distorted(self.steps()) { " under the profiler" } else { "" }
    }

    pub(crate) fn extent(&self) -> Interval {
        self.analysis.summary().extent
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.analysis.summary().tables
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.analysis.summary().devices
    }

    pub(crate) fn steps(&self) -> Option<&Steps> {
        self.analysis.summary().steps.as_ref()
    }

    pub(crate) fn tails(&self) -> &[Tail] {
        &self.analysis.summary().tails
    }

    pub(crate) fn ranks(&self) -> &[Rank] {
        &self.analysis.summary().ranks
    }

    pub(crate) fn longest_gaps(&self, device_index: usize, count: usize) -> impl Iterator<Item = Gap> {
        self.analysis.longest_gaps(device_index, count)
    }

    /// The views that follow the answer, in order, each with the key of its table.
    pub(crate) fn listed_views(&self) -> Vec<(&'static str, View<'_>)> {
        self.views_of(self.tables())
    }

    /// The same for other tables of this run, such as one device's.
    pub(crate) fn views_of<'a>(&self, tables: &'a Tables) -> Vec<(&'static str, View<'a>)> {
        let totals =
            ReportTotals { submitted_ns: sum(self.tables().threads.iter().map(|thread| thread.gpu_ns)) };
        let mut views = Vec::new();
        for table in tables.all() {
            let listed = table.views(totals).into_iter().filter(|view| view.topic != Topic::Answer);
            views.extend(listed.map(|view| (table.key(), view)));
        }
        views.sort_by_key(|(_, view)| view.topic);
        views
    }

    /// Says which rows stand for many names, if any do.
    pub(crate) fn folding_note(&self) -> Option<String> {
        let folded = words::folded_names(&self.analysis.summary().folded_names)?;
        Some(folded + " JSON and CSV have a row for each.")
    }

    /// What there is to say of a run with no GPU work, such as `12 ranges in 3.10 ms`.
    pub(crate) fn ranges_and_duration(&self) -> String {
        let ranges = counted(sum(self.tables().ranges.iter().map(|range| range.count)), "range");
        format!("{ranges} in {}", time(self.extent().ns()))
    }

    /// A report of several inputs keeps their totals, but not their events.
    pub(crate) fn has_events(&self) -> bool {
        self.analysis.whole_capture().is_some()
    }

    pub(crate) fn check_has_events(&self) -> Result<(), Error> {
        let message = "a report of several inputs has no events to export; export each input's own report";
        if self.has_events() { Ok(()) } else { Err(Error::new(ErrorKind::Unsupported, message)) }
    }

    pub(crate) fn capture(&self) -> &Capture {
        &self.analysis.events().capture
    }

    pub(crate) fn index(&self) -> &Index {
        &self.analysis.events().index
    }

    /// A thread's sleeps that another thread ended.
    pub(crate) fn hops(&self, thread: ThreadId) -> impl Iterator<Item = Hop> {
        self.idle().timelines().hops(thread, self.extent())
    }

    pub(crate) fn idle(&self) -> &Idle {
        &self.analysis.events().idle
    }

    /// The innermost range during a part of a gap, and its name. Both are empty outside every range.
    pub(crate) fn blamed_range(&self, part: &RawPart) -> (Label, &str) {
        let range = self.index().paths.label_at(self.idle().position(part));
        range.map(|(label, name)| (*label, name)).unwrap_or_default()
    }
}

/// What every format of a diff is written from.
#[derive(Clone, Debug)]
pub struct DiffDocument {
    differences: Differences,
    warnings: Vec<String>,
}

impl DiffDocument {
    /// Compares two runs.
    pub fn new(before: &Document, after: &Document) -> Self {
        let differences = Differences::new(&before.analysis, &after.analysis);
        let warnings = warnings::of_diff(&before.warnings, &after.warnings, &differences.obstacles);
        Self { differences, warnings }
    }

    /// Sets by how much a figure must move, as a fraction of the first run's.
    pub fn set_threshold(&mut self, fraction: f64) {
        self.differences.set_threshold(fraction);
    }

    pub(crate) fn threshold(&self) -> f64 {
        self.differences.threshold
    }

    /// Every figure, changed or not.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.differences.comparisons
    }

    /// The figures that changed.
    pub fn changes(&self) -> impl Iterator<Item = &Comparison> {
        self.comparisons().iter().filter(|row| !matches!(row.verdict, Verdict::Same | Verdict::Noise))
    }

    /// The changes that should fail a build.
    pub fn regressions(&self) -> impl Iterator<Item = &Comparison> {
        self.comparisons().iter().filter(|row| row.is_regression())
    }

    /// The warnings of both runs, and what makes them hard to compare.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// What every format of a prediction is written from.
#[derive(Clone, Debug)]
pub struct PredictionDocument {
    changes: Vec<Change>,
    figures: Prediction,
    warnings: Vec<String>,
}

impl PredictionDocument {
    /// Puts into words what was predicted for these changes.
    pub fn new(changes: Vec<Change>, figures: Prediction) -> Self {
        Self { changes, warnings: warnings::sentences(&figures.warnings), figures }
    }

    /// The figures.
    pub fn figures(&self) -> &Prediction {
        &self.figures
    }

    /// Changes that had no effect, and whatever was lost, cut short or guessed.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn verdict(&self) -> String {
        words::prediction::verdict(&self.changes, &self.figures)
    }

    pub(crate) fn assumptions(&self) -> String {
        words::prediction::assumptions(&self.changes, &self.figures)
    }

    pub(crate) fn path_title(&self) -> &'static str {
        if self.changes.is_empty() { "Critical path" } else { "Critical path afterwards" }
    }
}
