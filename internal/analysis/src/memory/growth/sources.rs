//! Weighs the origins whose floors rise steadily against what the rest of memory does meanwhile.

use super::floors::Floors;
use super::pace::{Late, Pace, Rise, rises, sum};

/// The origins whose floors rise steadily.
pub(super) struct Sources {
    late: Late,
    /// The index of the fastest, and its bytes a step.
    fastest: (usize, u64),
    /// Of them all together.
    pace: Pace,
    /// The least level in each step, less what they have gained by then.
    rest: Vec<i64>,
    /// How far origins fell to new lows, which no rise of another hides.
    drained: Falls,
    /// By how much a step, if they do so steadily.
    steady_drain: Option<u64>,
}

impl Sources {
    /// `least` is the least level of all memory in each step.
    pub(super) fn find(floors: Floors, least: &[i64], late: Late) -> Option<Self> {
        let (origins, falls) = floors.finish();
        let (mut fastest, mut step_bytes, mut gains) = (None, 0_u64, vec![0_u64; least.len()]);
        for (origin, rises) in origins.enumerate() {
            let Some(pace) = Pace::of(rises, late) else { continue };
            if fastest.is_none_or(|(_, most)| pace.step_bytes > most) {
                fastest = Some((origin, pace.step_bytes));
            }
            step_bytes = step_bytes.saturating_add(pace.step_bytes);
            pace.rises.iter().for_each(|rise| gains[rise.step] = gains[rise.step].saturating_add(rise.bytes));
        }
        let fastest = fastest?;
        let rest = least.iter().zip(&gains).scan(0_u64, |gained, (level, gain)| {
            *gained = gained.saturating_add(*gain);
            Some(level.saturating_sub_unsigned(*gained))
        });
        let pace = Pace { step_bytes, rises: sparse(&gains) };
        let steady_drain = Pace::of(sparse(&falls), late).map(|drain| drain.step_bytes);
        Some(Self { late, fastest, pace, rest: rest.collect(), drained: Falls::new(falls), steady_drain })
    }

    /// Their growth, unless they may only be taking the place of other memory.
    pub(super) fn own_pace(&self) -> Option<Pace> {
        let (whole_rise, late_rise) = (sum(&self.pace.rises), sum(self.late.rises(&self.pace.rises)));
        let is_made_up_for = |falls: Falls| {
            falls.bytes - falls.largest > late_rise / 4 || falls.bytes.abs_diff(whole_rise) <= whole_rise / 8
        };
        if is_made_up_for(self.drained) || is_made_up_for(Falls::from_peak(&self.rest[self.late.after..])) {
            return None;
        }
        let drain = self.steady_drain.unwrap_or(0);
        let step_bytes = self.pace.step_bytes.checked_sub(drain).filter(|&bytes| bytes > 0)?;
        Some(Pace { step_bytes, rises: self.pace.rises.clone() })
    }

    /// Whether some of the growth is spread over origins that each have too little of it to tell.
    pub(super) fn rest_grows(&self) -> bool {
        let rises = rises(&self.rest);
        // A caching allocator takes its next segment wherever it runs out.
        let mut segments: Vec<_> = self.pace.rises.iter().map(|rise| rise.bytes).collect();
        segments.sort_unstable();
        let is_segment = |rise: &Rise| segments.binary_search(&rise.bytes).is_ok();
        (!self.pace.is_in_each_step(self.late) && self.late.rises(&rises).iter().any(is_segment))
            || Pace::of_level(&self.rest, self.late).is_some()
    }

    /// The fastest, and how much of a growth of `step_bytes` is its own at least. Whatever else fell, it may have
    /// replaced.
    pub(super) fn blame(&self, step_bytes: u64) -> Option<(usize, u64)> {
        let (origin, own) = self.fastest;
        let surplus = self.pace.step_bytes.saturating_sub(step_bytes);
        let is_all_known = step_bytes == self.pace.step_bytes && self.steady_drain.is_none();
        let drain = if is_all_known { 0 } else { self.drained.step_bytes(self.late) };
        let own = own.saturating_sub(surplus.max(drain));
        (own > 0).then_some((origin, own))
    }
}

fn sparse(by_step: &[u64]) -> Vec<Rise> {
    let all = by_step.iter().enumerate().map(|(step, &bytes)| Rise { step, bytes });
    all.filter(|rise| rise.bytes > 0).collect()
}

/// The steps in which something fell.
#[derive(Clone, Copy, Debug, Default)]
struct Falls {
    count: usize,
    bytes: u64,
    largest: u64,
}

impl Falls {
    fn new(by_step: impl IntoIterator<Item = u64>) -> Self {
        by_step.into_iter().filter(|&fall| fall > 0).fold(Self::default(), |falls, fall| Self {
            count: falls.count + 1,
            bytes: falls.bytes.saturating_add(fall),
            largest: falls.largest.max(fall),
        })
    }

    /// Those to a level that is never passed again. An earlier rise does not hide them.
    fn from_peak(levels: &[i64]) -> Self {
        let mut most = levels.last().copied().unwrap_or(0);
        Self::new(levels.iter().rev().map(|&level| {
            let later = most;
            most = most.max(level);
            most.abs_diff(later)
        }))
    }

    /// Their mean over the steps. The largest may be a one-off, so it counts as one of the others.
    fn step_bytes(self, late: Late) -> u64 {
        let others = self.bytes - self.largest;
        let usual = others.checked_div(self.count.saturating_sub(1) as u64).unwrap_or(0);
        others.saturating_add(usual).div_ceil(late.count() as u64)
    }
}
