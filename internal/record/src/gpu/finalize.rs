//! Puts CUDA back as it was after an in-process recording.
//!
//! Unsubscribing from CUPTI leaves every later launch about a sixth slower, and only finalising undoes
//! that. But CUPTI leaks some 80 KiB each time that it is finalised. So the first few recordings finalise
//! at once, and later ones leave it to a thread that waits until they stop coming.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::cupti::{self, *};
use super::{Refusal, buffers, driver, owner};
use crate::reentry::ReentryGuard;
use crate::{lock, os};

/// How many recordings finalise as they end.
const AT_ONCE: u32 = 4;
/// After those, how long there must be no recording.
const QUIET: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Schedule {
    recordings: u32,
    /// When to finalise, unless a recording is under way.
    due: Option<Instant>,
    has_thread: bool,
    exiting: bool,
}

static SCHEDULE: Mutex<Schedule> =
    Mutex::new(Schedule { recordings: 0, due: None, has_thread: false, exiting: false });

thread_local! {
    /// Set by the one thread whose next API exit is to finalise CUPTI.
    static FINALIZING: Cell<bool> = const { Cell::new(false) };
    static FINALIZED: Cell<bool> = const { Cell::new(false) };
}

/// Subscribes for a recording, once a finalisation that is under way is over, and calls off one that is due.
pub(super) fn subscribe(cupti: &Cupti, callback: Callback) -> Result<Subscriber, Refusal> {
    let mut schedule = lock(&SCHEDULE);
    cupti.subscribe(callback).inspect(|_| schedule.due = None)
}

/// Finalises CUPTI, now or, unless it `must_be_now`, later. Call it when a recording has ended and unsubscribed.
pub(super) fn schedule(must_be_now: bool) {
    extern "C" fn exiting() {
        if owner::has_used_cupti() {
            lock(&SCHEDULE).exiting = true;
        }
    }
    let mut schedule = lock(&SCHEDULE);
    schedule.recordings = schedule.recordings.saturating_add(1);
    if schedule.recordings == AT_ONCE {
        os::at_exit(exiting);
    }
    if schedule.recordings > AT_ONCE && !schedule.has_thread {
        let thread = thread::Builder::new().name("nvtx-finalize".to_owned());
        schedule.has_thread = os::without_signals(|| thread.spawn(wait_for_quiet)).is_ok();
    }
    schedule.due = Some(Instant::now() + QUIET);
    if must_be_now || !schedule.has_thread {
        finalize(schedule);
    }
}

fn wait_for_quiet() {
    let _guard = ReentryGuard::enter();
    loop {
        thread::sleep(QUIET / 4);
        let mut schedule = lock(&SCHEDULE);
        if schedule.due.is_some_and(|due| due <= Instant::now()) {
            schedule.has_thread = false;
            return finalize(schedule);
        }
    }
}

/// Finalising is safe beside other threads' CUDA calls only in an API-exit callback, so this makes a call
/// to have one. If another client has taken CUPTI meanwhile, it is left to that one.
fn finalize(mut schedule: MutexGuard<'_, Schedule>) {
    schedule.due = None;
    let (Some(cupti), Ok(driver), false) = (cupti::loaded(), driver::already_loaded(), schedule.exiting)
    else {
        return;
    };
    let Ok(subscriber) = cupti.subscribe(on_call) else { return };
    FINALIZING.set(true);
    cupti.enable_callback(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion);
    driver.version();
    FINALIZING.set(false);
    if FINALIZED.replace(false) {
        // SAFETY: the callback has finalised CUPTI.
        unsafe { buffers::free_all() };
    } else {
        cupti.unsubscribe(subscriber);
    }
}

/// # Safety
/// CUPTI is the caller.
unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, _: u32, data: *const c_void) {
    let (CUPTI_CB_DOMAIN_DRIVER_API, Some(cupti)) = (domain, cupti::loaded()) else { return };
    // SAFETY: an API callback's data starts with whether this is the entry or the exit.
    unsafe {
        if data.cast::<u32>().read() == CUPTI_API_EXIT && FINALIZING.replace(false) {
            FINALIZED.set(cupti.finalize());
        }
    }
}
