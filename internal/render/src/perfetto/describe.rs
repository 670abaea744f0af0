//! The name and the arguments of each kind of slice.

use nvtx_trace::{Capture, Event, EventKind, Label, Payload, Range};

use super::packets::Argument::{self, Float, Signed, Text, Unsigned};
use super::packets::TrackEvent;
use crate::events;

pub(super) fn range(out: &mut TrackEvent, capture: &Capture, range: Range) {
    let own = &capture.labels[range.label];
    out.name("range", &capture.strings[own.name]);
    out.argument("end", Text(if range.cut_short { "cut short" } else { "" }));
    label(out, capture, own);
    if let Some(payload) = range.payload {
        out.argument("payload", argument(capture, payload));
    }
}

/// A general event of any kind.
pub(super) fn event(out: &mut TrackEvent, capture: &Capture, kind: EventKind, event: &Event) {
    out.name(kind.as_str(), &events::name(capture, kind, event.name));
    if let Some(own) = events::label(capture, event) {
        label(out, capture, own);
    }
    for (name, value) in events::arguments(kind, event) {
        out.argument(name, argument(capture, value));
    }
    if event.correlation != 0 {
        out.argument("correlation", Unsigned(event.correlation.into()));
    }
}

/// All of a label but its name.
pub(super) fn label(out: &mut TrackEvent, capture: &Capture, label: &Label) {
    for (name, text) in [("domain", label.domain), ("category", label.category), ("file", label.file)] {
        out.argument(name, Text(&capture.strings[text]));
    }
    if label.line != 0 {
        out.argument("line", Unsigned(label.line.into()));
    }
}

fn argument(capture: &Capture, payload: Payload) -> Argument<'_> {
    match payload {
        Payload::Unsigned(number) => Unsigned(number),
        Payload::Signed(number) => Signed(number),
        Payload::Float(number) => Float(number),
        Payload::Fields(json) => Text(&capture.strings[json]),
    }
}
