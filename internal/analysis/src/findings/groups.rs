//! Gathers all that each pattern costs, in each range where it matters and pooled over the others.

use std::collections::BTreeMap;

use nvtx_trace::{FastMap, FastSet};

use super::copies::{self, CopiesByPhase};
use super::parents::Parents;
use super::patterns::{PatternKey, Sorter};
use crate::audit::Audit;
use crate::base::sum;
use crate::events::Events;
use crate::idle::{RawGap, RawPart};
use crate::index::SiteId;
use crate::recurrence::{Grouping, Split, Tally, split};
use crate::steps::Steps;

/// What may become a finding, or two: one that is one-off and one that recurs.
pub(super) struct Group {
    pub idle: Split,
    pub copies: CopiesByPhase,
    /// Its range, or all those that were pooled.
    pub sites: FastSet<Option<SiteId>>,
}

impl Default for Group {
    fn default() -> Self {
        let idle = Split::new(Tally::default(), Tally::default(), false);
        Self { idle, copies: CopiesByPhase::default(), sites: FastSet::default() }
    }
}

/// What each pattern costs in each range.
pub(crate) struct PatternCosts<'a> {
    events: &'a Events,
    sorter: Sorter<'a>,
    by_range: FastMap<PatternKey, Group>,
}

impl<'a> PatternCosts<'a> {
    pub(crate) fn new(events: &'a Events, steps: Option<&Steps>, audit: &'a Audit) -> Self {
        let sorter = Sorter::new(events, steps, audit);
        let by_range = split(&events.idle, events.idle.devices(), steps, &sorter).into_iter();
        let mut by_range: FastMap<_, _> =
            by_range.map(|(key, idle)| (key, Group { idle, ..Group::default() })).collect();
        // Devices that only run kernels need not be read again for their copies.
        if events.index.launches.has_copies {
            for (key, copies) in copies::by_pattern(events, steps, &sorter) {
                by_range.entry(key).or_default().copies = copies;
            }
        }
        Self { events, sorter, by_range }
    }

    pub(super) fn parents(&self) -> &Parents {
        &self.sorter.parents
    }

    pub(super) fn usual_latency_ns(&self) -> u64 {
        self.sorter.usual_latency_ns
    }

    /// A pattern that could save `enough_ns` in one range is a group by itself. Where it could not in each
    /// of several ranges, those make one group.
    pub(super) fn groups(self, steps: Option<&Steps>, enough_ns: u64) -> BTreeMap<PatternKey, Group> {
        let (mut groups, mut pool_of) = (BTreeMap::new(), FastMap::default());
        for (key, mut group) in self.by_range {
            if sum([group.idle.ns(), group.copies.saving_ns()]) >= enough_ns {
                group.sites.insert(key.site);
                groups.insert(key, group);
                continue;
            }
            let pool_key = PatternKey { site: None, is_pooled: true, ..key };
            let pool: &mut Group = groups.entry(pool_key).or_default();
            pool.sites.insert(key.site);
            pool.copies.add(group.copies);
            pool_of.insert(key, pool_key);
        }
        groups.retain(|key, group| !key.is_pooled || group.sites.len() > 1);
        pool_of.retain(|_, pool| groups.contains_key(pool));

        // A pool's share of a gap is the sum of its ranges' shares, so the gaps are read again.
        if !pool_of.is_empty() {
            let (idle, pools) = (&self.events.idle, Pools { sorter: &self.sorter, pool_of });
            for (key, idle) in split(idle, idle.devices(), steps, &pools) {
                groups.entry(key).or_default().idle = idle;
            }
        }
        groups
    }
}

/// Groups the parts of gaps by their pool, and leaves out those that are in none.
struct Pools<'a, 'events> {
    sorter: &'a Sorter<'events>,
    pool_of: FastMap<PatternKey, PatternKey>,
}

impl Grouping for Pools<'_, '_> {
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
