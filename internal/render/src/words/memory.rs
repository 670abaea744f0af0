//! What there is to say of device memory.

use nvtx_analysis::findings::Finding;
use nvtx_analysis::tables::MemoryStats;
use nvtx_analysis::{Growth, MemoryCoverage};

use super::names::in_function_at;
use super::units::{bytes, count};

/// A sentence on the GPU that has the most, which is the first of `rows`.
pub(crate) fn level(rows: &[MemoryStats]) -> Option<String> {
    let row = rows.first()?;
    let whose = match (rows.len(), row.rank) {
        (1, _) => "Device memory".to_owned(),
        (_, Some(rank)) => format!("Device memory of rank {rank} on GPU {}", row.device),
        _ => format!("Device memory of process {} on GPU {}", row.pid, row.device),
    };
    Some(match (row.peak_bytes.zip(row.live_bytes), row.coverage) {
        (Some((peak, live)), _) => {
            let reserved = row.peak_reserved_bytes.map(bytes).filter(|reserved| *reserved != bytes(peak));
            let reserved = reserved.map(|reserved| format!("{reserved} with what pools reserve"));
            let managed = row.peak_managed_bytes.filter(|&managed| managed > 0);
            let managed = managed.map(|managed| format!("up to {} managed", bytes(managed)));
            let details = Vec::from_iter(reserved.into_iter().chain(managed)).join(", ");
            let details = super::names::bracketed(Some(details).filter(|details| !details.is_empty()));
            format!("{whose}: peak {}{details}, {} at the end.", bytes(peak), bytes(live))
        }
        (None, MemoryCoverage::LateStart) => format!(
            "{whose}: peak {} above its level at the start, which was not recorded.",
            bytes(row.peak_rise_bytes.unwrap_or(0))
        ),
        _ => format!("{whose}: its level and growth are not known, because some changes were not recorded."),
    })
}

pub(super) fn title(growth: &Growth) -> String {
    format!("Device memory grows by {}", bytes(growth.step_bytes))
}

pub(super) fn evidence(found: &Finding, growth: &Growth) -> String {
    let Growth { device, step_bytes, own_step_bytes, .. } = *growth;
    let pace = if growth.is_in_each_step { "each step" } else { "a step on average" };
    let level = match (growth.has_other_changes, growth.live_bytes.map(bytes)) {
        (false, None) => String::new(),
        (false, Some(live)) => format!(", to {live}"),
        (true, None) => ", apart from other changes".to_owned(),
        (true, Some(live)) => format!(", apart from other changes, and {live} is live"),
    };
    let seen = format!(
        "{} more is live on GPU {device} {pace}, with no sign of stopping: it rose by {} over {} steps{level}.",
        bytes(step_bytes),
        bytes(growth.bytes),
        count(growth.steps)
    );
    let part = if own_step_bytes < step_bytes {
        format!("At least {} of it", bytes(own_step_bytes))
    } else {
        "It".to_owned()
    };
    let place = match (&found.call_site, &found.range) {
        _ if own_step_bytes == 0 => {
            return format!("{seen} Where is not known: no range or line is sure to account for it.");
        }
        (Some(site), _) => in_function_at(site, None),
        (None, Some(range)) => format!(" in {range}"),
        (None, None) => " outside every range".to_owned(),
    };
    let doubt = if growth.is_in_each_step {
        ""
    } else {
        ", but under a caching allocator that is only where it ran out"
    };
    format!("{seen} {part} is allocated{place}{doubt}.")
}

pub(super) fn advice(found: &Finding) -> &'static str {
    if found.call_site.is_some() {
        "If that goes on, the GPU runs out. Free or reuse the buffer, or bound whatever keeps it."
    } else {
        "If that goes on, the GPU runs out. Free or reuse the buffer, or bound whatever keeps it. \
         Record with --call-sites for the line."
    }
}
