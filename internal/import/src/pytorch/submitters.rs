//! Finds the process that submitted a piece of work, which a trace does not say. Only a merged trace
//! has several to choose from.

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Interval, List};

use super::records::{Record, ThreadRecords};
use crate::builder::Builder;

/// The calls that could have submitted work.
pub(super) struct Submitters {
    /// The process of work that matches no call.
    default_pid: i64,
    /// Every call, or none if all are of one process.
    calls: List<Submission>,
}

impl Submitters {
    pub(super) fn new(threads: &[ThreadRecords]) -> Self {
        let callers = || threads.iter().filter(|thread| !thread.calls.is_empty());
        let first = callers().next().or_else(|| threads.iter().find(|thread| !thread.ranges.is_empty()));
        let default_pid = first.map_or(0, |thread| thread.pid);
        let mut calls = List::new();
        if callers().any(|thread| thread.pid != default_pid) {
            for thread in callers() {
                calls.extend(thread.calls.iter().map(|Record { correlation, operator, time, .. }| {
                    Submission { correlation, operator, start: time.start, pid: thread.pid }
                }));
            }
            calls.finish();
        }
        Self { default_pid, calls }
    }

    /// A function from a piece of work to its pid, which is quickest on work in time order.
    pub(super) fn finder(&self) -> impl FnMut(&Record, &mut Builder) -> i64 {
        let mut calls = (!self.calls.is_empty()).then(|| self.calls.lookup());
        move |work, builder| {
            calls.as_mut().and_then(|calls| find_pid(calls, work, builder)).unwrap_or(self.default_pid)
        }
    }
}

/// Every process counts its correlation ids from 1, so the operator and then time break a tie.
fn find_pid(calls: &mut Lookup<'_, Submission>, work: &Record, builder: &mut Builder) -> Option<i64> {
    let ids_of = |call: &Submission| (call.correlation, call.operator);
    let mut first_from = |ids| {
        let mut place = calls.find(|call| ids_of(&call) < ids);
        calls.next(&mut place).filter(|call| call.correlation == work.correlation)
    };
    let own_ids = (work.correlation, work.operator);
    let same_operator = first_from(own_ids).filter(|call| ids_of(call) == own_ids);
    let first = same_operator.or_else(|| first_from((work.correlation, 0)))?;

    let is_candidate = |call: &Submission| ids_of(call) == ids_of(&first);
    let place = calls.find(|call| (ids_of(&call), call.start) <= (ids_of(&first), work.time.start));
    let Some(latest) = calls.before(place).filter(is_candidate) else { return Some(first.pid) };
    let place = calls.find(|call| call < latest);
    if calls.before(place).filter(is_candidate).is_some_and(|other| other.pid != latest.pid) {
        builder
            .count("Pieces of work that several processes could have submitted, given to the latest to call");
    }
    Some(latest.pid)
}

/// A call, to be found by what it shares with its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Submission {
    correlation: u32,
    operator: u32,
    start: u64,
    pid: i64,
}

impl Row for Submission {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }

    fn interval(&self) -> Interval {
        Interval::new(self.start, self.start)
    }

    fn write(&self, out: &mut RowWriter) {
        out.serial::<0>(self.correlation);
        out.serial::<1>(self.operator);
        out.instant(self.start);
        out.uint(self.pid as u64);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (correlation, operator) = (input.serial::<0>()? as u32, input.serial::<1>()? as u32);
        Some(Self { correlation, operator, start: input.instant()?, pid: input.uint()? as i64 })
    }
}
