//! A row as it is stored: a header that gives each column's type and size, and then the values.

use std::borrow::Cow;

/// One cell. SQLite lets any column hold any type.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// Text or a blob.
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    #[inline]
    pub(crate) fn int(self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(number),
            Self::Null => None,
            Self::Real(number) => Some(number as i64),
            Self::Bytes(_) => self.text()?.parse().ok(),
        }
    }

    /// An id or a size, which is stored as a signed number; 0 if there is none.
    #[inline]
    pub(crate) fn id(self) -> u64 {
        self.int().unwrap_or(0) as u64
    }

    #[inline]
    pub(crate) fn real(self) -> Option<f64> {
        match self {
            Self::Real(number) => Some(number),
            _ => self.int().map(|number| number as f64),
        }
    }

    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        let Self::Bytes(bytes) = self else { return None };
        Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
    }
}

/// Takes a number from the front of `bytes`: seven bits a byte, high ones first, and all eight of a ninth.
#[inline(always)]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some(number << 8 | u64::from(*bytes.split_off_first()?))
}

/// Puts each stored column in the place that `slots` gives it, if that is below `N`.
/// A record may stop early, when columns were added to its table later.
#[inline]
pub(super) fn decode<'a, const N: usize>(record: &'a [u8], slots: &[usize]) -> Option<[Value<'a>; N]> {
    /// The size of a value of each type that is not text or a blob.
    const SIZES: [u8; 12] = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];
    let mut rest = record;
    let (header, mut body) = record.split_at_checked(usize::try_from(varint(&mut rest)?).ok()?)?;
    let mut types = header.get(record.len() - rest.len()..)?;
    let mut row = [Value::Null; N];
    for &slot in slots {
        let Some(kind) = varint(&mut types) else { break };
        if kind == 0 {
            continue;
        }
        let size =
            if kind < 12 { SIZES[kind as usize].into() } else { usize::try_from(kind / 2 - 6).ok()? };
        if let Some(cell) = row.get_mut(slot) {
            *cell = match kind {
                1..=6 => Value::Integer(leading_word(body) >> (64 - 8 * size)),
                7 => Value::Real(f64::from_bits(leading_word(body) as u64)),
                8 | 9 => Value::Integer(kind as i64 - 8),
                _ => Value::Bytes(body.get(..size)?),
            };
        }
        body = body.get(size..)?;
    }
    Some(row)
}

/// The first eight bytes as a big-endian number, padded with zeros if there are fewer.
#[inline(always)]
fn leading_word(bytes: &[u8]) -> i64 {
    match bytes.first_chunk() {
        Some(word) => i64::from_be_bytes(*word),
        None => bytes
            .iter()
            .zip((0..8).rev())
            .fold(0, |word, (&byte, place)| word | i64::from(byte) << (8 * place)),
    }
}
