//! Reports stay as they were released, figure for figure and word for word.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::cases::{self, Case, Cases};
use crate::support::{UPDATE_VARIABLE, is_updating, promised};
use crate::{compare, tables};

/// What one case produced.
struct Output {
    file: String,
    /// The command line.
    arguments: String,
    text: String,
}

fn outputs(Cases(cases): Cases) -> Vec<Output> {
    let output = |case: Case| Output { text: case.run(), file: case.file, arguments: case.arguments };
    cases.into_iter().map(output).collect()
}

/// Compares each output with its file in the folder `group`. An update rewrites only the files that differ.
fn hold(group: &str, outputs: Vec<Output>) {
    let folder = promised("reports").join(group);
    let changed = Path::new(env!("CARGO_TARGET_TMPDIR")).join("changed-reports").join(group);
    let _ = fs::remove_dir_all(&changed);

    let mut failures = Vec::new();
    for Output { file, arguments, text } in &outputs {
        let Some(difference) = difference(&folder.join(file), text) else { continue };
        let destination = if is_updating() { &folder } else { &changed };
        fs::create_dir_all(destination).unwrap();
        fs::write(destination.join(file), text).unwrap();
        failures.push(format!("{file}, from `cargo nvtx {arguments}`: {difference}"));
    }
    assert!(
        failures.is_empty() || is_updating(),
        "{}\n\nThe {} new outputs are in {}. If they are right, run again with {UPDATE_VARIABLE}=1.",
        failures.join("\n"),
        failures.len(),
        changed.display()
    );

    let expected: BTreeSet<_> = outputs.iter().map(|output| folder.join(&output.file)).collect();
    assert_eq!(expected.len(), outputs.len(), "two cases have one name");
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        assert!(expected.contains(&path), "no case writes {}", path.display());
    }
}

fn difference(path: &Path, current: &str) -> Option<String> {
    let released = match fs::read_to_string(path) {
        Ok(released) => released,
        Err(error) => return Some(error.to_string()),
    };
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => compare::json(&released, current),
        Some("csv") => compare::csv(&released, current),
        _ => compare::text(&released, current),
    }
}

#[test]
fn reports_are_unchanged() {
    hold("report", outputs(cases::reports()));
}

#[test]
fn diffs_are_unchanged() {
    hold("diff", outputs(cases::diffs()));
}

#[test]
fn predictions_are_unchanged() {
    hold("what-if", outputs(cases::predictions()));
}

#[test]
fn kernel_profiles_are_unchanged() {
    let Some(cases) = cases::kernel_profiles() else { return };
    hold("ncu", outputs(cases));
}

#[test]
fn sanitizer_reports_are_unchanged() {
    hold("sanitizer", outputs(cases::sanitizer_logs()));
}

#[test]
fn parquet_rows_are_unchanged() {
    let mut outputs = Vec::new();
    for (name, input) in [("saved-v1", cases::EVERY_ROW), ("gap", cases::GAP)] {
        for table in tables::export(input) {
            let file = format!("{name}-{}.csv", table.path.replace(['/', '='], "-").replace(".parquet", ""));
            outputs.push(Output {
                file,
                arguments: format!("report {input} --format parquet"),
                text: table.rows,
            });
        }
    }
    hold("parquet", outputs);
}
