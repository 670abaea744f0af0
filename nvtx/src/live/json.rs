//! Fields as JSON, which is how our recorder takes them.

use core::fmt::Write;

use super::fields::{Fields, LONGEST};
use super::text::{Utf8, cut};
use crate::Payload;
use crate::field::{List, Value};

/// Room for the end of a list that is cut: `,"… 18446744073709551615 more"]`.
const LIST_END: usize = 34;

pub(super) fn write_object(fields: &Fields<'_>, json: &mut Utf8) {
    for (index, &(name, value)) in fields.iter().enumerate() {
        json.push(if index == 0 { "{" } else { "," });
        quote(name, json);
        json.push(":");
        write_value(value, LONGEST, json);
    }
    json.push("}");
}

/// A list is cut to fit in `room` bytes.
#[inline]
fn write_value(value: Value<'_>, room: usize, json: &mut Utf8) {
    // Writing to a `Utf8` cannot fail.
    match value {
        Value::Flag(flag) => _ = write!(json, "{flag}"),
        Value::Number(Payload::U64(number)) => _ = write!(json, "{number}"),
        Value::Number(Payload::I64(number)) => _ = write!(json, "{number}"),
        Value::Number(Payload::U32(number)) => _ = write!(json, "{number}"),
        Value::Number(Payload::I32(number)) => _ = write!(json, "{number}"),
        Value::Number(Payload::F64(number)) if number.is_finite() => _ = write!(json, "{number:?}"),
        Value::Number(Payload::F32(number)) if number.is_finite() => _ = write!(json, "{number:?}"),
        Value::Number(_) => json.push("null"),
        Value::Text(text) => quote(cut(text, LONGEST), json),
        Value::Json(text) => json.push(text),
        Value::List(list) => write_list(list, room, json),
        Value::Debug(value) => quote(Utf8::abridged(format_args!("{value:?}"), LONGEST).as_str(), json),
        Value::Display(value) => quote(Utf8::abridged(format_args!("{value}"), LONGEST).as_str(), json),
    }
}

/// Writes the items that fit in `room` bytes, and then a string that counts the rest.
pub(super) fn write_list(list: List<'_>, room: usize, json: &mut Utf8) {
    let (count, mut room) = (list.items().len(), room.saturating_sub(LIST_END + "[".len()));
    json.push("[");
    for (index, value) in list.items().enumerate() {
        let mut item = Utf8::new();
        json.push(if index == 0 { "" } else { "," });
        write_value(value, room.saturating_sub(",".len()), &mut item);
        let Some(left) = room.checked_sub(item.as_str().len() + ",".len()) else {
            let _ = write!(json, "\"… {} more\"", count - index);
            break;
        };
        json.push(item.as_str());
        room = left;
    }
    json.push("]");
}

fn quote(mut text: &str, json: &mut Utf8) {
    json.push("\"");
    while let Some(at) = first_to_escape(text.as_bytes()) {
        json.push(&text[..at]);
        let _ = match text.as_bytes()[at] {
            control @ ..b' ' => write!(json, "\\u{control:04x}"),
            other => write!(json, "\\{}", char::from(other)),
        };
        text = &text[at + 1..];
    }
    json.push(text);
    json.push("\"");
}

/// The place of the first quotation mark, backslash or control character. It passes over eight bytes at a
/// time, since a field may be a type's name of several hundred.
fn first_to_escape(bytes: &[u8]) -> Option<usize> {
    const EACH: u64 = u64::MAX / 255;
    let any_below = |word: u64, limit: u64| word.wrapping_sub(EACH * limit) & !word & (EACH * 128) != 0;
    let any_equal = |word: u64, byte: u8| any_below(word ^ (EACH * u64::from(byte)), 1);
    let mut rest = bytes;
    while let Some((word, after)) = rest.split_first_chunk() {
        let word = u64::from_ne_bytes(*word);
        if any_below(word, b' '.into()) || any_equal(word, b'"') || any_equal(word, b'\\') {
            break;
        }
        rest = after;
    }
    let found = rest.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))?;
    Some(bytes.len() - rest.len() + found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_escaped_or_kept_wherever_it_stands() {
        for char in ('\0'..='\u{17f}').chain(['🦀']) {
            let expected = match char {
                '"' | '\\' => std::format!("\\{char}"),
                ..' ' => std::format!("\\u{:04x}", u32::from(char)),
                _ => char.into(),
            };
            for before in 0..18 {
                let (mut json, head) = (Utf8::new(), "a".repeat(before));
                quote(&std::format!("{head}{char}0123456789{char}"), &mut json);
                assert_eq!(json.as_str(), std::format!("\"{head}{expected}0123456789{expected}\""));
            }
        }
    }
}
