//! Turns a file from any supported profiler into a [`Capture`]. The content decides how, never the name.
//!
//! This crate is internal to nvtx-kit: programs use `nvtx-kit-report`.
#![forbid(unsafe_code)]

#[cfg(any(feature = "nsys", feature = "pytorch"))]
mod builder;
#[cfg(any(feature = "nsys", feature = "pytorch"))]
mod calls;
#[cfg(any(feature = "nsys", feature = "pytorch"))]
mod clocks;
mod format;
#[cfg(any(feature = "nsys", feature = "pytorch"))]
mod limits;
#[cfg(feature = "nsys")]
mod nsys;
#[cfg(feature = "pytorch")]
mod pytorch;
#[cfg(feature = "nsys")]
mod sqlite;
mod stream;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use nvtx_trace::{Capture, Error, ErrorKind, ReadError};

use self::format::Format;
#[cfg(any(feature = "nsys", feature = "pytorch"))]
use self::stream::Limited;
pub use self::stream::Progress;
use self::stream::{WithProgress, read_error};

/// Reads one input, which may be a pipe, without writing to it or beside it. The capture is finished.
pub fn open(path: impl AsRef<Path>) -> Result<Capture, Error> {
    open_with_progress(path, &|_, _| {})
}

/// As [`open`], reporting progress.
pub fn open_with_progress(path: impl AsRef<Path>, progress: Progress<'_>) -> Result<Capture, Error> {
    let path = path.as_ref();
    read_file(path, progress).map_err(|error| error.at(path))
}

/// As [`open`], for an input that is not in a file.
pub fn read(mut input: impl Read) -> Result<Capture, Error> {
    read_stream(&mut input, Source::Stream, &|_, _| {})
}

fn read_file(path: &Path, progress: Progress<'_>) -> Result<Capture, Error> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Error::new(ErrorKind::Unrecognized, "this is a folder; name the files in it"));
    }
    let source = if metadata.is_file() { Source::File(path, metadata.len()) } else { Source::Stream };
    read_stream(&mut WithProgress::new(file, metadata.len(), progress), source, progress)
}

/// Where a stream of bytes comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source<'a> {
    /// A regular file of this length, which can be opened again.
    File(&'a Path, u64),
    Stream,
    #[cfg_attr(not(feature = "pytorch"), expect(dead_code))]
    Decompressed,
}

#[cfg_attr(not(feature = "nsys"), allow(unused_variables, clippy::only_used_in_recursion))]
fn read_stream(rest: &mut dyn Read, source: Source<'_>, progress: Progress<'_>) -> Result<Capture, Error> {
    let mut head = Vec::new();
    if let Err(error) = rest.take(format::HEAD_BYTES as u64).read_to_end(&mut head) {
        // What is whole in a truncated archive is still of use, and the next read fails again.
        let is_usable = error.kind() == io::ErrorKind::UnexpectedEof && !head.trim_ascii().is_empty();
        if !is_usable {
            return Err(read_error(error));
        }
    }
    let format = format::recognize(&head)?;
    let input = head.strip_prefix(format::BYTE_ORDER_MARK).unwrap_or(&head).chain(rest);
    match (format, source) {
        (Format::Capture, _) => Capture::read(input).map_err(capture_error),
        (Format::Gzip, Source::Decompressed) => {
            Err(Error::new(ErrorKind::Unsupported, "this is gzipped twice; unpack it once with `gunzip`"))
        }
        #[cfg(feature = "pytorch")]
        (Format::Gzip, _) => {
            let mut unpacked = Limited::new(flate2::read::MultiGzDecoder::new(input));
            read_stream(&mut unpacked, Source::Decompressed, progress)
        }
        #[cfg(any(feature = "nsys", feature = "pytorch"))]
        (_, Source::File(_, length)) if length > limits::MAX_BYTES => Err(limits::too_many_bytes()),
        #[cfg(feature = "pytorch")]
        (Format::Json, _) => pytorch::read(Limited::new(input)),
        #[cfg(feature = "nsys")]
        (Format::Sqlite, Source::File(path, _)) => nsys::read(sqlite::open_file(path)?, progress),
        #[cfg(feature = "nsys")]
        (Format::Sqlite, _) => nsys::read(nsys::temporary_copy(Limited::new(input))?, progress),
        #[cfg(feature = "nsys")]
        (Format::NsysReport, _) => nsys::read(nsys::export_report(Limited::new(input), progress)?, progress),
        #[cfg(not(all(feature = "nsys", feature = "pytorch")))]
        _ => Err(format.turned_off()),
    }
}

fn capture_error(error: ReadError) -> Error {
    let kind = match error {
        ReadError::Io(error) => return read_error(error),
        ReadError::NotACapture => ErrorKind::Unrecognized,
        ReadError::Truncated | ReadError::Damaged => ErrorKind::Damaged,
        ReadError::Newer(_) => ErrorKind::Unsupported,
    };
    Error::new(kind, error.to_string())
}
