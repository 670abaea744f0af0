//! What an export says of the session itself: its clock, who ran where, and what went wrong.

use std::collections::BTreeSet;

use nvtx_capture::Str;

use super::database::Database;
use super::{Export, GlobalId};
use crate::Error;
use crate::import::builder::MAX_INSTANT;

/// The variables by which launchers tell a process its rank, the most specific first.
const RANK_VARIABLES: [&str; 5] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

pub(super) fn read_clock(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let mut epoch = 0;
    database.scan("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], |[start]| {
        epoch = start.int().filter(|start| (0..MAX_INSTANT).contains(start)).unwrap_or(0);
    })?;
    export.builder.capture.start_unix_ns = epoch as u64;
    for table in ["META_DATA_EXPORT", "EXPORT_META_DATA"] {
        database.scan(table, ["name", "value"], |[name, value]| {
            if name.text().is_some_and(|name| name == "EXPORT_PARAM_TIME_NORMALIZE")
                && value.text().is_some_and(|value| value == "true")
            {
                export.origin = epoch;
            }
        })?;
    }
    Ok(())
}

/// Names the host, and the processes and threads that have events.
pub(super) fn read_names(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let mut host = Str::EMPTY;
    database.scan("TARGET_INFO_SYSTEM_ENV", ["name", "value"], |[name, value]| {
        if name.text().is_some_and(|name| name == "Hostname") {
            host = export.builder.intern(&value.text().unwrap_or_default());
        }
    })?;
    let rank = launcher_rank(database)?;
    let capture = &mut export.builder.capture;
    capture.processes.iter_mut().for_each(|process| (process.host, process.rank) = (host, rank));
    capture.devices.iter_mut().for_each(|device| device.host = host);

    database.scan("MPI_RANKS", ["globalTid", "rank"], |[thread, rank]| {
        if let Some(process) = export.builder.known_process(GlobalId(thread.id()).process_key()) {
            process.rank = rank.int().and_then(|rank| rank.try_into().ok());
        }
    })?;
    database.scan("PROCESSES", ["globalPid", "name"], |[process, name]| {
        let process = GlobalId(process.id());
        if export.builder.known_process(process.process_key()).is_some() {
            let path = name.text().unwrap_or_default();
            let name = export.builder.intern(path.rsplit('/').next().unwrap_or_default());
            let index = export.process(process);
            export.builder.capture.processes[index as usize].name = name;
        }
    })?;
    database.scan("ThreadNames", ["globalTid", "nameId"], |[thread, name]| {
        // A name given through NVTX is already there, and is not cut to 15 bytes.
        let thread = GlobalId(thread.id());
        let known = export.builder.known_thread(thread.process_key(), thread.tid());
        if known.is_some_and(|known| known.name == Str::EMPTY) {
            export.thread(thread).name = export.string(name).unwrap_or_default();
        }
    })
}

/// The rank of the whole session, when a launcher started one `nsys` for each rank.
fn launcher_rank(database: &Database<'_>) -> Result<Option<u32>, Error> {
    let mut found = [None; RANK_VARIABLES.len()];
    database.scan("META_DATA_CAPTURE", ["name", "value"], |[name, value]| {
        if name.text().is_some_and(|name| name.ends_with("ENVIRONMENT_VARIABLE"))
            && let Some((variable, rank)) = value.text().as_deref().and_then(|text| text.split_once('='))
            && let Some(index) = RANK_VARIABLES.iter().position(|known| *known == variable)
        {
            found[index] = rank.trim_matches('"').parse().ok();
        }
    })?;
    Ok(found.into_iter().flatten().next())
}

/// Passes on what Nsight Systems says of events that it lost.
pub(super) fn read_diagnostics(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    const WARNING_OR_ERROR: [u64; 2] = [2, 3];
    const SIGNS_OF_LOSS: [&str; 4] = ["might have been collected", "dropped", "lost", "incomplete"];
    let mut losses = BTreeSet::new();
    database.scan("DIAGNOSTIC_EVENT", ["severity", "text"], |[severity, text]| {
        let text = text.text().unwrap_or_default();
        if WARNING_OR_ERROR.contains(&severity.id())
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
