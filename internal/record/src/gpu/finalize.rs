//! Puts CUDA back as it was after a recording that ends before its process, when that is safe.
//!
//! A recording leaves every later launch about a sixth slower, and only finalising undoes that. But
//! finalising now and then crashes another thread that is in CUDA, and leaks some 80 KiB. So it is done at once
//! only for the first few recordings, and only if no other thread called CUDA in them or just after. Otherwise the
//! driver's calls are watched until at most one thread has made any for a second, and it is done on that thread.
//!
//! Finalising also frees what a recorded graph still points to, and its next launch then makes the GPU fail. That
//! befalls a graph that was timed whole, and one that was timed by node and launched again after the recording. So
//! once there may be either, CUPTI is never finalised.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use super::cupti::{self, *};
use super::subscription::{self, Listener};
use super::{Refusal, buffers, driver, owner, whole_graphs};
use crate::reentry::ReentryGuard;
use crate::{lock, os};

/// How many recordings finalise as they end.
const AT_ONCE: u32 = 4;
/// How long the calls are watched before that. On a GPU that processes share, another thread's call can outlast a short
/// recording, which then never hears of that thread.
const GLANCE: Duration = Duration::from_millis(30);
/// How long the calls are otherwise watched at a time.
pub(super) const QUIET: Duration = Duration::from_secs(1);
pub(super) const LONG_QUIET: Duration = Duration::from_secs(30);
/// CUPTI 12.5. Finalising an earlier one ruins an open stream capture and, before 12.4, any graph that was traced.
const SAFE_VERSION: u32 = 23;

/// Which threads have called CUDA: none, one with this number, or several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Callers(u64);

impl Callers {
    pub(super) const NONE: Self = Self(0);
    /// Or it is not known.
    pub(super) const SEVERAL: Self = Self(u64::MAX);

    pub(super) fn and(self, thread: u64) -> Self {
        if self == Self::NONE || self.0 == thread { Self(thread) } else { Self::SEVERAL }
    }
}

/// What a recording saw of the program.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub(super) callers: Callers,
    /// It launched a graph.
    pub(super) has_graphs: bool,
}

/// Why CUPTI will never be finalised.
#[derive(Clone, Copy, Debug)]
pub(super) enum Obstacle {
    OldRelease,
    Graphs,
}

#[derive(Debug)]
struct Schedule {
    recordings: u32,
    /// While the calls are watched, when to look at what has been seen.
    watch: Option<Instant>,
    /// The time from one look to the next. It never shrinks, since a later recording may have seen less.
    quiet: Duration,
    /// A graph may not survive finalising.
    has_fragile_graphs: bool,
    has_thread: bool,
    exiting: bool,
}

static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule {
    recordings: 0,
    watch: None,
    quiet: QUIET,
    has_fragile_graphs: false,
    has_thread: false,
    exiting: false,
});
/// The [`Callers`] since the last look, each by [`this_thread`].
static CALLERS: AtomicU64 = AtomicU64::new(0);
/// How many threads are in a call.
static INSIDE: AtomicU32 = AtomicU32::new(0);
/// The one thread that called before the last look, or 0.
static LONE_CALLER: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// Set by a thread that holds the schedule, and makes a call so as to finalise CUPTI at its exit.
    static FINALIZING: Cell<bool> = const { Cell::new(false) };
    static FINALIZED: Cell<bool> = const { Cell::new(false) };
}

/// A number that no other living thread has, and that costs no system call.
fn this_thread() -> u64 {
    FINALIZING.with(|local| ptr::from_ref(local).addr() as u64)
}

/// Gets the callbacks for a recording, once a finalisation that is under way is over, and calls off one that is due.
pub(super) fn subscribe(cupti: &Cupti) -> Result<Subscriber, Refusal> {
    let mut schedule = lock(&SCHEDULE);
    schedule.watch = None;
    subscription::hand_to(cupti, Listener::Recording)
}

/// Finalises CUPTI now or later. Call it when a recording has ended. Given a time that must be `quiet`, it is never now.
/// Returns the time that must be.
pub(super) fn schedule(cupti: &Cupti, seen: Seen, quiet: Option<Duration>) -> Result<Duration, Obstacle> {
    extern "C" fn exiting() {
        if owner::has_used_cupti() {
            lock(&SCHEDULE).exiting = true;
        }
    }
    let mut schedule = lock(&SCHEDULE);
    let Ok(watcher) = subscription::hand_to(cupti, Listener::Watch) else { return Ok(QUIET) };
    if schedule.exiting {
        return Ok(QUIET);
    } else if !cupti.version().is_ok_and(|version| version >= SAFE_VERSION) {
        return Err(Obstacle::OldRelease);
    } else if schedule.has_fragile_graphs || whole_graphs::has_survivors() {
        return Err(Obstacle::Graphs);
    }
    if schedule.recordings == 0 {
        os::at_exit(exiting);
    }
    schedule.recordings = schedule.recordings.saturating_add(1);
    schedule.quiet = schedule.quiet.max(quiet.unwrap_or(QUIET));
    schedule.watch = Some(Instant::now() + schedule.quiet);
    [&CALLERS, &LONE_CALLER].iter().for_each(|threads| threads.store(0, SeqCst));
    INSIDE.store(0, SeqCst);
    cupti.set_domain(watcher, CUPTI_CB_DOMAIN_DRIVER_API, true);
    let is_alone = quiet.is_none() && seen.callers.and(os::thread_id()) != Callers::SEVERAL;
    if is_alone && (schedule.recordings <= AT_ONCE || whole_graphs::has_left_its_mark()) {
        thread::sleep(GLANCE);
        finalize_here(&mut schedule);
    }
    if schedule.watch.is_some() && seen.has_graphs {
        (schedule.watch, schedule.has_fragile_graphs) = (None, true);
        cupti.set_domain(watcher, CUPTI_CB_DOMAIN_DRIVER_API, false);
        return Err(Obstacle::Graphs);
    }
    if schedule.watch.is_some() && !schedule.has_thread {
        let thread = thread::Builder::new().name("nvtx-finalize".to_owned());
        schedule.has_thread = os::without_signals(|| thread.spawn(wait_for_quiet)).is_ok();
    }
    Ok(schedule.quiet)
}

/// A recording has ended without showing what it saw, which may have been a graph.
pub(super) fn forbid() {
    lock(&SCHEDULE).has_fragile_graphs = true;
}

fn wait_for_quiet() {
    let _guard = ReentryGuard::enter();
    loop {
        thread::sleep(QUIET / 4);
        let mut schedule = lock(&SCHEDULE);
        let (exiting, quiet) = (schedule.exiting, schedule.quiet);
        let Some(due) = schedule.watch.as_mut().filter(|_| !exiting) else {
            return schedule.has_thread = false;
        };
        if *due <= Instant::now() {
            *due = Instant::now() + quiet;
            let callers = Callers(CALLERS.swap(0, SeqCst));
            LONE_CALLER.store(if callers == Callers::SEVERAL { 0 } else { callers.0 }, SeqCst);
            if callers == Callers::NONE {
                finalize_here(&mut schedule);
            }
        }
    }
}

/// CUPTI may be finalised only in an API-exit callback, so this makes a call to have one.
fn finalize_here(schedule: &mut Schedule) {
    let Ok(driver) = driver::already_loaded() else { return };
    FINALIZING.set(true);
    driver.version();
    FINALIZING.set(false);
    if FINALIZED.replace(false) {
        schedule.watch = None;
    }
}

/// Returns whether it worked.
///
/// # Safety
/// Call it only from an API-exit callback, while the schedule is held.
unsafe fn finalize(cupti: &Cupti) -> bool {
    // SAFETY: as the caller promises. The buffers are freed only once CUPTI has let go of them.
    unsafe {
        let is_done = cupti.finalize();
        if is_done {
            buffers::free_all();
            subscription::forget();
            whole_graphs::forget();
        }
        is_done
    }
}

/// # Safety
/// `data` is that of a callback of one of the driver's calls.
pub(super) unsafe fn on_call(data: *const c_void) {
    let Some(cupti) = cupti::loaded() else { return };
    let thread = this_thread();
    let (Ok(earlier) | Err(earlier)) =
        CALLERS.fetch_update(SeqCst, SeqCst, |callers| Some(Callers(callers).and(thread).0));
    // SAFETY: an API callback's data starts with whether this is the entry or the exit.
    if unsafe { data.cast::<u32>().read() } != CUPTI_API_EXIT {
        INSIDE.fetch_add(1, SeqCst);
        return;
    }
    // A call that began before the watch was never counted.
    let before = INSIDE.fetch_update(SeqCst, SeqCst, |inside| inside.checked_sub(1));
    if before != Ok(1) || Callers(earlier).and(thread) == Callers::SEVERAL {
        return;
    }
    let _guard = ReentryGuard::enter();
    if FINALIZING.replace(false) {
        // SAFETY: this is an exit, and `finalize_here` holds the schedule.
        FINALIZED.set(unsafe { finalize(cupti) });
    } else if LONE_CALLER.compare_exchange(thread, 0, SeqCst, SeqCst).is_ok()
        && let Ok(mut schedule) = SCHEDULE.try_lock()
        && schedule.watch.is_some()
        && !schedule.exiting
        // SAFETY: this is an exit, and the schedule is held.
        && unsafe { finalize(cupti) }
    {
        schedule.watch = None;
    }
}
