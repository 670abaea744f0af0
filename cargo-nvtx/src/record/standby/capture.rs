//! `cargo nvtx capture`: records a window of a program that stands by.

use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitStatus;

use nvtx_record::{Standby, ancestry};

use super::window::Window;
use crate::exit::{Result, fail};
use crate::output::Stream;
use crate::record::results::Results;
use crate::signals::Postponement;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A `cargo nvtx … --standby`, for all of its processes; or one of those, for it and its descendants
    pid: u32,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    results: Results,
}

pub(crate) fn run(Args { pid, window, results }: Args) -> Result {
    results.check(Stream::Stdout)?;
    let (standby, is_whole) = find(pid)?;
    if !standby.was_joined() {
        fail!(
            "the program has made no NVTX or CUDA call yet, so it has not loaded the recorder; try again once it has \
             started up. One that is 32-bit or linked statically, or clears its environment, never will"
        );
    }
    let files = results.destinations();
    let (capture, journal) = window.record(&standby, (!is_whole).then_some(pid), results.save.as_deref())?;
    let mut until_saved = journal.is_beside_capture().then(Postponement::begin);
    results.save_and_show(capture, journal, &files, Stream::Stdout, ExitStatus::default(), &mut until_saved)
}

/// The standby that a process is under, and whether it is that process's own.
pub(super) fn find(pid: u32) -> Result<(Standby, bool)> {
    if cfg!(not(target_os = "linux")) {
        fail!("recording needs Linux; record there with --save, and read the capture here");
    } else if pid == 0 || !Path::new(&format!("/proc/{pid}")).exists() {
        fail!("there is no process {pid}; if it is in a container, run this command in there too");
    }
    check_owner(pid)?;
    for ancestor in ancestry(pid) {
        match Standby::of_process(ancestor) {
            Ok(Some(standby)) => {
                check_owner(ancestor)?;
                return Ok((standby, ancestor == pid));
            }
            Err(error) if !matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {
                fail!("cannot reach the standby of process {ancestor}: {error}")
            }
            _ => {}
        }
    }
    fail!("process {pid} is not standing by; start its program with `cargo nvtx exec --standby -- PROGRAM`")
}

/// The kernel keeps other users out. It would let root in, but the program could not write root's journal.
#[cfg_attr(not(unix), expect(unused_variables))]
fn check_owner(pid: u32) -> Result {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let owner = |process: &str| Some(std::fs::metadata(format!("/proc/{process}/.")).ok()?.uid());
        if let Some(theirs) = owner(&pid.to_string()).filter(|&theirs| Some(theirs) != owner("self")) {
            fail!("process {pid} belongs to user {theirs}, and only that user can capture it");
        }
    }
    Ok(())
}
