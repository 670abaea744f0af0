//! What each step costs on a GPU. Several GPUs work side by side, so their times are never summed: a step
//! has those of the GPU that its work keeps busy for longest.

use std::collections::BTreeMap;

use nvtx_trace::{Interval, List};

use super::public::{Step, Steps};
use crate::base::low_median;
use crate::index::{Busy, BusySplitter, Launch, Launches, WorkNames};

/// Gives each step its device and its busy time.
pub(super) fn add_busy(steps: &mut Steps, launches: &Launches, names: &WorkNames) {
    let mut step_at = steps.finder();
    for (device_index, launches) in launches.by_device().iter().enumerate() {
        for (step, busy) in busy_by_step(launches, names, &mut step_at) {
            let step = &mut steps.all[step];
            if busy.ns() > step.busy_ns {
                let Busy { compute_ns, collective_ns, copy_ns } = busy;
                *step =
                    Step { device_index, busy_ns: busy.ns(), compute_ns, collective_ns, copy_ns, ..*step };
            }
        }
    }
}

/// The busy time of one device, for each step that has work on it.
fn busy_by_step(
    launches: &List<Launch>,
    names: &WorkNames,
    mut step_at: impl FnMut(u64) -> Option<usize>,
) -> BTreeMap<usize, Busy> {
    let mut by_step = BTreeMap::<_, Busy>::new();
    let mut put_away = |(step, busy): (Option<usize>, Busy)| {
        if let Some(step) = step {
            by_step.entry(step).or_default().add(busy);
        }
    };
    // A step's work comes in a run, which is summed before the step is looked up.
    let mut run = (None, Busy::default());
    let mut splitter = BusySplitter::new(names, Interval::ALWAYS, |step, busy| match step == run.0 {
        true => run.1.add(busy),
        false => put_away(std::mem::replace(&mut run, (step, busy))),
    });
    launches.iter().for_each(|launch| splitter.add(&launch.work, step_at(launch.submitted())));
    splitter.finish();
    put_away(run);
    by_step
}

/// A host that runs ahead only queues its steps. They take as long as their GPU takes over them.
pub(super) fn pace(steps: &mut [Step]) {
    if low_median(steps.iter().map(|step| step.busy_ns)) > low_median(steps.iter().map(|step| step.ns)) {
        steps.iter_mut().for_each(|step| step.ns = step.busy_ns.saturating_add(step.idle_ns));
    }
}
