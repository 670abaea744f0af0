//! The instances among a GPU's work and gaps.

use nvtx_trace::list::Row;
use nvtx_trace::{DeviceId, Id, Interval, WorkKind};

use super::{Holder, Instance, Instances, Longest};
use crate::base::Cause;
use crate::events::Events;
use crate::graph::PathKind;
use crate::index::{Launch, PathId, WorkName};
use crate::tables::CallSite;
use crate::tables::columns::About;

pub(super) fn instance_of(device: DeviceId, Launch { work, call }: &Launch) -> Instance {
    Instance {
        holder: Holder::Stream(device, work.process, work.stream),
        time: work.interval(),
        submitted: call.map(|call| (call.thread, call.time.start)),
    }
}

impl Instances<'_> {
    pub(super) fn add_work(&mut self) {
        let Events { capture, index, idle } = self.events;
        let (mut by_ids, mut sites) = (Longest::default(), index.call_sites.finder());
        for device in idle.devices() {
            for launch in index.launches.of(device) {
                let path = launch.call.map_or(PathId::ROOT, |call| call.position.path);
                let steady_path = self.steady.contains(launch.submitted()).then_some(path);
                let (work, site) = (launch.work, sites.of_work(&launch));
                let ids = (device, work.process, work.stream, WorkName::from(&work), site, steady_path);
                by_ids.offer(ids, instance_of(device, &launch));
            }
        }
        for ((device, process, stream, work, site, steady_path), instance) in by_ids.0 {
            let (name, pid) = (index.work_names.row_of(work), capture.processes[process].pid);
            let kind = match work.kind {
                WorkKind::Kernel if index.work_names.is_collective(work.name) => PathKind::Collective,
                WorkKind::Kernel => PathKind::Kernel,
                _ => PathKind::Copy,
            };
            let rows = [
                About::Work(name.to_owned(), None),
                About::Work(name.to_owned(), Some(device.index())),
                About::Stream(pid, stream.into()),
                About::Device(pid, capture.devices[device].ordinal.into()),
            ];
            for about in rows.into_iter().chain(steady_path.map(|path| self.on_path(kind, name, path))) {
                self.longest.offer(about, instance);
            }
            // Narrowing may keep a graph's replays, and leave out the calls that made its nodes.
            if let Some(site) = site {
                self.second_choices.offer(CallSite::about(self.events, site), instance);
            }
        }
    }

    pub(super) fn add_gaps(&mut self) {
        let Events { capture, idle, .. } = self.events;
        let (mut by_blame, mut by_process) = (Longest::default(), Longest::default());
        for device in idle.devices() {
            idle.for_each_gap(device, |gap, parts| {
                by_process.offer(gap.process, Instance::new(Holder::Gaps(device), gap.time));
                let (mut start, is_steady) = (gap.time.start, self.steady.contains(gap.time.start));
                for part in parts {
                    let time = Interval::new(start, start + part.ns);
                    by_blame
                        .offer((device, part.blame, is_steady), Instance::new(Holder::Parts(device), time));
                    start = time.end;
                }
            });
        }
        for ((device, blame, is_steady), instance) in by_blame.0 {
            let blame = idle.blame(blame);
            let range = self.paths.describe_across_steps(blame.path);
            self.longest.offer(About::Cause(device.index(), blame.cause, range), instance);
            let kind = match blame.cause {
                Cause::Host if is_steady => PathKind::Host,
                Cause::LaunchLatency if is_steady => PathKind::Latency,
                _ => continue,
            };
            self.longest.offer(self.on_path(kind, "", blame.path), instance);
        }
        for (process, instance) in by_process.0 {
            if let Some(rank) = capture.processes[process].rank {
                self.longest.offer(About::Rank(rank), instance);
            }
        }
    }
}
