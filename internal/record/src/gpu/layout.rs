//! The numbers and offsets of CUPTI's activity records. The records grow with each release, but no field
//! here has moved since it appeared. `cargo xtask cupti` checks each `Type_field` against the headers.
//! In such a name, `__` leads to a field of a field.
#![allow(non_upper_case_globals, reason = "NVIDIA's names")]

pub(super) const CUPTI_ACTIVITY_KIND_MEMCPY: u32 = 1;
pub(super) const CUPTI_ACTIVITY_KIND_MEMSET: u32 = 2;
pub(super) const CUPTI_ACTIVITY_KIND_DRIVER: u32 = 4;
pub(super) const CUPTI_ACTIVITY_KIND_RUNTIME: u32 = 5;
pub(super) const CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: u32 = 10;
pub(super) const CUPTI_ACTIVITY_KIND_OVERHEAD: u32 = 17;
pub(super) const CUPTI_ACTIVITY_KIND_CDP_KERNEL: u32 = 18;
pub(super) const CUPTI_ACTIVITY_KIND_MEMCPY2: u32 = 22;
pub(super) const CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: u32 = 25;
pub(super) const CUPTI_ACTIVITY_KIND_CUDA_EVENT: u32 = 36;
pub(super) const CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: u32 = 38;
pub(super) const CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API: u32 = 48;
pub(super) const CUPTI_ACTIVITY_KIND_MEMORY2: u32 = 49;
pub(super) const CUPTI_ACTIVITY_KIND_MEMORY_POOL: u32 = 50;
pub(super) const CUPTI_ACTIVITY_KIND_GRAPH_TRACE: u32 = 51;
pub(super) const CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS: u32 = 54;
pub(super) const CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE: u32 = 56;
pub(super) const CUPTI_ACTIVITY_KIND_HOST_LAUNCH: u32 = 58;
pub(super) const CUPTI_SYNCHRONIZATION_INVALID_VALUE: u32 = 4294967295;
pub(super) const CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE: u32 = 1;
pub(super) const CUPTI_ACTIVITY_MEMORY_KIND_DEVICE: u32 = 3;
pub(super) const CUPTI_ACTIVITY_MEMORY_KIND_ARRAY: u32 = 4;
pub(super) const CUPTI_ACTIVITY_MEMORY_KIND_MANAGED: u32 = 5;
pub(super) const CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE: u32 = 2;
pub(super) const CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL: u32 = 1;
pub(super) const CUPTI_ACTIVITY_MEMORY_POOL_TYPE_IMPORTED: u32 = 2;
pub(super) const CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED: u32 = 2;
pub(super) const CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED: u32 = 3;
pub(super) const CUPTI_ACTIVITY_OBJECT_THREAD: u32 = 2;
pub(super) const CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL: u32 = 393216;
pub(super) const CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST: u32 = 458752;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES: u32 = 2;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD: u32 = 1;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH: u32 = 2;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT: u32 = 3;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT: u32 = 4;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD: u32 = 8;
pub(super) const CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER: u32 = 1;

pub(super) const Kernel_start: usize = 16;
pub(super) const Kernel_end: usize = 24;
pub(super) const Kernel_deviceId: usize = 40;
pub(super) const Kernel_streamId: usize = 48;
pub(super) const Kernel_gridX: usize = 52;
pub(super) const Kernel_blockX: usize = 64;
pub(super) const Kernel_correlationId: usize = 92;
pub(super) const Kernel_name: usize = 104;
pub(super) const Kernel_graphNodeId: usize = 144;

pub(super) const CdpKernel_start: usize = 8;
pub(super) const CdpKernel_end: usize = 16;
pub(super) const CdpKernel_deviceId: usize = 24;
pub(super) const CdpKernel_streamId: usize = 32;
pub(super) const CdpKernel_gridX: usize = 36;
pub(super) const CdpKernel_blockX: usize = 48;
pub(super) const CdpKernel_correlationId: usize = 76;
pub(super) const CdpKernel_name: usize = 136;

pub(super) const Memcpy_copyKind: usize = 4;
pub(super) const Memcpy_srcKind: usize = 5;
pub(super) const Memcpy_dstKind: usize = 6;
pub(super) const Memcpy_bytes: usize = 8;
pub(super) const Memcpy_start: usize = 16;
pub(super) const Memcpy_end: usize = 24;
pub(super) const Memcpy_deviceId: usize = 32;
pub(super) const Memcpy_streamId: usize = 40;
pub(super) const Memcpy_correlationId: usize = 44;
pub(super) const Memcpy_graphNodeId: usize = 64;
pub(super) const Memcpy_copyCount: usize = 88;

// A memset, and a peer copy up to its stream, are laid out as a copy is.
pub(super) const MemcpyPtoP_correlationId: usize = 60;
pub(super) const MemcpyPtoP_graphNodeId: usize = 72;

pub(super) const MemDecompress_deviceId: usize = 4;
pub(super) const MemDecompress_streamId: usize = 12;
pub(super) const MemDecompress_correlationId: usize = 24;
pub(super) const MemDecompress_sourceBytes: usize = 32;
pub(super) const MemDecompress_start: usize = 48;
pub(super) const MemDecompress_end: usize = 56;

pub(super) const GraphTrace_correlationId: usize = 4;
pub(super) const GraphTrace_start: usize = 8;
pub(super) const GraphTrace_end: usize = 16;
pub(super) const GraphTrace_deviceId: usize = 24;
pub(super) const GraphTrace_graphId: usize = 28;
pub(super) const GraphTrace_streamId: usize = 36;

pub(super) const API_cbid: usize = 4;
pub(super) const API_start: usize = 8;
pub(super) const API_end: usize = 16;
pub(super) const API_threadId: usize = 28;
pub(super) const API_correlationId: usize = 32;
pub(super) const API_returnValue: usize = 36;

pub(super) const Overhead_overheadKind: usize = 4;
pub(super) const Overhead_objectKind: usize = 8;
pub(super) const Overhead_objectId: usize = 12;
pub(super) const Overhead_start: usize = 24;
pub(super) const Overhead_end: usize = 32;
pub(super) const Overhead_overheadData: usize = 48;

pub(super) const Synchronization_type: usize = 4;
pub(super) const Synchronization_start: usize = 8;
pub(super) const Synchronization_end: usize = 16;
pub(super) const Synchronization_correlationId: usize = 24;
pub(super) const Synchronization_contextId: usize = 28;
pub(super) const Synchronization_streamId: usize = 32;
pub(super) const Synchronization_cudaEventId: usize = 36;
pub(super) const Synchronization_cudaEventSyncId: usize = 40;

pub(super) const CudaEvent_correlationId: usize = 4;
pub(super) const CudaEvent_contextId: usize = 8;
pub(super) const CudaEvent_streamId: usize = 12;
pub(super) const CudaEvent_eventId: usize = 16;
pub(super) const CudaEvent_cudaEventSyncId: usize = 48;

pub(super) const HostLaunch_correlationId: usize = 16;
pub(super) const HostLaunch_start: usize = 32;
pub(super) const HostLaunch_end: usize = 40;

pub(super) const GraphHostNode_streamId: usize = 4;
pub(super) const GraphHostNode_correlationId: usize = 16;
pub(super) const GraphHostNode_start: usize = 40;
pub(super) const GraphHostNode_end: usize = 48;

pub(super) const UnifiedMemoryCounter_counterKind: usize = 4;
pub(super) const UnifiedMemoryCounter_value: usize = 8;
pub(super) const UnifiedMemoryCounter_start: usize = 16;
pub(super) const UnifiedMemoryCounter_end: usize = 24;
pub(super) const UnifiedMemoryCounter_srcId: usize = 40;
pub(super) const UnifiedMemoryCounter_dstId: usize = 44;
pub(super) const UnifiedMemoryCounter_flags: usize = 56;

pub(super) const Memory_memoryOperationType: usize = 4;
pub(super) const Memory_memoryKind: usize = 8;
pub(super) const Memory_correlationId: usize = 12;
pub(super) const Memory_address: usize = 16;
pub(super) const Memory_bytes: usize = 24;
pub(super) const Memory_timestamp: usize = 32;
pub(super) const Memory_deviceId: usize = 52;
pub(super) const Memory_contextId: usize = 56;
pub(super) const Memory_memoryPoolConfig__memoryPoolType: usize = 80;
pub(super) const Memory_memoryPoolConfig__address: usize = 88;
pub(super) const Memory_memoryPoolConfig__pool__size: usize = 104;

pub(super) const MemoryPool_memoryPoolOperationType: usize = 4;
pub(super) const MemoryPool_correlationId: usize = 12;
pub(super) const MemoryPool_deviceId: usize = 20;
pub(super) const MemoryPool_address: usize = 32;
pub(super) const MemoryPool_size: usize = 40;
pub(super) const MemoryPool_timestamp: usize = 56;

/// The bytes of a buffer from the start of one record on.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl Fields<'_> {
    pub(super) fn u8(self, offset: usize) -> Option<u32> {
        self.0.get(offset).copied().map(u32::from)
    }

    pub(super) fn u32(self, offset: usize) -> Option<u32> {
        self.0.get(offset..)?.first_chunk().copied().map(u32::from_ne_bytes)
    }

    pub(super) fn u64(self, offset: usize) -> Option<u64> {
        self.0.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }

    /// The product of the x, y and z that start at `offset`, up to `u32::MAX`.
    pub(super) fn volume(self, offset: usize) -> Option<u32> {
        let (x, y, z) = (self.u32(offset)?, self.u32(offset + 4)?, self.u32(offset + 8)?);
        Some(x.saturating_mul(y).saturating_mul(z))
    }
}
