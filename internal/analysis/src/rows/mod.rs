//! The values that a [`Report`](crate::Report) hands out. Times are nanoseconds, and instants count
//! from the capture's start.

mod answers;
mod idle;
mod tables;

pub use answers::{Finding, FindingKind, Frame, HostStack, HotFunction, Step, Steps};
pub(crate) use idle::Frequency;
pub use idle::{Cause, CauseTotal, Device, Gap, Part};
pub use tables::{
    ApiStats, CopyStats, CounterStats, KernelStats, MarkStats, Payloads, RangeStats, Resource, Site,
    ThreadInfo, TreeNode,
};
