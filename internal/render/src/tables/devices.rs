//! The GPUs. People are shown each as a headline.

use nvtx_analysis::fields;
use nvtx_analysis::tables::Device;
use nvtx_analysis::tables::columns::{Fields, Records};

/// Without its causes and its gaps.
pub(crate) fn fields(row: &Device) -> Fields<'_> {
    fields![
        "id" => row.id,
        "uuid" => row.uuid.as_deref(),
        "host" => row.host.as_deref(),
        "name" => row.name.as_deref(),
        "rank" => row.rank,
        "busy_ns" => row.busy_ns,
        "idle_ns" => row.idle_ns,
        "gap_count" => row.gap_count,
        "compute_ns" => row.compute_ns,
        "collective_ns" => row.collective_ns,
        "copy_ns" => row.copy_ns,
    ]
}

pub(super) fn records(devices: &[Device]) -> Records<'_> {
    Records::of(devices, fields)
}
