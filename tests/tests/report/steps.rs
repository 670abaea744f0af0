//! Steps and the parts of busy time, in traces whose right answers are known.

use std::time::Duration;

use nvtx_kit_tests::data;
use nvtx_report::{Filter, Report};
use nvtx_trace::Range;

const US: u64 = 1000;

fn load(path: &str) -> Report {
    Report::load(data(path)).unwrap()
}

#[test]
fn busy_time_in_which_only_copies_or_collectives_run_is_told_apart() {
    for (trace, expected) in [("copy_bound", [1960, 0, 38_000]), ("exposed_nccl", [8000, 31_960, 0])] {
        let report = load(&format!("traces/{trace}.json"));
        let (device, steps) = (&report.devices()[0], report.steps().unwrap());
        assert_eq!([device.compute_ns, device.collective_ns, device.copy_ns], expected.map(|us| us * US));
        assert_eq!([steps.compute_ns, steps.collective_ns, steps.copy_ns], expected.map(|us| us * US / 4));
    }
}

#[test]
fn a_steps_times_are_those_of_one_gpu() {
    let report = load("traces/two_gpu_step.json");
    let steps = report.steps().unwrap();
    assert_eq!([steps.median_ns, steps.busy_ns, steps.idle_ns], [10_000 * US, 9000 * US, 1000 * US]);
}

#[test]
fn an_operator_that_uploads_the_weights_is_no_step() {
    assert_eq!(load("traces/false_step.json").steps(), None);
}

#[test]
fn one_real_step_has_no_loop_and_three_are_found_without_their_ranges() {
    let report = load("pytorch/training.json.gz");
    let marked = report.steps().unwrap();
    let mut capture = report.capture().clone();
    let (strings, labels) = (capture.strings.clone(), capture.labels.clone());
    for thread in &mut capture.threads {
        let is_operator = |range: &Range| &strings[labels[range.label].domain] == "torch";
        thread.ranges = thread.ranges.iter().filter(is_operator).collect();
    }
    let unmarked = Report::new(capture);
    let found = unmarked.steps().unwrap();
    assert_eq!((found.all.len(), &found.range), (marked.all.len(), &None));
    let first = Filter::new().until(Duration::from_nanos(marked.all[1].start_ns));
    assert_eq!(unmarked.narrow(&first).unwrap().steps(), None);
}
