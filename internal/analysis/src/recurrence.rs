//! Tells idle time that happens once, such as warm-up, from idle time that recurs.

use std::collections::HashSet;

use super::idle::{Idle, RawGap};
use super::{low_median, sum};
use crate::Steps;
use crate::rows::Frequency;

/// Some of the idle time of one gap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub device: u32,
    pub gap: u32,
    /// A copy of the gap's, which would be a cache miss to look up.
    pub submitted: u64,
    pub ns: u64,
}

impl Share {
    pub(super) fn gap(self, idle: &Idle) -> &RawGap {
        &idle.gaps[self.device as usize][self.gap as usize]
    }
}

/// Adds to a list that has one share for each gap, and is filled gap by gap.
pub(super) fn record(shares: &mut Vec<Share>, share: Share) {
    match shares.last_mut() {
        Some(last) if (last.device, last.gap) == (share.device, share.gap) => last.ns += share.ns,
        _ => shares.push(share),
    }
}

pub(super) fn total(shares: &[Share]) -> u64 {
    sum(shares.iter().map(|share| share.ns))
}

/// A share this many times the median one is a spike.
const SPIKE: u64 = 10;

/// The shares of one cause, parted.
pub(super) struct Split {
    pub once: Vec<Share>,
    pub again: Vec<Share>,
    /// How `once` is spread.
    pub first: Frequency,
    /// How `again` is spread.
    pub rest: Frequency,
}

impl Split {
    /// One-off are: what comes before the first step, a spike in warm-up, a later spike that is alone
    /// or outweighs all else, and the rest too unless it happens twice past warm-up, or three times
    /// where there are no steps. What is `lazy` happens once for each kernel, so it recurs only if
    /// the same kernels come again.
    pub(super) fn new(mut shares: Vec<Share>, lazy: bool, idle: &Idle, steps: Option<&Steps>) -> Self {
        let start =
            |index: usize| steps.and_then(|steps| steps.all.get(index)).map_or(0, |step| step.start_ns);
        let (looping, steady) = (start(0), start(steps.map_or(0, |steps| steps.warm_up)));
        let at = |share: &Share| share.submitted;
        let spike =
            low_median(&mut shares.iter().map(|share| share.ns).collect::<Vec<_>>()).saturating_mul(SPIKE);
        let lone = shares.iter().filter(|share| share.ns > spike && at(share) >= steady).count() == 1;
        let half = total(&shares) / 2;
        let is_once = |share: &mut Share| {
            at(share) < looping || share.ns > spike && (lone || share.ns > half || at(share) < steady)
        };
        let mut once: Vec<_> = shares.extract_if(.., is_once).collect();

        let every_step = steps.is_some_and(|steps| in_every_step(shares.iter().map(at), steps));
        let kernels = || shares.iter().map(|share| share.gap(idle).after).collect::<HashSet<_>>().len();
        let is_rare = shares
            .iter()
            .filter(|share| at(share) >= steady)
            .nth(if steps.is_some() { 1 } else { 2 })
            .is_none();
        if is_rare || lazy && kernels() > shares.len() / 2 {
            once.append(&mut shares);
        }
        let largest = once.iter().map(|share| share.ns).max().unwrap_or(0);
        let first = match once.len() {
            0 | 1 => Frequency::Once,
            _ if largest < total(&once) / 2 => Frequency::AtFirst,
            _ => Frequency::MostlyOnce,
        };
        let rest = if every_step { Frequency::EveryStep } else { Frequency::Times(shares.len() as u64) };
        Self { once, again: shares, first, rest }
    }

    /// How most of the time is spread.
    pub(super) fn overall(&self) -> Frequency {
        match self.first {
            _ if total(&self.again) >= total(&self.once) => self.rest,
            Frequency::Once if !self.again.is_empty() => Frequency::MostlyOnce,
            Frequency::AtFirst if !self.again.is_empty() => Frequency::MostlyAtFirst,
            first => first,
        }
    }
}

/// Whether these instants fall in nine of ten steps past warm-up. No gap comes before a capture's
/// first work, so the first step may go without.
fn in_every_step(times: impl ExactSizeIterator<Item = u64>, steps: &Steps) -> bool {
    let from = steps.warm_up.max(1);
    let enough = ((steps.all.len() - from) * 9).div_ceil(10);
    if times.len() < enough {
        return false;
    }
    let mut hit = vec![false; steps.all.len()];
    times.filter_map(steps.finder()).for_each(|step| hit[step] = true);
    hit[from..].iter().filter(|&&hit| hit).count() >= enough
}
