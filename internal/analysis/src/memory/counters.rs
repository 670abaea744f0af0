//! Makes counters of the levels, so that every format draws and lists them as it does the program's own.

use std::sync::Arc;

use nvtx_trace::{Capture, EventKind, Events, Label, LabelId, Owner, ProcessId, Track};

/// What a counter shows.
#[derive(Clone, Copy, Debug)]
pub(super) enum Figure {
    Live,
    /// What is live, less what was at the start.
    Change,
    Reserved,
}

impl Figure {
    /// The name of its counter for the GPU with this ordinal. The first is also that of PyTorch's own.
    fn name(self, device: u32) -> String {
        match self {
            Self::Live => format!("GPU {device} bytes allocated"),
            Self::Change => format!("GPU {device} bytes allocated, change"),
            Self::Reserved => format!("GPU {device} bytes reserved"),
        }
    }
}

/// Adds the label of every counter that the capture may get. Once it is indexed, no label can be added.
pub(crate) fn name_counters(capture: &mut Capture) {
    let with_memory = capture.tracks.iter().filter(|track| !track.events.of(EventKind::Memory).is_empty());
    for owner in with_memory.map(|track| track.owner).collect::<Vec<_>>() {
        let Owner::Device(device) = owner else { continue };
        for figure in [Figure::Live, Figure::Change, Figure::Reserved] {
            let name = capture.intern(&figure.name(device));
            capture.intern_label(Label { name, ..Label::default() });
        }
    }
}

/// The values that one figure of a ledger takes.
#[derive(Debug, Default)]
pub(super) struct Values {
    events: Events,
    last: Option<(u64, i64)>,
}

impl Values {
    pub(super) fn push(&mut self, time: u64, bytes: i64) {
        if self.last.is_none_or(|(_, last)| last != bytes) {
            self.events.push_counter_value(time, bytes as f64);
            self.last = Some((time, bytes));
        }
    }

    /// The last value holds until `end`, and each is counted from `zero`.
    pub(super) fn finish(mut self, zero: i64, end: u64) -> Events {
        if let Some((_, bytes)) = self.last.filter(|&(time, _)| time < end) {
            self.events.push_counter_value(end, bytes as f64);
        }
        if zero != 0 {
            for (time, bytes) in std::mem::take(&mut self.events).counter_values() {
                self.events.push_counter_value(time, bytes - zero as f64);
            }
        }
        self.events.lists_mut().for_each(|list| list.finish());
        self.events
    }
}

/// A counter that is not yet in a capture.
#[derive(Debug)]
pub(crate) struct Curve {
    pub(super) process: ProcessId,
    pub(super) device: u32,
    pub(super) figure: Figure,
    pub(super) events: Events,
}

impl Curve {
    /// Adds it, unless the process has one of that name, as a PyTorch trace does.
    pub(crate) fn add_to(self, capture: &mut Arc<Capture>) {
        let Some(owner) = self.label(capture).map(Owner::Counter) else { return };
        if capture.tracks.iter().all(|track| (track.process, track.owner) != (self.process, owner)) {
            Arc::make_mut(capture).tracks.push(Track { process: self.process, owner, events: self.events });
        }
    }

    fn label(&self, capture: &Capture) -> Option<LabelId> {
        let wanted =
            Label { name: capture.strings.find(&self.figure.name(self.device))?, ..Label::default() };
        capture.labels.iter().find(|(_, label)| **label == wanted).map(|(id, _)| id)
    }
}
