//! The values that events carry.

use crate::ids::Str;
use crate::intern::Strings;
use crate::list::{RowReader, RowWriter};

/// A value attached to a range, or one argument of an [`Event`](super::Event).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload {
    /// A count or a size.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A real number.
    Float(f64),
    /// Named fields, as a JSON object.
    Fields(Str),
}

impl Payload {
    /// The value exactly: a number, or a JSON object.
    pub fn to_text(self, strings: &Strings) -> String {
        match self {
            Self::Unsigned(value) => value.to_string(),
            Self::Signed(value) => value.to_string(),
            Self::Float(value) => format!("{value:?}"),
            Self::Fields(json) => strings[json].to_owned(),
        }
    }

    /// The value, if it is a number.
    pub fn to_f64(self) -> Option<f64> {
        match self {
            Self::Unsigned(value) => Some(value as f64),
            Self::Signed(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            Self::Fields(_) => None,
        }
    }

    /// The value, if it is a count or a size.
    pub fn to_u64(self) -> Option<u64> {
        if let Self::Unsigned(value) = self { Some(value) } else { None }
    }

    /// Writes its type, or 0 for none, and then its bits.
    pub(crate) fn write(payload: Option<Self>, out: &mut RowWriter) {
        let (code, bits): (u8, u64) = match payload {
            None => return out.uint(0u8),
            Some(Self::Unsigned(value)) => (1, value),
            Some(Self::Signed(value)) => (2, value as u64),
            Some(Self::Fields(json)) => (4, json.0.into()),
            // Reversed, the zero bits at the end of a whole number take no room.
            Some(Self::Float(value)) => (5, value.to_bits().reverse_bits()),
        };
        out.uint(code);
        out.uint(bits);
    }

    /// The outer `None` is an error. Only format 1 wrote type 3.
    pub(crate) fn read(input: &mut RowReader<'_>) -> Option<Option<Self>> {
        Some(match input.uint()? {
            0 => None,
            1 => Some(Self::Unsigned(input.uint()?)),
            2 => Some(Self::Signed(input.uint()? as i64)),
            3 => Some(Self::Float(f64::from_bits(input.uint()?))),
            4 => Some(Self::Fields(Str(input.u32()?))),
            5 => Some(Self::Float(f64::from_bits(input.uint()?.reverse_bits()))),
            _ => return None,
        })
    }
}
