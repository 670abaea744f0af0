//! Finds a tool and lets it fill the slots, as version 3 of the headers' load sequence does.
//! What is public here is for `nvtx` alone.

mod extension;
mod once;
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(windows), path = "linux.rs")]
mod os;
mod search;
mod slots;

use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use once::Once;
pub use os::{thread_id, with_variable};
use search::Initializer;

use crate::functions::Module;
use crate::{bridge, ffi};

impl Once {
    const fn new() -> Self {
        Self(AtomicUsize::new(once::FRESH))
    }
}

static SEARCH: Once = Once::new();
/// Whether events should go to the slots. Like [`BRIDGE`], it is written only inside [`SEARCH`].
static FOREIGN: AtomicBool = AtomicBool::new(false);
static BRIDGE: AtomicPtr<bridge::Table> = AtomicPtr::new(ptr::null_mut());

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
pub fn tool() -> Option<Tool> {
    SEARCH.run(attach).then(|| {
        // SAFETY: the library that owns the table is never unloaded, and `bridge_of` checked its size.
        match unsafe { BRIDGE.load(Relaxed).as_ref() } {
            Some(table) => Tool::Bridge(table),
            None if FOREIGN.load(Relaxed) => Tool::Foreign,
            None => Tool::None,
        }
    })
}

/// The function that the tool put in a slot, if any.
#[inline]
pub(crate) fn function(module: Module, slot: u32) -> Option<*mut c_void> {
    match module {
        Module::PAYLOAD => extension::PAYLOAD.function(slot),
        Module::COUNTERS => extension::COUNTERS.function(slot),
        _ if SEARCH.run(attach) => slots::function(module as usize, slot as usize),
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
        library => match library.and_then(|library| bridge_of(&library)) {
            Some(table) => BRIDGE.store(table.cast_mut(), Relaxed),
            None => FOREIGN.store(attached, Relaxed),
        },
    }
}

/// Our recorder's table, which is null if it is not recording. One that is too short is no table.
fn bridge_of(library: &os::Library) -> Option<*const bridge::Table> {
    let entry = library.symbol(bridge::SYMBOL)?;
    // SAFETY: the bridge gives this symbol this type, and every version of its table starts with its size.
    unsafe {
        let table = core::mem::transmute::<*mut c_void, bridge::Entry>(entry)();
        (table.is_null() || table.cast::<u32>().read() as usize >= size_of::<bridge::Table>())
            .then_some(table)
    }
}

/// Whether the tool implements `nvtxRangePopPayload`. The call's result cannot tell: a tool that
/// keeps no depths may give the same one as an empty slot.
pub fn pops_payloads() -> bool {
    function(Module::PAYLOAD, ffi::NVTX3EXT_CBID_nvtxRangePopPayload).is_some()
}
