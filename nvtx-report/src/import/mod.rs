//! Turns a file from any supported profiler into a [`Capture`]. The content decides how, never the name.

#[cfg(feature = "nsys")]
mod builder;
#[cfg(feature = "nsys")]
mod nsys;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use nvtx_capture::Capture;

use crate::{Error, ErrorKind};

/// Is told, now and then, how much of an input has been read and how much there is, in any one unit.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Reads one input, without writing to it or beside it. The capture is finished.
pub fn open(path: impl AsRef<Path>) -> Result<Capture, Error> {
    open_with_progress(path, &|_, _| {})
}

/// As [`open`], reporting progress.
pub fn open_with_progress(path: impl AsRef<Path>, progress: Progress<'_>) -> Result<Capture, Error> {
    let path = path.as_ref();
    read_file(path, progress).map_err(|error| error.at(path))
}

fn read_file(path: &Path, progress: Progress<'_>) -> Result<Capture, Error> {
    let mut head = Vec::new();
    File::open(path)?.take(4096).read_to_end(&mut head)?;
    if !head.starts_with(b"SQLite format 3\0") {
        return Err(Error::new(ErrorKind::Unrecognized, "this is not a Nsight Systems export"));
    }
    #[cfg(feature = "nsys")]
    return nsys::read(path, &head, progress);
    #[cfg(not(feature = "nsys"))]
    {
        let _ = progress;
        Err(Error::new(ErrorKind::Unsupported, "reading SQLite needs the `nsys` feature of nvtx-kit-report"))
    }
}
