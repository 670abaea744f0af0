//! The table of allocations: device memory by the range and the line that allocated it.

use std::cmp::Reverse;

use super::columns::{
    About, Cell, Column, Columns, Fields, LOCATION, ReportTotals, Topic, View, call_site_fields, join,
    range_fields,
};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::{Frame, Site, add_fields};
use crate::fields;

/// The device memory that one range allocated from one line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationStats {
    /// The innermost range, not counting PyTorch's operators inside another.
    pub range: Option<Site>,
    /// The line, if call sites were recorded.
    pub call_site: Option<Frame>,
    /// How many blocks.
    pub count: u64,
    /// Their summed size.
    pub bytes: u64,
    /// The most of it that was live at once, in one process on one GPU. None if frees may have been missed.
    pub peak_bytes: Option<u64>,
    /// What the program had not freed of it by the end. None if frees may have been missed.
    pub kept_bytes: Option<u64>,
}

impl Totals for AllocationStats {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let mut rows = input.memory.allocations.clone();
        Self::merge(&mut rows);
        rows
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(
            rows,
            |a, b| (&a.range, &a.call_site).cmp(&(&b.range, &b.call_site)),
            |sum, row| {
                add_fields!(sum, row: count, bytes);
                sum.peak_bytes = sum.peak_bytes.zip(row.peak_bytes).map(|(a, b)| a.max(b));
                sum.kept_bytes = sum.kept_bytes.zip(row.kept_bytes).map(|(a, b)| a.saturating_add(b));
            },
        );
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_by_key(|row| Reverse((row.peak_bytes, row.bytes)));
    }
}

impl Columns for AllocationStats {
    const KEY: &str = "allocations";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "count" => self.count,
            "bytes" => self.bytes,
            "peak_bytes" => self.peak_bytes,
            "kept_bytes" => self.kept_bytes,
        ];
        join([range_fields(self.range.clone()), call_site_fields(self.call_site.as_ref()), figures])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Allocations", Topic::Cuda, rows)
            .column(Column::name("range"), |row| {
                row.range.as_ref().map_or(Cell::text("(no range)"), Cell::Site)
            })
            .column(Column::name("function"), |row| {
                row.call_site.as_ref().map_or(Cell::Blank, Cell::Function)
            })
            .column(LOCATION, |row| {
                let of_range = || row.range.as_ref()?.location();
                Cell::location(row.call_site.as_ref().map_or_else(of_range, Frame::location))
            })
            .column(Column::number("blocks").optional(), |row| Cell::Count(row.count))
            .column(Column::number("size"), |row| Cell::Bytes(row.bytes))
            .column(Column::number("peak"), |row| Cell::bytes(row.peak_bytes))
            .column(Column::number("not freed"), |row| {
                Cell::bytes(row.kept_bytes.filter(|&bytes| bytes > 0))
            });
        vec![view.build().rows_about(|row| rows[row].range.clone().map(About::Range))]
    }
}
