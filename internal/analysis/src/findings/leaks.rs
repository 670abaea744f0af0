//! The findings about device memory that grows with the steps. They save no time.

use std::cmp::Reverse;

use super::finding::{Evidence, Finding, Waits};
use crate::base::Cause;
use crate::memory::Leak;
use crate::recurrence::Frequency;

/// One for each range, with the figures of the GPU on which it grows most.
pub(super) fn findings(leaks: &[Leak]) -> impl Iterator<Item = Finding> {
    let mut leaks = leaks.to_vec();
    leaks.sort_by_cached_key(|leak| (leak.range.clone(), Reverse(leak.growth.step_bytes)));
    leaks.dedup_by(|leak, largest| leak.range == largest.range);
    leaks.into_iter().map(|Leak { growth, range, call_site, device_index, start_ns }| Finding {
        evidence: Evidence::MemoryGrowth { growth },
        cause: Cause::Unknown,
        call: None,
        call_site,
        range,
        pooled_ranges: 0,
        inner_ranges: 0,
        ns: 0,
        count: growth.steps,
        saving_ns: 0,
        step_saving_ns: Some(0),
        frequency: Frequency::EveryStep,
        waits: Waits::default(),
        device_index,
        gap_start_ns: start_ns,
        typical_gap: None,
        inputs: None,
        in_debug_build: false,
    })
}
