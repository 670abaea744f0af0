//! Tells what a file is from its first bytes, and says what to do about one that we cannot read.

use nvtx_trace::{Error, ErrorKind};

/// How many bytes are looked at to tell the format.
pub(super) const HEAD_BYTES: usize = 4096;

/// What can be read, given its feature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Capture,
    Sqlite,
    NsysReport,
    Json,
    Gzip,
}

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

const QDSTRM: &str = "this is a .qdstrm, the raw stream of Nsight Systems; \
    make a .nsys-rep of it with the same release's `QdstrmImporter -i FILE` or `nsys import FILE`";
const WIDE_TEXT: &str =
    "this is UTF-16 text, and JSON must be UTF-8; convert it with `iconv -f UTF-16 -t UTF-8`";

/// What users bring by mistake: how each starts, and what to say.
const REFUSED: &[(&[u8], &str)] = &[
    (b"U3w[END]", QDSTRM),
    (
        b"NVR\0",
        "this is a Nsight Compute report, which has no timeline; record one with `cargo nvtx` or `nsys profile`",
    ),
    (
        b"PAR1",
        "this is a Parquet file, which is not read back; use the capture or trace that it was made from",
    ),
    (b"\xff\xfe", WIDE_TEXT),
    (b"\xfe\xff", WIDE_TEXT),
    (b"\x28\xb5\x2f\xfd", "this is compressed with zstd; unpack it with `unzstd`"),
    (b"\xfd7zXZ\0", "this is compressed with xz; unpack it with `unxz`"),
    (b"BZh", "this is compressed with bzip2; unpack it with `bunzip2`"),
    (b"PK\x03\x04", "this is a zip archive; unpack it with `unzip`"),
    (b"\x7fELF", "this is a program, not a recording of one; record it with `cargo nvtx exec`"),
    (
        b"version https://git-lfs",
        "this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`",
    ),
];

pub(super) fn recognize(head: &[u8]) -> Result<Format, Error> {
    // A file that ends inside a signature is better called truncated than unknown.
    let starts =
        |signature: &[u8]| head.starts_with(signature) || (head.len() > 5 && signature.starts_with(head));
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    Ok(if text.is_empty() && head.len() < HEAD_BYTES {
        let message = "the file is empty; check that the profiler finished writing it";
        return Err(Error::new(ErrorKind::Unrecognized, message));
    } else if nvtx_trace::is_capture(head) {
        Format::Capture
    } else if starts(b"SQLite format 3\0") {
        Format::Sqlite
    } else if starts(b"NVIDIA Tegra Profiler Report") {
        Format::NsysReport
    } else if starts(b"\x1f\x8b") {
        Format::Gzip
    } else if matches!(text.first(), Some(b'{' | b'[') | None) {
        Format::Json
    } else {
        let known = REFUSED.iter().find(|(signature, _)| starts(signature));
        return Err(
            known.map_or_else(unrecognized, |(_, message)| Error::new(ErrorKind::Unsupported, *message))
        );
    })
}

pub(super) fn unrecognized() -> Error {
    let message = "this is not an nvtx-kit capture, a Nsight Systems export (SQLite) or report (.nsys-rep), \
        or a PyTorch trace (JSON); make a capture with `cargo nvtx run --save FILE`";
    Error::new(ErrorKind::Unrecognized, message)
}

impl Format {
    /// The error for a format whose feature is off.
    #[cfg(not(all(feature = "nsys", feature = "pytorch")))]
    pub(super) fn turned_off(self) -> Error {
        let (what, feature) = match self {
            Self::Sqlite | Self::NsysReport => ("a Nsight Systems file", "nsys"),
            Self::Gzip => ("a gzipped file", "pytorch"),
            _ => ("a PyTorch trace", "pytorch"),
        };
        let message =
            format!("this build cannot read {what}; turn on the `{feature}` feature of nvtx-kit-report");
        Error::new(ErrorKind::Unsupported, message)
    }
}
