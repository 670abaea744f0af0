//! The figures of two runs side by side.

use nvtx_analysis::Cause;
use nvtx_analysis::compare::{Comparison, Subject};
use nvtx_analysis::fields;
use nvtx_analysis::tables::columns::{Cell, Column, Content, Fields, Records, Topic, View};

use crate::words::causes;

fn fields(row: &Comparison) -> Fields<'_> {
    fields![
        "subject" => row.subject.as_str(),
        "name" => row.name.as_deref(),
        "domain" => row.domain.as_deref(),
        "cause" => row.cause.map(Cause::as_str),
        "per_step" => row.per_step,
        "before_ns" => row.before_ns,
        "after_ns" => row.after_ns,
        "spread_ns" => row.spread_ns,
        "verdict" => row.verdict.as_str(),
        "regression" => row.is_regression(),
    ]
}

/// The rows of a diff.
pub fn records(rows: &[Comparison]) -> Records<'_> {
    Records::of(rows, fields)
}

pub(crate) fn view<'a>(title: &'static str, rows: impl IntoIterator<Item = &'a Comparison>) -> View<'a> {
    View::of(title, Topic::Answer, rows)
        .column(Column::name("figure"), |row| Cell::text(subject(row)))
        .column(Column::number("before"), |row| Cell::Time(row.before_ns))
        .column(Column::number("after"), |row| Cell::Time(row.after_ns))
        .column(Column::number("change"), |row| match row.before_ns {
            0 => Cell::Blank,
            before => Cell::text(format!("{:+.1}%", (row.after_ns as f64 / before as f64 - 1.0) * 100.0)),
        })
        .column(Column::number("spread").optional(), |row| Cell::time_if_any(row.spread_ns))
        .column(Column::new("per", Content::Note), |row| {
            Cell::text(match row.subject {
                Subject::Tail | Subject::Latency => "call",
                _ if row.per_step => "step",
                _ => "run",
            })
        })
        .column(Column::text("verdict").self_evident(), |row| {
            Cell::text(if row.is_regression() { "REGRESSION" } else { row.verdict.as_str() })
        })
        .build()
}

fn subject(row: &Comparison) -> String {
    match (row.subject, row.cause) {
        (Subject::Busy | Subject::Idle, _) => format!("GPU {}", row.subject.as_str()),
        (_, Some(cause)) => causes::in_range(cause, row.name.as_ref()),
        (subject, None) => row.name.as_deref().unwrap_or(subject.as_str()).to_owned(),
    }
}
