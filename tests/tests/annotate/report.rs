//! What our own report shows of each feature.

use std::process::Command;

use nvtx_report::Report;
use nvtx_trace::Payload;

use crate::{TaskRange, assert_balanced, program, stdout};

fn profile(mode: &str) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("run.nvtx");
    stdout(Command::new(program()).arg(mode).arg(&saved).env("NVTX_HOOKS", "gc,alloc"));
    Report::load(saved).unwrap()
}

#[test]
fn every_feature_appears() {
    let report = profile("features");
    let range = |name: &str| report.range(name).unwrap_or_else(|| panic!("no {name} in {report}"));
    let mark = |name: &str| report.marks().iter().find(|mark| mark.site.name == name).unwrap();
    let payload = |name: &str| range(name).payloads.as_ref().unwrap().last.clone();

    let step = &range("annotated::features::Model::step").site;
    let source = include_str!("../../programs/annotated/features.rs");
    assert!(source.lines().nth(step.line.unwrap() as usize - 1).unwrap().contains("fn step("));
    assert!(
        step.file.as_ref().unwrap().ends_with("features.rs") && step.domain.as_deref() == Some("annotated")
    );
    assert_eq!(range("annotated::features::Model<f32>::scale<2>").site.domain.as_deref(), Some("solver"));
    assert_eq!(
        [&range("upload").categories, &range("read 32 rows").categories],
        [&["host to device"], &["io"]]
    );
    assert!(
        mark("日本語 🦀␀after").count == 1
            && mark("layer 7").count == 1
            && mark("global").site.domain.is_none()
    );

    let numbers = ["u64", "i64", "f64", "u32", "i32", "f32"]
        .map(|name| mark(name).payloads.as_ref().unwrap().max.unwrap());
    assert_eq!(numbers, [2_f64.powi(40), -(2_f64.powi(40)), 0.25, 7.0, -7.0, 0.5]);
    assert!(
        mark("fields").payloads.as_ref().unwrap().last.contains(r#""dtype":"a name of more than 16 bytes""#)
    );
    let counter =
        |name: &str| report.counters().iter().find(|it| it.site.name == name).map(|it| (it.count, it.max));
    assert_eq!((counter("queued"), counter("loss")), (Some((2, 5.0)), Some((1, 0.125))));

    let threads: Vec<_> = report.threads().iter().filter_map(|thread| thread.name.as_deref()).collect();
    assert!(
        ["main", "a worker with a long name", "renamed"].iter().all(|name| threads.contains(name)),
        "{threads:?}"
    );
    let resources: Vec<_> = report.resources().iter().map(|resource| resource.name.as_str()).collect();
    assert!(["socket", "rank 1", "compute"].iter().all(|name| resources.contains(name)), "{resources:?}");
    assert_eq!((range("handed over").count, range("waiting for arena").count > 0), (1, true));

    let fetch = range("annotated::features::fetch");
    assert!((fetch.count, fetch.polls) == (1, 3) && fetch.lifetime_ns.unwrap() > fetch.total_ns);
    assert_eq!((range("extension").count, range("extension").polls), (1, 2));
    assert!(
        range("span").count == 1 && range("span").polls >= 2 && mark("missed 3 times").categories == ["WARN"]
    );

    let plain = range("plain span");
    assert_eq!((plain.count, plain.polls, plain.lifetime_ns), (3, 0, None));

    assert_eq!(
        (payload("realloc"), range("realloc").site.domain.as_deref()),
        ("8388608".into(), Some("alloc"))
    );
    assert!(counter("live bytes").unwrap().1 >= f64::from(8 << 20));
    assert_eq!(payload("full collection"), mark("the collector freed").payloads.as_ref().unwrap().last);
    assert_eq!(range("drop alloc::vec::Vec<u8>").site.domain.as_deref(), Some("gc"));
}

#[test]
fn values_and_results_are_a_ranges_payload() {
    let report = profile("features");
    let payloads = |name: &str| report.range(name).unwrap().payloads.clone().unwrap();
    let values = report.marks().iter().find(|mark| mark.site.name == "values").unwrap();
    assert_eq!(
        values.payloads.as_ref().unwrap().last,
        r#"{"shape":[2,3],"waited":5000,"some":1,"none":null,"peer":"127.0.0.1","span":"1..2"}"#
    );
    for (name, last, sum) in [
        ("counted", "12", Some(12.0)),
        ("replaced", "2", Some(2.0)),
        ("ended early", r#"{"id":1,"state":"done"}"#, None),
        ("in queue", r#"{"id":2,"batch":[2,3]}"#, None),
        ("parse", r#"{"payload":7,"ok":false}"#, Some(7.0)),
        ("reply", r#"{"id":8,"bytes":64}"#, None),
    ] {
        assert_eq!((&*payloads(name).last, payloads(name).sum), (last, sum), "{name}");
    }
    assert_eq!(report.range("ended late").unwrap().payloads, None);
}

pub(crate) fn assert_tasks(report: &Report) {
    let task = report.range("task").unwrap();
    assert_eq!((task.count, task.polls, task.cut_short), (1_000, 4_000, 0));
    assert!(task.lifetime_ns.unwrap() > task.total_ns);
    let capture = report.capture();
    let convert = |range: nvtx_trace::Range| {
        let label = capture.labels[range.label];
        let Some(Payload::Unsigned(id)) = range.payload else { panic!("{range:?}") };
        let name = capture.strings[label.name].to_owned();
        (capture.strings[label.domain] == *"annotated").then_some(TaskRange {
            name,
            start: range.start,
            end: range.end,
            id,
        })
    };
    assert_balanced(
        capture.threads.iter().map(|thread| thread.ranges.iter().filter_map(convert).collect()).collect(),
    );
}

#[test]
fn a_thousand_tasks_are_counted_as_calls_and_leave_every_stack_balanced() {
    assert_tasks(&profile("tasks"));
}
