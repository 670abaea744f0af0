//! From events to answers. Every pass is linear, or a sort of something that is nearly in order.

mod advice;
mod attached;
mod cause;
mod cursor;
mod demangle;
mod devices;
mod durations;
mod explain;
mod findings;
mod group;
mod idle;
mod link;
mod paths;
mod ranges;
mod recurrence;
mod search;
mod stacks;
mod steps;
mod tables;
mod tree;
mod windows;

use std::sync::Arc;

use nvtx_trace::{Capture, Str};

pub(crate) use attached::payload_text;
pub(crate) use cause::Classifier;
pub(crate) use demangle::{WorkNames, without_return_type};
pub use demangle::{demangle, function_name};
pub(crate) use devices::{KEPT_GAPS, host_phrase, longest_indices};
pub(crate) use durations::{Durations, Summary};
pub(crate) use findings::rank as rank_findings;
#[cfg(feature = "parquet")]
pub(crate) use idle::RawGap;
pub(crate) use idle::{Blame, Idle, ORDERED_PARTS, WorkName};
pub(crate) use link::{Links, submitted};
pub(crate) use paths::{Paths, describe};
pub(crate) use ranges::add;
pub(crate) use search::search_near;
pub(crate) use stacks::{hot_functions, hot_in_dependencies, rank_samples, sum_stacks};
pub(crate) use steps::step_name;
pub(crate) use tree::depth_first;
pub(crate) use windows::{Scope, Windows};

use crate::render::units::counted;
use crate::report::Tables;

/// A capture, with what the analysis worked out about each of its events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Events {
    pub capture: Arc<Capture>,
    /// The call that submitted each piece of work.
    pub links: Links,
    /// Every gap, explained.
    pub idle: Idle,
    pub paths: Paths,
    pub names: WorkNames,
}

/// An analysis whose gaps are explained, and whose tables are still to be summed. Narrowing drops
/// work in between, so that the work left out is not taken for idle time.
pub(crate) struct Explained {
    pub links: Links,
    idle: Idle,
    paths: Paths,
    names: WorkNames,
    tally: stacks::Tally,
}

pub(crate) fn analyse(capture: Arc<Capture>) -> (Events, Tables) {
    let scope = Scope {
        time: (0, u64::MAX),
        host: vec![Windows::always(); capture.processes.len()],
        devices: vec![true; capture.devices.len()],
    };
    Explained::new(&capture, &scope).sum(capture, &scope)
}

impl Explained {
    pub(crate) fn new(capture: &Capture, scope: &Scope) -> Self {
        let (links, mut paths, mut tally) =
            (Links::new(capture), Paths::new(capture), stacks::Tally::default());
        let idle = explain::explain(capture, &links, scope, &mut paths, &mut tally);
        if capture.devices.iter().all(|device| device.work.is_empty()) {
            tally.add_all(capture, &mut paths);
        }
        Self { links, idle, paths, names: WorkNames::new(capture), tally }
    }

    pub(crate) fn sum(self, capture: Arc<Capture>, scope: &Scope) -> (Events, Tables) {
        let time = scope.time;
        let Self { links, idle, mut paths, names, tally } = self;
        let (threads, processes) = ranges::Submissions::new(&capture, &links);
        let mut sums = ranges::RangeSums::new(&capture, &mut paths);
        for (thread, own) in capture.threads.iter().zip(&threads) {
            sums.add_thread(thread, own, processes[thread.process as usize].as_ref());
        }
        let (ranges, tree) = sums.finish(&idle);
        let host_stacks = tally.stacks(&capture, &paths);
        let (first, last) = tables::extent(&capture);
        let mut tables = Tables {
            span: (first.max(time.0).min(last), last.min(time.1).max(first)),
            ranges,
            tree,
            marks: tables::marks(&capture, &paths),
            kernels: tables::kernels(&capture, &names),
            copies: tables::copies(&capture),
            api_calls: tables::api_calls(&capture),
            counters: tables::counters(&capture),
            threads: tables::threads(&capture, &threads),
            resources: tables::resources(&capture),
            host_stacks,
            ..Tables::default()
        };
        drop((threads, processes));
        let mut events = Events { capture, links, idle, paths, names };
        tables.steps = steps::find(&events, &tables, &scope.counted(&events.capture));
        tables.devices = devices::devices(&mut events, tables.steps.as_ref(), time);
        rank_samples(&mut tables);
        tables.findings = findings::findings(&mut events, &tables, &tally);
        tables.warnings = warnings(&events, &tables);
        (events, tables)
    }
}

fn warnings(events: &Events, tables: &Tables) -> Vec<String> {
    let capture = &events.capture;
    let mut warnings = capture.warnings.clone();
    warnings.extend(events.links.warnings(capture));
    let open = sum(tables.ranges.iter().map(|range| range.cut_short));
    if open > 0 && !warnings.iter().any(|warning| warning.contains("cut short")) {
        warnings.push(format!("The end of the recording cut short {}.", counted(open, "range")));
    }
    if capture.windows.len() > 1 && !tables.devices.is_empty() {
        warnings.push(format!(
            "Only {} of the run were recorded. The time between them is not counted as idle, but work \
             submitted then may have run in what looks like a gap.",
            counted(capture.windows.len() as u64, "window")
        ));
    }
    warnings
}

/// The string, unless it is empty.
pub(crate) fn owned(capture: &Capture, text: Str) -> Option<String> {
    capture.strings.non_empty(text).map(str::to_owned)
}

pub(crate) fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// The lower of the middle values, or 0. Reorders them.
pub(crate) fn low_median(values: &mut [u64]) -> u64 {
    values.len().checked_sub(1).map_or(0, |last| *values.select_nth_unstable(last / 2).1)
}
