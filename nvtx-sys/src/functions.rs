//! NVTX's functions, each a call through its slot.
#![allow(nonstandard_style, clippy::upper_case_acronyms)]

use core::ffi::{c_char, c_int, c_void};

use crate::ffi::*;
use crate::loader;

/// A table of slots. The names are those in the headers' callback ids.
#[derive(Clone, Copy)]
pub(crate) enum Module {
    CORE = NVTX_CB_MODULE_CORE as isize,
    CUDA = NVTX_CB_MODULE_CUDA as isize,
    CUDART = NVTX_CB_MODULE_CUDART as isize,
    CORE2 = NVTX_CB_MODULE_CORE2 as isize,
    SYNC = NVTX_CB_MODULE_SYNC as isize,
    PAYLOAD,
    COUNTERS,
}

/// What a function returns when no tool implements it.
trait Absent {
    const VALUE: Self;
}

macro_rules! absent {
    ($($type:ty = $value:expr),*) => {$(
        impl Absent for $type {
            const VALUE: Self = $value;
        }
    )*};
}

// Only pushes and pops return an `int`.
absent!(() = (), c_int = NVTX_NO_PUSH_POP_TRACKING, u8 = 0, u64 = 0, i64 = 0);

impl<T> Absent for *mut T {
    const VALUE: Self = core::ptr::null_mut();
}

macro_rules! functions {
    ($($module:ident[$slot:ident] fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[doc = concat!("C's `", stringify!($name), "`. It does nothing unless a tool implements it.")]
        ///
        /// # Safety
        /// The arguments are as [NVTX's reference](https://nvidia.github.io/NVTX/) requires: strings
        /// end in a NUL, other pointers are valid, and handles came from NVTX or CUDA and are alive.
        #[inline]
        pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
            type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
            match loader::function(Module::$module, $slot) {
                // SAFETY: the headers give this slot this signature, and the caller vouches for the rest.
                Some(function) => unsafe { core::mem::transmute::<*mut c_void, Function>(function)($($argument),*) },
                None => Absent::VALUE,
            }
        }
    )*};
}

include!("generated/functions.rs");
