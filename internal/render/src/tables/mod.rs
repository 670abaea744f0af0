//! The tables that the analysis cannot declare, because their cells are sentences or their rows are
//! nested. Each file has one table's keys for programs and its columns for people.

pub(crate) mod causes;
pub mod comparisons;
pub mod critical_path;
pub(crate) mod devices;
pub(crate) mod findings;
pub(crate) mod gaps;
pub(crate) mod per_step;
pub(crate) mod ranks;
pub(crate) mod slowest_calls;
pub(crate) mod steps;
pub(crate) mod warnings;

use nvtx_analysis::tables::columns::Records;

use crate::document::Document;
use crate::layout::Layout;

/// The rows of the table with this name, whichever crate declares it.
pub fn records<'a>(document: &'a Document, name: &str, layout: &Layout) -> Option<Records<'a>> {
    Some(match name {
        "causes" => causes::records(document.analysis().devices_by_name()),
        "critical_path" => critical_path::records(document.critical_path()),
        "devices" => devices::records(document.devices()),
        "findings" => findings::records(document.findings()),
        "gaps" => gaps::records(document, layout),
        "ranks" => ranks::records(document.ranks()),
        "slowest_calls" => slowest_calls::records(document),
        "steps" => steps::records(document.steps()),
        "warnings" => warnings::records(document.warnings()),
        _ => document
            .analysis()
            .tables_by_name()
            .all()
            .into_iter()
            .find(|table| table.key() == name)?
            .records(),
    })
}
