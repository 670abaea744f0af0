//! Tells memory that grows with the steps from memory that warms up, or comes and goes.
//!
//! A step's *floor* is the least that is live in it or in any later step. What a step uses for a while is not in
//! it, and it only ever rises.

use super::ledger::Ledger;

/// Fewer whole steps than this cannot tell a leak from a warm-up.
const FEWEST_STEPS: usize = 8;
/// The floor must rise this often. A caching allocator turns a steady leak into a rise every few steps.
const FEWEST_RISES: usize = 6;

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
    /// How many whole steps were seen.
    pub steps: u64,
    /// Whether it rose in each one, from the second quarter of them on.
    pub is_in_each_step: bool,
    /// What is live at the start of the last step, if that is known.
    pub live_bytes: Option<u64>,
}

/// What a ledger held at the start of a step.
#[derive(Clone, Debug, Default)]
struct Snapshot {
    level: i64,
    freed_unseen: i64,
    by_origin: Vec<i64>,
}

/// Watches a ledger over the steady steps.
#[derive(Debug)]
pub(super) struct Watch {
    /// When each step starts. The last only ends the one before, since it may run into the program's clean-up.
    starts: Vec<u64>,
    /// The least level in each step that has begun.
    least: Vec<i64>,
    /// After the first quarter of the steps, which may still be warming up, and after the last.
    snapshots: Vec<Snapshot>,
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
        Self { starts, least: Vec::new(), snapshots: Vec::new() }
    }

    /// The ledger has been as it is from the last call's time until this one.
    #[inline]
    pub(super) fn pass_until(&mut self, time: u64, ledger: &Ledger) {
        if let Some(least) = self.least.last_mut() {
            *least = ledger.level.min(*least);
        }
        while self.starts.get(self.least.len()).is_some_and(|&start| start <= time) {
            let steps = self.starts.len() - 1;
            if [steps / 4, steps].contains(&self.least.len()) {
                let by_origin = ledger.held.iter().map(|held| held.bytes).collect();
                self.snapshots.push(Snapshot {
                    level: ledger.level,
                    freed_unseen: ledger.freed_unseen,
                    by_origin,
                });
            }
            self.least.push(ledger.level);
        }
    }

    pub(super) fn verdict(self, device: u32, is_level_known: bool) -> Option<Verdict> {
        let [early, late] = &self.snapshots[..] else { return None };
        let steps = self.starts.len() - 1;
        let (step_bytes, bytes, is_in_each_step) = steady_rise(&self.least[..steps])?;
        let gains = late.by_origin.iter().zip(early.by_origin.iter().chain(std::iter::repeat(&0)));
        let top = gains.map(|(late, early)| late - early).enumerate().max_by_key(|&(_, gain)| gain);
        // What was freed of blocks from before the recording may all have been this origin's.
        let own = top.map_or(0, |(_, gain)| gain.saturating_sub(late.freed_unseen - early.freed_unseen));
        let share = (own as f64 / (late.level as f64 - early.level as f64).max(1.0)).clamp(0.0, 1.0);
        let own_step_bytes = (step_bytes as f64 * share).round() as u64;
        let live_bytes = is_level_known.then_some(late.level.max(0) as u64);
        Some(Verdict {
            growth: Growth {
                device,
                step_bytes,
                own_step_bytes,
                bytes,
                steps: steps as u64,
                is_in_each_step,
                live_bytes,
            },
            origin: top.filter(|_| own_step_bytes > 0).map(|(origin, _)| origin),
            start_ns: self.starts[steps / 2],
        })
    }
}

/// If the floor keeps rising to the end, at a pace that does not fade: by how much a step, by how much in all,
/// and whether in each step.
fn steady_rise(least: &[i64]) -> Option<(u64, u64, bool)> {
    let mut floors = least.to_vec();
    let last = floors.len() - 1;
    (0..last).rev().for_each(|step| floors[step] = floors[step].min(floors[step + 1]));
    let rise = |from: usize, to: usize| floors[to].abs_diff(floors[from]);
    let rises: Vec<_> = (1..=last).filter(|&step| rise(step - 1, step) > 0).collect();
    let late_rises = &rises[rises.partition_point(|&step| step <= last / 4)..];
    let (&first_rise, &last_rise) = (late_rises.first()?, late_rises.last()?);
    let longest_interval = late_rises.windows(2).map(|pair| pair[1] - pair[0]).max()?;
    let [second, third, fourth] = [1, 2, 3].map(|quarter| {
        let (from, to) = (last * quarter / 4, last * (quarter + 1) / 4);
        rise(from, to) as f64 / (to - from) as f64
    });
    let is_even = second.min(third).min(fourth) >= (second + third + fourth) / 6.0 && fourth >= 0.6 * second;
    let has_stopped = last - last_rise >= longest_interval;
    let step_bytes = rise(first_rise, last_rise).div_ceil((last_rise - first_rise) as u64);
    let is_in_each_step = late_rises.len() == last - last / 4;
    (rises.len() >= FEWEST_RISES && is_even && !has_stopped)
        .then(|| (step_bytes, rise(0, last), is_in_each_step))
}
