//! Hands each kind of event to each sink.

use super::fields::{KeptFields, is_unformatted};
use super::label::Label;
use super::outcome::Outcome;
use super::recorder::Recorder;
use super::state::{self, FOREIGN, INJECTED, LOCAL, Sinks};
use super::text::{CText, Utf8};
use super::{foreign, recorder, thread, unlikely};
use crate::event::{Attributes, Callsite, Event, Text};
use crate::field::Value;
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

fn has_unformatted_fields(event: &Event<'_>) -> bool {
    event.fields.iter().any(|&(_, value)| is_unformatted(value))
}

/// Sends the event again, with its fields formatted.
#[inline(never)]
fn format_fields<T>(event: &Event<'_>, send: fn(&Event<'_>) -> T) -> T {
    KeptFields::of(event.fields).lend(|fields| send(&Event { fields, ..*event }))
}

#[inline(never)]
pub(crate) fn mark(event: &Event<'_>) {
    if has_unformatted_fields(event) {
        return format_fields(event, mark);
    }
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

/// Beside an open range's sinks: Nsight Systems would drop its outcome, so a mark must carry that too. It keeps the
/// payload of a pop only if the push had none, and never that of a start/end range's end.
const MARKS_OUTCOME: Sinks = 1 << 31;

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
    if has_unformatted_fields(event) {
        return format_fields(event, push);
    }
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

    let mut foreign = sinks & FOREIGN;
    if foreign != 0 {
        foreign::push(label, details);
        if details.is_some_and(|details| details.payload.is_some() || !details.fields.is_empty()) {
            foreign |= MARKS_OUTCOME;
        }
    }
    let injected = token(Recorder::among(sinks, 0), label, details);
    let local = token(Recorder::among(sinks, 1), label, details);
    let accepted = |token: u32, sink: Sinks| if token == 0 { 0 } else { sink };
    match foreign | accepted(injected, INJECTED) | accepted(local, LOCAL) {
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

    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        self.0.is_some()
    }

    #[inline(always)]
    pub(crate) fn pop_with(&mut self, outcome: &Outcome) {
        #[inline(never)]
        fn pop(open: Open, outcome: &Outcome) {
            open.leave(Some(outcome));
        }
        if let Some(open) = self.0.take() {
            pop(open, outcome);
        }
    }
}

impl Open {
    /// A pop closes a domain's innermost range, so any other has to wait for its turn.
    #[inline]
    fn leave(self, outcome: Option<&Outcome>) {
        if thread::leave_innermost(self.label.lane, self.depth) {
            self.close(outcome)
        } else {
            thread::leave_in_turn(self, outcome)
        }
    }

    /// Pops the innermost range of its domain, which the caller knows to be this one.
    #[inline(always)]
    pub(super) fn close(self, outcome: Option<&Outcome>) {
        recorder::each(self.sinks, |recorder| {
            recorder.pop(self.label, [self.injected, self.local][recorder.index], outcome)
        });
        if self.sinks & FOREIGN != 0 {
            mark_outcome(self.label, self.sinks, outcome);
            foreign::pop(self.label, outcome);
        }
    }
}

#[inline(always)]
fn mark_outcome(label: &Label, sinks: Sinks, outcome: Option<&Outcome>) {
    if let Some(outcome) = outcome.filter(|_| sinks & MARKS_OUTCOME != 0) {
        foreign::mark_outcome(label, outcome);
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
    if has_unformatted_fields(event) {
        return format_fields(event, start);
    }
    let started = resolve(event, |label, sinks, details| {
        let mut started = Started { label: Some(label), sinks, ..Started::NONE };
        if sinks & FOREIGN != 0 {
            started.foreign = foreign::start(label, details);
            // The outcome of a future's life is on its last poll already.
            if event.task == 0 {
                started.sinks |= MARKS_OUTCOME;
            }
        }
        recorder::each(sinks, |recorder| started.ids[recorder.index] = recorder.start(label, details));
        started
    });
    started.filter(|started| started.sinks & FOREIGN != 0 || started.ids != [0; 2]).unwrap_or(Started::NONE)
}

impl Started {
    pub(crate) const NONE: Self = Self { label: None, sinks: 0, foreign: 0, ids: [0; 2] };

    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        self.label.is_some()
    }

    /// Ends the range, unless it has ended.
    #[inline]
    pub(crate) fn end(&mut self, outcome: Option<&Outcome>) {
        if let Some(label) = self.label.take() {
            self.close(label, outcome);
        }
    }

    #[cold]
    fn close(&self, label: &Label, outcome: Option<&Outcome>) {
        recorder::each(self.sinks, |recorder| recorder.end(self.ids[recorder.index], outcome));
        if self.sinks & FOREIGN != 0 {
            mark_outcome(label, self.sinks, outcome);
            foreign::end(label, self.foreign, outcome);
        }
    }
}
