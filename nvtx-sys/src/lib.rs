//! The NVTX 3 C ABI and its tool loader, in Rust.
#![no_std]

#[doc(hidden)]
pub mod bridge;
pub mod ffi;

/// Where this crate's sources are, for `cargo-nvtx`, which compiles them into its recorder library.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
