//! `--call-sites`, with the stand-in for the driver and CUPTI, on a program whose stacks are hard to unwind.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use nvtx_kit_tests::call_sites::{build_odd_stacks, check_lines, check_odd_stacks};
use nvtx_kit_tests::root;
use nvtx_report::Report;

use crate::stand_in::with_driver;
use crate::support::{Folder, Run, assert_warns};

fn source() -> PathBuf {
    root().join("tests/programs/odd_stacks.c")
}

/// A folder that has the stand-in, and `odd_stacks.c` with its plugins.
fn machine() -> Option<Folder> {
    let folder = with_driver()?;
    symlink("libcuda.so.1", folder.path("libcupti.so.13")).unwrap();
    build_odd_stacks(&source(), &folder.path("")).unwrap();
    Some(folder)
}

/// Records the program, and then a shell command, into `run.nvtx`.
fn exec(folder: &Folder, options: &str, afterwards: &str) -> Command {
    let mut exec = folder.nvtx(&format!("exec --no-calibration --save run.nvtx {options} -- sh -c"));
    exec.arg(format!("./odd_stacks ./first_plugin.so ./second_plugin.so && {afterwards}"));
    exec.env("LD_LIBRARY_PATH", folder.path("")).env("STAND_IN", "1");
    exec
}

#[test]
fn every_call_has_its_line_whatever_is_on_the_stack() {
    let Some(folder) = machine() else { return };
    exec(&folder, "--call-sites", "true").ends(0).says("Call sites").says("odd_stacks.c:");
    // The capture needs none of the program's files.
    fs::remove_file(folder.path("odd_stacks")).unwrap();
    let report = Report::load(folder.path("run.nvtx")).unwrap();
    let sites = report.call_sites();
    let rows = sites.iter().map(|row| (row.frame.file.as_deref(), row.frame.line, row.count));
    check_lines(&source(), rows).unwrap();
    check_odd_stacks(report.capture()).unwrap();
    let [warning] = report.warnings() else { panic!("{:?}", report.warnings()) };
    assert!(warning.starts_with("For 2 CUDA calls, the stack could not be followed"), "{warning}");

    let all = |figure: fn(&nvtx_report::CallSite) -> u64| sites.iter().map(figure).sum::<u64>();
    assert_eq!(all(|row| row.count), report.api_calls().iter().map(|row| row.count).sum::<u64>());
    assert_eq!(all(|row| row.gpu_ns), report.copies()[0].total_ns);
    assert_eq!(all(|row| row.idle_ns), report.devices()[0].idle_ns);
    let csv = folder.nvtx("report run.nvtx --table call_sites").ends(0).out;
    assert!(csv.starts_with("function,file,line,api,count,host_ns,gpu_ns,idle_ns"), "{csv}");
    assert_eq!(csv.lines().count(), 1 + sites.len());
    assert!(report.to_html().contains("in_fiber"));
}

#[test]
fn a_file_that_changed_or_has_no_lines_is_warned_of_and_lends_no_wrong_names() {
    let Some(folder) = machine() else { return };
    folder.command("strip").args(["-g", "odd_stacks"]).ends(0);
    exec(&folder, "--call-sites", "cp second_plugin.so first_plugin.so").ends(0);
    let report = folder.report("run.nvtx");
    assert_warns(&report, "first_plugin.so was changed or removed");
    assert_warns(&report, "has no line in the program's own source");
    let count = |function: &str| {
        let rows = report["call_sites"].as_array().unwrap().iter();
        rows.filter(|row| row["function"] == function).map(|row| row["count"].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(["descend", "relay", "through_plugin"].map(count), [20_000, 1, 1]);
}

#[test]
fn sites_are_recorded_only_when_asked_for_and_with_api_calls() {
    let Some(folder) = machine() else { return };
    assert!(!exec(&folder, "", "true").ends(0).err.contains("Call sites"));
    let report = Report::load(folder.path("run.nvtx")).unwrap();
    assert!(report.call_sites().is_empty() && !report.api_calls().is_empty());
    exec(&folder, "--call-sites --no-api-calls", "true").ends(2).says("cannot be used with");
}
