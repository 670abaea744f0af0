//! What each step costs on a GPU. Several GPUs work side by side, so their times are never summed: a step
//! has those of the GPU that its work keeps busy for longest.

use std::collections::BTreeMap;

use nvtx_trace::{Interval, List};

use super::public::{Step, Steps};
use crate::base::low_median;
use crate::index::{Busy, BusySplitter, Launch, Launches, WorkNames};

/// Gives each step its device and its busy time.
pub(super) fn add_busy(steps: &mut Steps, launches: &Launches, names: &WorkNames) {
    let (mut step_at, mut most_steps) = (steps.finder(), 0);
    for (device_index, launches) in launches.by_device().iter().enumerate() {
        let by_step = busy_by_step(launches, names, &mut step_at);
        most_steps = most_steps.max(by_step.len());
        for (step, busy) in by_step {
            let step = &mut steps.all[step];
            if busy.ns() > step.busy_ns {
                let Busy { compute_ns, collective_ns, copy_ns } = busy;
                *step =
                    Step { device_index, busy_ns: busy.ns(), compute_ns, collective_ns, copy_ns, ..*step };
            }
        }
    }
    let with_work = steps.all.iter().filter(|step| step.busy_ns > 0).count();
    steps.gpus_take_turns = 4 * most_steps < 3 * with_work;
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
pub(super) fn pace(steps: &mut Steps) {
    /// With fewer steps, the host's median and the GPU's may differ by chance.
    const MANY: usize = 8;
    let on_gpu = |step: &Step| step.busy_ns.saturating_add(step.idle_ns);
    let median = |of: fn(&Step) -> u64| low_median(steps.all.iter().map(of));
    let host_ns = median(|step| step.ns);
    let falls_behind = steps.all.len() >= MANY && median(on_gpu).saturating_sub(host_ns) > host_ns / 20;
    if !steps.gpus_take_turns && (falls_behind || median(|step| step.busy_ns) > host_ns) {
        steps.all.iter_mut().for_each(|step| step.ns = on_gpu(step));
    }
}
