//! Finds a tool and lets it fill the slots, as version 3 of the headers' load sequence does.
//! What is public here is for `nvtx` alone.

mod extension;
mod once;
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(windows), path = "linux.rs")]
mod os;
mod search;
mod slots;

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use once::{Once, Progress};
pub use os::{thread_id, with_variable};
use search::Initializer;

use crate::functions::Module;
use crate::{bridge, ffi};

impl Once {
    const fn new() -> Self {
        Self { state: AtomicU32::new(once::NOT_STARTED), runner: AtomicU32::new(0) }
    }
}

static SEARCH: Once = Once::new();
/// Whether events should go to the slots. Like [`BRIDGE`], it is written only inside [`SEARCH`].
static FOREIGN: AtomicBool = AtomicBool::new(false);
static BRIDGE: BridgeCell = BridgeCell(UnsafeCell::new(None));

/// Our copy of the recorder's table. Its own may be shorter, and the copy spares each call a check of that.
struct BridgeCell(UnsafeCell<Option<bridge::Table>>);

// SAFETY: it is written only inside `SEARCH`, and read only once that is over.
unsafe impl Sync for BridgeCell {}

/// What the search found. It stays for the life of the process.
#[derive(Clone, Copy, Debug)]
pub enum Tool {
    /// Nothing is listening.
    None,
    /// A tool that speaks NVTX alone.
    Foreign,
    /// Our recorder.
    Bridge(&'static bridge::Table),
}

/// Searches if need be. There is no answer yet for a call from inside the tool's own initializer.
/// A child that was forked during the search has no tool.
pub fn tool() -> Option<Tool> {
    match search() {
        Progress::Running => None,
        Progress::Abandoned => Some(Tool::None),
        // SAFETY: the search is over, so nothing writes it again.
        Progress::Done => Some(match unsafe { &*BRIDGE.0.get() } {
            Some(table) => Tool::Bridge(table),
            None if FOREIGN.load(Relaxed) => Tool::Foreign,
            None => Tool::None,
        }),
    }
}

#[inline]
fn search() -> Progress {
    SEARCH.run(attach)
}

/// The function that the tool put in a slot, if any.
#[inline]
pub(crate) fn function(module: Module, slot: u32) -> Option<*mut c_void> {
    match module {
        Module::PAYLOAD => extension::PAYLOAD.function(slot),
        Module::COUNTERS => extension::COUNTERS.function(slot),
        _ if search() == Progress::Done => slots::function(module as usize, slot as usize),
        _ => None,
    }
}

fn attach() {
    let Ok(found) = search::find(Initializer::Core) else { return };
    type Initialize = unsafe extern "C" fn(ffi::NvtxGetExportTableFunc_t) -> core::ffi::c_int;
    slots::open();
    // SAFETY: this is the signature that NVTX gives a tool's initializer.
    let attached = unsafe {
        core::mem::transmute::<*mut c_void, Initialize>(found.initializer)(Some(slots::export_table)) != 0
    };
    slots::close(attached);
    match found.library {
        Some(library) if !attached => library.close(),
        Some(library) if connect_bridge(&library) => {}
        _ => FOREIGN.store(attached, Relaxed),
    }
}

/// If the library is our recorder, keeps its table and returns true. Call it inside [`SEARCH`].
fn connect_bridge(library: &os::Library) -> bool {
    let Some(entry) = library.symbol(bridge::SYMBOL) else { return false };
    // SAFETY: the bridge gives this symbol this type.
    let table = unsafe { core::mem::transmute::<*mut c_void, bridge::Entry>(entry)() };
    if table.is_null() {
        // It is ours, but is not recording.
        return true;
    }
    // SAFETY: it is the table of some release, whose library is never unloaded.
    let Some(table) = (unsafe { bridge::Table::read(table) }) else { return false };
    // SAFETY: only this thread is inside `SEARCH`, and nothing reads the cell until that is over.
    unsafe { BRIDGE.0.get().write(Some(table)) };
    true
}

/// Whether the tool implements `nvtxRangePopPayload`. The call's result cannot tell: a tool that
/// keeps no depths may give the same one as an empty slot.
pub fn pops_payloads() -> bool {
    function(Module::PAYLOAD, ffi::NVTX3EXT_CBID_nvtxRangePopPayload).is_some()
}

/// Whether the tool implements `nvtxRangeEndPayload`.
pub fn ends_payloads() -> bool {
    function(Module::PAYLOAD, ffi::NVTX3EXT_CBID_nvtxRangeEndPayload).is_some()
}
