//! Programs on NVIDIA's own NVTX bindings, recorded by us and by Nsight Systems.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use nvtx_kit_tests::{root, tools};
use serde_json::Value;

use crate::support::{Folder, Run, count};

/// How often each range ran, by `domain:name`.
type Counts = BTreeMap<String, u64>;

fn ours(report: &Value) -> Counts {
    let entry = |range: &Value| {
        let name = format!("{}:{}", range["domain"].as_str().unwrap_or(""), range["name"].as_str().unwrap());
        (name, range["count"].as_u64().unwrap())
    };
    report["ranges"].as_array().unwrap().iter().map(entry).collect()
}

fn theirs(folder: &Folder, nsys: &Path, program: &[OsString]) -> Counts {
    let options = ["profile", "--trace=nvtx", "--sample=none", "--cpuctxsw=none", "--output=theirs"];
    folder.command(nsys).args(options).args(program).ends(0);
    let stats = folder
        .command(nsys)
        .args(["stats", "-q", "--report=nvtx_sum", "--format=json", "theirs.nsys-rep"])
        .ends(0);
    let entry = |row: &Value| (row["Range"].as_str().unwrap().to_owned(), row["Instances"].as_u64().unwrap());
    stats.json().as_array().unwrap().iter().map(entry).collect()
}

fn assert_same_ranges(folder: &Folder, program: &[OsString], distinct: usize) {
    folder.nvtx("exec -o ours.json --").args(program).ends(0);
    let ours = ours(&folder.json("ours.json"));
    assert_eq!(ours.len(), distinct, "{ours:?}");
    if let Some(nsys) = tools::program("nsys") {
        assert_eq!(ours, theirs(folder, &nsys, program));
    }
}

#[test]
fn a_c_program_has_the_ranges_that_nsys_stats_counts() {
    let folder = Folder::plain();
    let Some(program) = folder.compile("ranges") else { return };
    assert_same_ranges(&folder, &[program], 6);
}

#[test]
fn a_python_program_has_the_ranges_that_nsys_stats_counts() {
    let Some(python) = tools::installed("venv/bin/python") else { return };
    assert_same_ranges(&Folder::plain(), &[python.into(), root().join("tests/programs/ranges.py").into()], 6);
}

#[test]
fn the_nsys_command_keeps_the_timeline_explains_it_and_leaves_the_streams_alone() {
    let folder = Folder::new();
    let (Some(program), Some(nsys)) = (folder.compile("ranges"), tools::program("nsys")) else { return };
    let ran = folder.nvtx("nsys -o run.json --exec --").arg(program).env("NVTX_KIT_NSYS", nsys).ends(0);
    assert_eq!(ran.says("complaint").out, "output\n");
    assert_eq!(count(&folder.json("run.json"), "wide"), 200);
    assert_eq!(folder.names(), ["ranges", "ranges.nsys-rep", "run.json"]);
}

#[test]
fn a_missing_tool_is_named_by_its_executable() {
    for (command, variable, name) in [
        ("nsys", "NVTX_KIT_NSYS", "`nsys`"),
        ("ncu", "NVTX_KIT_NCU", "`ncu`"),
        ("sanitize", "NVTX_KIT_SANITIZER", "`compute-sanitizer`"),
    ] {
        Folder::new().nvtx(command).env(variable, "absent").ends(1).says(name);
    }
}
