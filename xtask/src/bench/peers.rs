//! Our annotations beside NVIDIA's C headers and NVIDIA's crate. They are built in `xtask/peers/`, with libclang.

use std::path::PathBuf;
use std::process::Command;

use nvtx_kit_tests::root;
use serde_json::Value;

use super::Target::{AtMost, TimesLess};
use super::{Row, nsys_profile};
use crate::Outcome;
use crate::bundle::{Bundle, need, run};

fn build(name: &str) -> Outcome<PathBuf> {
    let (mut cargo, peers) = (Command::new(need("cargo")?), root().join("xtask/peers"));
    run(cargo.args(["build", "--release", "--target-dir", "target", "--bin", name]).current_dir(&peers))?;
    Ok(peers.join("target/release").join(name))
}

fn json(command: &mut Command) -> Outcome<Value> {
    let printed = run(command)?;
    Ok(serde_json::from_str(printed.lines().find(|line| line.starts_with('{')).ok_or("it printed no JSON")?)?)
}

fn row(
    what: &str,
    figures: &Value,
    unit: &'static str,
    (peer, key): (&'static str, &str),
    target: super::Target,
) -> Outcome<Row> {
    let figure =
        |key: &str| figures[format!("{key}_{unit}")].as_f64().ok_or(format!("no {key} in {figures}"));
    Ok(Row::new(what, unit, figure("ours")?, (peer, figure(key)?), target))
}

pub(super) fn annotations(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let program = build("range_cost")?;
    let (bare, traced) =
        (json(&mut Command::new(&program))?, json(nsys_profile(bundle, "nvtx", "peers")?.arg(&program))?);
    [
        row("range, no tool", &bare["range"], "ns", ("C headers", "c"), AtMost(1.0)),
        row("range, no tool", &bare["range"], "ns", ("NVIDIA's crate", "nvidia"), TimesLess(1.0)),
        row(
            "range under Nsight Systems",
            &traced["range"],
            "ns",
            ("C with a registered string", "c"),
            AtMost(1.05),
        ),
        row(
            "allocation through the hook, no tool",
            &bare["allocation"],
            "ns",
            ("bare allocator", "bare"),
            AtMost(1.02),
        ),
        row("`tracing` span, no tool", &bare["span"], "ns", ("bare `Registry`", "bare"), AtMost(1.15)),
    ]
    .into_iter()
    .collect()
}

pub(super) fn clean_build(_: &Bundle) -> Outcome<Vec<Row>> {
    let times = json(&mut Command::new(build("clean_build")?))?;
    Ok(vec![row("clean build of a hello-world", &times, "s", ("NVIDIA's crate", "nvidia"), TimesLess(4.0))?])
}
