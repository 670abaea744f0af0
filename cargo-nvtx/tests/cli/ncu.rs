//! Reads reports that Nsight Compute 2025.3 wrote on an H100, from `tests/programs/gather.cu`.

use std::fs;
use std::process::Command;

use nvtx_kit_tests::{data, tools};

use crate::support::{Folder, Run, assert_warns};

fn report(folder: &Folder, name: &str, options: &str) -> Option<Command> {
    let mut command = folder.nvtx(&format!("report {options}"));
    command.arg(data("ncu").join(name)).env("NVTX_KIT_NCU", tools::program("ncu")?);
    Some(command)
}

#[test]
fn the_planted_line_comes_first() {
    let folder = Folder::new();
    let Some(mut command) = report(&folder, "gather.ncu-rep", "--format json") else { return };
    let profile = command.ends(0).json();
    let (gather, fill) = (&profile["kernels"][0], &profile["kernels"][1]);
    assert!(gather["name"].as_str().unwrap().contains("gather<float, 8>"));
    assert_eq!(gather["grid"].to_string(), "[16384,1,1]");
    let line = &gather["lines"][0];
    assert_eq!(line["text"], "sum += data[scattered];  // the slow line");
    assert_eq!((line["line"].as_u64(), line["samples"].as_u64()), (Some(16), Some(85081)));
    assert_eq!(line["stall"]["reason"], "long_scoreboard");
    assert_eq!(line["uncoalesced_percent"], 87.5);
    assert_eq!(profile["warnings"].to_string(), "[]");

    for kernel in [gather, fill] {
        let lines = kernel["lines"].as_array().unwrap().iter();
        assert_eq!(kernel["samples"], lines.map(|line| line["samples"].as_u64().unwrap()).sum::<u64>());
    }
    // ncu's CSV does not escape these quotes.
    let declaration = r#"extern "C" __global__ void fill(float* data, unsigned n) {"#;
    assert_eq!(
        (fill["lines"][3]["text"].as_str(), fill["lines"][3]["samples"].as_u64()),
        (Some(declaration), Some(217))
    );
}

/// From a Rust program on cudarc and NVRTC, with `--range 'app::step<f32, [u8; 4]>'`, on an H200.
#[test]
fn a_function_that_is_not_inlined_is_counted_once() {
    let folder = Folder::new();
    let Some(mut command) = report(&folder, "not-inlined.ncu-rep", "--format json") else { return };
    let kernel = command.ends(0).json()["kernels"][0].take();
    let lines = kernel["lines"].as_array().unwrap();
    assert_eq!(lines[0]["text"], "return data[at * 7919u & 0x3fffff] * 2;");
    assert_eq!(lines.iter().map(|line| line["samples"].as_u64().unwrap()).sum::<u64>(), 5540);
    assert_eq!(kernel["samples"], 5540);
}

#[test]
fn the_figures_are_those_that_ncu_prints() {
    let folder = Folder::new();
    let Some(mut command) = report(&folder, "gather.ncu-rep", "--format json") else { return };
    let gather = command.ends(0).json()["kernels"][0].take();
    let mut ncu = folder.command(tools::program("ncu").unwrap());
    let details =
        ncu.args(["--print-units=base", "-k", "gather", "-i"]).arg(data("ncu/gather.ncu-rep")).ends(0).out;
    for (key, label) in [
        ("duration_ns", "Duration "),
        ("compute_percent", "Compute (SM) Throughput "),
        ("memory_percent", "Memory Throughput "),
        ("occupancy_percent", "Achieved Occupancy "),
        ("theoretical_occupancy_percent", "Theoretical Occupancy "),
        ("registers", "Registers Per Thread "),
    ] {
        let row = details.lines().find(|row| row.trim_start().starts_with(label)).unwrap();
        let theirs: f64 = row.split_whitespace().last().unwrap().replace(',', "").parse().unwrap();
        assert!((gather[key].as_f64().unwrap() - theirs).abs() < 0.01, "{key}: {row}");
    }
}

#[test]
fn text_and_html_show_the_line_and_the_caveat() {
    let folder = Folder::new();
    let Some(mut command) = report(&folder, "gather.ncu-rep", "") else { return };
    let text = command.env("COLUMNS", "60").ends(0).out;
    assert!(text.contains("gather.cu:16\n          sum += data[scattered];"), "{text}");
    assert!(text.contains("comparable") && text.lines().all(|line| line.chars().count() <= 60), "{text}");

    report(&folder, "gather.ncu-rep", "-o page.html").unwrap().ends(0);
    let page = folder.read("page.html");
    assert!(page.contains("<code>if (i &#60; n) data[i] = i;</code>") && page.contains("not comparable"));
}

#[test]
fn without_line_information_it_gives_instructions_and_the_cure() {
    let folder = Folder::new();
    let Some(mut command) = report(&folder, "bare.ncu-rep", "--format json") else { return };
    let profile = command.ends(0).json();
    assert!(profile["kernels"][0]["instructions"][0]["text"].as_str().unwrap().starts_with("FADD"));
    for cure in ["-lineinfo", "NVRTC", "rustc"] {
        assert_warns(&profile, cure);
    }
}

#[test]
fn a_truncated_report_and_a_missing_tool_are_named() {
    let folder = Folder::new();
    folder.write("cut", &fs::read(data("ncu/gather.ncu-rep")).unwrap()[..5000]);
    folder.nvtx("report cut").env("NVTX_KIT_NCU", "nowhere").ends(1).says("`ncu`");
    folder.nvtx("report cut --format parquet -o tables").ends(2).says("text, json, csv, html");
    let Some(ncu) = tools::program("ncu") else { return };
    folder.nvtx("report cut").env("NVTX_KIT_NCU", ncu).ends(1).says("truncated");
}

#[test]
fn ncu_accepts_our_options_and_a_failure_spares_the_earlier_report() {
    let Some(ncu) = tools::program("ncu") else { return };
    let folder = Folder::new();
    folder.write("true.ncu-rep", "earlier");
    let mut command =
        folder.nvtx("ncu --exec --kernel a::b<c> --set basic --clock-control none --replay-mode kernel");
    let ran = command.args(["--range", r"a@b@c<[d, e]>/\", "--", "true"]).env("NVTX_KIT_NCU", &ncu).ends(1);
    assert!(ran.err.contains("no CUDA driver") || ran.err.contains("no kernel"), "{}", ran.err);
    let mut by_range = folder.nvtx("ncu --exec --range a --replay-mode app-range -- true");
    let ran = by_range.env("NVTX_KIT_NCU", &ncu).ran();
    assert!(!(ran.out + &ran.err).contains("not supported"));
    assert_eq!(
        (folder.names(), folder.read("true.ncu-rep")),
        (vec!["true.ncu-rep".into()], "earlier".into())
    );
}
