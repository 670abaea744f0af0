//! Kernels, copies and memsets, each on the physical GPU that ran it.

use nvtx_trace::list::Row;
use nvtx_trace::{
    Device, Direction, Error, Event, EventKind, FastMap, Interval, Name, Owner, Payload, Str, Work, WorkKind,
};

use super::export::{Export, GlobalId};
use crate::builder::volume;
use crate::clocks;
use crate::sqlite::{Database, Value};

/// The export's number for pageable memory, which is one less than CUPTI's.
const PAGEABLE: i64 = 0;
/// The kinds of copy that move managed memory: to a device, to the host, and between devices.
const MIGRATIONS: std::ops::RangeInclusive<u64> = 11..=13;
/// The cause of a migration that the program asked for.
const USER_PREFETCH: u64 = 1;

/// The columns that every table of work has, and then its own.
macro_rules! columns {
    ($($own:literal),*) => {
        ["start", "end", "deviceId", "globalPid", "streamId", "correlationId", "graphNodeId", $($own),*]
    };
}

pub(super) fn read(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let gpus = Gpus::read(database, export)?;
    let kernels =
        columns!["demangledName", "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"];
    database.scan("CUPTI_ACTIVITY_KIND_KERNEL", kernels, |row| {
        let [common @ .., full, short, grid_x, grid_y, grid_z, block_x, block_y, block_z] = row;
        let name = export.string(full).or_else(|| export.string(short));
        let name = name.unwrap_or_else(|| export.builder.intern("(unnamed kernel)"));
        let blocks = volume([grid_x, grid_y, grid_z].map(Value::int));
        let block_threads = volume([block_x, block_y, block_z].map(Value::int));
        gpus.add(export, common, Work { name, blocks, block_threads, ..Work::default() });
    })?;

    let copies = columns!["bytes", "copyKind", "srcKind", "dstKind", "migrationCause"];
    database.scan("CUPTI_ACTIVITY_KIND_MEMCPY", copies, |[common @ .., bytes, kind, from, to, cause]| {
        let (direction, is_migration) = (Direction::from_cupti(kind.id()), MIGRATIONS.contains(&kind.id()));
        // A migration has no pinning to advise.
        let pageable = !is_migration && [from, to].iter().any(|side| side.int() == Some(PAGEABLE));
        let name = if is_migration { export.builder.intern(Work::MIGRATION) } else { Str::EMPTY };
        let copy =
            Work { kind: WorkKind::Copy { direction, pageable }, name, bytes: bytes.id(), ..Work::default() };
        if let Some((ordinal, copy)) = gpus.add(export, common, copy).filter(|_| is_migration) {
            let (to_device, prefetch) = (direction != Direction::DeviceToHost, cause.id() == USER_PREFETCH);
            let arguments = [copy.bytes, to_device.into(), prefetch.into()].map(Payload::Unsigned).map(Some);
            let migration = Event::new(copy.interval(), Name::default(), arguments);
            export.builder.track(copy.process, Owner::Device(ordinal)).push(EventKind::Migration, migration);
        }
    })?;

    database.scan("CUPTI_ACTIVITY_KIND_MEMSET", columns!["bytes"], |[common @ .., bytes]| {
        gpus.add(export, common, Work { kind: WorkKind::Memset, bytes: bytes.id(), ..Work::default() });
    })?;

    database.scan("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", columns!["graphId"], |[common @ .., graph]| {
        export.builder.count(
            "Graph launches that count as one kernel each, hiding any gaps inside them \
             (record with `nsys profile --cuda-graph-trace=node` to see those)",
        );
        let name = export.builder.intern(&format!("CUDA graph {}", graph.id()));
        gpus.add(export, common, Work { name, ..Work::default() });
    })
}

/// Leaves out work that lies far outside the session, if the export says how long that was.
pub(super) fn drop_strays(export: &mut Export) {
    let (Some(session), capture) = (export.session, &mut export.builder.capture) else { return };
    capture.devices.iter_mut().for_each(|device| device.work.finish());
    let work = capture.devices.iter_mut().map(|device| &mut device.work);
    if let Some(warning) = clocks::drop_stray_work(Interval::new(0, session.duration as u64), work) {
        capture.warn(warning);
        capture.devices.retain(|device| !device.work.is_empty());
        export.last = capture.extent().end;
    }
}

/// The machine's GPUs. Work names its GPU by CUDA ordinal, which `CUDA_VISIBLE_DEVICES` makes
/// different in each process.
#[derive(Default)]
struct Gpus {
    /// By physical id.
    described: FastMap<u64, Description>,
    /// The physical id, by pid and ordinal.
    in_process: FastMap<(u32, u64), u64>,
    /// The physical id by ordinal, for an export that does not say it for each process.
    anywhere: FastMap<u64, u64>,
}

#[derive(Clone, Copy, Default)]
struct Description {
    uuid: Str,
    name: Str,
    multiprocessors: u32,
}

impl Gpus {
    fn read(database: &Database<'_>, export: &mut Export) -> Result<Self, Error> {
        let mut gpus = Self::default();
        let columns = ["id", "uuid", "name", "cuDevice", "smCount"];
        database.scan("TARGET_INFO_GPU", columns, |[id, uuid, name, ordinal, multiprocessors]| {
            let uuid = export.builder.uuid(&uuid.text().unwrap_or_default());
            let name = export.builder.intern(&name.text().unwrap_or_default());
            let multiprocessors = volume([multiprocessors.int()]);
            gpus.described.insert(id.id(), Description { uuid, name, multiprocessors });
            if ordinal.int().is_some() {
                gpus.anywhere.entry(ordinal.id()).or_insert(id.id());
            }
        })?;
        let columns = ["pid", "cudaId", "gpuId", "uuid", "numMultiprocessors"];
        database.scan("TARGET_INFO_CUDA_DEVICE", columns, |[pid, ordinal, id, uuid, multiprocessors]| {
            if id.int().is_none() {
                return;
            }
            gpus.in_process.insert((pid.id() as u32, ordinal.id()), id.id());
            let known = gpus.described.entry(id.id()).or_default();
            if known.uuid == Str::EMPTY {
                known.uuid = export.builder.uuid(&uuid.text().unwrap_or_default());
            }
            // A process that has a slice of a GPU has only this many.
            if let count @ 1.. = volume([multiprocessors.int()]) {
                known.multiprocessors = count;
            }
        })?;
        Ok(gpus)
    }

    /// Completes a piece of work from the columns that all have. Returns it with its CUDA ordinal, unless
    /// it is left out.
    #[inline]
    fn add(&self, export: &mut Export, common: [Value<'_>; 7], work: Work) -> Option<(u32, Work)> {
        let [start, end, ordinal, process, stream, correlation, node] = common;
        let Interval { start, end } = export.interval(start.int(), end.int())?;
        let (ordinal, process) = (ordinal.id(), GlobalId(process.id()));
        let gpu = self.in_process.get(&(process.pid(), ordinal)).or_else(|| self.anywhere.get(&ordinal));
        let gpu = gpu.copied().unwrap_or(ordinal);
        let process = export.process(process);
        let device = export.builder.device(gpu, || {
            let Description { uuid, name, multiprocessors } =
                self.described.get(&gpu).copied().unwrap_or_default();
            Device { ordinal: gpu as u32, uuid, name, multiprocessors, ..Device::default() }
        });
        let (stream, correlation) = (stream.id() as u32, correlation.id() as u32);
        let work = Work { start, end, process, stream, correlation, graph_node: node.id(), ..work };
        device.work.push(work);
        Some((ordinal as u32, work))
    }
}
