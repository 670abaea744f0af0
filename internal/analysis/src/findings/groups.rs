//! Gathers all that each pattern costs, in each range where it matters and pooled over the others.

use std::collections::BTreeMap;

use nvtx_trace::FastMap;

use super::copies::{self, CopiesByPhase};
use super::patterns::{PatternKey, Sorter};
use crate::base::sum;
use crate::events::Events;
use crate::idle::{RawGap, RawPart};
use crate::recurrence::{Grouping, Split, Tally, split};
use crate::steps::Steps;

/// What may become a finding, or two: one that is one-off and one that recurs.
pub(super) struct Group {
    pub idle: Split,
    pub copies: CopiesByPhase,
    /// How many ranges were pooled.
    pub pooled_ranges: u64,
}

impl Default for Group {
    fn default() -> Self {
        let idle = Split::new(Tally::default(), Tally::default(), false);
        Self { idle, copies: CopiesByPhase::default(), pooled_ranges: 0 }
    }
}

/// What each pattern costs in each range.
pub(crate) struct PatternCosts(FastMap<PatternKey, Group>);

impl PatternCosts {
    pub(crate) fn new(events: &Events, steps: Option<&Steps>) -> Self {
        let sorter = Sorter::new(events);
        let by_range = split(&events.idle, events.idle.devices(), steps, &sorter).into_iter();
        let mut by_range: FastMap<_, _> =
            by_range.map(|(key, idle)| (key, Group { idle, ..Group::default() })).collect();
        // Devices that only run kernels need not be read again for their copies.
        if events.index.launches.has_copies {
            for (key, copies) in copies::by_pattern(events, steps, &sorter) {
                by_range.entry(key).or_default().copies = copies;
            }
        }
        Self(by_range)
    }
}

/// A pattern that could save `enough_ns` in one range is a group by itself. Where it could not in each
/// of several ranges, those make one group.
pub(super) fn groups(
    events: &Events,
    steps: Option<&Steps>,
    sorter: &Sorter,
    PatternCosts(by_range): PatternCosts,
    enough_ns: u64,
) -> BTreeMap<PatternKey, Group> {
    let (mut groups, mut pool_of) = (BTreeMap::new(), FastMap::default());
    for (key, group) in by_range {
        if sum([group.idle.ns(), group.copies.saving_ns()]) >= enough_ns {
            groups.insert(key, group);
            continue;
        }
        let pool_key = PatternKey { site: None, is_pooled: true, ..key };
        let pool = groups.entry(pool_key).or_default();
        pool.pooled_ranges += 1;
        pool.copies.add(group.copies);
        pool_of.insert(key, pool_key);
    }
    groups.retain(|_, group| group.pooled_ranges != 1);
    pool_of.retain(|_, pool| groups.contains_key(pool));

    // A pool's share of a gap is the sum of its ranges' shares, so the gaps are read again.
    if !pool_of.is_empty() {
        for (key, idle) in split(&events.idle, events.idle.devices(), steps, &Pools { sorter, pool_of }) {
            groups.entry(key).or_default().idle = idle;
        }
    }
    groups
}

/// Groups the parts of gaps by their pool, and leaves out those that are in none.
struct Pools<'a> {
    sorter: &'a Sorter<'a>,
    pool_of: FastMap<PatternKey, PatternKey>,
}

impl Grouping for Pools<'_> {
    type Key = PatternKey;

    #[inline]
    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<PatternKey>>) {
        self.sorter.keys(gap, parts, keys);
    }

    fn group_of(&self, key: PatternKey) -> Option<PatternKey> {
        self.pool_of.get(&key).copied()
    }

    fn is_lazy(key: PatternKey) -> bool {
        Sorter::is_lazy(key)
    }
}
