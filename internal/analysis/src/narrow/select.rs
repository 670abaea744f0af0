//! The first step of narrowing: works out the scope, and keeps all that can explain a gap in it.

use std::sync::Arc;
use std::time::Duration;

use nvtx_trace::list::Row;
use nvtx_trace::{
    Capture, Device, EventKind, Events, Id, Interval, LabelId, List, Range, Thread, Work, WorkKind, enumerate,
};

use super::filter::{Filter, FilterError};
use crate::base::{Scope, WindowReader, Windows};
use crate::index::{Index, Naming, PLACEHOLDER, Sites, is_short_for, step_name, without_suffixes};

/// What an analysis starts from.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub capture: Arc<Capture>,
    pub scope: Scope,
    /// The capture that it was selected from.
    pub whole: Arc<Capture>,
    /// The ordinal of the only device that counts.
    pub device: Option<u32>,
    /// The pageable copies that are not in `capture`.
    omitted_copies: List<Work>,
}

impl Selection {
    pub(crate) fn whole(capture: Arc<Capture>) -> Self {
        Self {
            scope: Scope::whole(&capture),
            whole: capture.clone(),
            capture,
            device: None,
            omitted_copies: List::new(),
        }
    }

    pub(crate) fn index(&self, naming: Naming) -> Index {
        Index::new(&self.capture, &self.whole, &self.omitted_copies, naming)
    }

    /// Moves the start of the scope on to `start`, and leaves out the work submitted before it.
    pub(crate) fn start_at(&mut self, start: u64) {
        self.scope.time.start = self.scope.time.start.max(start).min(self.scope.time.end);
        self.scope.processes.iter_mut().for_each(|windows| *windows = windows.since(start));
    }
}

/// Applies all of a filter but `skip_warm_up`. If that removes no events, the capture is the same one.
pub(crate) fn select(whole: &Arc<Capture>, filter: &Filter) -> Result<Selection, FilterError> {
    let scope = Scope { time: time(whole, filter)?, processes: process_windows(whole, filter)? };
    if filter.range.is_none() && filter.process.is_none() && filter.device.is_none() && filter.until.is_none()
    {
        return Ok(Selection { scope, ..Selection::whole(whole.clone()) });
    }
    let (devices, omitted_copies) = devices(whole, filter, scope.time)?;
    let mut capture = Capture { devices, ..Capture::clone(whole) };
    for thread in &mut capture.threads {
        let windows = &scope.processes[thread.process];
        if !windows.is_always() {
            (thread.ranges, thread.spans) = (windows.covered(&thread.ranges), windows.covered(&thread.spans));
            keep_events(&mut thread.events, Interval::ALWAYS, Some(&mut windows.reader()));
        }
    }
    Ok(Selection {
        capture: Arc::new(capture),
        scope,
        whole: whole.clone(),
        device: filter.device,
        omitted_copies,
    })
}

/// Keeps the general events that have any part in `time` and in the windows.
pub(super) fn keep_events(events: &mut Events, time: Interval, mut windows: Option<&mut WindowReader>) {
    for (kind, list) in events.clone().lists() {
        let mut kept = list.within(time, |event| event);
        // A running sample stands for a period, but was taken at an instant.
        if kind == EventKind::Sample || windows.is_some() {
            let in_scope = kept.iter().filter(|event| {
                let occupied = event.occupied(kind);
                time.meets(occupied)
                    && windows.as_mut().is_none_or(|windows| windows.meets(occupied.intersection(time)))
            });
            kept = in_scope.collect();
        }
        *events.of_mut(kind) = kept;
    }
}

fn time(capture: &Capture, filter: &Filter) -> Result<Interval, FilterError> {
    let ns = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
    let (time, extent) =
        (Interval::new(filter.since.map_or(0, ns), filter.until.map_or(u64::MAX, ns)), capture.extent());
    if filter.until.is_some() && time.is_empty() {
        Err(FilterError::EmptyTime)
    } else if time.start > extent.end || time.end < extent.start {
        Err(FilterError::TimeOutsideRun { extent })
    } else {
        Ok(time)
    }
}

/// For each process, when what its threads did counts.
fn process_windows(capture: &Capture, filter: &Filter) -> Result<Vec<Windows>, FilterError> {
    let pids = || capture.processes.iter().map(|process| process.pid);
    if let Some(pid) = filter.process.filter(|&pid| pids().all(|other| other != pid)) {
        return Err(FilterError::NoSuchProcess {
            pid,
            present: pids().take(FilterError::LISTED + 1).collect(),
        });
    }
    let windows = match &filter.range {
        Some(name) => range_windows(capture, name)?,
        None => Scope::whole(capture).processes,
    };
    let keep = |(windows, pid)| if allows(filter.process, pid) { windows } else { Windows::default() };
    Ok(windows.into_iter().zip(pids()).map(keep).collect())
}

/// For each label, whether it goes by this name: first exactly, and then nearly, which serves if no range has it exactly.
pub(crate) fn labels_named(capture: &Capture, wanted: &str) -> impl Iterator<Item = Vec<bool>> {
    let name = |label: LabelId| &capture.strings[capture.labels[label].name];
    let folded = wanted.contains(PLACEHOLDER).then(|| Sites::new(capture, Naming::Folded));
    let is_exact = move |label| {
        let is_its_fold = folded.as_ref().is_some_and(|sites| sites.name(sites.of(label)) == wanted);
        name(label) == wanted || without_suffixes(name(label)) == wanted || is_its_fold
    };
    let is_near = move |label| {
        is_short_for(wanted, without_suffixes(name(label))) || step_name(name(label)) == Some(wanted)
    };
    [true, false].into_iter().map(move |exactly| {
        capture
            .labels
            .iter()
            .map(|(label, _)| if exactly { is_exact(label) } else { is_near(label) })
            .collect()
    })
}

/// For each process, when a range that goes by this name is open on any of its threads.
fn range_windows(capture: &Capture, wanted: &str) -> Result<Vec<Windows>, FilterError> {
    let name = |label: LabelId| &capture.strings[capture.labels[label].name];
    labels_named(capture, wanted).find_map(|fits| windows_of(capture, &fits)).ok_or_else(|| {
        let mut is_range = vec![false; capture.labels.count()];
        capture.threads.iter().flat_map(all_ranges).for_each(|range| is_range[range.label] = true);
        let present =
            enumerate(is_range).filter(|&(_, is_range)| is_range).map(|(label, _)| name(label).to_owned());
        FilterError::NoSuchRange {
            name: wanted.to_owned(),
            present: present.take(FilterError::LISTED + 1).collect(),
        }
    })
}

/// None if no range has a label that `fits`.
fn windows_of(capture: &Capture, fits: &[bool]) -> Option<Vec<Windows>> {
    if !fits.contains(&true) {
        return None;
    }
    let (mut open, mut is_found) = (vec![Vec::new(); capture.processes.len()], false);
    for thread in &capture.threads {
        for (ranges, are_spans) in [(&thread.ranges, false), (&thread.spans, true)] {
            let named = ranges.iter().filter(|range| fits[range.label.index()]).inspect(|_| is_found = true);
            // A future is not running for most of the start/end range that spans its life.
            let running = named.filter(|range| !(are_spans && range.task != 0));
            open[thread.process].push(Windows::of_sorted(running.map(|range| range.interval())));
        }
    }
    is_found.then(|| open.into_iter().map(Windows::union).collect())
}

fn all_ranges(thread: &Thread) -> impl Iterator<Item = Range> {
    thread.ranges.iter().chain(&thread.spans)
}

/// The devices that count, each with its work up to the first piece after `time`, which ends the last gap.
/// Also the pageable copies that this leaves out.
fn devices(
    capture: &Capture,
    filter: &Filter,
    time: Interval,
) -> Result<(Vec<Device>, List<Work>), FilterError> {
    let ordinals = || capture.devices.iter().map(|device| device.ordinal);
    if let Some(ordinal) = filter.device.filter(|&ordinal| ordinals().all(|other| other != ordinal)) {
        return Err(FilterError::NoSuchDevice {
            ordinal,
            present: ordinals().take(FilterError::LISTED + 1).collect(),
        });
    }
    let (mut devices, mut omitted_copies) = (Vec::new(), List::new());
    for device in &capture.devices {
        let mut pids = device.work.iter().map(|work| capture.processes[work.process].pid);
        let mut kept = 0;
        if allows(filter.device, device.ordinal) && pids.any(|pid| allows(filter.process, pid)) {
            let mut lookup = device.work.lookup();
            let mut place = lookup.find(|work| work.start < time.end);
            let end = lookup.next(&mut place).map_or(u64::MAX, |work| work.start.saturating_add(1));
            let work = device.work.within(Interval::new(0, end), |work| work);
            kept = work.len();
            devices.push(Device { work, ..*device });
        }
        let omitted = device.work.iter().skip(kept);
        omitted_copies
            .extend(omitted.filter(|work| matches!(work.kind, WorkKind::Copy { pageable: true, .. })));
    }
    Ok((devices, omitted_copies))
}

fn allows(wanted: Option<u32>, value: u32) -> bool {
    wanted.is_none_or(|wanted| wanted == value)
}
