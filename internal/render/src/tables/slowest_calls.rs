//! The slowest calls, each with its parts.

use nvtx_analysis::fields;
use nvtx_analysis::tables::columns::{
    Cell, Column, Content, Fields, Records, Topic, View, join, list, range_fields,
};
use nvtx_analysis::tails::{CallPart, SlowCall, Tail};

use crate::document::Document;
use crate::words::tails::what;

fn fields(call: &SlowCall) -> Fields<'_> {
    let figures = fields![
        "payload" => call.payload.as_deref(),
        "pid" => call.pid,
        "rank" => call.rank,
        "start_ns" => call.start_ns,
        "ns" => call.ns,
        "median_ns" => call.median_ns,
        "outlier" => call.outlier,
        "meanwhile_gpu_ns" => call.meanwhile_gpu_ns,
        "parts" => list(call.parts.iter().map(part_fields)),
    ];
    join([range_fields(Some(call.range.clone())), figures])
}

fn part_fields(part: &CallPart) -> Fields<'_> {
    join([
        fields!["kind" => part.kind.as_str()],
        range_fields(part.range.clone()),
        fields!["thread" => part.thread.as_deref(), "ns" => part.ns, "median_ns" => part.median_ns],
    ])
}

pub(crate) fn records(document: &Document) -> Records<'_> {
    Records::new(
        fields(&SlowCall::default()),
        document.tails().iter().flat_map(|tail| &tail.calls).map(fields),
    )
}

/// A row for people: a call, or one of the parts under it.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    tail: &'a Tail,
    pub call: &'a SlowCall,
    pub part: Option<&'a CallPart>,
}

/// The calls, each with the parts that have a fiftieth of its time.
pub(crate) fn lines(document: &Document) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for tail in document.tails() {
        for call in &tail.calls {
            let parts = call.parts.iter().filter(|part| part.ns >= call.ns / 50).map(Some);
            lines.extend([None].into_iter().chain(parts).map(|part| Line { tail, call, part }));
        }
    }
    lines
}

pub(crate) fn view<'a>(lines: &[Line<'a>]) -> View<'a> {
    let of_call = |cell: fn(&'a SlowCall) -> Cell<'a>| {
        move |line: Line<'a>| if line.part.is_none() { cell(line.call) } else { Cell::Blank }
    };
    View::of("Slowest calls", Topic::Answer, lines.iter().copied())
        .column(Column::name("range"), |line| match line.part {
            None => Cell::Site(&line.call.range),
            Some(CallPart { range: Some(range), .. }) => Cell::Site(range),
            Some(part) => Cell::text(what(line.tail, part.kind)),
        })
        .column(Column::text("payload"), of_call(|call| Cell::text(call.payload.as_deref().unwrap_or(""))))
        .column(Column::new("tie to the call", Content::Note), |line| match line.part {
            Some(part) if part.range.is_some() => Cell::text(what(line.tail, part.kind)),
            _ => Cell::Blank,
        })
        .column(Column::text("thread"), |line| {
            Cell::text(line.part.and_then(|part| part.thread.as_deref()).unwrap_or(""))
        })
        .column(
            Column::number("rank"),
            of_call(|call| call.rank.map_or(Cell::Blank, |it| Cell::Id(it.into()))),
        )
        .column(Column::number("began at"), of_call(|call| Cell::Time(call.start_ns)))
        .column(Column::number("other GPU work"), of_call(|call| Cell::Time(call.meanwhile_gpu_ns)))
        .column(Column::number("median call"), |line| {
            Cell::Time(line.part.map_or(line.call.median_ns, |part| part.median_ns))
        })
        .column(Column::measure("this call"), |line| {
            Cell::Time(line.part.map_or(line.call.ns, |part| part.ns))
        })
        .build()
        .tree(lines.iter().map(|line| line.part.is_some().into()))
}
