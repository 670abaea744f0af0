//! A capture, with what the first stages worked out about each of its events.

use std::sync::Arc;

use nvtx_trace::{Capture, DeviceId};

use crate::idle::{Gap, Idle, RawGap, RawPart};
use crate::index::Index;

/// What listings, timelines and exports are made from. All of it is streamed from packed lists.
#[derive(Clone, Debug, Default)]
pub struct Events {
    /// The events, narrowed if the analysis is.
    pub capture: Arc<Capture>,
    /// Their names, and the call behind each piece of work.
    pub index: Index,
    /// Every gap, explained.
    pub idle: Idle,
}

impl Events {
    /// The public form of a gap.
    pub fn gap(&self, device: DeviceId, gap: &(RawGap, Vec<RawPart>)) -> Gap {
        Gap::new(&self.capture, &self.index, &self.idle, device, gap)
    }
}
