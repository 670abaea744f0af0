//! Structured payloads: as JSON for our recorder, as a C struct and its schema for other tools, and
//! as a copy that outlasts the call.

use core::fmt::Write;

use nvtx_sys::bridge::{PAYLOAD_FLOAT, PAYLOAD_SIGNED};
use nvtx_sys::ffi::*;

use super::alloc::string::String;
use super::alloc::vec::Vec;
use super::label::spread;
use super::recorder::widen;
use super::text::{Buffer, OwnedText, Utf8, cut};
use super::trie::Trie;
use crate::Payload;
use crate::payload::Value;

type Fields<'a> = [(&'static str, Value<'a>)];

/// A longer string is cut.
const LONGEST: usize = 4095;

pub(super) fn write_json(fields: &Fields<'_>, json: &mut Utf8) {
    for (index, &(name, value)) in fields.iter().enumerate() {
        json.push(if index == 0 { "{" } else { "," });
        quote(name, json);
        json.push(":");
        // Writing to a `Utf8` cannot fail.
        let _ = match value {
            Value::Flag(flag) => write!(json, "{flag}"),
            Value::Number(Payload::U64(number)) => write!(json, "{number}"),
            Value::Number(Payload::I64(number)) => write!(json, "{number}"),
            Value::Number(Payload::U32(number)) => write!(json, "{number}"),
            Value::Number(Payload::I32(number)) => write!(json, "{number}"),
            Value::Number(Payload::F64(number)) if number.is_finite() => write!(json, "{number:?}"),
            Value::Number(Payload::F32(number)) if number.is_finite() => write!(json, "{number:?}"),
            Value::Number(_) => write!(json, "null"),
            Value::Text(text) => {
                quote(cut(text, LONGEST), json);
                Ok(())
            }
        };
    }
    json.push("}");
}

fn quote(text: &str, json: &mut Utf8) {
    json.push("\"");
    for char in text.chars() {
        let _ = match char {
            '"' | '\\' => write!(json, "\\{char}"),
            ..' ' => write!(json, "\\u{:04x}", u32::from(char)),
            _ => json.write_char(char),
        };
    }
    json.push("\"");
}

/// A field's entry type and its size in the struct.
///
/// Nsight Systems reads only strings of a length that the schema fixes. Rounding the length up keeps
/// the schemas few.
fn slot(value: Value<'_>) -> (u32, usize) {
    match value {
        Value::Text(text) => {
            let bytes = text.len() + text.matches('\0').count() * ("␀".len() - 1);
            (NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, (bytes.min(LONGEST) + 1).next_power_of_two().max(16))
        }
        Value::Flag(_) => (NVTX_PAYLOAD_ENTRY_TYPE_UINT64, 8),
        Value::Number(number) => match widen(number).0 {
            PAYLOAD_FLOAT => (NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, 8),
            PAYLOAD_SIGNED => (NVTX_PAYLOAD_ENTRY_TYPE_INT64, 8),
            _ => (NVTX_PAYLOAD_ENTRY_TYPE_UINT64, 8),
        },
    }
}

pub(super) fn write_blob(fields: &Fields<'_>, blob: &mut Buffer) {
    for &(_, value) in fields {
        match value {
            Value::Number(number) => blob.push(&widen(number).1.to_ne_bytes()),
            Value::Flag(flag) => blob.push(&u64::from(flag).to_ne_bytes()),
            Value::Text(text) => {
                let mut clean = Utf8::new();
                let text = cut(clean.tool_text(text).as_str(), LONGEST);
                blob.push(text.as_bytes());
                blob.push(&[0; LONGEST + 1][text.len()..slot(value).1]);
            }
        }
    }
}

/// A layout that has been registered with the tool.
pub(super) struct Schema {
    slots: Vec<(&'static str, (u32, usize))>,
    id: u64,
}

impl Schema {
    /// The id of the layout of `fields`, from `register` if it is not `known`.
    pub(super) fn id(
        known: &Trie<Self>,
        fields: &Fields<'_>,
        register: impl FnOnce(&nvtxPayloadSchemaAttr_t) -> u64,
    ) -> u64 {
        let slots = || fields.iter().map(|&(name, value)| (name, slot(value)));
        let mix =
            |hash: u32, (name, (_, size))| spread(hash as usize ^ crate::color::hash(name) as usize ^ size);
        let make = || {
            let slots: Vec<_> = slots().collect();
            let names: Vec<_> = slots.iter().map(|(name, _)| OwnedText::new(name)).collect();
            let mut size = 0;
            let entry = |(&(_, (kind, bytes)), name): (&(_, (u32, usize)), &OwnedText)| {
                size += bytes;
                nvtxPayloadSchemaEntry_t {
                    type_: kind.into(),
                    name: name.borrow().as_ptr(),
                    arrayOrUnionDetail: if kind == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING {
                        bytes as u64
                    } else {
                        0
                    },
                    offset: (size - bytes) as u64,
                    ..Default::default()
                }
            };
            let entries: Vec<_> = slots.iter().zip(&names).map(entry).collect();
            let given = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE
                | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES
                | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES
                | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE;
            let id = register(&nvtxPayloadSchemaAttr_t {
                fieldMask: given.into(),
                type_: NVTX_PAYLOAD_SCHEMA_TYPE_STATIC.into(),
                entries: entries.as_ptr(),
                numEntries: entries.len(),
                payloadStaticSize: size,
                ..Default::default()
            });
            Self { slots, id }
        };
        known.find_or_insert(slots().fold(0, mix), |schema| schema.slots.iter().copied().eq(slots()), make).id
    }
}

/// Fields that are kept for later events.
#[derive(Default)]
pub(super) struct KeptFields(Vec<(&'static str, Kept)>);

enum Kept {
    Scalar(Value<'static>),
    Text(String),
}

impl KeptFields {
    /// Adds a field, or replaces the one of that name.
    pub(super) fn set(&mut self, name: &'static str, value: Value<'_>) {
        let kept = match value {
            Value::Number(number) => Kept::Scalar(Value::Number(number)),
            Value::Flag(flag) => Kept::Scalar(Value::Flag(flag)),
            Value::Text(text) => Kept::Text(cut(text, LONGEST).into()),
        };
        match self.0.iter_mut().find(|field| field.0 == name) {
            Some(field) => field.1 = kept,
            None => self.0.push((name, kept)),
        }
    }

    /// This allocates only if there are any.
    pub(super) fn borrow(&self) -> Vec<(&'static str, Value<'_>)> {
        let fields = self.0.iter().map(|(name, kept)| match kept {
            Kept::Scalar(value) => (*name, *value),
            Kept::Text(text) => (*name, Value::Text(text)),
        });
        fields.collect()
    }
}
