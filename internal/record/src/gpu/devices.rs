//! Writes down each GPU's name, once a recording. CUPTI forbids its callbacks to call the driver, so they only ask.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nvtx_journal::Record;

use super::cupti::Cupti;
use super::{driver, errors, sink};

static IN_USE: AtomicBool = AtomicBool::new(false);
static DESCRIBED: AtomicBool = AtomicBool::new(false);

/// Starts afresh.
pub(super) fn reset() {
    IN_USE.store(false, Relaxed);
    DESCRIBED.store(false, Relaxed);
}

/// CUDA is initialised, so the driver can be asked.
pub(super) fn in_use() {
    IN_USE.store(true, Relaxed);
}

/// Writes each device's name and UUID, unless it is too early or that has been done.
pub(super) fn describe(cupti: &Cupti) {
    if !IN_USE.load(Relaxed) || DESCRIBED.swap(true, Relaxed) {
        return;
    }
    let Ok(driver) = driver::already_loaded() else { return };
    let devices = driver.devices();
    let is_supported = |handle| errors::is_fatal() || cupti.supports_device(handle);
    // Beside a supported GPU, the other is most often only there for a display.
    let warn =
        if devices.iter().any(|device| is_supported(device.handle)) { errors::add } else { errors::add_loss };
    for driver::Device { ordinal, handle, name, uuid, multiprocessors } in devices {
        sink::write_in_every_chunk(&Record::Device { ordinal, uuid, name: name.as_bytes(), multiprocessors });
        if !is_supported(handle) {
            warn(format!(
                "{} does not support GPU {ordinal} ({name}), so any work there is missing. Set NVTX_KIT_CUPTI to a \
                 release that does: GPUs older than Turing need CUPTI 12, and new ones a recent release.",
                cupti.path.display()
            ));
        }
    }
}
