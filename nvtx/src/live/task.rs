//! The ranges of one future.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::alloc::boxed::Box;
use super::emit::{self, Pushed, Started};
use super::fields::KeptFields;
use super::label::spread;
use super::outcome::Outcome;
use super::state;
use super::text::OwnedText;
use crate::Color;
use crate::event::{Attributes, Event, Text};

/// A number that no other future in the process has. The high bits tell this copy of the crate from
/// those in other shared libraries.
pub(super) fn next_id() -> u64 {
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    u64::from(spread((&raw const COUNT).addr()) >> 12) << 40 | COUNT.fetch_add(1, Relaxed) as u64
}

pub(crate) struct Task {
    fixed: fn() -> Event<'static>,
    /// 0 until a poll is recorded.
    id: u64,
    /// Only a task with arguments that vary or with a lifetime has this, and only under a tool.
    extra: Option<Box<Extra>>,
}

struct Extra {
    attributes: Attributes,
    message: Option<OwnedText>,
    fields: KeptFields,
    life: Started,
}

impl Drop for Extra {
    fn drop(&mut self) {
        self.life.end(None);
    }
}

impl Task {
    #[inline]
    pub(crate) fn new(fixed: fn() -> Event<'static>) -> Self {
        Self { fixed, id: 0, extra: None }
    }

    pub(crate) fn event(&self) -> Event<'static> {
        (self.fixed)()
    }

    /// Keeps what `event` borrows, for every poll.
    pub(crate) fn describe(&mut self, event: &Event<'_>) {
        let mut attributes = event.attributes;
        let message = event.text.map(|text| match text {
            Text::Format(arguments) => OwnedText::new(arguments),
            Text::Plain(name) => {
                attributes.color.get_or_insert(Color::of(name));
                OwnedText::new(name)
            }
        });
        let fields = KeptFields::of(event.fields);
        self.extra = Some(Box::new(Extra { attributes, message, fields, life: Started::NONE }));
    }

    /// The state is read at every poll, so a tool that attaches late sees the rest.
    #[inline]
    pub(crate) fn enter(&mut self) -> Pushed {
        if state::enabled() { self.push() } else { Pushed::NONE }
    }

    #[inline(never)]
    fn push(&mut self) -> Pushed {
        let first = self.id == 0;
        if first {
            self.id = next_id();
        }
        let mut event = Event { task: self.id, ..self.event() };
        if event.attributes.lifetime && self.extra.is_none() {
            self.describe(&event);
        }
        let Some(Extra { attributes, message, fields, life }) = self.extra.as_deref_mut() else {
            return emit::push(&event);
        };
        event.attributes = *attributes;
        let mut send = |event: &Event<'_>| {
            if first && event.attributes.lifetime {
                *life = emit::start(event);
            }
            emit::push(event)
        };
        fields.lend(|fields| match message.as_ref().map(|message| message.borrow().as_str()) {
            Some(message) => send(&event.fields(fields).format(format_args!("{message}"))),
            None => send(&event.fields(fields)),
        })
    }

    /// The future is ready, though it may not be dropped for a while.
    #[inline]
    pub(crate) fn finish(&mut self, outcome: Option<&Outcome>) {
        if let Some(extra) = &mut self.extra {
            extra.life.end(outcome);
        }
    }
}
