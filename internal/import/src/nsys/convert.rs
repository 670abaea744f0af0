//! Inputs that must first become an SQLite file: a stream, or a `.nsys-rep`, which only `nsys` can read.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use nvtx_trace::{Error, ErrorKind};

use crate::stream::{Progress, read_error};

const REPORT: &str = "input.nsys-rep";
const EXPORT: &str = "output.sqlite";

/// Names the `nsys` to use instead of the one on `PATH`.
const NSYS_VARIABLE: &str = "NVTX_KIT_NSYS";

/// Copies an export that comes from a pipe or a decompressor, because its pages are not read in order.
/// The copy has no name, so nothing is left of it however this process ends.
pub(crate) fn temporary_copy(export: impl Read) -> Result<File, Error> {
    let mut file = tempfile::tempfile().map_err(unwritable)?;
    copy(export, &mut file)?;
    Ok(file)
}

/// Has `nsys` export a report, and opens the export. Its folder is removed before it is read.
pub(crate) fn export_report(report: impl Read, progress: Progress<'_>) -> Result<File, Error> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("nvtx-kit-").tempdir().map_err(unwritable)?;
    // nsys goes by the extension, and may open its input for writing. A copy answers both.
    copy(report, &mut File::create(folder.path().join(REPORT)).map_err(unwritable)?)?;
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
    Ok(File::open(exported)?)
}

/// Unlike [`io::copy`], it tells a bad input from a full disk.
fn copy(mut input: impl Read, file: &mut File) -> Result<(), Error> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => file.write_all(&buffer[..count]).map_err(unwritable)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(read_error(error)),
        }
    }
}

fn unwritable(error: io::Error) -> Error {
    let message = format!("cannot write a temporary copy ({error}); set TMPDIR to a folder with room");
    Error::new(ErrorKind::Io(error.kind()), message)
}

fn export(folder: &Path, options: &[&str]) -> Result<Output, Error> {
    let chosen = std::env::var_os(NSYS_VARIABLE).filter(|path| !path.is_empty());
    let program = chosen.unwrap_or_else(|| OsString::from("nsys"));
    let mut command = Command::new(&program);
    command.args(["export", "--type=sqlite", "--quiet=true", "--force-overwrite=true"]).args(options);
    command.arg("--output").arg(folder.join(EXPORT)).arg(folder.join(REPORT));
    command.stdin(Stdio::null()).output().map_err(|error| {
        let message = format!(
            "reading a .nsys-rep needs `nsys`, and `{}` could not be run ({error}); put Nsight Systems on PATH, \
             name it in {NSYS_VARIABLE}, or run `nsys export --type sqlite` where it is installed",
            program.display()
        );
        Error::new(ErrorKind::Tool, message)
    })
}
