//! One event of a Chrome trace, with its keys in any order, and what its category means.

use super::json::{Cursor, RawValue, Scan};

/// The parts of an event that matter, still as text.
#[derive(Default)]
pub(super) struct JsonEvent<'a> {
    pub(super) phase: RawValue<'a>,
    pub(super) category: RawValue<'a>,
    pub(super) name: RawValue<'a>,
    pub(super) pid: RawValue<'a>,
    pub(super) tid: RawValue<'a>,
    pub(super) start: RawValue<'a>,
    pub(super) duration: RawValue<'a>,
    /// What the two ends of an async range share.
    pub(super) id: RawValue<'a>,
    pub(super) args: RawValue<'a>,
    /// From `args`: the number that an operator shares with the calls and the work made inside it.
    pub(super) operator: RawValue<'a>,
    pub(super) correlation: RawValue<'a>,
    pub(super) device: RawValue<'a>,
    pub(super) stream: RawValue<'a>,
    pub(super) bytes: RawValue<'a>,
    pub(super) grid: RawValue<'a>,
    pub(super) block: RawValue<'a>,
    pub(super) graph_node: RawValue<'a>,
    /// What XLA says of a piece of work, and of the call that submitted it.
    pub(super) xla_details: RawValue<'a>,
}

impl<'a> JsonEvent<'a> {
    /// Reads an element of the event array. One that is not an object has no phase.
    #[inline(always)]
    pub(super) fn read(cursor: &mut Cursor<'a>) -> Scan<Self> {
        let mut event = Self::default();
        if !cursor.eat(b'{')? {
            return cursor.value().map(|_| event);
        }
        while cursor.has_member(b'}')? {
            let key = cursor.key()?;
            if key == b"args" && cursor.peek()? == b'{' {
                let start = cursor.at;
                event.read_args(cursor)?;
                event.args = cursor.since(start);
                continue;
            }
            let value = cursor.value()?;
            match key {
                b"ph" => event.phase = value,
                b"cat" => event.category = value,
                b"name" => event.name = value,
                b"pid" => event.pid = value,
                b"tid" => event.tid = value,
                b"ts" => event.start = value,
                b"dur" => event.duration = value,
                b"id" | b"id2" => event.id = value,
                _ => {}
            }
        }
        Ok(event)
    }

    #[inline(always)]
    fn read_args(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        cursor.eat(b'{')?;
        while cursor.has_member(b'}')? {
            let (key, value) = (cursor.key()?, cursor.value()?);
            match key {
                b"External id" | b"external id" => self.operator = value,
                b"correlation" | b"correlation_id" => self.correlation = value,
                b"kernel_details" | b"memcpy_details" | b"memset_details" => self.xla_details = value,
                b"device" => self.device = value,
                b"stream" => self.stream = value,
                b"bytes" => self.bytes = value,
                b"grid" => self.grid = value,
                b"block" => self.block = value,
                b"graph node id" => self.graph_node = value,
                _ => {}
            }
        }
        Ok(())
    }

    /// What an event with a duration stands for. The capitalised categories are from before PyTorch 1.12.
    pub(super) fn role(&self) -> Role {
        match self.category.bytes() {
            b"cpu_op" | b"Operator" => Role::Operator,
            b"cuda_runtime" | b"cuda_driver" | b"Runtime" => Role::Call,
            b"xpu_runtime" | b"xpu_driver" | b"mtia_runtime" => Role::Call,
            b"privateuse1_runtime" | b"privateuse1_driver" => Role::Call,
            b"mtia_ccp_events" => Role::OtherDevice,
            b"kernel" | b"Kernel" => Role::Kernel,
            b"gpu_memcpy" | b"Memcpy" => Role::Copy,
            b"gpu_memset" | b"Memset" => Role::Memset,
            b"overhead" => Role::Overhead,
            b"python_function" => Role::PythonFrame,
            b"cuda_sync" | b"cuda_event" => Role::Sync,
            b"gpu_user_annotation" | b"cuda_profiler_range" | b"Trace" => Role::Duplicate,
            b"user_annotation" => Role::Annotation,
            _ if self.stream.is_present() && self.device.is_present() => Role::OtherDevice,
            _ => Role::Annotation,
        }
    }
}

/// The meanings of an event that has a duration. Of two ranges with the same times, the lesser is outer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Annotation,
    Operator,
    Call,
    Overhead,
    Kernel,
    Copy,
    Memset,
    PythonFrame,
    /// Says again what a host event says, on a GPU's row or the profiler's. It is not work.
    Duplicate,
    /// Of an unknown category, on a device's stream.
    OtherDevice,
    /// What a call waited for, or where it recorded an event. It is on a GPU's row, but is not work.
    Sync,
}

impl Role {
    /// Each role, at the index of its number.
    pub(super) const ALL: [Self; 11] = [
        Self::Annotation,
        Self::Operator,
        Self::Call,
        Self::Overhead,
        Self::Kernel,
        Self::Copy,
        Self::Memset,
        Self::PythonFrame,
        Self::Duplicate,
        Self::OtherDevice,
        Self::Sync,
    ];
}
