//! Parts the time in which a range waits for other threads by who is to blame.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{FastSet, ThreadId};

use super::candidate::Candidate;
use super::finding::{Awaited, Evidence, Pattern};
use super::hot_spots::HOT;
use super::parents::Parents;
use super::patterns::is_for_loader;
use crate::base::origin::is_own;
use crate::base::{most_time, sum};
use crate::events::Events;
use crate::graph::{Fix, Whose, Within};
use crate::recurrence::Tally;
use crate::tables::{Wait, WaitNamer, sum_of_waits};
use crate::waits::{WaitReason, WaitSums, Waited};

/// One candidate for each function that has much of the time, and one for the rest.
pub(super) fn by_culprit(
    events: &Events,
    parents: &Parents,
    tally: &Tally,
    whole: Candidate,
) -> Vec<Candidate> {
    let waited = waits_of(events, parents, tally, &whole);
    let (mut namer, all_ns) = (WaitNamer::new(events), sum(waited.iter().map(|row| row.ns)));
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for waited in waited {
        let row = namer.row(&waited);
        let code = row.culprit.as_ref().map(|it| match it.function() {
            Some(function) => (Some(function.to_owned()), None),
            None => (None, it.range.clone()),
        });
        by_code.entry(code).or_default().push((row, waited));
    }
    let total = |rows: &[(Wait, Waited)]| sum(rows.iter().map(|(row, _)| row.ns));
    let is_much = |rows: &[(Wait, Waited)]| total(rows) as f64 >= all_ns as f64 * HOT;
    let (hot, cold): (Vec<_>, Vec<_>) = by_code.into_values().partition(|rows| is_much(rows));
    let rest = Some(cold.concat()).filter(|rest| !rest.is_empty() && is_much(rest));
    let groups = hot.into_iter().map(|rows| (rows, true)).chain(rest.map(|rows| (rows, false)));
    let parts = groups.map(|(rows, is_one_function)| {
        let mut part = whole.part(total(&rows), all_ns);
        part.own_fix = Some(fix(events, &rows));
        let awaited = Box::new(awaited(events, rows, is_one_function));
        part.finding.evidence = match whole.finding.evidence.pattern() {
            Pattern::DataLoader => Evidence::DataLoader { awaited: Some(awaited) },
            _ => Evidence::WaitsForThread { awaited: Some(awaited) },
        };
        part
    });
    parts.collect()
}

/// The sums of the waits that a candidate is made of.
fn waits_of(events: &Events, parents: &Parents, tally: &Tally, whole: &Candidate) -> Vec<Waited> {
    let is_loader = whole.finding.evidence.pattern() == Pattern::DataLoader;
    let mut sums = WaitSums::new(&events.capture, events.idle.timelines());
    for wait in tally.waits.iter().flat_map(|in_gap| &events.idle.waits[in_gap.clone()]) {
        let (charge, site) = (wait.charge, parents.site(wait.place.path));
        if charge.culprit.is_some()
            && charge.reason != WaitReason::Cpu
            && whole.sites.contains(&site)
            && is_for_loader(events, charge.is_for_loader, site) == is_loader
        {
            sums.add(wait);
        }
    }
    sums.finish()
}

/// The culprits' code takes no time.
fn fix(events: &Events, rows: &[(Wait, Waited)]) -> Fix {
    let places = || rows.iter().filter_map(|(_, waited)| Some(waited.culprit?.1));
    let stacks: FastSet<_> = places().filter_map(|place| place.stack).collect();
    let (within, stacks) = if stacks.is_empty() {
        (Within::Own(places().map(|place| events.index.paths.site_across_steps(place.path)).collect()), None)
    } else {
        (Within::Everywhere, Some(stacks))
    };
    Fix::ScaleHost { within, stacks, whose: Whose::Awaited, factor: 0.0 }
}

fn awaited(events: &Events, mut rows: Vec<(Wait, Waited)>, is_one_function: bool) -> Awaited {
    let culprits: FastSet<ThreadId> = rows.iter().filter_map(|(_, waited)| Some(waited.culprit?.0)).collect();
    let process = |thread: ThreadId| events.capture.threads[thread].process;
    let processes: FastSet<_> = culprits.iter().map(|&thread| process(thread)).collect();
    let is_elsewhere = rows.iter().all(|(_, waited)| !processes.contains(&process(waited.thread)));
    let evidence = most_time(rows.iter().map(|(row, _)| (row.evidence, row.ns))).unwrap_or_default();
    // The row that stands for the others is one of the usual reason, thread and place.
    let usual = most_time(rows.iter().map(|(row, _)| (usual_parts(row), row.ns)));
    rows.sort_by_key(|(row, _)| Reverse((Some(usual_parts(row)) == usual, row.ns)));
    let rows: Vec<_> = rows.into_iter().map(|(row, waited)| (row, waited.count)).collect();
    let mut wait = Wait { evidence, ..sum_of_waits(rows.iter()) };
    if let Some(culprit) = wait.culprit.as_mut().filter(|_| !is_one_function) {
        (culprit.frame, culprit.range) = (None, None);
    }
    // Where a framework's own thread sleeps tells its user nothing.
    wait.frame = wait.frame.filter(is_own);
    Awaited {
        wait,
        threads: culprits.len() as u64,
        other_processes: if is_elsewhere { processes.len() as u64 } else { 0 },
    }
}

fn usual_parts(row: &Wait) -> impl Ord + std::hash::Hash + use<> {
    let culprit = row.culprit.as_ref().map(|it| (it.thread.clone(), it.range.clone()));
    (row.reason, row.thread.clone(), row.frame.clone(), culprit)
}
