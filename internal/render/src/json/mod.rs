//! Reports, diffs and predictions as JSON. `docs/reference/json-and-csv.md` describes the keys.

mod writer;

use std::io::{self, Write};

use nvtx_analysis::fields;
use nvtx_analysis::tables::columns::{join, list};

pub use self::writer::in_memory;
use self::writer::write_document;
pub(crate) use self::writer::{inline, write_inline};
use crate::document::{DiffDocument, Document, PredictionDocument};
use crate::layout::Layout;
use crate::tables::{
    causes, comparisons, critical_path, devices, findings, gaps, ranks, slowest_calls, steps,
};

const SCHEMA_VERSION: u32 = 1;

/// Writes a report, with as many gaps as `layout` asks for.
pub fn write_report(out: impl Write, document: &Document, layout: &Layout) -> io::Result<()> {
    let devices = document.analysis().devices_by_name().iter().enumerate().map(|(index, device)| {
        let causes = list(device.causes.iter().map(causes::fields));
        join([
            devices::fields(device),
            fields!["causes" => causes, "gaps" => gaps::nested(document, index, layout)],
        ])
    });
    let answer = fields![
        "schema_version" => SCHEMA_VERSION,
        "duration_ns" => document.extent().ns(),
        "findings" => findings::records(document.findings()),
        "ncu_command" => document.ncu_command(),
        "devices" => list(devices),
        "steps" => document.steps().map(steps::summary),
        "critical_path" => critical_path::records(document.critical_path()),
        "ranks" => ranks::records(document.ranks()),
        "straggler" => document.straggler().map(ranks::straggler_fields),
    ];
    let tables = document
        .analysis()
        .tables_by_name()
        .all()
        .into_iter()
        .map(|table| (table.key(), table.records().into()));
    let last =
        fields!["slowest_calls" => slowest_calls::records(document), "warnings" => document.warnings()];
    write_document(out, join([answer, tables.collect(), last]))
}

/// Writes every comparison of a diff.
pub fn write_diff(out: impl Write, document: &DiffDocument) -> io::Result<()> {
    let fields = fields![
        "schema_version" => SCHEMA_VERSION,
        "threshold" => document.threshold(),
        "regressions" => document.regressions().count(),
        "comparisons" => comparisons::records(document.comparisons()),
        "warnings" => document.warnings(),
    ];
    write_document(out, fields)
}

/// Writes a prediction.
pub fn write_prediction(out: impl Write, document: &PredictionDocument) -> io::Result<()> {
    let figures = document.figures();
    let fields = fields![
        "schema_version" => SCHEMA_VERSION,
        "per_step" => figures.per_step,
        "recorded_ns" => figures.recorded_ns,
        "unprofiled_ns" => figures.unprofiled_ns,
        "unprofiled_basis" => figures.basis.as_str(),
        "predicted_ns" => figures.predicted_ns,
        "critical_path" => critical_path::records(&figures.critical_path),
        "warnings" => document.warnings(),
    ];
    write_document(out, fields)
}
