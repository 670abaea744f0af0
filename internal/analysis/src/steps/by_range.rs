//! Finds the steps from a range that repeats.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::list::Row;
use nvtx_trace::{Id, Interval, List, Range, enumerate};

use super::input::{FEWEST_STEPS, MOST_STEPS, StepInput};
use crate::base::{Site, add, sum};
use crate::index::{SiteId, numbered_step, step_name};

/// The ranges that have one name, but for a step's number.
#[derive(Default)]
struct Candidate {
    /// Each site, with its time.
    sites: Vec<(SiteId, u64)>,
    count: u64,
    total_ns: u64,
    /// The work that they submitted.
    own_gpu_ns: u64,
    /// That, and what other threads submitted meanwhile.
    all_gpu_ns: u64,
}

/// A range that repeats.
pub(super) struct RangeLoop {
    pub site: Site,
    /// Its calls.
    pub turns: Vec<Interval>,
    /// It is called a step, or all of the GPU's work is submitted in it. So it is no mere part of a step.
    pub is_certain: bool,
    /// Its first call is inside another range.
    pub is_nested: bool,
}

/// How many calls there are of ranges such as `step 7`.
pub(super) fn numbered_steps(input: &StepInput) -> u64 {
    let sites = input.sites;
    let numbered =
        enumerate(&input.ranges.sites).filter(|&(site, _)| numbered_step(sites.name(site)).is_some());
    sum(numbered.map(|(_, sums)| sums.durations.count()))
}

/// The longest range that repeats and holds most of the GPU's work or, with no GPU, most of the run.
/// One that is called a step is preferred, unless it is far shorter.
pub(super) fn find(input: &StepInput) -> Option<RangeLoop> {
    let (capture, sites) = (input.capture, input.sites);
    let mut candidates = candidates(input);
    candidates.retain(|_, candidate| (FEWEST_STEPS as u64..=MOST_STEPS as u64).contains(&candidate.count));
    if candidates.is_empty() {
        return None;
    }
    let gpu_ns = if input.launches.unlinked.without_call == 0 {
        sum(capture.devices.iter().flat_map(|device| &device.work).map(|work| work.interval().ns()))
    } else {
        // No range is credited with what conditional nodes run.
        let credited = input.launches.all().filter(|launch| !input.launches.is_conditional(launch));
        sum(credited.map(|launch| launch.work.interval().ns()))
    };
    let holds_enough = |name: &str, candidate: &Candidate| {
        let is_named = step_name(name).is_some();
        let share = if is_named { 10 } else { 2 };
        match gpu_ns {
            0 => candidate.total_ns >= input.extent.ns() / share,
            _ => candidate.all_gpu_ns >= (gpu_ns / share).max(1) && (is_named || candidate.own_gpu_ns > 0),
        }
    };
    let score =
        |name: &str, total_ns: u64| total_ns.saturating_mul(if step_name(name).is_some() { 2 } else { 1 });
    let eligible = candidates.into_iter().filter(|(name, candidate)| holds_enough(name, candidate));
    let (name, candidate) = eligible.max_by_key(|(name, candidate)| score(name, candidate.total_ns))?;
    let (_, site) = candidate.sites.iter().map(|&(site, ns)| (Reverse(ns), sites.describe(site))).min()?;

    let site_names = (0..sites.count()).map(|index| sites.name(SiteId::new(index)));
    let is_step: Vec<_> = site_names.map(|own| step_name(own).unwrap_or(own) == name).collect();
    let turns = |ranges: &List<Range>| {
        let steps = ranges.iter().filter(|range| is_step[sites.of(range.label)] && range.task == 0);
        let mut turns: Vec<_> = steps.map(|range| range.interval()).collect();
        turns.dedup_by(|inner, outer| inner.start < outer.end);
        turns
    };
    let lists = capture.threads.iter().flat_map(|thread| [&thread.ranges, &thread.spans]);
    let (list, turns) = lists.rev().map(|list| (list, turns(list))).max_by_key(|(_, turns)| turns.len())?;
    let first = *turns.first().filter(|_| turns.len() >= FEWEST_STEPS)?;
    let mut earlier = list.iter().take_while(|range| !is_step[sites.of(range.label)]);
    Some(RangeLoop {
        site: Site { name: name.to_owned(), ..site },
        turns,
        is_certain: step_name(name).is_some() || candidate.all_gpu_ns >= gpu_ns,
        is_nested: earlier.any(|range| range.end >= first.end),
    })
}

fn candidates<'a>(input: &StepInput<'a>) -> BTreeMap<&'a str, Candidate> {
    let sites = input.sites;
    let mut candidates: BTreeMap<&str, Candidate> = BTreeMap::new();
    for (site, sums) in enumerate(&input.ranges.sites) {
        let (count, own) = (sums.durations.count(), sites.name(site));
        let name = step_name(own).or((count >= FEWEST_STEPS as u64).then_some(own));
        let is_the_programs = || sites.hook(site).is_none() && !input.sites.is_operator(site);
        // Start/end ranges that overlap, as the requests in a queue do, are not the turns of a loop.
        let overlap = || {
            let most_ns = input.extent.ns().saturating_mul(input.capture.processes.len() as u64);
            sums.latencies.has_lifetimes() && step_name(own).is_none() && sums.durations.total() > most_ns
        };
        let Some(name) = name.filter(|_| count > 0 && sums.polls == 0 && is_the_programs() && !overlap())
        else {
            continue;
        };
        let (candidate, total_ns) = (candidates.entry(name).or_default(), sums.durations.total());
        candidate.sites.push((site, total_ns));
        candidate.count += count;
        add(&mut candidate.total_ns, total_ns);
        add(&mut candidate.own_gpu_ns, sums.over_paths.gpu_ns);
        add(&mut candidate.all_gpu_ns, sum([sums.over_paths.gpu_ns, sums.over_paths.meanwhile_gpu_ns]));
    }
    candidates
}
