//! Gives each instant of a call to one thing, and holds the sums against those of median calls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use nvtx_trace::{Capture, Interval};

use super::activities::{Activity, Layer};
use super::families::Families;
use super::public::{CallPart, CallPartKind, Event};
use crate::base::low_median;
use crate::index::SiteId;

/// The time of one call, by kind of part and family of range.
pub(super) struct Breakdown(BTreeMap<(CallPartKind, Option<SiteId>), Share>);

#[derive(Default)]
struct Share {
    ns: u64,
    /// The activity with the longest stretch of it.
    longest: Option<Activity>,
    longest_ns: u64,
}

impl Breakdown {
    pub(super) fn new(life: Interval, mut activities: Vec<Activity>, families: &Families) -> Self {
        activities.sort_by_key(|activity| activity.time.outer_first());
        let mut shares: BTreeMap<_, Share> = BTreeMap::new();
        let (mut open, mut next, mut now) = (BinaryHeap::new(), 0, life.start);
        while now < life.end {
            while let Some(activity) = activities.get(next).filter(|activity| activity.time.start <= now) {
                open.push((activity.layer, next));
                next += 1;
            }
            while open.peek().is_some_and(|&(_, index)| activities[index].time.end <= now) {
                open.pop();
            }
            let current = open.peek().map(|&(_, index)| activities[index]);
            let changes = [activities.get(next).map(|it| it.time.start), current.map(|it| it.time.end)];
            let until = changes.into_iter().flatten().fold(life.end, u64::min);
            let key = current.map(|it| (it.kind, it.label.map(|label| families.of(label))));
            let share = shares.entry(key.unwrap_or((CallPartKind::Waiting, None))).or_default();
            share.ns += until - now;
            if until - now > share.longest_ns {
                (share.longest, share.longest_ns) = (current, until - now);
            }
            now = until;
        }
        Self(shares)
    }

    /// Its parts, each beside the median of the same part in the `typical` calls.
    pub(super) fn parts(&self, typical: &[Self], capture: &Capture, families: &Families) -> Vec<CallPart> {
        let parts = self.0.iter().map(|(key @ &(kind, _), share)| {
            let event = share.longest.map(|activity| activity.event);
            let label = share.longest.and_then(|activity| activity.label);
            CallPart {
                kind,
                range: label.map(|it| families.sites.describe_unfolded(families.sites.of(it), Some(it))),
                thread: match event {
                    Some(Event::Range(place))
                        if share.longest.is_some_and(|it| it.layer == Layer::Thread) =>
                    {
                        capture.strings.owned(capture.threads[place.thread].name)
                    }
                    _ => None,
                },
                ns: share.ns,
                median_ns: low_median(typical.iter().map(|call| call.0.get(key).map_or(0, |share| share.ns))),
                event,
            }
        });
        let mut parts: Vec<_> = parts.collect();
        parts.sort_by_key(|part| Reverse((part.excess_ns(), part.ns)));
        parts
    }

    /// The families of its inner and linked ranges.
    pub(super) fn families(&self) -> impl Iterator<Item = SiteId> {
        self.0.keys().filter_map(|&(_, family)| family)
    }
}
