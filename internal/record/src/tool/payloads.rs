//! Writes the numbers and enums of structured payloads, such as NCCL's, as one JSON object.

use std::io::{self, Write};
use std::slice;

use nvtx_sys::ffi::nvtxPayloadData_t;

use super::arguments::Domain;
use super::left_out::LeftOut;
use super::schemas::{self, Field, Scalar};

/// Null, or the payloads of one event, whose count is another argument.
#[repr(transparent)]
pub(super) struct Payloads(pub(super) *const nvtxPayloadData_t);

impl Payloads {
    /// None if no field could be read. Whatever is left out is warned of.
    ///
    /// # Safety
    /// There are `count` payloads, each of whose pointers is null or to its `size` in bytes.
    #[cold]
    pub(super) unsafe fn to_json(&self, domain: Domain, count: usize) -> Option<Vec<u8>> {
        // SAFETY: as the caller promises.
        let all = if self.0.is_null() { &[] } else { unsafe { slice::from_raw_parts(self.0, count) } };
        let (mut json, mut is_whole) = (Vec::with_capacity(256), true);
        for data in all {
            let Some(schema) = schemas::schema(domain, data.schemaId).filter(|_| !data.payload.is_null())
            else {
                is_whole = false;
                continue;
            };
            is_whole &= schema.is_whole;
            for field in &schema.fields {
                if field.offset.checked_add(field.size).is_none_or(|end| end > data.size) {
                    is_whole = false;
                    continue;
                }
                // SAFETY: as the caller promises, and the field lies within that size.
                let bytes =
                    unsafe { slice::from_raw_parts(data.payload.cast::<u8>().add(field.offset), field.size) };
                json.push(if json.is_empty() { b'{' } else { b',' });
                write_field(&mut json, field, bytes).ok()?;
            }
        }
        if !is_whole {
            LeftOut::Structure.warn();
        }
        json.push(b'}');
        (json.len() > 1).then_some(json)
    }
}

fn write_field(json: &mut Vec<u8>, field: &Field, bytes: &[u8]) -> io::Result<()> {
    write_text(json, &field.name)?;
    json.push(b':');
    let spare_bits = 64 - 8 * bytes.len();
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    let bits = if cfg!(target_endian = "big") {
        bytes.iter().fold(0, append)
    } else {
        bytes.iter().rfold(0, append)
    };
    match field.scalar {
        Scalar::Unsigned => write!(json, "{bits}"),
        Scalar::Signed => write!(json, "{}", ((bits << spare_bits) as i64) >> spare_bits),
        Scalar::Float => {
            match if bytes.len() == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) } {
                number if number.is_finite() => write!(json, "{number:?}"),
                other => write!(json, "\"{other}\""),
            }
        }
        Scalar::Enum(names) => {
            match names.iter().find(|(value, _)| value << spare_bits == bits << spare_bits) {
                Some((_, name)) => write_text(json, name),
                None => write!(json, "{bits}"),
            }
        }
    }
}

fn write_text(json: &mut Vec<u8>, text: &[u8]) -> io::Result<()> {
    json.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => json.extend([b'\\', byte]),
            ..b' ' => write!(json, "\\u{byte:04x}")?,
            _ => json.push(byte),
        }
    }
    json.push(b'"');
    Ok(())
}
