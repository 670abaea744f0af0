//! Keeps CUPTI from crashing the program. `cuMemFreeAsync` may be given memory that came from no pool, and CUPTI 13
//! then follows a null pointer to the pool while it makes the record. So those records end before such a call begins.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::calls::{self, CallData};
use super::cupti::{Cupti, Subscriber};
use super::layout::CUPTI_ACTIVITY_KIND_MEMORY2;
use super::{driver, errors, memory};

/// CUPTI 12.8, the last that is known not to crash.
const LAST_SAFE_VERSION: u32 = 26;

static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);

/// Whether a call is one that [`on_call`] takes.
pub(super) fn takes(name: &[u8]) -> bool {
    name.starts_with(b"cuMemFreeAsync")
}

/// Starts afresh, and asks for the callbacks that [`on_call`] takes if this release needs them.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber) {
    HAS_HAPPENED.store(false, SeqCst);
    if !cupti.version().is_ok_and(|version| version <= LAST_SAFE_VERSION) {
        for (domain, id) in calls::find_in_driver(cupti, takes) {
            cupti.enable_callback(subscriber, domain, id);
        }
    }
}

/// Whether the records of memory must stay off for the rest of this recording.
pub(super) fn has_happened() -> bool {
    HAS_HAPPENED.load(SeqCst)
}

/// # Safety
/// `data` is that of a callback of a call for which [`takes`] holds.
pub(super) unsafe fn on_call(cupti: &Cupti, data: *const c_void) {
    // SAFETY: as the caller promises.
    let call = unsafe { data.cast::<CallData>().read() };
    if call.is_exit() || has_happened() || errors::is_fatal() {
        return;
    }
    // SAFETY: the call's first parameter is the address.
    let address = unsafe { call.parameters.cast::<u64>().read() };
    // A callback should not call the driver, but only it knows of memory from before the recording. This call only
    // reads, and at the entry of another the thread holds none of the driver's locks.
    if !driver::already_loaded().is_ok_and(|driver| driver.belongs_to_a_context(address)) {
        return;
    }
    // First this, so that no thread which sees the flag goes on while the records are still made.
    let _ = cupti.set_kind(CUPTI_ACTIVITY_KIND_MEMORY2, false);
    if !HAS_HAPPENED.swap(true, SeqCst) {
        memory::give_up();
        errors::add(
            "Device memory was not recorded to the end. The program passed cuMemFreeAsync memory that came from no \
             pool, which crashes this release of CUPTI. Free it with cuMemFree, or set NVTX_KIT_CUPTI to CUPTI 12.8."
                .to_owned(),
        );
    }
}
