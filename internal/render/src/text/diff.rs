//! A diff as text, JSON and CSV.

use std::fmt;
use std::io::{self, Write};

use super::page::{Ink, Page, name, number, text};
use super::records::{Fields, Record, fields, rows};
use super::units::{counted, time};
use super::{Layout, csv, json};
use crate::{Comparison, Diff, Subject, Verdict};

impl Diff {
    /// The changes as text, which is empty if there are none.
    pub fn to_text(&self, layout: &Layout) -> String {
        let page = &mut Page::new(layout);
        let (changes, regressions) = (self.changes().count() as u64, self.regressions().count() as u64);
        if changes == 0 {
            return String::new();
        }
        let threshold = (self.fraction() * 1e6).round() / 1e4;
        let (found, ink) = match regressions {
            0 => ("No regression".to_owned(), Ink::Green),
            count => (counted(count, "regression"), Ink::Red),
        };
        page.paragraph(
            "",
            &format!("{found} among {} of more than {threshold}%", counted(changes, "change")),
            ink,
        );
        for (title, subjects) in [
            ("Totals", Subject::Step..=Subject::Idle),
            ("Idle causes", Subject::Cause..=Subject::Cause),
            ("Ranges", Subject::Range..=Subject::Range),
            ("Kernels and copies", Subject::Kernel..=Subject::Kernel),
        ] {
            // The totals are the frame for the rest, so they show even where they stayed the same.
            let shown = |row: &&Comparison| {
                row.subject < Subject::Cause || !matches!(row.verdict, Verdict::Same | Verdict::Noise)
            };
            let rows = self.comparisons().iter().filter(|row| subjects.contains(&row.subject)).filter(shown);
            let (spread, per) = (number("spread").optional(), text("per").ink(Ink::Dim));
            let columns =
                [name(title), number("before"), number("after"), number("change"), spread, per, text("")];
            page.section(columns, rows, cells);
        }
        let noisy = self.comparisons().iter().filter(|row| row.verdict == Verdict::Noise).count();
        if noisy > 0 {
            page.blank();
            page.paragraph(
                "",
                &format!("{} moved by less than the spread.", counted(noisy as u64, "figure")),
                Ink::Dim,
            );
        }
        super::text::warnings(page, self.warnings());
        page.take()
    }

    /// Every comparison as JSON. Its keys are stable.
    pub fn to_json(&self) -> String {
        json::to_string(self.json())
    }

    /// Writes what [`to_json`](Self::to_json) returns.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        json::write(out, self.json())
    }

    /// Writes every comparison as CSV, with a header.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        csv::write_records(out, self.comparisons())
    }

    fn json(&self) -> Fields<'_> {
        fields![
            "schema_version" => json::SCHEMA_VERSION,
            "threshold" => self.fraction(),
            "regressions" => self.regressions().count(),
            "comparisons" => rows(self.comparisons()),
            "warnings" => self.warnings(),
        ]
    }
}

/// Fits 100 columns, or as many as a width such as `{:80}` gives.
impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(&Layout::of(f)))
    }
}

fn cells(row: &Comparison) -> [String; 7] {
    let what = match (row.subject, row.cause, &row.name) {
        (Subject::Busy | Subject::Idle, ..) => format!("GPU {}", row.subject.as_str()),
        (_, Some(cause), Some(range)) => format!("{} in {range}", cause.phrase()),
        (_, Some(cause), None) => cause.phrase().to_owned(),
        (subject, None, name) => name.as_deref().unwrap_or(subject.as_str()).to_owned(),
    };
    let change = match row.before_ns {
        0 => String::new(),
        before => format!("{:+.1}%", (row.after_ns as f64 / before as f64 - 1.0) * 100.0),
    };
    let spread = if row.spread_ns == 0 { String::new() } else { time(row.spread_ns) };
    let per = if row.per_step { "step" } else { "run" };
    let verdict = if row.is_regression() { "REGRESSION" } else { row.verdict.as_str() };
    [what, time(row.before_ns), time(row.after_ns), change, spread, per.to_owned(), verdict.to_owned()]
}

impl Record for Comparison {
    fn fields(&self) -> Fields<'_> {
        fields![
            "subject" => self.subject.as_str(),
            "name" => self.name.as_deref(),
            "domain" => self.domain.as_deref(),
            "cause" => self.cause.map(|cause| cause.as_str()),
            "per_step" => self.per_step,
            "before_ns" => self.before_ns,
            "after_ns" => self.after_ns,
            "spread_ns" => self.spread_ns,
            "verdict" => self.verdict.as_str(),
            "regression" => self.is_regression(),
        ]
    }
}
