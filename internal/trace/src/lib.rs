//! The event model and capture file format of nvtx-kit.
//!
//! Every source (our recorder, a Nsight Systems export, a PyTorch trace) becomes one [`Capture`].
//! The file format, described in `docs/capture-format.md`, is stable. This crate's Rust interface
//! is internal to nvtx-kit: programs use `nvtx-kit-report`.
#![forbid(unsafe_code)]

mod file;
mod hash;
mod intern;
pub mod journal;
mod model;
mod ranges;
mod saved;
mod subset;
mod wire;

pub use file::{FORMAT_VERSION, LATEST, ReadError, is_capture, replace_file};
pub use hash::{FastMap, FastState};
pub use intern::{Interner, Str, Strings};
pub use model::*;
pub use ranges::{Range, Ranges};

/// Where this crate's sources are, for `cargo-nvtx`, which compiles them into its recorder library.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
