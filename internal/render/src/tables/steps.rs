//! The turns of the program's loop. People are shown a summary, and in HTML a bar for each.

use nvtx_analysis::fields;
use nvtx_analysis::tables::columns::{Fields, Records, join, list, range_fields};
use nvtx_analysis::{Basis, Step, Steps};

fn fields(row: &Step) -> Fields<'_> {
    fields![
        "start_ns" => row.start_ns,
        "ns" => row.ns,
        "busy_ns" => row.busy_ns,
        "idle_ns" => row.idle_ns,
        "outlier" => row.outlier,
    ]
}

/// In CSV, these are the last columns.
fn busy_parts(row: &Step) -> Fields<'_> {
    fields!["compute_ns" => row.compute_ns, "collective_ns" => row.collective_ns, "copy_ns" => row.copy_ns]
}

fn indexed((index, row): (usize, &Step)) -> Fields<'_> {
    join([fields!["index" => index], fields(row)])
}

/// The figures of all the steps, and those steps that are unlike the rest.
pub(crate) fn summary(steps: &Steps) -> Fields<'_> {
    let figures = fields![
        "count" => steps.all.len(),
        "median_ns" => steps.median_ns,
        "spread_ns" => steps.spread_ns,
        "busy_ns" => steps.busy_ns,
        "compute_ns" => steps.compute_ns,
        "collective_ns" => steps.collective_ns,
        "copy_ns" => steps.copy_ns,
        "idle_ns" => steps.idle_ns,
        "unprofiled_ns" => steps.unprofiled_ns,
        "unprofiled_basis" => steps.unprofiled_basis.map(Basis::as_str),
        "warm_up" => list(steps.all[..steps.warm_up].iter().map(fields)),
        "outliers" => list(steps.all.iter().enumerate().filter(|(_, step)| step.outlier).map(indexed)),
    ];
    join([range_fields(steps.range.clone()), figures])
}

/// Every step.
pub(super) fn records(steps: Option<&Steps>) -> Records<'_> {
    fn flat(index: usize, row: &Step, warm_up: usize) -> Fields<'_> {
        join([indexed((index, row)), fields!["warm_up" => index < warm_up], busy_parts(row)])
    }
    let (all, warm_up) = steps.map_or((&[][..], 0), |steps| (&steps.all, steps.warm_up));
    Records::new(
        flat(0, &Step::default(), 0),
        all.iter().enumerate().map(move |(index, row)| flat(index, row, warm_up)),
    )
}
