//! Parts of gaps that are summed together, and what most of their time has in common.

use nvtx_trace::FastMap;

use super::idle::{Blame, Idle};
use super::recurrence::{Share, record};
use super::{Events, add, sum};
use crate::Cause;

#[derive(Default)]
pub(super) struct Group {
    pub shares: Vec<Share>,
    pub bytes: Option<u64>,
    /// Its time, by the id of the blame.
    pub blames: FastMap<u32, u64>,
}

impl Group {
    pub(super) fn add(&mut self, share: Share, blame: u32, bytes: Option<u64>) {
        record(&mut self.shares, share);
        add(self.blames.entry(blame).or_default(), share.ns);
        if let Some(bytes) = bytes {
            add(self.bytes.get_or_insert(0), bytes);
        }
    }

    /// The value of `key` that has the most time.
    pub(super) fn mostly<K: Ord + std::hash::Hash>(
        &self,
        events: &Events,
        key: impl Fn(&Blame) -> K,
    ) -> Option<K> {
        let mut sums: FastMap<K, u64> = FastMap::default();
        for (&id, &ns) in &self.blames {
            add(sums.entry(key(&events.idle.blames[id])).or_default(), ns);
        }
        sums.into_iter().map(|(key, ns)| (ns, key)).max().map(|(_, key)| key)
    }

    /// The call or overhead record that has the most time with this cause, and whether it has nearly all.
    pub(super) fn top_call<'a>(&self, events: &'a Events, cause: Cause) -> Option<(&'a str, bool)> {
        let mut calls: FastMap<&str, u64> = FastMap::default();
        for (blame, &ns) in self.blames.iter().map(|(&id, ns)| (&events.idle.blames[id], ns)) {
            if let Some(call) = events.capture.strings.non_empty(blame.api).filter(|_| blame.cause == cause) {
                add(calls.entry(call).or_default(), ns);
            }
        }
        let all = sum(calls.values().copied());
        calls.into_iter().map(|(call, ns)| (ns, call)).max().map(|(ns, call)| (call, ns >= all - all / 10))
    }

    /// Parts a group, whose shares are now `few` and `rest`, so that each half describes only itself.
    pub(super) fn part(mut self, few: Vec<Share>, rest: Vec<Share>, idle: &Idle) -> [Self; 2] {
        if rest.is_empty() {
            return [Self { shares: few, ..self }, Self::default()];
        }
        let mut first = Self::default();
        for part in few.iter().flat_map(|share| idle.parts(share.gap(idle))) {
            let Some(left) = self.blames.get_mut(&part.id) else { continue };
            *left = left.saturating_sub(part.ns);
            add(first.blames.entry(part.id).or_default(), part.ns);
            if let (Some(bytes), Some(left)) = (part.bytes, &mut self.bytes) {
                *left = left.saturating_sub(bytes);
                add(first.bytes.get_or_insert(0), bytes);
            }
        }
        [Self { shares: few, ..first }, Self { shares: rest, ..self }]
    }
}
