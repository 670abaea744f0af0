//! The scores as the Markdown tables of `docs/reference/findings.md`.

use super::cases::{Measured, Question, median};
use super::scores::{FIXES, FixScore, STEPS, Score};

/// Each table. Its first line tells it from the others.
pub(super) fn all() -> [String; 4] {
    let is_finding = |row: &FixScore| matches!(row.fix.question, Question::Finding { .. });
    let is_own = |row: &FixScore| row.case.framework.is_none();
    [
        unprofiled_steps(),
        fixes("Finding", |row| is_own(row) && is_finding(row)),
        fixes("What if", |row| is_own(row) && !is_finding(row)),
        fixes("Finding or what if", |row| !is_own(row)),
    ]
}

fn microseconds(ns: f64) -> String {
    format!("{:.*}", usize::from(ns < 1e5), ns / 1e3)
}

fn with_spread(time: Measured) -> String {
    format!("{} ({:.0}%)", microseconds(time.median_ns), 100.0 * time.spread)
}

fn prediction(score: Score) -> String {
    format!("{} | {:+.1}%", microseconds(score.predicted_ns), score.error_percent())
}

fn unprofiled_steps() -> String {
    let mut table = "| Loop | Recorder | Recorded | No profiler | Estimated | Error |\n\
                     | --- | --- | ---: | ---: | ---: | ---: |\n"
        .to_owned();
    for row in STEPS.iter() {
        let (about, recorder) = match row.recorder {
            "ours" => (row.case.about.as_deref().unwrap(), "ours"),
            "whole" => ("", "ours, `--graphs whole`"),
            "format1" => ("", "format 1"),
            "nsys" => ("", "Nsight"),
            "nsys_whole" => ("", "Nsight, whole graphs"),
            other => panic!("`{other}` is no recorder"),
        };
        let recorded = microseconds(row.case.time(row.recorder, "flawed").median_ns);
        let (truth, estimate) = (with_spread(row.score.truth), prediction(row.score));
        table += &format!("| {about} | {recorder} | {recorded} | {truth} | {estimate} |\n");
    }
    table
}

fn fixes(heading: &str, belongs: impl Fn(&FixScore) -> bool) -> String {
    let mut table = format!(
        "| {heading} | Program | Change | Before | Estimated | After | Predicted | Error |\n\
         | --- | --- | --- | ---: | ---: | ---: | ---: | ---: |\n"
    );
    let rows: Vec<_> = FIXES.iter().filter(|row| belongs(row)).collect();
    for row in &rows {
        let framework = row.case.framework.as_ref().map(|name| format!(" ({name})"));
        let cells = [
            format!("`{}`{}", row.question(), if row.is_unreported { ", not reported" } else { "" }),
            format!("`{}`{}", row.case.name, framework.unwrap_or_default()),
            row.fix.change.clone(),
            with_spread(row.case.truth("flawed")),
            row.estimated_before_ns.map(microseconds).unwrap_or_default(),
            with_spread(row.score.truth),
            prediction(row.score),
        ];
        table += &format!("| {} |\n", cells.join(" | "));
    }
    let errors =
        rows.iter().filter(|row| row.changes_the_program()).map(|row| row.score.error_percent().abs());
    let (typical, worst) = (median(errors.clone()), errors.fold(0.0, f64::max));
    table + &format!("| Median and worst of the changes | | | | | | | {typical:.1}%, {worst:.1}% |\n")
}

/// `page` with `table` in place of the one that has the same first line.
pub(super) fn replace(page: &str, table: &str) -> String {
    let header = table.split_inclusive('\n').next().unwrap();
    let start = page.find(header).unwrap_or_else(|| panic!("the page has no table that starts {header}"));
    let rows = page[start..].split_inclusive('\n').take_while(|line| line.starts_with('|'));
    let end = start + rows.map(str::len).sum::<usize>();
    [&page[..start], table, &page[end..]].concat()
}
