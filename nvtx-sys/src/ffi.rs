//! The types and constants of NVIDIA's NVTX 3 headers, under their C names: the core, CUDA, CUDA
//! runtime and synchronisation modules, the payload and counter extensions, and what a tool needs
//! to attach. <https://nvidia.github.io/NVTX/> documents them.
#![allow(missing_docs, missing_debug_implementations, nonstandard_style, clippy::undocumented_unsafe_blocks)]

/// C's wide character.
#[cfg(windows)]
pub type wchar_t = u16;
/// C's wide character.
#[cfg(not(windows))]
pub type wchar_t = i32;

pub const NVTX_EVENT_ATTRIB_STRUCT_SIZE: u16 = size_of::<nvtxEventAttributes_t>() as u16;
pub const NVTX_RESOURCE_ATTRIB_STRUCT_SIZE: u16 = size_of::<nvtxResourceAttributes_t>() as u16;
pub const NVTX_SYNCUSER_ATTRIB_STRUCT_SIZE: u16 = size_of::<nvtxSyncUserAttributes_t>() as u16;

/// An extension's slot that the tool has not filled.
pub const NVTX_EXTENSION_FRESH: isize = 0;
/// An extension's slot that the tool left empty. Any greater value is a function.
pub const NVTX_EXTENSION_DISABLED: isize = 1;

include!("generated/types.rs");
