//! The tensors that PyTorch's caching allocator hands out, which a trace has if it was made with `profile_memory`.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Interval, List, MemoryArguments, MemoryOperation, Owner};

use super::event::JsonEvent;
use crate::builder::Builder;

/// A `[memory]` event of a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MemoryRecord {
    time: u64,
    /// PyTorch's number for the event, which orders those of one microsecond.
    index: u64,
    pid: i64,
    tid: i64,
    device: u32,
    /// Negative for a free.
    bytes: i64,
    address: u64,
    live: u64,
    reserved: u64,
}

impl MemoryRecord {
    /// None if it is the host's memory, or is from a release that does not say where a block is.
    pub(super) fn new(event: &JsonEvent<'_>, time: u64, pid: i64, tid: i64) -> Option<Self> {
        let mut record = Self { time, pid, tid, ..Self::default() };
        let (mut address, mut live) = (None, None);
        for (key, value) in event.args.members() {
            let unsigned = || value.int().and_then(|number| u64::try_from(number).ok());
            match key.bytes() {
                b"Device Type" if value.int() == Some(0) => return None,
                b"Device Id" => record.device = value.int()?.try_into().ok()?,
                b"Ev Idx" => record.index = unsigned().unwrap_or(0),
                b"Bytes" => record.bytes = value.int()?,
                b"Addr" => address = value.int(),
                b"Total Allocated" => live = unsigned(),
                b"Total Reserved" => record.reserved = unsigned().unwrap_or(0),
                _ => {}
            }
        }
        Some(Self { address: address? as u64, live: live?, ..record })
    }
}

/// `extent` is that of the rest of the trace. Each record is also a counter's value, so one that lies outside it has
/// been counted as left out.
pub(super) fn add(mut records: List<MemoryRecord>, extent: Interval, builder: &mut Builder) {
    records.finish();
    for record in records.iter().filter(|record| (extent.start..=extent.end).contains(&record.time)) {
        let operation = if record.bytes < 0 { MemoryOperation::Free } else { MemoryOperation::Allocate };
        let arguments = MemoryArguments {
            bytes: Some(record.bytes.unsigned_abs()),
            address: Some(record.address),
            // The allocator is one pool.
            owner: Some(0),
            reserved: Some(record.reserved),
            live: Some(record.live),
            thread: Some(super::threads::unsigned_tid(record.tid)),
        };
        let track = (builder.process(record.pid as u64, record.pid as u32), Owner::Device(record.device));
        builder.add_memory(track, record.time - extent.start, operation, 0, arguments);
    }
}

impl Row for MemoryRecord {
    /// All of it, so that the order of the trace does not matter.
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }

    fn interval(&self) -> Interval {
        Interval::new(self.time, self.time)
    }

    fn write(&self, out: &mut RowWriter) {
        out.instant(self.time);
        out.serial::<0>(self.index);
        out.uint(self.device);
        let signed = [self.pid, self.tid, self.bytes].map(|number| number as u64);
        signed
            .into_iter()
            .chain([self.address, self.live, self.reserved])
            .for_each(|number| out.uint(number));
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (time, index, device) = (input.instant()?, input.serial::<0>()?, input.u32()?);
        let (pid, tid, bytes) = (input.uint()? as i64, input.uint()? as i64, input.uint()? as i64);
        let (address, live, reserved) = (input.uint()?, input.uint()?, input.uint()?);
        Some(Self { time, index, pid, tid, device, bytes, address, live, reserved })
    }
}
