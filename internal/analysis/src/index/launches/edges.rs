//! Finds the work whose call was under way when a recording of part of a run began or ended.
//!
//! CUPTI records a call as it returns, and only if it was recording when the call began too. So the first and the
//! last work of a stream may lack its call although nothing was lost.

use std::collections::{BTreeMap, BTreeSet};

use nvtx_trace::{List, ProcessId};

use super::rows::Launch;

/// Those calls, by process and correlation id.
#[derive(Clone, Debug, Default)]
pub(super) struct Edges(BTreeSet<(ProcessId, u32)>);

impl Edges {
    pub(super) fn find(devices: &[List<Launch>]) -> Self {
        let mut edges = BTreeSet::new();
        for launches in devices {
            // For each stream: its first work, its last, and whether any has a call.
            let mut streams = BTreeMap::new();
            for launch in launches {
                let stream = streams
                    .entry((launch.work.process, launch.work.stream))
                    .or_insert((launch, launch, false));
                *stream = (stream.0, launch, stream.2 || launch.call.is_some());
            }
            let ends =
                streams.into_values().filter(|stream| stream.2).flat_map(|(first, last, _)| [first, last]);
            let lacking = ends.filter(|launch| launch.call.is_none() && launch.work.correlation != 0);
            edges.extend(lacking.map(|launch| (launch.work.process, launch.work.correlation)));
        }
        Self(edges)
    }

    pub(super) fn has(&self, launch: &Launch) -> bool {
        self.0.contains(&(launch.work.process, launch.work.correlation))
    }
}
