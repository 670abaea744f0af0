//! Turns CUPTI's activity records into the journal's.

mod memory;
mod work;

use std::ffi::c_void;
use std::ptr;

use nvtx_journal::{Event, EventKind, FastMap, Record, Track, Value, fatal_gpu_error};

use self::memory::MemoryReader;
use super::calls::plain_name;
use super::cupti::{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API, Cupti};
use super::failure::{self, FailedCall, Unfinished};
use super::joins::Joins;
use super::layout::*;

/// CUPTI 12.8, in which event and synchronisation records grew to hold an event-sync id, and copies a count.
const VERSION_12_8: u32 = 26;
/// The kernel gives no thread a higher id.
const HIGHEST_THREAD_ID: u32 = 1 << 22;
/// Asking us for a buffer is frequent and quick, and part of what every call costs, unless it takes this many ticks.
const SLOW_REQUEST: u64 = 20_000;

unsafe extern "C" {
    fn free(block: *mut c_void);
}

/// The idle rule tells the driver's loading and compiling from a profiler's cost by these names.
fn overhead_name(kind: u32) -> &'static str {
    match (kind >> 16, kind & 0xffff) {
        (0, 1) => "Driver JIT Compiler",
        (1, _) => "CUPTI Buffer Flush",
        (2, _) => "CUPTI Instrumentation",
        (3, _) => "CUPTI Resource",
        (4, _) => "Runtime Triggered Module Loading",
        (5, _) => "Lazy Function Loading",
        (6, _) => "Command Buffer Full",
        (7, _) => "CUPTI Buffer Request",
        (8, _) => "CUPTI Unified Memory Setup",
        _ => "Unknown Overhead",
    }
}

/// Reads one recording's records.
#[derive(Debug, Default)]
pub(super) struct Reader {
    /// By callback domain and id.
    call_names: FastMap<(u32, u32), &'static [u8]>,
    /// CUPTI's API version, once it has been asked for, or 0 if it would not say.
    version: Option<u32>,
    /// Records whose times were zero or inverted, as they are for work that had not finished.
    pub(super) untimed: u64,
    /// The first such work in each stream.
    pub(super) unfinished: Unfinished,
    /// The events that are made of several records.
    pub(super) joins: Joins,
    /// The same for device memory.
    pub(super) memory: MemoryReader,
    /// The name in the last record of a whole graph.
    graph_name: String,
}

impl Reader {
    /// The record at the start of `bytes`, unless it is of no use or waits for others.
    ///
    /// # Safety
    /// CUPTI wrote the record, so a kernel's name is null or a string that lasts as long as the buffer.
    /// It has not been read before.
    pub(super) unsafe fn read<'a>(&'a mut self, cupti: &Cupti, bytes: &'a [u8]) -> Option<Record<'a>> {
        let fields = Fields(bytes);
        match fields.u32(0)? {
            CUPTI_ACTIVITY_KIND_DRIVER => self.named_call(cupti, fields, CUPTI_CB_DOMAIN_DRIVER_API),
            CUPTI_ACTIVITY_KIND_RUNTIME => self.named_call(cupti, fields, CUPTI_CB_DOMAIN_RUNTIME_API),
            // The driver launches a kernel outside any call of the program's.
            CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API => self.call(fields, b"cuLaunchKernel (internal)"),
            // SAFETY: as the caller promises.
            CUPTI_ACTIVITY_KIND_OVERHEAD => unsafe { self.overhead(cupti, fields) },
            CUPTI_ACTIVITY_KIND_SYNCHRONIZATION => self.synchronization(cupti, fields),
            CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER => self.managed_memory(fields).map(Record::Event),
            CUPTI_ACTIVITY_KIND_MEMORY2 => self.memory.add_block(fields).and(None),
            CUPTI_ACTIVITY_KIND_MEMORY_POOL => self.memory.add_pool(fields).and(None),
            CUPTI_ACTIVITY_KIND_CUDA_EVENT => self.event_record(cupti, fields).and(None),
            CUPTI_ACTIVITY_KIND_HOST_LAUNCH => self.host_function(fields).and(None),
            CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE => self.host_node(fields).and(None),
            // SAFETY: as the caller promises.
            kind => unsafe { self.work(cupti, kind, fields) },
        }
    }

    fn named_call(&mut self, cupti: &Cupti, fields: Fields<'_>, domain: u32) -> Option<Record<'static>> {
        let id = fields.u32(API_cbid)?;
        let name = *self.call_names.entry((domain, id)).or_insert_with(|| {
            cupti.call_name(domain, id).map_or(b"(unknown call)", |name| plain_name(name.to_bytes()))
        });
        self.call(fields, name)
    }

    fn call(&mut self, fields: Fields<'_>, name: &'static [u8]) -> Option<Record<'static>> {
        let (start, end) = self.times(fields, API_start, API_end)?;
        let (tid, correlation) = (fields.u32(API_threadId)?.into(), fields.u32(API_correlationId)?);
        if let Some(error) = fields.u32(API_returnValue).filter(|&error| fatal_gpu_error(error).is_some()) {
            failure::note(FailedCall { error, name, tid, correlation, returned: end });
        }
        self.joins.add_call(correlation, name, start..end);
        self.memory.add_call(correlation, name, tid);
        Some(Record::Call { tid, start, end, correlation, name })
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn overhead(&mut self, cupti: &Cupti, fields: Fields<'_>) -> Option<Record<'static>> {
        let kind = fields.u32(Overhead_overheadKind)?;
        // From API version 22, which is 12.4, these records bring a block that the client must free.
        if kind == CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL && self.version(cupti) >= 22 {
            // SAFETY: it is null or from `malloc`, and nobody else has this record.
            unsafe { free(ptr::with_exposed_provenance_mut(fields.u64(Overhead_overheadData)? as usize)) };
        }
        if fields.u32(Overhead_objectKind)? != CUPTI_ACTIVITY_OBJECT_THREAD {
            return None;
        }
        let (start, end) = self.times(fields, Overhead_start, Overhead_end)?;
        if kind == CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST && end - start < SLOW_REQUEST {
            return None;
        }
        // The object is a process id, then a thread id. For a flush, 12.3 gives part of a `pthread_t` instead.
        let tid = fields.u32(Overhead_objectId + 4).filter(|&tid| tid <= HIGHEST_THREAD_ID)?;
        let track = Track::Thread(tid.into());
        Some(Record::Event(Event::new(
            EventKind::Overhead,
            track,
            start,
            end,
            overhead_name(kind).as_bytes(),
        )))
    }

    fn synchronization(&mut self, cupti: &Cupti, fields: Fields<'_>) -> Option<Record<'static>> {
        let (start, end) = self.times(fields, Synchronization_start, Synchronization_end)?;
        let id = |offset| fields.u32(offset).map(u64::from).filter(is_valid);
        let cuda_event = id(Synchronization_cudaEventId);
        let sync_id =
            cuda_event.and_then(|_| self.event_sync_id(cupti, fields, Synchronization_cudaEventSyncId));
        let ids = [id(Synchronization_streamId), cuda_event, id(Synchronization_contextId), sync_id];
        let name = EventKind::sync_name(fields.u32(Synchronization_type)?.into());
        let mut event = Event::new(EventKind::Sync, Track::Process, start, end, name.as_bytes());
        event.correlation = fields.u32(Synchronization_correlationId)?;
        Some(Record::Event(event.with_arguments(ids.map(|id| id.map(Value::Unsigned)))))
    }

    fn event_record(&mut self, cupti: &Cupti, fields: Fields<'_>) -> Option<()> {
        let id = |offset| fields.u32(offset).map(u64::from).filter(is_valid);
        let sync_id = self.event_sync_id(cupti, fields, CudaEvent_cudaEventSyncId);
        let ids = [id(CudaEvent_streamId), id(CudaEvent_eventId), id(CudaEvent_contextId), sync_id];
        self.joins.add_event_record(fields.u32(CudaEvent_correlationId)?, ids);
        Some(())
    }

    /// In earlier releases the record ends before this field. It is 0 unless CUPTI records events too.
    fn event_sync_id(&mut self, cupti: &Cupti, fields: Fields<'_>, offset: usize) -> Option<u64> {
        let has_field = self.version(cupti) >= VERSION_12_8;
        fields.u64(offset).filter(|id| has_field && *id != 0 && is_valid(id))
    }

    fn host_function(&mut self, fields: Fields<'_>) -> Option<()> {
        let (start, end) = self.times(fields, HostLaunch_start, HostLaunch_end)?;
        self.joins.add_callback_run(fields.u32(HostLaunch_correlationId)?, start..end);
        Some(())
    }

    fn host_node(&mut self, fields: Fields<'_>) -> Option<()> {
        let (start, end) = self.times(fields, GraphHostNode_start, GraphHostNode_end)?;
        let stream = fields.u32(GraphHostNode_streamId)?;
        self.joins.add_host_node(fields.u32(GraphHostNode_correlationId)?, stream, start..end);
        Some(())
    }

    /// A page fault or a migration.
    fn managed_memory(&mut self, fields: Fields<'_>) -> Option<Event<'static>> {
        let counter = fields.u32(UnifiedMemoryCounter_counterKind)?;
        let is_on_cpu = counter == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT;
        // A fault on the CPU has no end.
        let end = if is_on_cpu { UnifiedMemoryCounter_start } else { UnifiedMemoryCounter_end };
        let (start, end) = self.times(fields, UnifiedMemoryCounter_start, end)?;
        let event = |kind, track, name: &'static str, arguments: &[u64]| {
            let arguments = arguments.iter().map(|&number| Some(Value::Unsigned(number)));
            Event::new(kind, track, start, end, name.as_bytes()).with_arguments(arguments)
        };
        let value = fields.u64(UnifiedMemoryCounter_value)?;
        let source = Track::Device(fields.u32(UnifiedMemoryCounter_srcId)?);
        let destination = Track::Device(fields.u32(UnifiedMemoryCounter_dstId)?);
        // What CUPTI calls a prefetch is the driver's guess after a fault. Ours is the program's request.
        let cause = fields.u32(UnifiedMemoryCounter_flags)?;
        let prefetch = u64::from(cause == CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER);
        Some(match counter {
            _ if is_on_cpu => event(EventKind::PageFault, Track::Process, "CPU Page Fault", &[1]),
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT => {
                event(EventKind::PageFault, source, "GPU Page Fault", &[value])
            }
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
            | CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD => {
                event(EventKind::Migration, destination, "Migration", &[value, 1, prefetch])
            }
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH => {
                event(EventKind::Migration, source, "Migration", &[value, 0, prefetch])
            }
            _ => return None,
        })
    }

    /// The times at these two offsets, unless they are zero or inverted.
    fn times(&mut self, fields: Fields<'_>, start: usize, end: usize) -> Option<(u64, u64)> {
        self.check_times(fields.u64(start)?, fields.u64(end)?)
    }

    fn check_times(&mut self, start: u64, end: u64) -> Option<(u64, u64)> {
        if start == 0 || end < start {
            self.untimed += 1;
            return None;
        }
        Some((start, end))
    }

    fn version(&mut self, cupti: &Cupti) -> u32 {
        *self.version.get_or_insert_with(|| cupti.version().unwrap_or(0))
    }
}

/// Whether an id is not CUPTI's value for none, in either of its widths.
fn is_valid(id: &u64) -> bool {
    ![CUPTI_SYNCHRONIZATION_INVALID_VALUE.into(), u64::MAX].contains(id)
}
