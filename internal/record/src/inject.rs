//! The entry points of the library that `cargo nvtx` has NVTX and CUDA load into a program.

use std::env;
use std::ffi::c_int;

use nvtx_journal::Record;
pub use nvtx_sys::bridge::Table;
pub use nvtx_sys::ffi::{NvtxGetExportTableFunc_t, nvtxExtModuleInfo_t};

use crate::bridge::STANDBY_TABLE;
pub use crate::os::Heap;
use crate::session::{self, Session};
use crate::store::Store;
use crate::{
    JOURNAL_VARIABLE, STANDBY_VARIABLE, TABLE, events, gpu, local, os, reentry, shelter, standby,
    this_thread, tool,
};

/// Defines the symbols that NVTX, CUDA and the `nvtx` crate look for in an injection library, and its heap.
#[macro_export]
macro_rules! export_entry_points {
    () => {
        #[global_allocator]
        static HEAP: $crate::inject::Heap = $crate::inject::Heap::new();

        #[unsafe(no_mangle)]
        unsafe extern "C" fn InitializeInjectionNvtx2(
            tables: $crate::inject::NvtxGetExportTableFunc_t,
        ) -> i32 {
            // SAFETY: NVTX's loader is the caller.
            unsafe { $crate::inject::nvtx(tables) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn InitializeInjectionNvtxExtension(
            module: *mut $crate::inject::nvtxExtModuleInfo_t,
        ) -> i32 {
            // SAFETY: NVTX's loader is the caller.
            unsafe { $crate::inject::extension(module) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn InitializeInjection() -> i32 {
            $crate::inject::cuda()
        }

        #[unsafe(no_mangle)]
        extern "C" fn NvtxKitBridge() -> *const $crate::inject::Table {
            $crate::inject::bridge().map_or(::std::ptr::null(), ::std::ptr::from_ref)
        }
    };
}

/// Joins the run's journal or its standby, once however many libraries load us, and says whether that worked.
fn recording() -> bool {
    if os::is_in_static_program() {
        return false;
    }
    local::prepare();
    if standby::is_on() || session::epoch() == 0 && env::var_os(JOURNAL_VARIABLE).is_none() {
        return shelter::sheltered(|| {
            this_thread::count_refusals_in(None);
            standby::start(env::var_os(STANDBY_VARIABLE).unwrap_or_default().into())
        });
    }
    shelter::sheltered(|| {
        if let Some(session) = session::begin(|| Store::open(env::var_os(JOURNAL_VARIABLE)?.into())) {
            this_thread::count_refusals_in(Some(session.store.clone()));
            os::at_exit(exiting);
        }
    });
    session::epoch() != 0
}

extern "C" fn exiting() {
    if !gpu::has_used_cupti() {
        events::write(&Session::progress(false));
    }
}

/// `InitializeInjectionNvtx2`.
///
/// # Safety
/// `tables` is the export-table function of an NVTX loader.
pub unsafe fn nvtx(tables: NvtxGetExportTableFunc_t) -> c_int {
    // SAFETY: as the caller promises.
    (recording() && unsafe { tool::attach(tables) }.is_some()).into()
}

/// `InitializeInjectionNvtxExtension`.
///
/// # Safety
/// `module` is null, or comes from an NVTX loader.
pub unsafe fn extension(module: *mut nvtxExtModuleInfo_t) -> c_int {
    // SAFETY: as the caller promises.
    (recording() && unsafe { tool::attach_extension(module) }.is_some()).into()
}

/// `InitializeInjection`, which the driver calls from inside `cuInit`. Failing would fail that call.
pub fn cuda() -> c_int {
    extern "C" fn stop() {
        reentry::guarded(gpu::stop_at_exit);
    }
    if !recording() {
        return 1;
    }
    if standby::is_on() {
        standby::cuda_started();
        return 1;
    }
    match reentry::guarded(|| session::current().map(|session| gpu::start(&session, gpu::Mode::Injected))) {
        // Registered only now, so that it runs before the driver's own handlers.
        Some(Ok(())) => os::at_exit(stop),
        Some(Err(refusal)) => events::write(&Record::Warning(&refusal.to_string())),
        None => {}
    }
    1
}

/// `NvtxKitBridge`.
pub fn bridge() -> Option<&'static Table> {
    recording().then(|| if standby::is_on() { &STANDBY_TABLE } else { &TABLE })
}
