//! The tables that CUPTI fills: API calls, synchronisation, overhead and GPU work.

use nvtx_trace::{
    Call, Device, Direction, Error, Event, EventKind, FastMap, Interval, Name, Owner, Payload, Str, Work,
    WorkKind,
};

use super::export::{Export, GlobalId};
use crate::builder::api_name;
use crate::sqlite::{Database, Value};

const CALL_COLUMNS: [&str; 5] = ["start", "end", "globalTid", "nameId", "correlationId"];

/// The export's number for pageable memory, which is one less than CUPTI's.
const PAGEABLE: i64 = 0;

/// The table called "runtime" holds the driver's calls too.
pub(super) fn read_calls(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let mut names = FastMap::default();
    database.scan(
        "CUPTI_ACTIVITY_KIND_RUNTIME",
        CALL_COLUMNS,
        |[start, end, thread, name, correlation]| {
            let Some(Interval { start, end }) = export.interval(start.int(), end.int()) else { return };
            let name = *names.entry(name.int()).or_insert_with(|| {
                let name = api_name(export.text(name).unwrap_or("(unnamed call)")).to_owned();
                export.builder.intern(&name)
            });
            let call = Call { start, end, name, correlation: correlation.id() as u32 };
            export.thread(GlobalId(thread.id())).calls.push(call);
        },
    )?;
    read_syncs(database, export)
}

/// What each synchronising call waited for.
fn read_syncs(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    const STREAM_WAIT_EVENT: u64 = 2;
    const STREAM_SYNCHRONIZE: u64 = 3;
    #[rustfmt::skip]
    let columns = ["start", "end", "globalPid", "correlationId", "syncType", "streamId", "eventId", "contextId", "eventSyncId"];
    database.scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", columns, |row| {
        let [start, end, process, correlation, sync_type, ids @ ..] = row;
        let Some(time) = export.interval(start.int(), end.int()) else { return };
        // CUPTI sets every bit of an id that does not apply.
        let applies = |id: &i64| *id != -1 && *id != u32::MAX.into();
        let [stream, event, context, event_sync] =
            ids.map(|id| id.int().filter(applies).map(|id| Payload::Unsigned(id as u64)));
        // Exports from 2025 give `cudaStreamSynchronize` the type of `cudaStreamWaitEvent`, with no event.
        let sync_type = match sync_type.id() {
            STREAM_WAIT_EVENT if event.is_none() => STREAM_SYNCHRONIZE,
            other => other,
        };
        let name = Name::Text(export.builder.intern(EventKind::sync_name(sync_type)));
        let sync = Event::new(time, name, [stream, event, context, event.and(event_sync)]);
        let (process, correlation) = (export.process(GlobalId(process.id())), correlation.id() as u32);
        export.builder.track(process, Owner::Process).push(EventKind::Sync, Event { correlation, ..sync });
    })
}

/// Call this last: it passes over the profiler's own threads, which have nothing but overhead.
pub(super) fn read_overhead(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    for table in ["CUPTI_ACTIVITY_KIND_OVERHEAD", "PROFILER_OVERHEAD"] {
        database.scan(table, CALL_COLUMNS, |[start, end, thread, name, correlation]| {
            let thread = GlobalId(thread.id());
            // Setting up before the session starts is no loss to warn of.
            let early = end.int().is_some_and(|end| end != 0 && end < export.origin);
            if early || !export.has_thread(thread) {
                return;
            }
            let start = start.int().map(|start| if start == 0 { 0 } else { start.max(export.origin + 1) });
            let Some(time) = export.interval(start, end.int()) else { return };
            let name = export.string(name).unwrap_or_else(|| export.builder.intern("Profiler overhead"));
            let overhead =
                Event { correlation: correlation.id() as u32, ..Event::new(time, Name::Text(name), []) };
            export.thread(thread).events.push(EventKind::Overhead, overhead);
        })?;
    }
    Ok(())
}

pub(super) fn read_work(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let gpus = Gpus::read(database, export)?;
    let columns =
        |a, b, c, d| ["start", "end", "deviceId", "globalPid", "streamId", "correlationId", a, b, c, d];
    // No table has this column, so it reads as NULL.
    let none = "absent";

    let kernels = columns("demangledName", "shortName", none, none);
    database.scan("CUPTI_ACTIVITY_KIND_KERNEL", kernels, |[common @ .., full, short, _, _]| {
        let name = export.string(full).or_else(|| export.string(short));
        let name = name.unwrap_or_else(|| export.builder.intern("(unnamed kernel)"));
        gpus.add(export, common, WorkKind::Kernel, name, 0);
    })?;

    let copies = columns("bytes", "copyKind", "srcKind", "dstKind");
    database.scan("CUPTI_ACTIVITY_KIND_MEMCPY", copies, |[common @ .., bytes, kind, from, to]| {
        let pageable = [from, to].iter().any(|side| side.int() == Some(PAGEABLE));
        // Page migrations (11 to 13) have no pinning to advise.
        let pageable = pageable && kind.id() <= 10;
        let kind = WorkKind::Copy { direction: Direction::from_cupti(kind.id()), pageable };
        gpus.add(export, common, kind, Str::EMPTY, bytes.id());
    })?;

    database.scan(
        "CUPTI_ACTIVITY_KIND_MEMSET",
        columns("bytes", none, none, none),
        |[common @ .., bytes, _, _, _]| {
            gpus.add(export, common, WorkKind::Memset, Str::EMPTY, bytes.id());
        },
    )?;

    let graphs = columns("graphId", none, none, none);
    database.scan("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", graphs, |[common @ .., graph, _, _, _]| {
        export.builder.count(
            "Graph launches that count as one kernel each, hiding any gaps inside them \
             (record with `nsys profile --cuda-graph-trace=node` to see those)",
        );
        let name = export.builder.intern(&format!("CUDA graph {}", graph.id()));
        gpus.add(export, common, WorkKind::Kernel, name, 0);
    })
}

/// The machine's GPUs. Work names its GPU by CUDA ordinal, which `CUDA_VISIBLE_DEVICES` makes
/// different in each process.
#[derive(Default)]
struct Gpus {
    /// UUID and name, by physical id.
    described: FastMap<u64, (Str, Str)>,
    /// The physical id, by pid and ordinal.
    in_process: FastMap<(u32, u64), u64>,
    /// The physical id by ordinal, for an export that does not say it for each process.
    anywhere: FastMap<u64, u64>,
}

impl Gpus {
    fn read(database: &Database<'_>, export: &mut Export) -> Result<Self, Error> {
        let mut gpus = Self::default();
        database.scan(
            "TARGET_INFO_GPU",
            ["id", "uuid", "name", "cuDevice"],
            |[id, uuid, name, ordinal]| {
                let uuid = export.builder.uuid(&uuid.text().unwrap_or_default());
                gpus.described
                    .insert(id.id(), (uuid, export.builder.intern(&name.text().unwrap_or_default())));
                if ordinal.int().is_some() {
                    gpus.anywhere.entry(ordinal.id()).or_insert(id.id());
                }
            },
        )?;
        let columns = ["pid", "cudaId", "gpuId", "uuid"];
        database.scan("TARGET_INFO_CUDA_DEVICE", columns, |[pid, ordinal, id, uuid]| {
            if id.int().is_none() {
                return;
            }
            gpus.in_process.insert((pid.id() as u32, ordinal.id()), id.id());
            let (known_uuid, _) = gpus.described.entry(id.id()).or_default();
            if *known_uuid == Str::EMPTY {
                *known_uuid = export.builder.uuid(&uuid.text().unwrap_or_default());
            }
        })?;
        Ok(gpus)
    }

    fn add(&self, export: &mut Export, common: [Value<'_>; 6], kind: WorkKind, name: Str, bytes: u64) {
        let [start, end, ordinal, process, stream, correlation] = common;
        let Some(Interval { start, end }) = export.interval(start.int(), end.int()) else { return };
        let (ordinal, process) = (ordinal.id(), GlobalId(process.id()));
        let gpu = self.in_process.get(&(process.pid(), ordinal)).or_else(|| self.anywhere.get(&ordinal));
        let gpu = gpu.copied().unwrap_or(ordinal);
        let process = export.process(process);
        let device = export.builder.device(gpu, || {
            let (uuid, name) = self.described.get(&gpu).copied().unwrap_or_default();
            Device { ordinal: gpu as u32, uuid, name, ..Device::default() }
        });
        let (stream, correlation) = (stream.id() as u32, correlation.id() as u32);
        device.work.push(Work {
            start,
            end,
            kind,
            name,
            bytes,
            process,
            stream,
            correlation,
            ..Work::default()
        });
    }
}
