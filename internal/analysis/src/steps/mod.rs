//! Stage 5: finds the loop that a program repeats, from its ranges or else from the order of its GPU work.

mod by_range;
mod by_work;
mod gpu_time;
mod input;
mod marker;
mod public;

use nvtx_trace::{DeviceId, Id, Interval};

use self::input::FEWEST_STEPS;
pub(crate) use self::input::StepInput;
pub use self::public::{Basis, Step, Steps};
use crate::base::{Durations, add, low_median, sum};

/// The steps, with their lengths and their busy time. [`finish`] completes them.
pub(crate) fn find(input: &StepInput) -> Option<Steps> {
    let (range, mut turns) = marker::find(input)?;
    // A host that runs ahead queues steps whose work comes after the end of a narrowed run.
    if let Some(last) =
        input.is_cut_short.then(|| input.launches.all().map(|launch| launch.submitted()).max()).flatten()
    {
        turns.retain(|turn| turn.start <= last);
        if turns.len() < FEWEST_STEPS {
            return None;
        }
    }
    let mut steps = Steps { range, all: lengths(&turns, input), ..Steps::default() };
    gpu_time::add_busy(&mut steps, input.launches, input.work_names);
    Some(steps)
}

/// Adds the steps' idle time, and works out warm-up, outliers and the medians. `gaps` gives each gap to
/// its argument: its device, when the work that ends it was submitted, and its length.
pub(crate) fn finish(mut steps: Steps, gaps: impl FnOnce(&mut dyn FnMut(DeviceId, u64, u64))) -> Steps {
    let mut step_at = steps.finder();
    gaps(&mut |device, submitted, ns| {
        if let Some(step) = step_at(submitted).filter(|&step| steps.all[step].device_index == device.index())
        {
            add(&mut steps.all[step].idle_ns, ns);
        }
    });
    gpu_time::pace(&mut steps);
    classify(&mut steps);
    // The recording may have ended early in the last step.
    let whole = match steps.steady() {
        [earlier @ .., last]
            if !earlier.is_empty() && last.ns < low_median(earlier.iter().map(|step| step.ns)) / 2 =>
        {
            earlier
        }
        all => all,
    };
    let statistics = |of: fn(&Step) -> u64| whole.iter().map(of).collect::<Durations>().statistics();
    let length = statistics(|step| step.ns);
    Steps {
        median_ns: length.median,
        spread_ns: length.spread,
        busy_ns: statistics(|step| step.busy_ns).median,
        compute_ns: statistics(|step| step.compute_ns).median,
        collective_ns: statistics(|step| step.collective_ns).median,
        copy_ns: statistics(|step| step.copy_ns).median,
        idle_ns: statistics(|step| step.idle_ns).median,
        ..steps
    }
}

/// Each step lasts until the next begins. The last lasts as long as the others, if the run does.
fn lengths(turns: &[Interval], input: &StepInput) -> Vec<Step> {
    let mut counted = input.counted.reader();
    let until_next = turns.windows(2).map(|pair| Interval::new(pair[0].start, pair[1].start));
    let mut lengths: Vec<_> = until_next.map(|time| sum(counted.clip(time).map(Interval::ns))).collect();
    let (last, usual) = (turns[turns.len() - 1], low_median(lengths.iter().copied()));
    lengths.push(usual.min(input.extent.end.saturating_sub(last.start)).max(last.ns()));
    turns.iter().zip(lengths).map(|(turn, ns)| Step { start_ns: turn.start, ns, ..Step::default() }).collect()
}

/// Marks warm-up and outliers. A step is slow at one and a half times the median, if that is also six
/// median deviations above it.
fn classify(steps: &mut Steps) {
    let lengths = steps.all[1..].iter().map(|step| step.ns);
    let median = low_median(lengths.clone());
    let deviation = low_median(lengths.map(|ns| ns.abs_diff(median)));
    let slow = median.saturating_add((median / 2).max(deviation.saturating_mul(6)));
    steps.warm_up = steps.all[..steps.all.len() / 2].iter().take_while(|step| step.ns > slow).count();
    let can_tell = steps.steady().len() >= FEWEST_STEPS;
    steps.all[steps.warm_up..].iter_mut().for_each(|step| step.outlier = can_tell && step.ns > slow);
}
