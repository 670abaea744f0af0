//! The NVTX 3 C ABI and its tool loader, in Rust. Most programs want the safe `nvtx-kit` instead.
//!
//! NVTX has no library to link: its headers look for a tool at the first call, and call through
//! the slots that the tool fills. This crate does the same, so it needs no C compiler, and each
//! function here behaves as its C namesake does. [`ffi`] has the types and constants.
//!
//! ```
//! // SAFETY: the name is a C string, and the pop matches the push.
//! unsafe {
//!     nvtx_sys::nvtxRangePushA(c"step".as_ptr());
//!     nvtx_sys::nvtxRangePop();
//! }
//! ```
//!
//! Tools are looked for on Linux and 64-bit Windows. Anywhere else, and under Miri, every function
//! does nothing.
#![no_std]

#[doc(hidden)]
pub mod bridge;
pub mod ffi;
mod functions;

#[doc(hidden)]
#[cfg(all(any(target_os = "linux", all(windows, target_pointer_width = "64")), not(miri)))]
pub mod loader;
#[cfg(not(all(any(target_os = "linux", all(windows, target_pointer_width = "64")), not(miri))))]
mod loader {
    pub(crate) fn function(_: crate::functions::Module, _: u32) -> Option<*mut core::ffi::c_void> {
        None
    }
}

pub use functions::*;

/// Where this crate's sources are, for `cargo-nvtx`, which compiles them into its recorder library.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
