//! Runs the stages in order. Each takes what the earlier ones returned.

use std::sync::Arc;

use nvtx_trace::{Capture, Interval};

use crate::audit::Audit;
use crate::base::{Scope, Windows, both, sum};
use crate::events::Events;
use crate::findings::{FindingInput, PatternCosts, findings};
use crate::graph::{self, Change, Estimate, Prediction, Subject, WhatIfError};
use crate::idle::{self, longest_with_meanwhile, unexplained_gaps};
use crate::index::{Index, Launches, Naming, Paths, Unlinked, WorkNames};
use crate::memory::{Memory, MemoryInput};
use crate::narrow::{Filter, FilterError, Selection, cut, select};
use crate::ranges::{Edges, RangeSums};
use crate::steps::{self, StepInput, Steps};
use crate::summary::{EachName, Summary};
use crate::tables::{CallSite, StepNames, TableInput, Tables, devices, hot_function_of};
use crate::tails::tails;
use crate::waits::Timelines;
use crate::warning::Warning;

/// The analysis of one capture, without the comparison of its ranks.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub selection: Selection,
    pub events: Events,
    pub summary: Summary,
    /// See [`Audit::lacks_records`].
    pub lacks_records: bool,
}

impl Run {
    pub(crate) fn whole(capture: Arc<Capture>) -> Self {
        let selection = Selection::whole(capture);
        let index = selection.index(Naming::Folded);
        Self::new(selection, index, None)
    }

    /// `unnarrowed` is the analysis of all of `whole`, if that is at hand. It saves work.
    pub(crate) fn narrowed(
        whole: &Arc<Capture>,
        filter: &Filter,
        unnarrowed: Option<&Self>,
    ) -> Result<Self, FilterError> {
        let mut selection = select(whole, filter)?;
        let (mut whole_index, mut warning) = (None, None);
        if filter.skip_warm_up {
            let steady_start = |steps: &Steps| steps.steady()[0].start_ns;
            let start = match unnarrowed {
                Some(run) => run.summary.steps.as_ref().map(steady_start),
                None => steps_alone(
                    whole,
                    whole_index.insert(Selection::whole(whole.clone()).index(Naming::Folded)),
                )
                .as_ref()
                .map(steady_start),
            };
            match start {
                Some(start) => selection.start_at(start),
                None => warning = Some(Warning::NoWarmUpToSkip),
            }
        }
        let index = match whole_index.filter(|_| Arc::ptr_eq(whole, &selection.capture)) {
            Some(index) => index,
            None => selection.index(Naming::Folded),
        };
        Ok(Self::new(selection, index, warning))
    }

    fn new(selection: Selection, index: Index, narrowing_warning: Option<Warning>) -> Self {
        let uncut_launches = selection.scope.has_holes().then(|| index.launches.clone());
        let (audit, (mut events, Summed { ranges, extent, steps })) = both(
            index.launches.count(),
            || Audit::new(&selection.whole, &selection.scope),
            || explain_and_sum(&selection, index),
        );
        let audit = audit.with_launches(&events.index.launches);
        let mut steps = steps.map(|steps| {
            steps::finish(steps, |visit| {
                for device in events.idle.devices() {
                    events
                        .idle
                        .gaps(device)
                        .iter()
                        .for_each(|gap| visit(device, gap.submitted, gap.time.ns()));
                }
            })
        });
        let lacks_records = audit.lacks_records(&selection.whole);
        let memory = follow_memory(&selection, &mut events, steps.as_ref(), extent, lacks_records);
        let counted = selection.scope.counted(&events.capture);
        let subject = subject(&selection, &events, steps.as_ref(), extent, &counted);
        let ((patterns, tails), (tables, devices, estimate)) = both(
            events.index.launches.count(),
            || {
                (
                    PatternCosts::new(&events, subject.steps, &audit),
                    tails(&selection, &events, &ranges, uncut_launches.as_ref()),
                )
            },
            || {
                let tables = Tables::new(&TableInput { events: &events, ranges: &ranges, memory: &memory });
                let devices = devices(&events, subject.steps, selection.scope.time, StepNames::Together);
                (tables, devices, subject.estimate(None))
            },
        );
        drop((ranges, uncut_launches));
        let in_steps = subject.steps.map(|_| estimate.as_ref().map_or(extent, Estimate::time));
        let is_sound = audit.is_sound(&events.capture, in_steps);
        let estimate = estimate.as_ref().filter(|_| is_sound);
        let input = FindingInput {
            subject,
            estimate,
            tables: &tables,
            devices: &devices,
            audit: &audit,
            leaks: &memory.leaks,
        };
        let findings = if is_sound { findings(&input, patterns) } else { Vec::new() };
        let mut warnings = audit.warnings(&events, is_sound);
        warnings.extend(other_warnings(&events, &tables, estimate, narrowing_warning));
        let critical_path =
            estimate.filter(|_| steps.is_some()).map(|estimate| estimate.critical_path(subject));
        if let (Some(steps), Some(estimate)) = (&mut steps, estimate) {
            (steps.unprofiled_ns, steps.unprofiled_basis) =
                (Some(estimate.unprofiled_ns), Some(estimate.basis()));
        }
        let summary = Summary {
            extent,
            longest_gaps: longest_with_meanwhile(&events.capture, &mut events.index, &events.idle),
            folded_names: events.index.folded_names(),
            warnings,
            tables,
            devices,
            steps,
            findings,
            tails,
            critical_path: critical_path.unwrap_or_default(),
            node_tracing_ns: estimate.map_or(0, Estimate::node_tracing_ns),
            ..Summary::default()
        };
        Self { selection, events, summary, lacks_records }
    }

    pub(crate) fn what_if(&self, changes: &[Change]) -> Result<Prediction, WhatIfError> {
        let (Summary { steps, extent, warnings, .. }, events) = (&self.summary, &self.events);
        let counted = &self.selection.scope.counted(&events.capture);
        let subject = subject(&self.selection, events, steps.as_ref(), *extent, counted);
        graph::what_if(subject, changes, warnings)
    }

    /// The tables and devices with a row for each name. If names were folded, that takes a second analysis.
    pub(crate) fn each_name(&self) -> EachName {
        let devices = |events| {
            devices(events, self.summary.steps.as_ref(), self.selection.scope.time, StepNames::Apart)
        };
        if self.summary.folded_names.is_empty() {
            return EachName {
                tables: None,
                devices: self.events.index.paths.sites.has_numbered_steps().then(|| devices(&self.events)),
            };
        }
        let (events, tables) = self.tables_again(Naming::EachName);
        EachName { tables: Some(tables), devices: Some(devices(&events)) }
    }

    /// The same analysis as far as the tables, with other names.
    pub(crate) fn tables_again(&self, naming: Naming) -> (Events, Tables) {
        let (mut events, Summed { ranges, extent, .. }) =
            explain_and_sum(&self.selection, self.selection.index(naming));
        let memory = follow_memory(&self.selection, &mut events, None, extent, self.lacks_records);
        let tables = Tables::new(&TableInput { events: &events, ranges: &ranges, memory: &memory });
        (events, tables)
    }
}

/// Also adds the counters of memory to the events.
fn follow_memory(
    selection: &Selection,
    events: &mut Events,
    steps: Option<&Steps>,
    extent: Interval,
    lacks_records: bool,
) -> Memory {
    let mut memory =
        Memory::new(&MemoryInput { selection, index: &events.index, steps, extent, lacks_records });
    memory.curves.drain(..).for_each(|curve| curve.add_to(&mut events.capture));
    memory
}

fn subject<'a>(
    selection: &Selection,
    events: &'a Events,
    steps: Option<&'a Steps>,
    extent: Interval,
    counted: &'a Windows,
) -> Subject<'a> {
    Subject {
        events,
        steps,
        extent,
        counted,
        has_every_device: selection.capture.devices.len() == selection.whole.devices.len(),
        function_of: |capture, stack| hot_function_of(capture, stack).map(|hot| hot.frame.function),
    }
}

/// What can be told of the events in scope without explaining any gap.
struct Summed {
    ranges: RangeSums,
    extent: Interval,
    /// Not yet finished.
    steps: Option<Steps>,
}

impl Summed {
    /// `capture` is what is left of `whole` once it is narrowed to the scope.
    fn new(
        capture: &Capture,
        whole: &Capture,
        scope: &Scope,
        launches: &Launches,
        work_names: &WorkNames,
        paths: &mut Paths,
    ) -> Self {
        let Interval { start: first, end: last } = capture.extent();
        let extent =
            Interval::new(first.max(scope.time.start).min(last), last.min(scope.time.end).max(first));
        let ranges = RangeSums::new(capture, launches, &Edges::new(whole, scope), paths);
        let counted = scope.counted(capture);
        let steps = steps::find(&StepInput {
            capture,
            launches,
            work_names,
            sites: &paths.sites,
            ranges: &ranges,
            extent,
            counted,
            is_cut_short: scope.time.end < u64::MAX,
        });
        Self { ranges, extent, steps }
    }
}

/// Explaining the gaps and summing the ranges need nothing of each other, so they run side by side.
fn explain_and_sum(selection: &Selection, index: Index) -> (Events, Summed) {
    let ((idle, mut paths), (capture, launches, mut summed, summed_paths)) = both(
        index.launches.count(),
        || {
            let mut paths = index.paths.clone();
            let timelines = Timelines::new(&selection.capture, &selection.whole, &mut paths);
            (idle::explain(&selection.capture, &index, timelines, &mut paths, &selection.scope), paths)
        },
        || {
            let (mut launches, mut paths) = (index.launches.clone(), index.paths.clone());
            let capture = cut(selection, &mut launches);
            let mut summed = Summed::new(
                &capture,
                &selection.whole,
                &selection.scope,
                &launches,
                &index.work_names,
                &mut paths,
            );
            summed.ranges.add_replays(&selection.whole, &launches, &paths.sites);
            (capture, launches, summed, paths)
        },
    );
    summed.ranges.renumber(&summed_paths, &mut paths);
    (Events { capture, index: Index { paths, launches, ..index }, idle }, summed)
}

/// The steps of a whole capture, without explaining its gaps.
fn steps_alone(capture: &Capture, index: &Index) -> Option<Steps> {
    // The copy keeps the paths that are met here out of the narrowed tree.
    let steps = Summed::new(
        capture,
        capture,
        &Scope::whole(capture),
        &index.launches,
        &index.work_names,
        &mut index.paths.clone(),
    )
    .steps?;
    Some(steps::finish(steps, |visit| unexplained_gaps(capture, &index.launches, visit)))
}

fn other_warnings(
    events: &Events,
    tables: &Tables,
    estimate: Option<&Estimate>,
    narrowing_warning: Option<Warning>,
) -> Vec<Warning> {
    let (capture, Unlinked { without_call, migrations, .. }) =
        (&events.capture, events.index.launches.unlinked);
    let mut warnings = Vec::from_iter(narrowing_warning);
    if without_call > 0 && capture.threads.iter().all(|thread| thread.calls.is_empty()) {
        warnings.push(Warning::NoApiCalls);
    } else if without_call > 0 && estimate.is_some_and(Estimate::has_conditional_work) {
        warnings.push(Warning::ConditionalWork { count: without_call });
    } else if without_call > 0 {
        warnings.push(Warning::WorkWithoutCall { count: without_call });
    }
    if migrations > 0 {
        warnings.push(Warning::PageMigrations { count: migrations });
    }
    if estimate.is_some_and(Estimate::is_mostly_overhead) {
        warnings.push(Warning::MostlyOverhead);
    }
    warnings.extend(CallSite::warnings(&tables.call_sites));
    let cut_short = sum(tables.ranges.iter().map(|range| range.cut_short));
    if cut_short > 0
        && !capture.warnings.iter().any(|warning| matches!(warning, nvtx_trace::Warning::OpenRanges { .. }))
    {
        warnings.push(Warning::CutShort { count: cut_short });
    }
    if capture.windows.len() > 1 && !capture.devices.is_empty() {
        warnings.push(Warning::Windows { count: capture.windows.len() as u64 });
    }
    warnings
}
