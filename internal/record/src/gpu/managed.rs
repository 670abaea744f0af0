//! Has CUPTI report managed memory's faults and migrations, but only once the program allocates some,
//! since setting that up takes time and can be refused.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::cupti::{Cupti, ManagedCounter, Subscriber};
use super::layout::*;
use super::{calls, errors};

// These are not behind a lock, because a callback that waited for one could hold one of CUPTI's.
/// The program has allocated managed memory during this recording.
static ALLOCATED: AtomicBool = AtomicBool::new(false);
static CONFIGURED: AtomicBool = AtomicBool::new(false);
static WANTED: AtomicBool = AtomicBool::new(false);

const COUNTERS: [u32; 5] = [
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
];

/// Whether a call allocates managed memory.
pub(super) fn allocates(name: &[u8]) -> bool {
    matches!(calls::stem(name), b"MemAllocManaged" | b"MallocManaged")
}

/// Starts afresh, and asks for the callbacks that lead to [`allocating`].
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber) {
    for flag in [&ALLOCATED, &CONFIGURED, &WANTED] {
        flag.store(false, SeqCst);
    }
    for (domain, id) in calls::find(cupti, allocates) {
        cupti.enable_callback(subscriber, domain, id);
    }
}

/// Starts or stops recording. A start takes effect once the program has allocated.
pub(super) fn record(cupti: &Cupti, on: bool) {
    WANTED.store(on, SeqCst);
    if CONFIGURED.load(SeqCst) && !errors::is_fatal() {
        cupti.set_kind(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, on).unwrap_or_else(refused);
    }
}

/// The program is in a call that allocates managed memory.
pub(super) fn allocating(cupti: &Cupti) {
    if ALLOCATED.swap(true, SeqCst) {
        return;
    }
    let scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
    let mut counters = COUNTERS.map(|kind| ManagedCounter { scope, kind, device: 0, enable: 1 });
    if let Err(why) = cupti.count_managed(&mut counters) {
        return refused(why);
    }
    CONFIGURED.store(true, SeqCst);
    if WANTED.load(SeqCst) {
        cupti.set_kind(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, true).unwrap_or_else(refused);
    }
}

fn refused(why: String) {
    CONFIGURED.store(false, SeqCst);
    errors::add(format!("Managed memory's page faults and migrations were not recorded: {why}."));
}
