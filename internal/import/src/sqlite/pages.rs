//! The file's pages, and the trees that they form. Each table is one tree, with its rows in the leaves.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use nvtx_trace::{Error, ErrorKind};

use super::record::varint;
use crate::limits::{self, MAX_VALUE_BYTES};
use crate::stream::Progress;

/// The file's header, at the start of page 1.
const FILE_HEADER: usize = 100;
const INTERIOR_PAGE: u8 = 5;
const LEAF_PAGE: u8 = 13;

/// Pages that follow one another are read together, up to this many bytes.
const LONGEST_READ: usize = 128 << 10;

/// Is given a row's key and its record.
type Visitor<'v> = dyn FnMut(i64, &[u8]) -> Result<(), Error> + 'v;

pub(super) struct Pages<'a> {
    file: File,
    size: usize,
    /// A page's size, less what is reserved at its end.
    usable: usize,
    count: u64,
    /// How many pages have been read, for the progress report.
    read: Cell<u64>,
    progress: Progress<'a>,
}

/// A big-endian number.
#[inline]
fn number<const N: usize>(bytes: &[u8], at: usize) -> Result<u64, Error> {
    let bytes: &[u8; N] = bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(corrupt)?;
    Ok(bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

impl<'a> Pages<'a> {
    pub(super) fn new(mut file: File, progress: Progress<'a>) -> Result<Self, Error> {
        let (length, mut header) = (file.metadata()?.len(), Vec::new());
        file.rewind()?;
        (&file).take(FILE_HEADER as u64).read_to_end(&mut header)?;
        if header.len() < FILE_HEADER {
            return Err(truncated(length, "at least 512"));
        }
        let size = match number::<2>(&header, 16)? {
            1 => 1 << 16,
            size => size,
        };
        if size < 512 || !size.is_power_of_two() || size - u64::from(header[20]) < 480 {
            return Err(corrupt());
        }
        let count_is_current = number::<4>(&header, 24)? == number::<4>(&header, 92)?;
        let expected =
            if count_is_current { size * number::<4>(&header, 28)? } else { length.next_multiple_of(size) };
        if length < expected {
            return Err(truncated(length, expected));
        }
        if number::<4>(&header, 56)? > 1 {
            let message = "this SQLite file is in UTF-16, which no Nsight Systems export is";
            return Err(Error::new(ErrorKind::Unrecognized, message));
        }
        let (count, size) = (length / size, size as usize);
        Ok(Self { file, size, usable: size - usize::from(header[20]), count, read: Cell::new(0), progress })
    }

    /// Visits each row in the tree at `root`, in order.
    pub(super) fn walk(&self, root: u64, visit: &mut Visitor<'_>) -> Result<(), Error> {
        // A page belongs to a tree once at most, so one that reads more than the file has is in a loop.
        let mut pages_left = self.count;
        let (mut waiting, mut buffer, mut long_record) = (vec![root], Vec::new(), Vec::new());
        while let Some(first) = waiting.pop() {
            // The waiting pages that directly follow this one in the file are read with it, as one run.
            let follows = |&(index, page): &(usize, &u64)| *page == first + index as u64 + 1;
            let run = 1 + waiting
                .iter()
                .rev()
                .take(LONGEST_READ / self.size - 1)
                .enumerate()
                .take_while(follows)
                .count();
            waiting.truncate(waiting.len() + 1 - run);
            self.read(first, run, &mut buffer, &mut pages_left)?;

            for (page, index) in buffer[..run * self.size].chunks_exact(self.size).zip(0..) {
                let (page, header) = (&page[..self.usable], if first + index == 1 { FILE_HEADER } else { 0 });
                let cells = 0..number::<2>(page, header + 3)? as usize;
                let cell = |table: usize, index: usize| {
                    number::<2>(page, header + table + 2 * index).map(|at| at as usize)
                };
                match page[header] {
                    LEAF_PAGE => cells.into_iter().try_for_each(|index| {
                        let cell = page.get(cell(8, index)?..).ok_or_else(corrupt)?;
                        let (key, record) = self.row(cell, &mut long_record, &mut pages_left)?;
                        visit(key, record)
                    })?,
                    INTERIOR_PAGE => {
                        // The rest of the run has to wait for this page's children.
                        waiting.extend((first + index + 1..first + run as u64).rev());
                        pages_left += run as u64 - index - 1;
                        waiting.push(number::<4>(page, header + 8)?);
                        for index in cells.rev() {
                            waiting.push(number::<4>(page, cell(12, index)?)?);
                        }
                        if waiting.len() as u64 > pages_left {
                            return Err(corrupt());
                        }
                        break;
                    }
                    _ => return Err(corrupt()),
                }
            }
        }
        Ok(())
    }

    /// A leaf's cell. A record too long for its page goes on in a chain of others, and is gathered in `long`.
    #[inline]
    fn row<'r>(
        &self,
        mut cell: &'r [u8],
        long: &'r mut Vec<u8>,
        pages_left: &mut u64,
    ) -> Result<(i64, &'r [u8]), Error> {
        let (length, key) = varint(&mut cell).zip(varint(&mut cell)).ok_or_else(corrupt)?;
        let (length, most) = (usize::try_from(length).map_err(|_| corrupt())?, self.usable - 35);
        if length <= most {
            return Ok((key as i64, cell.get(..length).ok_or_else(corrupt)?));
        }
        // The format fixes how much of a long record stays in the leaf.
        let least = (self.usable - 12) * 32 / 255 - 23;
        let with_remainder = least + (length - least) % (self.usable - 4);
        let here = if with_remainder <= most { with_remainder } else { least };
        let (mut next, mut page) = (number::<4>(cell, here)?, Vec::new());
        cell[..here].clone_into(long);
        while long.len() < length {
            if long.len() > MAX_VALUE_BYTES {
                return Err(limits::value_too_large("a row of the SQLite file", "export"));
            }
            self.read(next, 1, &mut page, pages_left)?;
            next = number::<4>(&page, 0)?;
            long.extend_from_slice(&page[4..self.usable]);
        }
        Ok((key as i64, &long[..length]))
    }

    /// Fills the start of `buffer` with `count` pages. They are numbered from 1.
    fn read(
        &self,
        first: u64,
        count: usize,
        buffer: &mut Vec<u8>,
        pages_left: &mut u64,
    ) -> Result<(), Error> {
        *pages_left = pages_left.checked_sub(count as u64).ok_or_else(corrupt)?;
        if first == 0 || first.saturating_add(count as u64 - 1) > self.count {
            return Err(corrupt());
        }
        buffer.resize(buffer.len().max(count * self.size), 0);
        (&self.file).seek(SeekFrom::Start((first - 1) * self.size as u64))?;
        (&self.file).read_exact(&mut buffer[..count * self.size])?;
        let before = self.read.replace(self.read.get() + count as u64);
        if before / 256 != self.read.get() / 256 {
            (self.progress)(self.read.get().min(self.count), self.count);
        }
        Ok(())
    }
}

fn truncated(length: u64, expected: impl std::fmt::Display) -> Error {
    let message = format!(
        "the SQLite file is truncated, with {length} of {expected} bytes; \
         copy it again, or repeat `nsys export --type sqlite`"
    );
    Error::new(ErrorKind::Damaged, message)
}

#[cold]
pub(super) fn corrupt() -> Error {
    Error::new(
        ErrorKind::Damaged,
        "the SQLite file is corrupt; copy it again, or repeat `nsys export --type sqlite`",
    )
}
