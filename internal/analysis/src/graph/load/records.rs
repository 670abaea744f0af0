//! The records that say which stream or event a call is about.

use nvtx_trace::{Capture, Event, EventKind, FastMap, Interval, ProcessId, Str};

/// What a record says of one call.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::graph) struct Dependency {
    pub stream: Option<u32>,
    pub event: Option<u64>,
    /// Tells one recording of an event from the next.
    pub event_sync: Option<u64>,
    /// A host callback's function.
    pub name: Str,
}

/// Those of a stretch, by process and correlation id.
pub(in crate::graph) struct Records(FastMap<(ProcessId, u32), Dependency>);

impl Records {
    pub(super) fn new(capture: &Capture, time: Interval) -> Self {
        let mut records = FastMap::default();
        for track in &capture.tracks {
            for kind in [EventKind::Sync, EventKind::EventRecord, EventKind::HostCallback] {
                for event in &track.events.of(kind).within(time, |event| event) {
                    let argument = |name| argument(kind, &event, name);
                    let dependency = Dependency {
                        stream: argument("stream").map(|stream| stream as u32),
                        event: argument("event"),
                        event_sync: argument("event_sync"),
                        name: event.name.text(),
                    };
                    records.insert((track.process, event.correlation), dependency);
                }
            }
        }
        Self(records)
    }

    pub(super) fn of(&self, process: ProcessId, correlation: u32) -> Option<Dependency> {
        self.0.get(&(process, correlation)).copied().filter(|_| correlation != 0)
    }
}

/// An event's argument of this name, if it is a whole number.
pub(in crate::graph) fn argument(kind: EventKind, event: &Event, name: &str) -> Option<u64> {
    event.unsigned(kind.arguments().iter().position(|own| *own == name)?)
}
