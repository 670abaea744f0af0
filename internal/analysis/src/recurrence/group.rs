//! Judges each share of one group as one-off or recurring.
//!
//! One-off are: what comes before the first step, a spike in warm-up, and a later spike that is alone
//! or outweighs all else. So is the rest, unless it happens twice past warm-up, or three times where
//! there are no steps.

use nvtx_trace::FastSet;

use super::examples::Examples;
use super::frequency::{Frequency, Split};
use super::phases::{Phase, Phases, StepSet};
use super::shares::PartsOf;
use super::tally::{Share, Tally};
use crate::base::Durations;
use crate::idle::{Idle, RawPart};
use crate::index::WorkName;

/// A share this many times the median one is a spike.
const SPIKE: u64 = 10;
/// A share that goes this many times into the one that most of the time is in is a sliver.
const SLIVER: u64 = 10;

/// The longest share past warm-up so far.
struct SetAside {
    share: Share,
    parts: Vec<RawPart>,
    step: Option<usize>,
}

#[derive(Default)]
pub(super) struct Group {
    all_shares: Durations,
    /// A longer share is a spike.
    spike_ns: u64,
    once: Tally,
    /// Its `shares` are left to the end, when they are what `once` lacks of `all_shares`.
    again: Tally,
    set_aside: Option<Box<SetAside>>,
    /// Of `again`: how many shares are past warm-up, the longest of them, and their steps.
    steady_shares: u64,
    longest_steady_ns: u64,
    steps: StepSet,
    examples: Examples,
    /// Of `again`, for lazy loading: the kernels that it held up.
    kernels: Option<FastSet<WorkName>>,
}

impl Group {
    pub(super) fn new(is_lazy: bool) -> Self {
        Self { kernels: is_lazy.then(FastSet::default), ..Self::default() }
    }

    /// Takes a share in the first reading. One in warm-up is only measured, and must come again.
    #[inline]
    pub(super) fn add(&mut self, idle: &Idle, share: &Share, parts: PartsOf, phase: Phase) {
        self.all_shares.add(share.ns);
        match phase {
            Phase::BeforeSteps => self.add_once(idle, share, parts),
            Phase::WarmUp => {}
            Phase::Steady { step }
                if self.set_aside.as_ref().is_some_and(|longest| share.ns <= longest.share.ns) =>
            {
                self.add_steady(idle, share, parts, step);
            }
            Phase::Steady { step } => {
                let longest = Box::new(SetAside { share: *share, parts: parts.copied().collect(), step });
                if let Some(shorter) = self.set_aside.replace(longest) {
                    self.add_steady(idle, &shorter.share, shorter.parts.iter(), shorter.step);
                }
            }
        }
    }

    /// Ends the first reading.
    pub(super) fn find_spike_threshold(&mut self) {
        self.spike_ns = self.all_shares.low_median().saturating_mul(SPIKE);
    }

    /// Takes a share of warm-up in the second reading.
    pub(super) fn add_warm_up(&mut self, idle: &Idle, share: &Share, parts: PartsOf) {
        if share.ns > self.spike_ns {
            self.add_once(idle, share, parts);
        } else {
            self.add_again(idle, share, parts);
        }
    }

    pub(super) fn finish(mut self, idle: &Idle, phases: &Phases) -> Split {
        if let Some(longest) = self.set_aside.take() {
            let SetAside { share, parts, step } = *longest;
            let stands_alone =
                self.longest_steady_ns <= self.spike_ns || share.ns > self.all_shares.total() / 2;
            if share.ns > self.spike_ns && stands_alone {
                self.add_once(idle, &share, parts.iter());
            } else {
                self.add_steady(idle, &share, parts.iter(), step);
            }
        }
        self.again.shares = self.all_shares.without(&self.once.shares);
        let is_rare = self.steady_shares < if phases.has_steps() { 2 } else { 3 };
        let loads_new_kernels =
            self.kernels.is_some_and(|kernels| kernels.len() as u64 > self.again.gaps / 2);
        self.again.typical_gap = self.examples.nearest(self.again.shares.weighted_median());
        if is_rare || loads_new_kernels {
            self.once.take_from(&mut self.again);
        }
        // Slivers in every step do not make it so of the long shares that have most of the time.
        let long_shares = self.again.shares.count_from(self.again.shares.weighted_median() / SLIVER);
        let is_in_every_step = phases.is_every_step(&self.steps);
        let mut split = Split::new(self.once, self.again, is_in_every_step);
        if is_in_every_step && !phases.is_most_steps(long_shares) {
            split.again_frequency = Frequency::Times(long_shares);
        }
        split
    }

    fn add_once<'a>(&mut self, idle: &Idle, share: &Share, parts: impl Iterator<Item = &'a RawPart>) {
        self.once.shares.add(share.ns);
        self.once.add(idle, share, parts);
    }

    #[inline]
    fn add_steady<'a>(
        &mut self,
        idle: &Idle,
        share: &Share,
        parts: impl Iterator<Item = &'a RawPart>,
        step: Option<usize>,
    ) {
        self.steady_shares += 1;
        self.examples.add(share);
        self.longest_steady_ns = self.longest_steady_ns.max(share.ns);
        if let Some(step) = step {
            self.steps.insert(step);
        }
        self.add_again(idle, share, parts);
    }

    #[inline]
    fn add_again<'a>(&mut self, idle: &Idle, share: &Share, parts: impl Iterator<Item = &'a RawPart>) {
        if let Some(kernels) = &mut self.kernels {
            kernels.insert(share.gap.after);
        }
        self.again.add(idle, share, parts);
    }
}
