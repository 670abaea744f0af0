//! Shows large allocations as ranges, so that a stall in the allocator has a name.
//!
//! ```
//! use std::alloc::System;
//!
//! #[global_allocator]
//! static ALLOCATOR: nvtx::alloc::Traced<System> = nvtx::alloc::Traced::new(System);
//!
//! nvtx::alloc::set_enabled(true); // or run with NVTX_HOOKS=alloc
//! let staging = vec![1_u8; 1 << 20];
//! ```
//!
//! The ranges are `alloc`, `realloc` and `free`, in the domain `alloc`, with the size in bytes as
//! their payload. After each, the counter `live bytes` gives the bytes allocated less the bytes
//! freed, in blocks of any size, since recording began.

use core::alloc::{GlobalAlloc, Layout};

use crate::engine::{self, Hook};
use crate::event::{Callsite, Naming};

static ALLOC: Callsite = Callsite::own("alloc", Naming::Text("alloc"));
static REALLOC: Callsite = Callsite::own("alloc", Naming::Text("realloc"));
static FREE: Callsite = Callsite::own("alloc", Naming::Text("free"));

/// Turns the hook on or off, whatever `NVTX_HOOKS` says. The [module](self) has an example.
pub fn set_enabled(enabled: bool) {
    engine::set_hook(Hook::Alloc, enabled);
}

/// Wraps an allocator. It adds one load and one branch until the hook is on and a tool is attached.
///
/// ```
/// use nvtx::alloc::Traced;
/// use std::alloc::System;
///
/// #[global_allocator]
/// static ALLOCATOR: Traced<System> = Traced::new(System).with_floor(4096);
///
/// let _: &System = ALLOCATOR.inner();
/// ```
#[derive(Debug)]
pub struct Traced<A> {
    inner: A,
    floor: usize,
}

impl<A> Traced<A> {
    /// Traces blocks of 64 KiB or more.
    pub const fn new(inner: A) -> Self {
        Self { inner, floor: 64 << 10 }
    }

    /// Traces blocks of `bytes` or more.
    pub const fn with_floor(mut self, bytes: usize) -> Self {
        self.floor = bytes;
        self
    }

    /// The allocator that does the work.
    pub const fn inner(&self) -> &A {
        &self.inner
    }

    /// Runs `call`, which takes a block from `old` to `new` bytes, and returns null if it fails.
    fn trace(
        &self,
        site: &'static Callsite,
        old: usize,
        new: usize,
        call: impl FnOnce() -> *mut u8,
    ) -> *mut u8 {
        let shown = (old.max(new) >= self.floor).then_some((site, if new == 0 { old } else { new }));
        engine::allocation(shown, new as isize - old as isize, call)
    }
}

/// The method of `GlobalAlloc` with this signature. Its traced twin takes the same arguments, so
/// that the usual path is a test and a jump, and stores nothing.
macro_rules! forward {
    ($method:ident($($argument:ident: $type:ty),*) $(-> $block:ty)?, |$this:ident, $call:ident| $traced:expr) => {
        #[inline]
        unsafe fn $method(&self, $($argument: $type),*) $(-> $block)? {
            #[cold]
            #[inline(never)]
            unsafe fn traced<A: GlobalAlloc>($this: &Traced<A>, $($argument: $type),*) $(-> $block)? {
                // SAFETY: the caller's promises are the same.
                let $call = || unsafe { $this.inner.$method($($argument),*) };
                $traced
            }
            // SAFETY: as above.
            unsafe {
                if engine::watches_allocator() { traced(self, $($argument),*) } else { self.inner.$method($($argument),*) }
            }
        }
    };
}

// SAFETY: each method passes its arguments to the same method of `inner`, once, and returns the result.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Traced<A> {
    forward!(alloc(layout: Layout) -> *mut u8, |this, call| this.trace(&ALLOC, 0, layout.size(), call));
    forward!(alloc_zeroed(layout: Layout) -> *mut u8, |this, call| this.trace(&ALLOC, 0, layout.size(), call));
    forward!(realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8, |this, call| {
        this.trace(&REALLOC, layout.size(), size, call)
    });
    forward!(dealloc(block: *mut u8, layout: Layout), |this, call| {
        this.trace(&FREE, layout.size(), 0, || {
            call();
            block
        });
    });
}
