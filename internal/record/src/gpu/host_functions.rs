//! Notes each host function that the program queues in a stream. No activity record names the function,
//! and before CUPTI 13.1 none gives its stream, so both come from the parameters of the call.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::calls::{self, CallData};
use super::cupti::{CUPTI_CB_DOMAIN_RUNTIME_API, Cupti, Subscriber};
use super::joins::Callback;
use crate::{lock, os};

static RECORDING: AtomicBool = AtomicBool::new(false);
static RUNS_REPORTED: AtomicBool = AtomicBool::new(false);
/// They wait here for the next buffer of records, so that a call never waits for the journal's writer.
static QUEUED: Mutex<Vec<Callback>> = Mutex::new(Vec::new());
/// What the function at each address is called.
static NAMES: Mutex<BTreeMap<usize, &'static [u8]>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The thread is in the runtime's call, which makes the driver's with a function of its own.
    static IN_RUNTIME: Cell<bool> = const { Cell::new(false) };
    /// The call made a graph node, so the stream is being captured and nothing was queued.
    static CAPTURED: Cell<bool> = const { Cell::new(false) };
}

/// Asks for the callbacks that [`on_call`] takes.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber) {
    for (domain, id) in calls::find(cupti, calls::queues_host_function) {
        cupti.enable_callback(subscriber, domain, id);
    }
}

/// Starts or stops noting functions. With `runs_reported`, CUPTI will say when each ran.
pub(super) fn record(on: bool, runs_reported: bool) {
    RUNS_REPORTED.store(runs_reported, Relaxed);
    RECORDING.store(on, Relaxed);
}

/// Those queued since the last call.
pub(super) fn take() -> Vec<Callback> {
    mem::take(&mut *lock(&QUEUED))
}

/// This thread has made a graph node.
pub(super) fn node_created() {
    CAPTURED.set(true);
}

/// # Safety
/// `data` is that of a callback of the call `name`, for which [`calls::queues_host_function`] holds.
pub(super) unsafe fn on_call(cupti: &Cupti, domain: u32, name: &[u8], data: *const c_void) {
    // SAFETY: as the caller promises.
    let call = unsafe { data.cast::<CallData>().read() };
    let is_exit = call.is_exit();
    if domain == CUPTI_CB_DOMAIN_RUNTIME_API {
        IN_RUNTIME.set(!is_exit);
    } else if IN_RUNTIME.get() {
        return;
    }
    if CAPTURED.replace(false) || !is_exit || !RECORDING.load(Relaxed) {
        return;
    }
    // SAFETY: this is the call's exit, and its parameters start with those two.
    let Some([stream, function]) =
        (unsafe { call.has_succeeded().then(|| call.parameters.cast::<[usize; 2]>().read()) })
    else {
        return;
    };
    let per_thread = calls::plain_name(name).ends_with(b"_ptsz");
    let queued = Callback {
        correlation: call.correlation,
        stream: cupti.stream_number(call.context, stream, per_thread),
        name: function_name(function),
        awaits_run: RUNS_REPORTED.load(Relaxed),
    };
    lock(&QUEUED).push(queued);
}

/// The function's exported symbol, or else `FILE+0xOFFSET`. Code that is in no file has no name.
fn function_name(address: usize) -> &'static [u8] {
    if let Some(name) = lock(&NAMES).get(&address) {
        return name;
    }
    let Some(name) = os::describe_function(address) else { return &[] };
    lock(&NAMES).entry(address).or_insert_with(|| name.into_bytes().leak())
}
