//! Steps and the parts of busy time, in traces whose right answers are known.

use nvtx_kit_tests::data;
use nvtx_report::Report;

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
