//! Parts of gaps that are summed together, and what most of their time has in common.

use std::cmp::Reverse;
use std::hash::Hash;
use std::ops::Range;

use nvtx_trace::{DeviceId, FastMap, Strings};

use crate::base::{Cause, Durations, add, add_fields, add_optional, sum};
use crate::idle::{Blame, BlameId, Idle, RawGap, RawPart};

/// Some of the idle time of some gaps.
#[derive(Default)]
pub(crate) struct Tally {
    pub ns: u64,
    pub gaps: u64,
    /// What the allocator or GC ranges in it handled.
    pub bytes: Option<u64>,
    /// Its time in each gap.
    pub shares: Durations,
    /// The first gap in which it has the most time.
    pub longest: Option<Share>,
    /// If it recurs, the device and the start of a gap past warm-up in which it has its usual time.
    pub typical_gap: Option<(usize, u64)>,
    /// The samples in those gaps, as indices into [`Idle::samples`].
    pub samples: Vec<Range<usize>>,
    /// The same for [`Idle::waits`].
    pub waits: Vec<Range<usize>>,
    /// Its time by blame, but for `recent`.
    blames: FastMap<BlameId, u64>,
    /// The latest run of parts with one blame. Most tallies have no other, so this saves hashing.
    recent: (BlameId, u64),
}

/// The time that a [`Tally`] has in one gap.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub ns: u64,
    pub device: DeviceId,
    pub gap: RawGap,
}

impl Share {
    /// Orders shares from the longest, and of equal ones from the first.
    #[inline]
    fn rank(&self) -> (Reverse<u64>, DeviceId, u64) {
        (Reverse(self.ns), self.device, self.gap.time.start)
    }
}

/// The CUDA call or overhead record that has the most of some idle time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopCall {
    /// Its name.
    pub name: String,
    /// It has nine tenths of the time that is in any call with the same cause.
    pub is_alone: bool,
}

impl Tally {
    /// Adds a share, but not to `shares`.
    #[inline]
    pub(super) fn add<'a>(&mut self, idle: &Idle, share: &Share, parts: impl Iterator<Item = &'a RawPart>) {
        add(&mut self.ns, share.ns);
        self.gaps += 1;
        if self.longest.as_ref().is_none_or(|longest| share.rank() < longest.rank()) {
            self.longest = Some(*share);
        }
        if !idle.samples.is_empty() || !idle.waits.is_empty() {
            self.add_samples(idle, share);
        }
        parts.for_each(|part| self.add_part(part));
    }

    fn add_samples(&mut self, idle: &Idle, Share { device, gap, .. }: &Share) {
        let before =
            |time| idle.samples.partition_point(|sample| (sample.device, sample.time) < (*device, time));
        self.samples
            .extend(Some(before(gap.time.start)..before(gap.time.end)).filter(|found| !found.is_empty()));
        let before =
            |time| idle.waits.partition_point(|wait| (wait.device, wait.charge.time.start) < (*device, time));
        self.waits
            .extend(Some(before(gap.time.start)..before(gap.time.end)).filter(|found| !found.is_empty()));
    }

    #[inline]
    fn add_part(&mut self, part: &RawPart) {
        if self.recent.0 != part.blame {
            let (blame, ns) = std::mem::replace(&mut self.recent, (part.blame, 0));
            if ns > 0 {
                add(self.blames.entry(blame).or_default(), ns);
            }
        }
        add(&mut self.recent.1, part.ns);
        add_optional(&mut self.bytes, part.bytes);
    }

    /// Moves all of another tally into this one.
    pub(crate) fn take_from(&mut self, other: &mut Self) {
        let other = std::mem::take(other);
        add_fields!(self, other: ns, gaps);
        add_optional(&mut self.bytes, other.bytes);
        self.shares.merge(&other.shares);
        self.longest = other.longest.into_iter().chain(self.longest).max_by_key(|share| share.ns);
        self.samples.extend_from_slice(&other.samples);
        self.waits.extend_from_slice(&other.waits);
        other.ns_by_blame().for_each(|(blame, ns)| add(self.blames.entry(blame).or_default(), ns));
    }

    /// The value of `key` that has the most time.
    pub(crate) fn mostly<K: Ord + Hash>(&self, idle: &Idle, key: impl Fn(&Blame) -> K) -> Option<K> {
        self.ns_by(idle, |blame| Some(key(blame))).map(|(key, ns)| (ns, key)).max().map(|(_, key)| key)
    }

    /// The call or overhead record that has the most time with this cause.
    pub(crate) fn top_call(&self, idle: &Idle, strings: &Strings, cause: Cause) -> Option<TopCall> {
        let calls: Vec<_> =
            self.ns_by(idle, |blame| strings.non_empty(blame.api).filter(|_| blame.cause == cause)).collect();
        let all = sum(calls.iter().map(|&(_, ns)| ns));
        let (ns, name) = calls.into_iter().map(|(name, ns)| (ns, name)).max()?;
        Some(TopCall { name: name.to_owned(), is_alone: ns >= all - all / 10 })
    }

    /// A blame may come twice.
    fn ns_by_blame(&self) -> impl Iterator<Item = (BlameId, u64)> {
        self.blames
            .iter()
            .map(|(&blame, &ns)| (blame, ns))
            .chain(Some(self.recent).filter(|recent| recent.1 > 0))
    }

    fn ns_by<K: Eq + Hash>(
        &self,
        idle: &Idle,
        key: impl Fn(&Blame) -> Option<K>,
    ) -> impl Iterator<Item = (K, u64)> {
        let mut sums: FastMap<K, u64> = FastMap::default();
        for (blame, ns) in self.ns_by_blame() {
            if let Some(key) = key(idle.blame(blame)) {
                add(sums.entry(key).or_default(), ns);
            }
        }
        sums.into_iter()
    }
}
