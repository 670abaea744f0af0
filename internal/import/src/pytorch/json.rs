//! A JSON scanner over a slice of the input.
//!
//! It is not serde_json, or another library, because those read only JSON, and PyTorch's traces are
//! often not that: they have bare `nan` and `inf`, raw control characters, stray backslashes in
//! Windows paths, and a comma before the closing bracket, any one of which would cost the whole trace.
//! Also, a trace that is cut short must yield its whole events, and a timestamp such as
//! `1712867402348256.123` has more digits than an `f64` holds.
//!
//! So values stay raw text until they are needed, and what is not needed is only skipped.

use std::borrow::Cow;

/// Why scanning stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ScanError {
    /// The slice ended first.
    Incomplete,
    /// The byte at the cursor cannot be there.
    Invalid,
}

pub(super) type Scan<T> = Result<T, ScanError>;

pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub(super) at: usize,
}

const ONES: u64 = u64::from_ne_bytes([1; 8]);

/// Sets the top bit of the first byte of `word` that equals `byte`, and of no byte before it.
fn find(word: u64, byte: u8) -> u64 {
    let differs = word ^ (ONES * u64::from(byte));
    differs.wrapping_sub(ONES) & !differs & (ONES << 7)
}

/// The bytes that end a number or a bare word.
const ENDS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = !matches!(byte as u8, b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'+' | b'-' | b'.');
        byte += 1;
    }
    table
};

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// What has not been read.
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Scan<u8> {
        loop {
            let byte = *self.bytes.get(self.at).ok_or(ScanError::Incomplete)?;
            if byte > b' ' || !byte.is_ascii_whitespace() {
                return Ok(byte);
            }
            self.at += 1;
        }
    }

    /// Consumes `byte`, if it is next.
    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> Scan<bool> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    /// Moves to the next member of an array or object; or past `close`, if there is none.
    #[inline(always)]
    pub(super) fn has_member(&mut self, close: u8) -> Scan<bool> {
        self.eat(b',')?;
        Ok(!self.eat(close)?)
    }

    /// Reads a key and its colon.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Scan<&'a [u8]> {
        if !self.eat(b'"')? {
            return Err(ScanError::Invalid);
        }
        let start = self.at;
        self.finish_string()?;
        let key = &self.bytes[start..self.at - 1];
        if self.eat(b':')? { Ok(key) } else { Err(ScanError::Invalid) }
    }

    /// Reads any value.
    #[inline(always)]
    pub(super) fn value(&mut self) -> Scan<RawValue<'a>> {
        let first = self.peek()?;
        let start = self.at;
        if first == b'"' {
            self.at += 1;
            self.finish_string()?;
        } else if first == b'{' || first == b'[' {
            self.skip_nested()?;
        } else {
            match self.bytes[start..].iter().position(|&byte| ENDS_WORD[usize::from(byte)]) {
                None => return Err(ScanError::Incomplete),
                Some(0) => return Err(ScanError::Invalid),
                Some(length) => self.at += length,
            }
        }
        Ok(self.since(start))
    }

    /// The value that began at `start` and has just been read.
    pub(super) fn since(&self, start: usize) -> RawValue<'a> {
        RawValue(&self.bytes[start..self.at])
    }

    /// Moves past the closing quote, eight bytes at a time.
    #[inline(always)]
    fn finish_string(&mut self) -> Scan<()> {
        loop {
            let rest = self.bytes.get(self.at..).ok_or(ScanError::Incomplete)?;
            let offset = match rest.first_chunk().copied().map(u64::from_le_bytes) {
                Some(word) => match find(word, b'"') | find(word, b'\\') {
                    0 => {
                        self.at += 8;
                        continue;
                    }
                    found => found.trailing_zeros() as usize / 8,
                },
                None => {
                    rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).ok_or(ScanError::Incomplete)?
                }
            };
            self.at += offset + 1;
            if rest[offset] == b'"' {
                return Ok(());
            }
            self.at += 1;
        }
    }

    /// Counts brackets, so that no depth of nesting needs a stack.
    fn skip_nested(&mut self) -> Scan<()> {
        let mut depth = 0_usize;
        loop {
            let byte = *self.bytes.get(self.at).ok_or(ScanError::Incomplete)?;
            self.at += 1;
            match byte {
                b'"' => {
                    self.finish_string()?;
                    // A stray quote has turned the strings inside out, as far as the next event's phase.
                    if self.rest().starts_with(b"ph\"") {
                        return Err(ScanError::Invalid);
                    }
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' if depth == 1 => return Ok(()),
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
    }
}

/// A whole value, as it is written. The default stands for one that is absent.
#[derive(Clone, Copy, Default)]
pub(super) struct RawValue<'a>(&'a [u8]);

impl<'a> RawValue<'a> {
    pub(super) fn is_present(self) -> bool {
        !matches!(self.0, b"" | b"null")
    }

    /// The value without its quotes, if it has any. Escapes are left in.
    #[inline]
    pub(super) fn bytes(self) -> &'a [u8] {
        match self.0 {
            [b'"', inner @ .., b'"'] => inner,
            b"null" => b"",
            other => other,
        }
    }

    /// The text of a string, or the spelling of anything else.
    pub(super) fn text(self) -> Cow<'a, str> {
        // Checking first is much quicker than `from_utf8_lossy` alone.
        let text = str::from_utf8(self.bytes())
            .map_or_else(|_| String::from_utf8_lossy(self.bytes()), Cow::Borrowed);
        if text.contains('\\') { unescape(&text).into() } else { text }
    }

    /// A whole number, quoted or not.
    #[inline]
    pub(super) fn int(self) -> Option<i64> {
        decimal(self.bytes(), 0)
    }

    /// A number of microseconds, quoted or not, in exact nanoseconds.
    #[inline]
    pub(super) fn nanoseconds(self) -> Option<i64> {
        decimal(self.bytes(), 3)
    }

    pub(super) fn real(self) -> Option<f64> {
        str::from_utf8(self.bytes()).ok()?.parse().ok()
    }

    /// The members of an object.
    pub(super) fn members(self) -> impl Iterator<Item = (Self, Self)> {
        self.inside(b'{', b'}', |cursor| Ok((RawValue(cursor.key()?), cursor.value()?)))
    }

    /// The elements of an array.
    pub(super) fn elements(self) -> impl Iterator<Item = Self> {
        self.inside(b'[', b']', Cursor::value)
    }

    /// One member of an object.
    pub(super) fn get(self, key: &str) -> Self {
        self.members().find(|member| member.0.0 == key.as_bytes()).unwrap_or_default().1
    }

    /// Reads each item between the brackets `open` and `close`.
    fn inside<T>(self, open: u8, close: u8, read: fn(&mut Cursor<'a>) -> Scan<T>) -> impl Iterator<Item = T> {
        let mut cursor = Cursor::new(self.0.strip_prefix(&[open]).unwrap_or_default());
        std::iter::from_fn(move || if cursor.has_member(close).ok()? { read(&mut cursor).ok() } else { None })
    }
}

/// The number times 10 to the power of `scale`, rounded to the nearest whole, if that fits.
#[inline]
fn decimal(text: &[u8], scale: i32) -> Option<i64> {
    // Nearly every number is plain digits, with no more decimals than the scale.
    let (mut value, mut point) = (0_u64, None);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b'.' if point.is_none() => point = Some(index),
            _ => return any_decimal(text, scale),
        }
    }
    let digits = text.len() - usize::from(point.is_some());
    let decimals = point.map_or(0, |point| digits - point);
    match (scale as usize).checked_sub(decimals) {
        Some(zeros) if (1..=19).contains(&digits) => {
            value.checked_mul([1, 10, 100, 1000][zeros])?.try_into().ok()
        }
        _ => any_decimal(text, scale),
    }
}

/// As [`decimal`], for a number with a sign, an exponent or more decimals.
#[cold]
fn any_decimal(text: &[u8], scale: i32) -> Option<i64> {
    let text = str::from_utf8(text).ok()?.trim();
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (sign, number) = number.strip_prefix('-').map_or((1, number), |number| (-1, number));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i8>().ok()?) + i64::from(scale);
    let mut next = || i64::from(digits.next().map_or(0, |digit| digit - b'0'));
    let value = (0..kept).try_fold(0_i64, |value, _| value.checked_mul(10)?.checked_add(next()))?;
    Some(sign * value.checked_add(i64::from(kept >= 0 && next() >= 5))?)
}

/// Resolves escapes. One that JSON does not have, as in a Windows path, stays as it is.
fn unescape(text: &str) -> String {
    let mut units = Vec::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let code = escape.get(1..5).and_then(|hex| u16::from_str_radix(hex, 16).ok());
        let (unit, length) = match (escape.bytes().next(), code) {
            (Some(b'u'), Some(unit)) => (unit, 5),
            (Some(same @ (b'"' | b'\\' | b'/')), _) => (same.into(), 1),
            (Some(b'b'), _) => (8, 1),
            (Some(b't'), _) => (9, 1),
            (Some(b'n'), _) => (10, 1),
            (Some(b'f'), _) => (12, 1),
            (Some(b'r'), _) => (13, 1),
            _ => (b'\\'.into(), 0),
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_are_exact_however_they_are_spelled() {
        for (text, expected) in [
            ("1712867402348256", Some(1_712_867_402_348_256_000)),
            ("1712867402348256.123", Some(1_712_867_402_348_256_123)),
            ("\"1712867402348256.1\"", Some(1_712_867_402_348_256_100)),
            ("1.712867402348256123E+15", Some(1_712_867_402_348_256_123)),
            ("22.509999999999998", Some(22_510)),
            ("5e-4", Some(1)),
            ("5e-5", Some(0)),
            ("-0.25", Some(-250)),
            ("9223372036854775.808", None),
            ("18446744073709551617", None),
            ("1e99", None),
            ("nan", None),
            (".", None),
            ("", None),
        ] {
            assert_eq!(RawValue(text.as_bytes()).nanoseconds(), expected, "{text}");
        }
    }

    #[test]
    fn escapes_are_resolved_and_stray_backslashes_kept() {
        let text = RawValue(br#""a\"b\\\u03bb\ud83d\ude00\n C:\Users\x \ud83d""#).text();
        assert_eq!(text, "a\"b\\λ😀\n C:\\Users\\x \u{fffd}");
    }

    #[test]
    fn every_part_of_a_value_asks_for_more() {
        let value = br#"{"a": [1, "]}\"", {"b": "0123456789\\"}], "c": null}"#;
        for length in 0..value.len() {
            assert_eq!(Cursor::new(&value[..length]).value().err(), Some(ScanError::Incomplete), "{length}");
        }
        let whole = Cursor::new(value).value().unwrap();
        assert_eq!(whole.get("a").elements().count(), 3);
        assert!(!whole.get("c").is_present());
    }
}
