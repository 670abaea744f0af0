//! Checks the ids and times of rows from a file, so that a damaged one cannot upset the analysis.

use crate::ids::{Id, Str};
use crate::interval::LATEST;
use crate::model::{Call, Capture, Event, Name, Payload, Range, Work};

/// The sizes of the tables that a block's rows may refer to.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) strings: usize,
    pub(super) labels: usize,
    pub(super) stacks: usize,
    pub(super) processes: usize,
}

impl Bounds {
    pub(super) fn of(capture: &Capture) -> Self {
        Self {
            strings: capture.strings.count(),
            labels: capture.labels.count(),
            stacks: capture.stacks.count(),
            processes: capture.processes.len(),
        }
    }

    #[inline]
    pub(super) fn range(self, range: &Range) -> bool {
        range.end <= LATEST && range.label.index() < self.labels && self.payload(range.payload)
    }

    #[inline]
    pub(super) fn call(self, call: &Call) -> bool {
        call.end <= LATEST && self.text(call.name)
    }

    #[inline]
    pub(super) fn work(self, work: &Work) -> bool {
        work.end <= LATEST && self.text(work.name) && work.process.index() < self.processes
    }

    pub(super) fn event(self, event: &Event) -> bool {
        let has_name = match event.name {
            Name::Text(text) => self.text(text),
            Name::Label(label) => label.index() < self.labels,
            Name::Stack(stack) => stack.index() < self.stacks,
        };
        event.end <= LATEST && has_name && event.arguments.iter().all(|&argument| self.payload(argument))
    }

    #[inline]
    fn text(self, text: Str) -> bool {
        text.index() < self.strings
    }

    #[inline]
    fn payload(self, payload: Option<Payload>) -> bool {
        if let Some(Payload::Fields(json)) = payload { self.text(json) } else { true }
    }
}
