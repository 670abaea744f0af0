//! Drops the events whose timestamps the rest of the trace shows to be wrong.

use nvtx_trace::list::Row;
use nvtx_trace::{Interval, LATEST, List};

use super::event::Role;
use super::records::{TIME_ZERO, ThreadRecords, Trace};
use crate::builder::{self, Builder};
use crate::clocks;

/// CUPTI writes zero for a time that it failed to take. But zero is also where a trace begins once
/// a tool has shifted it, and then the other events are close by.
pub(super) fn drop_unmeasured(trace: &mut Trace, builder: &mut Builder) {
    const ONE_MINUTE: u64 = 60_000_000_000;
    let may_start_at_zero = trace.extent().is_some_and(|extent| extent.start <= TIME_ZERO);
    if !may_start_at_zero || !starts(trace).any(|start| start == TIME_ZERO) {
        return;
    }
    let next_start = starts(trace).filter(|&start| start != TIME_ZERO).min();
    let is_shifted = next_start.is_none_or(|start| start < TIME_ZERO + ONE_MINUTE);
    retain(trace, builder, builder::UNMEASURED, |time, role| {
        // In a shifted trace, a mark or an empty range may be at zero, but nothing that CUPTI timed is.
        let is_timed_by_cupti = !matches!(role, Role::Annotation | Role::Operator | Role::PythonFrame);
        time.start != TIME_ZERO || (is_shifted && !(time.end == TIME_ZERO && is_timed_by_cupti))
    });
}

/// A capture lasts a year at most. If the trace seems to last longer, most of its events are right,
/// so those near the median are kept.
pub(super) fn drop_outliers(trace: &mut Trace, builder: &mut Builder) {
    if trace.extent().is_none_or(|extent| extent.ns() < LATEST) {
        return;
    }
    let sorted: List<Interval> = starts(trace).map(|start| Interval::new(start, start)).collect();
    let median = sorted.iter().nth(sorted.len() / 2).unwrap_or_default().start;
    drop(sorted);
    retain(trace, builder, builder::OUT_OF_RANGE, |time, _| {
        time.start.abs_diff(median).max(time.end.abs_diff(median)) < LATEST / 2
    });
}

/// The host's events are timed by one clock, and the GPU's by another that may be wrong. A trace with no calls
/// does not show when the host was at work.
pub(super) fn drop_stray_work(trace: &mut Trace, builder: &mut Builder) {
    let host = trace.threads.iter().filter_map(ThreadRecords::extent).reduce(Interval::hull);
    if let Some(host) = host.filter(|_| trace.threads.iter().any(|thread| !thread.calls.is_empty())) {
        trace.work.values_mut().for_each(List::finish);
        builder.capture.warnings.extend(clocks::drop_stray_work(host, trace.work.values_mut()));
    }
}

/// The start of every event.
fn starts(trace: &Trace) -> impl Iterator<Item = u64> {
    let on_threads = trace.threads.iter().flat_map(|thread| {
        thread.lists().into_iter().flatten().chain(thread.edges.iter().map(|edge| edge.record))
    });
    let on_devices = trace.work.values().flatten().map(|work| work.record);
    let values = trace.counters.values().flatten().map(|value| value.time);
    on_threads.chain(on_devices).map(|record| record.time.start).chain(values)
}

/// Drops the events that are not `valid`, and counts them under `reason`.
fn retain(
    trace: &mut Trace,
    builder: &mut Builder,
    reason: &'static str,
    valid: impl Fn(Interval, Role) -> bool,
) {
    let mut keep = |time, role| {
        let is_valid = valid(time, role);
        if !is_valid {
            builder.count(reason);
        }
        is_valid
    };
    for thread in &mut trace.threads {
        for list in thread.lists_mut() {
            retain_rows(list, |record| keep(record.time, record.role));
        }
        retain_rows(&mut thread.edges, |edge| keep(edge.record.time, edge.record.role));
    }
    for list in trace.work.values_mut() {
        retain_rows(list, |work| keep(work.record.time, work.record.role));
    }
    for list in trace.counters.values_mut() {
        retain_rows(list, |value| keep(value.interval(), Role::Annotation));
    }
}

fn retain_rows<T: Row>(list: &mut List<T>, keep: impl FnMut(&T) -> bool) {
    *list = list.iter().filter(keep).collect();
}
