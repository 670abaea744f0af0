//! A Linux program without `std`.
#![no_std]
#![no_main]

use core::alloc::{GlobalAlloc, Layout};
use core::task::{Context, Waker};

#[link(name = "c")]
unsafe extern "C" {
    fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    fn free(block: *mut u8);
    safe fn abort() -> !;
}

struct Malloc;

// SAFETY: C's allocator keeps the same promises.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is a multiple of the alignment.
        unsafe { aligned_alloc(layout.align(), layout.pad_to_align().size()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: it came from `alloc`.
        unsafe { free(block) }
    }
}

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    portable::probe_function(3);
    let poll = core::pin::pin!(portable::probe_future(3)).poll(&mut Context::from_waker(Waker::noop()));
    i32::from(poll.is_pending())
}
