//! Turns a file from any supported profiler into a [`Capture`]. The content decides how, never the name.

#[cfg(any(feature = "nsys", feature = "pytorch"))]
mod builder;
mod format;
#[cfg(any(feature = "nsys", feature = "pytorch"))]
mod limits;
#[cfg(feature = "nsys")]
mod nsys;
#[cfg(feature = "pytorch")]
mod pytorch;
#[cfg(feature = "nsys")]
mod sqlite;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use nvtx_trace::{Capture, ReadError};

use self::format::Format;
use crate::{Error, ErrorKind};

/// Is told, now and then, how much of an input has been read and how much there is, in any one unit.
/// A total of 0 is unknown. An input that is read in stages counts each from the start.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// How many bytes are looked at to tell the format.
const HEAD: usize = 4096;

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
    read_stream(&mut input, Origin::Stream, &|_, _| {})
}

fn read_file(path: &Path, progress: Progress<'_>) -> Result<Capture, Error> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Error::new(ErrorKind::Unrecognized, "this is a folder; name the files in it"));
    }
    let origin = if metadata.is_file() { Origin::File(path, metadata.len()) } else { Origin::Stream };
    read_stream(&mut Counted { file, done: 0, total: metadata.len(), progress }, origin, progress)
}

/// Where a stream of bytes comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin<'a> {
    /// A regular file of this length, which can be opened again.
    File(&'a Path, u64),
    Stream,
    #[cfg_attr(not(feature = "pytorch"), expect(dead_code))]
    Decompressed,
}

#[cfg_attr(not(feature = "nsys"), allow(unused_variables, clippy::only_used_in_recursion))]
fn read_stream(rest: &mut dyn Read, origin: Origin<'_>, progress: Progress<'_>) -> Result<Capture, Error> {
    let mut head = Vec::new();
    match rest.take(HEAD as u64).read_to_end(&mut head) {
        // What is whole in a truncated archive is still of use, and the next read fails again.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && !head.trim_ascii().is_empty() => {}
        outcome => drop(outcome.map_err(read_error)?),
    }
    let format = format::recognize(&head)?;
    let input = head.strip_prefix(format::BYTE_ORDER_MARK).unwrap_or(&head).chain(rest);
    match (format, origin) {
        (Format::Capture, _) => Capture::read(input).map_err(capture_error),
        (Format::Gzip, Origin::Decompressed) => {
            Err(Error::new(ErrorKind::Unsupported, "this is gzipped twice; unpack it once with `gunzip`"))
        }
        #[cfg(feature = "pytorch")]
        (Format::Gzip, _) => {
            read_stream(&mut flate2::read::MultiGzDecoder::new(input), Origin::Decompressed, progress)
        }
        #[cfg(any(feature = "nsys", feature = "pytorch"))]
        (_, Origin::File(_, length)) if length > limits::MAX_BYTES => Err(limits::too_many_bytes()),
        #[cfg(feature = "pytorch")]
        (Format::Json, _) => pytorch::read(input),
        #[cfg(feature = "nsys")]
        (Format::Sqlite, Origin::File(path, _)) => nsys::read(path, progress),
        #[cfg(feature = "nsys")]
        (Format::Sqlite, _) => nsys::read_copy(input, progress),
        #[cfg(feature = "nsys")]
        (Format::NsysReport, _) => nsys::read_report(input, progress),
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

/// Errors of these kinds come from the decompressor, not from the system.
fn read_error(error: io::Error) -> Error {
    let state = match (error.raw_os_error(), error.kind()) {
        (None, io::ErrorKind::UnexpectedEof) => "truncated",
        (None, io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData) => "corrupt",
        _ => return error.into(),
    };
    Error::new(ErrorKind::Damaged, format!("the gzip file is {state} ({error}); copy it again"))
}

/// A file that reports how far it has been read.
struct Counted<'a> {
    file: File,
    done: u64,
    total: u64,
    progress: Progress<'a>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.done += count as u64;
        (self.progress)(self.done, self.total);
        Ok(count)
    }
}
