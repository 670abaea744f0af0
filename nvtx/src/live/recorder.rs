//! Speaks to our own recorders, through `nvtx_sys::bridge`.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use nvtx_sys::bridge::{self, Table, Text};

use super::emit::Details;
use super::json;
use super::label::{DomainRecord, Label};
use super::outcome::Outcome;
use super::state::{INJECTED, LOCAL, Sinks};
use super::text::Utf8;
use crate::{Color, Payload};

const SINKS: [Sinks; 2] = [INJECTED, LOCAL];

/// Each is written before its sink's bit is first set, and the state word publishes it.
static TABLES: [AtomicPtr<Table>; 2] = [const { AtomicPtr::new(ptr::null_mut()) }; 2];

#[derive(Clone, Copy)]
pub(super) struct Recorder {
    /// Which of a pair of ids or tokens is this recorder's.
    pub(super) index: usize,
    table: &'static Table,
}

/// Visits the recorders in a set of sinks.
#[inline(always)]
pub(super) fn each(sinks: Sinks, mut visit: impl FnMut(Recorder)) {
    for index in 0..2 {
        if let Some(recorder) = Recorder::among(sinks, index) {
            visit(recorder);
        }
    }
}

// A table's functions are safe from any thread at any time, given ids that it issued and text that
// lasts for the call. That is the reason for each `unsafe` block here.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Recorder {
    /// The first or second recorder, if it is one of `sinks`.
    #[inline(always)]
    pub(super) fn among(sinks: Sinks, index: usize) -> Option<Self> {
        // SAFETY: a sink's bit is set only after `install` has stored a `&'static Table` for it.
        (sinks & SINKS[index] != 0).then(|| Self { index, table: unsafe { &*TABLES[index].load(Relaxed) } })
    }

    /// Makes `table` the recorder of `sink`, and returns `sink`.
    pub(super) fn install(sink: Sinks, table: &'static Table) -> Sinks {
        let index = if sink == INJECTED { 0 } else { 1 };
        TABLES[index].store(ptr::from_ref(table).cast_mut(), Relaxed);
        sink
    }

    pub(super) fn is_paused(self) -> bool {
        self.table.is_paused.is_some_and(|is_paused| is_paused())
    }

    #[inline(always)]
    fn id(self, label: &Label) -> u32 {
        label.ids[self.index].load(Relaxed)
    }

    /// Returns this recorder's sink, or none if it must be asked again.
    pub(super) fn register(self, label: &Label) -> Sinks {
        let (file, line) = label.place;
        let site = bridge::Site {
            size: size_of::<bridge::Site>() as u32,
            flags: if label.debug_build { bridge::SITE_DEBUG_BUILD } else { 0 },
            domain: domain_text(Some(label.domain)),
            name: Text::new(label.name.borrow().as_str()),
            file: if file.is_empty() { Text::NONE } else { Text::new(file) },
            line,
            category: label.category.id,
            color: label.color.argb(),
        };
        match unsafe { (self.table.site)(&site) } {
            0 => 0,
            id => {
                label.ids[self.index].store(id, Relaxed);
                SINKS[self.index]
            }
        }
    }

    #[inline(always)]
    pub(super) fn push(self, label: &Label, details: Option<&Details<'_>>) -> u32 {
        translate(details, |details| unsafe { (self.table.push)(self.id(label), details) })
    }

    #[inline(always)]
    pub(super) fn pop(self, label: &Label, token: u32, outcome: Option<&Outcome>) {
        translate_outcome(outcome, |details| unsafe { (self.table.pop)(self.id(label), token, details) });
    }

    #[inline]
    pub(super) fn mark(self, label: &Label, details: Option<&Details<'_>>) {
        translate(details, |details| unsafe { (self.table.mark)(self.id(label), details) });
    }

    #[inline]
    pub(super) fn start(self, label: &Label, details: Option<&Details<'_>>) -> u64 {
        translate(details, |details| unsafe { (self.table.start)(self.id(label), details) })
    }

    pub(super) fn end(self, range: u64, outcome: Option<&Outcome>) {
        if range != 0 {
            translate_outcome(outcome, |details| unsafe { (self.table.end)(range, details) });
        }
    }

    pub(super) fn count(self, label: &Label, value: Payload) {
        let (kind, bits) = widen(value);
        unsafe { (self.table.counter)(self.id(label), kind, bits) }
    }

    pub(super) fn name(self, kind: u32, domain: Option<&DomainRecord>, id: u64, name: &str) {
        unsafe { (self.table.name)(kind, domain_text(domain), id, Text::new(name)) }
    }
}

fn domain_text(domain: Option<&DomainRecord>) -> Text {
    domain
        .filter(|domain| !domain.is_global())
        .map_or(Text::NONE, |domain| Text::new(domain.name.borrow().as_str()))
}

#[inline(always)]
fn translate<T>(details: Option<&Details<'_>>, call: impl FnOnce(*const bridge::Details) -> T) -> T {
    let Some(details) = details else { return call(ptr::null()) };
    let (payload_kind, payload) = details.payload.map_or((bridge::PAYLOAD_NONE, 0), widen);
    let mut json;
    let mut fields = Text::NONE;
    if !details.fields.is_empty() {
        json = Utf8::new();
        json::write_object(details.fields, &mut json);
        fields = Text::new(json.as_str());
    }
    call(&bridge::Details {
        payload_kind,
        payload,
        message: details.message.map_or(Text::NONE, |message| Text::new(message.as_str())),
        fields,
        category: details.category.unwrap_or(0),
        color: details.color.map_or(0, Color::argb),
        task: details.task,
        ..bridge::Details::NONE
    })
}

#[inline(always)]
fn translate_outcome(outcome: Option<&Outcome>, call: impl FnOnce(*const bridge::Details)) {
    match outcome {
        None => call(ptr::null()),
        Some(outcome) => outcome.as_details(|details| translate(Some(details), call)),
    }
}

/// A number as a `PAYLOAD_` kind and 64 bits.
#[inline]
pub(super) fn widen(payload: Payload) -> (u32, u64) {
    match payload {
        Payload::U64(number) => (bridge::PAYLOAD_UNSIGNED, number),
        Payload::U32(number) => (bridge::PAYLOAD_UNSIGNED, number.into()),
        Payload::I64(number) => (bridge::PAYLOAD_SIGNED, number as u64),
        Payload::I32(number) => (bridge::PAYLOAD_SIGNED, i64::from(number) as u64),
        Payload::F64(number) => (bridge::PAYLOAD_FLOAT, number.to_bits()),
        Payload::F32(number) => (bridge::PAYLOAD_FLOAT, f64::from(number).to_bits()),
    }
}
