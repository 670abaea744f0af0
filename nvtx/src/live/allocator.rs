//! What the allocator hook does once it is watching.

use core::sync::atomic::AtomicIsize;
use core::sync::atomic::Ordering::Relaxed;

use super::state::{self, Hook};
use super::thread;
use crate::event::{Callsite, Event, Naming};

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

pub(super) fn restart_count() {
    LIVE_BYTES.store(0, Relaxed);
}

/// Runs `call`, which changes the live bytes by `growth` unless it returns null. If it is large
/// enough to be `shown`, that has its range's site and payload.
#[inline]
pub(crate) fn allocation(
    shown: Option<(&'static Callsite, usize)>,
    growth: isize,
    call: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    static COUNTER: Callsite = Callsite::own("alloc", Naming::Text("live bytes"));
    if !state::is_live(Hook::Alloc) {
        return call();
    }
    let range =
        shown.and_then(|(site, bytes)| thread::in_allocator(|| Event::at(site).payload(bytes).push()));
    let block = call();
    let growth = if block.is_null() { 0 } else { growth };
    let live = LIVE_BYTES.fetch_add(growth, Relaxed).wrapping_add(growth);
    if let Some(range) = range {
        thread::in_allocator(|| {
            range.end();
            Event::at(&COUNTER).payload(live).count();
        });
    }
    block
}
