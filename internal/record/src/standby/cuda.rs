//! Attaches to CUPTI and detaches for a capture, but never while the process ends.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{process, thread};

use crate::session::Session;
use crate::{gpu, lock, os, reentry};

/// How long the end of the process waits for attaching or detaching to finish.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// The id of the process that initialised CUDA.
static STARTED_IN: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// It is held while CUPTI is attached or detached.
static BUSY: Mutex<()> = Mutex::new(());

pub(super) fn started() {
    STARTED_IN.store(process::id(), Relaxed);
    os::at_exit(exiting);
}

/// CUPTI is loaded only into a process that uses CUDA.
pub(super) fn is_in_use() -> bool {
    STARTED_IN.load(Relaxed) == process::id()
}

pub(super) fn attach(session: &Arc<Session>) -> Result<(), gpu::Refusal> {
    let _busy = lock(&BUSY);
    if !IS_EXITING.load(Relaxed) {
        gpu::start(session, gpu::Mode::OnDemand)?;
        // Again, so that it runs before the handlers that CUPTI has just added.
        os::at_exit(exiting);
    }
    Ok(())
}

pub(super) fn detach() {
    let _busy = lock(&BUSY);
    gpu::stop();
}

extern "C" fn exiting() {
    if !is_in_use() || IS_EXITING.swap(true, Relaxed) {
        return;
    }
    let start = Instant::now();
    while start.elapsed() < EXIT_PATIENCE {
        if let Ok(_busy) = BUSY.try_lock() {
            return reentry::guarded(gpu::stop_at_exit);
        }
        thread::sleep(Duration::from_millis(5));
    }
}
