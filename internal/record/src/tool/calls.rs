//! The NVTX calls that the recorder answers.

use std::ffi::{c_int, c_void};

use nvtx_journal::{Details, Named, ResourceKind, Value};
use nvtx_sys::ffi::*;

use super::arguments::{Attributes, Domain, Resource, Text};
use super::left_out::LeftOut;
use super::payloads::Payloads;
use crate::{events, os, session};

/// We do not count depth, so a push or a pop returns what it does with no tool.
const NO_DEPTH: c_int = NVTX_NO_PUSH_POP_TRACKING;

fn named(name: &[u8]) -> Details<'_> {
    Details { message: Some(name), ..Details::default() }
}

pub(super) extern "C" fn domain_mark(domain: Domain, event: Attributes) {
    event.with(domain, events::mark);
}

pub(super) extern "C" fn mark_ex(event: Attributes) {
    domain_mark(Domain::DEFAULT, event);
}

pub(super) extern "C" fn mark<T: Text>(name: T) {
    events::mark(Domain::DEFAULT.site(), Some(&named(&name.bytes())));
}

pub(super) extern "C" fn domain_push(domain: Domain, event: Attributes) -> c_int {
    event.with(domain, events::push);
    NO_DEPTH
}

pub(super) extern "C" fn push_ex(event: Attributes) -> c_int {
    domain_push(Domain::DEFAULT, event)
}

pub(super) extern "C" fn push<T: Text>(name: T) -> c_int {
    events::push(Domain::DEFAULT.site(), Some(&named(&name.bytes())));
    NO_DEPTH
}

pub(super) extern "C" fn domain_pop(domain: Domain) -> c_int {
    events::pop(domain.site(), session::epoch(), None);
    NO_DEPTH
}

pub(super) extern "C" fn pop() -> c_int {
    domain_pop(Domain::DEFAULT)
}

pub(super) extern "C" fn domain_start(domain: Domain, event: Attributes) -> u64 {
    event.with(domain, |site, details| events::start(site, &details.copied().unwrap_or_default()))
}

pub(super) extern "C" fn start_ex(event: Attributes) -> u64 {
    domain_start(Domain::DEFAULT, event)
}

pub(super) extern "C" fn start<T: Text>(name: T) -> u64 {
    events::start(Domain::DEFAULT.site(), &named(&name.bytes()))
}

pub(super) extern "C" fn domain_end(_: Domain, id: u64) {
    end(id);
}

pub(super) extern "C" fn end(id: u64) {
    events::end(id, None);
}

/// Calls `record` with the fields of a call of the payload extension.
fn with_fields<T>(
    domain: Domain,
    payloads: Payloads,
    count: usize,
    record: impl FnOnce(Option<Value<'_>>) -> T,
) -> T {
    if session::epoch() == 0 {
        return record(None);
    }
    // SAFETY: only a C caller can give these, and NVTX demands that they agree.
    record(unsafe { payloads.to_json(domain, count) }.as_deref().map(Value::Fields))
}

/// The name of an event that is all payload is a text inside that payload.
fn unnamed(value: Option<Value<'_>>) -> Details<'_> {
    Details { value, ..named(b"(structured payload)") }
}

pub(super) extern "C" fn payload_mark(domain: Domain, payloads: Payloads, count: usize) {
    with_fields(domain, payloads, count, |value| events::mark(domain.site(), Some(&unnamed(value))));
}

pub(super) extern "C" fn payload_push(domain: Domain, payloads: Payloads, count: usize) -> c_int {
    with_fields(domain, payloads, count, |value| events::push(domain.site(), Some(&unnamed(value))));
    NO_DEPTH
}

pub(super) extern "C" fn payload_pop(domain: Domain, payloads: Payloads, count: usize) -> c_int {
    with_fields(domain, payloads, count, |value| events::pop(domain.site(), session::epoch(), value));
    NO_DEPTH
}

pub(super) extern "C" fn payload_start(domain: Domain, payloads: Payloads, count: usize) -> u64 {
    with_fields(domain, payloads, count, |value| events::start(domain.site(), &unnamed(value)))
}

pub(super) extern "C" fn payload_end(domain: Domain, id: u64, payloads: Payloads, count: usize) {
    with_fields(domain, payloads, count, |value| events::end(id, value));
}

/// A domain that is not kept may still hold the range that opens the gate. Callers keep the answer, so it is
/// also the same between captures.
pub(super) extern "C" fn is_enabled(_: Domain) -> u8 {
    1
}

pub(super) extern "C" fn create_domain<T: Text>(name: T) -> Domain {
    Domain::create(&name.bytes())
}

pub(super) extern "C" fn register_string<T: Text>(domain: Domain, text: T) -> u64 {
    domain.register(&text.bytes())
}

pub(super) extern "C" fn domain_name_category<T: Text>(domain: Domain, category: u32, name: T) {
    events::name_category(&domain.name(), category.into(), &name.bytes());
}

pub(super) extern "C" fn name_category<T: Text>(category: u32, name: T) {
    domain_name_category(Domain::DEFAULT, category, name);
}

pub(super) extern "C" fn name_thread<T: Text>(tid: u32, name: T) {
    if u64::from(tid) == os::thread_id() {
        events::name_thread(&name.bytes());
    } else {
        events::name_by_id(Named::Thread, tid.into(), &name.bytes());
    }
}

pub(super) extern "C" fn name_device<T: Text>(device: c_int, name: T) {
    events::name_resource(ResourceKind::Device, device as u64, &name.bytes());
}

pub(super) extern "C" fn name_context<T: Text>(context: u64, name: T) {
    events::name_resource(ResourceKind::Context, context, &name.bytes());
}

pub(super) extern "C" fn name_stream<T: Text>(stream: u64, name: T) {
    events::name_resource(ResourceKind::Stream, stream, &name.bytes());
}

pub(super) extern "C" fn name_event<T: Text>(event: u64, name: T) {
    events::name_resource(ResourceKind::Event, event, &name.bytes());
}

/// The handle is only ever given back to be destroyed, which changes nothing here.
pub(super) extern "C" fn create_resource(_: Domain, resource: Resource) -> usize {
    let Some((kind, id, name)) = resource.read() else { return 0 };
    let kind = match kind as _ {
        NVTX_RESOURCE_TYPE_CUDA_DEVICE | NVTX_RESOURCE_TYPE_CUDART_DEVICE => ResourceKind::Device,
        NVTX_RESOURCE_TYPE_CUDA_STREAM | NVTX_RESOURCE_TYPE_CUDART_STREAM => ResourceKind::Stream,
        NVTX_RESOURCE_TYPE_CUDA_EVENT | NVTX_RESOURCE_TYPE_CUDART_EVENT => ResourceKind::Event,
        NVTX_RESOURCE_TYPE_CUDA_CONTEXT => ResourceKind::Context,
        _ => ResourceKind::Other,
    };
    events::name_resource(kind, id, &name);
    1
}

pub(super) extern "C" fn submit(domain: Domain, events: *const c_void, _: usize) {
    submit_batch(domain, events);
}

pub(super) extern "C" fn submit_batch(_: Domain, _: *const c_void) {
    LeftOut::Deferred.warn();
}
