//! Sends events to the *sinks* that are listening: a foreign tool through NVTX's calls, our injected
//! recorder through its table, and the recorder of `nvtx-profile` through its own.

extern crate alloc;

mod allocator;
mod emit;
mod fields;
mod foreign;
#[cfg(feature = "std")]
mod id_map;
#[cfg(feature = "std")]
mod kept;
/// `nvtx-profile` turns `std` on, so without it no recorder attaches late.
#[cfg(not(feature = "std"))]
mod kept {
    pub(super) fn insert(_: super::names::Key, _: Option<&super::label::DomainRecord>, _: &str) {}
    pub(super) fn remove(_: super::names::Key) {}
    pub(super) fn replay(_: bool) {}
}
mod json;
mod label;
#[cfg(feature = "std")]
mod lock;
mod names;
mod outcome;
#[cfg(all(feature = "std", not(windows)))]
mod process;
/// Windows has no `fork`, and unloads a library whatever its threads hold.
#[cfg(all(feature = "std", windows))]
mod process {
    pub(super) fn forks() -> u32 {
        0
    }
    pub(super) fn must_ask_std_for_thread_name() -> bool {
        true
    }
}
#[cfg(feature = "tracing")]
mod ration;
mod recorder;
#[cfg(feature = "tracing")]
mod spans;
mod state;
mod task;
mod text;
#[cfg_attr(not(feature = "std"), path = "no_thread.rs")]
mod thread;
#[cfg(feature = "std")]
mod thread_name;
mod trie;

use core::sync::atomic::AtomicPtr;

pub(crate) use allocator::allocation;
pub(crate) use emit::{Pushed, Started, count, mark, push, push_plain, start};
pub(crate) use foreign::{Step, SyncHandle};
#[cfg(feature = "cudarc")]
pub(crate) use kept::set_owner;
pub(crate) use label::{Labels, intern};
pub(crate) use names::{Resource, name_cuda, name_thread};
pub(crate) use outcome::Outcome;
#[cfg(feature = "tracing")]
pub(crate) use spans::Spans;
pub(crate) use state::{Hook, set_hook, watches_allocator, watches_gc};
pub use state::{attach, detach, enabled, name_live_objects, outer_tool};
pub(crate) use task::Task;

impl<T> trie::Trie<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()))
    }
}

/// Moves a branch out of the way of the code around it.
#[cold]
#[inline(always)]
fn unlikely() {}
