//! Narrows a report to a range, a stretch of time, a device or a process.

use std::sync::Arc;
use std::time::Duration;

use nvtx_trace::{Capture, Counter, Range, Ranges, Thread};

use crate::analysis::{Explained, Links, Scope, Windows, step_name, submitted};
use crate::render::units::instant;
use crate::{Error, ErrorKind, Report};

/// Which part of a capture to report. Its conditions combine.
///
/// ```no_run
/// use nvtx_report::{Filter, Report};
///
/// let report = Report::load("train.nvtx")?;
/// println!("{}", report.narrow(&Filter::new().range("backward").skip_warm_up(true))?);
/// # Ok::<(), nvtx_report::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    range: Option<String>,
    since: Option<Duration>,
    until: Option<Duration>,
    device: Option<u32>,
    process: Option<u32>,
    skip_warm_up: bool,
}

impl Filter {
    /// Keeps everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps what a process did while this range was open on any of its threads, and the work that
    /// it submitted then. Unless a range has just this name, `step` also finds `app::step<f32>`.
    #[must_use]
    pub fn range(self, name: impl Into<String>) -> Self {
        Self { range: Some(name.into()), ..self }
    }

    /// Drops what came before this time from the capture's start.
    #[must_use]
    pub fn since(self, time: Duration) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Drops what came after this time from the capture's start.
    #[must_use]
    pub fn until(self, time: Duration) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Keeps the work of the device with this CUDA ordinal.
    #[must_use]
    pub fn device(self, id: u32) -> Self {
        Self { device: Some(id), ..self }
    }

    /// Keeps one process, its work, and the gaps that its work ended.
    #[must_use]
    pub fn process(self, pid: u32) -> Self {
        Self { process: Some(pid), ..self }
    }

    /// Whether to drop what came before the first steady step.
    #[must_use]
    pub fn skip_warm_up(self, skip: bool) -> Self {
        Self { skip_warm_up: skip, ..self }
    }

    /// The report of what it keeps of a capture.
    pub(crate) fn analyse(&self, mut capture: Capture) -> Result<Report, Error> {
        if *self == Self::new() {
            return Ok(Report::new(capture));
        }
        capture.finish();
        Report::of(Arc::new(capture)).narrow(self)
    }

    /// For each process, when its ranges count.
    fn host_windows(&self, capture: &Capture) -> Result<Vec<Windows>, Error> {
        let pids = || capture.processes.iter().map(|process| process.pid);
        if let Some(pid) = self.process.filter(|&pid| pids().all(|other| other != pid)) {
            return Err(missing(&format!("process {pid}"), pids().map(|pid| format!("process {pid}"))));
        }
        let mut stretches = vec![Vec::new(); capture.processes.len()];
        match &self.range {
            None => stretches.fill(vec![(0, u64::MAX)]),
            Some(name) => {
                let labels = matching_labels(capture, name)?;
                for thread in &capture.threads {
                    let all = thread.ranges.iter().chain(thread.spans.iter().filter(|span| span.task == 0));
                    let chosen = all.filter(|range| labels[range.label as usize]);
                    stretches[thread.process as usize].extend(chosen.map(|range| (range.start, range.end)));
                }
            }
        }
        let chosen = stretches.into_iter().zip(pids());
        let windows =
            chosen.map(|(list, pid)| Windows::new(if allows(self.process, pid) { list } else { Vec::new() }));
        Ok(windows.collect())
    }

    fn devices(&self, capture: &Capture) -> Result<Vec<bool>, Error> {
        let ids = || capture.devices.iter().map(|device| device.id);
        if let Some(id) = self.device.filter(|&id| ids().all(|other| other != id)) {
            return Err(missing(&format!("device {id}"), ids().map(|id| format!("device {id}"))));
        }
        let chosen = capture.devices.iter().map(|device| {
            let mut pids = device.work.iter().map(|work| capture.processes[work.process as usize].pid);
            allows(self.device, device.id) && pids.any(|pid| allows(self.process, pid))
        });
        Ok(chosen.collect())
    }

    fn time(&self, (first, last): (u64, u64)) -> Result<(u64, u64), Error> {
        let ns = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let (since, until) = (self.since.map_or(0, ns), self.until.map_or(u64::MAX, ns));
        if self.until.is_some() && since >= until {
            let message = "that window of time is empty; its start must come before its end";
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        if since > last || until < first {
            let (first, last) = (instant(first), instant(last));
            let message =
                format!("nothing happened in that window of time; the events run from {first} to {last}");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok((since, until))
    }
}

fn allows(wanted: Option<u32>, value: u32) -> bool {
    wanted.is_none_or(|wanted| wanted == value)
}

fn missing(what: &str, present: impl Iterator<Item: ToString>) -> Error {
    let mut present: Vec<_> = present.take(11).map(|item| item.to_string()).collect();
    if let Some(more) = present.get_mut(10) {
        *more = "…".to_owned();
    }
    let present = if present.is_empty() { "none".to_owned() } else { present.join(", ") };
    Error::new(ErrorKind::NotFound, format!("there is no {what}; the capture has {present}"))
}

/// For each label, whether it is a range that goes by this name.
fn matching_labels(capture: &Capture, wanted: &str) -> Result<Vec<bool>, Error> {
    let mut names = vec![None; capture.labels.as_slice().len()];
    for range in capture.threads.iter().flat_map(|thread| thread.ranges.iter().chain(thread.spans.iter())) {
        names[range.label as usize].get_or_insert_with(|| &capture.strings[capture.labels[range.label].name]);
    }
    let is_exact = names.contains(&Some(wanted));
    let fits = |name: &str| {
        name == wanted || !is_exact && (is_short_for(wanted, name) || step_name(name) == Some(wanted))
    };
    let labels: Vec<_> = names.iter().map(|name| name.is_some_and(fits)).collect();
    if labels.contains(&true) {
        Ok(labels)
    } else {
        Err(missing(
            &format!("range called `{wanted}`"),
            names.iter().flatten().map(|name| format!("`{name}`")),
        ))
    }
}

/// Whether `short` ends the path `name`, with or without its generic arguments.
pub(crate) fn is_short_for(short: &str, name: &str) -> bool {
    let paths = [name, without_generics(name)].map(|name| name.strip_suffix(short));
    paths.into_iter().flatten().any(|path| path.is_empty() || path.ends_with("::"))
}

/// `a::b` of `a::b<c<d>>`.
fn without_generics(name: &str) -> &str {
    let mut depth = 0;
    let opening = name.char_indices().rev().find(|&(_, c)| {
        depth += i64::from(c == '>') - i64::from(c == '<');
        depth == 0
    });
    opening.filter(|_| name.ends_with('>')).map_or(name, |(at, _)| &name[..at])
}

impl Report {
    /// The report of a part of the capture. It starts from the whole capture, even if this report
    /// is narrowed already. Work that is left out is never taken for idle time.
    ///
    /// # Errors
    /// What the filter names is not in the capture. A report of several inputs keeps no events to
    /// narrow: give the filter to its [`Loader`](crate::Loader).
    pub fn narrow(&self, filter: &Filter) -> Result<Self, Error> {
        let whole = self.whole()?;
        let unnarrowed;
        let report = if Arc::ptr_eq(whole, &self.events.capture) {
            self
        } else {
            unnarrowed = Self::of(whole.clone());
            &unnarrowed
        };
        let steady = report.steps().filter(|_| filter.skip_warm_up).map(|steps| steps.steady()[0].start_ns);
        let (since, until) = filter.time(report.tables.span)?;
        let time = (since.max(steady.unwrap_or(0)).min(until), until);
        let mut scope = Scope { time, host: filter.host_windows(whole)?, devices: filter.devices(whole)? };

        let mut capture = with_host_events(whole, &scope);
        for windows in &mut scope.host {
            *windows = Windows::new(windows.clip(steady.unwrap_or(0), u64::MAX).collect());
        }
        if filter.skip_warm_up && steady.is_none() {
            capture.warn("No repeating step was found, so no warm-up was skipped.");
        }
        let mut explained = Explained::new(&capture, &scope);
        keep_cuda_events(&mut capture, &explained.links, &scope);
        cut_to_time(&mut capture, &scope);
        explained.links = Links::new(&capture);
        let (events, tables) = explained.sum(Arc::new(capture), &scope);
        Ok(Self { events, tables, whole: self.whole.clone() }.with_ranks(filter))
    }
}

/// A copy without the host's events that are out of scope, but still with all of its calls and work.
fn with_host_events(whole: &Capture, scope: &Scope) -> Capture {
    let (since, until) = scope.time;
    let holds = |process: u32, time: u64| {
        (since..until).contains(&time) && scope.host[process as usize].contains(time)
    };
    let thread = |thread: &Thread| {
        let windows = &scope.host[thread.process as usize];
        let ranges =
            |ranges: &Ranges| ranges.iter().filter(|range| windows.covers(range.start, range.end)).collect();
        let samples = thread.samples.iter().filter(|sample| {
            let end = sample.time.saturating_add(if sample.blocked { sample.ns } else { 1 });
            windows.clip(sample.time.max(since), end.min(until)).next().is_some()
        });
        Thread {
            ranges: ranges(&thread.ranges),
            spans: ranges(&thread.spans),
            marks: thread.marks.iter().filter(|mark| windows.contains(mark.time)).copied().collect(),
            samples: samples.copied().collect(),
            calls: thread.calls.clone(),
            overhead: thread.overhead.clone(),
            ..*thread
        }
    };
    let counter = |counter: &Counter| Counter {
        values: counter.values.iter().filter(|value| holds(counter.process, value.0)).copied().collect(),
        ..*counter
    };
    Capture {
        threads: whole.threads.iter().map(thread).collect(),
        counters: whole.counters.iter().map(counter).collect(),
        strings: whole.strings.clone(),
        labels: whole.labels.clone(),
        processes: whole.processes.clone(),
        devices: whole.devices.clone(),
        resources: whole.resources.clone(),
        stacks: whole.stacks.clone(),
        windows: whole.windows.clone(),
        warnings: whole.warnings.clone(),
        ..*whole
    }
}

/// Cuts ranges and marks to the scope's time. What came before it may still have explained a gap.
fn cut_to_time(capture: &mut Capture, scope: &Scope) {
    let (since, until) = scope.time;
    for thread in &mut capture.threads {
        for ranges in [&mut thread.ranges, &mut thread.spans] {
            let kept = ranges.iter().filter(|range| scope.meets(range.start, range.end));
            *ranges = kept
                .map(|range| Range { start: range.start.max(since), end: range.end.min(until), ..range })
                .collect();
        }
        thread.marks.retain(|mark| scope.meets(mark.time, mark.time));
    }
    capture.finish();
}

/// Drops the devices, work and calls that are out of scope, but not the call behind work that stays.
fn keep_cuda_events(capture: &mut Capture, links: &Links, scope: &Scope) {
    let mut needed: Vec<_> = capture.threads.iter().map(|thread| vec![false; thread.calls.len()]).collect();
    let mut devices = Vec::new();
    for (index, device) in capture.devices.iter().enumerate().filter(|&(index, _)| scope.devices[index]) {
        let kept = links.of_device(capture, index).filter(|&(work, call)| {
            scope.meets(work.start, work.end)
                && scope.host[work.process as usize].contains(submitted(capture, work, call))
        });
        let work = kept.map(|(work, call)| {
            call.inspect(|id| needed[id.thread as usize][id.call as usize] = true);
            *work
        });
        devices.push(nvtx_trace::Device { work: work.collect(), ..*device });
    }
    capture.devices = devices;
    for (thread, needed) in capture.threads.iter_mut().zip(needed) {
        let windows = &scope.host[thread.process as usize];
        let counts =
            |call: &nvtx_trace::Call| scope.meets(call.start, call.end) && windows.contains(call.start);
        let mut needed = needed.into_iter();
        thread.calls.retain(|call| needed.next() == Some(true) || counts(call));
        thread.overhead.retain(counts);
    }
}
