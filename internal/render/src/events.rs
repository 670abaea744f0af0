//! What the listing, the timeline and the exports say of events, whatever their kind.
//!
//! For a general event that comes from [`EventKind::as_str`] and [`EventKind::arguments`], so a new kind
//! is shown everywhere with no change to this crate.

use std::borrow::Cow;

use nvtx_analysis::index::Position;
use nvtx_analysis::tables::hot_function_of;
use nvtx_analysis::waits::Place;
use nvtx_trace::{
    Capture, Event, EventKind, Label, Name, Owner, Payload, ProcessId, ResourceKind, ThreadId, Track,
};

use crate::document::Document;

/// The arguments that an event has, each with its name.
pub(crate) fn arguments(kind: EventKind, event: &Event) -> impl Iterator<Item = (&'static str, Payload)> {
    let named = kind.arguments().iter().zip(event.arguments);
    named.filter_map(|(&name, value)| Some((name, value?)))
}

/// The same on one line, such as `stream = 7, event = 2`.
pub(crate) fn arguments_text(capture: &Capture, kind: EventKind, event: &Event) -> String {
    let each =
        arguments(kind, event).map(|(name, value)| format!("{name} = {}", value.to_text(&capture.strings)));
    each.collect::<Vec<_>>().join(", ")
}

/// The domain, source line and category of an event that the program named.
pub(crate) fn label<'a>(capture: &'a Capture, event: &Event) -> Option<&'a Label> {
    if let Name::Label(label) = event.name { Some(&capture.labels[label]) } else { None }
}

/// A kind's name for people.
pub(crate) fn kind_name(kind: EventKind) -> String {
    kind.as_str().replace('_', " ")
}

/// The name that the program last gave a stream.
pub(crate) fn stream_name(capture: &Capture, process: ProcessId, stream: u32) -> Option<&str> {
    let wanted = (ResourceKind::Stream, process, u64::from(stream));
    let resource = capture.resources.iter().rfind(|named| (named.kind, named.process, named.id) == wanted)?;
    Some(&capture.strings[resource.name])
}

/// What the events of one kind on a track are called together, such as `sync` or `sync on GPU 1`.
pub(crate) fn track_name(capture: &Capture, track: &Track, kind: EventKind) -> String {
    let kind = kind_name(kind);
    match track.owner {
        Owner::Process => kind,
        Owner::Device(ordinal) => format!("{kind} on GPU {ordinal}"),
        Owner::Counter(label) => format!("{kind} of {}", &capture.strings[capture.labels[label].name]),
    }
}

/// Whether these are the values of a named counter, which formats show as a curve and not as events.
pub(crate) fn is_counter(track: &Track, kind: EventKind) -> bool {
    kind == EventKind::CounterValue && matches!(track.owner, Owner::Counter(_))
}

/// Whether a timeline has a lane for these events. Those of memory are drawn as the counters that they add up to.
pub(crate) fn has_lane(track: &Track, kind: EventKind) -> bool {
    !is_counter(track, kind) && kind != EventKind::Memory
}

/// Whether events of this kind are things that happened. The others only link events to each other.
pub(crate) fn is_shown(kind: EventKind) -> bool {
    !matches!(kind, EventKind::GraphNode | EventKind::CallSite)
}

/// An event's own name or, if it has none, its kind's.
pub(crate) fn name(capture: &Capture, kind: EventKind, name: Name) -> Cow<'_, str> {
    match capture.name(name) {
        "" => kind_name(kind).into(),
        own => own.into(),
    }
}

/// A thread's name or, failing that, its id.
pub(crate) fn thread_name(capture: &Capture, id: ThreadId) -> String {
    let thread = &capture.threads[id];
    capture.strings.non_empty(thread.name).map_or_else(|| format!("thread {}", thread.tid), str::to_owned)
}

/// A sleep is named after its function or, with no samples, its range.
pub(crate) fn sleep_name(document: &Document, place: Place) -> String {
    let function =
        place.stack.and_then(|stack| Some(hot_function_of(document.capture(), stack)?.frame.function));
    let range =
        || Some(document.index().paths.range_at(Position { path: place.path, own_label: None })?.name);
    function.or_else(range).map_or_else(|| "waits".to_owned(), |name| format!("waits in {name}"))
}
