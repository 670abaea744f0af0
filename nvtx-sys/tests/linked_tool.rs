//! A tool that is linked into the program attaches through `InitializeInjectionNvtx2_fnptr`.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering};

use nvtx_sys::ffi::*;

#[unsafe(export_name = "InitializeInjectionNvtx2_fnptr")]
#[used]
static INITIALIZER: NvtxInitializeInjectionNvtxFunc_t = Some(initialize);

static FROM_INSIDE: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" fn initialize(export_table: NvtxGetExportTableFunc_t) -> c_int {
    extern "C" fn pop() -> c_int {
        41
    }
    // SAFETY: this is how NVTX tells a tool to fill a slot.
    unsafe {
        let callbacks = &*export_table.unwrap()(NVTX_ETID_CALLBACKS).cast::<NvtxExportTableCallbacks>();
        let mut table = std::ptr::null_mut();
        callbacks.GetModuleFunctionTable.unwrap()(NVTX_CB_MODULE_CORE, &mut table, std::ptr::null_mut());
        table
            .add(NVTX_CBID_CORE_RangePop as usize)
            .read()
            .cast::<*const c_void>()
            .write(pop as *const c_void);
        FROM_INSIDE.fetch_add(nvtx_sys::nvtxRangePop(), Ordering::Relaxed);
    }
    1
}

#[test]
fn it_is_initialized_once_and_may_call_nvtx_while_it_is() {
    // SAFETY: the tool's `pop` has no conditions.
    let threads = [(); 4].map(|()| std::thread::spawn(|| unsafe { nvtx_sys::nvtxRangePop() }));
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [41; 4]);
    assert_eq!(FROM_INSIDE.load(Ordering::Relaxed), NVTX_NO_PUSH_POP_TRACKING);
}
