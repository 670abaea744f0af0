//! The general row, which holds every event but a range, a call and work.
//!
//! Saving, narrowing, merging, listing and drawing handle it once for all kinds. The kinds are
//! listed in the journal crate, which the recorder shares.

use std::cmp::Reverse;

use nvtx_journal::{EventKind, MAX_ARGUMENTS};

use super::payload::Payload;
use crate::ids::{LabelId, StackId, Str};
use crate::interval::Interval;
use crate::list::{Iter, List, Row, RowReader, RowWriter};

/// An event of any [`EventKind`]. Its kind and its track are those of the list that it is in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event {
    /// When it began.
    pub start: u64,
    /// When it ended, which for an instant is `start`.
    pub end: u64,
    /// What it is called.
    pub name: Name,
    /// The [`Call::correlation`](super::Call::correlation) of the call that it belongs to, or 0.
    pub correlation: u32,
    /// The values that [`EventKind::arguments`] names.
    pub arguments: [Option<Payload>; MAX_ARGUMENTS],
}

/// What an [`Event`] is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// Plain text.
    Text(Str),
    /// A name that the program gave, with its domain and source line.
    Label(LabelId),
    /// A call stack.
    Stack(StackId),
}

impl Default for Name {
    fn default() -> Self {
        Self::Text(Str::EMPTY)
    }
}

impl Name {
    /// The text, or the empty string if it is another sort of name.
    pub fn text(self) -> Str {
        if let Self::Text(text) = self { text } else { Str::EMPTY }
    }
}

impl Event {
    /// An event with no correlation id. Arguments past [`MAX_ARGUMENTS`] are left out.
    pub fn new(time: Interval, name: Name, arguments: impl IntoIterator<Item = Option<Payload>>) -> Self {
        let mut event = Self { start: time.start, end: time.end.max(time.start), name, ..Self::default() };
        event.arguments.iter_mut().zip(arguments).for_each(|(slot, argument)| *slot = argument);
        event
    }

    /// When it was seen to happen. That is its interval, but for a sample of running code, which
    /// stands for a whole sampling period and was taken at the start of it.
    pub fn occupied(&self, kind: EventKind) -> Interval {
        let is_running_sample = kind == EventKind::Sample && !self.is_blocked();
        Interval::new(self.start, if is_running_sample { self.start } else { self.end })
    }

    /// The argument at `index`, if it is there and is a count, a size or an id.
    pub fn unsigned(&self, index: usize) -> Option<u64> {
        self.arguments.get(index).copied()??.to_u64()
    }

    fn is_blocked(&self) -> bool {
        self.arguments[0] == Some(Payload::Unsigned(1))
    }
}

impl Row for Event {
    type Key = (u64, Reverse<u64>);

    #[inline]
    fn key(&self) -> Self::Key {
        self.interval().outer_first()
    }

    #[inline]
    fn interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }

    fn write(&self, out: &mut RowWriter) {
        let (sort, id) = match self.name {
            Name::Text(text) => (0, text.0),
            Name::Label(label) => (1, label.0),
            Name::Stack(stack) => (2, stack.0),
        };
        let count = self.arguments.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        out.interval(self.interval());
        out.uint(u64::from(id) << 2 | sort);
        out.serial::<0>(self.correlation);
        out.uint(count as u64);
        self.arguments[..count].iter().for_each(|&argument| Payload::write(argument, out));
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (Interval { start, end }, name) = (input.interval()?, input.uint()?);
        let id = (name >> 2).try_into().ok()?;
        let name = match name & 3 {
            0 => Name::Text(Str(id)),
            1 => Name::Label(LabelId(id)),
            2 => Name::Stack(StackId(id)),
            _ => return None,
        };
        let correlation = input.serial::<0>()?.try_into().ok()?;
        let mut arguments = [None; MAX_ARGUMENTS];
        // A later release may give a kind more arguments than we have room for.
        for index in 0..input.u32()? as usize {
            let argument = Payload::read(input)?;
            if let Some(slot) = arguments.get_mut(index) {
                *slot = argument;
            }
        }
        Some(Self { start, end, name, correlation, arguments })
    }
}

/// The general events of one thread or track: a list for each kind that it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events(Vec<(EventKind, List<Event>)>);

static NONE: List<Event> = List::new();

impl Events {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.lists().all(|(_, list)| list.is_empty())
    }

    /// Those of one kind.
    pub fn of(&self, kind: EventKind) -> &List<Event> {
        self.lists().find(|&(own, _)| own == kind).map_or(&NONE, |(_, list)| list)
    }

    /// The same, to add to.
    pub fn of_mut(&mut self, kind: EventKind) -> &mut List<Event> {
        let index = self.0.binary_search_by_key(&kind, |(own, _)| *own).unwrap_or_else(|index| {
            self.0.insert(index, (kind, List::new()));
            index
        });
        &mut self.0[index].1
    }

    /// Adds one.
    pub fn push(&mut self, kind: EventKind, event: Event) {
        self.of_mut(kind).push(event);
    }

    /// Each kind's list, in the order of the kinds.
    pub fn lists(&self) -> impl Iterator<Item = (EventKind, &List<Event>)> {
        self.0.iter().map(|(kind, list)| (*kind, list))
    }

    /// The same, to change.
    pub fn lists_mut(&mut self) -> impl Iterator<Item = &mut List<Event>> {
        self.0.iter_mut().map(|(_, list)| list)
    }

    /// The marks.
    pub fn marks(&self) -> impl Iterator<Item = Mark> + Clone {
        self.iter(EventKind::Mark).filter_map(|event| {
            let Name::Label(label) = event.name else { return None };
            Some(Mark { time: event.start, label, payload: event.arguments[0] })
        })
    }

    /// Adds a mark.
    pub fn push_mark(&mut self, Mark { time, label, payload }: Mark) {
        self.push(EventKind::Mark, Event::new(Interval::new(time, time), Name::Label(label), [payload]));
    }

    /// The stack samples.
    pub fn samples(&self) -> impl Iterator<Item = Sample> + Clone {
        self.iter(EventKind::Sample).filter_map(|event| {
            let Name::Stack(stack) = event.name else { return None };
            let blocked = event.is_blocked();
            Some(Sample { time: event.start, ns: event.end - event.start, stack, blocked })
        })
    }

    /// Adds a stack sample.
    pub fn push_sample(&mut self, Sample { time, ns, stack, blocked }: Sample) {
        let (time, blocked) =
            (Interval::new(time, time.saturating_add(ns)), Payload::Unsigned(blocked.into()));
        self.push(EventKind::Sample, Event::new(time, Name::Stack(stack), [Some(blocked)]));
    }

    /// A counter's instants and values.
    pub fn counter_values(&self) -> impl Iterator<Item = (u64, f64)> + Clone {
        self.iter(EventKind::CounterValue)
            .filter_map(|event| Some((event.start, event.arguments[0]?.to_f64()?)))
    }

    /// Adds a counter's value.
    pub fn push_counter_value(&mut self, time: u64, value: f64) {
        let event = Event::new(Interval::new(time, time), Name::default(), [Some(Payload::Float(value))]);
        self.push(EventKind::CounterValue, event);
    }

    fn iter(&self, kind: EventKind) -> Iter<'_, Event> {
        self.of(kind).iter()
    }
}

/// A named instant: an [`Event`] of the kind `Mark`, with its fields named.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    /// When.
    pub time: u64,
    /// What it is called.
    pub label: LabelId,
    /// The value attached to it.
    pub payload: Option<Payload>,
}

/// Where a thread was for a stretch of time: an [`Event`] of the kind `Sample`, with its fields named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// When a running thread was sampled, or when a blocked one went to sleep.
    pub time: u64,
    /// The time that it stands for: the sampling period, or how long the thread was off the CPU.
    pub ns: u64,
    /// Its call stack.
    pub stack: StackId,
    /// The thread was asleep, on a lock or a read for example, over `time..time + ns`.
    pub blocked: bool,
}

impl Sample {
    /// When the thread was seen to be there: the whole of a sleep, but only an instant of running.
    pub fn occupied(&self) -> Interval {
        Interval::new(self.time, if self.blocked { self.time + self.ns } else { self.time })
    }
}
