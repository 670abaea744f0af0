//! Narrows a capture to a range, a stretch of time, a device or a process.
//!
//! It takes two steps, so that work that is left out is never taken for idle time. [`select()`] keeps
//! all that can explain a gap in the scope, and [`cut()`] drops the rest once the gaps are explained.

mod cut;
mod filter;
mod select;

pub(crate) use cut::cut;
pub use filter::{Filter, FilterError};
pub(crate) use select::{Selection, labels_named, select};
