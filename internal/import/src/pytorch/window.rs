//! Slides a window over a stream of JSON, so that a trace is never in memory whole.

use std::io::{self, Read};

use super::json::{Cursor, Scan, Stop};
use crate::import::limits::{self, MAX_BYTES, MAX_JSON_VALUE};
use crate::{Error, ErrorKind};

/// Small enough to stay in cache between being filled and being scanned.
const USUAL_SIZE: usize = 128 << 10;

/// Why a trace could not be read to its end.
pub(super) enum Halt {
    /// The input ended first.
    Truncated,
    Failed(Error),
}

pub(super) struct Window<R> {
    input: R,
    buffer: Vec<u8>,
    /// The part of the buffer that is filled and not yet scanned.
    start: usize,
    end: usize,
    /// How many bytes of the input lie before the buffer.
    passed: u64,
    /// The input is a compressed stream that stopped before its checksum.
    pub(super) broke_off: bool,
}

impl<R: Read> Window<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, buffer: vec![0; USUAL_SIZE], start: 0, end: 0, passed: 0, broke_off: false }
    }

    /// Runs `step` on the unread input. If the window ends first, it is run again on a longer one.
    #[inline]
    pub(super) fn scan<T>(&mut self, mut step: impl FnMut(&mut Cursor<'_>) -> Scan<T>) -> Result<T, Halt> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.start..self.end]);
            match step(&mut cursor) {
                Ok(value) => {
                    self.start += cursor.at;
                    return Ok(value);
                }
                Err(Stop::More) => self.refill()?,
                Err(Stop::Invalid) => return Err(self.invalid(self.start + cursor.at)),
            }
        }
    }

    /// Moves the unread bytes to the front and fills the rest, growing if they are all that fits.
    #[cold]
    fn refill(&mut self) -> Result<(), Halt> {
        let unread = &self.buffer[self.start..self.end];
        self.start += unread.len() - unread.trim_ascii_start().len();
        self.buffer.copy_within(self.start..self.end, 0);
        self.passed += self.start as u64;
        (self.start, self.end) = (0, self.end - self.start);
        if self.end >= MAX_JSON_VALUE {
            let what = format!("the JSON value at byte {} is over {} MiB", self.passed, MAX_JSON_VALUE >> 20);
            return Err(Halt::Failed(Error::new(ErrorKind::TooLarge, what + "; remove it from the trace")));
        }
        if self.passed > MAX_BYTES {
            return Err(Halt::Failed(limits::too_many_bytes()));
        }
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end * 2, 0);
        }
        let before = self.end;
        while self.end < self.buffer.len() && !self.broke_off {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.broke_off = true,
                Err(error) => return Err(Halt::Failed(crate::import::read_error(error))),
            }
        }
        if self.end == before { Err(Halt::Truncated) } else { Ok(()) }
    }

    #[cold]
    fn invalid(&self, at: usize) -> Halt {
        let near = String::from_utf8_lossy(&self.buffer[at..self.end.min(at + 24)]);
        let byte = self.passed + at as u64;
        let message = format!("the JSON is malformed at byte {byte}, at `{near}`; export the trace again");
        Halt::Failed(Error::new(ErrorKind::Damaged, message))
    }
}
