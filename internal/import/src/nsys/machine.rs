//! What an export says of the session itself: its clock, who ran where, and what went wrong.

use std::collections::BTreeSet;

use nvtx_trace::{Capture, Error, FastMap, LATEST, ProcessId, Resource, ResourceKind, Str, enumerate};

use super::cargo;
use super::export::{Export, GlobalId, Session};
use crate::builder::{EARLIEST_UNIX_NS, MAX_INSTANT};
use crate::sqlite::{Database, Value};

/// The variables by which launchers tell a process its rank, the most specific first.
const RANK_VARIABLES: [&str; 7] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
];

/// What a short program may still be called, if it was last looked at before `exec`.
const LAUNCHER: &str = "nsys-launcher";

pub(super) fn read_clock(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let time = |value: Value<'_>| value.int().filter(|time| (1 - MAX_INSTANT..MAX_INSTANT).contains(time));
    database.scan("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], |[start]| {
        export.builder.capture.start_unix_ns = time(start).unwrap_or(0).max(0) as u64;
    })?;
    database.scan("ANALYSIS_DETAILS", ["duration", "startTime"], |[duration, start]| {
        if let (Some(duration), Some(system_start)) = (duration.int(), time(start))
            && (1..LATEST as i64).contains(&duration)
        {
            export.session = Some(Session { duration, system_start });
        }
    })?;
    for table in ["META_DATA_EXPORT", "EXPORT_META_DATA"] {
        database.scan(table, ["name", "value"], |[name, value]| {
            if name.text().is_some_and(|name| name == "EXPORT_CONFIG_TIME_SHIFT") {
                export.origin = time(value).unwrap_or(0);
            }
        })?;
    }
    // `--ts-normalize` shifts every time by the session's wall-clock start.
    if export.builder.capture.start_unix_ns == 0 && export.origin >= EARLIEST_UNIX_NS {
        export.builder.capture.start_unix_ns = export.origin as u64;
    }
    Ok(())
}

fn processes_by_pid(capture: &Capture) -> FastMap<u32, ProcessId> {
    enumerate(&capture.processes).map(|(id, process)| (process.pid, id)).collect()
}

/// Names the host, and the processes and threads that have events.
pub(super) fn read_names(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let (mut host, mut rank) = (Str::EMPTY, None);
    database.scan("TARGET_INFO_SYSTEM_ENV", ["name", "value"], |[name, value]| {
        let value = value.text().unwrap_or_default();
        match name.text().as_deref() {
            Some("Hostname") => host = export.builder.intern(&value),
            Some("DeviceEnvironment") => rank = launcher_rank(&value),
            _ => {}
        }
    })?;
    let capture = &mut export.builder.capture;
    capture.processes.iter_mut().for_each(|process| (process.host, process.rank) = (host, rank));
    capture.devices.iter_mut().for_each(|device| device.host = host);

    let pids = processes_by_pid(capture);
    database.scan("MPI_RANKS", ["globalTid", "rank"], |[thread, rank]| {
        if let Some(&id) = pids.get(&GlobalId(thread.id()).pid()) {
            export.builder.capture.processes[id].rank = rank.int().and_then(|rank| rank.try_into().ok());
        }
    })?;
    let mut command = String::new();
    database.scan("META_DATA_CAPTURE", ["name", "value"], |[name, value]| {
        if name.text().as_deref() == Some("PROCESS_0:COMMAND") {
            command = value.text().unwrap_or_default().into();
        }
    })?;
    database.scan("PROCESSES", ["globalPid", "name"], |[process, path]| {
        if let Some(&id) = pids.get(&GlobalId(process.id()).pid()) {
            let path = path.text().filter(|path| path != LAUNCHER).unwrap_or(command.as_str().into());
            let name = export.builder.intern(cargo::file_name(&path));
            export.builder.capture.processes[id].name = name;
        }
    })?;
    database.scan("ThreadNames", ["globalTid", "nameId"], |[thread, name]| {
        // A name given through NVTX is already there, and is not cut to 15 bytes.
        let thread = GlobalId(thread.id());
        if export.has_thread(thread)
            && export.thread(thread).name == Str::EMPTY
            && export.text(name) != Some(LAUNCHER)
        {
            export.thread(thread).name = export.string(name).unwrap_or_default();
        }
    })
}

/// The names that the program gave to devices, contexts and streams.
pub(super) fn read_resources(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let capture = &mut export.builder.capture;
    let pids = processes_by_pid(capture);
    let mut seen = BTreeSet::new();
    for (table, column, kind) in [
        ("TARGET_INFO_NVTX_CUDA_DEVICE", "deviceId", ResourceKind::Device),
        ("TARGET_INFO_NVTX_CUDA_CONTEXT", "contextId", ResourceKind::Context),
        ("TARGET_INFO_NVTX_CUDA_STREAM", "streamId", ResourceKind::Stream),
    ] {
        database.scan(table, ["processId", column, "name"], |[pid, id, name]| {
            // A device's name is the whole machine's, so it is filed under the first process.
            let first = (!pids.is_empty()).then_some(ProcessId(0));
            let process = pid.int().map_or(first, |pid| pids.get(&(pid as u32)).copied());
            if let Some(process) = process.filter(|process| seen.insert((*process, kind, id.id()))) {
                let name = capture.intern(&name.text().unwrap_or_default());
                capture.resources.push(Resource { process, kind, id: id.id(), name });
            }
        })?;
    }
    Ok(())
}

/// The rank of the whole session, when a launcher started one `nsys` for each rank.
fn launcher_rank(environment: &str) -> Option<u32> {
    let value =
        |name: &str| environment.split(';').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    RANK_VARIABLES.iter().find_map(|name| value(name)?.parse().ok())
}

/// Passes on what Nsight Systems says of events that it lost.
pub(super) fn read_diagnostics(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    const WARNING_OR_ERROR: [u64; 2] = [2, 3];
    const SIGNS_OF_LOSS: [&str; 4] = ["might have been collected", "dropped", "lost", "incomplete"];
    let (mut losses, build) = (BTreeSet::new(), cargo::build_processes(database, export)?);
    database.scan("DIAGNOSTIC_EVENT", ["severity", "text", "globalPid"], |[severity, text, process]| {
        let text = text.text().unwrap_or_default();
        if WARNING_OR_ERROR.contains(&severity.id())
            && !build.contains(&GlobalId(process.id()).pid())
            && (text.contains("CUDA") || text.contains("CUPTI") || text.contains("NVTX"))
            && SIGNS_OF_LOSS.iter().any(|sign| text.contains(sign))
        {
            losses.insert(text.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    })?;
    for loss in losses.iter().take(10) {
        export.builder.capture.warn(format!("Nsight Systems said: {loss}"));
    }
    Ok(())
}
