//! Speaks to any NVTX tool, through NVTX's own calls.
//!
//! Every `unsafe` block here has the same reason: attributes are filled in as the headers say, their
//! strings end in a NUL and outlast the call, and each handle is one that the tool gave, or null.
#![allow(clippy::undocumented_unsafe_blocks)]

use core::ptr::{self, null_mut};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use nvtx_sys::bridge::{PAYLOAD_FLOAT, PAYLOAD_UNSIGNED};
use nvtx_sys::ffi::*;
use nvtx_sys::*;

use super::emit::Details;
use super::fields::{self, Schema};
use super::label::{DomainRecord, Label};
use super::outcome::Outcome;
use super::recorder::widen;
use super::state::{self, FOREIGN};
use super::text::{Buffer, CText, Utf8};
use super::trie::Trie;
use crate::color::hash;
use crate::field::Value;
use crate::{Domain, Payload};

/// A handle that has not been asked for. Null will not do, since a tool may answer with that.
const fn unasked<T>() -> *mut T {
    ptr::without_provenance_mut(usize::MAX)
}

/// What a domain has been given by the tool.
pub(super) struct DomainHandles {
    domain: AtomicPtr<nvtxDomainRegistration>,
    schemas: Trie<Schema>,
    counters: Trie<Counter>,
}

struct Counter {
    name: &'static str,
    float: bool,
    id: u64,
}

impl DomainHandles {
    pub(super) fn new() -> Self {
        Self { domain: AtomicPtr::new(unasked()), schemas: Trie::new(), counters: Trie::new() }
    }
}

#[inline]
fn handle(domain: &DomainRecord) -> nvtxDomainHandle_t {
    #[cold]
    fn create(domain: &DomainRecord) -> nvtxDomainHandle_t {
        let new = if domain.is_global() {
            null_mut()
        } else {
            unsafe { nvtxDomainCreateA(domain.name.borrow().as_ptr()) }
        };
        // The loser of a race leaves its handle alone, since the tool may have given both the same.
        domain
            .foreign
            .domain
            .compare_exchange(unasked(), new, AcqRel, Acquire)
            .map_or_else(|won| won, |_| new)
    }
    Some(domain.foreign.domain.load(Acquire))
        .filter(|&known| known != unasked())
        .unwrap_or_else(|| create(domain))
}

/// A registered string. It stays null under a tool that does not register them.
pub(super) struct StringHandle(AtomicPtr<nvtxStringRegistration>);

impl StringHandle {
    pub(super) fn new() -> Self {
        Self(AtomicPtr::default())
    }

    pub(super) fn register(&self, domain: &DomainRecord, text: CText<'_>) {
        self.0.store(unsafe { nvtxDomainRegisterStringA(handle(domain), text.as_ptr()) }, Release);
    }
}

/// Calls `send` with the event as NVTX describes it.
#[inline(always)]
fn describe<T>(
    label: &Label,
    details: Option<&Details<'_>>,
    send: unsafe fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t) -> T,
) -> T {
    let mut attributes = nvtxEventAttributes_t {
        version: NVTX_VERSION as u16,
        size: NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        category: details.and_then(|details| details.category).unwrap_or(label.category.id),
        colorType: NVTX_COLOR_ARGB as i32,
        color: details.and_then(|details| details.color).unwrap_or(label.color).argb(),
        ..Default::default()
    };
    (attributes.messageType, attributes.message) =
        match (details.and_then(|details| details.message), label.string.0.load(Acquire)) {
            (None, registered) if !registered.is_null() => {
                (NVTX_MESSAGE_TYPE_REGISTERED as i32, nvtxMessageValue_t { registered })
            }
            (message, _) => plain(message.unwrap_or(label.name.borrow())),
        };
    let (mut blob, data);
    match details {
        Some(&Details { payload: Some(payload), .. }) => set_payload(&mut attributes, payload),
        Some(&Details { fields: fields @ [_, ..], .. }) => {
            blob = Buffer::new();
            data = structured(label.domain, fields, &mut blob);
            // A tool without the payload extension gives no schema, and gets the event without its fields.
            if data.schemaId != 0 {
                (attributes.payloadType, attributes.reserved0) = (NVTX_PAYLOAD_TYPE_EXT, 1);
                attributes.payload.ullValue = (&raw const data).expose_provenance() as u64;
            }
        }
        _ => {}
    }
    unsafe { send(handle(label.domain), &attributes) }
}

/// Tools read the `char` calls as UTF-8.
#[inline]
fn plain(text: CText<'_>) -> (i32, nvtxMessageValue_t) {
    (NVTX_MESSAGE_TYPE_ASCII as i32, nvtxMessageValue_t { ascii: text.as_ptr() })
}

#[inline]
fn set_payload(attributes: &mut nvtxEventAttributes_t, payload: Payload) {
    use nvtxEventAttributes_v2_payload_t as Union;
    let (kind, value) = match payload {
        Payload::U64(number) => (NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, Union { ullValue: number }),
        Payload::I64(number) => (NVTX_PAYLOAD_TYPE_INT64, Union { llValue: number }),
        Payload::F64(number) => (NVTX_PAYLOAD_TYPE_DOUBLE, Union { dValue: number }),
        Payload::U32(number) => (NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, Union { uiValue: number }),
        Payload::I32(number) => (NVTX_PAYLOAD_TYPE_INT32, Union { iValue: number }),
        Payload::F32(number) => (NVTX_PAYLOAD_TYPE_FLOAT, Union { fValue: number }),
    };
    (attributes.payloadType, attributes.payload) = (kind as i32, value);
}

/// Lays the fields out in `blob`, which the result points into.
fn structured(
    domain: &DomainRecord,
    fields: &[(&'static str, Value<'_>)],
    blob: &mut Buffer,
) -> nvtxPayloadData_t {
    let register =
        |schema: &nvtxPayloadSchemaAttr_t| unsafe { nvtxPayloadSchemaRegister(handle(domain), schema) };
    let schema = Schema::id(&domain.foreign.schemas, fields, register);
    fields::write_blob(fields, blob);
    nvtxPayloadData_t { schemaId: schema, size: blob.bytes().len(), payload: blob.bytes().as_ptr().cast() }
}

pub(super) fn mark(label: &Label, details: Option<&Details<'_>>) {
    describe(label, details, nvtxDomainMarkEx);
}

/// The depth that it returns is no sign of success: Nsight Systems gives -1 for a push that it recorded.
#[inline(never)]
pub(super) fn push(label: &Label, details: Option<&Details<'_>>) {
    describe(label, details, nvtxDomainRangePushEx);
}

#[inline]
pub(super) fn pop(label: &Label, outcome: Option<&Outcome>) {
    let domain = handle(label.domain);
    let pop = |data: &nvtxPayloadData_t| _ = unsafe { nvtxRangePopPayload(domain, data, 1) };
    if !outcome.is_some_and(|outcome| loader::pops_payloads() && send_outcome(label, outcome, pop)) {
        unsafe { nvtxDomainRangePop(domain) };
    }
}

pub(super) fn start(label: &Label, details: Option<&Details<'_>>) -> u64 {
    describe(label, details, nvtxDomainRangeStartEx)
}

pub(super) fn end(label: &Label, range: u64, outcome: Option<&Outcome>) {
    let domain = handle(label.domain);
    let end = |data: &nvtxPayloadData_t| unsafe { nvtxRangeEndPayload(domain, range, data, 1) };
    if !outcome.is_some_and(|outcome| loader::ends_payloads() && send_outcome(label, outcome, end)) {
        unsafe { nvtxDomainRangeEnd(domain, range) }
    }
}

/// A mark with the name of the range that is about to end.
#[cold]
pub(super) fn mark_outcome(label: &Label, outcome: &Outcome) {
    outcome.as_details(|details| mark(label, Some(details)));
}

/// False, with nothing sent, if the tool gives no schema for it.
#[cold]
fn send_outcome(label: &Label, outcome: &Outcome, send: impl FnOnce(&nvtxPayloadData_t)) -> bool {
    let mut blob = Buffer::new();
    let data = outcome.as_fields(|fields| structured(label.domain, fields, &mut blob));
    if data.schemaId != 0 {
        send(&data);
    }
    data.schemaId != 0
}

pub(super) fn count(label: &'static Label, value: Payload) {
    let ((kind, bits), domain) = (widen(value), handle(label.domain));
    let (name, float) = (label.name.borrow().as_str(), kind == PAYLOAD_FLOAT);
    let register = || {
        let attributes = nvtxCounterAttr_t {
            structSize: size_of::<nvtxCounterAttr_t>(),
            schemaId: if float { NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE } else { NVTX_PAYLOAD_ENTRY_TYPE_INT64 }
                .into(),
            name: label.name.borrow().as_ptr(),
            ..Default::default()
        };
        Counter { name, float, id: unsafe { nvtxCounterRegister(domain, &attributes) } }
    };
    let wanted = |known: &Counter| known.name == name && known.float == float;
    let id = label.domain.foreign.counters.find_or_insert(hash(name), wanted, register).id;
    match kind {
        PAYLOAD_FLOAT => unsafe { nvtxCounterSampleFloat64(domain, id, f64::from_bits(bits)) },
        PAYLOAD_UNSIGNED => unsafe {
            nvtxCounterSampleInt64(domain, id, bits.try_into().unwrap_or(i64::MAX))
        },
        _ => unsafe { nvtxCounterSampleInt64(domain, id, bits as i64) },
    }
}

pub(super) fn name_category(domain: &DomainRecord, id: u32, name: CText<'_>) {
    unsafe { nvtxDomainNameCategoryA(handle(domain), id, name.as_ptr()) }
}

pub(super) fn name_thread(name: CText<'_>) {
    unsafe { nvtxNameOsThreadA(loader::thread_id(), name.as_ptr()) }
}

/// A named resource, which is destroyed when this is dropped.
#[derive(Debug)]
pub(super) struct ResourceHandle(AtomicPtr<nvtxResourceHandle>);

impl ResourceHandle {
    pub(super) fn new(domain: &DomainRecord, kind: u32, id: u64, name: CText<'_>) -> Self {
        let (message_type, message) = plain(name);
        let mut attributes = nvtxResourceAttributes_t {
            version: NVTX_VERSION as u16,
            size: NVTX_RESOURCE_ATTRIB_STRUCT_SIZE,
            identifierType: kind as i32,
            identifier: nvtxResourceAttributes_v0_identifier_t { ullValue: id },
            messageType: message_type,
            message,
        };
        Self(unsafe { nvtxDomainResourceCreate(handle(domain), &mut attributes) }.into())
    }
}

impl Drop for ResourceHandle {
    fn drop(&mut self) {
        if !self.0.get_mut().is_null() {
            unsafe { nvtxDomainResourceDestroy(*self.0.get_mut()) }
        }
    }
}

/// What a thread is doing to a synchronisation object.
pub(crate) enum Step {
    Start,
    Success,
    Failure,
    Release,
}

/// A synchronisation object, which is destroyed when this is dropped.
#[derive(Debug)]
pub(crate) struct SyncHandle(AtomicPtr<nvtxSyncUser>);

impl SyncHandle {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(unasked()))
    }

    fn get(&self) -> Option<nvtxSyncUser_t> {
        Some(self.0.load(Acquire)).filter(|&object| object != unasked() && !object.is_null())
    }

    /// Tells the tool of the object, unless it has been told.
    pub(crate) fn create(&self, domain: Domain, name: &str) {
        if self.0.load(Acquire) != unasked() || state::sinks() & FOREIGN == 0 {
            return;
        }
        let mut buffer = Utf8::new();
        let (message_type, message) = plain(buffer.tool_text(name));
        let attributes = nvtxSyncUserAttributes_t {
            version: NVTX_VERSION as u16,
            size: NVTX_SYNCUSER_ATTRIB_STRUCT_SIZE,
            messageType: message_type,
            message,
        };
        let new = unsafe { nvtxDomainSyncUserCreate(handle(DomainRecord::of(domain)), &attributes) };
        if self.0.compare_exchange(unasked(), new, AcqRel, Acquire).is_err_and(|won| won != new) {
            drop(Self(new.into()));
        }
    }

    pub(crate) fn report(&self, step: Step) {
        let call = match step {
            Step::Start => nvtxDomainSyncUserAcquireStart,
            Step::Success => nvtxDomainSyncUserAcquireSuccess,
            Step::Failure => nvtxDomainSyncUserAcquireFailed,
            Step::Release => nvtxDomainSyncUserReleasing,
        };
        self.get().inspect(|&object| unsafe { call(object) });
    }
}

impl Drop for SyncHandle {
    fn drop(&mut self) {
        self.get().inspect(|&object| unsafe { nvtxDomainSyncUserDestroy(object) });
    }
}
