//! Tells memory that grows with the steps from memory that warms up, or comes and goes.
//!
//! A step's *floor* is the least that is live in it or in any later step. What a step uses for a while is not in
//! it, and it only ever rises. All of memory has a floor, and so has each origin.

mod floors;
mod pace;
mod sources;

use nvtx_trace::Id;

use self::floors::Floors;
use self::pace::{Late, Pace, rises, sum};
use self::sources::Sources;
use super::ledger::Ledger;

/// Fewer whole steps than this cannot tell a leak from a warm-up.
const FEWEST_STEPS: usize = 8;

/// How device memory grows with the steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Growth {
    /// The GPU's ordinal in the process.
    pub device: u32,
    /// How much more is live after each step, on average.
    pub step_bytes: u64,
    /// How much of that the finding's range and call site allocate, at least. It is 0 if no place is known.
    pub own_step_bytes: u64,
    /// How much the floor rose over all the steps.
    pub bytes: u64,
    /// Whether `bytes` leaves out changes that are no part of the growth, such as a one-off allocation.
    pub has_other_changes: bool,
    /// How many whole steps were seen.
    pub steps: u64,
    /// Whether it rose in each one, from the second quarter of them on.
    pub is_in_each_step: bool,
    /// What is live at the start of the last step, if that is known.
    pub live_bytes: Option<u64>,
}

/// Watches a ledger over the steady steps.
#[derive(Debug)]
pub(super) struct Watch {
    /// When each step starts. The last only ends the one before, since it may run into the program's clean-up.
    starts: Vec<u64>,
    /// The least level in each whole step that has begun.
    least: Vec<i64>,
    floors: Floors,
    /// The level after the last whole step, once that is over.
    final_level: Option<i64>,
}

/// Growth, and where it is from.
pub(super) struct Verdict {
    pub growth: Growth,
    /// The index of the origin that has the most of it.
    pub origin: Option<usize>,
    pub start_ns: u64,
}

impl Watch {
    pub(super) fn new(starts: Vec<u64>) -> Self {
        let starts = if starts.len() > FEWEST_STEPS { starts } else { Vec::new() };
        let floors = Floors::new(Late::of(starts.len().saturating_sub(1)));
        Self { starts, least: Vec::new(), floors, final_level: None }
    }

    /// The ledger has been as it is from the last call's time until this one.
    #[inline]
    pub(super) fn pass_until(&mut self, time: u64, ledger: &mut Ledger) {
        if self.starts.is_empty() || self.final_level.is_some() {
            return ledger.changed.clear();
        }
        for origin in ledger.changed.drain(..) {
            self.floors.set(origin.index(), ledger.held[origin].bytes);
        }
        self.floors.set_unowned(ledger.level.saturating_sub(ledger.owned));
        if let Some(least) = self.least.last_mut() {
            *least = ledger.level.min(*least);
        }
        while self.starts[self.least.len()] <= time {
            if self.least.len() + 1 == self.starts.len() {
                self.final_level = Some(ledger.level);
                break;
            }
            self.least.push(ledger.level);
            self.floors.begin_step();
        }
    }

    pub(super) fn verdict(self, device: u32, is_level_known: bool) -> Option<Verdict> {
        let (level, steps) = (self.final_level?, self.least.len());
        let late = Late::of(steps);
        let (whole_rise, of_all) = (sum(&rises(&self.least)), Pace::of_level(&self.least, late));
        let sources = Sources::find(self.floors, &self.least, late);
        let figures = |pace: &Pace| (pace.step_bytes, pace.is_in_each_step(late));
        // The origins' own pace is not bent by what the others do once.
        let pace = match (of_all, sources.as_ref().and_then(Sources::own_pace)) {
            (Some(of_all), Some(own))
                if figures(&of_all) != figures(&own)
                    && !sources.as_ref().is_some_and(Sources::rest_grows) =>
            {
                own
            }
            (of_all, own) => of_all.or(own)?,
        };
        let (blame, bytes) = (sources.and_then(|sources| sources.blame(pace.step_bytes)), sum(&pace.rises));
        Some(Verdict {
            growth: Growth {
                device,
                step_bytes: pace.step_bytes,
                own_step_bytes: blame.map_or(0, |(_, bytes)| bytes),
                bytes,
                has_other_changes: bytes != whole_rise,
                steps: steps as u64,
                is_in_each_step: pace.is_in_each_step(late),
                live_bytes: is_level_known.then_some(level.max(0) as u64),
            },
            origin: blame.map(|(origin, _)| origin),
            start_ns: self.starts[steps / 2],
        })
    }
}
