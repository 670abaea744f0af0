//! A capture of some processes only, which is how each rank gets a file of its own.

use crate::ids::{Id, ProcessId};
use crate::model::{Capture, Device, Process, Resource, Thread, Track, Work};

impl Capture {
    /// A copy with the events of the processes that `keep` accepts, and the devices that they used.
    pub fn only_processes(&self, keep: impl Fn(&Process) -> bool) -> Self {
        let mut processes = Vec::new();
        let renumber = |process: &Process| {
            keep(process).then(|| {
                processes.push(*process);
                ProcessId::new(processes.len() - 1)
            })
        };
        let new_ids: Vec<_> = self.processes.iter().map(renumber).collect();

        let thread = |thread: &Thread| Some(Thread { process: new_ids[thread.process]?, ..thread.clone() });
        let track = |track: &Track| Some(Track { process: new_ids[track.process]?, ..track.clone() });
        let resource =
            |resource: &Resource| Some(Resource { process: new_ids[resource.process]?, ..*resource });
        let work = |work: Work| Some(Work { process: new_ids[work.process]?, ..work });
        let device =
            |device: &Device| Device { work: device.work.iter().filter_map(work).collect(), ..*device };
        Self {
            processes,
            threads: self.threads.iter().filter_map(thread).collect(),
            devices: self.devices.iter().map(device).filter(|device| !device.work.is_empty()).collect(),
            tracks: self.tracks.iter().filter_map(track).collect(),
            resources: self.resources.iter().filter_map(resource).collect(),
            ..self.clone()
        }
    }
}
