//! Reads the records of what the GPU itself did.

use std::ffi::{CStr, c_char};
use std::ptr;

use nvtx_journal::{Direction, Record, WorkKind};

use super::{Reader, VERSION_12_8};
use crate::gpu::cupti::Cupti;
use crate::gpu::layout::*;
use crate::gpu::whole_graphs;

/// The offsets of the same fields in the two kinds of kernel record.
const KERNEL: [usize; 8] = [
    Kernel_start,
    Kernel_end,
    Kernel_name,
    Kernel_deviceId,
    Kernel_streamId,
    Kernel_correlationId,
    Kernel_gridX,
    Kernel_blockX,
];
const CDP_KERNEL: [usize; 8] = [
    CdpKernel_start,
    CdpKernel_end,
    CdpKernel_name,
    CdpKernel_deviceId,
    CdpKernel_streamId,
    CdpKernel_correlationId,
    CdpKernel_gridX,
    CdpKernel_blockX,
];

/// The most streams whose unfinished work is kept.
const MOST_STREAMS: usize = 64;

impl Reader {
    /// The record, if its `kind` is one of work.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    pub(super) unsafe fn work<'a>(
        &'a mut self,
        cupti: &Cupti,
        kind: u32,
        fields: Fields<'a>,
    ) -> Option<Record<'a>> {
        const COPY: [usize; 2] = [Memcpy_correlationId, Memcpy_graphNodeId];
        const PEER_COPY: [usize; 2] = [MemcpyPtoP_correlationId, MemcpyPtoP_graphNodeId];
        match kind {
            // SAFETY: as the caller promises.
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => unsafe {
                self.kernel(fields, KERNEL, fields.u64(Kernel_graphNodeId)?)
            },
            // SAFETY: as above. These are kernels that kernels launch, and are turned on with the others.
            CUPTI_ACTIVITY_KIND_CDP_KERNEL => unsafe { self.kernel(fields, CDP_KERNEL, 0) },
            CUPTI_ACTIVITY_KIND_MEMCPY => {
                // The driver may carry out several copies of a batch as one.
                let count = fields.u64(Memcpy_copyCount).filter(|_| self.version(cupti) >= VERSION_12_8);
                let batched = count.filter(|&count| count > 1).map_or(0, |count| count.min(u32::MAX.into()));
                self.transfer(fields, copy_kind(fields)?, COPY, batched as u32)
            }
            CUPTI_ACTIVITY_KIND_MEMCPY2 => self.transfer(fields, copy_kind(fields)?, PEER_COPY, 0),
            CUPTI_ACTIVITY_KIND_MEMSET => self.transfer(fields, WorkKind::Memset, COPY, 0),
            CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS => self.decompression(fields),
            CUPTI_ACTIVITY_KIND_GRAPH_TRACE => self.whole_graph(fields),
            _ => None,
        }
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn kernel<'a>(
        &mut self,
        fields: Fields<'a>,
        offsets: [usize; 8],
        graph_node: u64,
    ) -> Option<Record<'a>> {
        let [start, end, name, device, stream, correlation, grid, block] = offsets;
        let name = ptr::with_exposed_provenance::<c_char>(fields.u64(name)? as usize);
        // SAFETY: as the caller promises.
        let name = if name.is_null() { c"(unnamed kernel)" } else { unsafe { CStr::from_ptr(name) } };
        self.if_timed(Record::Work {
            device: fields.u32(device)?,
            kind: WorkKind::Kernel,
            start: fields.u64(start)?,
            end: fields.u64(end)?,
            correlation: fields.u32(correlation)?,
            stream: fields.u32(stream)?,
            bytes: 0,
            name: name.to_bytes(),
            blocks: fields.volume(grid)?,
            block_threads: fields.volume(block)?,
            graph_node,
        })
    }

    /// A copy or a memset. The two offsets are those that differ in a peer copy. `batched` is 0 for one copy.
    fn transfer(
        &mut self,
        fields: Fields<'_>,
        kind: WorkKind,
        [correlation, graph_node]: [usize; 2],
        batched: u32,
    ) -> Option<Record<'static>> {
        self.if_timed(Record::Work {
            device: fields.u32(Memcpy_deviceId)?,
            kind,
            start: fields.u64(Memcpy_start)?,
            end: fields.u64(Memcpy_end)?,
            correlation: fields.u32(correlation)?,
            stream: fields.u32(Memcpy_streamId)?,
            bytes: fields.u64(Memcpy_bytes)?,
            name: &[],
            blocks: batched,
            block_threads: 0,
            graph_node: fields.u64(graph_node)?,
        })
    }

    /// The GPU's copy engine unpacks data, as a copy within the device of the packed size.
    fn decompression(&mut self, fields: Fields<'_>) -> Option<Record<'static>> {
        self.if_timed(Record::Work {
            device: fields.u32(MemDecompress_deviceId)?,
            kind: WorkKind::Copy { direction: Direction::DeviceToDevice, pageable: false },
            start: fields.u64(MemDecompress_start)?,
            end: fields.u64(MemDecompress_end)?,
            correlation: fields.u32(MemDecompress_correlationId)?,
            stream: fields.u32(MemDecompress_streamId)?,
            bytes: fields.u64(MemDecompress_sourceBytes)?,
            name: &[],
            blocks: 0,
            block_threads: 0,
            graph_node: 0,
        })
    }

    /// Passes on work that has sound times, and remembers work that has none.
    fn if_timed<'a>(&mut self, work: Record<'a>) -> Option<Record<'a>> {
        let Record::Work { device, stream, start, end, correlation, name, .. } = work else { return None };
        if self.check_times(start, end).is_some() {
            return Some(work);
        }
        self.note_unfinished((device, stream), correlation, name);
        None
    }

    fn note_unfinished(&mut self, stream: (u32, u32), correlation: u32, name: &[u8]) {
        if self.unfinished.len() < MOST_STREAMS {
            self.unfinished.entry(stream).or_insert_with(|| (correlation, name.to_vec()));
        }
    }

    /// One launch of a graph, as a single kernel.
    fn whole_graph(&mut self, fields: Fields<'_>) -> Option<Record<'_>> {
        let correlation = fields.u32(GraphTrace_correlationId).filter(|&id| whole_graphs::is_wanted(id))?;
        let (device, stream) = (fields.u32(GraphTrace_deviceId)?, fields.u32(GraphTrace_streamId)?);
        let name = format!("CUDA graph {}", fields.u32(GraphTrace_graphId)?);
        let Some((start, end)) = self.times(fields, GraphTrace_start, GraphTrace_end) else {
            self.note_unfinished((device, stream), correlation, name.as_bytes());
            return None;
        };
        self.graph_name = name;
        Some(Record::Work {
            device,
            kind: WorkKind::Kernel,
            start,
            end,
            correlation,
            stream,
            bytes: 0,
            name: self.graph_name.as_bytes(),
            blocks: 0,
            block_threads: 0,
            graph_node: 0,
        })
    }
}

fn copy_kind(fields: Fields<'_>) -> Option<WorkKind> {
    let sides = [fields.u8(Memcpy_srcKind)?, fields.u8(Memcpy_dstKind)?];
    Some(WorkKind::Copy {
        direction: Direction::from_cupti(fields.u8(Memcpy_copyKind)?.into()),
        pageable: sides.contains(&CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE),
    })
}
