//! Sums the parts of one gap by group.

use std::hash::Hash;

use nvtx_trace::{DeviceId, Interner, ids};

use super::tally::Share;
use crate::base::add;
use crate::idle::{Idle, RawGap, RawPart};

ids! {
    pub(super) struct GroupId;
}

/// Sorts the parts of gaps into groups.
pub(crate) trait Grouping {
    /// What tells groups apart.
    type Key: Copy + Eq + Hash;

    /// Appends the group of each of a gap's parts to `keys`; none for a part that is in no group.
    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<Self::Key>>);

    /// The group that a key is counted in, where several keys make one group.
    fn group_of(&self, key: Self::Key) -> Option<Self::Key> {
        Some(key)
    }

    /// Whether a group is lazy loading. That happens once for each kernel, so it recurs only if the
    /// same kernels come again.
    fn is_lazy(key: Self::Key) -> bool;
}

/// Ends a chain of parts.
const NO_PART: usize = usize::MAX;

/// The shares of one gap after another.
pub(super) struct Shares<'a, G: Grouping> {
    grouping: &'a G,
    pub groups: Interner<GroupId, G::Key>,
    keys: Vec<Option<G::Key>>,
    /// For each blame, the key that it had last and that key's group. It saves hashing for each part.
    recent: Vec<(Option<G::Key>, Option<GroupId>)>,
    /// For each group, its time in the gap and the index of its last part there.
    in_gap: Vec<(u64, usize)>,
    /// For each part of the gap, the index of its group's part before it.
    earlier_part: Vec<usize>,
    /// The groups that are in the gap.
    present: Vec<GroupId>,
}

impl<'a, G: Grouping> Shares<'a, G> {
    pub(super) fn new(idle: &Idle, grouping: &'a G) -> Self {
        let (groups, keys, in_gap, earlier_part, present) = Default::default();
        Self {
            grouping,
            groups,
            keys,
            recent: vec![(None, None); idle.blames().len()],
            in_gap,
            earlier_part,
            present,
        }
    }

    /// Sorts a gap's parts into groups. [`for_each`](Self::for_each) must follow.
    #[inline]
    pub(super) fn read(&mut self, gap: &RawGap, parts: &[RawPart]) {
        self.keys.clear();
        self.grouping.keys(gap, parts, &mut self.keys);
        if self.earlier_part.len() < parts.len() {
            self.earlier_part.resize(parts.len(), NO_PART);
        }
        for (index, (part, key)) in parts.iter().zip(&self.keys).enumerate() {
            let recent = &mut self.recent[part.blame];
            if recent.0 != *key {
                *recent = (
                    *key,
                    key.and_then(|key| self.grouping.group_of(key)).map(|group| self.groups.intern(group)),
                );
                self.in_gap.resize(self.groups.count(), (0, NO_PART));
            }
            let Some(group) = recent.1 else { continue };
            let (ns, last_part) = &mut self.in_gap[group];
            if *last_part == NO_PART {
                self.present.push(group);
            }
            add(ns, part.ns);
            self.earlier_part[index] = std::mem::replace(last_part, index);
        }
    }

    /// Gives `visit` each share of the gap that was just read, with the parts that it is made of.
    #[inline]
    pub(super) fn for_each(
        &mut self,
        device: DeviceId,
        gap: &RawGap,
        parts: &[RawPart],
        mut visit: impl FnMut(GroupId, &Share, PartsOf),
    ) {
        let mut share = Share { ns: 0, device, gap: *gap };
        for &group in &self.present {
            let (ns, last_part) = std::mem::replace(&mut self.in_gap[group], (0, NO_PART));
            share.ns = ns;
            visit(group, &share, PartsOf { parts, earlier_part: &self.earlier_part, next: last_part });
        }
        self.present.clear();
    }
}

/// The parts of one share, last first.
pub(super) struct PartsOf<'a> {
    parts: &'a [RawPart],
    earlier_part: &'a [usize],
    next: usize,
}

impl<'a> Iterator for PartsOf<'a> {
    type Item = &'a RawPart;

    #[inline]
    fn next(&mut self) -> Option<&'a RawPart> {
        let part = self.parts.get(self.next)?;
        self.next = self.earlier_part[self.next];
        Some(part)
    }
}
