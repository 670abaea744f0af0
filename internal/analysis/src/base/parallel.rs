//! Runs two independent pieces of the analysis at once.

use std::{panic, thread};

/// With less GPU work than this, an analysis takes a few milliseconds and a thread gains nothing.
const WORK_WORTH_A_THREAD: usize = 4000;

/// Runs both, on two threads if the capture has enough `work` and the system gives a thread.
pub(crate) fn both<A: Send, B>(
    work: usize,
    first: impl Fn() -> A + Sync,
    second: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let helper =
            (work >= WORK_WORTH_A_THREAD).then(|| thread::Builder::new().spawn_scoped(scope, &first));
        let second = second();
        match helper {
            Some(Ok(helper)) => (helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), second),
            _ => (first(), second),
        }
    })
}
