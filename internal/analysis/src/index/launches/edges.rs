//! Finds the work whose call was under way when a recording of part of a run began or ended.
//!
//! CUPTI records a call as it returns, and only if it was recording when the call began too. So the last work of a
//! stream may lack its call although nothing was lost. So may all the work that was queued in it when the window opened.

use std::collections::{BTreeMap, BTreeSet};

use nvtx_trace::{List, ProcessId};

use super::rows::Launch;

/// Those calls, by process and correlation id.
#[derive(Clone, Debug, Default)]
pub(super) struct Edges(BTreeSet<(ProcessId, u32)>);

/// The correlation ids of the work at the ends of one stream that has no call.
#[derive(Default)]
struct Stream {
    /// All that comes before the first work with a call.
    queued: Vec<u32>,
    last: Option<u32>,
    has_calls: bool,
}

impl Stream {
    fn add(&mut self, launch: &Launch) {
        self.last = launch.call.is_none().then_some(launch.work.correlation);
        self.has_calls |= launch.call.is_some();
        if !self.has_calls && self.queued.last() != self.last.as_ref() {
            self.queued.extend(self.last);
        }
    }
}

impl Edges {
    pub(super) fn find(devices: &[List<Launch>]) -> Self {
        let mut edges = BTreeSet::new();
        for launches in devices {
            let mut streams: BTreeMap<_, Stream> = BTreeMap::new();
            for launch in launches {
                streams.entry((launch.work.process, launch.work.stream)).or_default().add(&launch);
            }
            for ((process, _), stream) in streams.into_iter().filter(|(_, stream)| stream.has_calls) {
                let lacking = stream.queued.into_iter().chain(stream.last).filter(|&id| id != 0);
                edges.extend(lacking.map(|id| (process, id)));
            }
        }
        Self(edges)
    }

    pub(super) fn has(&self, launch: &Launch) -> bool {
        self.0.contains(&(launch.work.process, launch.work.correlation))
    }
}
