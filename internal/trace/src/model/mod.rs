//! What happened in a run, whoever recorded it. Instants are nanoseconds from the capture's start.

mod capture;
mod costs;
mod event;
mod fields;
mod packed;
mod payload;
mod ready;

pub use capture::{Capture, Device, Frame, Label, Owner, Process, Resource, Thread, Track};
pub use costs::{Cost, Recorder};
pub use event::{Event, Events, Mark, Name, Sample};
pub use packed::{Call, Range, Work};
pub use payload::Payload;
pub use ready::{Readied, Ready};
