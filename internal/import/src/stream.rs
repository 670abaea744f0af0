//! The readers that an input passes through, and what their errors mean.

use std::io::{self, Read};

use nvtx_trace::{Error, ErrorKind};

/// Is told, now and then, how much of an input has been read and how much there is, in any one unit.
/// A total of 0 is unknown. An input that is read in stages counts each from the start.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Reports how far its input has been read.
pub(crate) struct WithProgress<'a, R> {
    input: R,
    done: u64,
    total: u64,
    progress: Progress<'a>,
}

impl<'a, R> WithProgress<'a, R> {
    pub(crate) fn new(input: R, total: u64, progress: Progress<'a>) -> Self {
        Self { input, done: 0, total, progress }
    }
}

impl<R: Read> Read for WithProgress<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.done += count as u64;
        (self.progress)(self.done, self.total);
        Ok(count)
    }
}

/// Fails once its input is over the limit on size. [`Read::take`] would make it look truncated instead.
#[cfg(any(feature = "nsys", feature = "pytorch"))]
pub(crate) struct Limited<R> {
    input: R,
    bytes_left: u64,
}

#[cfg(any(feature = "nsys", feature = "pytorch"))]
impl<R> Limited<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, bytes_left: crate::limits::MAX_BYTES }
    }
}

#[cfg(any(feature = "nsys", feature = "pytorch"))]
impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let bytes_left = self.bytes_left.checked_sub(count as u64);
        self.bytes_left = bytes_left.ok_or_else(|| io::Error::other(crate::limits::too_many_bytes()))?;
        Ok(count)
    }
}

/// Tells the errors of the size limit and of the decompressor from those of the system.
pub(crate) fn read_error(error: io::Error) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(over_limit) => return over_limit,
        Err(error) => error,
    };
    let state = match (error.raw_os_error(), error.kind()) {
        (None, io::ErrorKind::UnexpectedEof) => "truncated",
        (None, io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData) => "corrupt",
        (_, io::ErrorKind::OutOfMemory) => {
            let message = "one value in the input does not fit in memory; the file is probably corrupt";
            return Error::new(ErrorKind::TooLarge, message);
        }
        _ => return error.into(),
    };
    Error::new(ErrorKind::Damaged, format!("the gzip file is {state} ({error}); copy it again"))
}

#[cfg(all(test, any(feature = "nsys", feature = "pytorch")))]
mod tests {
    use super::*;

    #[test]
    fn an_input_may_reach_the_limit_but_not_pass_it() {
        let copy = |length| {
            let mut input = Limited { input: io::repeat(0).take(length), bytes_left: 100_000 };
            io::copy(&mut input, &mut io::sink()).map_err(|error| read_error(error).kind())
        };
        assert_eq!(copy(100_000), Ok(100_000));
        assert_eq!(copy(100_001), Err(ErrorKind::TooLarge));
    }
}
