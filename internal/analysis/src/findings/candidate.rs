//! A finding that does not yet know what it would save.

use std::sync::Arc;

use nvtx_trace::{FastSet, StackId};

use super::finding::Finding;
use crate::base::portion;
use crate::graph::{Fix, Within};
use crate::index::SiteId;
use crate::recurrence::Share;

/// A finding about idle time, with what a replay of its fix needs. Until then, its `saving_ns` is the
/// recorded time that the fix is aimed at.
#[derive(Clone)]
pub(super) struct Candidate {
    pub finding: Finding,
    /// Its range, or all those that it is pooled over.
    pub sites: FastSet<Option<SiteId>>,
    /// The ranges that answer for all the host code inside them.
    pub parents: Arc<FastSet<SiteId>>,
    /// The samples that it is limited to, if it is about some functions of a range.
    pub stacks: Option<FastSet<StackId>>,
    /// The fix, if that is to code outside those ranges.
    pub own_fix: Option<Fix>,
    /// The gap that it has the most time in.
    pub longest: Option<Share>,
    /// If it recurs, the longest one-off wait that the same fix would also remove.
    pub spike: Option<Share>,
}

impl Candidate {
    /// Where its host code is.
    pub(super) fn host_code(&self) -> Within {
        Within::Answerable { sites: self.sites.clone(), parents: self.parents.clone() }
    }

    /// The same with `part` in `whole` of its time.
    pub(super) fn part(&self, part: u64, whole: u64) -> Self {
        let mut smaller = self.clone();
        let Finding { ns, saving_ns, waits, .. } = &mut smaller.finding;
        for time in [ns, saving_ns, &mut waits.total_ns, &mut waits.typical_ns, &mut waits.costliest_ns] {
            *time = portion(*time, part.min(whole), whole);
        }
        smaller
    }
}
