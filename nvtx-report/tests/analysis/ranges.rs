//! Range statistics, the tree, and everything that annotations carry.

use nvtx_trace::{Label, Mark, Owner, Payload, ProcessId, Range, Resource, ResourceKind, Track};

use crate::build::{Run, noise};

#[test]
fn the_median_and_the_spread_are_exact_at_any_size() {
    for count in [1, 5, 61, 65, 20_001] {
        let (mut run, mut lengths) = (Run::new(), noise(1, 3000).take(count).collect::<Vec<_>>());
        for (start, ns) in (0..).step_by(3000).zip(&lengths) {
            run.range("r", start, start + ns).launch(start, *ns);
        }
        lengths.sort_unstable();
        let [min, low, median, high, max] =
            [0, 1, 2, 3, 4].map(|quarter| lengths[(lengths.len() - 1) * quarter / 4]);
        let report = run.report();
        let (range, kernel) = (&report.ranges()[0], &report.kernels()[0]);
        assert_eq!(
            [range.min_ns, range.median_ns, range.max_ns, range.spread_ns],
            [min, median, max, high - low]
        );
        assert_eq!(
            [kernel.min_ns, kernel.median_ns, kernel.max_ns, kernel.spread_ns],
            [min, median, max, high - low]
        );
    }
    assert_eq!(Run::new().range("r", 0, 10).range("r", 10, 30).report().ranges()[0].median_ns, 15);
}

#[test]
fn the_tree_keeps_call_paths_apart() {
    let mut run = Run::new();
    run.range("main", 0, 1000).range("a", 0, 300).range("lib@copy", 100, 200).launch(100, 50);
    run.range("b", 300, 900).range("lib@copy", 400, 450).range("lib@copy", 500, 600).launch(590, 70);
    let report = run.report();
    let rows = report
        .tree()
        .iter()
        .map(|it| (it.depth, &*it.site.name, it.count, [it.total_ns, it.self_ns, it.gpu_ns, it.idle_ns]));
    let expected = [
        (0, "main", 1, [1000, 100, 120, 440]),
        (1, "b", 1, [600, 450, 70, 300]),
        (2, "copy", 2, [150, 150, 70, 150]),
        (1, "a", 1, [300, 200, 50, 140]),
        (2, "copy", 1, [100, 100, 50, 40]),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn a_start_end_range_has_self_time_and_gpu_time() {
    let mut run = Run::new();
    run.range("main", 0, 1000).span("request", 100, 500, 0).range("child", 200, 300).range(
        "grandchild",
        210,
        250,
    );
    let report = run.launch(220, 33).range("child", 600, 700).report();
    let request = report.range("request").unwrap();
    assert_eq!((request.total_ns, request.self_ns, request.gpu_ns), (400, 300, 33));
}

#[test]
fn a_future_is_one_call_however_often_it_is_polled() {
    let poll = |start, end, task| Range { start, end, task, ..Range::default() };
    let mut run = Run::new();
    run.push("fetch", poll(0, 20, 1)).launch(0, 5).push("fetch", poll(20, 25, 2)).span("fetch", 20, 300, 2);
    run.push("other", poll(30, 50, 3)).launch(30, 9).on(0, 1).push("fetch", poll(100, 130, 1));
    let report = run.report();
    let fetch = report.range("fetch").unwrap();
    assert_eq!((fetch.count, fetch.polls, fetch.total_ns, fetch.lifetime_ns), (2, 3, 55, Some(130 + 280)));
    assert_eq!((fetch.min_ns, fetch.max_ns, fetch.gpu_ns, report.tree()[0].count), (5, 50, 5, 2));
    assert!(report.to_string().contains("lifetime"));
}

#[test]
fn a_range_cut_short_counts_and_is_flagged() {
    let report =
        Run::new().push("open", Range { start: 0, end: 40, cut_short: true, ..Range::default() }).report();
    assert_eq!((report.ranges()[0].total_ns, report.ranges()[0].cut_short), (40, 1));
    assert!(
        report.warnings()[0].contains("cut short 1 range") && report.to_string().contains("open (cut short)")
    );
}

#[test]
fn everything_that_a_program_names_or_attaches_is_in_the_report() {
    let mut run = Run::new();
    let [name, file, disk, net, json, worker, stream] =
        ["read", "src/io.rs", "disk", "network", r#"{"rows":3}"#, "worker-7", "uploads"]
            .map(|text| run.text(text));
    for (start, category, size) in [(0, disk, 4096), (20, net, 1024)] {
        let label = run.capture.intern_label(Label { name, file, line: 31, category, ..Label::default() });
        run.thread().ranges.push(Range {
            start,
            end: start + 20,
            label,
            payload: Some(Payload::Unsigned(size)),
            ..Range::default()
        });
    }
    let [mark, counter] = ["flushed", "queue depth"].map(|name| run.label(name));
    run.thread().events.push_mark(Mark { time: 5, label: mark, payload: Some(Payload::Fields(json)) });
    run.launch(0, 9).thread().name = worker;
    let mut track = Track { owner: Owner::Counter(counter), ..Track::default() };
    [(1, 2.0), (2, 77.5), (3, 5.0)]
        .into_iter()
        .for_each(|(time, value)| track.events.push_counter_value(time, value));
    run.capture.tracks.push(track);
    run.capture.resources.push(Resource {
        process: ProcessId(0),
        kind: ResourceKind::Stream,
        id: 0,
        name: stream,
    });

    let report = run.report();
    assert_eq!((report.ranges().len(), report.resources()[0].gpu_ns), (1, Some(9)));
    let (text, json) = (format!("{report:#}"), report.to_json());
    for word in ["src/io.rs", "disk", "network", "rows", "worker-7", "queue depth", "77.5", "uploads"] {
        assert!(text.contains(word) && json.contains(word), "{word} in {text}");
    }
    assert!(text.contains("1,024 to 4,096, sum 5,120") && text.contains("src/io.rs:31"), "{text}");
}

#[test]
fn a_range_is_found_by_the_end_of_its_path_unless_one_has_that_name() {
    let mut run = Run::new();
    run.range("app::step<f32>", 0, 100).range("app::load", 100, 200).range("load", 200, 210);
    let report = run.report();
    let found = ["step", "app::step", "load", "tep"].map(|name| report.range(name).map(|it| it.site.name));
    assert_eq!(
        found.each_ref().map(Option::as_deref),
        [Some("app::step<f32>"), Some("app::step<f32>"), Some("load"), None]
    );
}

#[test]
fn a_range_with_several_sites_is_their_sum() {
    let mut run = Run::new();
    let step = run
        .range("a@step", 0, 100)
        .range("b@step", 100, 110)
        .range("b@step", 110, 130)
        .report()
        .range("step")
        .unwrap();
    assert_eq!((step.count, step.total_ns, step.min_ns, step.median_ns, step.max_ns), (3, 130, 10, 20, 100));
    assert_eq!(step.site.domain.as_deref(), Some("a"));
}
