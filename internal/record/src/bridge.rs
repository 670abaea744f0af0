//! The recorder's side of `nvtx_sys::bridge`, through which the `nvtx` crate reaches it.

use nvtx_journal::{Callsite, Details, ResourceKind, Value};
use nvtx_sys::bridge::{self, Table, Text};

use crate::callsites::{self, CallsiteId};
use crate::{events, session};

/// The calls that record into whichever recording is current.
pub static TABLE: Table = Table {
    size: size_of::<Table>() as u32,
    version: bridge::VERSION,
    site,
    push,
    pop,
    mark,
    start,
    end,
    counter,
    name,
    is_paused: None,
};

/// The same under a standby.
pub(crate) static STANDBY_TABLE: Table = Table { is_paused: Some(is_paused), ..TABLE };

extern "C" fn is_paused() -> bool {
    session::epoch() == 0
}

fn bytes<'a>(text: Text) -> Option<&'a [u8]> {
    // SAFETY: this module's only texts are arguments, which the bridge's contract keeps alive for the
    // call, and nothing borrowed from them outlives it.
    unsafe { text.bytes() }
}

fn number<'a>(kind: u32, bits: u64) -> Option<Value<'a>> {
    match kind {
        bridge::PAYLOAD_UNSIGNED => Some(Value::Unsigned(bits)),
        bridge::PAYLOAD_SIGNED => Some(Value::Signed(bits as i64)),
        bridge::PAYLOAD_FLOAT => Some(Value::Float(f64::from_bits(bits))),
        _ => None,
    }
}

// A task goes into the journal as it is.
const _: () = assert!(bridge::TASK_IF_REENTERED == nvtx_journal::TASK_IF_REENTERED);

/// The caller's details, whose struct may be of another release.
fn read<'a>(details: *const bridge::Details) -> Option<Details<'a>> {
    // SAFETY: this module's only details are arguments, which by the bridge's contract are null or valid.
    let details = unsafe { bridge::Details::read(details) }?;
    let bridge::Details { message, category, color, task, .. } = details;
    let value = bytes(details.fields).map(Value::Fields).or(number(details.payload_kind, details.payload));
    Some(Details { message: bytes(message), category, color, task, value })
}

unsafe extern "C" fn site(site: *const bridge::Site) -> u32 {
    // SAFETY: the bridge's contract is that this is the site of some release.
    let site = unsafe { bridge::Site::read(site) };
    let own = |text| bytes(text).unwrap_or_default().to_vec();
    let id = callsites::register(|| Callsite {
        domain: own(site.domain),
        name: own(site.name),
        file: own(site.file),
        line: site.line,
        category: site.category,
        color: site.color,
        debug_build: site.flags & bridge::SITE_DEBUG_BUILD != 0,
    });
    id.0
}

// Events with details go out of line, so that a plain one needs no stack frame for them.

unsafe extern "C" fn push(site: u32, details: *const bridge::Details) -> u32 {
    #[inline(never)]
    extern "C" fn detailed(site: u32, details: *const bridge::Details) -> u32 {
        events::push(CallsiteId(site), read(details).as_ref())
    }
    if details.is_null() { events::push(CallsiteId(site), None) } else { detailed(site, details) }
}

unsafe extern "C" fn pop(site: u32, token: u32, details: *const bridge::Details) {
    #[inline(never)]
    extern "C" fn detailed(site: u32, token: u32, details: *const bridge::Details) {
        events::pop(CallsiteId(site), token, read(details).and_then(|details| details.value));
    }
    if details.is_null() {
        events::pop(CallsiteId(site), token, None)
    } else {
        detailed(site, token, details)
    }
}

unsafe extern "C" fn mark(site: u32, details: *const bridge::Details) {
    events::mark(CallsiteId(site), read(details).as_ref());
}

unsafe extern "C" fn start(site: u32, details: *const bridge::Details) -> u64 {
    events::start(CallsiteId(site), &read(details).unwrap_or_default())
}

unsafe extern "C" fn end(range: u64, details: *const bridge::Details) {
    events::end(range, read(details).and_then(|details| details.value));
}

unsafe extern "C" fn counter(site: u32, kind: u32, bits: u64) {
    match number(kind, bits) {
        Some(Value::Unsigned(value)) => events::counter(CallsiteId(site), value as f64),
        Some(Value::Signed(value)) => events::counter(CallsiteId(site), value as f64),
        Some(Value::Float(value)) => events::counter(CallsiteId(site), value),
        _ => {}
    }
}

unsafe extern "C" fn name(kind: u32, domain: Text, id: u64, name: Text) {
    let (domain, name) = (bytes(domain).unwrap_or_default(), bytes(name).unwrap_or_default());
    let kind = match kind {
        bridge::NAME_THREAD => return events::name_thread(name),
        bridge::NAME_CATEGORY => return events::name_category(domain, id, name),
        bridge::NAME_DEVICE => ResourceKind::Device,
        bridge::NAME_STREAM => ResourceKind::Stream,
        bridge::NAME_CONTEXT => ResourceKind::Context,
        bridge::NAME_EVENT => ResourceKind::Event,
        bridge::NAME_RESOURCE => ResourceKind::Other,
        _ => return,
    };
    events::name_resource(kind, id, name);
}
