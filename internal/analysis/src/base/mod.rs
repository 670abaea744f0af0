//! What every stage uses: arithmetic, sets of instants, and the two names by which time is sorted.

pub(crate) mod calls;
mod cause;
mod durations;
mod frame;
pub(crate) mod origin;
mod parallel;
mod profiler_code;
mod site;
mod sums;
mod windows;

pub use cause::{Cause, Classifier, FULL_QUEUE};
pub(crate) use durations::{Durations, Statistics};
pub use frame::Frame;
pub(crate) use frame::{blamed_frames_of, frames_of};
pub(crate) use parallel::both;
pub(crate) use profiler_code::ProfilerCode;
pub use site::Site;
pub use sums::{add, add_optional, most_time, sum};
pub(crate) use sums::{add_fields, low_median, portion, sharing_out};
pub(crate) use windows::{Scope, WindowReader, Windows};
