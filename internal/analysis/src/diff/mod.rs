//! Compares two runs, and tells noise from change.

mod measure;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use self::measure::{Key, Measure, Measures};
use crate::analysis::sum;
use crate::{Cause, Report, Steps};

/// What differs between two runs.
///
/// Where both repeat the same step, it compares their median steps past warm-up. A figure has
/// changed if it moved by more than the threshold, and by more than its spread.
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
pub struct Diff {
    rows: Vec<Comparison>,
    threshold: f64,
    warnings: Vec<String>,
}

/// One figure of both runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// What is measured.
    pub subject: Subject,
    /// The range or the kernel; for an idle cause, its range.
    pub name: Option<String>,
    /// That range's domain.
    pub domain: Option<String>,
    /// For an idle cause, which.
    pub cause: Option<Cause>,
    /// Whether the times are those of one step, or of the whole run.
    pub per_step: bool,
    /// The time in the first run.
    pub before_ns: u64,
    /// The time in the second.
    pub after_ns: u64,
    /// The larger of the runs' interquartile ranges; 0 where there is only one sample.
    pub spread_ns: u64,
    /// What to make of it.
    pub verdict: Verdict,
    /// It is at least 2% of a step or of the run, or it is a total.
    matters: bool,
    /// It is a range or a kernel that one run lacks.
    is_lone: bool,
}

/// What a [`Comparison`] measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The length of a step.
    #[default]
    Step,
    /// The busy time of all GPUs.
    Busy,
    /// The idle time of all GPUs.
    Idle,
    /// The idle time with one cause in one range.
    Cause,
    /// The host time of a range.
    Range,
    /// The GPU time of a kernel, or of a kind of copy.
    Kernel,
}

/// What a [`Comparison`] comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It moved by no more than the threshold, or is too small to matter.
    #[default]
    Same,
    /// It moved by more than the threshold, but no more than its spread.
    Noise,
    /// It grew.
    Slower,
    /// It shrank.
    Faster,
    /// Only the second run has it.
    Added,
    /// Only the first run has it.
    Removed,
}

impl Subject {
    /// Its name in JSON and CSV.
    pub fn as_str(self) -> &'static str {
        ["step", "busy", "idle", "cause", "range", "kernel"][self as usize]
    }
}

impl Verdict {
    /// Its name in JSON and CSV.
    pub fn as_str(self) -> &'static str {
        ["same", "noise", "slower", "faster", "added", "removed"][self as usize]
    }
}

impl Diff {
    /// Compares the runs with a threshold of 5%.
    pub fn new(before: &Report, after: &Report) -> Self {
        let mut warnings = Vec::new();
        for (run, report) in [("Before", before), ("After", after)] {
            warnings.extend(report.warnings().iter().map(|warning| format!("{run}: {warning}")));
        }
        let steps = before.steps().zip(after.steps()).filter(|_| same_step(before, after));
        if steps.is_none() && (before.steps().is_some() || after.steps().is_some()) {
            warnings.push("The runs do not repeat the same step, so their totals are compared.".to_owned());
        }
        let both_have_gpus = !before.devices().is_empty() && !after.devices().is_empty();
        if before.devices().is_empty() != after.devices().is_empty() {
            warnings.push("Only one of the runs has GPU work.".to_owned());
        }

        let runs =
            [Measures::new(before, after, steps.is_some()), Measures::new(after, before, steps.is_some())];
        let keys: BTreeSet<_> = runs.iter().flat_map(|run| run.all.keys()).collect();
        let rows = keys.into_iter().map(|key| compare(key, &runs, steps, both_have_gpus));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| (row.subject, !row.per_step, Reverse(row.before_ns.abs_diff(row.after_ns))));
        Self { rows, threshold: 0.0, warnings }.threshold(0.05)
    }

    /// Sets by how much a figure must move, as a fraction of the first run's: 0.05 is 5%.
    #[must_use]
    pub fn threshold(mut self, fraction: f64) -> Self {
        self.threshold = fraction;
        for row in &mut self.rows {
            let moved = row.before_ns.abs_diff(row.after_ns);
            let grew = row.after_ns > row.before_ns;
            row.verdict = match () {
                () if !row.matters || moved == 0 || moved as f64 <= row.before_ns as f64 * fraction => {
                    Verdict::Same
                }
                () if row.is_lone => {
                    if grew {
                        Verdict::Added
                    } else {
                        Verdict::Removed
                    }
                }
                () if moved <= row.spread_ns => Verdict::Noise,
                () => {
                    if grew {
                        Verdict::Slower
                    } else {
                        Verdict::Faster
                    }
                }
            };
        }
        self
    }

    /// Every figure, changed or not.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.rows
    }

    /// The figures that changed.
    pub fn changes(&self) -> impl Iterator<Item = &Comparison> {
        self.rows.iter().filter(|row| !matches!(row.verdict, Verdict::Same | Verdict::Noise))
    }

    /// The changes that should fail a build: more GPU busy time, more idle time, or a slower range.
    pub fn regressions(&self) -> impl Iterator<Item = &Comparison> {
        self.rows.iter().filter(|row| row.is_regression())
    }

    /// The warnings of both runs, and what makes them hard to compare.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn fraction(&self) -> f64 {
        self.threshold
    }
}

impl Comparison {
    /// Whether it is one of [`Diff::regressions`].
    pub fn is_regression(&self) -> bool {
        self.verdict == Verdict::Slower
            && matches!(self.subject, Subject::Busy | Subject::Idle | Subject::Range)
    }
}

/// Steps of one range are the same. So are steps without one, if they are as many or hold as much work.
fn same_step(before: &Report, after: &Report) -> bool {
    let [first, second] = [before, after].map(|report| {
        let steps = report.steps()?;
        let work = sum(report.capture().devices.iter().map(|device| device.work.len() as u64));
        Some((steps.range.as_ref().map(|range| &range.name), steps.all.len(), work / steps.all.len() as u64))
    });
    first.zip(second).is_some_and(|(a, b)| a.0 == b.0 && (a.0.is_some() || a.1 == b.1 || a.2 == b.2))
}

fn compare(
    key: &Key,
    runs: &[Measures; 2],
    steps: Option<(&Steps, &Steps)>,
    both_have_gpus: bool,
) -> Comparison {
    let measures = runs.each_ref().map(|run| run.all.get(key));
    let in_either = |test: &dyn Fn(&Measure, &Measures) -> bool| {
        measures.iter().zip(runs).any(|(measure, run)| measure.is_some_and(|measure| test(measure, run)))
    };
    let in_most_steps = in_either(&|measure, _| measure.step.median > 0);
    // What comes in some steps, or holds them all, grows with the run: of unequal runs, take its mean.
    let is_averaged = steps.is_some_and(|(before, after)| before.all.len() != after.all.len())
        && in_either(&|measure, run| measure.steps_with_it > 1 || measure.total >= run.in_steps);
    let per_step = in_most_steps || is_averaged;
    let [before, after] = [0, 1].map(|at| match measures[at] {
        None => (0, 0),
        Some(measure) if in_most_steps => (measure.step.median, measure.step.spread),
        Some(measure) if is_averaged => (measure.total / runs[at].steps, measure.spread / runs[at].steps),
        Some(measure) => (measure.total, measure.spread),
    });
    let whole = runs.iter().map(|run| if per_step { run.step_ns } else { run.run_ns }).min().unwrap_or(0);
    Comparison {
        subject: key.subject,
        name: key.name.clone(),
        domain: key.domain.clone(),
        cause: key.cause,
        per_step,
        before_ns: before.0,
        after_ns: after.0,
        spread_ns: before.1.max(after.1),
        verdict: Verdict::Same,
        matters: key.subject < Subject::Cause || before.0.max(after.0) >= whole / 50,
        is_lone: measures.contains(&None) && (key.subject != Subject::Cause || !both_have_gpus),
    }
}
