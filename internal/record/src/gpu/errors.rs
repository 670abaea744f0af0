//! The errors that CUPTI reports. It may do so from inside any call of ours, so their warnings wait here,
//! behind a lock of their own, until the next flush.

use std::ffi::{CStr, c_char, c_void};
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::cupti::CUPTI_CBID_STATE_FATAL_ERROR;
use crate::lock;

/// An error that recurs with ever new words must not fill the memory.
const MOST_WAITING: usize = 8;

static WAITING: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The first sentence that says that GPU work is missing.
static LOSS: Mutex<Option<String>> = Mutex::new(None);
static FATAL: AtomicBool = AtomicBool::new(false);

/// A `CUpti_StateData`.
#[repr(C)]
struct Notification {
    result: u32,
    message: *const c_char,
}

/// Forgets the errors of an earlier recording.
pub(super) fn reset() {
    FATAL.store(false, Relaxed);
    take();
    take_loss();
}

/// Whether CUPTI has finalised itself, which voids our subscription.
pub(super) fn is_fatal() -> bool {
    FATAL.load(Relaxed)
}

/// Keeps a warning for the next flush.
pub(super) fn add(warning: String) {
    let mut waiting = lock(&WAITING);
    if waiting.len() < MOST_WAITING && !waiting.contains(&warning) {
        waiting.push(warning);
    }
}

/// Keeps a warning that GPU work is missing.
pub(super) fn add_loss(warning: String) {
    set_loss(warning.clone());
    add(warning);
}

/// Notes that GPU work is missing, where the journal says so in another way.
pub(super) fn set_loss(why: String) {
    lock(&LOSS).get_or_insert(why);
}

/// Why GPU work is missing from the recording, if it is.
pub(super) fn take_loss() -> Option<String> {
    lock(&LOSS).take()
}

/// The warnings since the last call.
pub(super) fn take() -> Vec<String> {
    mem::take(&mut *lock(&WAITING))
}

/// Keeps the error that CUPTI reports in a callback.
///
/// # Safety
/// `data` is that of a callback in CUPTI's state domain.
pub(super) unsafe fn notified(id: u32, data: *const c_void) {
    // SAFETY: as the caller promises; the message is null or a string that lasts for the callback.
    let (result, message) = unsafe {
        let Notification { result, message } = data.cast::<Notification>().read();
        (result, if message.is_null() { c"no details" } else { CStr::from_ptr(message) }.to_string_lossy())
    };
    let effect = if id == CUPTI_CBID_STATE_FATAL_ERROR {
        FATAL.store(true, Relaxed);
        "gave up, so later GPU work is missing"
    } else {
        "had trouble, so some GPU work may be missing"
    };
    add_loss(format!("CUPTI {effect} (error {result}: {}).", message.trim().trim_end_matches('.')));
}
