//! The layouts of structured payloads and of their enums, as a program registers them.
//!
//! They are never removed, and are kept in lists that take no lock, so a signal handler or a forked child can read them.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::{iter, ptr, slice};

use nvtx_sys::ffi::*;

use super::arguments::Domain;

/// How the bytes of a field are read.
#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Unsigned,
    Signed,
    Float,
    /// The value of each name.
    Enum(&'static [(u64, Vec<u8>)]),
}

/// One field of a struct.
pub(super) struct Field {
    pub(super) name: Vec<u8>,
    pub(super) offset: usize,
    /// 1, 2, 4 or 8.
    pub(super) size: usize,
    pub(super) scalar: Scalar,
}

/// The numbers and enums of a struct.
pub(super) struct Schema {
    pub(super) fields: Vec<Field>,
    /// It has no other field, such as a text or an array, that is meant to be shown.
    pub(super) is_whole: bool,
}

enum Layout {
    Struct(Schema),
    Enum { size: usize, names: Vec<(u64, Vec<u8>)> },
}

struct Registered {
    /// Its domain and its id.
    key: (u32, u64),
    layout: Layout,
    older: *const Registered,
}

/// The newest of each list. An id chooses its list.
static NEWEST: [AtomicPtr<Registered>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

fn list(id: u64) -> &'static AtomicPtr<Registered> {
    &NEWEST[id as usize % NEWEST.len()]
}

/// Returns its id, which is the `chosen` one if there is one.
fn register(domain: Domain, chosen: Option<u64>, layout: Layout) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START);
    let id = chosen.filter(|&id| id != 0).unwrap_or_else(|| NEXT_ID.fetch_add(1, Ordering::Relaxed));
    let new = Box::into_raw(Box::new(Registered { key: (domain.site().0, id), layout, older: ptr::null() }));
    let _ = list(id).fetch_update(Ordering::AcqRel, Ordering::Acquire, |older| {
        // SAFETY: no other thread has it until the exchange succeeds.
        unsafe { (*new).older = older };
        Some(new)
    });
    id
}

fn find(domain: Domain, id: u64) -> Option<&'static Layout> {
    // SAFETY: each pointer is null, or to an entry that was whole when it was published and is never freed.
    let entry = |pointer: *const Registered| unsafe { pointer.as_ref() };
    let mut entries = iter::successors(entry(list(id).load(Ordering::Acquire)), |newer| entry(newer.older));
    entries.find(|entry| entry.key == (domain.site().0, id)).map(|entry| &entry.layout)
}

/// The struct that has this id in the domain.
pub(super) fn schema(domain: Domain, id: u64) -> Option<&'static Schema> {
    if let Layout::Struct(schema) = find(domain, id)? { Some(schema) } else { None }
}

/// None for a type that is neither a number of up to 64 bits nor a registered enum.
fn size_and_scalar(domain: Domain, kind: u64) -> Option<(usize, Scalar)> {
    use Scalar::{Float, Signed, Unsigned};
    Some(match u32::try_from(kind).unwrap_or(0) {
        NVTX_PAYLOAD_ENTRY_TYPE_CHAR | NVTX_PAYLOAD_ENTRY_TYPE_INT8 => (1, Signed),
        NVTX_PAYLOAD_ENTRY_TYPE_UCHAR | NVTX_PAYLOAD_ENTRY_TYPE_UINT8 | NVTX_PAYLOAD_ENTRY_TYPE_BYTE => {
            (1, Unsigned)
        }
        NVTX_PAYLOAD_ENTRY_TYPE_SHORT | NVTX_PAYLOAD_ENTRY_TYPE_INT16 => (2, Signed),
        NVTX_PAYLOAD_ENTRY_TYPE_USHORT | NVTX_PAYLOAD_ENTRY_TYPE_UINT16 => (2, Unsigned),
        NVTX_PAYLOAD_ENTRY_TYPE_INT | NVTX_PAYLOAD_ENTRY_TYPE_INT32 => (4, Signed),
        NVTX_PAYLOAD_ENTRY_TYPE_UINT | NVTX_PAYLOAD_ENTRY_TYPE_UINT32 => (4, Unsigned),
        NVTX_PAYLOAD_ENTRY_TYPE_LONG | NVTX_PAYLOAD_ENTRY_TYPE_LONGLONG | NVTX_PAYLOAD_ENTRY_TYPE_INT64 => {
            (8, Signed)
        }
        NVTX_PAYLOAD_ENTRY_TYPE_ULONG
        | NVTX_PAYLOAD_ENTRY_TYPE_ULONGLONG
        | NVTX_PAYLOAD_ENTRY_TYPE_UINT64
        | NVTX_PAYLOAD_ENTRY_TYPE_SIZE
        | NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS => (8, Unsigned),
        NVTX_PAYLOAD_ENTRY_TYPE_FLOAT | NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32 => (4, Float),
        NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE | NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64 => (8, Float),
        _ => match find(domain, kind)? {
            Layout::Enum { size: size @ (1 | 2 | 4 | 8), names } => (*size, Scalar::Enum(names)),
            _ => return None,
        },
    })
}

/// # Safety
/// `text` is null, or a string that ends in a NUL.
unsafe fn copy_of(text: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: as the caller promises.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes().to_vec())
}

/// The entries of a schema or an enum. With no count, one that `ends` them comes after the last.
///
/// # Safety
/// `first` is null, or starts such an array.
unsafe fn entries<'a, T>(first: *const T, count: Option<usize>, ends: fn(&T) -> bool) -> &'a [T] {
    if first.is_null() {
        return &[];
    }
    // SAFETY: as the caller promises.
    unsafe {
        let count = count.filter(|&count| count > 0);
        let count = count.unwrap_or_else(|| (0..).take_while(|&index| !ends(&*first.add(index))).count());
        slice::from_raw_parts(first, count)
    }
}

/// Reads a member of a struct of attributes, if its mask says that it is set. Older headers lack the last ones.
macro_rules! member {
    ($attributes:ident.$member:ident if $bit:ident) => {
        ((*$attributes).fieldMask & u64::from($bit) != 0).then(|| (*$attributes).$member)
    };
}

/// # Safety
/// `attributes` is null, or is as NVTX demands.
pub(super) unsafe extern "C" fn register_enum(
    domain: Domain,
    attributes: *const nvtxPayloadEnumAttr_t,
) -> u64 {
    if attributes.is_null() {
        return 0;
    }
    // SAFETY: as the caller promises.
    unsafe {
        let first =
            member!(attributes.entries if NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES).unwrap_or(ptr::null());
        let count = member!(attributes.numEntries if NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES);
        let all = entries(first, count, |entry| entry.name.is_null()).iter();
        let names = all.filter_map(|entry| Some((entry.value, copy_of(entry.name)?))).collect();
        let size = member!(attributes.sizeOfEnum if NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE).unwrap_or(0);
        let chosen = member!(attributes.schemaId if NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID);
        register(domain, chosen, Layout::Enum { size, names })
    }
}

/// # Safety
/// `attributes` is null, or is as NVTX demands.
pub(super) unsafe extern "C" fn register_schema(
    domain: Domain,
    attributes: *const nvtxPayloadSchemaAttr_t,
) -> u64 {
    if attributes.is_null() {
        return 0;
    }
    // SAFETY: as the caller promises.
    unsafe {
        let kind = member!(attributes.type_ if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE).unwrap_or(0);
        let first =
            member!(attributes.entries if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES).unwrap_or(ptr::null());
        let count = member!(attributes.numEntries if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES);
        let packing = member!(attributes.packAlign if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT).unwrap_or(0);
        let schema = match u32::try_from(kind) {
            Ok(NVTX_PAYLOAD_SCHEMA_TYPE_STATIC | NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC) => {
                lay_out(domain, entries(first, count, |entry| entry.type_ == 0), packing)
            }
            _ => Schema { fields: Vec::new(), is_whole: false },
        };
        let chosen = member!(attributes.schemaId if NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID);
        register(domain, chosen, Layout::Struct(schema))
    }
}

/// A field with no offset follows the one before, as in a C struct that is aligned to at most `packing`, unless 0.
///
/// # Safety
/// Each name is null, or a string that ends in a NUL.
unsafe fn lay_out(domain: Domain, entries: &[nvtxPayloadSchemaEntry_t], packing: usize) -> Schema {
    const INDIRECT: u32 = NVTX_PAYLOAD_ENTRY_FLAG_POINTER
        | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE
        | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE
        | NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY
        | NVTX_PAYLOAD_ENTRY_FLAG_DEEP_COPY;
    let (mut schema, mut end) = (Schema { fields: Vec::new(), is_whole: true }, Some(0_usize));
    for (index, entry) in entries.iter().enumerate() {
        let known = size_and_scalar(domain, entry.type_).filter(|_| entry.flags & u64::from(INDIRECT) == 0);
        let field = known.and_then(|(size, scalar)| {
            let alignment = if packing == 0 { size } else { size.min(packing) };
            let offset = match entry.offset {
                0 => end?.checked_next_multiple_of(alignment)?,
                given => given as usize,
            };
            // SAFETY: as the caller promises.
            let name = unsafe { copy_of(entry.name) }.unwrap_or_else(|| index.to_string().into_bytes());
            Some(Field { name, offset, size, scalar })
        });
        end = field.as_ref().and_then(|field| field.offset.checked_add(field.size));
        if entry.flags & u64::from(NVTX_PAYLOAD_ENTRY_FLAG_HIDE) == 0 {
            schema.is_whole &= field.is_some();
            schema.fields.extend(field);
        }
    }
    schema
}
