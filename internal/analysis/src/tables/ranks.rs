//! The rows that compare the ranks of a job.

use crate::base::{Cause, Site};

/// One process of a job, or one of several inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rank {
    /// Its rank or, if it has none, its place among the inputs.
    pub rank: u32,
    /// Its machine.
    pub host: Option<String>,
    /// The time from its first event to its last.
    pub duration_ns: u64,
    /// How long its GPUs ran its work.
    pub busy_ns: u64,
    /// The gaps between that work, even where another rank used the GPU.
    pub idle_ns: u64,
    /// Its time in collectives and barriers, where a rank waits for the others.
    pub waiting_ns: u64,
    /// The rest of its GPU work and gaps or, with no GPU, of its ranges.
    pub own_ns: u64,
    /// Its median step.
    pub step_ns: Option<u64>,
    /// The cause of most of its idle time.
    pub cause: Option<Cause>,
    /// The range of that cause or, with no GPU, the one with the most self time.
    pub range: Option<Site>,
}

/// The rank that holds the others up, and what it spends more time on than they do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Straggler {
    /// Which [`Rank::rank`].
    pub rank: u32,
    /// Its machine.
    pub host: Option<String>,
    /// How much longer it takes than the median rank.
    pub behind_ns: u64,
    /// The cause, if the time is idle time or host code.
    pub cause: Option<Cause>,
    /// The range of that cause.
    pub range: Option<Site>,
    /// The kernel or kind of copy, if the time is GPU work.
    pub work: Option<String>,
    /// How much longer that takes than on the median rank.
    pub ns: u64,
}
