//! The event model and capture files of nvtx-kit.
//!
//! Every source (our recorder, a Nsight Systems export, a PyTorch trace) becomes one [`Capture`],
//! whose events are in [`List`]s that take little memory however long they are.
//!
//! The file format, described in `docs/internals/capture-format.md`, is stable. This crate's Rust interface
//! is internal to nvtx-kit: programs use `nvtx-kit-report`.
#![forbid(unsafe_code)]

mod error;
mod file;
mod ids;
mod intern;
mod interval;
mod journal;
pub mod list;
mod merge;
mod model;
mod saved;
mod subset;
mod warning;

pub use error::{Error, ErrorKind, ReadError};
pub use file::{is_capture, replace_file};
pub use ids::{DeviceId, Id, LabelId, ProcessId, StackId, Str, ThreadId, enumerate};
pub use intern::{Interner, Strings};
pub use interval::{Interval, LATEST};
pub use list::List;
pub use model::*;
pub use nvtx_journal::ledger::Loss;
pub use nvtx_journal::preamble::FORMAT_VERSION;
pub use nvtx_journal::{
    Direction, EventKind, MAX_ARGUMENTS, MemoryArguments, MemoryOperation, Module, ResourceKind, Stop,
    WorkKind, fatal_gpu_error,
};
pub use warning::Warning;

/// A hash map that is quick on small keys. Its seed is random, so no input can be made to collide,
/// and no output may depend on its order.
pub type FastMap<K, V> = foldhash::HashMap<K, V>;

/// The set that goes with [`FastMap`].
pub type FastSet<K> = foldhash::HashSet<K>;
