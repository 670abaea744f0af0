//! Reads the records of device memory, and gives each allocation the thread of its call.

use std::mem;

use nvtx_journal::{Event, FastMap, MemoryArguments, MemoryOperation, Track};

use crate::gpu::layout::*;
use crate::gpu::{mapped_memory, memory};

/// No more records than this wait for their calls. One call can bring a record for every 2 MiB of a GPU.
const MOST_WAITING: usize = 1 << 17;

#[derive(Clone, Copy, Debug)]
struct Change {
    operation: MemoryOperation,
    device: u32,
    time: u64,
    correlation: u32,
    arguments: MemoryArguments,
    has_waited: bool,
}

/// The state of one recording.
#[derive(Debug, Default)]
pub(in crate::gpu) struct MemoryReader {
    /// The size of each pool that device memory came from, by its address.
    pools: FastMap<u64, u64>,
    /// The allocations and frees whose calls have not yet come.
    waiting: Vec<Change>,
    ready: Vec<Change>,
}

impl MemoryReader {
    pub(super) fn add_block(&mut self, fields: Fields<'_>) -> Option<()> {
        let is_free = fields.u32(Memory_memoryOperationType)? == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
        // The other kinds are the host's memory, and the variables of modules, whose end has no record.
        let allocation = match fields.u32(Memory_memoryKind)? {
            CUPTI_ACTIVITY_MEMORY_KIND_DEVICE | CUPTI_ACTIVITY_MEMORY_KIND_ARRAY => MemoryOperation::Allocate,
            CUPTI_ACTIVITY_MEMORY_KIND_MANAGED => MemoryOperation::AllocateManaged,
            _ => return None,
        };
        // With no address, it is what the driver sets aside for the allocations inside graphs.
        let address = Some(fields.u64(Memory_address).filter(|&address| address != 0)?);
        let (owner, reserved) = match fields.u32(Memory_memoryPoolConfig__memoryPoolType)? {
            // That is another process's memory.
            CUPTI_ACTIVITY_MEMORY_POOL_TYPE_IMPORTED => return None,
            CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL => {
                let pool = fields.u64(Memory_memoryPoolConfig__address)?;
                let size = fields.u64(Memory_memoryPoolConfig__pool__size)?;
                self.pools.insert(pool, size);
                (Some(pool), Some(size))
            }
            _ => (fields.u32(Memory_contextId).filter(|&id| id != u32::MAX).map(u64::from), None),
        };
        let bytes = Some(fields.u64(Memory_bytes)?);
        let change = Change {
            operation: if is_free { MemoryOperation::Free } else { allocation },
            device: fields.u32(Memory_deviceId)?,
            time: fields.u64(Memory_timestamp)?,
            correlation: fields.u32(Memory_correlationId)?,
            arguments: MemoryArguments { bytes, address, owner, reserved, ..MemoryArguments::default() },
            has_waited: false,
        };
        let awaits_call = change.correlation != 0 && self.waiting.len() < MOST_WAITING;
        if awaits_call { &mut self.waiting } else { &mut self.ready }.push(change);
        Some(())
    }

    /// Every wait for the GPU brings such a record for each pool, the host's too, whether or not it shrank.
    pub(super) fn add_pool(&mut self, fields: Fields<'_>) -> Option<()> {
        let pool = fields.u64(MemoryPool_address)?;
        let size = match fields.u32(MemoryPool_memoryPoolOperationType)? {
            CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED => fields.u64(MemoryPool_size)?,
            CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED => 0,
            _ => return None,
        };
        if mem::replace(self.pools.get_mut(&pool)?, size) != size {
            self.ready.push(Change {
                operation: MemoryOperation::PoolResized,
                device: fields.u32(MemoryPool_deviceId)?,
                time: fields.u64(MemoryPool_timestamp)?,
                correlation: fields.u32(MemoryPool_correlationId)?,
                arguments: MemoryArguments { owner: Some(pool), reserved: Some(size), ..Default::default() },
                has_waited: false,
            });
        }
        if size == 0 {
            self.pools.remove(&pool);
        }
        Some(())
    }

    #[inline]
    pub(super) fn add_call(&mut self, correlation: u32, name: &[u8], tid: u64) {
        for mut change in self.waiting.extract_if(.., |change| change.correlation == correlation) {
            change.arguments.thread = (change.operation != MemoryOperation::Free).then_some(tid);
            self.ready.extend((!mapped_memory::covers(name)).then_some(change));
        }
    }

    /// Stops waiting for the calls that a whole flush has not brought and, after the `last`, for all.
    pub(in crate::gpu) fn finish_flush(&mut self, last: bool) {
        let is_due = |change: &mut Change| mem::replace(&mut change.has_waited, true) || last;
        self.ready.extend(self.waiting.extract_if(.., is_due));
    }

    pub(in crate::gpu) fn take_ready(&mut self) -> impl Iterator<Item = Event<'static>> {
        self.ready.drain(..).map(|Change { operation, device, time, correlation, arguments, .. }| Event {
            correlation,
            ..memory::event(operation, Track::Device(device), time, arguments)
        })
    }
}
