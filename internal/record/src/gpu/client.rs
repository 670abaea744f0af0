//! Attaches to CUPTI, turns its recording on and off, and detaches.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use nvtx_journal::Record;

use super::cupti::*;
use super::driver::{self, Driver};
use super::finalize::{Callers, Obstacle, Seen};
use super::{
    Refusal, buffers, callbacks, choice, contexts, devices, errors, failure, finalize, flusher, kinds,
    latches, managed, owner, sink, subscription, whole_graphs,
};
use crate::gate::Gate;
use crate::reentry::ReentryGuard;
use crate::session::Session;
use crate::{clock, lock};

/// Calls are not recorded while the end waits for the GPU. If that takes longer, any thread may have begun to make some.
const BRIEFLY: Duration = Duration::from_millis(100);

/// Other threads' waits return just as the GPU finishes, and CUPTI then begins a record for each. It crashes if a forced
/// flush takes away the buffer of a record that it has only begun. So that flush comes up to this long after.
const FOR_OTHER_WAITS: Duration = Duration::from_millis(5);

/// How long the end of a window waits for the work that was submitted in it.
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// For the length of a closure: the end waits for the GPU, and leaves CUDA as it was.
    InProcess,
    /// From inside `cuInit` until the process ends, however it ends.
    Injected,
    /// For a window of a running program. Nothing is recorded until [`release`], and the end leaves CUDA as it was.
    OnDemand,
}

#[derive(Debug)]
struct Client {
    session: Arc<Session>,
    mode: Mode,
    driver: &'static Driver,
    cupti: &'static Cupti,
    subscriber: Subscriber,
    enabled: bool,
    /// It awaits [`release`].
    is_held: bool,
}

/// Annotations take this lock, so it is never held for a flush.
static CLIENT: Mutex<Option<Client>> = Mutex::new(None);

thread_local! {
    /// Set inside [`with_stale_handles`].
    static STALE_HANDLES: Cell<bool> = const { Cell::new(false) };
}

fn with_client<T>(work: impl FnOnce(&mut Option<Client>) -> Option<T>) -> Option<T> {
    if !owner::has_used_cupti() {
        return None;
    }
    let _guard = ReentryGuard::enter();
    work(&mut lock(&CLIENT))
}

/// Starts recording GPU work into `session`. Call it under a `ReentryGuard`.
pub(crate) fn start(session: &Arc<Session>, mode: Mode) -> Result<(), Refusal> {
    if owner::is_an_ancestor() {
        return Err("this process was forked from one that had used CUDA".to_owned().into());
    }
    if flusher::is_running() {
        return Err("CUPTI is still busy with the records of an earlier capture".to_owned().into());
    }
    let driver = if mode == Mode::Injected { driver::already_loaded() } else { driver::initialized() }?;
    let cupti = choice::choose(Some(driver.version()))?;
    let mut slot = lock(&CLIENT);
    let options = &session.store.header.options;
    if errors::is_fatal() {
        subscription::forget();
        // SAFETY: CUPTI finalised itself when it gave up.
        unsafe { buffers::free_all() };
    }
    errors::reset();
    let subscriber = finalize::subscribe(cupti)?;
    devices::reset();
    owner::claim();
    buffers::prepare();
    let is_held = mode == Mode::OnDemand;
    sink::open(session, is_held);
    if mode != Mode::Injected {
        devices::in_use();
        devices::describe(cupti);
    }
    callbacks::listen(cupti, subscriber, options, mode == Mode::Injected);
    failure::listen(cupti, subscriber, mode == Mode::Injected && cupti.pin_times());
    let will_turn_off = mode != Mode::Injected || session.gate.is_some();
    let is_cupti_12 = cupti.version().is_ok_and(|version| version < 130_000);
    latches::listen(cupti, subscriber, will_turn_off && is_cupti_12, mode == Mode::InProcess);
    let mut client =
        Client { session: session.clone(), mode, driver, cupti, subscriber, enabled: false, is_held };
    extern "C" fn now() -> u64 {
        clock::now()
    }
    if let Err(why) = cupti.configure(now, buffers::request, buffers::complete).and_then(|()| client.begin())
    {
        let _ = client.enable(false);
        sink::close();
        client.detach(Seen { callers: Callers::SEVERAL, has_graphs: false });
        return Err(why.into());
    }
    *slot = Some(client);
    if mode != Mode::InProcess {
        sink::write(&Session::progress(true));
        flusher::start(cupti, session.clone());
    }
    Ok(())
}

impl Client {
    fn begin(&mut self) -> Result<(), String> {
        if self.session.store.header.options.whole_graphs {
            match self.mode {
                Mode::Injected => {
                    whole_graphs::start_early(self.cupti, self.subscriber, self.session.gate.is_some())?
                }
                Mode::InProcess | Mode::OnDemand => whole_graphs::start_late(self.cupti, self.subscriber),
            }
        } else if whole_graphs::has_left_its_mark() {
            whole_graphs::expect_losses(self.cupti, self.subscriber);
        }
        self.follow_gate()
    }

    fn enable(&mut self, on: bool) -> Result<(), String> {
        self.enabled = on;
        if errors::is_fatal() {
            return Ok(());
        }
        let set = || kinds::set(self.cupti, &self.session.store.header.options, on);
        if on { set() } else { latches::LAUNCHES.while_closed(set) }
    }

    fn follow_gate(&mut self) -> Result<(), String> {
        let wanted = !self.is_held && self.session.gate.as_ref().is_none_or(Gate::is_open);
        if wanted == self.enabled {
            return Ok(());
        }
        managed::record(self.cupti, wanted);
        self.enable(wanted)
    }

    /// Waits for each context, unless a stream capture is open by then. Returns whether it waited for all.
    fn synchronize(&self) -> Result<bool, u32> {
        let mut has_waited = true;
        let mut wait = |context| {
            has_waited &= latches::CAPTURES.is_empty();
            // SAFETY: both callers keep the context alive meanwhile.
            if has_waited { unsafe { self.driver.synchronize_context(context) } } else { Ok(()) }
        };
        let mut outcome = self.driver.each_context(&mut wait);
        // Once CUPTI has given up, it no longer says which contexts are destroyed.
        if !errors::is_fatal() {
            contexts::each(|context| outcome = outcome.and(wait(context)));
        }
        outcome.map(|()| has_waited)
    }

    fn wait_for_gpu(&self) {
        match latches::CAPTURES.while_closed(|| failure::wait(|| self.synchronize())) {
            None | Some(Ok(true)) => {}
            Some(Ok(false)) => errors::add(
                "The recording ended without waiting for the GPU, which would have ruined an open stream capture."
                    .to_owned(),
            ),
            Some(Err(error)) => {
                errors::add_loss(format!("Waiting for the GPU failed with {}.", self.driver.error_name(error)));
            }
        }
    }

    fn detach(self, seen: Seen) {
        managed::record(self.cupti, false);
        whole_graphs::stop(self.cupti);
        if !errors::is_fatal() {
            self.cupti.unconfigure();
            match self.mode {
                Mode::InProcess => _ = finalize::schedule(self.cupti, seen, None),
                Mode::OnDemand => self.leave_running_program(seen),
                Mode::Injected => _ = subscription::hand_to(self.cupti, subscription::Listener::Watch),
            }
        }
        contexts::forget();
    }

    /// A server must never crash for our sake, so one whose threads take turns has to be quiet for much longer.
    fn leave_running_program(&self, seen: Seen) {
        let quiet = if seen.callers == Callers::SEVERAL { finalize::LONG_QUIET } else { finalize::QUIET };
        let until = match finalize::schedule(self.cupti, seen, Some(quiet)) {
            Ok(finalize::QUIET) => return,
            Ok(quiet) => {
                format!("until at most one of its threads has called CUDA for {} s", quiet.as_secs())
            }
            Err(Obstacle::OldRelease) => {
                "for good, since a release before 12.5 cannot detach safely".to_owned()
            }
            Err(Obstacle::Graphs) => "for good, since detaching could break CUDA graphs".to_owned(),
        };
        let pid = std::process::id();
        let warning = format!(
            "CUPTI stays attached to process {pid} {until}. Meanwhile a launch is up to a sixth slower."
        );
        self.session.new_writer().write(&Record::Warning(&warning));
    }
}

/// Turns the recording of GPU work on or off, as the session's gate now says. Work that was submitted
/// while it was on is recorded whenever it runs.
pub(crate) fn follow_gate() {
    if let Some(why) = with_client(|client| client.as_mut()?.follow_gate().err()) {
        errors::add_loss(format!("Some GPU work may be missing: {why}."));
    }
}

/// Starts to record, after a start [on demand](Mode::OnDemand).
pub(crate) fn release() {
    with_client(|client| client.as_mut().map(|client| client.is_held = false));
    follow_gate();
    sink::begin_at(clock::now());
}

/// Writes out the last records of a process that is ending. Call it under a `ReentryGuard`.
pub(crate) fn stop_at_exit() {
    if let Some(client) = with_client(Option::take) {
        flusher::finish(client.cupti);
    }
}

/// Writes out the last records, and detaches. Returns why GPU work is missing, if it is. Call it under a `ReentryGuard`.
pub(crate) fn stop() -> Option<String> {
    let mut client = with_client(Option::take)?;
    // Off first, so that our own waiting is not in the report.
    let _ = client.enable(false);
    let unwatched = Instant::now();
    let are_current = if client.mode == Mode::OnDemand {
        flusher::drain(client.cupti, LONGEST_DRAIN);
        thread::sleep(FOR_OTHER_WAITS);
        // It is then finalised only after a quiet second in any case.
        true
    } else {
        client.wait_for_gpu();
        // After a short wait, few others can have been waiting too, and a loop of short recordings should stay quick.
        thread::sleep(unwatched.elapsed().min(FOR_OTHER_WAITS));
        flusher::flush(client.cupti, true);
        unwatched.elapsed() < BRIEFLY
    };
    let are_known = client.session.store.header.options.api_calls && are_current;
    let mut seen = sink::seen();
    if !are_known {
        seen.callers = Callers::SEVERAL;
    }
    // What has not finished may be a graph.
    seen.has_graphs |= client.mode == Mode::OnDemand && buffers::await_work();
    if client.mode == Mode::OnDemand {
        flusher::finish(client.cupti);
        if flusher::is_running() {
            let warning =
                "CUPTI did not hand over its records in time, so GPU work is missing, and it stays attached.";
            client.session.new_writer().write(&Record::Warning(warning));
            finalize::forbid();
            return None;
        }
    }
    sink::close();
    client.detach(seen);
    errors::take_loss()
}

/// Runs `work`, which repeats names given long ago. Their streams may be gone, and asking CUPTI about a
/// destroyed stream crashes it, so those names keep their handles and are not tied to work.
pub(crate) fn with_stale_handles<T>(work: impl FnOnce() -> T) -> T {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            STALE_HANDLES.set(false);
        }
    }
    STALE_HANDLES.set(true);
    let _reset = Reset;
    work()
}

/// The number that GPU records give the stream with this handle, if CUPTI can be asked.
pub(crate) fn stream_number(handle: u64) -> Option<u32> {
    with_client(|client| {
        if STALE_HANDLES.get() || errors::is_fatal() {
            return None;
        }
        client.as_ref()?.cupti.stream_number(0, handle as usize, false)
    })
}
