//! Findings in captures of format 1, each of a flawed loop and of its fix on an H100 or an H200. They have no
//! costs, grids or records of waits, so all of those are modelled or inferred. Most were made by Nsight
//! Systems. `truths` holds today's recordings to tighter limits.

use std::fs;

use nvtx_kit_tests::data;
use nvtx_report::FindingKind::{self, *};
use nvtx_report::{Diff, Report};

/// The kinds whose advice makes the program itself faster.
const CURABLE: [FindingKind; 12] = [
    HostWork,
    HostAllocator,
    GcPause,
    PageableCopies,
    SmallCopies,
    Synchronization,
    Allocation,
    TinyKernels,
    ModuleLoading,
    SlowCalls,
    UnseenWait,
    DebugBuild,
];

fn load(kind: FindingKind, mode: &str) -> Report {
    Report::load(data(&format!("findings/{}-{mode}.nvtx", kind.as_str()))).unwrap()
}

fn saving(report: &Report, kind: FindingKind) -> u64 {
    report
        .findings()
        .iter()
        .filter(|found| found.kind == kind && found.recurring == (kind != ModuleLoading))
        .map(|found| found.saving_ns)
        .sum()
}

/// The loop's wall time with no profiler, by the program's own clock.
fn wall_ns(kind: FindingKind, mode: &str) -> u64 {
    let times = fs::read_to_string(data("findings/wall-times.txt")).unwrap();
    times
        .lines()
        .find_map(|line| line.strip_prefix(&format!("{} {mode} ", kind.as_str())))
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn each_flaw_ranks_first_and_is_gone_from_its_fix() {
    for kind in CURABLE.into_iter().chain([ProfilerOverhead, MissingCalls]) {
        let (flawed, fixed) = (load(kind, "flawed"), load(kind, "fixed"));
        let first = flawed.findings().iter().find(|found| found.recurring == (kind != ModuleLoading));
        assert_eq!(first.map(|found| found.kind), Some(kind), "{flawed}");
        assert!(fixed.findings().iter().all(|found| found.kind != kind), "{fixed}");
    }
}

#[test]
fn the_advice_saves_what_was_predicted_within_a_quarter() {
    // That loop's calls were slower under its profiler than any typical cost explains: 1.9 times is offered.
    for kind in CURABLE.into_iter().filter(|&kind| kind != SlowCalls) {
        let (predicted, saved) =
            (saving(&load(kind, "flawed"), kind), wall_ns(kind, "flawed") - wall_ns(kind, "fixed"));
        assert!(predicted.abs_diff(saved) < saved / 4, "{kind:?}: {predicted} against {saved}");
    }
}

#[test]
fn a_busy_gpu_gets_no_finding() {
    for kind in [HostWork, Synchronization, Allocation, UnseenWait] {
        assert_eq!(load(kind, "fixed").findings(), []);
    }
}

#[test]
fn pinned_copies_that_nothing_overlaps_are_the_next_flaw() {
    let report = load(PageableCopies, "fixed");
    assert!(report.findings().iter().map(|found| found.kind).eq([ExposedCopies]), "{report}");
}

#[test]
fn undoing_a_fix_is_a_regression_and_two_runs_of_like_loops_are_not() {
    for kind in CURABLE {
        assert_ne!(
            Diff::new(&load(kind, "fixed"), &load(kind, "flawed")).regressions().count(),
            0,
            "{kind:?}"
        );
    }
    let diff = Diff::new(&load(GcPause, "flawed"), &load(HostAllocator, "flawed"));
    assert_eq!(diff.regressions().filter(|row| row.per_step).count(), 0, "{diff}");
}
