//! The ranks of a job side by side, and the one that holds the others up.

use nvtx_analysis::Cause;
use nvtx_analysis::fields;
use nvtx_analysis::tables::Rank;
use nvtx_analysis::tables::columns::{Cell, Column, Fields, Records, Topic, View, join, range_fields};

use crate::words::{Straggler, causes};

fn fields(row: &Rank) -> Fields<'_> {
    let figures = fields![
        "rank" => row.rank,
        "host" => row.host.as_deref(),
        "duration_ns" => row.duration_ns,
        "busy_ns" => row.busy_ns,
        "idle_ns" => row.idle_ns,
        "waiting_ns" => row.waiting_ns,
        "own_ns" => row.own_ns,
        "step_ns" => row.step_ns,
        "cause" => row.cause.map(Cause::as_str),
    ];
    join([figures, range_fields(row.range.clone())])
}

pub(crate) fn records(ranks: &[Rank]) -> Records<'_> {
    Records::of(ranks, fields)
}

pub(crate) fn straggler_fields(row: &Straggler) -> Fields<'_> {
    let which = fields![
        "rank" => row.rank,
        "host" => row.host.as_deref(),
        "behind_ns" => row.behind_ns,
        "cause" => row.cause.map(Cause::as_str),
    ];
    join([which, range_fields(row.range.clone()), fields!["work" => row.work.as_deref(), "ns" => row.ns]])
}

pub(crate) fn view<'a>(ranks: impl IntoIterator<Item = &'a Rank>) -> View<'a> {
    View::of("Ranks", Topic::Answer, ranks)
        .column(Column::name("rank"), |row| Cell::Id(row.rank.into()))
        .column(Column::text("host"), |row| Cell::text(row.host.as_deref().unwrap_or("")))
        .column(Column::measure("own time"), |row| Cell::time_if_any(row.own_ns))
        .column(Column::number("waiting"), |row| Cell::time_if_any(row.waiting_ns))
        .column(Column::number("step").optional(), |row| Cell::time_if_any(row.step_ns.unwrap_or(0)))
        .column(Column::number("GPU busy").optional(), |row| Cell::time_if_any(row.busy_ns))
        .column(Column::number("idle").optional(), |row| Cell::time_if_any(row.idle_ns))
        .column(Column::text("top cause").optional(), |row| match row.cause {
            Some(cause) => Cell::Cause(cause, causes::in_range(cause, row.range.as_ref())),
            None => Cell::Blank,
        })
        .build()
}
