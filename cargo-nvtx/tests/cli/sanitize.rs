//! Reads logs that Compute Sanitizer 2025.3 wrote on an H100, most from `tests/programs/faults.cu`.

use std::fs;

use nvtx_kit_tests::{data, root, tools};
use serde_json::Value;

use crate::support::{Folder, Run, assert_warns};

fn log(name: &str) -> String {
    fs::read_to_string(data(&format!("sanitizer/{name}.log"))).unwrap()
}

/// A folder with a log and the source that it names.
fn with_log(log: &str) -> Folder {
    let folder = Folder::new();
    folder.write("log", log);
    fs::copy(root().join("tests/programs/faults.cu"), folder.path("faults.cu")).unwrap();
    folder
}

fn findings(name: &str) -> Value {
    with_log(&log(name)).nvtx("report log --format json").ends(1).json()
}

/// Each fault's count, its lines in the kernel, and its lines on the host.
fn outline(findings: &Value) -> Vec<(u64, Vec<u64>, Vec<u64>)> {
    let lines =
        |sites: &Value| sites.as_array().unwrap().iter().filter_map(|site| site["line"].as_u64()).collect();
    let fault =
        |fault: &Value| (fault["count"].as_u64().unwrap(), lines(&fault["device"]), lines(&fault["host"]));
    findings["faults"].as_array().unwrap().iter().map(fault).collect()
}

#[test]
fn a_race_is_one_diagnostic_with_both_lines_and_its_launch() {
    let ran = with_log(&log("race")).nvtx("report log").ends(1).says("1 fault");
    let expected = "\
error: race in shared memory
  --> faults.cu:7, in reverse(int *, bool)
   |
 7 |   tile[threadIdx.x] = threadIdx.x;
   |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ write by thread (31,0,0)
...
 9 |   out[threadIdx.x] = tile[63 - threadIdx.x];
   |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ read by thread (32,0,0)
   |
  ::: faults.cu:37, in main
";
    assert!(ran.out.starts_with(expected), "{}", ran.out);
    assert_warns(&findings("race"), "the first 6 of 1026");
}

#[test]
fn each_tools_faults_are_folded_and_placed_in_the_users_code() {
    for (name, expected) in [
        ("race-analysis", vec![(2, vec![7, 9], vec![])]),
        // The calls that fail after the bad write are its consequence; another process's bad call is not.
        ("bounds-then-api", vec![(4, vec![13], vec![38]), (1, vec![], vec![45])]),
        ("uninit", vec![(4, vec![22], vec![41]), (8, vec![], vec![42])]),
        ("sync", vec![(17, vec![27], vec![44])]),
        ("leak", vec![(1, vec![], vec![36])]),
    ] {
        let findings = findings(name);
        assert_eq!((outline(&findings), findings["warnings"].to_string()), (expected, "[]".into()), "{name}");
    }
}

/// The first record and the summary of a Rust program on cudarc, on an H200.
#[test]
fn a_rust_launch_is_named_and_the_standard_library_is_left_out() {
    let launch = findings("rust-bounds")["faults"][0]["host"][0].take();
    assert_eq!((launch["function"].as_str(), launch["line"].as_u64()), (Some("app::launch"), Some(6)));
    assert_eq!(launch["callers"].as_array().unwrap().last().unwrap()["function"], "app::main");
}

#[test]
fn without_line_information_it_gives_offsets_and_the_cure() {
    let findings = findings("race-bare");
    assert_eq!(findings["faults"][0]["device"][1]["function"], "reverse(int *, bool)+0x100");
    assert_warns(&findings, "-lineinfo");
    assert_warns(&self::findings("bounds-bare"), "for its host code");
}

#[test]
fn a_fixed_kernel_passes() {
    for name in ["race-fixed", "bounds-fixed"] {
        assert_eq!(with_log(&log(name)).nvtx("report log").ends(0).says("no fault").out, "");
    }
}

#[test]
fn a_check_that_did_not_finish_never_passes() {
    assert_eq!(
        with_log(&log("no-cuda")).nvtx("report log --format json").ends(1).says("first CUDA call").out,
        ""
    );
    with_log(&(log("bounds-fixed") + &log("no-cuda"))).nvtx("report log").ends(0);
    with_log(&(log("bounds-fixed") + &log("race-fixed")[..28])).nvtx("report log").ends(1);
    for name in ["race", "bounds-then-api", "race-fixed"] {
        let log = log(name);
        for length in (28..log.rfind("SUMMARY").unwrap()).step_by(211) {
            with_log(&log[..length]).nvtx("report log").ends(1).says("never reached its summary");
        }
    }
}

#[test]
fn the_real_sanitizer_takes_our_options_and_fails_a_program_without_cuda() {
    let Some(sanitizer) = tools::program("compute-sanitizer") else { return };
    let folder = Folder::new();
    for options in ["--leak-check", "--tool racecheck --tool-arg=--print-limit=5"] {
        let mut command = folder.nvtx(&format!("sanitize {options} --save log --exec -- true"));
        command
            .env("NVTX_KIT_SANITIZER", &sanitizer)
            .ends(1)
            .says("`compute-sanitizer` never reached its summary");
        assert!(folder.read("log").contains("before first instrumented API call"));
    }
}
