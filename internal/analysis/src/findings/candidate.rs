//! A finding that does not yet know what it would save.

use nvtx_trace::{FastSet, StackId};

use super::finding::Finding;
use crate::index::SiteId;
use crate::recurrence::Share;

/// A finding about idle time, with what a replay of its fix needs. Until then, its `saving_ns` is the
/// recorded time that the fix is aimed at.
#[derive(Clone)]
pub(super) struct Candidate {
    pub finding: Finding,
    /// Its range, or all those that it is pooled over.
    pub sites: FastSet<Option<SiteId>>,
    /// The samples that it is limited to, if it is about some functions of a range.
    pub stacks: Option<FastSet<StackId>>,
    /// The gap that it has the most time in.
    pub longest: Option<Share>,
    /// If it recurs, the longest one-off wait that the same fix would also remove.
    pub spike: Option<Share>,
}
