//! The arguments of NVTX calls, as types that are safe to read.
//!
//! Each is a transparent wrapper that only a C caller can make, so holding one is proof of what NVTX
//! demands of that argument for the length of the call.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::mem::offset_of;
use std::ptr;

use nvtx_journal::{Callsite, Details, Value};
use nvtx_sys::ffi::*;

use super::left_out::LeftOut;
use super::payloads::Payloads;
use crate::callsites::{self, CallsiteId};
use crate::{session, standby};

/// Null, or a string that ends in a NUL.
pub(super) trait Text {
    fn bytes(&self) -> Cow<'_, [u8]>;
}

#[repr(transparent)]
pub(super) struct Narrow(*const c_char);

impl Narrow {
    fn borrow<'a>(&self) -> &'a [u8] {
        // SAFETY: see the module's comment. Nothing that is borrowed outlives the call.
        if self.0.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }
}

impl Text for Narrow {
    fn bytes(&self) -> Cow<'_, [u8]> {
        self.borrow().into()
    }
}

/// On Linux a `wchar_t` is a code point.
#[repr(transparent)]
pub(super) struct Wide(*const u32);

impl Text for Wide {
    fn bytes(&self) -> Cow<'_, [u8]> {
        if self.0.is_null() {
            return Cow::default();
        }
        // SAFETY: see the module's comment. Reading stops at the NUL.
        let units = (0..).map(|index| unsafe { self.0.add(index).read() }).take_while(|&unit| unit != 0);
        let text: String = units.map(|unit| char::from_u32(unit).unwrap_or('\u{fffd}')).collect();
        text.into_bytes().into()
    }
}

/// A `nvtxDomainHandle_t`: the id of the domain's call site, or 0 for the default domain.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Domain(usize);

impl Domain {
    pub(super) const DEFAULT: Self = Self(0);

    pub(super) fn create(name: &[u8]) -> Self {
        Self(callsites::register(|| Callsite { domain: name.to_vec(), ..Callsite::default() }).index())
    }

    #[inline(always)]
    pub(super) fn site(self) -> CallsiteId {
        CallsiteId((self.0 as u32).max(CallsiteId::DEFAULT_DOMAIN.0))
    }

    pub(super) fn name(self) -> Vec<u8> {
        callsites::text(self.site(), |site| &site.domain)
    }

    /// A `nvtxStringHandle_t` or a counter's id: this domain's call site, then the name's, as 32 bits each.
    pub(super) fn register(self, name: &[u8]) -> u64 {
        /// A handle lasts for good, and Python's `nvtx` registers every message. A server must not grow for ever.
        const MOST_UNDER_STANDBY: usize = 50_000;
        let is_full = standby::is_on() && callsites::count() >= MOST_UNDER_STANDBY;
        let (domain, name) = (self.name(), if is_full { b"(too many registered names)" } else { name });
        let id = callsites::register(|| Callsite { domain, name: name.to_vec(), ..Callsite::default() });
        u64::from(self.site().0) << 32 | u64::from(id.0)
    }
}

/// The text of a message of any type.
///
/// # Safety
/// `message` holds what `kind` says.
unsafe fn message<'a>(kind: i32, message: nvtxMessageValue_t) -> Cow<'a, [u8]> {
    // SAFETY: as the caller promises.
    unsafe {
        match kind as nvtxMessageType_t {
            NVTX_MESSAGE_TYPE_ASCII => Narrow(message.ascii).borrow().into(),
            NVTX_MESSAGE_TYPE_UNICODE => Wide(message.unicode.cast()).bytes().into_owned().into(),
            NVTX_MESSAGE_TYPE_REGISTERED => {
                callsites::text(CallsiteId(message.registered.addr() as u32), |site| &site.name).into()
            }
            _ => Cow::default(),
        }
    }
}

/// Null, or event attributes, which start with their version and size.
#[repr(transparent)]
pub(super) struct Attributes(*const nvtxEventAttributes_t);

impl Attributes {
    /// Calls `record` with the event's call site, and its details if it has any.
    #[inline(always)]
    pub(super) fn with<T>(
        &self,
        domain: Domain,
        record: impl FnOnce(CallsiteId, Option<&Details<'_>>) -> T,
    ) -> T {
        if session::epoch() == 0 {
            return record(domain.site(), None);
        }
        // SAFETY: see the module's comment. The size is read first, and only a whole struct is used.
        if self.0.is_null() || usize::from(unsafe { (*self.0).size }) < size_of::<nvtxEventAttributes_t>() {
            return record(domain.site(), None);
        }
        // SAFETY: as above.
        let event = unsafe { &*self.0 };
        let color = if event.colorType == NVTX_COLOR_ARGB as i32 { event.color } else { 0 };
        let json;
        let value = if event.payloadType == NVTX_PAYLOAD_TYPE_EXT {
            // SAFETY: with this type, the payload is the address of `reserved0` structured ones.
            json = unsafe {
                let first = ptr::with_exposed_provenance(event.payload.ullValue as usize);
                Payloads(first).to_json(domain, event.reserved0.max(0) as usize)
            };
            json.as_deref().map(Value::Fields)
        } else {
            payload(event)
        };
        let details = Details { category: event.category, color, value, ..Details::default() };
        if event.messageType == NVTX_MESSAGE_TYPE_REGISTERED as i32 {
            // SAFETY: the type says which field is set.
            let handle = unsafe { event.message.registered }.addr();
            if handle >> 32 == domain.site().index() {
                return record(
                    CallsiteId(handle as u32),
                    (details != Details::default()).then_some(&details),
                );
            }
        }
        // SAFETY: the type says which field is set.
        let text = unsafe { message(event.messageType, event.message) };
        record(domain.site(), Some(&Details { message: Some(&text), ..details }))
    }
}

#[inline(always)]
fn payload<'a>(event: &nvtxEventAttributes_t) -> Option<Value<'a>> {
    // SAFETY: the type says which field is set.
    Some(unsafe {
        match event.payloadType as nvtxPayloadType_t {
            NVTX_PAYLOAD_UNKNOWN => return None,
            NVTX_PAYLOAD_TYPE_UNSIGNED_INT64 => Value::Unsigned(event.payload.ullValue),
            NVTX_PAYLOAD_TYPE_INT64 => Value::Signed(event.payload.llValue),
            NVTX_PAYLOAD_TYPE_DOUBLE => Value::Float(event.payload.dValue),
            NVTX_PAYLOAD_TYPE_UNSIGNED_INT32 => Value::Unsigned(event.payload.uiValue.into()),
            NVTX_PAYLOAD_TYPE_INT32 => Value::Signed(event.payload.iValue.into()),
            NVTX_PAYLOAD_TYPE_FLOAT => Value::Float(event.payload.fValue.into()),
            _ => {
                LeftOut::Structure.warn();
                return None;
            }
        }
    })
}

/// Null, or a resource's attributes.
#[repr(transparent)]
pub(super) struct Resource(*const nvtxResourceAttributes_t);

impl Resource {
    /// The type of its identifier, the identifier, and its name.
    pub(super) fn read(&self) -> Option<(i32, u64, Cow<'_, [u8]>)> {
        // SAFETY: see the module's comment. Both kinds of identifier are 64 bits.
        unsafe {
            let resource = self.0.as_ref()?;
            Some((
                resource.identifierType,
                resource.identifier.ullValue,
                message(resource.messageType, resource.message),
            ))
        }
    }
}

/// Null, or a counter's attributes.
#[repr(transparent)]
pub(super) struct Counter(*const nvtxCounterAttr_t);

impl Counter {
    /// Whether there is a struct, and it reaches past this offset. Older headers lack the last fields, and some
    /// callers leave the size 0.
    fn has_field(&self, offset: usize) -> bool {
        // SAFETY: see the module's comment. The size is the first field.
        !self.0.is_null() && !(1..=offset).contains(unsafe { &(*self.0).structSize })
    }

    /// Its name, and the id that the caller chose for it or 0.
    pub(super) fn read(&self) -> Option<(&[u8], u64)> {
        let has_id = self.has_field(offset_of!(nvtxCounterAttr_t, counterId));
        // SAFETY: see the module's comment. The struct has each field that is read.
        self.has_field(offset_of!(nvtxCounterAttr_t, name)).then(|| unsafe {
            (Narrow((*self.0).name).borrow(), if has_id { (*self.0).counterId } else { 0 })
        })
    }

    /// Whether each sample is the change since the last.
    pub(super) fn is_of_deltas(&self) -> bool {
        // SAFETY: see the module's comment. The semantics are a list of structs that start with their id.
        unsafe {
            let first = self.has_field(offset_of!(nvtxCounterAttr_t, semantics)).then(|| (*self.0).semantics);
            std::iter::successors(first, |header| Some(header.as_ref()?.next))
                .take_while(|header| !header.is_null())
                .filter(|&header| u32::from((*header).semanticId) == NVTX_SEMANTIC_ID_COUNTERS_V1)
                .map(|header| (*header.cast::<nvtxSemanticsCounter_v1>()).flags as u32)
                .any(|flags| flags & NVTX_COUNTER_FLAG_VALUETYPES == NVTX_COUNTER_FLAG_VALUETYPE_DELTA)
        }
    }
}
