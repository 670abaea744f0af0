//! The arrows from calls to the work that they submitted.

use std::cmp::Reverse;
use std::iter::Peekable;

use nvtx_analysis::index::Launches;
use nvtx_trace::list::{Iter, Row, RowReader, RowWriter};
use nvtx_trace::{Call, Capture, DeviceId, Id, Interval, List};

/// The id of the arrow to the piece of work at this index in its device's list.
pub(super) fn flow_id(device: DeviceId, work: usize) -> u64 {
    (u64::from(device.0) << 40) + work as u64 + 1
}

/// An arrow, and the call that it leaves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    call: Interval,
    correlation: u32,
    id: u64,
}

/// For each thread, the arrows that leave it, in the order of its calls.
pub(super) fn by_thread(capture: &Capture, launches: &Launches) -> Vec<List<Flow>> {
    let mut threads = vec![List::new(); capture.threads.len()];
    for device in (0..capture.devices.len()).map(DeviceId::new) {
        for (index, launch) in launches.of(device).iter().enumerate() {
            if let Some(call) = launch.call {
                let (correlation, id) = (launch.work.correlation, flow_id(device, index));
                threads[call.thread].push(Flow { call: call.time, correlation, id });
            }
        }
    }
    threads.iter_mut().for_each(List::finish);
    threads
}

/// Reads one thread's arrows in step with its calls.
pub(super) struct FlowReader<'a> {
    rest: Peekable<Iter<'a, Flow>>,
    /// Those that have been read, and that belong to a later call with the very same times.
    waiting: Vec<Flow>,
}

impl<'a> FlowReader<'a> {
    pub(super) fn new(flows: &'a List<Flow>) -> Self {
        Self { rest: flows.iter().peekable(), waiting: Vec::new() }
    }

    /// The ids of the arrows that leave a call. Calls must come in order.
    pub(super) fn leaving(&mut self, call: Call) -> impl Iterator<Item = u64> {
        while let Some(flow) = self.rest.next_if(|flow| flow.key() <= call.key()) {
            self.waiting.push(flow);
        }
        self.waiting.retain(|flow| flow.call == call.interval());
        self.waiting.extract_if(.., move |flow| flow.correlation == call.correlation).map(|flow| flow.id)
    }
}

impl Row for Flow {
    type Key = (u64, Reverse<u64>);

    fn key(&self) -> Self::Key {
        self.call.outer_first()
    }

    fn interval(&self) -> Interval {
        self.call
    }

    fn write(&self, out: &mut RowWriter) {
        out.interval(self.call);
        out.serial::<0>(self.correlation);
        out.serial::<1>(self.id);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (call, correlation) = (input.interval()?, input.serial::<0>()?.try_into().ok()?);
        Some(Self { call, correlation, id: input.serial::<1>()? })
    }
}
