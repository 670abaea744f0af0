//! Gets CUPTI's records into the journal: at the end and, under `cargo nvtx`, all the time, from a thread of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::cupti::Cupti;
use super::{buffers, client, devices, errors, failure, sink};
use crate::gate::Gate;
use crate::reentry::ReentryGuard;
use crate::session::Session;
use crate::{lock, os};

/// Finished work is on the disk this much later.
const FLUSH_EVERY: Duration = Duration::from_millis(250);
/// How often it flushes while the end waits for unfinished work.
pub(super) const DRAIN_POLL: Duration = Duration::from_millis(10);
/// CUPTI keeps every buffer that follows an unfinished kernel. At this many bytes, that kernel is given up.
const MOST_WITHHELD: usize = 1 << 30;
/// How long a thread of the program waits for a flush. It may hold a lock of CUPTI's itself, if it calls `exit`
/// from a signal handler.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct Requests {
    is_running: bool,
    /// How many flushes have been asked for, and how many of those are done.
    asked: u64,
    done: u64,
    /// The recording is ending.
    last: bool,
}

static REQUESTS: Mutex<Requests> = Mutex::new(Requests { is_running: false, asked: 0, done: 0, last: false });
static CHANGED: Condvar = Condvar::new();
static THREAD: AtomicU64 = AtomicU64::new(0);

/// Writes out CUPTI's records and what it has lost. After the `last`, no more are awaited.
pub(super) fn flush(cupti: &Cupti, last: bool) {
    let flush = |forced| {
        if errors::is_fatal() {
            return 0;
        }
        if let Err(why) = cupti.flush(forced) {
            errors::add_loss(format!("Some GPU work may be missing: {why}."));
        }
        if errors::is_fatal() { 0 } else { buffers::read_withheld(cupti) }
    };
    devices::describe(cupti);
    let must_force = flush(false) > MOST_WITHHELD || last || failure::is_unwritten();
    if must_force {
        flush(true);
    }
    sink::finish_flush(must_force, last);
}

/// Starts the thread.
pub(super) fn start(cupti: &'static Cupti, session: Arc<Session>) {
    let thread = thread::Builder::new().name("nvtx-flush".to_owned());
    let mut requests = lock(&REQUESTS);
    (requests.done, requests.last) = (requests.asked, false);
    requests.is_running =
        os::without_signals(|| thread.spawn(move || keep_flushing(cupti, &session))).is_ok();
    if !requests.is_running {
        errors::add("No thread could be started to flush GPU records, so a crash loses more.".to_owned());
    }
}

/// Whether the thread has yet to end. After [`finish`], that means that it is stuck in CUPTI.
pub(super) fn is_running() -> bool {
    lock(&REQUESTS).is_running
}

/// Whether this is the id of our own thread, whose CUDA calls are not the program's.
pub(super) fn is_thread(id: u64) -> bool {
    id == THREAD.load(Relaxed)
}

/// Flushes until all recorded work has finished, or for `longest`. Unlike waiting for a
/// context, this disturbs nothing that the program does.
pub(super) fn drain(cupti: &Cupti, longest: Duration) {
    let start = Instant::now();
    loop {
        if !flush_and_wait(false) {
            flush(cupti, false);
        }
        if !buffers::await_work() || start.elapsed() > longest {
            return;
        }
        thread::sleep(DRAIN_POLL);
    }
}

/// Writes out the last records, on the thread if there is one, and closes the sink.
pub(super) fn finish(cupti: &Cupti) {
    if !flush_and_wait(true) {
        flush(cupti, true);
        sink::close();
    }
}

/// Has the thread flush at once, and waits for that. Returns false if there is no thread.
pub(super) fn flush_and_wait(last: bool) -> bool {
    let mut requests = lock(&REQUESTS);
    if !requests.is_running {
        return false;
    }
    requests.asked += 1;
    requests.last |= last;
    CHANGED.notify_all();
    let ours = requests.asked;
    drop(
        CHANGED
            .wait_timeout_while(requests, PATIENCE, |requests| requests.is_running && requests.done < ours),
    );
    true
}

fn keep_flushing(cupti: &Cupti, session: &Session) {
    let _guard = ReentryGuard::enter();
    THREAD.store(os::thread_id(), Relaxed);
    let mut has_stopped = false;
    loop {
        let gate_changes =
            session.gate.as_ref().and_then(Gate::next_change).or(has_stopped.then_some(DRAIN_POLL));
        let pause = gate_changes.map_or(FLUSH_EVERY, |wait| wait.min(FLUSH_EVERY));
        drop(CHANGED.wait_timeout_while(lock(&REQUESTS), pause, |requests| requests.done == requests.asked));
        let Requests { asked, last, .. } = *lock(&REQUESTS);
        // When the time is up and its work has finished, the report need not wait for the program to end.
        let is_complete = has_stopped && !buffers::await_work();
        has_stopped = session.gate.as_ref().is_some_and(Gate::is_over);
        client::follow_gate();
        flush(cupti, last || is_complete);
        if last {
            sink::close();
        }
        let mut requests = lock(&REQUESTS);
        (requests.done, requests.is_running) = (asked, !last && !is_complete);
        CHANGED.notify_all();
        if !requests.is_running {
            return;
        }
    }
}
