//! Lists the devices of several inputs, and makes one finding of those that are alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::add_fields;
use crate::findings::{self, Finding, Inputs};
use crate::idle::Gap;
use crate::idle_stacks::IdleStack;
use crate::summary::Summary;
use crate::tables::{Device, Tables};

/// All of an analysis that depends on when its GPUs were idle.
#[derive(Debug)]
pub(super) struct GpuFigures {
    pub tables: Tables,
    pub tables_by_name: Option<Tables>,
    pub devices: Vec<Device>,
    pub devices_by_name: Option<Vec<Device>>,
    pub longest_gaps: Vec<Vec<Gap>>,
    pub work_by_device: Vec<Tables>,
    pub findings: Vec<Finding>,
    pub idle_stacks: Vec<IdleStack>,
}

/// Fills in a summary's devices, gaps and findings, and returns the devices with causes for each name.
/// Each input comes with its rank, unless it is several that share a GPU.
pub(super) fn list(
    inputs: impl Iterator<Item = (Option<u32>, GpuFigures)>,
    summary: &mut Summary,
) -> Vec<Device> {
    let (mut devices_by_name, mut alike) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (rank, mut gpu) in inputs {
        let first_device = summary.devices.len();
        let with_rank = |device: Device| Device { rank: device.rank.or(rank), ..device };
        devices_by_name
            .extend(gpu.devices_by_name.unwrap_or_else(|| gpu.devices.clone()).into_iter().map(with_rank));
        summary.devices.extend(gpu.devices.into_iter().map(with_rank));
        gpu.longest_gaps.iter_mut().flatten().for_each(|gap| gap.device_index += first_device);
        summary.longest_gaps.extend(gpu.longest_gaps);
        summary.work_by_device.extend(gpu.work_by_device);
        for mut found in gpu.findings {
            found.device_index += first_device;
            alike
                .entry((
                    found.evidence.pattern(),
                    found.range.clone(),
                    found.function().map(str::to_owned),
                    found.frequency.recurs(),
                ))
                .or_default()
                .push((rank, found));
        }
    }
    for mut findings in alike.into_values() {
        // Inputs run side by side, so the saving, like the evidence, is that of the largest.
        findings.sort_by_key(|(_, found)| Reverse((found.weight_ns(), found.growth_bytes())));
        let (worst_rank, mut sum) = findings[0].clone();
        // That of a busy GPU sets its time against one GPU's.
        let others = findings[1..].iter().filter(|(_, found)| found.waits.count > 0);
        others.for_each(|(_, found)| add_fields!(sum, found: ns, count));
        sum.inputs = Some(Inputs { count: findings.len(), worst_rank });
        summary.findings.push(sum);
    }
    findings::rank(&mut summary.findings);
    devices_by_name
}
