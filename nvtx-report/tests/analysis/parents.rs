//! A finding names the range that a user would fix, and a framework's numbers are no part of a name.

use nvtx_report::{Cause, Diff, FindingKind, Report};
use proptest::prelude::*;

use crate::build::{Run, seeded};

const US: u64 = 1000;
const LOADER: &str = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
const OPERATORS: [(&str, u64); 4] =
    [("aten::div", 1900), ("aten::copy_", 1900), ("aten::cat", 1900), ("aten::sub", 1900)];

/// Four steps. In each, every parent has 400 µs of its own and then its children, and a kernel of 2 ms follows.
fn steps(parents: &[(&str, &[(&str, u64)])]) -> Report {
    let (mut run, mut now) = (Run::new(), 0);
    for _ in 0..4 {
        let step = now;
        for &(parent, children) in parents {
            let start = now;
            now += 400 * US;
            for &(child, micros) in children {
                run.range(child, now, now + micros * US);
                now += micros * US;
            }
            run.range(parent, start, now);
        }
        run.launch(now, 2000 * US - 10).call("cudaStreamSynchronize", now + 10, now + 2000 * US);
        now += 2000 * US;
        run.range("step", step, now);
    }
    run.report()
}

/// The range of each finding, and its idle time and saving in a step, in microseconds.
fn findings(report: &Report) -> Vec<(&str, u64, u64)> {
    let found = report.findings().iter().map(|found| {
        let name = found.range.as_ref().map_or("", |range| &range.name);
        (name, found.ns / 3 / US, (found.step_saving_ns.unwrap() + US / 2) / US)
    });
    found.collect()
}

#[test]
fn a_loader_answers_for_its_operators() {
    let report = steps(&[(LOADER, &OPERATORS)]);
    assert_eq!(findings(&report), [(LOADER, 8000, 8000)]);
    let found = &report.findings()[0];
    assert_eq!((found.kind, found.ns), (FindingKind::DataLoader, 24_000 * US));
    assert!(
        found.advice.contains("num_workers") && found.evidence.contains("4 ranges inside it"),
        "{found:?}"
    );
    let in_cat =
        report.devices()[0].causes.iter().find(|row| row.range.as_ref().unwrap().name == "aten::cat");
    assert_eq!(in_cat.map(|row| (row.cause, row.ns)), Some((Cause::Host, 5700 * US)));

    assert_eq!(findings(&steps(&[(LOADER, &[("aten::stack", 7600)])])), [(LOADER, 8000, 8000)]);
}

#[test]
fn an_operator_is_counted_once_where_it_also_runs_elsewhere() {
    let report = steps(&[("augment", &OPERATORS), ("log", &[("aten::cat", 3000)])]);
    assert_eq!(findings(&report), [("augment", 8000, 8000), ("aten::cat", 3000, 3000), ("log", 400, 400)]);
}

#[test]
fn a_child_that_stands_out_keeps_its_finding() {
    let report = steps(&[("forward", &[("aten::nonzero", 6000), ("aten::add", 900), ("aten::mul", 900)])]);
    assert_eq!(findings(&report)[0], ("aten::nonzero", 6000, 6000));
    let own = [("read", 2500), ("decode", 2000), ("resize", 1600), ("pack", 1500)];
    assert_eq!(findings(&steps(&[("prepare", &own)]))[0], ("read", 2500, 2500));
}

#[test]
fn many_small_ranges_of_the_programs_own_are_their_parents() {
    let children = ["a", "b", "c", "d", "e", "f"].map(|name| (name, 1000));
    assert_eq!(findings(&steps(&[("prepare", &children)])), [("prepare", 6400, 6400)]);
    // The step itself is never the answer.
    let report = steps(&children.map(|(name, _)| (name, &[][..])));
    assert_eq!(findings(&report), children.map(|(name, _)| (name, 400, 400)));
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn no_idle_time_is_counted_or_saved_twice(
        tree in prop::collection::vec(prop::collection::vec((0..6_usize, 100..3000_u64), 0..7), 1..4),
    ) {
        let names = ["aten::add", "aten::mul", "aten::cat", "aten::div", "read", "alloc@allocate"];
        let children: Vec<Vec<_>> =
            tree.iter().map(|children| children.iter().map(|&(name, micros)| (names[name], micros)).collect()).collect();
        let parents: Vec<_> = [LOADER, "forward", "update"].into_iter().zip(children.iter().map(Vec::as_slice)).collect();
        let report = steps(&parents);
        let found = findings(&report);
        prop_assert!(found.iter().all(|&(_, idle, saving)| idle.abs_diff(saving) <= 1), "{found:?}");
        prop_assert!(found.iter().map(|found| found.1 * 3 * US).sum::<u64>() <= report.devices()[0].idle_ns);
    }
}

#[test]
fn a_frameworks_numbers_part_no_row_and_no_comparison() {
    type Namer = fn(u64) -> String;
    let kinds: [(&str, Namer); 3] = [
        ("aten::addmm", |id| format!("aten::addmm, seq = {id}, op_id = {}", id + 1)),
        ("XlaModule:#hlo_module=jit_f", |id| format!("XlaModule:#hlo_module=jit_f,program_id={id}#")),
        ("Execute", |id| format!("Execute:#run_id=-{id},_r=1#")),
    ];
    for (bare, name) in kinds {
        let run = |first_id: u64| {
            let mut run = Run::new();
            for (id, at) in (0..20).map(|step| (first_id + step, step * 1000 * US)) {
                run.range(&name(id), at, at + 900 * US).launch(at + 900 * US, 100 * US - 10);
            }
            run.report()
        };
        let (before, after) = (run(0), run(500));
        let rows: Vec<_> = before.ranges().iter().map(|row| (&*row.site.name, row.count)).collect();
        assert_eq!(rows, [(bare, 20)]);
        let cause = &before.devices()[0].causes[0];
        assert_eq!(
            (&*cause.range.as_ref().unwrap().name, cause.ns, cause.recurring),
            (bare, 17_100 * US, true)
        );
        assert_eq!(before.range(&name(7)).unwrap().count, 1);
        let diff = Diff::new(&before, &after);
        assert_eq!(diff.changes().count(), 0);
        assert!(diff.comparisons().iter().any(|row| row.name.as_deref() == Some(bare)));
    }
}

#[test]
fn xlas_other_values_are_part_of_a_name() {
    let mut run = Run::new();
    let names = [
        "Thunk:#program_id=1,hlo_op=a#",
        "Thunk:#program_id=1,hlo_op=b#",
        "Thunk:#program_id=x#",
        "#run_id=1#",
    ];
    for (name, at) in names.iter().zip(0..) {
        run.range(name, at * 10, at * 10 + 9 - at);
    }
    assert_eq!(run.report().ranges().iter().map(|row| &*row.site.name).collect::<Vec<_>>(), names);
}
