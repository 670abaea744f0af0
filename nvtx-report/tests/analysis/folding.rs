//! Names that a program formats by the thousand are one row for people, and a row each for programs.

use nvtx_report::{Filter, Report};
use nvtx_trace::{Label, Range};

use crate::build::Run;

/// Requests of 1,000 ns, each with a name of its own, in which the GPU waits for 600 ns of host code.
fn requests(count: u64, name: impl Fn(u64) -> String) -> Report {
    let mut run = Run::new();
    for index in 0..count {
        run.range(&name(index), index * 1000, index * 1000 + 1000).launch(index * 1000 + 600, 390);
    }
    run.report()
}

fn range_names(report: &Report) -> Vec<&str> {
    report.findings().iter().filter_map(|found| Some(&*found.range.as_ref()?.name)).collect()
}

#[test]
fn more_than_a_thousand_names_that_differ_in_numbers_are_one_row_for_people() {
    let report = requests(1001, |index| format!("shard 7 request {index} at {:#x}", index * 10));
    let folded = "shard 7 request {id} at {id}";
    assert_eq!(range_names(&report), [folded]);
    assert_eq!((report.findings()[0].ns, report.findings()[0].recurring), (1000 * 600, true));
    assert!(report.to_string().contains(folded) && report.to_html().contains(folded), "{report}");
    assert_eq!(report.range(folded).unwrap().count, 1001);

    let unfolded = requests(1000, |index| format!("request {index}"));
    assert!(!unfolded.to_string().contains("{id}"), "{unfolded}");
}

#[test]
fn programs_still_get_a_row_for_each_name() {
    let report = requests(1500, |index| format!("request {index}"));
    assert_eq!((report.ranges().len(), report.tree().len()), (1500, 1500));
    let causes = &report.devices()[0].causes;
    assert_eq!(causes.iter().filter(|cause| cause.range.as_ref().unwrap().name == "request 77").count(), 2);
    assert_eq!(causes.iter().map(|cause| cause.ns).sum::<u64>(), report.devices()[0].idle_ns);
    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["ranges"].as_array().unwrap().len(), 1500);

    let one = report.range("request 77").unwrap();
    assert_eq!((one.count, one.idle_ns, one.gpu_ns), (1, 610, 390));
    assert_eq!(report.gaps().nth(76).unwrap().parts[0].range.as_ref().unwrap().name, "request 77");
    for (name, busy_ns) in [("request 77", 390), ("request {id}", 1500 * 390)] {
        assert_eq!(report.narrow(&Filter::new().range(name)).unwrap().devices()[0].busy_ns, busy_ns);
    }
}

#[test]
fn the_names_of_one_source_line_fold_whatever_they_differ_in() {
    let word = |index: u64| {
        String::from_iter([index / 676, index / 26 % 26, index % 26].map(|at| (b'a' + at as u8) as char))
    };
    let mut run = Run::new();
    for index in 0..2000 {
        let [name, file] = [&format!("read {}.bin", word(index)), "src/io.rs"].map(|text| run.text(text));
        let label = run.capture.intern_label(Label { name, file, line: 9, ..Label::default() });
        run.thread().ranges.push(Range { start: index * 10, end: index * 10 + 5, label, ..Range::default() });
    }
    assert_eq!(run.report().range("read {id}.bin").unwrap().count, 2000);

    // With no line, nothing says that these belong together.
    let unrelated = requests(2000, word);
    assert!(!unrelated.to_string().contains("{id}"), "{unrelated}");
}

#[test]
fn kernels_and_marks_fold_too() {
    let mut run = Run::new();
    for index in 0..1200 {
        let at = index * 100;
        run.mark(&format!("tick {index}"), at).call("cuLaunchKernel", at, at + 10);
        run.kernel(&format!("triton_fused_{index}"), at + 10, at + 100);
    }
    let (report, text) = (run.report(), run.report().to_string());
    assert!(text.contains("triton_fused_{id}") && text.contains("tick {id}"), "{text}");
    assert_eq!((report.kernels().len(), report.marks().len()), (1200, 1200));
}

#[test]
fn thousands_of_numbered_steps_are_still_the_step() {
    let report = requests(3000, |index| format!("ProfilerStep#{index}"));
    let steps = report.steps().unwrap();
    assert_eq!((steps.all.len(), &*steps.range.as_ref().unwrap().name), (3000, "ProfilerStep"));
    assert_eq!(range_names(&report), ["ProfilerStep"]);
}

#[test]
fn what_pytorch_appends_to_an_operator_is_no_part_of_its_name() {
    let name = |index| format!("aten::addmm, seq = {index}, op_id = {}, sizes = [[2, 3]]", index + 40);
    let report = requests(20, name);
    let rows: Vec<_> = report.ranges().iter().map(|row| (&*row.site.name, row.count)).collect();
    assert_eq!((rows, range_names(&report)), (vec![("aten::addmm", 20)], vec!["aten::addmm"]));

    assert!(report.listing().to_string().contains("seq = 7, op_id = 47"));
    assert_eq!(report.range(&name(7)).unwrap().count, 1);
    for (name, busy_ns) in [(&*name(7), 390), ("aten::addmm", 20 * 390)] {
        assert_eq!(report.narrow(&Filter::new().range(name)).unwrap().devices()[0].busy_ns, busy_ns);
    }
    assert_eq!(requests(1, |_| "sort, seq = by name".into()).ranges()[0].site.name, "sort, seq = by name");
}
