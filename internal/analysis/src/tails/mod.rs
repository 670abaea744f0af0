//! The slowest calls of the ranges that are most like requests, and where the time of each went.
//!
//! The sums of ranges keep a few calls of every site. Only the events during those are read again.

mod activities;
mod families;
mod ids;
mod parts;
mod public;
mod unnarrowed;

use std::cmp::Reverse;

use nvtx_trace::FastSet;
use nvtx_trace::list::Row;

use self::activities::Gatherer;
use self::families::Families;
use self::ids::Ids;
use self::parts::Breakdown;
pub(crate) use self::public::Event;
pub use self::public::{CallPart, CallPartKind, SlowCall, Tail};
use crate::events::Events;
use crate::index::{Launches, SiteId};
use crate::narrow::Selection;
use crate::ranges::{RangeCall, RangeSums, SLOWEST};
use crate::tables::RangeStats;

/// With fewer whole calls, a range has no usual call to compare with.
const FEWEST_CALLS: u64 = 10;
/// The most ranges whose slowest calls are listed.
const MOST_TAILS: usize = 8;
/// How many calls near the median stand for a median call.
const TYPICAL_CALLS: usize = 7;
/// The most events that are read to explain the calls of one capture.
const MOST_ROWS: usize = 1_000_000;

/// The tails of one capture. `uncut_launches` are those from before narrowing to a range.
pub(crate) fn tails(
    selection: &Selection,
    events: &Events,
    sums: &RangeSums,
    uncut_launches: Option<&Launches>,
) -> Vec<Tail> {
    let families = &Families::new(&events.index.paths.sites, sums);
    let candidates = families.all().filter_map(|family| Some((family, candidate(events, families, family)?)));
    let mut chosen: Vec<_> = candidates.collect();
    chosen.sort_by_cached_key(|(_, tail)| precedence(tail));
    chosen.truncate(MOST_TAILS);

    // Each of these reads the whole capture again, so it is made only for calls that may need it.
    let has_ids = |(family, _): &(SiteId, Tail)| Ids::new(&events.capture, families, *family).exist();
    let whole_sums = (selection.scope.has_holes() && chosen.iter().any(has_ids))
        .then(|| unnarrowed::sums(selection, events));
    let whole_families = whole_sums.as_ref().map(|sums| Families::new(families.sites, sums));
    let has_requests = chosen.iter().any(|(_, tail)| tail.is_request);
    let every_device = has_requests.then(|| unnarrowed::launches_of_every_device(selection)).flatten();
    let mut gatherer = Gatherer {
        capture: &selection.whole,
        launches: every_device.as_ref().or(uncut_launches).unwrap_or(&events.index.launches),
        families: whole_families.as_ref().unwrap_or(families),
        rows_left: MOST_ROWS,
    };
    let mut stages = FastSet::default();
    for (family, tail) in &mut chosen {
        let inside_outliers = list_calls(&mut gatherer, families, *family, tail);
        for part in tail.calls.iter_mut().flat_map(|call| &mut call.parts) {
            part.event = part.event.and_then(|event| unnarrowed::shown(event, events));
        }
        if !stages.contains(family) {
            let is_its_stage = |&part: &SiteId| is_stage(events, families, part, *family, tail);
            stages
                .extend(inside_outliers.into_iter().map(|part| families.of_site(part)).filter(is_its_stage));
        }
    }
    chosen.into_iter().map(|(family, tail)| Tail { is_stage: stages.contains(&family), ..tail }).collect()
}

/// Whether a family that is a `part` of the outliers of an `outer` one has nothing to add to that one's tail.
fn is_stage(events: &Events, families: &Families, part: SiteId, outer: SiteId, tail: &Tail) -> bool {
    let sums = &families.sums.sites[part];
    // A connection holds many requests, and a step of a GPU's loop or of an executor merely runs them.
    let is_one_of_many = sums.latencies.has_lifetimes() && families.count(part) > families.count(outer) * 2;
    let is_merely_run = !tail.is_request && (sums.polls > 0 || !events.capture.devices.is_empty());
    part != outer && !is_one_of_many && !is_merely_run
}

/// A family's tail without its calls, if it is like a request or has outliers.
fn candidate(events: &Events, families: &Families, family: SiteId) -> Option<Tail> {
    let (sites, sums) = (families.sites, &families.sums.sites[family]);
    if families.count(family) < FEWEST_CALLS || sites.hook(family).is_some() || sites.is_operator(family) {
        return None;
    }
    let mut tail = Tail {
        site: families.describe(family),
        is_async: sums.polls > 0,
        is_request: sums.latencies.has_lifetimes() || Ids::new(&events.capture, families, family).exist(),
        latencies: families.latencies(family),
        ..Tail::default()
    };
    tail.set_statistics();
    (tail.count >= FEWEST_CALLS && (tail.is_request || tail.outliers > 0)).then_some(tail)
}

/// Requests come first, and among them those with outliers. An outer range has more time than its stages.
fn precedence(tail: &Tail) -> impl Ord + use<> {
    (Reverse((tail.is_request, tail.outliers > 0, tail.latencies.total())), tail.site.clone())
}

/// Gives a tail its calls, and returns the families of the ranges in its outliers.
fn list_calls(gatherer: &mut Gatherer, narrowed: &Families, family: SiteId, tail: &mut Tail) -> Vec<SiteId> {
    let (capture, families) = (gatherer.capture, gatherer.families);
    let (examples, mut ids) =
        (narrowed.examples(family), Ids::new(capture, families, families.of_site(family)));
    let mut explain = |call: &RangeCall| {
        let found = gatherer.gather(call, &mut ids)?;
        Some((Breakdown::new(call.range.interval(), found.all, families), found.meanwhile_gpu_ns))
    };
    let mut nearest: Vec<_> = examples.sample().collect();
    nearest.sort_by_key(|call| call.latency_ns().abs_diff(tail.median_ns));
    let typical: Option<Vec<_>> =
        nearest.iter().take(TYPICAL_CALLS).map(|call| Some(explain(call)?.0)).collect();

    let mut inside_outliers = Vec::new();
    for call in examples.slowest() {
        let (label, outlier) = (call.range.label, call.latency_ns() >= tail.outlier_ns);
        if !outlier && !tail.is_request {
            break;
        }
        let process = &capture.processes[capture.threads[call.place.thread].process];
        let mut slow = SlowCall {
            range: families.sites.describe_unfolded(families.sites.of(label), Some(label)),
            payload: call.range.payload.map(|payload| payload.to_text(&capture.strings)),
            pid: process.pid,
            rank: process.rank,
            start_ns: call.range.start,
            ns: call.latency_ns(),
            median_ns: tail.median_ns,
            outlier,
            event: Some(Event::Range(call.place)),
            ..SlowCall::default()
        };
        if let Some(typical) = &typical
            && let Some((breakdown, meanwhile_gpu_ns)) = explain(&call)
        {
            (slow.parts, slow.meanwhile_gpu_ns) =
                (breakdown.parts(typical, capture, families), meanwhile_gpu_ns);
            inside_outliers.extend(breakdown.families().filter(|_| outlier));
        }
        tail.calls.push(slow);
    }
    inside_outliers
}

/// Adds the tails of one input, whose events are gone, to those of the inputs before it.
pub(crate) fn merge(sum: &mut Vec<Tail>, tails: Vec<Tail>, rank: u32) {
    for mut tail in tails {
        for call in &mut tail.calls {
            (call.rank, call.event) = (call.rank.or(Some(rank)), None);
            call.parts.iter_mut().for_each(|part| part.event = None);
        }
        let Some(known) = sum.iter_mut().find(|known| known.site == tail.site) else {
            sum.push(tail);
            continue;
        };
        known.latencies.merge(&tail.latencies);
        known.is_request |= tail.is_request;
        known.is_stage |= tail.is_stage;
        known.calls.append(&mut tail.calls);
        known.calls.sort_by_key(|call| (Reverse(call.ns), call.rank));
        known.calls.truncate(SLOWEST);
    }
}

/// Holds merged tails against the calls of all the inputs, including those that listed none.
pub(crate) fn finish_merging(tails: &mut Vec<Tail>, ranges: &[RangeStats]) {
    for tail in tails.iter_mut() {
        if let Some(row) = ranges.iter().find(|row| row.site == tail.site) {
            tail.latencies = row.latencies();
        }
        tail.set_statistics();
    }
    tails.sort_by_cached_key(precedence);
    tails.truncate(MOST_TAILS);
}
