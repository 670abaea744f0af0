//! Nsight Systems SQLite exports, from 2023 on.

mod cargo;
mod convert;
mod counters;
mod cuda;
mod export;
mod machine;
mod memory;
mod nvtx;
mod waits;
mod work;

use std::fs::File;

use nvtx_trace::{Capture, Error, ErrorKind, Recorder};

pub(super) use self::convert::{export_report, temporary_copy};
use self::export::Export;
use crate::sqlite::Database;
use crate::stream::Progress;

/// An export has at least one of these, however few tables were asked for.
const IDENTIFYING_TABLES: &[&str] = &[
    "StringIds",
    "META_DATA_EXPORT",
    "EXPORT_META_DATA",
    "NVTX_EVENTS",
    "CUPTI_ACTIVITY_KIND_RUNTIME",
    "CUPTI_ACTIVITY_KIND_KERNEL",
    "CUPTI_ACTIVITY_KIND_MEMCPY",
    "CUPTI_ACTIVITY_KIND_MEMSET",
];

pub(super) fn read(file: File, progress: Progress<'_>) -> Result<Capture, Error> {
    let database = Database::new(file, progress)?;
    check_kind(&database)?;
    let mut export = Export::default();
    database.scan("StringIds", ["id", "value"], |[id, text]| export.add_text(id, text))?;
    machine::read_clock(&database, &mut export)?;
    cuda::read_calls(&database, &mut export)?;
    work::read(&database, &mut export)?;
    work::drop_strays(&mut export);
    waits::read(&database, &mut export)?;
    nvtx::read(&database, &mut export)?;
    counters::read(&database, &mut export)?;
    memory::read(&database, &mut export)?;
    cuda::read_overhead(&database, &mut export)?;
    machine::read_names(&database, &mut export)?;
    cargo::name_the_program(&database, &mut export)?;
    machine::read_resources(&database, &mut export)?;
    machine::read_diagnostics(&database, &mut export)?;
    Ok(export.builder.finish(Recorder::Nsight))
}

fn check_kind(database: &Database<'_>) -> Result<(), Error> {
    if database.has("StringTable") && !database.has("StringIds") {
        let message = "this SQLite file is from nvprof, not Nsight Systems; convert it with `nsys import`";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if IDENTIFYING_TABLES.iter().any(|table| database.has(table)) {
        return Ok(());
    }
    let holds = match database.table_names().collect::<Vec<_>>()[..] {
        [] => "no tables".to_owned(),
        [one] => format!("the table {one}"),
        [first, ref rest @ ..] => format!("the table {first} and {} more", rest.len()),
    };
    let message = format!(
        "this SQLite file is not a Nsight Systems export (it has {holds}); \
         make one with `nsys export --type sqlite`"
    );
    Err(Error::new(ErrorKind::Unrecognized, message))
}
