//! Steps and the parts of busy time, in traces whose right answers are known.

use std::time::Duration;

use nvtx_kit_tests::data;
use nvtx_report::{Filter, Loader, Report, Site};
use nvtx_trace::{Direction, Range, Work, WorkKind};

const US: u64 = 1000;

fn load(path: &str) -> Report {
    Report::load(data(path)).unwrap()
}

#[test]
fn busy_time_in_which_only_copies_or_collectives_run_is_told_apart() {
    for (trace, expected) in [("copy_bound", [1960, 0, 38_000]), ("exposed_nccl", [8000, 31_960, 0])] {
        let report = load(&format!("promises/inputs/{trace}.json"));
        let (device, steps) = (&report.devices()[0], report.steps().unwrap());
        assert_eq!([device.compute_ns, device.collective_ns, device.copy_ns], expected.map(|us| us * US));
        assert_eq!([steps.compute_ns, steps.collective_ns, steps.copy_ns], expected.map(|us| us * US / 4));
    }
}

#[test]
fn a_steps_times_are_those_of_one_gpu() {
    let report = load("promises/inputs/two_gpu_step.json");
    let steps = report.steps().unwrap();
    assert_eq!([steps.median_ns, steps.busy_ns, steps.idle_ns], [10_000 * US, 9000 * US, 1000 * US]);
    let [found] = report.findings() else { panic!("{report}") };
    assert!((2900 * US..=3060 * US).contains(&found.saving_ns), "{found:?}");
}

#[test]
fn an_operator_that_uploads_the_weights_is_no_step() {
    assert_eq!(load("promises/inputs/false_step.json").steps(), None);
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

/// Recordings of `tests/programs/truths/unannotated.py` on an H100. Of the two that decode, only the calls
/// that submit work or wait for it were kept.
#[test]
fn each_token_of_gpt2_is_a_step_that_begins_once_the_last_is_read() {
    for attention in ["eager", "sdpa"] {
        let report = load(&format!("steps/decode_{attention}.nvtx.gz"));
        let (capture, steps) = (report.capture(), &report.steps().unwrap().all);
        assert_eq!(steps.len(), 205, "{attention}");
        let is_download =
            |work: &Work| matches!(work.kind, WorkKind::Copy { direction: Direction::DeviceToHost, .. });
        for (token, next) in capture.devices[0].work.iter().filter(is_download).zip(&steps[1..]) {
            assert!((token.end..token.end + 1000 * US).contains(&next.start_ns), "{attention}");
        }
    }
}

#[test]
fn jaxs_compiling_and_autotuning_are_one_off() {
    let report = load("steps/jax.nvtx.gz");
    assert_eq!(report.steps().unwrap().all.len(), 205);
    let compiles = |range: &Option<Site>| {
        range.as_ref().is_some_and(|site| site.name.contains("Compile") || site.name.contains("Emit"))
    };
    let causes: Vec<_> = report.devices()[0].causes.iter().filter(|row| compiles(&row.range)).collect();
    assert!(
        causes.iter().map(|row| row.ns).sum::<u64>() > 1_000_000 * US
            && causes.iter().all(|row| !row.recurring)
    );
    assert!(report.findings()[0].recurring && !compiles(&report.findings()[0].range));
}

#[test]
fn real_loops_have_the_same_step_without_their_ranges() {
    for case in [
        "bert_latency",
        "resnet_training",
        "resnet_upload",
        "healthy_graph",
        "launches",
        "three_streams",
        "small_copies",
    ] {
        let marked = load(&format!("truths/{case}.ours.nvtx.gz"));
        let mut capture = marked.capture().clone();
        capture.threads.iter_mut().for_each(|thread| thread.ranges = Default::default());
        let unmarked = Report::new(capture);
        let [marked, found] = [&marked, &unmarked].map(|report| report.steps().unwrap());
        // The models run once before their first range.
        assert!((marked.all.len()..=marked.all.len() + 1).contains(&found.all.len()), "{case}");
        assert!(found.median_ns.abs_diff(marked.median_ns) < marked.median_ns / 50, "{case}");
    }
}

#[test]
fn the_ranges_in_which_a_real_graph_was_captured_share_its_time() {
    for recording in ["ours.nvtx", "nsys.sqlite"] {
        let report = load(&format!("truths/healthy_graph.{recording}.gz"));
        let [attention, mlp] = ["attention", "mlp"].map(|name| report.range(name).unwrap().replayed_gpu_ns);
        assert_eq!(attention + mlp, report.range("step").unwrap().gpu_ns);
        assert!(
            (3 * mlp..8 * mlp).contains(&attention),
            "kernels of 8 µs and of 1 µs took {attention} and {mlp} ns"
        );
    }
}

#[test]
fn one_or_two_real_tokens_are_no_loop_of_layers_and_three_are_steps() {
    for attention in ["eager", "sdpa"] {
        let whole = load(&format!("steps/decode_{attention}.nvtx.gz"));
        let start = |step: usize| Duration::from_nanos(whole.steps().unwrap().all[step].start_ns);
        for (tokens, expected) in [(1, None), (2, None), (3, Some(3))] {
            let part = whole.narrow(&Filter::new().since(start(100)).until(start(100 + tokens))).unwrap();
            assert_eq!(part.steps().map(|steps| steps.all.len()), expected, "{tokens} of {attention}");
        }
    }
}

#[test]
fn several_inputs_keep_the_parts_of_their_busy_time() {
    let inputs = ["promises/inputs/copy_bound.json", "promises/inputs/exposed_nccl.json"].map(data);
    let report = Loader::new().load(&inputs).unwrap();
    let parts = report.devices().iter().map(|device| {
        [device.compute_ns, device.collective_ns, device.copy_ns, device.busy_ns].map(|ns| ns / US)
    });
    assert_eq!(parts.collect::<Vec<_>>(), [[1960, 0, 38_000, 39_960], [8000, 31_960, 0, 39_960]]);
}
