//! Stage 3, the idle rule: finds each device's gaps, and gives every nanosecond of them one cause.

mod explain;
mod gaps;
mod host;
mod public;
mod rows;
mod samples;
mod store;

pub(crate) use explain::explain;
pub(crate) use gaps::{SMALL_COPY, newly_busy, unexplained_gaps};
pub use host::HostState;
pub(crate) use host::for_each_sleep;
pub(crate) use public::longest_with_meanwhile;
pub use public::{Gap, Part};
pub(crate) use rows::Shape;
pub use rows::{Blame, BlameId, RawGap, RawPart};
pub(crate) use samples::CountedSample;
pub use store::{Idle, KEPT_GAPS, ORDERED_PARTS};
