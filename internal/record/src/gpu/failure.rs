//! Notices that the GPU has failed for good, as after a device-side assert, and writes down where.
//!
//! Any call may be the one that returns the error, and its record says so. But a program often aborts at once, so
//! the calls that wait for the GPU are also watched as they return, and held until the records are on the disk.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nvtx_journal::{Event, EventKind, Record, Track, Value, fatal_gpu_error};

use super::calls::{self, CallData};
use super::cupti::{CUPTI_CB_DOMAIN_RUNTIME_API, Cupti, Subscriber};
use super::{errors, flusher};
use crate::writer::Writer;
use crate::{clock, lock, os};

/// A call that returned an error from which the GPU does not recover.
#[derive(Clone, Copy, Debug)]
pub(super) struct FailedCall {
    pub(super) error: u32,
    /// Empty if the recorder's own wait met the error.
    pub(super) name: &'static [u8],
    pub(super) tid: u64,
    pub(super) correlation: u32,
    pub(super) returned: u64,
}

/// The first work that never finished in each stream, by device and stream: its correlation id and its name.
pub(super) type Unfinished = BTreeMap<(u32, u32), (u32, Vec<u8>)>;

#[derive(Debug)]
enum State {
    Healthy,
    /// The earliest call that is known.
    Failed(FailedCall),
    Written,
}

static STATE: Mutex<State> = Mutex::new(State::Healthy);
static TIMES_SURVIVE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The driver's call is not one that the program knows of: the runtime makes it, or the recorder.
    static IS_INDIRECT: Cell<bool> = const { Cell::new(false) };
}

/// Whether a call is one that [`on_call`] takes: it waits for the GPU.
pub(super) fn takes(name: &[u8]) -> bool {
    let stem = calls::stem(name);
    stem.ends_with(b"Synchronize") || (stem.starts_with(b"Memcpy") && !stem.ends_with(b"Async"))
}

/// Starts afresh, and asks for the callbacks that [`on_call`] takes. Unless `times_survive` a failure, work
/// that finished just before it may look as unfinished as the work that failed.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber, times_survive: bool) {
    TIMES_SURVIVE.store(times_survive, Relaxed);
    *lock(&STATE) = State::Healthy;
    for (domain, id) in calls::find(cupti, takes) {
        cupti.enable_callback(subscriber, domain, id);
    }
}

/// Notes a call. Returns whether the failure is yet to be written.
pub(super) fn note(call: FailedCall) -> bool {
    let mut state = lock(&STATE);
    match &*state {
        State::Written => return false,
        State::Failed(first) if first.returned <= call.returned => {}
        _ => *state = State::Failed(call),
    }
    true
}

/// Runs the recorder's own wait for the GPU, and returns its outcome, unless that is a failure, which is noted.
pub(super) fn wait<T>(synchronize: impl FnOnce() -> Result<T, u32>) -> Option<Result<T, u32>> {
    IS_INDIRECT.set(true);
    let outcome = synchronize();
    IS_INDIRECT.set(false);
    match outcome {
        Err(error) if fatal_gpu_error(error).is_some() => {
            note_here(error, &[], 0);
            None
        }
        _ => Some(outcome),
    }
}

/// Notes that the calling thread has met `error` just now, as [`note`] does.
fn note_here(error: u32, name: &'static [u8], correlation: u32) -> bool {
    note(FailedCall { error, name, tid: os::thread_id(), correlation, returned: clock::now() })
}

pub(super) fn is_unwritten() -> bool {
    matches!(*lock(&STATE), State::Failed(_))
}

/// Writes the failure, once. `unfinished` is from a forced flush, which gave `untimed` records. Returns whether a
/// failure accounts for those.
pub(super) fn write(writer: &mut Writer, unfinished: &Unfinished, untimed: u64) -> bool {
    let mut state = lock(&STATE);
    let State::Failed(FailedCall { error, name, tid, correlation, returned }) = *state else {
        return matches!(*state, State::Written);
    };
    *state = State::Written;
    errors::set_loss(format!("The GPU failed with {}.", fatal_gpu_error(error).unwrap_or_default()));
    let mut write = |kind, track, name: &[u8], correlation, argument: u32| {
        let event = Event { correlation, ..Event::new(kind, track, returned, returned, name) };
        writer.write(&Record::Event(event.with_arguments([Some(Value::Unsigned(argument.into()))])));
    };
    write(EventKind::Failure, Track::Thread(tid), name, correlation, error);
    if untimed > 1 && !TIMES_SURVIVE.load(Relaxed) {
        return false;
    }
    for (&(_, stream), (launch, name)) in unfinished {
        write(EventKind::Unfinished, Track::Thread(tid), name, *launch, stream);
    }
    true
}

/// # Safety
/// `data` is that of a callback of the call `name`, for which [`takes`] holds.
pub(super) unsafe fn on_call(domain: u32, name: &'static [u8], data: *const c_void) {
    // SAFETY: as the caller promises.
    let call = unsafe { &*data.cast::<CallData>() };
    if domain == CUPTI_CB_DOMAIN_RUNTIME_API {
        IS_INDIRECT.set(!call.is_exit());
    }
    // SAFETY: this is the call's exit.
    let result = call.is_exit().then(|| unsafe { call.result() }).flatten();
    if let Some(error) = result.filter(|&error| fatal_gpu_error(error).is_some())
        && !IS_INDIRECT.get()
        && note_here(error, calls::plain_name(name), call.correlation)
    {
        flusher::flush_and_wait(false);
    }
}
