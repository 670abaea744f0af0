//! Hands each kind of event to each sink.

use super::label::Label;
use super::recorder::Recorder;
use super::state::{self, FOREIGN, INJECTED, LOCAL, Sinks};
use super::text::{CText, Utf8};
use super::{foreign, recorder, thread, unlikely};
use crate::event::{Attributes, Callsite, Event, Text};
use crate::payload::Value;
use crate::{Color, Payload};

/// What one event adds to its label.
pub(super) struct Details<'a> {
    pub(super) message: Option<CText<'a>>,
    pub(super) category: Option<u32>,
    pub(super) color: Option<Color>,
    pub(super) payload: Option<Payload>,
    pub(super) fields: &'a [(&'static str, Value<'a>)],
    pub(super) task: u64,
}

/// Calls `send` with the event's label, the sinks that know it, and its details if it has any.
#[inline(always)]
fn resolve<T>(
    event: &Event<'_>,
    send: impl FnOnce(&'static Label, Sinks, Option<&Details<'_>>) -> T,
) -> Option<T> {
    let (attributes, listening) = (&event.attributes, state::sinks());
    let label = Label::of(attributes)?;
    let sinks = Some(label.prepare(listening)).filter(|&sinks| sinks != 0)?;

    let category = Some(attributes.category.id).filter(|&id| id != label.category.id);
    if category.is_some() {
        thread::registering(|| label.domain.name_category(attributes.category, sinks));
    }
    let mut buffer;
    let (message, color) = match event.text {
        None => (None, attributes.color),
        Some(text) => {
            buffer = Utf8::new();
            match text {
                Text::Plain(name) => {
                    (Some(buffer.tool_text(name)), attributes.color.or_else(|| Some(Color::of(name))))
                }
                // The label has the format string's colour, so that "step 1" looks like "step 2".
                Text::Format(arguments) => (Some(buffer.tool_format(arguments)), attributes.color),
            }
        }
    };
    let color = color.filter(|&color| color != label.color);
    let details = Details {
        message,
        category,
        color,
        payload: attributes.payload,
        fields: event.fields,
        task: event.task,
    };
    let plain = message.is_none() && category.is_none() && color.is_none() && attributes.payload.is_none();
    Some(send(label, sinks, (!plain || !event.fields.is_empty() || event.task != 0).then_some(&details)))
}

#[inline(never)]
pub(crate) fn mark(event: &Event<'_>) {
    resolve(event, |label, sinks, details| {
        if sinks & FOREIGN != 0 {
            foreign::mark(label, details);
        }
        recorder::each(sinks, |recorder| recorder.mark(label, details));
    });
}

#[inline(never)]
pub(crate) fn count(event: &Event<'_>) {
    // A counter is the same counter wherever it is recorded, so it has no place.
    let event = Event { attributes: Attributes { place: Some(("", 0)), ..event.attributes }, ..*event };
    let Some(value) = event.attributes.payload else { return };
    resolve(&event, |label, sinks, _| {
        if sinks & FOREIGN != 0 {
            foreign::count(label, value);
        }
        recorder::each(sinks, |recorder| recorder.count(label, value));
    });
}

/// A push/pop range, as its guard holds it.
#[derive(Clone, Copy)]
pub(crate) struct Pushed(Option<Open>);

/// A range that some sink has seen open. Only those sinks see it close, whoever is listening by then.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub(super) label: &'static Label,
    /// Its place on this thread's stack.
    pub(super) depth: u32,
    sinks: Sinks,
    /// The recorders' tokens. As an array they would be stored singly and loaded together, which stalls.
    injected: u32,
    local: u32,
}

#[inline(always)]
pub(crate) fn push_plain(site: &'static Callsite) -> Pushed {
    // Nearly always one sink is listening and knows the label. Each such case is compiled by itself.
    #[inline(never)]
    fn push_awake(site: &'static Callsite) -> Pushed {
        let listening = state::listening();
        match site.labels.first().filter(|label| label.is_ready(listening)) {
            Some(label) if listening == LOCAL => open(label, LOCAL, None),
            Some(label) if listening == INJECTED => open(label, INJECTED, None),
            Some(label) if listening == FOREIGN => open(label, FOREIGN, None),
            _ => push_otherwise(site),
        }
    }

    #[cold]
    #[inline(never)]
    fn push_otherwise(site: &'static Callsite) -> Pushed {
        if state::enabled() { push(&Event::at(site)) } else { Pushed::NONE }
    }

    if state::awake() {
        unlikely();
        push_awake(site)
    } else {
        Pushed::NONE
    }
}

#[inline(never)]
pub(crate) fn push(event: &Event<'_>) -> Pushed {
    resolve(event, open).unwrap_or(Pushed::NONE)
}

#[inline(always)]
fn open(label: &'static Label, sinks: Sinks, details: Option<&Details<'_>>) -> Pushed {
    // Not a loop or a closure, which the optimiser leaves as they are even when it knows `sinks`.
    #[inline(always)]
    fn token(recorder: Option<Recorder>, label: &Label, details: Option<&Details<'_>>) -> u32 {
        let Some(recorder) = recorder else { return 0 };
        recorder.push(label, details)
    }

    if sinks & FOREIGN != 0 {
        foreign::push(label, details);
    }
    let injected = token(Recorder::among(sinks, 0), label, details);
    let local = token(Recorder::among(sinks, 1), label, details);
    let accepted = |token: u32, sink: Sinks| if token == 0 { 0 } else { sink };
    match sinks & FOREIGN | accepted(injected, INJECTED) | accepted(local, LOCAL) {
        0 => Pushed::NONE,
        sinks => Pushed(Some(Open { label, depth: thread::enter(label.lane), sinks, injected, local })),
    }
}

impl Pushed {
    pub(crate) const NONE: Self = Self(None);

    #[inline(always)]
    pub(crate) fn pop(&mut self) {
        // In pieces, which travel in registers; a struct would make every guard live in memory.
        #[inline(never)]
        fn pop(label: &'static Label, depth: u32, sinks: Sinks, injected: u32, local: u32) {
            let open = |sinks| Open { label, depth, sinks, injected, local };
            match sinks {
                LOCAL if thread::leave_innermost(label.lane, depth) => open(LOCAL).close(None),
                INJECTED if thread::leave_innermost(label.lane, depth) => open(INJECTED).close(None),
                _ => pop_otherwise(label, depth, sinks, injected, local),
            }
        }

        #[inline(never)]
        fn pop_otherwise(label: &'static Label, depth: u32, sinks: Sinks, injected: u32, local: u32) {
            Open { label, depth, sinks, injected, local }.leave(None);
        }

        if let Some(Open { label, depth, sinks, injected, local }) = self.0.take() {
            unlikely();
            pop(label, depth, sinks, injected, local);
        }
    }

    /// Pops, with a count of bytes freed as the payload.
    #[inline]
    pub(crate) fn pop_freeing(&mut self, bytes: u64) {
        self.0.take().inspect(|&open| open.leave(Some(bytes)));
    }
}

impl Open {
    /// A pop closes a domain's innermost range, so any other has to wait for its turn.
    #[inline]
    fn leave(self, freed: Option<u64>) {
        if thread::leave_innermost(self.label.lane, self.depth) {
            self.close(freed)
        } else {
            thread::leave_in_turn(self, freed)
        }
    }

    /// Pops the innermost range of its domain, which the caller knows to be this one.
    #[inline(always)]
    pub(super) fn close(self, freed: Option<u64>) {
        recorder::each(self.sinks, |recorder| {
            recorder.pop(self.label, [self.injected, self.local][recorder.index], freed)
        });
        if self.sinks & FOREIGN != 0 {
            foreign::pop(self.label, freed);
        }
    }
}

/// A start/end range, as its guard holds it.
pub(crate) struct Started {
    label: Option<&'static Label>,
    sinks: Sinks,
    foreign: u64,
    ids: [u64; 2],
}

#[inline(never)]
pub(crate) fn start(event: &Event<'_>) -> Started {
    let started = resolve(event, |label, sinks, details| {
        let mut started = Started { label: Some(label), sinks, ..Started::NONE };
        if sinks & FOREIGN != 0 {
            started.foreign = foreign::start(label, details);
        }
        recorder::each(sinks, |recorder| started.ids[recorder.index] = recorder.start(label, details));
        started
    });
    started.unwrap_or(Started::NONE)
}

impl Started {
    pub(crate) const NONE: Self = Self { label: None, sinks: 0, foreign: 0, ids: [0; 2] };

    /// Ends the range, unless it has ended.
    #[inline]
    pub(crate) fn end(&mut self) {
        if let Some(label) = self.label.take() {
            self.close(label);
        }
    }

    #[cold]
    fn close(&self, label: &Label) {
        recorder::each(self.sinks, |recorder| recorder.end(self.ids[recorder.index]));
        if self.sinks & FOREIGN != 0 {
            foreign::end(label, self.foreign);
        }
    }
}
