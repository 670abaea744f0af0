//! Estimates and predictions against times that were measured on an H100 with no profiler. The programs are
//! in `tests/programs/truths`, and `cargo xtask truths` makes the times and recordings in `tests/data/truths`.

mod cases;
mod scores;
mod tables;

use std::{env, fs};

use nvtx_kit_tests::root;
use nvtx_report::FindingKind::{self, *};
use nvtx_report::{Basis, Finding, PathKind, Report};

use cases::{CASES, Question, case, median, recording};
use scores::{FIXES, STEPS, Score, names};

/// The estimates of an unprofiled step that are outside their limit, with their errors in percent.
const MISSED_STEPS: &[(&str, i32)] = &[];

/// The same for the predictions of a fix.
const MISSED_FIXES: &[(&str, i32)] =
    &[("module_loading module_loading", -25), ("thread_per_step profiler_overhead", 254)];

/// The loops that `--graphs whole` stretches by over a fifth, and by how many percent.
const DEAR_WHOLE_GRAPHS: &[(&str, i32)] = &[("large_graph", 50)];

/// The name and the error of a score that is further from the truth than `limit_percent`.
fn miss(name: String, score: Score, limit_percent: f64) -> Option<(String, i32)> {
    let error = score.error_percent();
    (error.abs() > limit_percent).then_some((name, error.round() as i32))
}

fn assert_misses(misses: impl Iterator<Item = (String, i32)>, known: &[(&str, i32)]) {
    let known: Vec<_> = known.iter().map(|&(name, error)| (name.to_owned(), error)).collect();
    assert_eq!(misses.collect::<Vec<_>>(), known);
}

fn finding(report: &Report, kind: FindingKind) -> &Finding {
    let found = report.findings().iter().find(|found| found.kind == kind);
    found.unwrap_or_else(|| panic!("no {kind:?} in:\n{report}"))
}

#[test]
fn the_unprofiled_step_is_within_5_percent_from_our_recordings_and_15_from_others() {
    let misses = STEPS.iter().filter_map(|row| {
        let limit = if matches!(row.recorder, "ours" | "whole") { 5.0 } else { 15.0 };
        miss(format!("{} {}", row.case.name, row.recorder), row.score, limit)
    });
    assert_misses(misses, MISSED_STEPS);
}

#[test]
fn the_step_after_a_fix_is_within_5_percent_at_the_median_and_15_at_worst() {
    let errors =
        FIXES.iter().filter(|row| row.changes_the_program()).map(|row| row.score.error_percent().abs());
    let typical = median(errors);
    assert!(typical <= 5.0, "{typical}");
    let misses =
        FIXES.iter().filter_map(|row| miss(format!("{} {}", row.case.name, row.question()), row.score, 15.0));
    assert_misses(misses, MISSED_FIXES);
}

#[test]
fn every_kind_of_finding_has_a_program_and_is_found_in_it() {
    let own = || FIXES.iter().filter(|row| row.case.framework.is_none());
    // These programs measure what a fix saves, and freeing memory saves no time. Its truth is in bytes, and
    // `report::memory` holds recordings of real leaks to those.
    for kind in FindingKind::ALL.iter().filter(|&&kind| kind != FindingKind::MemoryGrowth) {
        assert!(own().any(|row| row.question() == kind.as_str()), "{kind:?} has no program");
    }
    let unreported: Vec<_> = own().filter(|row| row.is_unreported).map(|row| &row.case.name).collect();
    assert!(unreported.is_empty(), "{unreported:?}");
}

#[test]
fn the_documented_tables_are_the_present_scores() {
    let path = root().join("docs/reference/findings.md");
    let page = fs::read_to_string(&path).unwrap();
    let tables = tables::all();
    let current = tables.iter().fold(page.clone(), |page, table| tables::replace(&page, table));
    if env::var_os("NVTX_KIT_UPDATE_TRUTHS").is_some() {
        fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "set NVTX_KIT_UPDATE_TRUTHS=1 to write these:\n\n{}", tables.join("\n"));
    }
}

#[test]
fn only_our_own_recordings_have_measured_costs() {
    for recorder in &case("graph").recorders {
        let basis = if matches!(&**recorder, "ours" | "whole") { Basis::Measured } else { Basis::Modelled };
        assert_eq!(recording("graph", recorder).steps().unwrap().unprofiled_basis, Some(basis), "{recorder}");
    }
}

#[test]
fn no_saving_exceeds_the_step_and_the_critical_path_adds_up_to_it() {
    for case in CASES.iter() {
        let report = recording(&case.name, "ours");
        let Some(step_ns) = report.steps().and_then(|steps| steps.unprofiled_ns) else { continue };
        assert!(report.findings().iter().all(|found| found.step_saving_ns.unwrap() <= step_ns), "{report}");
        assert_eq!(report.critical_path().iter().map(|part| part.ns).sum::<u64>(), step_ns, "{}", case.name);
    }
}

#[test]
fn a_healthy_loop_gets_no_finding_against_it_whoever_recorded_it() {
    for name in ["graph", "large_graph", "healthy_graph", "gpu_bound"] {
        for recorder in &case(name).recorders {
            let report = recording(name, recorder);
            let blames_the_loop = |found: &Finding| found.recurring && found.kind != ProfilerOverhead;
            assert!(!report.findings().iter().any(blames_the_loop), "{name} {recorder}:\n{report}");
        }
    }
    assert_eq!(recording("healthy_graph", "ours").findings(), []);
}

#[test]
fn a_graphs_kernels_are_credited_to_the_ranges_that_captured_them() {
    for recorder in ["ours", "nsys"] {
        let report = recording("healthy_graph", recorder);
        let [attention, mlp] = ["attention", "mlp"].map(|name| report.range(name).unwrap().replayed_gpu_ns);
        assert_eq!(attention + mlp, report.kernels()[0].total_ns, "{recorder}");
        // Their kernels spin for 8 µs and for 1 µs, and starting one takes up to 1 µs more.
        assert!((4 * mlp..8 * mlp).contains(&attention), "{recorder}: {attention} against {mlp}");
    }
}

#[test]
fn tracing_graphs_whole_is_suggested_where_nodes_cost_much() {
    let suggests = |name, recorder| recording(name, recorder).to_string().contains("--graphs whole");
    assert!(suggests("large_graph", "ours") && suggests("graph", "ours"));
    assert!(!suggests("large_graph", "whole") && !suggests("gpu_bound", "ours"));
}

#[test]
fn tracing_graphs_whole_adds_at_most_a_fifth() {
    let misses = STEPS.iter().filter(|row| row.recorder == "whole").filter_map(|row| {
        let predicted_ns = row.case.time("whole", "flawed").median_ns;
        miss(row.case.name.clone(), Score { predicted_ns, ..row.score }, 20.0)
    });
    assert_misses(misses, DEAR_WHOLE_GRAPHS);
}

#[test]
fn the_longest_kernel_is_off_the_critical_path() {
    let report = recording("three_streams", "ours");
    assert!(report.kernels()[0].name.contains("statistics"));
    let kernels = report.critical_path().iter().filter(|part| part.kind == PathKind::Kernel);
    let kernels: Vec<_> = kernels.map(|part| part.name.split('(').next().unwrap()).collect();
    assert_eq!(kernels, ["decode", "encode"]);
}

#[test]
fn each_programs_flaw_ranks_first() {
    for case in CASES.iter().filter(|case| case.framework.is_none()) {
        for fix in case.fixes.iter().filter(|fix| fix.form != "flawed" && !case.is_one_off) {
            let Question::Finding { kind, .. } = &fix.question else { continue };
            let report = recording(&case.name, "ours");
            assert_eq!(report.findings()[0].kind.as_str(), kind, "{report}");
        }
    }
}

#[test]
fn a_stream_that_waits_for_a_callback_names_it() {
    let report = recording("host_callback", "ours");
    assert!(finding(report, UnseenWait).evidence.contains("decode_callback"), "{report}");
}

#[test]
fn page_faults_are_cured_by_prefetching_and_have_no_missing_launch() {
    let report = recording("page_faults", "ours");
    assert!(finding(report, PageFaults).advice.to_lowercase().contains("prefetch"), "{report}");
    assert!(report.findings().iter().all(|found| found.kind != MissingCalls), "{report}");
}

#[test]
fn work_that_the_gpu_launches_itself_leaves_nothing_to_save() {
    assert_eq!(finding(recording("unseen_work", "ours"), UnseenWork).saving_ns, 0);
    for name in ["unseen_work", "gpu_loop", "gpu_loop_once"] {
        let report = recording(name, "ours");
        let offered: u64 = report.findings().iter().map(|found| found.saving_ns).sum();
        assert!(offered < report.range("solve").unwrap().total_ns / 20, "{report}");
        assert!(report.findings().iter().all(|found| found.kind != MissingCalls), "{report}");
    }
}

#[test]
fn a_graphs_loop_is_traced_with_a_warning_and_is_not_taken_for_the_step() {
    let report = recording("gpu_loop", "ours");
    assert!(report.warnings().iter().any(|warning| warning.contains("conditional nodes")), "{report}");
    let steps = report.steps().unwrap();
    assert_eq!((steps.range.as_ref().map(|range| &*range.name), steps.all.len()), (Some("step"), 50));
}

#[test]
fn a_sampled_function_is_offered_only_its_own_time() {
    let (burn, report) = (case("burn_mlp"), recording("burn_mlp", "ours"));
    let found = report.findings().iter().find(|found| names(found, "augment")).expect("`augment` is named");
    let saved_ns = burn.truth("flawed").median_ns - burn.truth("cached").median_ns;
    let ratio = found.step_saving_ns.unwrap() as f64 / saved_ns;
    assert!((0.8..1.25).contains(&ratio), "{ratio}");
}

#[test]
fn loading_in_every_step_of_a_short_run_has_a_saving_for_the_step_too() {
    let report = recording("module_loading", "ours");
    let step_ns = report.steps().unwrap().unprofiled_ns.unwrap();
    let predicted_ns = (step_ns - finding(report, ModuleLoading).step_saving_ns.unwrap()) as f64;
    let score = Score { truth: case("module_loading").measured("none", "fixed", false), predicted_ns };
    assert_eq!(score.error_percent().round(), 11.0);
}

#[test]
fn a_run_that_is_mostly_the_profilers_says_not_to_trust_its_estimate() {
    let doubts =
        |name, recorder| recording(name, recorder).to_string().contains("profiler took most of this run");
    assert!(doubts("thread_per_step", "nsys") && !doubts("large_graph", "ours"));
}
