//! Splits a device's busy time into computing, collectives and copies.

use std::collections::VecDeque;

use nvtx_trace::{Interval, Work, WorkKind};

use super::work_names::WorkNames;
use crate::base::{add_fields, sum};

/// Busy time in its three parts. At each instant, the first that fits wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Busy {
    /// A kernel other than a collective runs.
    pub compute_ns: u64,
    /// A collective runs.
    pub collective_ns: u64,
    /// Only copies and memsets run.
    pub copy_ns: u64,
}

impl Busy {
    pub(crate) fn ns(self) -> u64 {
        sum([self.compute_ns, self.collective_ns, self.copy_ns])
    }

    #[inline]
    pub(crate) fn add(&mut self, other: Self) {
        add_fields!(self, other: compute_ns, collective_ns, copy_ns);
    }
}

/// Is given a device's work in order, each piece with an owner. A busy instant belongs to the owner of
/// the first piece that covers it, and goes to `credit` once no later piece can change its part.
pub(crate) struct BusySplitter<'a, Owner, Credit> {
    names: &'a WorkNames,
    /// Instants outside this are left out.
    time: Interval,
    credit: Credit,
    compute_until: u64,
    kernels_until: u64,
    busy_until: u64,
    /// Busy time that is not yet credited, in order. There is an entry for each piece that still runs, at most.
    pending: VecDeque<(Interval, Owner)>,
}

impl<'a, Owner: Copy, Credit: FnMut(Owner, Busy)> BusySplitter<'a, Owner, Credit> {
    pub(crate) fn new(names: &'a WorkNames, time: Interval, credit: Credit) -> Self {
        let pending = VecDeque::new();
        Self { names, time, credit, compute_until: 0, kernels_until: 0, busy_until: 0, pending }
    }

    #[inline]
    pub(crate) fn add(&mut self, work: &Work, owner: Owner) {
        self.credit_before(work.start);
        let is_kernel = work.kind == WorkKind::Kernel;
        let computes = is_kernel && !self.names.is_collective(work.name);
        if is_kernel {
            self.kernels_until = self.kernels_until.max(work.end);
        }
        if computes {
            self.compute_until = self.compute_until.max(work.end);
        }
        let own = Interval::new(work.start.max(self.busy_until), work.end).intersection(self.time);
        self.busy_until = self.busy_until.max(work.end);
        if computes {
            (self.credit)(owner, Busy { compute_ns: own.ns(), ..Busy::default() });
        } else if !own.is_empty() {
            self.pending.push_back((own, owner));
        }
    }

    /// Credits the rest.
    pub(crate) fn finish(mut self) {
        self.credit_before(u64::MAX);
    }

    #[inline]
    fn credit_before(&mut self, now: u64) {
        while let Some((rest, owner)) = self.pending.front_mut().filter(|(rest, _)| rest.start < now) {
            let past = Interval::new(rest.start, rest.end.min(now));
            let ns_before = |end| past.intersection(Interval::new(0, end)).ns();
            let (compute_ns, kernels_ns) = (ns_before(self.compute_until), ns_before(self.kernels_until));
            let (collective_ns, copy_ns) = (kernels_ns - compute_ns, past.ns() - kernels_ns);
            (self.credit)(*owner, Busy { compute_ns, collective_ns, copy_ns });
            rest.start = past.end;
            if rest.is_empty() {
                self.pending.pop_front();
            }
        }
    }
}
