//! Joins each piece of work to the call that submitted it, by process and correlation id.

mod candidates;
mod edges;
mod pageable;
mod rows;

use nvtx_trace::{Capture, DeviceId, Id, List, Work, WorkKind};

use self::candidates::Candidates;
use self::edges::Edges;
use self::pageable::PageableCalls;
pub use self::rows::{Launch, Submitter};
use super::paths::Paths;

/// The work of every device, each piece with its call.
#[derive(Clone, Debug, Default)]
pub struct Launches {
    /// For each device, in the order of its work.
    devices: Vec<List<Launch>>,
    pub(crate) pageable: PageableCalls,
    pub(crate) unlinked: Unlinked,
    /// The work that rightly has no call, and is not in `unlinked`.
    edges: Edges,
    /// Whether any work, before narrowing, is not a kernel.
    pub(crate) has_copies: bool,
}

/// How much work could not be joined to a call, or was joined against the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unlinked {
    pub without_call: u64,
    pub before_call: u64,
    /// These never have a call, and are not in `without_call`.
    pub migrations: u64,
}

impl Unlinked {
    #[inline]
    fn count(&mut self, launch: &Launch) {
        if launch.call.is_none() {
            let count =
                if launch.work.is_migration() { &mut self.migrations } else { &mut self.without_call };
            *count += 1;
        }
        self.before_call += u64::from(launch.work.start < launch.submitted());
    }
}

impl Launches {
    /// `is_work_name` gets, for each string, whether any work has it as its name.
    pub(super) fn new(
        capture: &Capture,
        omitted_copies: &List<Work>,
        paths: &mut Paths,
        is_work_name: &mut [bool],
    ) -> Self {
        let mut launches = Self::default();
        if capture.devices.is_empty() {
            return launches;
        }
        let candidates = Candidates::new(capture, paths);
        let mut submitter = candidates.finder();
        for device in &capture.devices {
            let link = |work: Work| {
                let launch = Launch { call: submitter(&work), work };
                launches.unlinked.count(&launch);
                launches.has_copies |= work.kind != WorkKind::Kernel;
                is_work_name[work.name.index()] = true;
                if let (WorkKind::Copy { pageable: true, .. }, Some(call)) = (work.kind, &launch.call) {
                    launches.pageable.add(call);
                }
                launch
            };
            let linked = device.work.iter().map(link).collect();
            launches.devices.push(linked);
        }
        for call in omitted_copies.iter().filter_map(|copy| submitter(&copy)) {
            launches.pageable.add(&call);
        }
        launches.pageable.finish();
        // Where no work has a call, there are no edges to find, and looking would keep the id of every piece.
        let some_lack_calls = (1..launches.count() as u64).contains(&launches.unlinked.without_call);
        if some_lack_calls && !capture.windows.is_empty() {
            launches.edges = Edges::find(&launches.devices);
            launches.recount();
        }
        launches
    }

    /// Those of one device, in the order of its work.
    pub fn of(&self, device: DeviceId) -> &List<Launch> {
        &self.devices[device]
    }

    /// Whether a conditional node of a graph ran this work. CUPTI ties such work to no call.
    pub(crate) fn is_conditional(&self, launch: &Launch) -> bool {
        launch.call.is_none()
            && launch.work.graph_node != 0
            && !self.edges.has(launch)
            && (self.unlinked.without_call as usize) < self.count()
    }

    /// How many there are.
    pub(crate) fn count(&self) -> usize {
        self.devices.iter().map(List::len).sum()
    }

    /// Those of each device.
    pub(crate) fn by_device(&self) -> &[List<Launch>] {
        &self.devices
    }

    /// Those of every device, one device after another.
    pub fn all(&self) -> impl Iterator<Item = Launch> {
        self.devices.iter().flatten()
    }

    /// Replaces each device's list with a part of it.
    pub(crate) fn narrow(&mut self, part: impl FnMut(&List<Launch>) -> List<Launch>) {
        self.devices = self.devices.iter().map(part).collect();
        if self.unlinked != Unlinked::default() {
            self.recount();
        }
    }

    fn recount(&mut self) {
        let mut unlinked = Unlinked::default();
        self.all().filter(|launch| !self.edges.has(launch)).for_each(|launch| unlinked.count(&launch));
        self.unlinked = unlinked;
    }
}
