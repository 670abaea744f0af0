//! Reads CUPTI's activity records. They grow with each release, but the fields read here have not
//! moved since 12.0; `cargo xtask cupti` checks each `Type_field` offset against the headers.
#![allow(non_upper_case_globals, reason = "NVIDIA's names")]

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use nvtx_journal::{Direction, Event, EventKind, FastMap, Record, Track, Value, WorkKind};

use super::cupti::{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API, Cupti};

const CUPTI_ACTIVITY_KIND_MEMCPY: u32 = 1;
const CUPTI_ACTIVITY_KIND_MEMSET: u32 = 2;
const CUPTI_ACTIVITY_KIND_DRIVER: u32 = 4;
const CUPTI_ACTIVITY_KIND_RUNTIME: u32 = 5;
const CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: u32 = 10;
const CUPTI_ACTIVITY_KIND_OVERHEAD: u32 = 17;
const CUPTI_ACTIVITY_KIND_CDP_KERNEL: u32 = 18;
const CUPTI_ACTIVITY_KIND_MEMCPY2: u32 = 22;
const CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: u32 = 38;
const CUPTI_SYNCHRONIZATION_INVALID_VALUE: u32 = 4294967295;
const CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE: u32 = 1;
const CUPTI_ACTIVITY_OBJECT_THREAD: u32 = 2;
const CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL: u32 = 393216;

/// The kinds that are always recorded.
pub(super) const WORK_KINDS: &[u32] = &[
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
];
/// The kinds that are recorded only if API calls are.
pub(super) const CALL_KINDS: &[u32] = &[
    CUPTI_ACTIVITY_KIND_DRIVER,
    CUPTI_ACTIVITY_KIND_RUNTIME,
    CUPTI_ACTIVITY_KIND_OVERHEAD,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
];

const Kernel_start: usize = 16;
const Kernel_end: usize = 24;
const Kernel_deviceId: usize = 40;
const Kernel_streamId: usize = 48;
const Kernel_correlationId: usize = 92;
const Kernel_name: usize = 104;
const CdpKernel_start: usize = 8;
const CdpKernel_end: usize = 16;
const CdpKernel_deviceId: usize = 24;
const CdpKernel_streamId: usize = 32;
const CdpKernel_correlationId: usize = 76;
const CdpKernel_name: usize = 136;
const Memcpy_copyKind: usize = 4;
const Memcpy_srcKind: usize = 5;
const Memcpy_dstKind: usize = 6;
const Memcpy_bytes: usize = 8;
const Memcpy_start: usize = 16;
const Memcpy_end: usize = 24;
const Memcpy_deviceId: usize = 32;
const Memcpy_streamId: usize = 40;
const Memcpy_correlationId: usize = 44;
// A memset, and a peer copy up to its stream, are laid out as a copy is.
const MemcpyPtoP_correlationId: usize = 60;
const API_cbid: usize = 4;
const API_start: usize = 8;
const API_end: usize = 16;
const API_threadId: usize = 28;
const API_correlationId: usize = 32;
const Overhead_overheadKind: usize = 4;
const Overhead_objectKind: usize = 8;
const Overhead_objectId: usize = 12;
const Overhead_start: usize = 24;
const Overhead_end: usize = 32;
const Overhead_overheadData: usize = 48;
const Synchronization_type: usize = 4;
const Synchronization_start: usize = 8;
const Synchronization_end: usize = 16;
const Synchronization_correlationId: usize = 24;
const Synchronization_contextId: usize = 28;
const Synchronization_streamId: usize = 32;
const Synchronization_cudaEventId: usize = 36;
const Synchronization_cudaEventSyncId: usize = 40;

/// The offsets of the same fields in the two kinds of kernel record.
const KERNEL: [usize; 6] =
    [Kernel_start, Kernel_end, Kernel_name, Kernel_deviceId, Kernel_streamId, Kernel_correlationId];
const CDP_KERNEL: [usize; 6] = [
    CdpKernel_start,
    CdpKernel_end,
    CdpKernel_name,
    CdpKernel_deviceId,
    CdpKernel_streamId,
    CdpKernel_correlationId,
];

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

/// The bytes of a buffer from the start of one record on.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn u8(self, offset: usize) -> Option<u32> {
        self.0.get(offset).copied().map(u32::from)
    }

    fn u32(self, offset: usize) -> Option<u32> {
        self.0.get(offset..)?.first_chunk().copied().map(u32::from_ne_bytes)
    }

    fn u64(self, offset: usize) -> Option<u64> {
        self.0.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

/// Turns CUPTI's records into the journal's.
#[derive(Debug, Default)]
pub(super) struct Reader {
    /// By callback domain and id.
    call_names: FastMap<(u32, u32), &'static [u8]>,
    /// CUPTI's API version, once it has been asked for, or 0 if it would not say.
    version: Option<u32>,
    /// Records whose times were zero or inverted, as they are for work that had not finished.
    pub(super) untimed: u64,
}

impl Reader {
    /// The record at the start of `bytes`, unless it is of no use.
    ///
    /// # Safety
    /// CUPTI wrote the record, so a kernel's name is null or a string that lasts as long as the buffer.
    /// It has not been read before.
    pub(super) unsafe fn read<'a>(&mut self, cupti: &Cupti, bytes: &'a [u8]) -> Option<Record<'a>> {
        let fields = Fields(bytes);
        match fields.u32(0)? {
            // SAFETY: as the caller promises.
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => unsafe { self.kernel(fields, KERNEL) },
            // SAFETY: as above. These are kernels that kernels launch, and are turned on with the others.
            CUPTI_ACTIVITY_KIND_CDP_KERNEL => unsafe { self.kernel(fields, CDP_KERNEL) },
            CUPTI_ACTIVITY_KIND_MEMCPY => self.transfer(fields, copy_kind(fields)?, Memcpy_correlationId),
            CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                self.transfer(fields, copy_kind(fields)?, MemcpyPtoP_correlationId)
            }
            CUPTI_ACTIVITY_KIND_MEMSET => self.transfer(fields, WorkKind::Memset, Memcpy_correlationId),
            CUPTI_ACTIVITY_KIND_DRIVER => self.call(cupti, fields, CUPTI_CB_DOMAIN_DRIVER_API),
            CUPTI_ACTIVITY_KIND_RUNTIME => self.call(cupti, fields, CUPTI_CB_DOMAIN_RUNTIME_API),
            // SAFETY: as the caller promises.
            CUPTI_ACTIVITY_KIND_OVERHEAD => unsafe { self.overhead(cupti, fields) },
            CUPTI_ACTIVITY_KIND_SYNCHRONIZATION => self.synchronization(cupti, fields),
            _ => None,
        }
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn kernel<'a>(&mut self, fields: Fields<'a>, offsets: [usize; 6]) -> Option<Record<'a>> {
        let [start, end, name, device, stream, correlation] = offsets;
        let (start, end) = self.times(fields, start, end)?;
        let name = ptr::with_exposed_provenance::<c_char>(fields.u64(name)? as usize);
        // SAFETY: as the caller promises.
        let name = if name.is_null() { c"(unnamed kernel)" } else { unsafe { CStr::from_ptr(name) } };
        Some(Record::Work {
            device: fields.u32(device)?,
            kind: WorkKind::Kernel,
            start,
            end,
            correlation: fields.u32(correlation)?,
            stream: fields.u32(stream)?,
            bytes: 0,
            name: name.to_bytes(),
            blocks: 0,
            block_threads: 0,
            graph_node: 0,
        })
    }

    /// A copy or a memset, whose correlation id is at the offset `correlation`.
    fn transfer(
        &mut self,
        fields: Fields<'_>,
        kind: WorkKind,
        correlation: usize,
    ) -> Option<Record<'static>> {
        let (start, end) = self.times(fields, Memcpy_start, Memcpy_end)?;
        Some(Record::Work {
            device: fields.u32(Memcpy_deviceId)?,
            kind,
            start,
            end,
            correlation: fields.u32(correlation)?,
            stream: fields.u32(Memcpy_streamId)?,
            bytes: fields.u64(Memcpy_bytes)?,
            name: &[],
            blocks: 0,
            block_threads: 0,
            graph_node: 0,
        })
    }

    fn call(&mut self, cupti: &Cupti, fields: Fields<'_>, domain: u32) -> Option<Record<'static>> {
        let (start, end) = self.times(fields, API_start, API_end)?;
        let id = fields.u32(API_cbid)?;
        let name = *self.call_names.entry((domain, id)).or_insert_with(|| {
            cupti.call_name(domain, id).map_or(b"(unknown call)", |name| plain_name(name.to_bytes()))
        });
        let (tid, correlation) = (fields.u32(API_threadId)?.into(), fields.u32(API_correlationId)?);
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
        // The object is a process id, then a thread id.
        let track = Track::Thread(fields.u32(Overhead_objectId + 4)?.into());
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
        let is_valid = |id: &u64| ![CUPTI_SYNCHRONIZATION_INVALID_VALUE.into(), u64::MAX].contains(id);
        let id = |offset| fields.u32(offset).map(u64::from).filter(is_valid);
        let cuda_event = id(Synchronization_cudaEventId);
        // Before API version 26, which is 12.8, the record ends where this field would start. It is 0
        // unless CUPTI also records the events themselves.
        let mut sync_id = None;
        if cuda_event.is_some() && self.version(cupti) >= 26 {
            sync_id = fields.u64(Synchronization_cudaEventSyncId).filter(|id| *id != 0 && is_valid(id));
        }
        let ids = [id(Synchronization_streamId), cuda_event, id(Synchronization_contextId), sync_id];
        let name = EventKind::sync_name(fields.u32(Synchronization_type)?.into());
        let mut event = Event::new(EventKind::Sync, Track::Process, start, end, name.as_bytes());
        event.correlation = fields.u32(Synchronization_correlationId)?;
        Some(Record::Event(event.with_arguments(ids.map(|id| id.map(Value::Unsigned)))))
    }

    /// The times at these two offsets, unless they are zero or inverted.
    fn times(&mut self, fields: Fields<'_>, start: usize, end: usize) -> Option<(u64, u64)> {
        let (start, end) = (fields.u64(start)?, fields.u64(end)?);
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

fn copy_kind(fields: Fields<'_>) -> Option<WorkKind> {
    let sides = [fields.u8(Memcpy_srcKind)?, fields.u8(Memcpy_dstKind)?];
    Some(WorkKind::Copy {
        direction: Direction::from_cupti(fields.u8(Memcpy_copyKind)?.into()),
        pageable: sides.contains(&CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE),
    })
}

/// A call's name without its version: `cudaLaunchKernel_v7000` is `cudaLaunchKernel`.
fn plain_name(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    name[..name.len() - digits].strip_suffix(b"_v").filter(|_| digits > 0).unwrap_or(name)
}
