//! The tables that are plain sums by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, FastMap, ResourceKind, Str, Work, WorkKind};

use super::attached::Attached;
use super::demangle::{WorkNames, kind_name};
use super::idle::WorkName;
use super::paths::{Paths, describe};
use super::ranges::{Submissions, add};
use super::{Durations, owned};
use crate::{ApiStats, CopyStats, CounterStats, KernelStats, MarkStats, Resource, ThreadInfo};

fn all_work(capture: &Capture) -> impl Iterator<Item = &Work> {
    capture.devices.iter().flat_map(|device| &device.work)
}

pub(super) fn marks(capture: &Capture, paths: &Paths) -> Vec<MarkStats> {
    let (mut counts, mut attached) = (vec![0; paths.site_count()], Attached::new(capture));
    for mark in capture.threads.iter().flat_map(|thread| &thread.marks) {
        let site = paths.site_of(mark.label);
        counts[site as usize] += 1;
        attached.add(site, mark.label, mark.time, mark.payload);
    }
    let mut categories = attached.categories(capture, paths);
    let rows = (0..).zip(counts).filter(|&(_, count)| count > 0).map(|(site, count)| MarkStats {
        site: paths.describe(capture, site),
        count,
        categories: categories.remove(&site).unwrap_or_default(),
        payloads: attached.payloads(capture, site),
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_unstable_by(|a, b| (b.count, &a.site).cmp(&(a.count, &b.site)));
    rows
}

pub(super) fn kernels(capture: &Capture, names: &WorkNames) -> Vec<KernelStats> {
    let mut mangled: FastMap<Str, Durations> = FastMap::default();
    for work in all_work(capture).filter(|work| work.kind == WorkKind::Kernel) {
        mangled.entry(work.name).or_default().add(work.end - work.start);
    }
    let mut readable: BTreeMap<&str, Durations> = BTreeMap::new();
    for (name, durations) in mangled {
        readable.entry(names.get(WorkName { kind: WorkKind::Kernel, name })).or_default().merge(&durations);
    }
    let rows = readable.into_iter().map(|(name, durations)| KernelStats::new(name.to_owned(), durations));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}

impl KernelStats {
    pub(crate) fn new(name: String, durations: Durations) -> Self {
        let all = durations.summary();
        Self {
            name,
            count: all.count,
            total_ns: all.total,
            min_ns: all.min,
            median_ns: all.median,
            max_ns: all.max,
            spread_ns: all.spread,
            durations,
        }
    }
}

pub(super) fn copies(capture: &Capture) -> Vec<CopyStats> {
    let mut kinds: BTreeMap<WorkKind, CopyStats> = BTreeMap::new();
    for work in all_work(capture) {
        let (kind, pageable) = match work.kind {
            WorkKind::Kernel => continue,
            WorkKind::Memset => (work.kind, false),
            WorkKind::Copy { direction, pageable } => {
                (WorkKind::Copy { direction, pageable: false }, pageable)
            }
        };
        let row = kinds.entry(kind).or_insert(CopyStats { kind: kind_name(kind), ..CopyStats::default() });
        row.count += 1;
        row.pageable += u64::from(pageable);
        add(&mut row.bytes, work.bytes);
        add(&mut row.total_ns, work.end - work.start);
    }
    let mut rows: Vec<_> = kinds.into_values().collect();
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}

pub(super) fn api_calls(capture: &Capture) -> Vec<ApiStats> {
    let mut names: FastMap<Str, ApiStats> = FastMap::default();
    for call in capture.threads.iter().flat_map(|thread| &thread.calls) {
        let row = names.entry(call.name).or_default();
        row.count += 1;
        row.max_ns = row.max_ns.max(call.end - call.start);
        add(&mut row.total_ns, call.end - call.start);
    }
    let rows =
        names.into_iter().map(|(name, row)| ApiStats { name: capture.strings[name].to_owned(), ..row });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_unstable_by(|a, b| (b.total_ns, &a.name).cmp(&(a.total_ns, &b.name)));
    rows
}

pub(super) fn counters(capture: &Capture) -> Vec<CounterStats> {
    let rows = capture.counters.iter().filter_map(|counter| {
        let values = counter.values.iter().map(|&(_, value)| value);
        Some(CounterStats {
            site: describe(capture, &capture.labels[counter.label]),
            pid: capture.processes[counter.process as usize].pid,
            count: counter.values.len() as u64,
            min: values.clone().reduce(f64::min)?,
            max: values.reduce(f64::max)?,
            last: counter.values.last()?.1,
        })
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| (&a.site, a.pid).cmp(&(&b.site, b.pid)));
    rows
}

/// The threads that did anything, those that submitted most first.
pub(super) fn threads(capture: &Capture, submitted: &[Submissions]) -> Vec<ThreadInfo> {
    let rows = capture.threads.iter().zip(submitted).filter_map(|(thread, submitted)| {
        let process = &capture.processes[thread.process as usize];
        let ranges = thread.ranges.len() + thread.spans.len();
        (ranges + thread.calls.len() + thread.marks.len() + thread.samples.len() > 0).then(|| ThreadInfo {
            pid: process.pid,
            process: owned(capture, process.name),
            tid: thread.tid,
            name: owned(capture, thread.name),
            ranges: ranges as u64,
            api_calls: thread.calls.len() as u64,
            gpu_ns: submitted.total,
        })
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| (Reverse(row.gpu_ns), row.pid, row.tid));
    rows
}

pub(super) fn resources(capture: &Capture) -> Vec<Resource> {
    let mut streams: FastMap<(u32, u64), u64> = FastMap::default();
    if capture.resources.iter().any(|resource| resource.kind == ResourceKind::Stream) {
        for work in all_work(capture) {
            add(streams.entry((work.process, work.stream.into())).or_default(), work.end - work.start);
        }
    }
    let rows = capture.resources.iter().map(|resource| Resource {
        kind: match resource.kind {
            ResourceKind::Device => "device",
            ResourceKind::Context => "context",
            ResourceKind::Stream => "stream",
            ResourceKind::Event => "event",
            ResourceKind::Other => "other",
        },
        pid: capture.processes[resource.process as usize].pid,
        id: resource.id,
        name: capture.strings[resource.name].to_owned(),
        gpu_ns: streams
            .get(&(resource.process, resource.id))
            .copied()
            .filter(|_| resource.kind == ResourceKind::Stream),
    });
    rows.collect()
}

/// The first and the last instant of anything.
pub(super) fn extent(capture: &Capture) -> (u64, u64) {
    let (mut first, mut last) = (u64::MAX, 0);
    let mut see = |start: u64, end: u64| (first, last) = (first.min(start), last.max(end));
    for thread in &capture.threads {
        thread.ranges.iter().for_each(|range| see(range.start, range.end));
        thread.spans.iter().for_each(|range| see(range.start, range.end));
        thread.calls.iter().for_each(|call| see(call.start, call.end));
        thread.marks.iter().for_each(|mark| see(mark.time, mark.time));
        thread.samples.iter().for_each(|sample| see(sample.time, sample.time));
    }
    all_work(capture).for_each(|work| see(work.start, work.end));
    capture.counters.iter().flat_map(|counter| &counter.values).for_each(|&(time, _)| see(time, time));
    (first.min(last), last)
}
