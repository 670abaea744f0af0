//! Keeps the recorder from recording itself.
//!
//! The recorder allocates, and a program's allocator may emit events. So the recorder does all of its
//! work under a [`ReentryGuard`], and ignores an event that arrives on a thread that holds one.

use std::cell::Cell;

thread_local! {
    /// How many guards this thread holds.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// While one exists, this thread's events are ignored.
#[derive(Debug)]
pub(crate) struct ReentryGuard(());

impl ReentryGuard {
    /// Marks this thread as inside the recorder, whether or not it was already.
    #[inline]
    pub(crate) fn enter() -> Self {
        DEPTH.set(DEPTH.get() + 1);
        Self(())
    }

    /// Marks this thread as inside the recorder, or gives `None` if it already is.
    #[inline]
    pub(crate) fn try_enter() -> Option<Self> {
        (!is_inside()).then(Self::enter)
    }
}

impl Drop for ReentryGuard {
    #[inline]
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

/// Whether this thread holds a guard.
#[inline(always)]
pub(crate) fn is_inside() -> bool {
    DEPTH.get() != 0
}

/// Runs `work` under a guard.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> T {
    let _guard = ReentryGuard::enter();
    work()
}
