//! `cargo nvtx ncu` and `sanitize`, with the real tools, on programs whose answers are known.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::ensure;
use crate::Outcome;
use crate::bundle::{Bundle, need, run};

/// Range names that hold every character that ncu's filters give a meaning.
const WANTED: [&str; 8] = [
    "app::step<f32, [u8; 4]>",
    "<app::M<f32, 4> as app::Tr>::go",
    "a@b",
    "a/b",
    r"end\",
    "*+",
    "regex:a",
    " µs (a|b).$",
];

/// Names that a careless filter for one of those would match too.
const DECOYS: [&str; 5] = ["app::step<f32, [u8; 44]>", "a", "a.b", "xa@b", "a/bc"];

fn with_lines(bundle: &Bundle, name: &str) -> Outcome<PathBuf> {
    let (source, program) = (bundle.path(&format!("tests/programs/{name}.cu")), bundle.scratch(name));
    run(Command::new(need("nvcc")?)
        .args(["-arch=native", "-lineinfo", "-g", "-o"])
        .arg(&program)
        .arg(source))?;
    Ok(program)
}

/// `cargo nvtx ncu`, printing JSON. The caller adds filters and the program.
fn ncu(bundle: &Bundle) -> Outcome<Command> {
    need("ncu")?;
    let mut command =
        bundle.command("cargo-nvtx", &["ncu", "--exec", "--clock-control=none", "--format=json", "-o-"]);
    command.arg("--save").arg(bundle.scratch("kernels.ncu-rep"));
    Ok(command)
}

pub(super) fn slow_line(bundle: &Bundle) -> Outcome<String> {
    let program = with_lines(bundle, "gather")?;
    for filter in [["--range", WANTED[0]], ["--range", "step"], ["--kernel", "gather"]] {
        let profile: Value = serde_json::from_str(&run(ncu(bundle)?.args(filter).arg(&program))?)?;
        let (kernels, first) = (&profile["kernels"], &profile["kernels"][0]["lines"][0]["text"]);
        ensure!(kernels[1].is_null() && first.to_string().contains("the slow line"), "{filter:?}: {profile}");
    }
    Ok("each filter selects one kernel, whose planted line comes first".to_owned())
}

pub(super) fn range_names(bundle: &Bundle) -> Outcome<String> {
    let (program, names) = (bundle.cuda_program("range_names")?, bundle.scratch("names"));
    fs::write(&names, [&WANTED[..], &DECOYS].concat().join("\n"))?;
    let mut command = ncu(bundle)?;
    command.args(WANTED.map(|name| format!("--range={name}")));
    // One quick section, since only the selection matters.
    command.args(["--launch-count=all", "--tool-arg=--section=LaunchStats"]);
    run(command.arg(program).stdin(File::open(names)?))?;

    let listing = run(Command::new(need("ncu")?).arg("--import").arg(bundle.scratch("kernels.ncu-rep")))?;
    let grids =
        listing.lines().filter_map(|line| Some(line.split_once("probe() ")?.1.split_once('x')?.0.to_owned()));
    let expected = (1..=WANTED.len()).flat_map(|line| (1..=5).map(move |way| format!("({line}, {way}, 1)")));
    let (grids, expected) = (grids.collect::<BTreeSet<_>>(), expected.collect::<BTreeSet<_>>());
    ensure!(grids == expected, "these differ: {:?}", grids.symmetric_difference(&expected));
    Ok(format!(
        "{} awkward names select their own kernels, pushed or started, in three domains",
        WANTED.len()
    ))
}

pub(super) fn faults(bundle: &Bundle) -> Outcome<String> {
    need("compute-sanitizer")?;
    let program = with_lines(bundle, "faults")?;
    for (tool, case, line) in [
        ("memcheck", "bounds", "out[index] = 1;"),
        ("racecheck", "race", "tile[threadIdx.x] = threadIdx.x;"),
        ("initcheck", "uninit", "out[threadIdx.x] += 1;"),
        ("synccheck", "sync", "__syncwarp("),
    ] {
        let sanitize = || {
            let mut command =
                bundle.command("cargo-nvtx", &["sanitize", "--exec", "--format=json", "-o-", "--tool", tool]);
            command.arg(&program).arg(case);
            command
        };
        let flawed = sanitize().output()?;
        let fault = serde_json::from_slice::<Value>(&flawed.stdout)?["faults"][0].take();
        let placed = fault["device"].to_string().contains(line)
            && fault["host"][0]["text"].to_string().contains("<<<");
        ensure!(flawed.status.code() == Some(1) && placed, "{tool}: {fault}");
        run(sanitize().arg("fixed"))?;
    }
    Ok("each tool's fault is placed at its line and its launch, and each cure passes".to_owned())
}
