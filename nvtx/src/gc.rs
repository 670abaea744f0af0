//! Shows the pauses of a garbage collector, a pool or an embedded runtime, and expensive drops, as
//! ranges in the domain `gc`.
//!
//! ```
//! use nvtx::gc::{self, Collection};
//! # let sweep = || 4096;
//!
//! gc::set_enabled(true); // or run with NVTX_HOOKS=gc
//!
//! let pause = gc::begin(Collection::Full);
//! let freed = sweep();
//! pause.end(freed);
//! ```

use core::panic::Location;

use crate::engine::{self, Hook};
use crate::event::{Callsite, Event, Naming};
use crate::range::{Range, no_range};

/// Turns the hook on or off, whatever `NVTX_HOOKS` says. The [module](self) has an example.
pub fn set_enabled(enabled: bool) {
    engine::set_hook(Hook::Gc, enabled);
}

/// How much of the heap a pause covers. See [`begin`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Collection {
    /// All of it. The range is called `full collection`.
    Full,
    /// One step, or the young generation. The range is called `incremental collection`.
    Incremental,
}

/// A pause in progress on this thread. Dropping it ends the pause with no byte count. See [`begin`].
#[derive(Debug)]
#[must_use = "the pause ends at once unless it has a name: write `let _pause = …`, not `let _ = …`"]
pub struct Pause(Range);

impl Pause {
    /// Ends the pause. The bytes that it freed become the range's payload.
    #[inline]
    pub fn end(mut self, bytes_freed: usize) {
        self.0.pushed.pop_with(&engine::Outcome::number("bytes_freed", bytes_freed.into()));
    }
}

/// Begins a pause.
///
/// ```
/// let mut pool = vec![vec![0_u8; 1024]; 8];
/// let pause = nvtx::gc::begin(nvtx::gc::Collection::Incremental);
/// let freed = pool.drain(4..).map(|block| block.capacity()).sum();
/// pause.end(freed);
/// ```
#[inline]
#[track_caller]
pub fn begin(collection: Collection) -> Pause {
    static FULL: Callsite = Callsite::own("gc", Naming::Text("full collection"));
    static INCREMENTAL: Callsite = Callsite::own("gc", Naming::Text("incremental collection"));
    let site = match collection {
        Collection::Full => &FULL,
        Collection::Incremental => &INCREMENTAL,
    };
    Pause(if engine::watches_gc() { Event::at(site).place(Location::caller()).push() } else { no_range() })
}

/// Drops `value` inside a range named after its type, such as `drop alloc::vec::Vec<u8>`.
///
/// ```
/// let cache: Vec<String> = (0..10_000).map(|key| key.to_string()).collect();
/// nvtx::gc::drop(cache);
/// ```
#[inline]
#[track_caller]
pub fn drop<T>(value: T) {
    static SITE: Callsite = Callsite::own("gc", Naming::Prefix("drop "));
    let place = Location::caller();
    let _range =
        engine::watches_gc().then(|| Event::at(&SITE).name(core::any::type_name::<T>()).place(place).push());
    core::mem::drop(value);
}
