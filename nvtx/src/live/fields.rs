//! Structured payloads: as a C struct and its schema for other tools, and as a copy that outlasts the call.

use core::fmt::Arguments;

use nvtx_sys::bridge::{PAYLOAD_FLOAT, PAYLOAD_SIGNED};
use nvtx_sys::ffi::*;

use super::alloc::borrow::Cow;
use super::alloc::string::String;
use super::alloc::vec::Vec;
use super::json;
use super::label::spread;
use super::recorder::widen;
use super::text::{Buffer, OwnedText, Utf8, cut};
use super::trie::Trie;
use crate::Payload;
use crate::field::Value;

pub(super) type Fields<'a> = [(&'static str, Value<'a>)];

/// A longer string or list is cut.
pub(super) const LONGEST: usize = 4095;

/// Whether a value is still to be formatted. That runs the user's code, which may panic or give another text each
/// time, so such fields become [`KeptFields`] before any sink hears of their event.
pub(super) fn is_unformatted(value: Value<'_>) -> bool {
    matches!(value, Value::List(_) | Value::Debug(_) | Value::Display(_))
}

/// A field as a member of the struct.
enum Member<'a> {
    /// An entry type, and the number's bits.
    Number(u32, u64),
    Text(&'a str),
}

impl<'a> Member<'a> {
    fn of(value: Value<'a>) -> Self {
        match value {
            Value::Flag(flag) => Self::Number(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, flag.into()),
            Value::Number(number) => match widen(number) {
                (PAYLOAD_FLOAT, bits) => Self::Number(NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, bits),
                (PAYLOAD_SIGNED, bits) => Self::Number(NVTX_PAYLOAD_ENTRY_TYPE_INT64, bits),
                (_, bits) => Self::Number(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, bits),
            },
            // As an array, a list would need a schema for each length.
            Value::Text(text) | Value::Json(text) => Self::Text(text),
            // None of these gets this far: see `is_unformatted`.
            Value::List(_) | Value::Debug(_) | Value::Display(_) => Self::Text(""),
        }
    }
}

/// A field's entry type and its size in the struct.
///
/// Nsight Systems reads only strings of a length that the schema fixes. Rounding the length up keeps
/// the schemas few.
fn slot(value: Value<'_>) -> (u32, usize) {
    match Member::of(value) {
        Member::Number(kind, _) => (kind, 8),
        Member::Text(text) => {
            let bytes = text.len() + text.matches('\0').count() * ("␀".len() - 1);
            (NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, (bytes.min(LONGEST) + 1).next_power_of_two().max(16))
        }
    }
}

pub(super) fn write_blob(fields: &Fields<'_>, blob: &mut Buffer) {
    for &(_, value) in fields {
        match Member::of(value) {
            Member::Number(_, bits) => blob.push(&bits.to_ne_bytes()),
            Member::Text(text) => {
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

/// Fields that are kept for later events, with their lists written out and their `Debug`s and `Display`s run.
#[derive(Clone, Default)]
pub(crate) struct KeptFields(Vec<(&'static str, Kept)>);

#[derive(Clone)]
enum Kept {
    Number(Payload),
    Flag(bool),
    Text(Cow<'static, str>),
    Json(String),
}

impl Kept {
    fn of(value: Value<'_>) -> Self {
        let formatted =
            |text: Arguments<'_>| Self::Text(String::from(Utf8::abridged(text, LONGEST).as_str()).into());
        match value {
            Value::Number(number) => Self::Number(number),
            Value::Flag(flag) => Self::Flag(flag),
            Value::Text(text) => Self::Text(String::from(cut(text, LONGEST)).into()),
            Value::Json(json) => Self::Json(json.into()),
            Value::Debug(value) => formatted(format_args!("{value:?}")),
            Value::Display(value) => formatted(format_args!("{value}")),
            Value::List(list) => {
                let mut json = Utf8::new();
                json::write_list(list, LONGEST, &mut json);
                Self::Json(json.as_str().into())
            }
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Number(number) => Value::Number(*number),
            Self::Flag(flag) => Value::Flag(*flag),
            Self::Text(text) => Value::Text(text),
            Self::Json(json) => Value::Json(json),
        }
    }
}

impl KeptFields {
    pub(super) fn of(fields: &Fields<'_>) -> Self {
        let mut kept = Self(Vec::with_capacity(fields.len()));
        fields.iter().for_each(|&(name, value)| kept.set(name, value));
        kept
    }

    /// Adds a field, or replaces the one of that name.
    pub(super) fn set(&mut self, name: &'static str, value: Value<'_>) {
        self.keep(name, Kept::of(value));
    }

    /// The same for a text that need not be copied.
    #[cfg(feature = "tracing")]
    pub(super) fn set_constant(&mut self, name: &'static str, text: &'static str) {
        self.keep(name, Kept::Text(text.into()));
    }

    /// Sets each of `newer`.
    #[cfg(feature = "tracing")]
    pub(super) fn update(&mut self, newer: Self) {
        newer.0.into_iter().for_each(|(name, kept)| self.keep(name, kept));
    }

    fn keep(&mut self, name: &'static str, kept: Kept) {
        match self.0.iter_mut().find(|field| field.0 == name) {
            Some(field) => field.1 = kept,
            None => self.0.push((name, kept)),
        }
    }

    /// Calls `work` with the fields as an event takes them. This allocates only if there are many.
    pub(super) fn lend<T>(&self, work: impl FnOnce(&Fields<'_>) -> T) -> T {
        const FEW: usize = 4;
        let fields = self.0.iter().map(|(name, kept)| (*name, kept.value()));
        match self.0.len() {
            0 => work(&[]),
            count @ 1..=FEW => {
                let mut few = [("", Value::Flag(false)); FEW];
                fields.enumerate().for_each(|(index, field)| few[index] = field);
                work(&few[..count])
            }
            _ => work(&fields.collect::<Vec<_>>()),
        }
    }
}
