//! Under `nsys profile cargo run`, the session also has the build, and cargo's process becomes the program.

use nvtx_trace::{Error, FastSet};

use super::export::{Export, GlobalId};
use crate::sqlite::Database;

/// How the names of the programs that build a crate begin, as far as their first `-` or `.`.
const BUILD_TOOLS: [&str; 20] = [
    "cargo", "rustup", "rustc", "rust", "build", "sccache", "cc", "cc1", "cc1plus", "gcc", "g++", "c++",
    "clang", "collect2", "ld", "mold", "as", "ar", "nvcc", "ptxas",
];

/// The pids of the compilers and linkers that have no events. What Nsight Systems says of them does not matter.
pub(super) fn build_processes(database: &Database<'_>, export: &Export) -> Result<FastSet<u32>, Error> {
    let mut pids = FastSet::default();
    database.scan("PROCESSES", ["globalPid", "name"], |[process, path]| {
        let path = path.text().unwrap_or_default();
        if file_name(&path).split(['-', '.']).next().is_some_and(|stem| BUILD_TOOLS.contains(&stem)) {
            pids.insert(GlobalId(process.id()).pid());
        }
    })?;
    for process in &export.builder.capture.processes {
        pids.remove(&process.pid);
    }
    Ok(pids)
}

/// Cargo has no events, so a process of that name which has some is the program that replaced it. The export has
/// that program's name only in what cargo printed.
pub(super) fn name_the_program(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let Some(cargo) = export.builder.capture.strings.find("cargo") else { return Ok(()) };
    let mut name = String::new();
    database.scan("ProcessStreams", ["contentId"], |[content]| {
        if let Some(program) = export.text(content).and_then(program_that_ran) {
            name = program.to_owned();
        }
    })?;
    let name = export.builder.intern(&name);
    let processes = export.builder.capture.processes.iter_mut();
    processes.filter(|process| process.name == cargo).for_each(|process| process.name = name);
    Ok(())
}

/// `app` of ``Finished … Running `target/debug/app --flag` ``.
fn program_that_ran(messages: &str) -> Option<&str> {
    let (_, command) = messages.split_once("Finished")?.1.split_once("Running")?.1.split_once('`')?;
    command.split(['`', ' ']).next().map(file_name)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
