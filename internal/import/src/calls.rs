//! Finds the call that a record belongs to. A record of a CUDA event or of a host callback has only
//! that call's correlation id, and takes its times from it.

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Capture, Interval, List, ProcessId};

use crate::builder::Builder;

/// A call that records an event or queues a host function has one of these in its name.
const WORDS: [&str; 4] = ["Record", "HostFunc", "Callback", "GraphLaunch"];

/// The calls that may have such a record, by process and correlation id.
pub(crate) struct QueueingCalls(List<QueueingCall>);

impl QueueingCalls {
    pub(crate) fn new(capture: &Capture) -> Self {
        let (mut calls, mut queues) = (List::new(), vec![None; capture.strings.count()]);
        for thread in &capture.threads {
            for call in &thread.calls {
                let has_word = || WORDS.iter().any(|word| capture.strings[call.name].contains(word));
                if *queues[call.name].get_or_insert_with(has_word) {
                    let (process, correlation) = (thread.process, call.correlation);
                    calls.push(QueueingCall { process, correlation, time: call.interval() });
                }
            }
        }
        calls.finish();
        Self(calls)
    }

    pub(crate) fn finder(&self) -> CallFinder<'_> {
        CallFinder(self.0.lookup())
    }
}

/// Looks calls up. It is quickest when their ids come nearly in order.
pub(crate) struct CallFinder<'a>(Lookup<'a, QueueingCall>);

impl CallFinder<'_> {
    /// The times of the outermost call that has this id. A record that has none is counted as left out.
    pub(crate) fn time(
        &mut self,
        process: ProcessId,
        correlation: u32,
        builder: &mut Builder,
    ) -> Option<Interval> {
        let mut place =
            self.0.find(|(own_process, own_id, _)| (own_process, own_id) < (process, correlation));
        let call =
            self.0.next(&mut place).filter(|call| (call.process, call.correlation) == (process, correlation));
        if call.is_none() {
            builder.count("Records of CUDA events or host callbacks left out because their call is missing");
        }
        call.map(|call| call.time)
    }
}

#[derive(Clone, Copy, Debug)]
struct QueueingCall {
    process: ProcessId,
    correlation: u32,
    time: Interval,
}

impl Row for QueueingCall {
    type Key = (ProcessId, u32, u64);

    fn key(&self) -> Self::Key {
        (self.process, self.correlation, self.time.start)
    }

    fn interval(&self) -> Interval {
        self.time
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.serial::<0>(self.correlation);
        out.interval(self.time);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (process, correlation) = (ProcessId(input.u32()?), input.serial::<0>()? as u32);
        Some(Self { process, correlation, time: input.interval()? })
    }
}
