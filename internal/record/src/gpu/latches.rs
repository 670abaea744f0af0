//! Keeps the program's other threads out of the few CUDA calls that must not overlap something that the recorder does.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::calls::{self, CallData};
use super::cupti::{Cupti, Subscriber};

/// Neither side waits longer for the other, which may be waiting for it in turn.
const PATIENCE: Duration = Duration::from_secs(1);

/// Counts the threads that are in some operation, and can hold new ones back.
#[derive(Debug)]
pub(super) struct Latch {
    is_watched: AtomicBool,
    is_closed: AtomicBool,
    inside: AtomicU32,
}

/// CUPTI 12 can deadlock if it is told to stop recording kernels while it prepares one for its first launch.
pub(super) static LAUNCHES: Latch = Latch::new();
/// Waiting for a context ruins a stream capture that is open in it.
pub(super) static CAPTURES: Latch = Latch::new();

thread_local! {
    static IN_LAUNCH: Cell<bool> = const { Cell::new(false) };
}

/// A call of the driver's that passes a latch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Passage {
    Launch,
    BeginCapture,
    EndCapture,
}

impl Passage {
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        const PREFIXES: [(&str, Passage); 7] = [
            ("Launch", Passage::Launch),
            ("GraphLaunch", Passage::Launch),
            ("GraphInstantiate", Passage::Launch),
            ("ModuleLoad", Passage::Launch),
            ("LibraryLoad", Passage::Launch),
            ("StreamBeginCapture", Passage::BeginCapture),
            ("StreamEndCapture", Passage::EndCapture),
        ];
        let stem = calls::stem(name);
        PREFIXES.iter().find(|(prefix, _)| stem.starts_with(prefix.as_bytes())).map(|&(_, passage)| passage)
    }

    fn latch(self) -> &'static Latch {
        if self == Self::Launch { &LAUNCHES } else { &CAPTURES }
    }

    /// # Safety
    /// `data` is that of a callback of the call.
    pub(super) unsafe fn on_call(self, data: *const c_void) {
        let latch = self.latch();
        if !latch.is_watched.load(SeqCst) {
            return;
        }
        // SAFETY: as the caller promises.
        let call = unsafe { &*data.cast::<CallData>() };
        match (self, call.is_exit()) {
            (Self::Launch, false) => {
                latch.enter();
                IN_LAUNCH.set(true);
            }
            (Self::Launch, true) if IN_LAUNCH.replace(false) => latch.leave(),
            (Self::BeginCapture, false) => latch.enter(),
            // SAFETY: this is the call's exit.
            (Self::BeginCapture, true) if unsafe { !call.has_succeeded() } => latch.leave(),
            (Self::EndCapture, true) => latch.leave(),
            _ => {}
        }
    }
}

/// Starts afresh, and asks for the callbacks of the latches that are wanted.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber, launches: bool, captures: bool) {
    for (latch, is_wanted) in [(&LAUNCHES, launches), (&CAPTURES, captures)] {
        latch.inside.store(0, SeqCst);
        latch.is_watched.store(is_wanted, SeqCst);
    }
    let is_watched = |name: &[u8]| Passage::of(name).is_some_and(|call| call.latch().is_watched.load(SeqCst));
    for (domain, id) in calls::find_in_driver(cupti, is_watched) {
        cupti.enable_callback(subscriber, domain, id);
    }
}

impl Latch {
    const fn new() -> Self {
        Self {
            is_watched: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            inside: AtomicU32::new(0),
        }
    }

    fn enter(&self) {
        loop {
            let has_opened = wait_until(|| !self.is_closed.load(SeqCst));
            self.inside.fetch_add(1, SeqCst);
            if !has_opened || !self.is_closed.load(SeqCst) {
                return;
            }
            self.leave();
        }
    }

    /// What began before the recording was never counted.
    fn leave(&self) {
        let _ = self.inside.fetch_update(SeqCst, SeqCst, |inside| inside.checked_sub(1));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inside.load(SeqCst) == 0
    }

    /// Holds new threads back, waits for those inside, and runs `work`. Patience may run out on either side.
    pub(super) fn while_closed<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_closed.store(true, SeqCst);
        wait_until(|| self.is_empty());
        let result = work();
        self.is_closed.store(false, SeqCst);
        result
    }
}

/// Returns false if [`PATIENCE`] ran out first.
fn wait_until(holds: impl Fn() -> bool) -> bool {
    let mut start = None;
    while !holds() {
        if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_micros(20));
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_is_inside_while_a_latch_is_closed_unless_they_never_leave() {
        let (latch, busy, done) = (Latch::new(), AtomicU32::new(0), AtomicBool::new(false));
        let overlaps = thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while !done.load(SeqCst) {
                        latch.enter();
                        busy.fetch_add(1, SeqCst);
                        thread::yield_now();
                        busy.fetch_sub(1, SeqCst);
                        latch.leave();
                    }
                });
            }
            let overlaps = |_: &u32| {
                thread::yield_now();
                latch.while_closed(|| latch.is_empty() && busy.load(SeqCst) > 0)
            };
            let overlaps = (0..100).filter(overlaps).count();
            done.store(true, SeqCst);
            overlaps
        });
        latch.enter();
        assert_eq!((overlaps, latch.while_closed(|| latch.is_empty())), (0, false));
    }
}
