//! Perfetto's tracks and track events. The field numbers are those of its `perfetto_trace.proto`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use nvtx_trace::FastMap;

use super::proto::Message;

/// A track's id.
#[derive(Clone, Copy)]
pub(super) struct TrackId(u64);

/// What a track is of.
pub(super) enum Subject<'a> {
    Process {
        pid: u32,
        name: &'a str,
    },
    Thread {
        pid: u32,
        tid: u64,
        name: &'a str,
    },
    /// Tracks of the same name and parent are shown as one.
    Plain {
        name: &'a str,
        parent: Option<TrackId>,
    },
    Counter {
        name: &'a str,
        parent: TrackId,
    },
}

/// The value of an event's argument. Empty text is left out.
#[derive(Clone, Copy)]
pub(super) enum Argument<'a> {
    Text(&'a str),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

mod packet {
    pub(super) const TIMESTAMP: u64 = 8;
    pub(super) const SEQUENCE_ID: u64 = 10;
    pub(super) const TRACK_EVENT: u64 = 11;
    pub(super) const INTERNED_DATA: u64 = 12;
    pub(super) const SEQUENCE_FLAGS: u64 = 13;
    pub(super) const TRACK_DESCRIPTOR: u64 = 60;
    pub(super) const STATE_CLEARED: u64 = 1;
    pub(super) const NEEDS_STATE: u64 = 2;
}

mod track {
    pub(super) const UUID: u64 = 1;
    pub(super) const NAME: u64 = 2;
    pub(super) const PROCESS: u64 = 3;
    pub(super) const THREAD: u64 = 4;
    pub(super) const PARENT: u64 = 5;
    pub(super) const COUNTER: u64 = 8;
    pub(super) const PID: u64 = 1;
    pub(super) const TID: u64 = 2;
    pub(super) const THREAD_NAME: u64 = 5;
    pub(super) const PROCESS_NAME: u64 = 6;
}

mod event {
    pub(super) const CATEGORY: u64 = 3;
    pub(super) const ARGUMENT: u64 = 4;
    pub(super) const TYPE: u64 = 9;
    pub(super) const NAME: u64 = 10;
    pub(super) const TRACK: u64 = 11;
    pub(super) const COUNTER_VALUE: u64 = 44;
    pub(super) const FLOW: u64 = 47;
}

mod argument {
    pub(super) const NAME: u64 = 1;
    pub(super) const UNSIGNED: u64 = 3;
    pub(super) const SIGNED: u64 = 4;
    pub(super) const FLOAT: u64 = 5;
    pub(super) const TEXT: u64 = 17;
}

/// The values of an event's `type`.
#[derive(Clone, Copy)]
pub(super) enum Phase {
    Begin = 1,
    End = 2,
    Instant = 3,
    Counter = 4,
}

/// The tables of strings, by their fields in `InternedData`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Table {
    Category = 1,
    Name = 2,
    ArgumentName = 3,
    ArgumentText = 29,
}

/// Writes a trace, one packet at a time.
pub(super) struct Packets<W> {
    output: W,
    pending: Message,
    tracks: u64,
    event: TrackEvent,
}

impl<W: Write> Packets<W> {
    pub(super) fn new(output: W) -> Self {
        let mut packets =
            Self { output, pending: Message::default(), tracks: 0, event: TrackEvent::default() };
        append(&mut packets.pending, packet::STATE_CLEARED, |_| {});
        packets
    }

    pub(super) fn track(&mut self, subject: Subject<'_>) -> TrackId {
        self.tracks += 1;
        let describe = |out: &mut Message| {
            out.number(track::UUID, self.tracks);
            match subject {
                Subject::Process { pid, name } => out.nested(track::PROCESS, |out| {
                    out.number(track::PID, pid.into()).bytes(track::PROCESS_NAME, name);
                }),
                Subject::Thread { pid, tid, name } => out.nested(track::THREAD, |out| {
                    out.number(track::PID, pid.into())
                        .number(track::TID, tid)
                        .bytes(track::THREAD_NAME, name);
                }),
                Subject::Plain { name, parent: None } => out.bytes(track::NAME, name),
                Subject::Plain { name, parent: Some(parent) } => {
                    out.bytes(track::NAME, name).number(track::PARENT, parent.0)
                }
                Subject::Counter { name, parent } => {
                    out.bytes(track::NAME, name).number(track::PARENT, parent.0).bytes(track::COUNTER, [])
                }
            };
        };
        append(&mut self.pending, packet::NEEDS_STATE, |out| {
            out.nested(packet::TRACK_DESCRIPTOR, describe);
        });
        TrackId(self.tracks)
    }

    /// Writes an event, which `describe` may give a name, arguments and flows.
    pub(super) fn event(
        &mut self,
        (track, time, phase): (TrackId, u64, Phase),
        describe: impl FnOnce(&mut TrackEvent),
    ) -> io::Result<()> {
        let event = &mut self.event;
        event.fields.0.clear();
        event.new_strings.0.clear();
        event.fields.number(event::TYPE, phase as u64).number(event::TRACK, track.0);
        describe(event);
        append(&mut self.pending, packet::NEEDS_STATE, |out| {
            out.number(packet::TIMESTAMP, time).bytes(packet::TRACK_EVENT, &event.fields.0);
            if !event.new_strings.0.is_empty() {
                out.bytes(packet::INTERNED_DATA, &event.new_strings.0);
            }
        });
        if self.pending.0.len() >= 1 << 16 {
            self.output.write_all(&self.pending.0)?;
            self.pending.0.clear();
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.output.write_all(&self.pending.0)?;
        self.output.flush()
    }
}

/// A trace is a list of packets, in its field 1.
fn append(trace: &mut Message, flags: u64, fill: impl FnOnce(&mut Message)) {
    trace.nested(1, |out| fill(out.number(packet::SEQUENCE_ID, 1).number(packet::SEQUENCE_FLAGS, flags)));
}

/// The event that is being described. Each string is spelled out once, with the first event to use it.
#[derive(Default)]
pub(super) struct TrackEvent {
    fields: Message,
    new_strings: Message,
    /// For each table, the id of each of its strings.
    ids: BTreeMap<Table, FastMap<String, u64>>,
    last_id: u64,
}

impl TrackEvent {
    fn intern(&mut self, table: Table, text: &str) -> u64 {
        let ids = self.ids.entry(table).or_default();
        if let Some(&id) = ids.get(text) {
            return id;
        }
        self.last_id += 1;
        ids.insert(text.to_owned(), self.last_id);
        self.new_strings.nested(table as u64, |entry| {
            entry.number(1, self.last_id).bytes(2, text);
        });
        self.last_id
    }

    pub(super) fn name(&mut self, category: &str, name: &str) -> &mut Self {
        let (category, name) = (self.intern(Table::Category, category), self.intern(Table::Name, name));
        self.fields.number(event::CATEGORY, category).number(event::NAME, name);
        self
    }

    pub(super) fn argument(&mut self, name: &str, value: Argument<'_>) -> &mut Self {
        let text = match value {
            Argument::Text("") => return self,
            Argument::Text(text) => self.intern(Table::ArgumentText, text),
            _ => 0,
        };
        let name = self.intern(Table::ArgumentName, name);
        self.fields.nested(event::ARGUMENT, |out| {
            out.number(argument::NAME, name);
            match value {
                Argument::Text(_) => out.number(argument::TEXT, text),
                Argument::Unsigned(number) => out.number(argument::UNSIGNED, number),
                Argument::Signed(number) => out.number(argument::SIGNED, number as u64),
                Argument::Float(number) => out.fixed(argument::FLOAT, number.to_bits()),
            };
        });
        self
    }

    /// An arrow joins the events that have the same flow.
    pub(super) fn flow(&mut self, id: u64) {
        self.fields.fixed(event::FLOW, id);
    }

    pub(super) fn counter_value(&mut self, value: f64) {
        self.fields.fixed(event::COUNTER_VALUE, value.to_bits());
    }
}
