//! Completes each thread's lists: joins the halves of ranges, and brings in the calls and overhead
//! that the trace files under another thread.

use std::mem;

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Interval, List};

use super::records::{Record, ThreadRecords};
use crate::builder::Builder;

pub(super) const UNBEGUN: &str = "Ends of ranges left out because their beginning is missing";

/// Afterwards the threads are in order of pid and tid, none is empty or has edges, and every list is finished.
pub(super) fn complete(threads: &mut Vec<ThreadRecords>, builder: &mut Builder) {
    let last = threads.iter().filter_map(ThreadRecords::extent).map(|extent| extent.end).max().unwrap_or(0);
    threads.sort_unstable_by_key(|thread| (thread.pid, thread.tid));
    for thread in threads.iter_mut() {
        pair_edges(thread, last, builder);
        thread.lists_mut().into_iter().for_each(List::finish);
    }
    move_calls(threads);
    move_overhead(threads, builder);
    threads.retain(|thread| thread.extent().is_some());
}

/// Joins each `B` event to its `E`. One that has none lasts until `last`.
fn pair_edges(thread: &mut ThreadRecords, last: u64, builder: &mut Builder) {
    let mut edges = mem::take(&mut thread.edges);
    edges.finish();
    let until = |begin: Record, end| Record { time: Interval::new(begin.time.start, end), ..begin };
    let mut open = Vec::new();
    for edge in &edges {
        if edge.begins {
            open.push(edge.record);
        } else if let Some(begin) = open.pop() {
            thread.ranges.push(until(begin, edge.record.time.start));
        } else {
            builder.count(UNBEGUN);
        }
    }
    builder.open_ranges += open.len() as u64;
    thread.ranges.extend(open.into_iter().map(|begin| Record { cut_short: true, ..until(begin, last) }));
}

/// Old releases number a thread one way for its operators and another for its CUDA calls. A call
/// names the operator that made it, which gives the thread away.
fn move_calls(threads: &mut [ThreadRecords]) {
    let may_move = |thread: &ThreadRecords| {
        thread.ranges.is_empty() && thread.calls.iter().any(|call| call.operator != 0)
    };
    if !threads.iter().any(may_move) {
        return;
    }
    let mut operators = List::new();
    for (index, thread) in threads.iter().enumerate() {
        for range in thread.ranges.iter().filter(|range| range.operator != 0) {
            operators.push(Operator {
                pid: thread.pid,
                number: range.operator,
                time: range.time,
                thread: index,
            });
        }
    }
    operators.finish();
    let mut operators = operators.lookup();
    for index in 0..threads.len() {
        if !may_move(&threads[index]) {
            continue;
        }
        let caller = threads[index].calls.iter().find_map(|call| {
            let wanted = (threads[index].pid, call.operator);
            let place = operators.find(|key| key <= wanted);
            let operator = operators.before(place).filter(|operator| operator.key() == wanted)?;
            let encloses = operator.time.start <= call.time.start && call.time.end <= operator.time.end;
            encloses.then_some(operator.thread)
        });
        if let Some(caller) = caller {
            let calls = mem::take(&mut threads[index].calls);
            threads[caller].calls.append(calls);
        }
    }
    threads.iter_mut().for_each(|thread| thread.calls.finish());
}

/// Overhead is written as a thread of its own. It belongs to the thread whose call encloses it.
fn move_overhead(threads: &mut [ThreadRecords], builder: &mut Builder) {
    let mut unplaced = List::new();
    for thread in threads.iter_mut().filter(|thread| thread.calls.is_empty() && thread.ranges.is_empty()) {
        unplaced.append(mem::take(&mut thread.overhead));
    }
    if unplaced.is_empty() {
        return;
    }
    unplaced.finish();
    let mut calls = List::new();
    for (index, thread) in threads.iter().enumerate() {
        calls.extend(thread.calls.iter().map(|call| ThreadCall { time: call.time, thread: index }));
    }
    calls.finish();
    let mut calls = calls.iter().peekable();
    // The calls begun so far, the latest last. One that ends before this record is of no use to the next.
    let mut begun = Vec::new();
    for overhead in &unplaced {
        while let Some(call) = calls.next_if(|call| call.time.start <= overhead.time.start) {
            if call.time.end >= overhead.time.start {
                begun.push(call);
            }
        }
        while begun.last().is_some_and(|call| call.time.end < overhead.time.start) {
            begun.pop();
        }
        match begun.last() {
            Some(call) if overhead.time.end <= call.time.end => threads[call.thread].overhead.push(overhead),
            _ => builder
                .count("Overhead records left out because no CUDA call encloses them to tell their thread"),
        }
    }
    threads.iter_mut().for_each(|thread| thread.overhead.finish());
}

/// When and on which thread an operator ran, to be found by its number.
#[derive(Clone, Copy)]
struct Operator {
    pid: i64,
    number: u32,
    time: Interval,
    thread: usize,
}

impl Row for Operator {
    type Key = (i64, u32);

    fn key(&self) -> Self::Key {
        (self.pid, self.number)
    }

    fn interval(&self) -> Interval {
        self.time
    }

    fn write(&self, out: &mut RowWriter) {
        out.serial::<0>(self.pid as u64);
        out.serial::<1>(self.number);
        out.interval(self.time);
        out.uint(self.thread as u64);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (pid, number) = (input.serial::<0>()? as i64, input.serial::<1>()? as u32);
        Some(Self { pid, number, time: input.interval()?, thread: input.uint()? as usize })
    }
}

/// When and on which thread a call ran.
#[derive(Clone, Copy)]
struct ThreadCall {
    time: Interval,
    thread: usize,
}

impl Row for ThreadCall {
    type Key = Interval;

    fn key(&self) -> Interval {
        self.time
    }

    fn interval(&self) -> Interval {
        self.time
    }

    fn write(&self, out: &mut RowWriter) {
        out.interval(self.time);
        out.uint(self.thread as u64);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { time: input.interval()?, thread: input.uint()? as usize })
    }
}

/// Some releases write a thread's handle as a signed 32-bit number.
pub(super) fn unsigned_tid(tid: i64) -> u64 {
    u64::try_from(tid).unwrap_or(u64::from(tid as u32))
}
