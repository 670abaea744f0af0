//! The figures of one run, in total and step by step.

use std::collections::{BTreeMap, HashSet};

use nvtx_trace::{FastMap, Interner, ids};

use super::comparison::Subject;
use crate::analysis::Analysis;
use crate::base::{Cause, Durations, Site, Statistics, add, sum};
use crate::events::Events;
use crate::index::{WorkName, function_name, site_of_label, step_name, without_suffixes};
use crate::steps::Steps;

ids! {
    struct KeyId;
}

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

    pub(super) fn range(site: &Site) -> Self {
        let name = without_suffixes(&site.name);
        let name = step_name(name).unwrap_or(name).to_owned();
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

/// One figure of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Measure {
    pub total: u64,
    /// The spread of one call, times the calls.
    pub spread: u64,
    /// Of its time in each steady step.
    pub step: Statistics,
    pub steps_with_it: u64,
}

/// Every figure of one run.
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
    pub(super) fn new(analysis: &Analysis, other: &Analysis, by_step: bool) -> Self {
        let other: HashSet<_> = other.tables_by_name().kernels.iter().map(|row| &*row.name).collect();
        let (summary, tables, devices) =
            (analysis.summary(), analysis.tables_by_name(), analysis.devices_by_name());
        let longest = devices.iter().map(|device| sum([device.busy_ns, device.idle_ns])).max();
        let mut measures = Self { run_ns: longest.unwrap_or(summary.extent.ns()), ..Self::default() };
        let mut count = |key, total, spread: u64, calls: u64| {
            let measure = measures.all.entry(key).or_default();
            add(&mut measure.total, total);
            add(&mut measure.spread, spread.saturating_mul(calls));
        };
        for device in devices {
            count(Key::total(Subject::Busy), device.busy_ns, 0, 0);
            count(Key::total(Subject::Idle), device.idle_ns, 0, 0);
            device
                .causes
                .iter()
                .for_each(|row| count(Key::cause(row.cause, row.range.as_ref()), row.ns, 0, 0));
        }
        tables
            .ranges
            .iter()
            .for_each(|row| count(Key::range(&row.site), row.total_ns, row.spread_ns, row.count));
        tables
            .kernels
            .iter()
            .for_each(|row| count(Key::work(&row.name, &other), row.total_ns, row.spread_ns, row.count));
        tables.copies.iter().for_each(|row| count(Key::work(row.kind, &other), row.total_ns, 0, 0));
        if let Some(steps) = summary.steps.as_ref().filter(|_| by_step) {
            measures.add_steps(analysis.events(), steps, &other);
        }
        measures
    }

    fn add_steps(&mut self, Events { capture, index, idle }: &Events, steps: &Steps, other: &HashSet<&str>) {
        (self.steps, self.in_steps) = (steps.all.len() as u64, sum(steps.all.iter().map(|step| step.ns)));
        self.step_ns =
            steps.median_ns.max(sum([steps.busy_ns, steps.idle_ns]) / capture.devices.len().max(1) as u64);
        let mut keys = Interner::<KeyId, Key>::default();
        let mut sums: FastMap<(KeyId, usize), u64> = FastMap::default();
        let mut step_at = steps.finder();
        let mut count = |key: KeyId, time: u64, ns: u64| {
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
        let label_keys =
            capture.labels.iter().map(|(label, _)| keys.intern(Key::range(&site_of_label(capture, label))));
        let label_keys: Vec<_> = label_keys.collect();
        for thread in &capture.threads {
            for range in thread.ranges.iter().chain(thread.spans.iter().filter(|span| span.task == 0)) {
                count(label_keys[range.label], range.start, range.end - range.start);
            }
        }
        let mut work_keys: FastMap<WorkName, KeyId> = FastMap::default();
        for launch in index.launches.all() {
            let new_key = |&name: &WorkName| keys.intern(Key::work(index.work_names.get(name), other));
            let key = *work_keys.entry((&launch.work).into()).or_insert_with_key(new_key);
            count(key, launch.submitted(), launch.work.end - launch.work.start);
        }
        let mut part_keys = FastMap::default();
        for device in idle.devices() {
            idle.for_each_gap(device, |gap, parts| {
                for part in parts {
                    let range = || index.paths.range_at(idle.position(part));
                    let new_key = || keys.intern(Key::cause(idle.blame(part.blame).cause, range().as_ref()));
                    count(
                        *part_keys.entry((part.blame, part.own_label)).or_insert_with(new_key),
                        gap.submitted,
                        part.ns,
                    );
                }
            });
        }

        let mut series: FastMap<KeyId, (Durations, u64)> = FastMap::default();
        for ((key, _), ns) in sums {
            let (durations, steps_with_it) = series.entry(key).or_default();
            durations.add(ns);
            *steps_with_it += 1;
        }
        for (key, (mut durations, steps_with_it)) in series {
            durations.add_many(0, steps.steady().len() as u64 - steps_with_it);
            let measure = self.all.entry(keys[key].clone()).or_default();
            (measure.step, measure.steps_with_it) = (durations.statistics(), steps_with_it);
        }
    }
}
