//! The findings about a GPU that is busy, and wasted all the same.

use nvtx_trace::Id;

use super::finding::{Evidence, Finding, Pattern, Waits};
use crate::base::Cause;
use crate::graph::{Estimate, Subject, Waste, WasteKind};
use crate::recurrence::Frequency;
use crate::tables::Device;

/// Each of these rests on a condition that no recording can check, so it must promise this part of a step.
const WORTH_TRYING: f64 = 0.1;
/// Moving data is listed whatever a fix would save, if it has this part of a step to itself.
const DOMINANT: f64 = 0.5;

pub(super) fn findings(subject: Subject, estimate: &Estimate, devices: &[Device]) -> Vec<Finding> {
    let worthwhile = |waste: Waste| {
        let saving = estimate.saving(&waste.fix);
        let share = waste.ns as f64 / (estimate.recorded_ns as f64 * estimate.step_count as f64);
        let dominates = match waste.kind {
            WasteKind::ExposedCopies { .. } | WasteKind::ExposedCollectives => share >= DOMINANT,
            // The host's faults take about as long again.
            WasteKind::PageFaults { .. } => share >= DOMINANT / 2.0,
            _ => false,
        };
        let pays =
            saving.step_ns > 0 && saving.step_ns as f64 >= estimate.unprofiled_ns as f64 * WORTH_TRYING;
        let busy_ns = devices.get(waste.device.index())?.busy_ns;
        (pays || dominates).then(|| Finding {
            evidence: evidence(waste.kind, waste.name, busy_ns),
            cause: Cause::Unknown,
            call: None,
            call_site: None,
            range: waste.range,
            pooled_ranges: 0,
            inner_ranges: 0,
            ns: waste.ns.min(busy_ns),
            count: waste.count,
            saving_ns: saving.step_ns.saturating_mul(estimate.step_count),
            step_saving_ns: subject.steps.map(|_| saving.step_ns),
            frequency: match waste.count {
                _ if subject.steps.is_some() => Frequency::EveryStep,
                0 | 1 => Frequency::Once,
                count => Frequency::Times(count),
            },
            waits: Waits::default(),
            device_index: waste.device.index(),
            gap_start_ns: waste.start_ns,
            typical_gap: None,
            inputs: None,
            in_debug_build: false,
        })
    };
    let mut findings: Vec<_> = estimate.waste(subject.events).into_iter().filter_map(worthwhile).collect();
    // Kernels in a chain are narrow because of it. Side by side, they would fill more of the GPU.
    if findings.iter().any(|found| found.evidence.pattern() == Pattern::SerialStreams) {
        findings.retain(|found| found.evidence.pattern() != Pattern::NarrowKernels);
    }
    findings
}

fn evidence(kind: WasteKind, kernel: String, busy_ns: u64) -> Evidence {
    match kind {
        WasteKind::SerialStreams { streams, waits } => Evidence::SerialStreams { streams, waits },
        WasteKind::NarrowKernel { blocks, multiprocessors, median_ns } => {
            Evidence::NarrowKernels { kernel, blocks, multiprocessors, median_ns }
        }
        WasteKind::ExposedCopies { bytes } => Evidence::ExposedCopies { bytes, busy_ns },
        WasteKind::ExposedCollectives => Evidence::ExposedCollectives { kernel, busy_ns },
        WasteKind::PageFaults { faults, bytes } => Evidence::PageFaults { kernel, faults, bytes },
    }
}
