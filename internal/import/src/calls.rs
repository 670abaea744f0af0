//! Finds the call that a record belongs to. A record of a CUDA event or of a host callback has only
//! that call's correlation id, and takes its times from it. An allocation takes its thread.

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Capture, Interval, List, ProcessId};

use crate::builder::Builder;

/// A call that records an event or queues a host function has one of these in its name.
const QUEUEING: &[&str] = &["Record", "HostFunc", "Callback", "GraphLaunch"];

/// The calls that may have such a record, by process and correlation id.
pub(crate) struct KeyedCalls(List<KeyedCall>);

impl KeyedCalls {
    pub(crate) fn queueing(capture: &Capture) -> Self {
        Self::new(capture, QUEUEING)
    }

    #[cfg(feature = "nsys")]
    pub(crate) fn allocating(capture: &Capture) -> Self {
        Self::new(capture, &["Malloc", "Alloc", "ArrayCreate", "Array3DCreate", "GraphLaunch"])
    }

    fn new(capture: &Capture, words: &[&str]) -> Self {
        let (mut calls, mut is_wanted) = (List::new(), vec![None; capture.strings.count()]);
        for thread in &capture.threads {
            for call in &thread.calls {
                let has_word = || words.iter().any(|word| capture.strings[call.name].contains(word));
                if *is_wanted[call.name].get_or_insert_with(has_word) {
                    let (process, correlation) = (thread.process, call.correlation);
                    calls.push(KeyedCall { process, correlation, time: call.interval(), tid: thread.tid });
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
pub(crate) struct CallFinder<'a>(Lookup<'a, KeyedCall>);

impl CallFinder<'_> {
    /// The times of the outermost call that has this id. A record that has none is counted as left out.
    pub(crate) fn time(
        &mut self,
        process: ProcessId,
        correlation: u32,
        builder: &mut Builder,
    ) -> Option<Interval> {
        let call = self.find(process, correlation);
        if call.is_none() {
            builder.count("Records of CUDA events or host callbacks left out because their call is missing");
        }
        call.map(|call| call.time)
    }

    /// The operating system's id of the thread that made that call.
    #[cfg(feature = "nsys")]
    pub(crate) fn tid(&mut self, process: ProcessId, correlation: u32) -> Option<u64> {
        self.find(process, correlation).map(|call| call.tid)
    }

    fn find(&mut self, process: ProcessId, correlation: u32) -> Option<KeyedCall> {
        let mut place =
            self.0.find(|(own_process, own_id, _)| (own_process, own_id) < (process, correlation));
        self.0.next(&mut place).filter(|call| (call.process, call.correlation) == (process, correlation))
    }
}

#[derive(Clone, Copy, Debug)]
struct KeyedCall {
    process: ProcessId,
    correlation: u32,
    time: Interval,
    tid: u64,
}

impl Row for KeyedCall {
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
        out.uint(self.tid);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (process, correlation) = (ProcessId(input.u32()?), input.serial::<0>()? as u32);
        Some(Self { process, correlation, time: input.interval()?, tid: input.uint()? })
    }
}
