//! NVTX ranges and marks for Rust. Nsight Systems, Nsight Compute, `cargo nvtx` and `nvtx-profile`
//! show them beside the GPU's work.
//!
//! ```
//! #[nvtx::annotate]
//! fn step(batch: &[f32]) -> f32 {
//!     let _upload = nvtx::range!("upload", payload = batch.len());
//!     nvtx::mark!("cache miss");
//!     nvtx::range!("sum", { batch.iter().sum() })
//! }
//! assert_eq!(step(&[1.0, 2.0]), 3.0);
//! ```
//!
//! With no tool attached an annotation is one load and one branch. It evaluates none of its
//! arguments and allocates nothing.
//!
//! | To record | Use |
//! |---|---|
//! | a function, or all those in an `impl`, trait or module | [`#[annotate]`](annotate) |
//! | a scope or a block | [`range!`] |
//! | an instant | [`mark!`] |
//! | something that ends elsewhere, or on another thread | [`start!`] |
//! | a future | [`#[annotate]`](annotate), or [`task!`] with [`FutureExt`] |
//! | a result, when a range ends | [`end!`], or `end(…)` in [`#[annotate]`](annotate) |
//! | a value over time | [`counter!`] |
//! | allocations, collections, waits for a lock | [`alloc`], [`gc`], [`sync`] |
//! | what a thread, device or stream is for | [`name`] |
//!
//! # Arguments
//!
//! The macros take a name, then options in any order.
//!
//! | Argument | Takes | Default |
//! |---|---|---|
//! | name | a literal, a format string and its arguments, any `AsRef<str>`, or a [`Name`] | a function's path |
//! | `domain =` | a [`Domain`] or a `&'static str` | the calling crate |
//! | `category =` | a [`Category`](struct@Category), a `&'static str`, a number, or a [derived](derive@Category) enum | none |
//! | `color =` | a [`Color`], `0x008080`, or a literal such as `"teal"` or `"#008080"` | a stable hash of the name |
//! | `payload =` | a number or a `Duration`: see [`Payload`] | none |
//! | `fields(rows = 3, dtype)` | named values, in place of a payload | none |
//!
//! A field is a number, a `bool`, a string, a `Duration`, or an `Option` or a slice of those. Any other value is
//! recorded as text: `?value` by its `Debug`, and `%value` by its `Display`.
//!
//! Any Unicode is safe. A NUL, which NVTX cannot carry, becomes `␀`, and a name is cut at 64,000 bytes.
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `std` (default) | Thread names, guards dropped out of order, and the allocator hook. |
//! | `off` | Every annotation in the program compiles to nothing, and is still type-checked. |
//! | `tracing` | `nvtx::tracing::Layer` turns spans and events into ranges and marks. |
//! | `cudarc` | `nvtx::cudarc::SetName` names contexts, streams and events. |
//!
//! Tools attach on Linux and 64-bit Windows. Elsewhere annotations do nothing, except in GPU code,
//! where they are a compile error.
#![no_std]
#![allow(unexpected_cfgs, reason = "`spirv` is not among rustc's own architectures")]

// A crate shared with GPU or embedded code can leave the default features on.
#[cfg(all(
    feature = "std",
    not(any(target_arch = "nvptx64", target_arch = "amdgpu", target_arch = "spirv", target_os = "none"))
))]
extern crate std;

// The rest of the crate reaches tools only through `engine`, which does nothing where none can attach.
#[cfg(all(
    any(target_os = "linux", all(windows, target_pointer_width = "64")),
    not(any(miri, feature = "off"))
))]
#[path = "live/mod.rs"]
mod engine;
#[cfg(not(all(
    any(target_os = "linux", all(windows, target_pointer_width = "64")),
    not(any(miri, feature = "off"))
)))]
#[path = "inert.rs"]
mod engine;

pub mod alloc;
mod call;
mod category;
mod color;
#[cfg(feature = "cudarc")]
pub mod cudarc;
mod device;
mod domain;
mod end;
mod event;
mod field;
mod future;
pub mod gc;
mod macros;
pub mod name;
mod payload;
mod range;
pub mod sync;
#[cfg(feature = "tracing")]
pub mod tracing;

pub use category::Category;
pub use color::Color;
#[doc(hidden)]
pub use device::twins::*;
pub use domain::{Domain, Name};
pub use future::{Annotated, FutureExt, Task};
pub use macros::{Category, annotate};
pub use payload::Payload;
pub use range::{Range, Span};

/// Whether a tool is attached now. The macros check for themselves; this is for work that only
/// prepares their arguments.
///
/// ```
/// # let histogram = || [1, 2, 3];
/// if nvtx::enabled() {
///     for count in histogram() {
///         nvtx::mark!("bucket", payload = count);
///     }
/// }
/// ```
#[inline]
pub fn enabled() -> bool {
    engine::enabled()
}

/// For the macros' expansions and for `nvtx-profile`. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use nvtx_macros::expand;

    pub use crate::__host_only as host_only;
    pub use crate::call::{Handover, annotated_call, call};
    pub use crate::end::{Guard, Outcome, ending, outcome_of};
    pub use crate::engine::{attach, detach, enabled, name_live_objects, outer_tool};
    pub use crate::event::{Callsite, Event, Naming};
    pub use crate::field::{Field, Value};
    pub use crate::future::{annotated, enter, task};
    pub use crate::range::{no_range, no_span};

    /// The tool that the process was started under.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum OuterTool {
        /// There is none.
        None,
        /// Nsight Systems, or any other that speaks NVTX alone.
        Foreign,
        /// The recorder of `cargo nvtx`.
        Ours,
    }
}
