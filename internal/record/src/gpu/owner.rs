//! Which process has used CUPTI. Its forked children cannot, and may have inherited our locks held.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// That process's id, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Notes that this process uses CUPTI.
pub(super) fn claim() {
    OWNER.store(process::id(), Relaxed);
}

/// Whether this very process has used CUPTI.
pub(crate) fn has_used_cupti() -> bool {
    OWNER.load(Relaxed) == process::id()
}

/// Whether this process was forked from one that had.
pub(super) fn is_an_ancestor() -> bool {
    OWNER.load(Relaxed) != 0 && !has_used_cupti()
}
