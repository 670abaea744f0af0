//! The threads' CUDA calls, and the profiler's overhead on them.

use nvtx_trace::{Call, Error, Event, EventKind, FastMap, Interval, Name};

use super::export::{Export, GlobalId};
use crate::builder::api_name;
use crate::sqlite::Database;

const CALL_COLUMNS: [&str; 5] = ["start", "end", "globalTid", "nameId", "correlationId"];

/// The table called "runtime" holds the driver's calls too.
pub(super) fn read_calls(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let mut names = FastMap::default();
    database.scan("CUPTI_ACTIVITY_KIND_RUNTIME", CALL_COLUMNS, |[start, end, thread, name, correlation]| {
        let Some(Interval { start, end }) = export.interval(start.int(), end.int()) else { return };
        let name = *names.entry(name.int()).or_insert_with(|| {
            let name = api_name(export.text(name).unwrap_or("(unnamed call)")).to_owned();
            export.builder.intern(&name)
        });
        let call = Call { start, end, name, correlation: correlation.id() as u32 };
        export.thread(GlobalId(thread.id())).calls.push(call);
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
