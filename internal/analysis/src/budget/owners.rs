//! Tells which calls of the range a CUDA call may belong to.

use super::acts::Act;
use super::calls::{RangeCalls, Stay};
use super::{Doubt, Threads};

/// A sweep over the range's calls. Ask it about acts in time order.
pub(super) struct Owners<'a> {
    range: &'a RangeCalls,
    threads: Threads,
    /// How many stays, and how many calls, have begun.
    begun: (usize, usize),
    open_stays: Vec<Stay>,
    /// The test's calls that are open.
    open_calls: Vec<usize>,
    /// The last of the test's calls to begin, and whether any CUDA call has been its own.
    latest: Option<(usize, bool)>,
    owners: Vec<usize>,
}

impl<'a> Owners<'a> {
    pub(super) fn new(range: &'a RangeCalls, threads: Threads) -> Self {
        let (open_stays, open_calls, owners) = Default::default();
        Self { range, threads, begun: (0, 0), open_stays, open_calls, latest: None, owners }
    }

    /// The calls that an act may belong to. With no doubt, it does belong to one of them.
    pub(super) fn of(&mut self, act: &Act) -> (&[usize], Option<Doubt>) {
        self.advance(act.time);
        self.owners.clear();
        let doubt = if self.range.is_another_test[act.thread] { None } else { self.find(act) };
        if let Some((latest, has_acted)) = &mut self.latest {
            *has_acted |= doubt.is_none() && self.owners.contains(latest);
        }
        (&self.owners, doubt)
    }

    fn advance(&mut self, time: u64) {
        let RangeCalls { calls, stays, .. } = self.range;
        while let Some(&stay) = stays.get(self.begun.0).filter(|stay| stay.time.start <= time) {
            self.open_stays.push(stay);
            self.begun.0 += 1;
        }
        while let Some(call) = calls.get(self.begun.1).filter(|call| call.life.start <= time) {
            if call.is_ours {
                self.open_calls.push(self.begun.1);
                self.latest = Some((self.begun.1, false));
            }
            self.begun.1 += 1;
        }
        self.open_stays.retain(|stay| time < stay.time.end);
        self.open_calls.retain(|&call| time < calls[call].life.end);
    }

    fn find(&mut self, act: &Act) -> Option<Doubt> {
        let calls = &self.range.calls;
        let inside = self.open_stays.iter().filter(|stay| stay.thread == act.thread).map(|stay| stay.call);
        self.owners.extend(inside.clone().filter(|&call| calls[call].is_ours));
        if !self.owners.is_empty() || self.threads == Threads::Own {
            return None;
        }
        self.owners.extend(inside.chain(self.open_calls.iter().copied()));
        if !self.owners.is_empty() {
            return (self.threads != Threads::All).then_some(Doubt::Elsewhere);
        }
        // The range may have queued it for this thread, and returned.
        let (latest, has_acted) = self.latest?;
        let is_another_thread = Some(act.thread) != self.range.home && act.thread != calls[latest].thread;
        if is_another_thread && !(self.threads == Threads::All && has_acted) {
            self.owners.push(latest);
        }
        Some(Doubt::Late)
    }
}
