//! Times each launch of a CUDA graph as one piece of work.
//!
//! CUPTI can do that only for a graph that was instantiated while it was asked to. On the launch of any
//! other, releases up to 13.0 crash, and later ones record nothing. So the injected recorder asks from the
//! start and never stops, and one that starts later gives up before such a graph is launched.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::calls::{self, CallData};
use super::cupti::{Cupti, Subscriber};
use super::errors;
use super::layout::CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
use crate::lock;

#[derive(Debug)]
enum State {
    Off,
    /// Every graph of the process is known to CUPTI, and every launch is wanted.
    Always,
    /// Every graph is known, but only part of the run is wanted.
    Gated {
        is_open: bool,
    },
    /// Graphs are to be timed by node, which CUPTI may have stopped doing.
    Marked,
    /// The process may have older graphs. These are the handles of those that are known. CUPTI is asked
    /// only once there is one, since newer releases then never go back to nodes.
    Late {
        known: Option<BTreeSet<usize>>,
    },
}

static STATE: Mutex<State> = Mutex::new(State::Off);
/// Under a gate, the correlation ids of the wanted launches whose records have yet to come. It has a lock
/// of its own, because CUPTI may deliver records during a call that is made under the other.
static WANTED: Mutex<Option<BTreeSet<u32>>> = Mutex::new(None);

static HAS_LEFT_ITS_MARK: AtomicBool = AtomicBool::new(false);

/// Whether an in-process recording has timed graphs whole. CUPTI may then not time nodes until it is finalised.
pub(super) fn has_left_its_mark() -> bool {
    HAS_LEFT_ITS_MARK.load(Relaxed)
}

/// The graphs that an in-process recording could time whole, and did not see destroyed.
static SURVIVORS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// Whether there are any such. Launching one after CUPTI has been finalised makes the GPU fail.
pub(super) fn has_survivors() -> bool {
    !lock(&SURVIVORS).is_empty()
}

/// CUPTI has been finalised.
pub(super) fn forget() {
    HAS_LEFT_ITS_MARK.store(false, Relaxed);
}

/// Whether a call of the driver's is one that [`on_call`] takes.
pub(super) fn takes(name: &[u8]) -> bool {
    let stem = calls::stem(name);
    stem == b"GraphLaunch" || stem == b"GraphExecDestroy" || stem.starts_with(b"GraphInstantiate")
}

/// Starts in a process that has no graph yet. With `is_gated`, launches count only while [`record`] says so.
pub(super) fn start_early(cupti: &Cupti, subscriber: Subscriber, is_gated: bool) -> Result<(), String> {
    *lock(&STATE) = if is_gated { State::Gated { is_open: false } } else { State::Always };
    if is_gated {
        *lock(&WANTED) = Some(BTreeSet::new());
        listen(cupti, subscriber);
    }
    cupti.set_kind(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, true)
}

/// Starts in a process that may have graphs already.
pub(super) fn start_late(cupti: &Cupti, subscriber: Subscriber) {
    *lock(&STATE) = State::Late { known: None };
    listen(cupti, subscriber);
}

/// Has a recording by node warn at its first launch of a graph. Call it if [`has_left_its_mark`].
pub(super) fn expect_losses(cupti: &Cupti, subscriber: Subscriber) {
    *lock(&STATE) = State::Marked;
    listen(cupti, subscriber);
}

fn listen(cupti: &Cupti, subscriber: Subscriber) {
    for (domain, id) in calls::find_in_driver(cupti, takes) {
        cupti.enable_callback(subscriber, domain, id);
    }
}

/// Follows the gate.
pub(super) fn record(on: bool) {
    if let State::Gated { is_open } = &mut *lock(&STATE) {
        *is_open = on;
    }
}

/// Whether to keep the record of the launch with this correlation id.
pub(super) fn is_wanted(correlation: u32) -> bool {
    lock(&WANTED).as_mut().is_none_or(|wanted| wanted.remove(&correlation))
}

/// Stops. Call it before the callbacks are turned off, after which nothing would see an older graph coming.
pub(super) fn stop(cupti: &Cupti) {
    turn_off(cupti, &mut lock(&STATE));
}

fn turn_off(cupti: &Cupti, state: &mut State) {
    if !matches!(state, State::Off | State::Marked | State::Late { known: None }) && !errors::is_fatal() {
        let _ = cupti.set_kind(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, false);
    }
    *state = State::Off;
}

/// # Safety
/// `data` is that of a callback of the driver's call `name`, for which [`takes`] holds.
pub(super) unsafe fn on_call(cupti: &Cupti, name: &[u8], data: *const c_void) {
    // SAFETY: as the caller promises. The first parameter is the graph, or where a new one is put.
    let (call, first) = unsafe {
        let call = data.cast::<CallData>().read();
        (call, call.parameters.cast::<*const usize>().read())
    };
    if calls::stem(name) == b"GraphExecDestroy" {
        lock(&SURVIVORS).remove(&first.addr());
        return;
    }
    let (is_launch, mut state) = (calls::stem(name) == b"GraphLaunch", lock(&STATE));
    match (&mut *state, is_launch, call.is_exit()) {
        (State::Marked, true, false) => {
            errors::add_loss(
                "An earlier recording timed CUDA graphs whole, and CUPTI could not safely be reset since, so the work \
                 of graphs may be missing."
                    .to_owned(),
            );
            *state = State::Off;
        }
        (State::Gated { is_open: true }, true, false) => {
            lock(&WANTED).get_or_insert_default().insert(call.correlation);
        }
        (State::Late { known: known @ None }, false, false) => {
            match cupti.set_kind(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, true) {
                Ok(()) => {
                    *known = Some(BTreeSet::new());
                    HAS_LEFT_ITS_MARK.store(true, Relaxed);
                }
                Err(why) => errors::add(format!("CUDA graphs were timed by node: {why}.")),
            }
        }
        // SAFETY: this is the call's exit.
        (State::Late { known: Some(known) }, false, true) if unsafe { call.has_succeeded() } => {
            // SAFETY: the call has put the new graph's handle there.
            let graph = unsafe { first.read() };
            known.insert(graph);
            lock(&SURVIVORS).insert(graph);
        }
        (State::Late { known }, true, false)
            if !known.as_ref().is_some_and(|known| known.contains(&first.addr())) =>
        {
            let since =
                if known.is_some() { "may be missing, or timed by node" } else { "were timed by node" };
            errors::add(format!(
                "CUPTI cannot time whole a graph that was instantiated before the recording began, so from its \
                 first launch graphs {since}. Instantiate it inside the closure, or use `cargo nvtx run --graphs whole`."
            ));
            turn_off(cupti, &mut state);
        }
        _ => {}
    }
}
