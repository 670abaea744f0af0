//! Perfetto ends the last slice begun on a track, so slices that overlap without nesting need more tracks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use nvtx_trace::Interval;

use super::packets::{Packets, Phase, Subject, TrackEvent, TrackId};

/// One row of the timeline: a track on which slices nest, and spare ones for those that do not.
pub(super) struct Lanes {
    /// The nesting track, if there is one, and the ends of the slices open on it.
    main: Option<TrackId>,
    open: Vec<u64>,
    spare_name: String,
    parent: TrackId,
    spares: Vec<TrackId>,
    /// When each spare falls free.
    free_at: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Lanes {
    /// Slices nest on `track` where they can.
    pub(super) fn nesting(track: TrackId) -> Self {
        Self { main: Some(track), ..Self::flat(track, "overlapping".to_owned()) }
    }

    /// Slices lie side by side, on tracks that have this name.
    pub(super) fn flat(parent: TrackId, spare_name: String) -> Self {
        Self {
            main: None,
            open: Vec::new(),
            spare_name,
            parent,
            spares: Vec::new(),
            free_at: BinaryHeap::new(),
        }
    }

    /// Slices must come in order of start, the longest first.
    pub(super) fn slice(
        &mut self,
        packets: &mut Packets<impl Write>,
        Interval { start, end }: Interval,
        describe: impl FnOnce(&mut TrackEvent),
    ) -> io::Result<()> {
        self.close_until(packets, start)?;
        if let Some(track) = self.main.filter(|_| self.open.last().is_none_or(|outer| end <= *outer)) {
            self.open.push(end);
            return packets.event((track, start, Phase::Begin), describe);
        }
        let index = match self.free_at.peek() {
            Some(&Reverse((time, index))) if time <= start => {
                self.free_at.pop();
                index
            }
            _ => {
                self.spares.push(
                    packets.track(Subject::Plain { name: &self.spare_name, parent: Some(self.parent) }),
                );
                self.spares.len() - 1
            }
        };
        self.free_at.push(Reverse((end, index)));
        packets.event((self.spares[index], start, Phase::Begin), describe)?;
        packets.event((self.spares[index], end, Phase::End), |_| {})
    }

    /// Ends the nested slices that are over by `time`.
    pub(super) fn close_until(&mut self, packets: &mut Packets<impl Write>, time: u64) -> io::Result<()> {
        while let (Some(track), Some(end)) = (self.main, self.open.pop_if(|end| *end <= time)) {
            packets.event((track, end, Phase::End), |_| {})?;
        }
        Ok(())
    }
}
