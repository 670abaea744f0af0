//! Finds the loop that a program repeats, from its ranges or else from the order of its GPU work.

use std::collections::BTreeMap;

use nvtx_trace::Ranges;

use super::devices::fresh;
use super::idle::WorkName;
use super::link::submitted;
use super::{Durations, Events, Windows, add, low_median, sum};
use crate::report::Tables;
use crate::{Site, Step, Steps};

const FEWEST: usize = 3;
/// What repeats more often than this is an inner loop, and not worth a row for each turn.
const MOST: usize = 200_000;

/// `counted` is the time that was recorded, and that the report is about.
pub(super) fn find(events: &Events, tables: &Tables, counted: &Windows) -> Option<Steps> {
    let gpu_ns = sum(tables
        .kernels
        .iter()
        .map(|row| row.total_ns)
        .chain(tables.copies.iter().map(|row| row.total_ns)));
    // A trace of one or two numbered steps has no loop, whatever repeats inside them.
    let numbered = tables.ranges.iter().filter(|row| numbered_step(&row.site.name).is_some());
    if (1..FEWEST as u64).contains(&sum(numbered.map(|row| row.count))) {
        return None;
    }
    let (range, turns) = match by_range(events, tables, gpu_ns) {
        Some((site, turns)) => (Some(site), turns),
        None => (None, by_work(events)?),
    };
    let mut steps = Steps { range, all: lengths(&turns, tables.span.1, counted), ..Steps::default() };
    let mut step_at = steps.finder();
    for (index, device) in events.capture.devices.iter().enumerate() {
        for ((work, call), (start, end)) in
            events.links.of_device(&events.capture, index).zip(fresh(&device.work))
        {
            if let Some(step) = step_at(submitted(&events.capture, work, call)) {
                add(&mut steps.all[step].busy_ns, end - start);
            }
        }
    }
    for gap in events.idle.gaps.iter().flatten() {
        if let Some(step) = step_at(gap.submitted) {
            add(&mut steps.all[step].idle_ns, gap.ns());
        }
    }
    if events.capture.devices.len() == 1 {
        pace_by_gpu(&mut steps.all);
    }
    classify(&mut steps);
    let summary = |of: fn(&Step) -> u64| steps.steady().iter().map(of).collect::<Durations>().summary();
    let (length, busy, idle) =
        (summary(|step| step.ns), summary(|step| step.busy_ns), summary(|step| step.idle_ns));
    Some(Steps {
        median_ns: length.median,
        spread_ns: length.spread,
        busy_ns: busy.median,
        idle_ns: idle.median,
        ..steps
    })
}

/// A name that says it is a step, without the number that PyTorch and others append.
pub(crate) fn step_name(name: &str) -> Option<&str> {
    let stem =
        name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(['#', ' ', '_', '-', '=']);
    let ends_with = |word: &str| {
        let tail = stem.len().checked_sub(word.len()).map(|at| &stem.as_bytes()[at..]);
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(word.as_bytes()))
    };
    ["step", "iteration", "iter", "frame"].into_iter().any(ends_with).then_some(stem)
}

/// The same, if it has such a number.
pub(super) fn numbered_step(name: &str) -> Option<&str> {
    step_name(name).filter(|stem| stem.len() < name.len())
}

/// The longest range that repeats and holds most of the GPU's work or, with no GPU, most of the run.
/// One that is called a step is preferred, unless it is far shorter.
fn by_range(events: &Events, tables: &Tables, gpu_ns: u64) -> Option<(Site, Vec<(u64, u64)>)> {
    #[derive(Default)]
    struct Candidate<'a> {
        site: Option<&'a Site>,
        count: u64,
        total: u64,
        own_gpu: u64,
        all_gpu: u64,
    }
    let mut candidates: BTreeMap<&str, Candidate> = BTreeMap::new();
    for row in tables.ranges.iter().filter(|row| row.polls == 0 && !row.site.is_hook()) {
        let Some(name) = step_name(&row.site.name).or((row.count >= FEWEST as u64).then_some(&row.site.name))
        else {
            continue;
        };
        let candidate = candidates.entry(name).or_default();
        candidate.site.get_or_insert(&row.site);
        candidate.count += row.count;
        add(&mut candidate.total, row.total_ns);
        add(&mut candidate.own_gpu, row.gpu_ns);
        add(&mut candidate.all_gpu, row.gpu_ns.saturating_add(row.meanwhile_gpu_ns));
    }
    let run = tables.span.1 - tables.span.0;
    let scored = candidates.into_iter().filter_map(|(name, candidate)| {
        let is_named = step_name(name).is_some();
        let share = if is_named { 10 } else { 2 };
        let holds_most = match gpu_ns {
            0 => candidate.total >= run / share,
            _ => candidate.all_gpu >= (gpu_ns / share).max(1) && (is_named || candidate.own_gpu > 0),
        };
        let score = candidate.total.saturating_mul(if is_named { 2 } else { 1 });
        (holds_most && (FEWEST as u64..=MOST as u64).contains(&candidate.count)).then_some((
            score,
            name,
            candidate.site?,
        ))
    });
    let (_, name, site) = scored.max()?;

    let capture = &events.capture;
    let is_step = |text: &str| step_name(text).unwrap_or(text) == name;
    let labels: Vec<_> =
        capture.labels.as_slice().iter().map(|label| is_step(&capture.strings[label.name])).collect();
    let turns = |ranges: &Ranges| {
        let steps = ranges.iter().filter(|range| labels[range.label as usize] && range.task == 0);
        let mut turns: Vec<_> = steps.map(|range| (range.start, range.end)).collect();
        turns.dedup_by(|inner, outer| inner.0 < outer.1);
        turns
    };
    let lists = capture.threads.iter().flat_map(|thread| [&thread.ranges, &thread.spans]);
    let turns = lists.rev().map(turns).max_by_key(Vec::len).filter(|turns| turns.len() >= FEWEST)?;
    Some((Site { name: name.to_owned(), ..site.clone() }, turns))
}

/// The shortest sequence of work that repeats through the middle of the busiest device's run, and
/// holds most of its time.
fn by_work(events: &Events) -> Option<Vec<(u64, u64)>> {
    let capture = &*events.capture;
    let device = (0..capture.devices.len()).max_by_key(|&index| capture.devices[index].work.len())?;
    let work =
        events.links.of_device(capture, device).map(|(work, call)| (submitted(capture, work, call), work));
    let mut work: Vec<_> = work.collect();
    work.sort_by_key(|&(time, _)| time);
    let name = |index: usize| WorkName::from(work[index].1);

    let reach = work.len().div_ceil(3).min(MOST).min(work.len() / 2);
    let (mut from, mut to) = (work.len() / 2 - reach, work.len() / 2 + reach);
    let period = shortest_period(&(from..to).map(name).collect::<Vec<_>>())?;
    while from > 0 && name(from - 1) == name(from - 1 + period) {
        from -= 1;
    }
    while to < work.len() && name(to) == name(to - period) {
        to += 1;
    }
    let time = |work: &[(u64, &nvtx_trace::Work)]| sum(work.iter().map(|(_, work)| work.end - work.start));
    let turns = work[from..to].chunks_exact(period).map(|turn| (turn[0].0, turn[period - 1].0));
    let mut turns: Vec<_> = turns.collect();
    turns.dedup_by_key(|turn| turn.0);
    ((FEWEST..=MOST).contains(&turns.len()) && time(&work[from..to]) >= time(&work) / 2).then_some(turns)
}

/// By the prefix function of Knuth, Morris and Pratt.
fn shortest_period<T: PartialEq>(items: &[T]) -> Option<usize> {
    let mut borders = vec![0; items.len()];
    for at in 1..items.len() {
        let mut border = borders[at - 1];
        while border > 0 && items[at] != items[border] {
            border = borders[border - 1];
        }
        borders[at] = border + usize::from(items[at] == items[border]);
    }
    borders.last().map(|border| items.len() - border)
}

/// Each step lasts until the next begins. The last lasts as long as the others, if the run does.
fn lengths(turns: &[(u64, u64)], run_end: u64, counted: &Windows) -> Vec<Step> {
    let length = |start, end| sum(counted.clip(start, end).map(|(start, end)| end - start));
    let mut lengths: Vec<_> = turns.windows(2).map(|pair| length(pair[0].0, pair[1].0)).collect();
    let (start, end) = turns[turns.len() - 1];
    lengths.push(low_median(&mut lengths.clone()).min(run_end.saturating_sub(start)).max(end - start));
    turns.iter().zip(lengths).map(|(turn, ns)| Step { start_ns: turn.0, ns, ..Step::default() }).collect()
}

/// A host that runs ahead only queues its steps. They take as long as the GPU takes over them.
fn pace_by_gpu(steps: &mut [Step]) {
    let median = |of: fn(&Step) -> u64| low_median(&mut steps.iter().map(of).collect::<Vec<_>>());
    if median(|step| step.busy_ns) > median(|step| step.ns) {
        steps.iter_mut().for_each(|step| step.ns = step.busy_ns.saturating_add(step.idle_ns));
    }
}

/// A step is slow at one and a half times the median, and six median deviations above it.
fn classify(steps: &mut Steps) {
    let mut lengths: Vec<_> = steps.all[1..].iter().map(|step| step.ns).collect();
    let median = low_median(&mut lengths);
    lengths.iter_mut().for_each(|ns| *ns = ns.abs_diff(median));
    let slow = median.saturating_add((median / 2).max(low_median(&mut lengths).saturating_mul(6)));
    steps.warm_up = steps.all[..steps.all.len() / 2].iter().take_while(|step| step.ns > slow).count();
    let can_tell = steps.steady().len() >= FEWEST;
    steps.all[steps.warm_up..].iter_mut().for_each(|step| step.outlier = can_tell && step.ns > slow);
}
