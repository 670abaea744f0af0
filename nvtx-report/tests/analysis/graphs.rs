//! The work of a replayed graph belongs to the ranges in which it was captured.

use std::time::Duration;

use nvtx_report::{Diff, Filter, Report};
use nvtx_trace::{Event, EventKind, Interval, Name, Payload, Work};

use crate::build::Run;

pub(crate) fn make_node(run: &mut Run, time: u64, node: u64, original: Option<u64>) {
    let nodes = [Some(node), original].map(|node| node.map(Payload::Unsigned));
    run.thread()
        .events
        .push(EventKind::GraphNode, Event::new(Interval::new(time, time), Name::default(), nodes));
}

/// Nodes 1 and 2 are captured, cloned as 11 and 12, and instantiated as 21 and 22. Node 23 comes from one
/// that was made before the recording, and 24 from itself. Another process has a node 1 of its own.
fn ten_replays() -> Report {
    let mut run = Run::new();
    run.range("layer", 0, 30).range("attention", 0, 10).range("mlp", 10, 20).span("load", 5, 25, 0);
    run.range("instantiate", 40, 60);
    for (time, node, original) in [
        (2, 1, 0),
        (10, 2, 0),
        (41, 11, 1),
        (42, 12, 2),
        (50, 21, 0),
        (51, 21, 11),
        (52, 22, 12),
        (53, 23, 3),
        (54, 24, 24),
    ] {
        make_node(&mut run, time, node, (original != 0).then_some(original));
    }
    make_node(run.on(1, 0).range("bystander", 0, 60), 5, 1, None);
    for at in (1..=10).map(|step| step * 1000) {
        run.on(0, 1).range("step", at, at + 1000).call("cudaGraphLaunch", at, at + 10);
        for (graph_node, start, ns) in [(21, 100, 80), (22, 200, 10), (23, 300, 5), (24, 400, 5)] {
            let (start, name) = (at + start, run.text("k"));
            run.work(Work { start, end: start + ns, name, graph_node, ..Work::default() });
        }
    }
    run.report()
}

fn replayed(report: &Report) -> Vec<(&str, u64)> {
    let rows = report.ranges().iter().filter(|row| row.replayed_gpu_ns > 0);
    let mut rows: Vec<_> = rows.map(|row| (&*row.site.name, row.replayed_gpu_ns)).collect();
    rows.sort_unstable();
    rows
}

#[test]
fn clones_are_followed_back_to_every_range_around_the_capture() {
    let report = ten_replays();
    assert_eq!(replayed(&report), [("attention", 800), ("layer", 900), ("load", 100), ("mlp", 100)]);
    assert_eq!(["step", "attention"].map(|name| report.range(name).unwrap().gpu_ns), [1000, 0]);
    assert!(format!("{report:#}").contains("Captured in graphs"));
}

#[test]
fn narrowing_keeps_the_ranges_of_the_replays_that_it_keeps() {
    let whole = ten_replays();
    let last_half = Filter::new().since(Duration::from_nanos(6000));
    for filter in [last_half.clone(), last_half.range("step")] {
        let report = whole.narrow(&filter).unwrap();
        assert_eq!(replayed(&report), [("attention", 400), ("layer", 450), ("load", 50), ("mlp", 50)]);
        assert_eq!(report.range("attention").unwrap().count, 0);
        assert_eq!(Diff::new(&report, &report).to_string(), "");
        assert_eq!(Diff::new(&report, &whole).regressions().count(), 0);
    }
}
