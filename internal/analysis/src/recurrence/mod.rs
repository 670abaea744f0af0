//! Stage 5: sums parts of gaps into groups, and tells the time that happens once, such as warm-up,
//! from the time that recurs.
//!
//! A group's time in one gap is a *share*. Whether a share is one-off depends on the group's median,
//! so the gaps are read twice.

mod frequency;
mod tally;

use std::hash::Hash;

use nvtx_trace::{DeviceId, FastSet, Id, Interner, ids};

pub use self::frequency::Frequency;
pub(crate) use self::frequency::Split;
pub(crate) use self::tally::Tally;
pub use self::tally::TopCall;
use crate::base::{Durations, add};
use crate::idle::{Idle, RawGap, RawPart};
use crate::index::WorkName;
use crate::steps::Steps;

ids! {
    struct GroupId;
}

/// A share this many times the median one is a spike.
const SPIKE: u64 = 10;

/// Sorts the parts of gaps into groups.
pub(crate) trait Grouping {
    /// What tells groups apart.
    type Key: Copy + Eq + Hash;

    /// Appends the group of each of a gap's parts to `keys`; none for a part that is in no group.
    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<Self::Key>>);

    /// Whether a group is lazy loading. That happens once for each kernel, so it recurs only if the
    /// same kernels come again.
    fn is_lazy(key: Self::Key) -> bool;
}

/// Each group of these devices' gaps, in the order in which they first occur.
pub(crate) fn split<G: Grouping>(
    idle: &Idle,
    devices: impl Iterator<Item = DeviceId> + Clone,
    steps: Option<&Steps>,
    grouping: &G,
) -> Vec<(G::Key, Split)> {
    let phases = Phases::new(steps);
    let mut shares = Shares::new(grouping);
    let mut surveys: Vec<Survey> = Vec::new();
    for device in devices.clone() {
        idle.for_each_gap(device, |gap, parts| {
            shares.read(gap, parts);
            surveys.resize_with(shares.groups.count(), Survey::default);
            shares.iter().for_each(|(group, ns)| surveys[group].add(ns, gap.submitted >= phases.steady_from));
        });
    }

    let keys = shares.groups.as_slice().to_vec();
    let groups =
        surveys.into_iter().zip(&keys).map(|(survey, &key)| Group::new(&survey, G::is_lazy(key), &phases));
    let mut groups: Vec<_> = groups.collect();
    let mut step_at =
        (groups.iter().any(|group| !group.steps_hit.is_empty())).then(|| steps.map(Steps::finder)).flatten();
    for device in devices {
        idle.for_each_gap(device, |gap, parts| {
            shares.read(gap, parts);
            let step = step_at.as_mut().and_then(|step_at| step_at(gap.submitted));
            for (id, ns) in shares.iter() {
                groups[id].add(gap, ns, step, &phases).add_share(idle, device, gap, ns);
            }
            for (part, id) in parts.iter().zip(&shares.group_of_part) {
                if let Some(id) = *id {
                    groups[id].last_tally().add_part(part);
                }
            }
        });
    }
    keys.into_iter().zip(groups.into_iter().map(|group| group.finish(&phases))).collect()
}

/// The shares of one gap after another.
struct Shares<'a, G: Grouping> {
    grouping: &'a G,
    groups: Interner<GroupId, G::Key>,
    keys: Vec<Option<G::Key>>,
    /// For each part of the gap, its group.
    group_of_part: Vec<Option<GroupId>>,
    /// For each group, its time in the gap.
    ns: Vec<u64>,
    /// The groups that have any.
    present: Vec<GroupId>,
}

impl<'a, G: Grouping> Shares<'a, G> {
    fn new(grouping: &'a G) -> Self {
        let (groups, keys, group_of_part, ns, present) = Default::default();
        Self { grouping, groups, keys, group_of_part, ns, present }
    }

    #[inline]
    fn read(&mut self, gap: &RawGap, parts: &[RawPart]) {
        self.present.drain(..).for_each(|group| self.ns[group] = 0);
        self.keys.clear();
        self.group_of_part.clear();
        self.grouping.keys(gap, parts, &mut self.keys);
        for (part, key) in parts.iter().zip(&self.keys) {
            let group = key.map(|key| self.groups.intern(key));
            self.group_of_part.push(group);
            let Some(group) = group else { continue };
            if group.index() == self.ns.len() {
                self.ns.push(0);
            }
            // No part is empty, so 0 means that the group is new to this gap.
            if self.ns[group] == 0 {
                self.present.push(group);
            }
            add(&mut self.ns[group], part.ns);
        }
    }

    fn iter(&self) -> impl Iterator<Item = (GroupId, u64)> {
        self.present.iter().map(|&group| (group, self.ns[group]))
    }
}

/// Where the steps of a run begin. With no steps, all of it is steady.
struct Phases {
    steps_from: u64,
    steady_from: u64,
    step_count: usize,
    /// The steps that are asked whether something is in every one. No gap comes before a capture's
    /// first work, so the first step is never among them.
    judged_steps: std::ops::Range<usize>,
}

impl Phases {
    fn new(steps: Option<&Steps>) -> Self {
        let (all, warm_up) = steps.map_or((&[][..], 0), |steps| (&steps.all, steps.warm_up));
        let start = |index: usize| all.get(index).map_or(0, |step| step.start_ns);
        Self {
            steps_from: start(0),
            steady_from: start(warm_up),
            step_count: all.len(),
            judged_steps: warm_up.max(1)..all.len(),
        }
    }

    /// "Every step" means nine of ten.
    fn steps_for_every_step(&self) -> usize {
        (self.judged_steps.len() * 9).div_ceil(10)
    }
}

/// What the first reading learns of a group.
#[derive(Default)]
struct Survey {
    shares: Durations,
    /// The two longest shares past warm-up.
    longest_steady: [u64; 2],
}

impl Survey {
    #[inline]
    fn add(&mut self, ns: u64, is_steady: bool) {
        self.shares.add(ns);
        let [first, second] = self.longest_steady;
        if is_steady && ns > second {
            self.longest_steady = [ns.max(first), ns.min(first)];
        }
    }
}

/// A group during the second reading.
struct Group {
    /// A longer share is a spike.
    spike_ns: u64,
    half_of_total_ns: u64,
    has_one_steady_spike: bool,
    once: Tally,
    again: Tally,
    last_was_once: bool,
    /// Of `again`: how many shares are past warm-up.
    steady_shares: u64,
    /// Of `again`: for each step, whether it has a share. Empty if there are too few for every step.
    steps_hit: Vec<bool>,
    /// Of `again`, for lazy loading: the kernels that it held up.
    kernels: Option<FastSet<WorkName>>,
}

impl Group {
    fn new(survey: &Survey, is_lazy: bool, phases: &Phases) -> Self {
        let spike_ns = survey.shares.low_median().saturating_mul(SPIKE);
        let may_be_in_every_step = survey.shares.count() >= phases.steps_for_every_step() as u64;
        Self {
            spike_ns,
            half_of_total_ns: survey.shares.total() / 2,
            has_one_steady_spike: survey.longest_steady.map(|ns| ns > spike_ns) == [true, false],
            once: Tally::default(),
            again: Tally::default(),
            last_was_once: false,
            steady_shares: 0,
            steps_hit: vec![false; if may_be_in_every_step { phases.step_count } else { 0 }],
            kernels: is_lazy.then(FastSet::default),
        }
    }

    /// Judges a share, and returns the tally that it belongs in. One-off are: what comes before the
    /// first step, a spike in warm-up, and a later spike that is alone or outweighs all else.
    #[inline]
    fn add(&mut self, gap: &RawGap, ns: u64, step: Option<usize>, phases: &Phases) -> &mut Tally {
        let is_steady = gap.submitted >= phases.steady_from;
        let is_lone_spike =
            ns > self.spike_ns && (!is_steady || self.has_one_steady_spike || ns > self.half_of_total_ns);
        self.last_was_once = gap.submitted < phases.steps_from || is_lone_spike;
        if !self.last_was_once {
            self.steady_shares += u64::from(is_steady);
            if let Some(hit) = step.and_then(|step| self.steps_hit.get_mut(step)) {
                *hit = true;
            }
            if let Some(kernels) = &mut self.kernels {
                kernels.insert(gap.after);
            }
        }
        self.last_tally()
    }

    #[inline]
    fn last_tally(&mut self) -> &mut Tally {
        if self.last_was_once { &mut self.once } else { &mut self.again }
    }

    /// The rest is one-off too unless it happens twice past warm-up, or three times where there are no steps.
    fn finish(mut self, phases: &Phases) -> Split {
        let steps_hit = self.steps_hit.get(phases.judged_steps.clone());
        let in_every_step = steps_hit
            .is_some_and(|hits| hits.iter().filter(|&&hit| hit).count() >= phases.steps_for_every_step());
        let is_rare = self.steady_shares < if phases.step_count > 0 { 2 } else { 3 };
        let loads_new_kernels =
            self.kernels.is_some_and(|kernels| kernels.len() as u64 > self.again.gaps / 2);
        if is_rare || loads_new_kernels {
            self.once.take_from(&mut self.again);
        }
        Split::new(self.once, self.again, in_every_step && phases.step_count > 0)
    }
}
