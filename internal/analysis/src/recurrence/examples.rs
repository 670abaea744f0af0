//! Picks a typical share from a stream of them, while keeping only a few.

use super::tally::Share;
use crate::base::add;

/// An example is taken each time that the sum of the shares has grown by one part in this many.
const GROWTH: u64 = 8;

/// Some of the shares that were seen. A longer one is likelier to be among them, so slivers do not crowd
/// out those that have most of the time.
#[derive(Default)]
pub(super) struct Examples {
    seen_ns: u64,
    /// The next example is the share that takes `seen_ns` past this.
    next_at: u64,
    /// The length of each, the index of its device, and when its gap began.
    kept: Vec<(u64, usize, u64)>,
}

impl Examples {
    #[inline]
    pub(super) fn add(&mut self, share: &Share) {
        add(&mut self.seen_ns, share.ns);
        if self.seen_ns > self.next_at {
            self.next_at = self.seen_ns.saturating_add(self.seen_ns / GROWTH);
            self.kept.push((share.ns, share.device.0 as usize, share.gap.time.start));
        }
    }

    /// The device and the start of the gap whose share is nearest to `ns`. Of equal ones, it is the last.
    pub(super) fn nearest(&self, ns: u64) -> Option<(usize, u64)> {
        let nearest = self.kept.iter().rev().min_by_key(|(own_ns, ..)| own_ns.abs_diff(ns));
        nearest.map(|&(_, device, start)| (device, start))
    }
}
