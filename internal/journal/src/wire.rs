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
    #[inline]
    fn uint(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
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

/// Takes what [`Put`] wrote. `None` means that the bytes ran out or make no sense.
#[derive(Debug)]
pub struct Take<'a>(pub &'a [u8]);

impl<'a> Take<'a> {
    /// Whether every byte has been taken.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// See [`Put::uint`].
    #[inline]
    pub fn uint(&mut self) -> Option<u64> {
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
            shift += 7;
        }
        None
    }

    /// A number that must fit in 32 bits.
    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.uint()?.try_into().ok()
    }

    /// A number that must be below `len`.
    #[inline]
    pub fn index(&mut self, len: usize) -> Option<u32> {
        self.u32().filter(|&index| (index as usize) < len)
    }

    /// See [`Put::delta`].
    #[inline]
    pub fn delta(&mut self, last: &mut u64) -> Option<u64> {
        let coded = self.uint()?;
        *last = last.wrapping_add((coded >> 1) ^ (coded & 1).wrapping_neg());
        Some(*last)
    }

    /// See [`Put::bytes`].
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
