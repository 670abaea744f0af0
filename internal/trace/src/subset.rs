//! A capture of some processes only, which is how each rank gets a file of its own.

use crate::{Capture, Counter, Device, Process, Resource, Thread, Work};

impl Capture {
    /// A copy with the events of the processes that `keep` accepts, and the devices that they used.
    pub fn only_processes(&self, keep: impl Fn(&Process) -> bool) -> Self {
        let mut processes = Vec::new();
        let renumber = |process: &Process| {
            keep(process).then(|| {
                processes.push(*process);
                processes.len() as u32 - 1
            })
        };
        let numbers: Vec<_> = self.processes.iter().map(renumber).collect();
        let number = |process: u32| numbers[process as usize];

        let thread = |thread: &Thread| Some(Thread { process: number(thread.process)?, ..thread.clone() });
        let counter =
            |counter: &Counter| Some(Counter { process: number(counter.process)?, ..counter.clone() });
        let resource =
            |resource: &Resource| Some(Resource { process: number(resource.process)?, ..*resource });
        let work = |work: &Work| Some(Work { process: number(work.process)?, ..*work });
        let device =
            |device: &Device| Device { work: device.work.iter().filter_map(work).collect(), ..*device };
        Self {
            processes,
            threads: self.threads.iter().filter_map(thread).collect(),
            devices: self.devices.iter().map(device).filter(|device| !device.work.is_empty()).collect(),
            counters: self.counters.iter().filter_map(counter).collect(),
            resources: self.resources.iter().filter_map(resource).collect(),
            strings: self.strings.clone(),
            labels: self.labels.clone(),
            stacks: self.stacks.clone(),
            windows: self.windows.clone(),
            warnings: self.warnings.clone(),
            ..*self
        }
    }
}
