//! Inputs that must first become an SQLite file: a stream, or a `.nsys-rep`, which only `nsys` can read.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use nvtx_trace::Capture;
use tempfile::TempDir;

use crate::import::{Progress, limits, read_error};
use crate::{Error, ErrorKind};

const REPORT: &str = "input.nsys-rep";
const EXPORT: &str = "output.sqlite";

/// Names the `nsys` to use instead of the one on `PATH`.
const OVERRIDE: &str = "NVTX_KIT_NSYS";

/// Reads an export that comes from a pipe or a decompressor. Its pages are not read in order.
pub(in crate::import) fn read_copy(export: impl Read, progress: Progress<'_>) -> Result<Capture, Error> {
    let folder = spool(export, EXPORT)?;
    super::read(&folder.path().join(EXPORT), progress)
}

/// Exports a report, and reads that.
pub(in crate::import) fn read_report(report: impl Read, progress: Progress<'_>) -> Result<Capture, Error> {
    // nsys goes by the extension, and may open its input for writing. A copy answers both.
    let folder = spool(report, REPORT)?;
    progress(0, 0);
    // Payloads with fields are exported only on request, which old releases do not understand.
    let mut output = export(folder.path(), &["--include-json=true"])?;
    if !output.status.success() {
        output = export(folder.path(), &[])?;
    }
    let exported = folder.path().join(EXPORT);
    if !output.status.success() || !fs::exists(&exported)? {
        let said = [&output.stderr, &output.stdout].map(|text| String::from_utf8_lossy(text)).join("\n");
        let said: Vec<_> = said.lines().map(str::trim).filter(|line| !line.is_empty()).take(2).collect();
        let message = format!(
            "`nsys` could not export this report ({}); it is truncated, or needs a newer Nsight Systems",
            if said.is_empty() { output.status.to_string() } else { said.join(" ") }
        );
        return Err(Error::new(ErrorKind::Tool, message));
    }
    super::read(&exported, progress)
}

/// Copies `input` into a new temporary folder that only this user can enter.
fn spool(mut input: impl Read, name: &str) -> Result<TempDir, Error> {
    let unwritable = |error: io::Error| {
        let message = format!("cannot write a temporary copy ({error}); set TMPDIR to a folder with room");
        Error::new(ErrorKind::Io(error.kind()), message)
    };
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("nvtx-kit-").tempdir().map_err(unwritable)?;
    let mut copy = File::create(folder.path().join(name)).map_err(unwritable)?;
    let mut buffer = vec![0; 1 << 16];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(folder),
            Ok(_) if copy.stream_position()? > limits::MAX_BYTES => return Err(limits::too_many_bytes()),
            Ok(count) => copy.write_all(&buffer[..count]).map_err(unwritable)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(read_error(error)),
        }
    }
}

fn export(folder: &Path, options: &[&str]) -> Result<Output, Error> {
    let chosen = std::env::var_os(OVERRIDE).filter(|path| !path.is_empty());
    let program = chosen.unwrap_or_else(|| OsString::from("nsys"));
    let mut command = Command::new(&program);
    command.args(["export", "--type=sqlite", "--quiet=true", "--force-overwrite=true"]).args(options);
    command.arg("--output").arg(folder.join(EXPORT)).arg(folder.join(REPORT));
    command.stdin(Stdio::null()).output().map_err(|error| {
        let message = format!(
            "reading a .nsys-rep needs `nsys`, and `{}` could not be run ({error}); put Nsight Systems on PATH, \
             name it in {OVERRIDE}, or run `nsys export --type sqlite` where it is installed",
            program.display()
        );
        Error::new(ErrorKind::Tool, message)
    })
}
