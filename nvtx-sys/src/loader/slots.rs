//! The slots of NVTX's six core modules, and the export tables through which a tool finds them.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr::{self, null_mut};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crate::ffi::*;

/// How many callback ids each module has, by module id. Both kinds of id count from 1.
const SIZES: [u32; NVTX_CB_MODULE_SIZE as usize] = [
    0,
    NVTX_CBID_CORE_SIZE,
    NVTX_CBID_CUDA_SIZE,
    NVTX_CBID_OPENCL_SIZE,
    NVTX_CBID_CUDART_SIZE,
    NVTX_CBID_CORE2_SIZE,
    NVTX_CBID_SYNC_SIZE,
];

/// The largest module, and the null that ends its table.
const WIDTH: usize = NVTX_CBID_CORE2_SIZE as usize + 1;

type Grid<T> = [[AtomicPtr<T>; WIDTH]; SIZES.len()];

const fn grid<T>() -> Grid<T> {
    [const { [const { AtomicPtr::new(null_mut()) }; WIDTH] }; SIZES.len()]
}

static SLOTS: Grid<c_void> = grid();
/// What a tool is given: a pointer to each slot.
static TABLES: Grid<*mut c_void> = grid();

/// In C a slot holds a stub until the tool replaces it, so a tool never sees a null one.
static STUB: extern "C" fn() -> usize = {
    extern "C" fn stub() -> usize {
        0
    }
    stub
};

#[inline]
pub(super) fn function(module: usize, slot: usize) -> Option<*mut c_void> {
    Some(SLOTS[module][slot].load(Relaxed)).filter(|function| !function.is_null())
}

/// Makes the tables ready for a tool's initializer.
pub(super) fn open() {
    for ((slots, table), size) in SLOTS.iter().zip(&TABLES).zip(SIZES) {
        for (slot, entry) in slots.iter().zip(table).take(size as usize).skip(1) {
            slot.store(STUB as *mut c_void, Relaxed);
            entry.store(slot.as_ptr(), Relaxed);
        }
    }
}

/// Empties the slots that the tool left alone, or all of them if it declined.
pub(super) fn close(attached: bool) {
    for slot in SLOTS.as_flattened() {
        if !attached || slot.load(Relaxed) == STUB as *mut c_void {
            slot.store(null_mut(), Relaxed);
        }
    }
}

pub(super) extern "C" fn export_table(id: u32) -> *const c_void {
    static CALLBACKS: NvtxExportTableCallbacks = NvtxExportTableCallbacks {
        struct_size: size_of::<NvtxExportTableCallbacks>(),
        GetModuleFunctionTable: Some(module_table),
    };
    static VERSION: NvtxExportTableVersionInfo = NvtxExportTableVersionInfo {
        struct_size: size_of::<NvtxExportTableVersionInfo>(),
        version: NVTX_VERSION,
        reserved0: 0,
        SetInjectionNvtxVersion: Some(ignore_version),
    };
    extern "C" fn ignore_version(_: u32) {}

    match id {
        NVTX_ETID_CALLBACKS => (&raw const CALLBACKS).cast(),
        NVTX_ETID_VERSIONINFO => (&raw const VERSION).cast(),
        _ => ptr::null(),
    }
}

unsafe extern "C" fn module_table(module: u32, table: *mut NvtxFunctionTable, size: *mut c_uint) -> c_int {
    let Some(&count) = SIZES.get(module as usize).filter(|&&count| count != 0) else { return 0 };
    // SAFETY: the tool passes null or a place to write, for each.
    unsafe {
        if !table.is_null() {
            table.write(TABLES[module as usize].as_ptr().cast_mut().cast());
        }
        if !size.is_null() {
            size.write(count);
        }
    }
    1
}
