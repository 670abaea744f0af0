//! Feeds JSON to the scanner a buffer at a time, so that a trace is never in memory whole.

use std::io::{self, Read};

use nvtx_trace::{Error, ErrorKind};

use super::json::{Cursor, Scan, ScanError};
use crate::limits::{self, MAX_VALUE_BYTES};
use crate::stream::read_error;

/// Small enough to stay in cache between being filled and being scanned.
const INITIAL_BUFFER_BYTES: usize = 128 << 10;

/// Why a trace could not be read to its end.
pub(super) enum StreamError {
    /// The input ended first.
    Truncated,
    /// Scanning failed `after` this many of the unread bytes.
    Malformed {
        after: usize,
        error: Error,
    },
    Failed(Error),
}

pub(super) struct JsonStream<R> {
    input: R,
    buffer: Vec<u8>,
    /// The part of the buffer that is filled and not yet scanned.
    start: usize,
    end: usize,
    /// How many bytes of the input lie before the buffer.
    offset: u64,
    /// The input is a compressed stream that stopped before its checksum.
    pub(super) gzip_is_truncated: bool,
}

impl<R: Read> JsonStream<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            buffer: vec![0; INITIAL_BUFFER_BYTES],
            start: 0,
            end: 0,
            offset: 0,
            gzip_is_truncated: false,
        }
    }

    /// Runs `step` on the unread input. If the buffer ends first, it is run again on a longer one.
    #[inline]
    pub(super) fn scan<T>(
        &mut self,
        mut step: impl FnMut(&mut Cursor<'_>) -> Scan<T>,
    ) -> Result<T, StreamError> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.start..self.end]);
            match step(&mut cursor) {
                Ok(value) => {
                    self.start += cursor.at;
                    return Ok(value);
                }
                Err(ScanError::Incomplete) => self.refill()?,
                Err(ScanError::Invalid) => return Err(self.invalid(cursor.at)),
            }
        }
    }

    /// Moves the unread bytes to the front and fills the rest, growing if they are all that fits.
    #[cold]
    fn refill(&mut self) -> Result<(), StreamError> {
        let unread = &self.buffer[self.start..self.end];
        self.start += unread.len() - unread.trim_ascii_start().len();
        self.buffer.copy_within(self.start..self.end, 0);
        self.offset += self.start as u64;
        (self.start, self.end) = (0, self.end - self.start);
        if self.end >= MAX_VALUE_BYTES {
            let value = format!("the JSON value at byte {}", self.offset);
            return Err(StreamError::Failed(limits::value_too_large(&value, "trace")));
        }
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end * 2, 0);
        }
        let before = self.end;
        while self.end < self.buffer.len() && !self.gzip_is_truncated {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.gzip_is_truncated = true,
                Err(error) => return Err(StreamError::Failed(read_error(error))),
            }
        }
        if self.end == before { Err(StreamError::Truncated) } else { Ok(()) }
    }

    #[cold]
    fn invalid(&self, after: usize) -> StreamError {
        let at = self.start + after;
        let near = String::from_utf8_lossy(&self.buffer[at..self.end.min(at + 24)]);
        let byte = self.offset + at as u64;
        let message = format!("the JSON is malformed at byte {byte}, at `{near}`; export the trace again");
        StreamError::Malformed { after, error: Error::new(ErrorKind::Damaged, message) }
    }
}
