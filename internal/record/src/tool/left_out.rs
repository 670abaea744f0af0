//! What NVTX's C interface can say and a capture does not keep.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nvtx_journal::Record;

use crate::events;

#[derive(Clone, Copy)]
pub(super) enum LeftOut {
    /// A counter that has a schema, or a part of a payload that is neither a number nor an enum.
    Structure,
    /// Events that are submitted after the fact.
    Deferred,
    /// The sum of a counter whose samples are changes.
    Deltas,
}

impl LeftOut {
    /// Says so in the report, once.
    #[cold]
    pub(super) fn warn(self) {
        static SAID: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
        if SAID[self as usize].swap(true, Relaxed) {
            return;
        }
        events::write(&Record::Warning(match self {
            Self::Structure => {
                "Of the structured payloads sent through NVTX's C interface, only numbers and enums are kept. \
                 Their other fields, and structured counters, are left out."
            }
            Self::Deferred => {
                "Events and counter samples that were submitted to NVTX after the fact are left out."
            }
            Self::Deltas => "A counter of changes shows each change as it was given, not their sum.",
        }));
    }
}
