//! Checks that each lesson's flaw is still found, and that its fix still cures it.

use std::fs;
use std::process::Command;

use nvtx_report::{Cause, FindingKind, Report, WhatIf};

use super::{ensure, idle};
use crate::Outcome;
use crate::bundle::{Bundle, Skipped, need, numbers, run};

/// What a lesson printed, and its two reports.
struct Lesson {
    printed: String,
    flawed: Report,
    fixed: Report,
}

fn lesson(bundle: &Bundle, name: &str, command: &mut Command) -> Outcome<Lesson> {
    let folder = bundle.output(name);
    fs::create_dir_all(&folder)?;
    let printed = run(command.arg("--save").arg(&folder))?;
    fs::write(folder.join("output.txt"), &printed)?;
    Ok(Lesson {
        printed,
        flawed: Report::load(folder.join("flawed.nvtx"))?,
        fixed: Report::load(folder.join("fixed.nvtx"))?,
    })
}

/// The number of the first line of a source that holds `text`.
fn line_of(bundle: &Bundle, source: &str, text: &str) -> Outcome<u32> {
    let index = fs::read_to_string(bundle.path(source))?.lines().position(|line| line.contains(text));
    Ok(index.ok_or(format!("{source} has no `{text}`"))? as u32 + 1)
}

fn check_gap(bundle: &Bundle, name: &str, command: &mut Command) -> Outcome<String> {
    let Lesson { printed, flawed, fixed } = lesson(bundle, name, command)?;
    let timed = printed.lines().find(|line| line.contains("itself timed")).map(numbers).unwrap_or_default();
    let (timed, blamed) =
        (*timed.first().ok_or("no time was printed")?, idle(&flawed, Some(Cause::Host), "lookup") as f64);
    ensure!((blamed / timed - 1.0).abs() < 0.05, "the lookup took {timed} ns and was blamed for {blamed}");
    let site =
        flawed.findings().first().and_then(|finding| finding.range.as_ref()).ok_or("there is no finding")?;
    let line = line_of(bundle, "examples/examples/gap.rs", "fn lookup")?;
    let at_lookup = site.line.is_some_and(|found| found.abs_diff(line) <= 1);
    ensure!(at_lookup && site.file.as_ref().is_some_and(|file| file.ends_with("gap.rs")), "{site:?}");
    let (before, after) = (flawed.devices()[0].idle_ns, fixed.devices()[0].idle_ns);
    ensure!(after * 2 < before && flawed.warnings().is_empty(), "{printed}");
    Ok(format!(
        "the lookup timed itself at {timed} ns and was blamed for {blamed}; idle fell from {before} to {after} ns"
    ))
}

pub(super) fn gap(bundle: &Bundle) -> Outcome<String> {
    check_gap(bundle, "gap", &mut bundle.command("gap", &[]))
}

/// `profile` steps aside, and brackets its closure, so Nsight Systems records just the flawed run.
pub(super) fn gap_under_nsys(bundle: &Bundle) -> Outcome<String> {
    let (mut nsys, timeline) = (Command::new(need("nsys")?), bundle.output("gap.nsys-rep"));
    nsys.args(["profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-f", "true"]);
    nsys.args(["-c", "cudaProfilerApi", "--capture-range-end=stop", "-o"]).arg(bundle.output("gap"));
    let printed = run(nsys.arg(bundle.path("gap")))?;
    ensure!(printed.contains("Nsight Systems is attached") && printed.contains("bracket"), "{printed}");
    if !timeline.exists() {
        return Err(Skipped(
            "`profile` stepped aside, but this nsys cannot turn its .qdstrm into a report".to_owned(),
        )
        .into());
    }
    let json = run(bundle.command("cargo-nvtx", &["report", "--format", "json"]).arg(&timeline))?;
    let theirs: serde_json::Value = serde_json::from_str(&json)?;
    let ours: serde_json::Value =
        serde_json::from_str(&lesson(bundle, "gap", &mut bundle.command("gap", &[]))?.flawed.to_json())?;
    let counts = |report: &serde_json::Value| {
        let rows = ["ranges", "kernels", "copies"]
            .into_iter()
            .flat_map(|table| report[table].as_array().cloned().unwrap_or_default());
        let mut rows: Vec<_> = rows
            .map(|row| format!("{} {} {} {}", row["name"], row["kind"], row["count"], row["gpu_ns"] == 0))
            .collect();
        rows.sort();
        rows
    };
    ensure!(counts(&ours) == counts(&theirs), "{:?} against {:?}", counts(&ours), counts(&theirs));
    Ok("Nsight Systems has the same ranges, kernels and copies".to_owned())
}

pub(super) fn gap_sampled(bundle: &Bundle) -> Outcome<String> {
    let (_, report) =
        bundle.record("gap-sampled", &["--sample"], &[bundle.path("gap_unannotated").as_ref()])?;
    let line = line_of(bundle, "examples/examples/gap_unannotated.rs", ".find(")?;
    let in_lookup = |stack: &&nvtx_report::HostStack| {
        stack.frames.iter().any(|frame| frame.function.ends_with("lookup") && frame.line == Some(line))
    };
    let all: u64 = report.host_stacks().iter().map(|stack| stack.samples).sum();
    let named: u64 = report.host_stacks().iter().filter(in_lookup).map(|stack| stack.samples).sum();
    ensure!(all > 100 && named * 10 >= all * 8, "{report}");
    Ok(format!("{named} of the gaps' {all} samples are in `lookup`, at line {line}"))
}

/// Checks that a lesson's flawed run has a finding, about `range` if given, and its fixed run has not.
fn cured(bundle: &Bundle, name: &str, kind: FindingKind, range: &str) -> Outcome<String> {
    let Lesson { printed, flawed, fixed } = lesson(bundle, name, &mut bundle.command(name, &[]))?;
    let found = |report: &Report| {
        let named = |finding: &&nvtx_report::Finding| {
            finding.range.as_ref().is_some_and(|site| site.name.ends_with(range))
        };
        report
            .findings()
            .iter()
            .filter(named)
            .find(|finding| finding.kind == kind)
            .map(|finding| finding.saving_ns)
    };
    let (Some(promised), None) = (found(&flawed), found(&fixed)) else {
        return Err(format!("no cure of {kind:?}:\n{printed}").into());
    };
    let span =
        |report: &Report| report.devices().iter().map(|device| device.busy_ns + device.idle_ns).sum::<u64>();
    ensure!(span(&fixed) < span(&flawed), "{printed}");
    let saved = span(&flawed) - span(&fixed);
    Ok(format!("{}: {promised} ns promised with no profiler, {saved} ns saved under it", kind.as_str()))
}

pub(super) fn pageable(bundle: &Bundle) -> Outcome<String> {
    cured(bundle, "pageable", FindingKind::PageableCopies, "upload")
}

pub(super) fn tiny_kernels(bundle: &Bundle) -> Outcome<String> {
    cured(bundle, "tiny_kernels", FindingKind::TinyKernels, "forward")
}

pub(super) fn gc_stall(bundle: &Bundle) -> Outcome<String> {
    cured(bundle, "gc_stall", FindingKind::GcPause, "collection")
}

pub(super) fn async_tasks(bundle: &Bundle) -> Outcome<String> {
    cured(bundle, "async_tasks", FindingKind::HostWork, "write_logs")
}

/// Holds what `what-if` predicts against the program, really changed and with no profiler.
pub(super) fn critical_path(bundle: &Bundle) -> Outcome<String> {
    let (_, report) = bundle.record("critical_path", &[], &[bundle.path("critical_path").as_ref()])?;
    let largest = report.kernels().first().map(|kernel| &*kernel.name);
    let is_on_path = |name| report.critical_path().iter().any(|part| part.name == name);
    ensure!(largest == Some("statistics") && !is_on_path("statistics") && is_on_path("encode"), "{report}");

    let mut seen = Vec::new();
    for (kernel, is_worth_it) in [("statistics", false), ("encode", true)] {
        let prediction = report.what_if(&WhatIf::new().scale(kernel, 0.5))?;
        let printed = run(&mut bundle.command("critical_path", &["--halve", kernel]))?;
        let measured = *numbers(&printed).first().ok_or("no time was printed")?;
        let predicted = prediction.predicted_ns() as f64;
        ensure!((predicted / measured - 1.0).abs() < 0.05, "a step took {measured} ns:\n{prediction}");
        ensure!((measured < prediction.unprofiled_ns() as f64 * 0.9) == is_worth_it, "{printed}{prediction}");
        seen.push(format!("with {kernel} halved, {predicted} ns were predicted and {measured} measured"));
    }
    Ok(seen.join("; "))
}

/// Runs a tool of `cargo nvtx` on a lesson, flawed and fixed. Returns each exit code, and what was printed.
fn inspect(bundle: &Bundle, name: &str, tool: &[&str]) -> Outcome<[(Option<i32>, String); 2]> {
    let inspect = |variant: &str| -> Outcome<_> {
        let text = bundle.output(&format!("{name}{variant}.txt"));
        let mut command = bundle.command("cargo-nvtx", tool);
        command
            .arg("--save")
            .arg(bundle.scratch(&format!("{name}.{}", if tool[0] == "ncu" { "ncu-rep" } else { "xml" })));
        let output = command
            .arg("-o")
            .arg(&text)
            .args(["--exec", "--"])
            .arg(bundle.path(name))
            .arg(variant)
            .output()?;
        let printed =
            fs::read_to_string(text).map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())?;
        Ok((output.status.code(), printed))
    };
    Ok([inspect("--flawed")?, inspect("--fixed")?])
}

pub(super) fn uncoalesced(bundle: &Bundle) -> Outcome<String> {
    need("ncu")?;
    let [(code, flawed), (_, fixed)] =
        inspect(bundle, "uncoalesced", &["ncu", "--range", "sum_rows", "--clock-control", "none"])?;
    let first_line = flawed.lines().find(|line| line.contains("row_sums.cu:")).unwrap_or_default();
    let line = line_of(bundle, "examples/kernels/row_sums.cu", "matrix[row * size")?;
    ensure!(
        code == Some(0) && first_line.contains(&format!("row_sums.cu:{line}")) && !flawed.contains("spin"),
        "{flawed}"
    );
    ensure!(fixed.contains("row_sums_fixed"), "{fixed}");
    Ok(format!("the hottest line is row_sums.cu:{line}"))
}

pub(super) fn race(bundle: &Bundle) -> Outcome<String> {
    need("compute-sanitizer")?;
    let [(code, flawed), (fixed_code, fixed)] =
        inspect(bundle, "race", &["sanitize", "--tool", "racecheck"])?;
    let line = line_of(bundle, "examples/kernels/reverse.cu", "staged[threadIdx.x] =")?;
    let places = [format!("reverse.cu:{line}"), format!("{} |   numbers[", line + 1), "race.rs:".to_owned()];
    ensure!(code == Some(1) && places.iter().all(|place| flawed.contains(place)), "{flawed}");
    ensure!(fixed_code == Some(0), "{fixed}");
    Ok("both lines of the race and the Rust launch are named, and the fixed kernel passes".to_owned())
}

pub(super) fn criterion(bundle: &Bundle) -> Outcome<String> {
    let home = bundle.scratch("criterion");
    let options =
        ["--bench", "--warm-up-time", "0.2", "--measurement-time", "1", "--sample-size", "10", "--noplot"];
    fs::write(
        bundle.output("criterion.txt"),
        run(bundle.command("criterion", &options).env("CRITERION_HOME", &home))?,
    )?;
    let estimates: serde_json::Value =
        serde_json::from_slice(&fs::read(home.join("spin/1ms/new/estimates.json"))?)?;
    let ns = estimates["median"]["point_estimate"].as_f64().ok_or("criterion left no estimate")?;
    ensure!((ns / 1e6 - 1.0).abs() < 0.03, "a 1 ms kernel measured {ns} ns");
    Ok(format!("a 1 ms kernel measured {ns:.0} ns"))
}
