//! Parts a range's host code into the sampled functions that it consists of.

use nvtx_trace::{FastMap, FastSet, StackId};

use super::candidate::Candidate;
use super::finding::{Evidence, Finding, HotSpot};
use crate::base::sum;
use crate::graph::Subject;
use crate::recurrence::Tally;
use crate::tables::{hot_functions, stacks_of};

/// A function with this part of the samples is a finding by itself. So is all that is left, if it has as much.
const HOT: f64 = 0.15;

/// One candidate for each hot function and one for the rest, or else the candidate as it is.
pub(super) fn by_function(subject: Subject, tally: &Tally, whole: Candidate) -> Vec<Candidate> {
    let events = subject.events;
    let Evidence::HostWork { mark, has_samples, .. } = whole.finding.evidence.clone() else {
        return vec![whole];
    };
    if whole.finding.pooled_ranges > 0 {
        return vec![whole];
    }
    let mut gaps = tally.samples.clone();
    gaps.sort_unstable_by_key(|samples| samples.start);
    let samples = gaps.into_iter().flat_map(|samples| &events.idle.samples[samples]);
    let samples =
        samples.filter(|sample| whole.sites.contains(&events.index.paths.site_across_steps(sample.path)));
    let mut functions = hot_functions(&stacks_of(events, samples.clone()), false);
    let (all_ns, all_samples) =
        (sum(functions.iter().map(|hot| hot.ns)), sum(functions.iter().map(|hot| hot.samples)));
    let count = functions.len();
    functions.retain(|hot| hot.ns as f64 >= all_ns as f64 * HOT);
    if functions.is_empty() {
        return vec![whole];
    }

    let mut stacks: FastMap<String, FastSet<StackId>> = FastMap::default();
    for stack in samples.map(|sample| sample.stack).collect::<FastSet<_>>() {
        let function = (subject.function_of)(&events.capture, stack);
        stacks.entry(function.unwrap_or_default()).or_default().insert(stack);
    }
    let part = |ns: u64, hot_spot, stacks| {
        let scale =
            |whole_ns: &mut u64| *whole_ns = (*whole_ns as f64 * ns as f64 / all_ns.max(1) as f64) as u64;
        let mut part = Candidate { stacks, ..whole.clone() };
        let found = &mut part.finding;
        if ns < all_ns {
            let Finding { ns, saving_ns, waits, .. } = found;
            [ns, saving_ns, &mut waits.total_ns, &mut waits.typical_ns, &mut waits.costliest_ns]
                .into_iter()
                .for_each(scale);
        }
        found.evidence = Evidence::HostWork { mark: mark.clone(), hot_spot, has_samples };
        part
    };
    let rest_ns = all_ns - sum(functions.iter().map(|hot| hot.ns));
    let mut parts = Vec::new();
    for mut function in functions {
        // A function that both runs and sleeps is one finding, for whichever it does more.
        let Some(own) = stacks.remove(&function.frame.function) else { continue };
        function.range.clone_from(&whole.finding.range);
        let ns = function.ns;
        parts.push(part(ns, Some(Box::new(HotSpot { function, all_samples })), (count > 1).then_some(own)));
    }
    if rest_ns as f64 >= all_ns as f64 * HOT {
        parts.push(part(rest_ns, None, Some(stacks.into_values().flatten().collect())));
    }
    parts
}
