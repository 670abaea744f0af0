//! Stage 10: compares two analyses, and tells noise from change.

mod comparison;
mod latencies;
mod measure;
mod medians;
mod tails;
mod traffic;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use self::comparison::{Comparison, Subject, Verdict};
use self::measure::{Key, Measure, Measures};
use self::traffic::Traffic;
use crate::analysis::Analysis;
use crate::base::sum;
use crate::steps::Steps;

/// What differs between two runs.
#[derive(Clone, Debug)]
pub struct Differences {
    /// Every figure, changed or not.
    pub comparisons: Vec<Comparison>,
    /// By how much a figure must move, as a fraction of the first run's.
    pub threshold: f64,
    /// What makes the runs hard to compare.
    pub obstacles: Vec<Obstacle>,
}

/// Something that makes two runs hard to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// They do not repeat the same step, so their totals are compared.
    DifferentSteps,
    /// Only one of them has GPU work.
    OnlyOneHasGpuWork,
}

impl Differences {
    /// Compares the runs with a threshold of 5%.
    pub fn new(before: &Analysis, after: &Analysis) -> Self {
        let [first, second] = [before, after].map(Analysis::summary);
        let steps = first.steps.as_ref().zip(second.steps.as_ref()).filter(|_| same_step(before, after));
        let mut obstacles = Vec::new();
        if steps.is_none() && (first.steps.is_some() || second.steps.is_some()) {
            obstacles.push(Obstacle::DifferentSteps);
        }
        if first.devices.is_empty() != second.devices.is_empty() {
            obstacles.push(Obstacle::OnlyOneHasGpuWork);
        }
        let both_have_gpus = !first.devices.is_empty() && !second.devices.is_empty();

        let runs =
            [Measures::new(before, after, steps.is_some()), Measures::new(after, before, steps.is_some())];
        let keys: BTreeSet<_> = runs.iter().flat_map(|run| run.all.keys()).collect();
        let traffic = Traffic::new(before, after);
        let compare = |key| {
            let row = compare(key, &runs, steps, both_have_gpus);
            let steps = runs.each_ref().map(|run| run.steps);
            let at_same_traffic = traffic.as_ref().map(|it| it.at_same_traffic(key, &row, steps));
            Comparison { at_same_traffic: at_same_traffic.unwrap_or_default(), ..row }
        };
        let mut comparisons: Vec<_> = keys.into_iter().map(compare).collect();
        let latencies = latencies::of_both(before, after);
        comparisons.extend(tails::compare(&latencies, traffic.is_some().then_some(after)));
        comparisons.extend(medians::compare(&latencies));
        comparisons
            .sort_by_key(|row| (row.subject, !row.per_step, Reverse(row.before_ns.abs_diff(row.after_ns))));
        let mut differences = Self { comparisons, threshold: 0.0, obstacles };
        differences.set_threshold(0.05);
        differences
    }

    /// Sets the threshold, and judges every figure again.
    pub fn set_threshold(&mut self, fraction: f64) {
        self.threshold = fraction;
        self.comparisons.iter_mut().for_each(|row| row.judge(fraction));
    }
}

/// Steps of one range are the same. So are steps without one, if they are as many or hold as much work.
fn same_step(before: &Analysis, after: &Analysis) -> bool {
    let [first, second] = [before, after].map(|analysis| {
        let steps = analysis.summary().steps.as_ref()?;
        let work = sum(analysis.events().capture.devices.iter().map(|device| device.work.len() as u64));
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
        is_in_one_run: measures.contains(&None) && (key.subject != Subject::Cause || !both_have_gpus),
        at_same_traffic: Vec::new(),
    }
}
