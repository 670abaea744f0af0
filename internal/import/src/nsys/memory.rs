//! Device memory, which an export has if it was recorded with `--cuda-memory-usage=true`.

use std::collections::BTreeMap;

use nvtx_trace::{Error, EventKind, MemoryArguments, MemoryOperation, Owner};

use super::export::{Export, GlobalId};
use crate::calls::KeyedCalls;
use crate::sqlite::{Database, Value};

const BLOCKS: &str = "CUDA_GPU_MEMORY_USAGE_EVENTS";

/// The calls must have been read.
pub(super) fn read(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    if !database.has(BLOCKS) {
        return Ok(());
    }
    read_blocks(database, export)?;
    read_pools(database, export)
}

fn unsigned(value: Value<'_>) -> Option<u64> {
    value.int().map(|number| number as u64)
}

/// When it happened. None is for what happened before the session, which the export puts at its start.
fn instant(export: &Export, start: Value<'_>) -> Option<u64> {
    let since_start = start.int().filter(|&start| start != 0)?.checked_sub(export.origin)?;
    u64::try_from(since_start).ok().filter(|&time| time > 0).map(|time| time.min(export.end()))
}

fn read_blocks(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    const DEVICE: u64 = 2;
    const ARRAY: u64 = 3;
    const MANAGED: u64 = 4;
    const DEALLOCATION: u64 = 1;
    let calls = KeyedCalls::allocating(&export.builder.capture);
    // The context that last allocated, by process and device.
    let (mut calls, mut contexts) = (calls.finder(), BTreeMap::new());
    #[rustfmt::skip]
    let columns = [
        "start", "globalPid", "deviceId", "contextId", "address", "bytes", "memKind", "memoryOperationType", "correlationId",
        "localMemoryPoolAddress", "localMemoryPoolSize", "importedMemoryPoolAddress",
    ];
    let mut has_several_contexts = false;
    database.scan(BLOCKS, columns, |row| {
        let [
            start,
            process,
            device,
            context,
            address,
            bytes,
            kind,
            operation,
            correlation,
            pool,
            size,
            imported,
        ] = row;
        // With no address, it is what the driver sets aside for the allocations inside graphs.
        if ![DEVICE, ARRAY, MANAGED].contains(&kind.id()) || address.id() == 0 || imported.int().is_some() {
            return;
        }
        let (process, device, time) =
            (export.process(GlobalId(process.id())), device.id() as u32, instant(export, start));
        let operation = match (operation.id(), time, kind.id()) {
            (DEALLOCATION, ..) => MemoryOperation::Free,
            (_, None, _) => MemoryOperation::AlreadyAllocated,
            (_, _, MANAGED) => MemoryOperation::AllocateManaged,
            _ => MemoryOperation::Allocate,
        };
        let context = unsigned(context).filter(|&id| id != 0 && id < u32::MAX.into());
        if let Some(context) = context {
            has_several_contexts |=
                contexts.insert((process, device), context).is_some_and(|last| last != context);
        }
        let correlation = correlation.id() as u32;
        let arguments = MemoryArguments {
            bytes: unsigned(bytes),
            address: unsigned(address),
            owner: unsigned(pool).or(context),
            reserved: unsigned(pool).map(|_| size.id()),
            live: None,
            thread: calls.tid(process, correlation).filter(|_| operation != MemoryOperation::Free),
        };
        let of_process = export.builder.track(process, Owner::Process).of(EventKind::Memory);
        if of_process.is_empty() {
            // Nsight Systems follows memory from the program's start, even if the session starts later.
            export.builder.add_memory(
                (process, Owner::Process),
                0,
                MemoryOperation::FromStart,
                0,
                Default::default(),
            );
        }
        export.builder.add_memory(
            (process, Owner::Device(device)),
            time.unwrap_or(0),
            operation,
            correlation,
            arguments,
        );
    })?;
    if has_several_contexts {
        export.builder.capture.warn(
            "A GPU had several contexts, and the export does not say when one was destroyed. Device memory that went \
             with one still counts as live.",
        );
    }
    Ok(())
}

fn read_pools(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    const DESTROYED: u64 = 2;
    const TRIMMED: u64 = 3;
    let columns = ["start", "globalPid", "deviceId", "address", "operationType", "localMemoryPoolSize"];
    database.scan(
        "CUDA_GPU_MEMORY_POOL_EVENTS",
        columns,
        |[start, process, device, pool, operation, size]| {
            let reserved = match operation.id() {
                DESTROYED => Some(0),
                TRIMMED => unsigned(size),
                _ => None,
            };
            if let (Some(time), Some(_)) = (instant(export, start), reserved) {
                let track = (export.process(GlobalId(process.id())), Owner::Device(device.id() as u32));
                let arguments =
                    MemoryArguments { owner: unsigned(pool), reserved, ..MemoryArguments::default() };
                export.builder.add_memory(track, time, MemoryOperation::PoolResized, 0, arguments);
            }
        },
    )
}
