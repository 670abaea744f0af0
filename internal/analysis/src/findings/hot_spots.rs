//! Parts a range's host code into the sampled functions that it consists of.

use std::collections::BTreeMap;

use nvtx_trace::{FastMap, FastSet, StackId};

use super::candidate::Candidate;
use super::finding::{Dispatch, Evidence, HotSpot};
use super::parents::Parents;
use crate::base::origin::{self, is_compiling, is_inside_dependency, package_of};
use crate::base::{Cause, ProfilerCode, add, frames_of, most_time, sum};
use crate::graph::Subject;
use crate::idle::CountedSample;
use crate::recurrence::{Tally, TopCall};
use crate::tables::{hot_functions, stacks_of};
use crate::waits::WaitReason;

/// A function with this part of the samples is a finding by itself. So is all that is left, if it has as much.
pub(super) const HOT: f64 = 0.15;
/// With fewer launches in a step, a framework's code between them is no mere dispatch.
const MANY_LAUNCHES: u64 = 20;

/// What the samples of a stack are set apart for, before the rest are summed by function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Program,
    /// A framework runs briefly between two of many launches.
    Dispatch,
    /// Device code is being compiled. Such stacks are deep, so many lack the program's own frames.
    Compiling,
    Profiler(ProfilerCode),
}

/// One candidate for each hot function and one for the rest, or else the candidate as it is.
pub(super) fn by_function(
    subject: Subject,
    parents: &Parents,
    tally: &Tally,
    whole: Candidate,
) -> Vec<Candidate> {
    let events = subject.events;
    let Evidence::HostWork { asleep, .. } = whole.finding.evidence else { return vec![whole] };
    let mut gaps = tally.samples.clone();
    gaps.sort_unstable_by_key(|samples| samples.start);
    let in_range: Vec<_> = (gaps.into_iter().flat_map(|samples| &events.idle.samples[samples]))
        .filter(|sample| whole.sites.contains(&parents.site(sample.path)))
        .collect();
    let is_own = |sample: &&CountedSample| {
        !sample.host.has_culprit && sample.host.reason == asleep && sample.blocked == asleep.is_some()
    };
    let samples: Vec<_> = in_range.iter().copied().filter(is_own).collect();
    if samples.is_empty() {
        return vec![whole];
    }
    let all_ns = sum(samples.iter().map(|sample| sample.ns));
    let launches =
        launches_in_a_step(subject).filter(|_| asleep.is_none() && whole.finding.frequency.recurs());
    let mut classes = classes(subject, &samples, launches.is_some());
    // The fix must leave alone whatever else the range's samples are in.
    let is_all = classes.len() == 1 && !in_range.iter().any(|sample| !is_own(sample) && is_unblamed(sample));

    let program = classes.remove(&Class::Program).unwrap_or_default();
    let mut parts = by_own_function(subject, &whole, &program, all_ns, is_all);
    if is_all && parts.is_empty() && !program.is_empty() {
        return vec![whole];
    }
    for (class, samples) in classes {
        let mut part = part_of(&whole, &samples, all_ns);
        let found = &mut part.finding;
        match (class, &mut found.evidence) {
            (Class::Profiler(code), evidence) => {
                (*evidence, found.cause) = (Evidence::ProfilerOverhead, Cause::Profiler);
                found.call = Some(TopCall { name: code.name().to_owned(), is_alone: true });
            }
            (Class::Compiling, Evidence::HostWork { hot_spot, compiles, .. }) => {
                (*hot_spot, *compiles) = (hottest(subject, &samples), true);
            }
            (_, Evidence::HostWork { hot_spot, dispatch, .. }) => {
                *hot_spot = hottest(subject, &samples);
                *dispatch =
                    launches.map(|launches| Dispatch { launches, framework: framework(subject, &samples) });
            }
            _ => {}
        }
        parts.push(part);
    }
    parts
}

/// The program's own function with the most of these samples or, failing that, any.
fn hottest(subject: Subject, samples: &[&CountedSample]) -> Option<Box<HotSpot>> {
    let functions = hot_functions(&stacks_of(subject.events, samples.iter().copied()), false);
    let function = functions.into_iter().min_by_key(|hot| !origin::is_own(&hot.frame))?;
    Some(Box::new(HotSpot { function, all_samples: samples.len() as u64 }))
}

/// The package that most of these samples are inside, if its files name it.
fn framework(subject: Subject, samples: &[&CountedSample]) -> Option<String> {
    let mut times = FastMap::<StackId, u64>::default();
    samples.iter().for_each(|it| add(times.entry(it.stack).or_default(), it.ns));
    let package = |stack| package_of(&frames_of(&subject.events.capture, stack));
    most_time(times.into_iter().map(|(stack, ns)| (package(stack), ns)))?
}

/// Whether a replay takes the sample for the range's own code.
fn is_unblamed(sample: &CountedSample) -> bool {
    !sample.host.has_culprit && !matches!(sample.host.reason, Some(WaitReason::NoDemand | WaitReason::Cpu))
}

/// None unless they are many.
fn launches_in_a_step(subject: Subject) -> Option<u64> {
    let steady = subject.steps?.steady();
    let middle = steady.get(steady.len() / 2)?;
    let time = nvtx_trace::Interval::new(middle.start_ns, middle.start_ns.saturating_add(middle.ns));
    let launches = subject.events.index.launches.by_device().iter().map(|launches| {
        // Work may run well after it was submitted, but a GPU that waits for dispatch has none queued.
        launches
            .within(time, |launch| launch)
            .iter()
            .filter(|launch| time.contains(launch.work.start))
            .count() as u64
    });
    Some(sum(launches)).filter(|&count| count >= MANY_LAUNCHES)
}

fn classes<'a>(
    subject: Subject,
    samples: &[&'a CountedSample],
    has_many_launches: bool,
) -> BTreeMap<Class, Vec<&'a CountedSample>> {
    // For each stack, its time in long stretches of host code and in brief ones.
    let mut times = FastMap::<StackId, [u64; 2]>::default();
    samples
        .iter()
        .for_each(|it| add(&mut times.entry(it.stack).or_default()[usize::from(it.is_brief)], it.ns));
    let of_stack = times.into_iter().map(|(stack, [long_ns, brief_ns])| {
        let frames = frames_of(&subject.events.capture, stack);
        let is_dispatch = has_many_launches && brief_ns > long_ns && is_inside_dependency(&frames);
        let own = if is_dispatch { Class::Dispatch } else { Class::Program };
        let otherwise = if is_compiling(&frames) { Class::Compiling } else { own };
        (stack, ProfilerCode::of(&frames).map_or(otherwise, Class::Profiler))
    });
    let (of_stack, mut classes) = (of_stack.collect::<FastMap<_, _>>(), BTreeMap::<_, Vec<_>>::new());
    samples.iter().for_each(|&sample| classes.entry(of_stack[&sample.stack]).or_default().push(sample));
    classes
}

/// The part of a candidate that some of its samples stand for.
fn part_of(whole: &Candidate, samples: &[&CountedSample], all_ns: u64) -> Candidate {
    let stacks = Some(samples.iter().map(|sample| sample.stack).collect());
    Candidate { stacks, ..whole.part(sum(samples.iter().map(|sample| sample.ns)), all_ns) }
}

/// `is_all` says that the range's own code has no samples but these.
fn by_own_function(
    subject: Subject,
    whole: &Candidate,
    samples: &[&CountedSample],
    all_ns: u64,
    is_all: bool,
) -> Vec<Candidate> {
    let events = subject.events;
    let mut functions = hot_functions(&stacks_of(events, samples.iter().copied()), false);
    let (is_one_function, all_samples) = (functions.len() == 1, sum(functions.iter().map(|hot| hot.samples)));
    functions.retain(|hot| whole.finding.pooled_ranges == 0 && hot.ns as f64 >= all_ns as f64 * HOT);
    if functions.is_empty() && is_all {
        return Vec::new();
    }
    let stacks = samples.iter().map(|sample| sample.stack).collect::<FastSet<_>>().into_iter();
    let names: FastMap<_, _> =
        stacks.map(|stack| (stack, (subject.function_of)(&events.capture, stack))).collect();
    let (mut rest, mut parts) = (samples.to_vec(), Vec::new());
    for mut function in functions {
        let is_in_function =
            |sample: &mut &CountedSample| names[&sample.stack].as_ref() == Some(&function.frame.function);
        let mut part = part_of(whole, &rest.extract_if(.., is_in_function).collect::<Vec<_>>(), all_ns);
        part.stacks = part.stacks.filter(|_| !(is_all && is_one_function));
        function.range.clone_from(&whole.finding.range);
        if let Evidence::HostWork { hot_spot, .. } = &mut part.finding.evidence {
            *hot_spot = Some(Box::new(HotSpot { function, all_samples }));
        }
        parts.push(part);
    }
    if !rest.is_empty() && sum(rest.iter().map(|sample| sample.ns)) as f64 >= all_ns as f64 * HOT {
        parts.push(part_of(whole, &rest, all_ns));
    }
    parts
}
