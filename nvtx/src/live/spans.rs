//! The `tracing` layer.
//!
//! All its work is done under functions that are never inlined and are named after the layer's methods,
//! such as `on_new_span`. By those names a report tells a stack sample of the layer from one of the program.

use core::cell::RefCell;
use core::fmt::Debug;
use core::hint::black_box;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::borrow::ToOwned;
use std::string::String;
use std::sync::MutexGuard;
use std::vec::Vec;

use nvtx_sys::bridge::TASK_IF_REENTERED;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::fields::KeptFields;
use super::id_map::IdMap;
use super::label::spread;
use super::lock::Lock;
use super::ration;
use super::state::enabled;
use super::task::next_id;
use super::text::Utf8;
use super::trie::Trie;
use crate::event::{Callsite, Event, Naming};
use crate::field::Value;
use crate::tracing::{Fields, Layer};
use crate::{Category, Range};

/// Stands for a value that was not formatted.
const SKIPPED: &str = "(skipped: slow to format)";

/// The spans that a tool has seen. A span's own extensions would cost an allocation each.
#[derive(Default)]
pub(crate) struct Spans {
    /// Until a tool has seen one, leaving and closing a span need look no further.
    any: AtomicBool,
    shards: [Lock<IdMap<u64, Seen>>; 16],
}

struct Seen {
    site: &'static Site,
    task: u64,
    fields: KeptFields,
}

impl Seen {
    fn new(metadata: &'static Metadata<'static>, fields: KeptFields) -> Self {
        Self { site: Site::of(metadata), task: next_id() | TASK_IF_REENTERED, fields }
    }
}

/// One of `tracing`'s call sites, as one of ours.
struct Site {
    metadata: &'static Metadata<'static>,
    callsite: Callsite,
    level: Category,
}

impl Site {
    fn of(metadata: &'static Metadata<'static>) -> &'static Self {
        static SITES: Trie<Site> = Trie::new();
        let make = || {
            let module = metadata.module_path().unwrap_or(metadata.target());
            let (file, line) = metadata.file().zip(metadata.line()).unwrap_or_default();
            let callsite = Callsite::new(Naming::Text(metadata.name()), module, file, line, false);
            Self { metadata, callsite, level: metadata.level().as_str().into() }
        };
        let hash = spread(core::ptr::from_ref(metadata).addr());
        SITES.find_or_insert(hash, |site| core::ptr::eq(site.metadata, metadata), make)
    }

    fn event<'a>(&'static self) -> Event<'a> {
        Event::at(&self.callsite).category(self.level)
    }
}

std::thread_local! {
    /// The ranges open on this thread, each with the id of its span.
    static ENTERED: RefCell<Vec<(u64, Range)>> = const { RefCell::new(Vec::new()) };
}

impl Spans {
    fn shard(&self, id: &Id) -> MutexGuard<'_, IdMap<u64, Seen>> {
        let index = (spread(id.into_u64() as usize) >> 16) as usize % self.shards.len();
        self.shards[index].lock()
    }

    fn note_first_span(&self) {
        if !self.any.load(Relaxed) {
            self.any.store(true, Relaxed);
        }
    }

    /// A span made before the tool attached is seen here first, and has lost its fields.
    fn with<T>(
        &self,
        id: &Id,
        metadata: impl FnOnce() -> Option<&'static Metadata<'static>>,
        work: impl FnOnce(&mut Seen) -> T,
    ) -> Option<T> {
        let mut shard = self.shard(id);
        if let Some(seen) = shard.get_mut(&id.into_u64()) {
            return Some(work(seen));
        }
        self.note_first_span();
        let new = Seen::new(metadata()?, KeptFields::default());
        Some(work(shard.entry(id.into_u64()).or_insert(new)))
    }

    /// `Debug` runs the user's code, which may use spans, so the fields are read before the lock is taken.
    #[inline(never)]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, wanted: Fields) {
        let mut collector = Collector::new(wanted);
        attributes.record(&mut collector);
        let new = Seen::new(attributes.metadata(), collector.fields);
        self.note_first_span();
        self.shard(id).insert(id.into_u64(), new);
        keep_frame();
    }

    #[inline(never)]
    fn on_record(
        &self,
        id: &Id,
        metadata: impl FnOnce() -> Option<&'static Metadata<'static>>,
        values: &Record<'_>,
        wanted: Fields,
    ) {
        let mut collector = Collector::new(wanted);
        values.record(&mut collector);
        self.with(id, metadata, |seen| seen.fields.update(collector.fields));
        keep_frame();
    }

    #[inline(never)]
    fn on_enter(&self, id: &Id, metadata: impl FnOnce() -> Option<&'static Metadata<'static>>) {
        let range = self.with(id, metadata, |Seen { site, task, fields }| {
            fields.lend(|fields| Event { task: *task, fields, ..site.event() }.push())
        });
        if let Some(range) = range {
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.into_u64(), range)));
        }
        keep_frame();
    }

    #[inline(never)]
    fn on_exit(&self, id: &Id) {
        let take = |entered: &mut Vec<(u64, Range)>| match entered.last() {
            Some(innermost) if innermost.0 == id.into_u64() => entered.pop(),
            _ => entered.iter().rposition(|open| open.0 == id.into_u64()).map(|at| entered.remove(at)),
        };
        let _ = ENTERED.try_with(|entered| take(&mut entered.borrow_mut()));
        keep_frame();
    }

    #[inline(never)]
    fn on_close(&self, id: &Id) {
        self.shard(id).remove(&id.into_u64());
        keep_frame();
    }
}

#[inline(never)]
fn on_event(source: &tracing_core::Event<'_>, wanted: Fields) {
    let mut collector = Collector { message: Some(String::new()), ..Collector::new(wanted) };
    source.record(&mut collector);
    collector.fields.lend(|fields| {
        let event = Site::of(source.metadata()).event().fields(fields);
        match collector.message.as_deref().unwrap_or_default() {
            "" => event.mark(),
            message => event.format(format_args!("{message}")).mark(),
        }
    });
    drop(collector);
    keep_frame();
}

/// Stops the call before it from becoming a jump, which would take the caller's name off the stack.
#[inline(always)]
fn keep_frame() {
    black_box(());
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        if enabled() {
            self.spans.on_new_span(attributes, id, self.fields);
        }
    }

    #[inline]
    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if enabled() {
            self.spans.on_record(id, || context.metadata(id), values, self.fields);
        }
    }

    #[inline]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if enabled() {
            self.spans.on_enter(id, || context.metadata(id));
        }
    }

    #[inline]
    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if self.spans.any.load(Relaxed) {
            self.spans.on_exit(id);
        }
    }

    #[inline]
    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if self.spans.any.load(Relaxed) {
            self.spans.on_close(&id);
        }
    }

    #[inline]
    fn on_event(&self, event: &tracing_core::Event<'_>, _: Context<'_, S>) {
        if enabled() {
            on_event(event, self.fields);
        }
    }
}

/// Copies the fields that are wanted out of a span or an event.
struct Collector {
    wanted: Fields,
    fields: KeptFields,
    /// For an event, its message, which names it and so is always wanted. A span's is a field like any other.
    message: Option<String>,
}

impl Collector {
    fn new(wanted: Fields) -> Self {
        Self { wanted, fields: KeptFields::default(), message: None }
    }

    fn set(&mut self, field: &Field, value: Value<'_>) {
        if self.wanted != Fields::None {
            self.fields.set(field.name(), value);
        }
    }

    fn is_message(&self, field: &Field) -> bool {
        self.message.is_some() && field.name() == "message"
    }

    /// Unlike `format!`, this does not panic if `Debug` fails, and stops at a length that tools take.
    fn format(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, Utf8::new().tool_format(format_args!("{value:?}")).as_str());
    }
}

impl Visit for Collector {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, Value::Number(value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, Value::Number(value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, Value::Number(value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, Value::Flag(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match &mut self.message {
            Some(message) if field.name() == "message" => value.clone_into(message),
            _ => self.set(field, Value::Text(value)),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if self.wanted == Fields::All || self.is_message(field) {
            self.format(field, value);
        } else if self.wanted == Fields::Rationed
            && ration::within_share(field, || self.format(field, value)).is_none()
        {
            self.fields.set_constant(field.name(), SKIPPED);
        }
    }
}
