//! What the first screen says of traces whose right answers are known, in text and in HTML.

use nvtx_kit_tests::data;
use nvtx_report::{Layout, Report};

/// Checks that both formats have each of the `said` phrases, and none of the `unsaid`.
#[track_caller]
fn assert_words(trace: &str, said: &[&str], unsaid: &[&str]) {
    let report = Report::load(data(trace)).unwrap();
    let (text, page) = (report.to_text(&Layout::new().width(1000).full(true)), report.to_html());
    let page = &page[page.find("<main>").unwrap()..page.find("<script type=module>").unwrap()];
    for (format, written) in [("text", &*text), ("HTML", page)] {
        said.iter().for_each(|words| assert!(written.contains(words), "no `{words}` in {format}:\n{text}"));
        unsaid.iter().for_each(|words| assert!(!written.contains(words), "`{words}` in {format}:\n{text}"));
    }
}

#[test]
fn a_gpu_that_only_copies_or_communicates_is_not_called_healthy() {
    let unsaid = ["Nothing:", "--kernel nccl", "save 0"];
    assert_words(
        "promises/inputs/copy_bound.json",
        &["only copies for 9.50 ms", "For 38.0 ms of the 40.0 ms"],
        &unsaid,
    );
    assert_words(
        "promises/inputs/exposed_nccl.json",
        &["runs only collectives for 7.99 ms", "--kernel gemm"],
        &unsaid,
    );
}

#[test]
fn a_step_is_never_summed_over_gpus() {
    let said = ["the busiest GPU computes for 9.00 ms", "a step would take ", "The GPUs together waited"];
    assert_words("promises/inputs/two_gpu_step.json", &said, &["busy 18.0 ms", "The GPU waited"]);
}

#[test]
fn untraced_work_is_not_idle_time_and_offers_no_saving() {
    let said = ["of what looks like idle time, the GPU ran work that was not traced", "nothing to save"];
    assert_words("promises/inputs/unseen_loop.json", &said, &["would take", " in all", "--kernel"]);
}

#[test]
fn page_faults_are_not_missing_launches_or_a_slow_kernel() {
    let said = ["A kernel waits for page faults", "cudaMemPrefetchAsync", "before a page migration"];
    assert_words("promises/inputs/unified_memory.sqlite", &said, &["not recorded", "--kernel"]);
    assert_words("truths/page_faults.ours.nvtx.gz", &said[..2], &["Cache its result", "--kernel"]);
}

#[test]
fn the_first_line_is_the_step_with_no_profiler() {
    let report = Report::load(data("promises/inputs/two_gpu_step.json")).unwrap();
    let first =
        "A step takes about 10.0 ms with no profiler, modelled from typical costs (recorded: 10.0 ms)";
    assert_eq!(report.to_string().lines().next(), Some(first));
    assert!(report.to_html().contains(&format!("<main><div class='card pad answer'><p><b>{first}</b>")));
}

#[test]
fn a_healthy_graph_reads_as_healthy_and_each_profiler_gets_its_own_cure() {
    let healthy = ["so it caused", "under the profiler", "Nothing: with no profiler"];
    for (recording, cure) in [("ours.nvtx", "--graphs whole"), ("nsys.sqlite", "--cuda-graph-trace=graph")] {
        let said = [&healthy[..], &[cure]].concat();
        assert_words(&format!("truths/healthy_graph.{recording}.gz"), &said, &["would take"]);
    }
    assert_words("truths/healthy_graph.whole.nvtx.gz", &["CUDA graph "], &["--graphs whole", "--kernel"]);
}

#[test]
fn a_saving_that_rests_on_a_condition_states_it() {
    for (case, said) in [
        ("serial_streams", ["Streams run one after another", "work is independent"]),
        ("narrow_kernels", ["multiprocessors, so the others", "If its work divides"]),
        ("exposed_copies", ["with no kernel running", "If the kernels do not need all the data"]),
        ("exposed_collectives", ["it ran only collectives", "If other work does not need their result"]),
        ("host_callback", ["A stream waits for a host callback", "the host callback decode_callback"]),
    ] {
        let said = [&said[..], &["a step would take "]].concat();
        assert_words(&format!("truths/{case}.ours.nvtx.gz"), &said, &["Nothing:", "something unseen"]);
    }
}
