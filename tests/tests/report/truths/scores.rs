//! What each recording predicts, beside what was measured.

use std::sync::LazyLock;

use nvtx_report::{Finding, Report, WhatIf};

use super::cases::{CASES, Case, Fix, Measured, Question, recording};

/// A time that was both measured and predicted.
#[derive(Clone, Copy)]
pub(super) struct Score {
    pub(super) truth: Measured,
    pub(super) predicted_ns: f64,
}

impl Score {
    /// Positive if the prediction is too long.
    pub(super) fn error_percent(&self) -> f64 {
        100.0 * (self.predicted_ns / self.truth.median_ns - 1.0)
    }
}

/// The unprofiled step of a loop, from one recorder's recording.
pub(super) struct StepScore {
    pub(super) case: &'static Case,
    pub(super) recorder: &'static str,
    pub(super) score: Score,
}

/// The step after a fix, from a recording of the flawed program.
pub(super) struct FixScore {
    pub(super) case: &'static Case,
    pub(super) fix: &'static Fix,
    /// The report lacks the finding, and so predicts no saving.
    pub(super) is_unreported: bool,
    /// None if the case is one-off.
    pub(super) estimated_before_ns: Option<f64>,
    pub(super) score: Score,
}

impl FixScore {
    /// The kind of finding, or the arguments of `what-if`.
    pub(super) fn question(&self) -> String {
        match &self.fix.question {
            Question::Finding { kind, .. } => kind.clone(),
            Question::WhatIf(arguments) => arguments.join(" "),
        }
    }

    /// False for the findings that are about the recording, which have nothing to fix.
    pub(super) fn changes_the_program(&self) -> bool {
        self.fix.form != "flawed"
    }
}

pub(super) static STEPS: LazyLock<Vec<StepScore>> = LazyLock::new(|| {
    let score = |case: &'static Case, recorder: &'static String| {
        let predicted_ns = unprofiled_ns(recording(&case.name, recorder));
        StepScore { case, recorder, score: Score { truth: case.truth("flawed"), predicted_ns } }
    };
    let loops = CASES.iter().filter(|case| case.about.is_some());
    loops.flat_map(|case| case.recorders.iter().map(move |recorder| score(case, recorder))).collect()
});

pub(super) static FIXES: LazyLock<Vec<FixScore>> = LazyLock::new(|| {
    CASES.iter().flat_map(|case| case.fixes.iter().map(move |fix| score_fix(case, fix))).collect()
});

/// A report that has no estimate leaves its reader with the recorded step.
fn unprofiled_ns(report: &Report) -> f64 {
    let steps = report.steps().unwrap_or_else(|| panic!("no steps were found:\n{report}"));
    steps.unprofiled_ns.unwrap_or(steps.median_ns) as f64
}

fn score_fix(case: &'static Case, fix: &'static Fix) -> FixScore {
    let report = recording(&case.name, &fix.recorder);
    let estimated_before_ns = (!case.is_one_off).then(|| unprofiled_ns(report));
    let (predicted_ns, is_unreported) = match &fix.question {
        Question::WhatIf(arguments) => {
            (report.what_if(&what_if(arguments)).unwrap().predicted_ns() as f64, false)
        }
        Question::Finding { kind, at } => {
            let found = report
                .findings()
                .iter()
                .find(|found| found.kind.as_str() == kind && at.as_ref().is_none_or(|at| names(found, at)));
            let predicted_ns = match estimated_before_ns {
                Some(step_ns) => step_ns - found.and_then(|found| found.step_saving_ns).unwrap_or(0) as f64,
                // A report has no figure for a part of the run, so only the saving is its own.
                None => case.truth("flawed").median_ns - found.map_or(0, |found| found.saving_ns) as f64,
            };
            (predicted_ns, found.is_none())
        }
    };
    let score = Score { truth: case.truth(&fix.form), predicted_ns };
    FixScore { case, fix, is_unreported, estimated_before_ns, score }
}

/// Whether a finding is in this range, or its evidence names this function.
pub(super) fn names(found: &Finding, place: &str) -> bool {
    found.range.as_ref().is_some_and(|range| range.name == place) || found.evidence.contains(place)
}

fn what_if(arguments: &[String]) -> WhatIf {
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--pin"] => WhatIf::new().pin(),
        ["--graph", range] => WhatIf::new().graph(range),
        ["--no-sync", range] => WhatIf::new().no_sync(range),
        ["--scale", change] => {
            let (name, factor) = change.split_once('=').unwrap();
            WhatIf::new().scale(name, factor.parse().unwrap())
        }
        _ => panic!("{arguments:?} is not one change"),
    }
}
