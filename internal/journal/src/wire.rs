//! The primitives that both layouts are written in.

use std::io::{self, Read};

/// Appends values to a byte buffer.
pub trait Put {
    /// Seven bits a byte, lowest first; the top bit says that more follow.
    fn uint(&mut self, value: impl Into<u64>);
    /// `value` as its zigzag-coded difference from `*last`, which it then replaces.
    fn delta(&mut self, last: &mut u64, value: u64);
    /// A length, then that many bytes.
    fn bytes(&mut self, bytes: &[u8]);
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn uint(&mut self, value: impl Into<u64>) {
        let value = value.into();
        if value < 1 << 7 {
            self.push(value as u8);
        } else if value < 1 << 14 {
            self.extend_from_slice(&[value as u8 | 0x80, (value >> 7) as u8]);
        } else if value < 1 << 21 {
            self.extend_from_slice(&[value as u8 | 0x80, (value >> 7) as u8 | 0x80, (value >> 14) as u8]);
        } else {
            put_long(self, value);
        }
    }

    #[inline(always)]
    fn delta(&mut self, last: &mut u64, value: u64) {
        let difference = value.wrapping_sub(*last) as i64;
        *last = value;
        self.uint(((difference << 1) ^ (difference >> 63)) as u64);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.uint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

/// [`Put::uint`] for any number. Nearly all take three bytes at most, so only those cases are inlined.
fn put_long(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// [`Take::uint`] for any number, with how many bytes it takes.
fn take_long(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

/// Takes what [`Put`] wrote. `None` means that the bytes ran out or make no sense.
#[derive(Debug)]
pub struct Take<'a>(pub &'a [u8]);

impl<'a> Take<'a> {
    /// Whether every byte has been taken.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// See [`Put::uint`].
    #[inline(always)]
    pub fn uint(&mut self) -> Option<u64> {
        let (value, rest) = match self.0 {
            [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
            [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
            [low, middle, high @ ..0x80, rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(middle & 0x7f) << 7 | u64::from(*high) << 14, rest)
            }
            bytes => {
                let (value, len) = take_long(bytes)?;
                (value, &bytes[len..])
            }
        };
        self.0 = rest;
        Some(value)
    }

    /// A number at the end of a row or a record, which is 0 where the writer left it out.
    #[inline(always)]
    pub fn uint_or_zero(&mut self) -> Option<u64> {
        if self.is_empty() { Some(0) } else { self.uint() }
    }

    /// A number that must fit in 32 bits.
    #[inline(always)]
    pub fn u32(&mut self) -> Option<u32> {
        self.uint()?.try_into().ok()
    }

    /// A number that must be below `len`.
    #[inline(always)]
    pub fn index(&mut self, len: usize) -> Option<u32> {
        self.u32().filter(|&index| (index as usize) < len)
    }

    /// See [`Put::delta`].
    #[inline(always)]
    pub fn delta(&mut self, last: &mut u64) -> Option<u64> {
        let coded = self.uint()?;
        *last = last.wrapping_add((coded >> 1) ^ (coded & 1).wrapping_neg());
        Some(*last)
    }

    /// See [`Put::bytes`].
    #[inline(always)]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.uint()?.try_into().ok()?;
        self.0.split_off(..len)
    }

    /// Bytes as text, with what is not UTF-8 replaced.
    pub fn string(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes()?).into_owned())
    }
}

/// Replaces `buffer` with the next `len` bytes, or with as many as there are. Says if there were enough.
pub fn fill(input: &mut impl Read, buffer: &mut Vec<u8>, len: usize) -> io::Result<bool> {
    buffer.clear();
    Ok(input.take(len as u64).read_to_end(buffer)? == len)
}

/// The little-endian 64-bit word at `index`.
pub fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[index])
}
