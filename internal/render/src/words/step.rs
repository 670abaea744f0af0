//! How long a step takes with no profiler, what the profiler added, and what the GPU did meanwhile.

use nvtx_analysis::findings::Evidence;
use nvtx_analysis::per_step::OrdinarySteps;
use nvtx_analysis::tables::Device;
use nvtx_analysis::{Basis, Steps, Summary, sum};
use nvtx_trace::{Interval, Recorder};

use super::doubts;
use super::units::{count, counted, percent, time};

/// The profiler's cost is worth a sentence from this part of the recorded time on.
const NOTABLE_COST: f64 = 0.1;
/// A GPU that computes for less than this part of its time is not called well used.
const WELL_USED: f64 = 0.75;

/// The first line of a report. None if there is no step, or neither GPU work nor an estimate.
pub(crate) fn unprofiled_step(summary: &Summary) -> Option<String> {
    let steps = summary.steps.as_ref()?;
    let recorded = time(steps.median_ns);
    let Some(unprofiled) = steps.unprofiled_ns.map(time) else {
        let line =
            format!("A step takes {recorded} as recorded; its time with no profiler cannot be estimated");
        return (!summary.devices.is_empty()).then_some(line);
    };
    Some(match steps.unprofiled_basis {
        Some(Basis::Measured) => format!("A step takes {unprofiled} with no profiler (recorded: {recorded})"),
        _ => format!(
            "A step takes about {unprofiled} with no profiler, modelled from typical costs (recorded: {recorded})"
        ),
    })
}

/// The sentences under that line: what the GPU did in a step, and what of that is the profiler's doing.
pub(crate) fn about_the_step(summary: &Summary, recorder: Recorder) -> Vec<String> {
    let steps = summary.steps.as_ref().filter(|_| !summary.devices.is_empty());
    let gpu_time = steps.map(|steps| {
        if sum([steps.compute_ns, steps.collective_ns, steps.copy_ns]) == 0 {
            return "Most steps have no GPU work in the capture.".to_owned();
        }
        let gpu = if summary.devices.len() > 1 { "the busiest GPU" } else { "the GPU" };
        let doings = doings([steps.compute_ns, steps.collective_ns, steps.copy_ns, steps.idle_ns]);
        format!("In a recorded step, {gpu} {doings}.")
    });
    [
        doubts::caution(summary),
        gpu_time,
        untraced(summary),
        steps.and_then(profiler_share),
        node_tracing(summary, recorder),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// How many steps there are, which of them the tables are about, and what of the `run` is left out.
pub(crate) fn steps_and_start_up(steps: &Steps, ordinary: Option<&OrdinarySteps>, run: Interval) -> String {
    let (steady, of) = (steps.steady_time(), steps.range.as_ref().map(|range| format!(" of {range}")));
    let all = counted(steps.steady().len() as u64, "step");
    let mut line =
        format!("That is the median of {all}{}, spread {}.", of.unwrap_or_default(), time(steps.spread_ns));
    let warm_up = match steps.warm_up {
        0 => String::new(),
        steps => format!(" with {}", counted(steps as u64, "slow step")),
    };
    let outliers: Vec<_> = steps.all.iter().filter(|step| step.outlier).map(|step| step.ns).collect();
    let (how_many, ns) = (counted(outliers.len() as u64, "outlier"), sum(outliers.iter().copied()));
    let mut slow = (ns > 0).then(|| format!("{how_many}, {}", time(ns)));
    if let Some(ordinary) = ordinary {
        line += &format!(" Tables give the mean of {}", count(ordinary.count));
        if ordinary.has_outliers {
            line += &format!(", with {how_many} that take {} of the time", percent(ns, steady.ns()));
            slow = None;
        }
        line.push('.');
    }
    // What is shorter than a step is not worth a mention.
    let outside = |ns: u64| (ns > steps.median_ns).then(|| time(ns));
    let left_out = [
        outside(steady.start.saturating_sub(run.start)).map(|ns| format!("start-up{warm_up}, {ns}")),
        slow,
        outside(run.end.saturating_sub(steady.end)).map(|ns| format!("the end, {ns}")),
    ];
    let left_out: Vec<_> = left_out.into_iter().flatten().collect();
    if !left_out.is_empty() {
        line += &format!(" Left out: {}.", left_out.join("; "));
    }
    line
}

/// What a device's busy time consists of, unless it all but only computes or the step's sentence says it.
pub(crate) fn busy_parts(summary: &Summary, device: &Device) -> Option<String> {
    let is_said = summary.steps.is_some() && summary.devices.len() == 1;
    let is_mixed = sum([device.collective_ns, device.copy_ns]) > device.busy_ns / 100;
    let parts = [device.compute_ns, device.collective_ns, device.copy_ns, 0];
    (is_mixed && !is_said).then(|| format!("While busy, it {}.", doings(parts)))
}

/// `computes for 2 ms, only copies for 1 ms and waits for 5 ms`, without the parts that take no time.
fn doings(times: [u64; 4]) -> String {
    let verbs = ["computes", "runs only collectives", "only copies", "waits"].into_iter().zip(times);
    let parts: Vec<_> =
        verbs.filter(|&(_, ns)| ns > 0).map(|(verb, ns)| format!("{verb} for {}", time(ns))).collect();
    match &parts[..] {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => parts.concat(),
    }
}

/// The recorded idle time in which the GPU in fact ran work that was not traced.
fn untraced_ns(summary: &Summary) -> u64 {
    sum(summary.findings.iter().filter(|found| found.evidence == Evidence::UnseenWork).map(|found| found.ns))
}

/// Whether the GPU ran more work that was not traced than work that was.
pub(crate) fn is_mostly_untraced(summary: &Summary) -> bool {
    untraced_ns(summary) > sum(summary.devices.iter().map(|device| device.busy_ns))
}

fn untraced(summary: &Summary) -> Option<String> {
    let (untraced_ns, idle_ns) = (untraced_ns(summary), sum(summary.devices.iter().map(|gpu| gpu.idle_ns)));
    (untraced_ns > idle_ns / 4).then(|| {
        let share = percent(untraced_ns.min(idle_ns), idle_ns);
        format!("For {share} of what looks like idle time, the GPU ran work that was not traced.")
    })
}

/// What the profiler added to a step, if that is enough to mislead.
fn notable_cost_ns(steps: &Steps) -> Option<u64> {
    let added = steps.median_ns.saturating_sub(steps.unprofiled_ns?);
    (added as f64 > steps.median_ns as f64 * NOTABLE_COST).then_some(added)
}

/// Whether the recorded figures must be marked as such wherever they stand.
pub(crate) fn is_distorted(steps: Option<&Steps>) -> bool {
    steps.and_then(notable_cost_ns).is_some()
}

fn profiler_share(steps: &Steps) -> Option<String> {
    let added = notable_cost_ns(steps)?;
    // What the profiler added beyond the idle time went into the kernels' own times.
    let share = match added as f64 / steps.idle_ns.max(1) as f64 {
        ..0.25 | 4.0.. => return Some(format!("The profiler added {} to each step.", time(added))),
        ..0.5 => "much",
        ..0.9 => "most",
        _ => "nearly all",
    };
    Some(format!("The profiler added {} to each step, so it caused {share} of that waiting.", time(added)))
}

fn node_tracing(summary: &Summary, recorder: Recorder) -> Option<String> {
    let (whole_ns, whole) = match &summary.steps {
        Some(steps) => (steps.median_ns, "a step"),
        None => (summary.extent.ns(), "in all"),
    };
    if summary.node_tracing_ns as f64 <= whole_ns as f64 * NOTABLE_COST {
        return None;
    }
    let cure = match recorder {
        Recorder::Nsight => "; give nsys `--cuda-graph-trace=graph` to avoid that",
        // Its profiler has no such option.
        Recorder::PyTorch => "; record with `cargo nvtx exec --graphs whole` to avoid that",
        Recorder::NvtxKit | Recorder::Unknown => "; record with `--graphs whole` to avoid that",
    };
    Some(format!("Tracing graphs node by node cost {} {whole}{cure}.", time(summary.node_tracing_ns)))
}

/// Whether the GPU computes for a quarter of the time at least, so that a faster kernel would show.
pub(crate) fn kernels_matter(summary: &Summary) -> bool {
    match &summary.steps {
        Some(steps) => steps.compute_ns >= steps.unprofiled_ns.unwrap_or(steps.median_ns) / 4,
        None => summary.devices.iter().any(|gpu| gpu.compute_ns >= sum([gpu.busy_ns, gpu.idle_ns]) / 4),
    }
}

/// What to say of a run with GPU work and no finding. It is "nothing" only if every GPU is well used.
pub(crate) fn no_findings(summary: &Summary) -> String {
    if summary.is_advice_withdrawn() {
        return "No advice, because it would rest on missing or wrong records.".to_owned();
    }
    if let Some(no_demand) = super::waits::without_culprit(summary) {
        return no_demand;
    }
    let share = |&(part, whole): &(u64, u64)| part as f64 / whole.max(1) as f64;
    let (compute_ns, whole_ns) = match &summary.steps {
        Some(steps) => (steps.compute_ns, steps.unprofiled_ns.unwrap_or(steps.median_ns)),
        None => {
            let each = summary.devices.iter().map(|gpu| (gpu.compute_ns, sum([gpu.busy_ns, gpu.idle_ns])));
            each.min_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or_default()
        }
    };
    if whole_ns > 0 && share(&(compute_ns, whole_ns)) < WELL_USED {
        let gpu = if summary.devices.len() > 1 { "a GPU" } else { "the GPU" };
        let whole = if summary.steps.is_some() { "a step" } else { "the recorded time" };
        let usage = match compute_ns {
            0 => "does not compute at all".to_owned(),
            _ => format!("computes for only {} of {whole}", percent(compute_ns, whole_ns)),
        };
        format!("No one fix was found that would save much, although {gpu} {usage}.")
    } else {
        let when = if is_distorted(summary.steps.as_ref()) { "with no profiler, " } else { "" };
        let caveat = match summary.tables.kernels.first() {
            Some(top) if top.blocks.is_none() => {
                " The capture does not show whether the kernels fill the GPU."
            }
            _ => "",
        };
        format!("Nothing: {when}no wait is long enough to be worth fixing.{caveat}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One GPU, whose steps have these times in microseconds: computing, only copying and waiting.
    fn run(micros: [u64; 3], unprofiled_micros: u64) -> Summary {
        let mut steps = Steps::default();
        [steps.compute_ns, steps.copy_ns, steps.idle_ns] = micros.map(|micros| micros * 1000);
        steps.median_ns = sum(micros) * 1000;
        steps.unprofiled_ns = Some(unprofiled_micros * 1000);
        steps.unprofiled_basis = Some(Basis::Measured);
        Summary { steps: Some(steps), devices: vec![Device::default()], ..Summary::default() }
    }

    #[test]
    fn a_healthy_graph_reads_as_healthy_and_the_profiler_is_blamed() {
        let summary = Summary { node_tracing_ns: 380_000, ..run([340, 0, 397], 350) };
        let first_line = unprofiled_step(&summary).unwrap();
        assert_eq!(first_line, "A step takes 350 µs with no profiler (recorded: 737 µs)");
        let expected = [
            "In a recorded step, the GPU computes for 340 µs and waits for 397 µs.",
            "The profiler added 387 µs to each step, so it caused nearly all of that waiting.",
            "Tracing graphs node by node cost 380 µs a step; record with `--graphs whole` to avoid that.",
        ];
        assert_eq!(about_the_step(&summary, Recorder::NvtxKit), expected);
        assert!(about_the_step(&summary, Recorder::Nsight)[2].contains("`--cuda-graph-trace=graph`"));
        assert!(no_findings(&summary).starts_with("Nothing: with no profiler"));
    }

    #[test]
    fn a_small_cost_is_not_mentioned_and_a_model_is() {
        let mut summary = Summary { node_tracing_ns: 50_000, ..run([800, 100, 100], 950) };
        let expected =
            "In a recorded step, the GPU computes for 800 µs, only copies for 100 µs and waits for 100 µs.";
        assert_eq!(about_the_step(&summary, Recorder::NvtxKit), [expected]);
        summary.steps.as_mut().unwrap().unprofiled_basis = Some(Basis::Modelled);
        assert!(unprofiled_step(&summary).unwrap().contains("modelled from typical costs"));
        summary.steps.as_mut().unwrap().unprofiled_ns = None;
        assert!(unprofiled_step(&summary).unwrap().starts_with("A step takes 1.00 ms as recorded;"));
    }

    #[test]
    fn nothing_is_not_said_of_a_gpu_that_hardly_computes() {
        assert!(no_findings(&run([50, 950, 0], 1000)).ends_with("computes for only 5% of a step."));
        let gpu = |compute_ns| {
            let mut gpu = Device::default();
            (gpu.busy_ns, gpu.compute_ns, gpu.collective_ns) = (1000, compute_ns, 1000 - compute_ns);
            gpu
        };
        let summary = Summary { devices: vec![gpu(1000), gpu(200)], ..Summary::default() };
        assert!(no_findings(&summary).ends_with("a GPU computes for only 20% of the recorded time."));
        assert_eq!(busy_parts(&summary, &summary.devices[0]), None);
        let parts = busy_parts(&summary, &summary.devices[1]).unwrap();
        assert_eq!(parts, "While busy, it computes for 200 ns and runs only collectives for 800 ns.");
    }
}
