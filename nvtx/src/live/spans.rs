//! The `tracing` layer.

use core::cell::RefCell;
use core::fmt::Debug;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::borrow::ToOwned;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::string::String;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::fields::KeptFields;
use super::label::{crate_of, spread};
use super::state::enabled;
use super::task::next_id;
use super::text::OwnedText;
use crate::Range;
use crate::event::{Callsite, Event, Naming};
use crate::payload::Value;
use crate::tracing::Layer;

/// The spans that a tool has seen. A span's own extensions would cost an allocation each.
#[derive(Default)]
pub(crate) struct Spans {
    /// Until a tool has seen one, leaving and closing a span need look no further.
    any: AtomicBool,
    shards: [Mutex<HashMap<u64, Seen, BuildHasherDefault<Spread>>>; 16],
}

struct Seen {
    metadata: &'static Metadata<'static>,
    task: u64,
    fields: KeptFields,
}

std::thread_local! {
    /// The ranges open on this thread, each with the id of its span.
    static ENTERED: RefCell<Vec<(u64, Range)>> = const { RefCell::new(Vec::new()) };
}

impl Spans {
    fn shard(&self, id: &Id) -> MutexGuard<'_, HashMap<u64, Seen, BuildHasherDefault<Spread>>> {
        let index = (spread(id.into_u64() as usize) >> 16) as usize % self.shards.len();
        self.shards[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A span made before the tool attached is seen here first, and has lost its fields.
    fn with<T>(
        &self,
        id: &Id,
        metadata: impl FnOnce() -> Option<&'static Metadata<'static>>,
        work: impl FnOnce(&mut Seen) -> T,
    ) -> Option<T> {
        if !self.any.load(Relaxed) {
            self.any.store(true, Relaxed);
        }
        let mut shard = self.shard(id);
        if let Some(seen) = shard.get_mut(&id.into_u64()) {
            return Some(work(seen));
        }
        let new = Seen { metadata: metadata()?, task: next_id(), fields: KeptFields::default() };
        Some(work(shard.entry(id.into_u64()).or_insert(new)))
    }

    /// `Debug` runs the user's code, which may use spans, so the fields are read before the lock is taken.
    #[cold]
    fn record(
        &self,
        id: &Id,
        metadata: impl FnOnce() -> Option<&'static Metadata<'static>>,
        values: &Record<'_>,
    ) {
        let mut new = Collector::default();
        values.record(&mut new);
        self.with(id, metadata, |seen| {
            new.fields.borrow().into_iter().for_each(|(name, value)| seen.fields.set(name, value))
        });
    }

    #[cold]
    fn enter(&self, id: &Id, metadata: impl FnOnce() -> Option<&'static Metadata<'static>>) {
        let range = self.with(id, metadata, |seen| {
            Event { task: seen.task, ..event(seen.metadata).fields(&seen.fields.borrow()) }.push()
        });
        let _ = ENTERED
            .try_with(|entered| entered.borrow_mut().extend(range.map(|range| (id.into_u64(), range))));
    }

    #[cold]
    fn exit(&self, id: &Id) {
        let take = |entered: &mut Vec<(u64, Range)>| {
            entered.iter().rposition(|open| open.0 == id.into_u64()).map(|at| entered.remove(at))
        };
        let _ = ENTERED.try_with(|entered| take(&mut entered.borrow_mut()));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        if enabled() {
            self.spans.record(id, || Some(attributes.metadata()), &Record::new(attributes.values()));
        }
    }

    #[inline]
    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if enabled() {
            self.spans.record(id, || context.metadata(id), values);
        }
    }

    #[inline]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if enabled() {
            self.spans.enter(id, || context.metadata(id));
        }
    }

    #[inline]
    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if self.spans.any.load(Relaxed) {
            self.spans.exit(id);
        }
    }

    #[inline]
    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if self.spans.any.load(Relaxed) {
            self.spans.shard(&id).remove(&id.into_u64());
        }
    }

    #[inline]
    fn on_event(&self, event: &tracing_core::Event<'_>, _: Context<'_, S>) {
        if enabled() {
            mark(event);
        }
    }
}

#[cold]
fn mark(source: &tracing_core::Event<'_>) {
    let mut collector = Collector { message: Some(String::new()), ..Collector::default() };
    source.record(&mut collector);
    let fields = collector.fields.borrow();
    let event = event(source.metadata()).fields(&fields);
    match collector.message.as_deref().unwrap_or_default() {
        "" => event.mark(),
        message => event.format(format_args!("{message}")).mark(),
    }
}

fn event<'a>(metadata: &'static Metadata<'static>) -> Event<'a> {
    static SITE: Callsite = Callsite::own("", Naming::Text(""));
    let domain = crate_of(metadata.module_path().unwrap_or(metadata.target()));
    let mut event = Event::at(&SITE).name(metadata.name()).domain(domain).category(metadata.level().as_str());
    event.attributes.place = metadata.file().zip(metadata.line());
    event
}

#[derive(Default)]
struct Collector {
    fields: KeptFields,
    /// For an event, its message. A span's is a field like any other.
    message: Option<String>,
}

impl Visit for Collector {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.set(field.name(), Value::Number(value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.set(field.name(), Value::Number(value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.fields.set(field.name(), Value::Number(value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.set(field.name(), Value::Flag(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match &mut self.message {
            Some(message) if field.name() == "message" => value.clone_into(message),
            _ => self.fields.set(field.name(), Value::Text(value)),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // Unlike `format!`, this does not panic if `Debug` fails, and stops at a length that tools take.
        self.record_str(field, OwnedText::new(format_args!("{value:?}")).borrow().as_str());
    }
}

/// Hashes span ids, which come from the registry and not from outside.
#[derive(Default)]
struct Spread(u64);

impl Hasher for Spread {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
