//! Runs something once, without `std`. It takes its atomics from its parent so that loom can check it.

use core::sync::atomic::Ordering::{Acquire, Release};

use super::{AtomicUsize, os};

pub(super) const NOT_STARTED: usize = 0;
const DONE: usize = usize::MAX;

/// [`NOT_STARTED`], [`DONE`], or the id of the thread that is running it.
pub(super) struct Once(pub(super) AtomicUsize);

impl Once {
    /// Runs `work` unless it has been run, and waits if another thread is running it. Returns false
    /// only when called from inside `work`, where the C headers would hang.
    #[inline]
    pub(super) fn run(&self, work: impl FnOnce()) -> bool {
        self.0.load(Acquire) == DONE || self.contend(work)
    }

    #[cold]
    fn contend(&self, work: impl FnOnce()) -> bool {
        let this_thread = os::thread_id() as usize;
        match self.0.compare_exchange(NOT_STARTED, this_thread, Acquire, Acquire) {
            Ok(_) => {
                work();
                self.0.store(DONE, Release);
            }
            Err(runner) if runner == this_thread => return false,
            Err(_) => {
                while self.0.load(Acquire) != DONE {
                    os::yield_now();
                }
            }
        }
        true
    }
}
