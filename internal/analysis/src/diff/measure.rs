//! The figures of one run, in total and step by step.

use std::collections::{BTreeMap, HashSet};

use nvtx_trace::{FastMap, Interner};

use super::Subject;
use crate::analysis::{
    Durations, Summary, WorkName, add, describe, function_name, step_name, submitted, sum,
};
use crate::{Cause, Report, Site, Steps};

/// What stays the same from one build to the next. A range's line does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub subject: Subject,
    pub name: Option<String>,
    pub domain: Option<String>,
    pub cause: Option<Cause>,
}

impl Key {
    fn total(subject: Subject) -> Self {
        Self { subject, ..Self::default() }
    }

    fn range(site: &Site) -> Self {
        let name = step_name(&site.name).unwrap_or(&site.name).to_owned();
        Self { subject: Subject::Range, name: Some(name), domain: site.domain.clone(), cause: None }
    }

    fn cause(cause: Cause, site: Option<&Site>) -> Self {
        Self { subject: Subject::Cause, cause: Some(cause), ..site.map(Self::range).unwrap_or_default() }
    }

    /// Tools demangle differently, so a kernel that the other run lacks goes by its function alone.
    fn work(name: &str, in_other_run: &HashSet<&str>) -> Self {
        let name = if in_other_run.contains(name) { name } else { function_name(name) };
        Self { name: Some(name.to_owned()), ..Self::total(Subject::Kernel) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Measure {
    pub total: u64,
    /// The spread of one call, times the calls.
    pub spread: u64,
    /// Of its time in each steady step.
    pub step: Summary,
    pub steps_with_it: u64,
}

#[derive(Default)]
pub(super) struct Measures {
    pub all: BTreeMap<Key, Measure>,
    /// How many steps there are, and their summed length.
    pub steps: u64,
    pub in_steps: u64,
    /// What a figure is weighed against.
    pub run_ns: u64,
    pub step_ns: u64,
}

impl Measures {
    pub(super) fn new(report: &Report, other: &Report, by_step: bool) -> Self {
        let other: HashSet<_> = other.kernels().iter().map(|row| &*row.name).collect();
        let longest = report.devices().iter().map(|device| sum([device.busy_ns, device.idle_ns])).max();
        let mut measures = Self { run_ns: longest.unwrap_or(report.duration_ns()), ..Self::default() };
        let mut count = |key, total, spread: u64, calls: u64| {
            let measure = measures.all.entry(key).or_default();
            add(&mut measure.total, total);
            add(&mut measure.spread, spread.saturating_mul(calls));
        };
        for device in report.devices() {
            count(Key::total(Subject::Busy), device.busy_ns, 0, 0);
            count(Key::total(Subject::Idle), device.idle_ns, 0, 0);
            device
                .causes
                .iter()
                .for_each(|row| count(Key::cause(row.cause, row.range.as_ref()), row.ns, 0, 0));
        }
        report
            .ranges()
            .iter()
            .for_each(|row| count(Key::range(&row.site), row.total_ns, row.spread_ns, row.count));
        report
            .kernels()
            .iter()
            .for_each(|row| count(Key::work(&row.name, &other), row.total_ns, row.spread_ns, row.count));
        report.copies().iter().for_each(|row| count(Key::work(row.kind, &other), row.total_ns, 0, 0));
        if let Some(steps) = report.steps().filter(|_| by_step) {
            measures.add_steps(report, steps, &other);
        }
        measures
    }

    fn add_steps(&mut self, report: &Report, steps: &Steps, other: &HashSet<&str>) {
        (self.steps, self.in_steps) = (steps.all.len() as u64, sum(steps.all.iter().map(|step| step.ns)));
        self.step_ns =
            steps.median_ns.max(sum([steps.busy_ns, steps.idle_ns]) / report.devices().len().max(1) as u64);
        let (events, capture) = (&report.events, report.capture());
        let mut keys = Interner::default();
        let mut sums: FastMap<(u32, usize), u64> = FastMap::default();
        let mut step_at = steps.finder();
        let mut count = |key: u32, time: u64, ns: u64| {
            if let Some(step) = step_at(time).filter(|&step| step >= steps.warm_up && ns > 0) {
                add(sums.entry((key, step)).or_default(), ns);
            }
        };

        let totals =
            [Subject::Step, Subject::Busy, Subject::Idle].map(|subject| keys.intern(Key::total(subject)));
        for step in steps.steady() {
            totals
                .into_iter()
                .zip([step.ns, step.busy_ns, step.idle_ns])
                .for_each(|(key, ns)| count(key, step.start_ns, ns));
        }
        let labels =
            capture.labels.as_slice().iter().map(|label| keys.intern(Key::range(&describe(capture, label))));
        let labels: Vec<_> = labels.collect();
        for thread in &capture.threads {
            for range in thread.ranges.iter().chain(thread.spans.iter().filter(|span| span.task == 0)) {
                count(labels[range.label as usize], range.start, range.end - range.start);
            }
        }
        let mut names: FastMap<WorkName, u32> = FastMap::default();
        for (work, call) in events.links.all(capture) {
            let key = names
                .entry(work.into())
                .or_insert_with_key(|&name| keys.intern(Key::work(events.names.get(name), other)));
            count(*key, submitted(capture, work, call), work.end - work.start);
        }
        let blames = events.idle.blames.as_slice().iter();
        let blames = blames.map(|blame| {
            keys.intern(Key::cause(blame.cause, events.paths.innermost(capture, blame.path).as_ref()))
        });
        let blames: Vec<_> = blames.collect();
        for gap in events.idle.gaps.iter().flatten() {
            events.idle.parts(gap).for_each(|part| count(blames[part.id as usize], gap.submitted, part.ns));
        }

        let mut series: FastMap<u32, (Durations, u64)> = FastMap::default();
        for ((key, _), ns) in sums {
            let (durations, steps_with_it) = series.entry(key).or_default();
            durations.add(ns);
            *steps_with_it += 1;
        }
        for (key, (mut durations, steps_with_it)) in series {
            durations.add_many(0, steps.steady().len() as u64 - steps_with_it);
            let measure = self.all.entry(keys[key].clone()).or_default();
            (measure.step, measure.steps_with_it) = (durations.summary(), steps_with_it);
        }
    }
}
