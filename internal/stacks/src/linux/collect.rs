//! The sampler's own thread: empties the rings and feeds their records to the tracker in time order.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::time::Duration;

use super::events::PerfEvents;
use super::os::{self, Poll};
use super::record::{Record, RecordKind};
use super::ring::Ring;
use super::track::Tracker;

/// The longest wait between two readings of the rings. After each, the stacks of sleeping threads are
/// copied through `/proc`, so this is also the shortest sleep whose stack is sure to be seen that way.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How long after its timestamp a record may still be on its way into a ring.
const IN_FLIGHT_NS: u64 = 200_000;

/// Tells the collector when to stop.
pub(super) struct StopSignal {
    time: OnceLock<u64>,
    /// Wakes the collector. Both ends live here, so writing can never raise `SIGPIPE`.
    pipe: (PipeReader, PipeWriter),
}

impl StopSignal {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { time: OnceLock::new(), pipe: io::pipe()? })
    }

    pub(super) fn at(&self, time: u64) {
        let _ = self.time.set(time);
        let _ = (&self.pipe.1).write(&[0]);
    }
}

pub(super) fn run(mut events: PerfEvents, mut tracker: Tracker, stop: &StopSignal) -> Tracker {
    let mut poll = Poll::new(events.rings.iter().map(Ring::fd).chain([stop.pipe.0.as_raw_fd()]));
    let mut budget = Budget::new(os::now());
    let mut pending: Vec<Record> = Vec::new();
    loop {
        poll.wait(POLL_INTERVAL);
        let now = os::now();
        let end = stop.time.get().copied();

        let mut switches = 0;
        let sample_bytes = events.sample_bytes();
        for ring in &mut events.rings {
            let free_bytes = ring.drain(|record| {
                switches += u64::from(matches!(record.kind, RecordKind::Leaving(_)));
                pending.push(record);
            });
            // The kernel counts what it dropped only when it next writes, which may be never.
            tracker.losses.overflowed |= free_bytes < sample_bytes;
        }
        if let Some(enabled) = budget.spend(switches, now) {
            events.set_sleep_stacks(enabled);
        }

        // A thread's records are spread over the rings of all the CPUs that it ran on.
        pending.sort_by_key(|record| record.time);
        let horizon = end.unwrap_or(now - IN_FLIGHT_NS);
        let ready = pending.partition_point(|record| record.time <= horizon);
        tracker.apply(pending.drain(..ready));
        if let Some(end) = end {
            tracker.finish(end);
            return tracker;
        }
        pending.extend(tracker.peek());
    }
}

/// Limits the stacks that are copied at context switches, which some programs make by the million.
struct Budget {
    /// The time up to which the allowance is spent.
    spent_until: u64,
    enabled: bool,
}

impl Budget {
    /// 4,000 stacks a second.
    const NS_PER_STACK: u64 = 250_000;
    /// How much unused allowance may be saved up.
    const SAVINGS_NS: u64 = 250_000_000;

    fn new(now: u64) -> Self {
        Self { spent_until: now.saturating_sub(Self::SAVINGS_NS), enabled: true }
    }

    /// Returns whether to copy stacks from now on, if that has changed.
    fn spend(&mut self, stacks: u64, now: u64) -> Option<bool> {
        self.spent_until =
            self.spent_until.max(now.saturating_sub(Self::SAVINGS_NS)) + stacks * Self::NS_PER_STACK;
        let enabled = self.spent_until <= now;
        if enabled == self.enabled {
            return None;
        }
        self.enabled = enabled;
        Some(enabled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The stacks copied in ten seconds from a program that switches this often.
    fn copied(per_second: u64) -> u64 {
        let mut budget = Budget::new(1 << 40);
        let rounds = (1..=1000).map(|round| {
            let stacks = if budget.enabled { per_second / 100 } else { 0 };
            budget.spend(stacks, (1 << 40) + round * 10_000_000);
            stacks
        });
        rounds.sum()
    }

    #[test]
    fn only_a_storm_of_switches_is_rationed() {
        assert_eq!(copied(3_000), 30_000);
        assert!((39_000..45_000).contains(&copied(200_000)), "{}", copied(200_000));
    }
}
