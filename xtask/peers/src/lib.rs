//! The same work through us and through each peer. Every function does it `count` times.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::LazyLock;

use nvtx::alloc::Traced;
use tracing::Dispatch;
use tracing_subscriber::layer::Identity;
use tracing_subscriber::prelude::*;

/// A name, and the work.
pub type Subject = (&'static str, fn(u64));

/// An empty range with a constant name.
pub const RANGES: [Subject; 3] = [("c", c), ("nvidia", nvidia), ("ours", ours)];

/// Nothing but allocating: a thousand small blocks are made and filled, then freed.
pub const ALLOCATORS: [Subject; 2] =
    [("bare", |count| churn::<1000>(&System, count)), ("ours", |count| churn::<1000>(&TRACED, count))];

/// The worst case: `malloc` and `free` of one block, which never leaves the thread's cache.
pub const ALLOCATORS_ONE_BLOCK: [Subject; 2] =
    [("bare", |count| churn::<1>(&System, count)), ("ours", |count| churn::<1>(&TRACED, count))];

static TRACED: Traced<System> = Traced::new(System);

/// A span without fields: made, entered, left and closed.
pub const LAYERS: [Subject; 4] = [
    ("bare", |count| spans(tracing_subscriber::registry().into(), count)),
    ("empty_layer", |count| spans(tracing_subscriber::registry().with(Identity::new()).into(), count)),
    ("nvidia", |count| {
        spans(tracing_subscriber::registry().with(nvidia::tracing::NvtxLayer::default()).into(), count)
    }),
    ("ours", |count| spans(tracing_subscriber::registry().with(nvtx::tracing::Layer::new()).into(), count)),
];

/// Our ranges with more to them than a constant name.
pub const FORMS: [Subject; 4] = [
    ("constant", ours),
    ("generic", |count| (0..count).for_each(|_| generic::<f32>())),
    ("payload", |count| (0..count).for_each(|index| nvtx::range!("step", payload = index, { body() }))),
    ("formatted", |count| (0..count).for_each(|index| nvtx::range!("step {index}", { body() }))),
];

#[nvtx::annotate(generics)]
#[expect(clippy::extra_unused_type_parameters, reason = "it is in the range's name")]
fn generic<T>() {
    body();
}

/// Stands for the work inside a range, as the same statement does in `ranges.c`.
#[inline(always)]
fn body() {
    // SAFETY: it is empty.
    unsafe { std::arch::asm!("", options(nostack, preserves_flags)) }
}

fn c(count: u64) {
    unsafe extern "C" {
        safe fn c_ranges(count: u64);
    }
    c_ranges(count);
}

/// Its cheapest form too: a registered string.
fn nvidia(count: u64) {
    static DOMAIN: LazyLock<nvidia::Domain> = LazyLock::new(|| nvidia::Domain::new(c"nvidia"));
    let name = DOMAIN.register_string(c"step");
    for _ in 0..count {
        let _range = DOMAIN.local_range(name);
        body();
    }
}

fn ours(count: u64) {
    for _ in 0..count {
        let _range = nvtx::range!("step");
        body();
    }
}

/// Both allocators go through one copy of this loop, called as a program calls its global allocator.
#[inline(never)]
fn churn<const BLOCKS: usize>(allocator: &dyn GlobalAlloc, count: u64) {
    let allocator = black_box(allocator);
    let layout = |index: usize| Layout::from_size_align(16 + index * 104 % 240, 8).expect("a small layout");
    for _ in 0..count.div_ceil(BLOCKS as u64) {
        // SAFETY: no layout is empty, and each block is written within its size and freed once.
        unsafe {
            let blocks: [_; BLOCKS] = std::array::from_fn(|index| {
                let block = allocator.alloc(layout(index));
                assert!(!block.is_null());
                block.write_bytes(1, layout(index).size());
                block
            });
            blocks.iter().enumerate().for_each(|(index, &block)| allocator.dealloc(block, layout(index)));
        }
    }
}

fn spans(dispatch: Dispatch, count: u64) {
    tracing::dispatcher::with_default(&dispatch, || {
        for _ in 0..count {
            tracing::info_span!("step").in_scope(body);
        }
    });
}

/// Attaches a recorder that records nothing, which leaves our own share of a recorded range.
pub fn attach_empty_recorder() {
    use nvtx_sys::bridge::{Details, Site, Table};

    extern "C" fn site(_: *const Site) -> u32 {
        1
    }
    extern "C" fn push(_: u32, _: *const Details) -> u32 {
        1
    }
    extern "C" fn start(_: u32, _: *const Details) -> u64 {
        1
    }
    static TABLE: Table = Table { site, push, start, ..Table::NONE };
    nvtx::__private::attach(&TABLE);
}
