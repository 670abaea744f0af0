//! `cargo nvtx what-if`, on a recording of the first lesson.

use std::fs;

use nvtx_kit_tests::root;
use serde_json::Value;

use crate::support::{Folder, Run, assert_warns};

/// A folder with `gap.nvtx`, in which `lookup` keeps the GPU waiting for some 550 µs of each 635 µs step.
fn with_recording() -> Folder {
    let folder = Folder::new();
    fs::copy(root().join("examples/data/gap.nvtx"), folder.path("gap.nvtx")).unwrap();
    folder
}

fn predict(folder: &Folder, options: &str) -> Value {
    folder.nvtx(&format!("what-if gap.nvtx --format json {options}")).ends(0).json()
}

fn ns(object: &Value, key: &str) -> u64 {
    object[key].as_u64().unwrap_or_else(|| panic!("{key} is not a time in {object}"))
}

#[test]
fn with_no_change_it_gives_the_reports_step_and_critical_path() {
    let folder = with_recording();
    let (report, prediction) = (folder.report("gap.nvtx"), predict(&folder, ""));
    assert_eq!(prediction["per_step"], true);
    assert_eq!(prediction["recorded_ns"], report["steps"]["median_ns"]);
    assert_eq!(prediction["unprofiled_ns"], report["steps"]["unprofiled_ns"]);
    assert_eq!(prediction["unprofiled_basis"], report["steps"]["unprofiled_basis"]);
    assert_eq!(prediction["predicted_ns"], prediction["unprofiled_ns"]);
    assert_eq!(prediction["critical_path"], report["critical_path"]);
}

#[test]
fn scaling_a_range_on_the_critical_path_moves_the_step_in_proportion() {
    let folder = with_recording();
    let lookup_ns = ns(&folder.report("gap.nvtx")["critical_path"][0], "ns") as f64;
    assert!((500e3..600e3).contains(&lookup_ns), "{lookup_ns}");
    for factor in [0.0, 0.5, 2.0] {
        let prediction = predict(&folder, &format!("--scale lookup={factor}"));
        let moved = ns(&prediction, "predicted_ns") as f64 - ns(&prediction, "unprofiled_ns") as f64;
        assert!((moved / (lookup_ns * (factor - 1.0)) - 1.0).abs() < 0.05, "{factor}: {prediction}");
        let path = prediction["critical_path"].as_array().unwrap();
        assert_eq!(path.iter().map(|part| ns(part, "ns")).sum::<u64>(), ns(&prediction, "predicted_ns"));
    }
}

#[test]
fn changes_apply_together() {
    let folder = with_recording();
    let steps = ["--scale lookup=0", "--scale lookup=0 --scale trig=100", "--scale trig=100"]
        .map(|options| ns(&predict(&folder, options), "predicted_ns"));
    assert!(steps.is_sorted_by(|a, b| a < b), "{steps:?}");
    let options = "--scale lookup=0 --graph launch --pin --no-sync upload";
    let text = folder.nvtx(&format!("what-if gap.nvtx {options}")).env("COLUMNS", "300").ends(0).out;
    let conditions = "That is if `lookup` took no time, and `launch` launched its work as one graph, and \
                      `upload` did not wait for the GPU, and every copy used pinned memory.";
    assert!(text.starts_with("A step would take ") && text.contains(conditions), "{text}");
}

#[test]
fn a_change_that_alters_nothing_is_a_warning_in_every_format() {
    let folder = with_recording();
    let warning = "Not waiting in `lookup` changes nothing";
    assert_warns(&predict(&folder, "--no-sync lookup"), warning);
    let run = |options| folder.nvtx(&format!("what-if gap.nvtx --no-sync lookup {options}")).ends(0);
    let text = run("").out;
    assert!(text.starts_with("A step would still take ") && text.contains(warning), "{text}");
    let csv = run("--table critical_path").says(warning).out;
    assert!(csv.starts_with("kind,name,range,domain,file,line,ns\nhost,,gap::Tunings::lookup,"), "{csv}");
    run("-o page.html");
    assert!(folder.read("page.html").contains("Not waiting in <code>lookup</code> changes nothing"));
}

#[test]
fn it_narrows_and_limits_rows() {
    let folder = with_recording();
    let narrowed = folder.report("gap.nvtx --since 23ms");
    assert_ne!(narrowed["steps"]["median_ns"], folder.report("gap.nvtx")["steps"]["median_ns"]);
    assert_eq!(predict(&folder, "--since 23ms")["recorded_ns"], narrowed["steps"]["median_ns"]);
    let text = folder.nvtx("what-if gap.nvtx --rows 1").ends(0).out;
    let rows: Vec<_> = text.lines().filter(|line| line.contains('%')).collect();
    assert!(matches!(rows[..], [top, rest] if top.contains("lookup") && rest.ends_with("others")), "{text}");
}

#[test]
fn a_name_that_matches_nothing_is_an_error_that_lists_near_ones() {
    let folder = with_recording();
    let fails = |options| folder.nvtx(&format!("what-if gap.nvtx {options}")).ends(1);
    fails("--scale trgi=0.5").says("no kernel, sampled function or range called `trgi`").says("`trig`");
    fails("--scale a=b=0.5").says("called `a=b`");
    fails("--graph lanch").says("no range called `lanch`").says("`launch`");
    fails("--no-sync uplod").says("no range called `uplod`").says("`upload`");
    fails("--graph trig").says("no range called `trig`");
}

#[test]
fn bad_factors_and_options_that_mean_nothing_are_refused_before_the_input_is_read() {
    let folder = Folder::new();
    for (options, reason) in [
        ("--scale k", "expected a name and a factor"),
        ("--scale =2", "expected a name and a factor"),
        ("--scale k=-1", "finite number of 0 or more"),
        ("--scale k=NaN", "finite number of 0 or more"),
        ("--scale k=inf", "finite number of 0 or more"),
        ("--scale k=half", "finite number of 0 or more"),
        ("--events", "no events or gaps"),
        ("--gaps 3", "no events or gaps"),
        ("--table kernels", "only table is critical_path"),
        ("--table critical_path --format json", "--table is for --format csv"),
        ("-o out.pftrace", "no perfetto form"),
        ("second.nvtx", "replays one input"),
    ] {
        folder.nvtx(&format!("what-if missing.nvtx {options}")).ends(2).says(reason);
    }
}

#[test]
fn what_cannot_be_replayed_is_an_error_that_says_why() {
    let folder = with_recording();
    folder.nvtx("what-if gap.nvtx --range lookup").ends(1).says("narrow it less");
    folder.nvtx("what-if gap.nvtx --scale trig=1e300").ends(1).says("by 1.000e300; that is too large");
    folder.nvtx("exec --save empty.nvtx -- true").ends(0);
    folder.nvtx("what-if empty.nvtx --pin").ends(1).says("no GPU work to replay");
}
