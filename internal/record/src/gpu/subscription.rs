//! The one subscription to CUPTI's callbacks, which lasts until CUPTI is finalised.
//!
//! Unsubscribing frees what another thread's CUDA call may be reading at that moment, and so can crash it. So
//! recordings and the watch for a quiet moment take turns with one subscription.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::cupti::*;
use super::{Refusal, callbacks, finalize};
use crate::lock;

/// Who gets the callbacks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listener {
    Recording,
    /// [`finalize`] does.
    Watch,
}

static SUBSCRIBER: Mutex<Option<Subscriber>> = Mutex::new(None);
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

/// Subscribes, unless that has been done.
pub(super) fn ensure(cupti: &Cupti) -> Result<Subscriber, Refusal> {
    let mut subscriber = lock(&SUBSCRIBER);
    let subscribe = || {
        // This is first, since it has the best chance before CUPTI sets up the contexts that exist.
        cupti.pin_times();
        cupti.subscribe(on_callback)
    };
    let current = subscriber.map_or_else(subscribe, Ok)?;
    Ok(*subscriber.insert(current))
}

/// Turns every callback off, and gives those that are turned on from now on to `listener`.
pub(super) fn hand_to(cupti: &Cupti, listener: Listener) -> Result<Subscriber, Refusal> {
    let subscriber = ensure(cupti)?;
    for domain in [
        CUPTI_CB_DOMAIN_DRIVER_API,
        CUPTI_CB_DOMAIN_RUNTIME_API,
        CUPTI_CB_DOMAIN_RESOURCE,
        CUPTI_CB_DOMAIN_SYNCHRONIZE,
    ] {
        cupti.set_domain(subscriber, domain, false);
    }
    IS_WATCHING.store(listener == Listener::Watch, Relaxed);
    Ok(subscriber)
}

/// CUPTI has been finalised, by us or by itself.
pub(super) fn forget() {
    lock(&SUBSCRIBER).take();
}

/// # Safety
/// CUPTI is the caller.
unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    // SAFETY: as the caller promises.
    unsafe {
        if domain == CUPTI_CB_DOMAIN_DRIVER_API && IS_WATCHING.load(Relaxed) {
            finalize::on_call(data);
        } else {
            callbacks::on_callback(domain, id, data);
        }
    }
}
