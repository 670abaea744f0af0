//! The tables of an ordinary step. Each figure is a mean over the steps.

use nvtx_analysis::index::without_return_type;
use nvtx_analysis::per_step::OrdinarySteps;
use nvtx_analysis::tables::columns::{Cell, Column, Content, LOCATION, Topic, View};

use crate::words::units::{count, number};

/// Those of ranges, kernels and copies.
pub(crate) fn views(steps: &OrdinarySteps) -> [View<'_>; 3] {
    let mean = |total: u64| total / steps.count;
    let how_many = |total: u64| match total as f64 / steps.count as f64 {
        0.0 => Cell::Blank,
        mean @ 9.95.. => Cell::text(count(mean.round() as u64)),
        mean => Cell::text(number((mean * 100.0).round().max(1.0) / 100.0)),
    };
    let ranges = View::of("Ranges, a step", Topic::Ranges, &steps.ranges)
        .column(Column::name("range"), |row| Cell::Site(&row.site))
        .column(Column::number("calls"), move |row| how_many(row.count))
        .column(Column::measure("host"), move |row| Cell::Time(mean(row.ns)))
        .column(Column::number("GPU"), move |row| Cell::time_if_any(mean(row.gpu_ns)))
        .column(LOCATION.optional(), |row| Cell::location(row.site.location()));
    let kernels = View::of("Kernels, a step", Topic::Cuda, &steps.kernels)
        .column(Column::new("kernel", Content::Signature).subject(), |row| {
            Cell::text(without_return_type(&row.name))
        })
        .column(Column::number("calls"), move |row| how_many(row.count))
        .column(Column::measure("GPU"), move |row| Cell::Time(mean(row.ns)))
        .column(Column::number("each").optional(), |row| Cell::Time(row.ns / row.count));
    let copies = View::of("Copies, a step", Topic::Cuda, &steps.copies)
        .column(Column::name("direction"), |row| Cell::text(row.name.replace('_', " ")))
        .column(Column::number("calls"), move |row| how_many(row.count))
        .column(Column::measure("GPU"), move |row| Cell::Time(mean(row.ns)))
        .column(Column::number("size"), move |row| Cell::Bytes(mean(row.bytes)))
        .column(Column::number("rate").optional(), |row| Cell::Rate(row.bytes as f64 / row.ns.max(1) as f64))
        .column(Column::number("pageable").optional(), move |row| how_many(row.pageable));
    [ranges.build(), kernels.build(), copies.build()]
}
