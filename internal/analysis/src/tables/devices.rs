//! The table of GPUs, each with its idle time by cause and range.

use std::cell::RefCell;
use std::cmp::Reverse;

use nvtx_trace::{DeviceId, Interval, List, Work, WorkKind, enumerate};

use crate::base::{Cause, FULL_QUEUE, Site};
use crate::events::Events;
use crate::idle::{RawGap, RawPart};
use crate::index::{Busy, BusySplitter, SiteId};
use crate::recurrence::{Frequency, Grouping, Split, Tally, split};
use crate::steps::Steps;
use crate::waits::WaitReason;

/// A physical GPU.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Device {
    /// Its CUDA ordinal.
    pub id: u32,
    /// Its UUID.
    pub uuid: Option<String>,
    /// The machine that it is in.
    pub host: Option<String>,
    /// Its product name.
    pub name: Option<String>,
    /// The rank that used it, if just one did.
    pub rank: Option<u32>,
    /// The union of its work, across streams and processes.
    pub busy_ns: u64,
    /// The part of `busy_ns` in which a kernel other than a collective ran.
    pub compute_ns: u64,
    /// The part in which a collective ran, and no other kernel.
    pub collective_ns: u64,
    /// The rest, in which only copies and memsets ran.
    pub copy_ns: u64,
    /// The sum of its gaps.
    pub idle_ns: u64,
    /// How many gaps there are.
    pub gap_count: u64,
    /// All of `idle_ns` by cause and range, largest first.
    pub causes: Vec<CauseTotal>,
}

/// The idle time of one device that has one cause in one range.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CauseTotal {
    /// The cause.
    pub cause: Cause,
    /// The innermost range.
    pub range: Option<Site>,
    /// The idle time.
    pub ns: u64,
    /// How many gaps it is part of.
    pub count: u64,
    /// Whether most of it comes back again and again, and so grows with the length of the run.
    pub recurring: bool,
    /// For a range of the allocator or GC hook, the bytes that it handled.
    pub bytes: Option<u64>,
    /// How it is spread over the run.
    #[doc(hidden)]
    pub frequency: Frequency,
    /// What more is known about it.
    #[doc(hidden)]
    pub detail: CauseDetail,
}

/// What more is known about a [`CauseTotal`] than its cause.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum CauseDetail {
    /// Nothing.
    #[default]
    None,
    /// Most of it is in calls that copy pageable memory.
    PageableCopies,
    /// Nearly all of it is in the call of this name.
    InsideCall(String),
    /// In most of it, a call waited for room in the driver's queue.
    FullQueue,
    /// It is one load, before the kernel of this name.
    LoadingKernel(String),
    /// Its longest wait is for a migration of managed memory, which no call submits.
    PageMigration,
    /// In most of it, the thread did not run.
    Waiting(WaitReason),
}

/// Whether `step 1`, `step 2` and so on are one range or many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StepNames {
    /// One, so that what recurs in every step can be seen to.
    Together,
    Apart,
}

/// `time` is the time that the analysis is about.
pub(crate) fn devices(
    events: &Events,
    steps: Option<&Steps>,
    time: Interval,
    step_names: StepNames,
) -> Vec<Device> {
    let capture = &*events.capture;
    let grouping = ByCauseAndRange::new(events, step_names);
    let rows = enumerate(&capture.devices).map(|(id, device): (DeviceId, _)| {
        let causes = causes(events, id, steps, &grouping, step_names);
        let (busy, rank) = busy_and_rank(events, &device.work, time);
        Device {
            id: device.ordinal,
            uuid: capture.strings.owned(device.uuid),
            host: capture.strings.owned(device.host),
            name: capture.strings.owned(device.name),
            rank,
            busy_ns: busy.ns(),
            compute_ns: busy.compute_ns,
            collective_ns: busy.collective_ns,
            copy_ns: busy.copy_ns,
            idle_ns: events.idle.idle_ns(id),
            gap_count: events.idle.gaps(id).len() as u64,
            causes,
        }
    });
    rows.collect()
}

/// For each device, the causes of the gaps whose work was submitted at a time that `is_counted`.
pub(crate) fn causes_among(events: &Events, is_counted: impl FnMut(u64) -> bool) -> Vec<Vec<CauseTotal>> {
    let grouping = Among(ByCauseAndRange::new(events, StepNames::Together), RefCell::new(is_counted));
    events.idle.devices().map(|id| causes(events, id, None, &grouping, StepNames::Together)).collect()
}

fn causes(
    events: &Events,
    device: DeviceId,
    steps: Option<&Steps>,
    grouping: &impl Grouping<Key = (Cause, Option<SiteId>)>,
    step_names: StepNames,
) -> Vec<CauseTotal> {
    let groups = split(&events.idle, [device].into_iter(), steps, grouping).into_iter();
    let mut causes: Vec<_> = groups.map(|(key, split)| cause_total(events, key, split, step_names)).collect();
    causes
        .sort_unstable_by(|a, b| (Reverse(a.ns), a.cause, &a.range).cmp(&(Reverse(b.ns), b.cause, &b.range)));
    causes
}

/// The union of the work within `time`, and the rank that submitted it, if just one did.
fn busy_and_rank(events: &Events, work: &List<Work>, time: Interval) -> (Busy, Option<u32>) {
    let rank_of = |work: &Work| events.capture.processes[work.process].rank;
    let mut busy = Busy::default();
    let mut splitter = BusySplitter::new(&events.index.work_names, time, |(), part| busy.add(part));
    let mut rank = work.iter().next().as_ref().and_then(rank_of);
    for work in work {
        splitter.add(&work, ());
        if rank_of(&work) != rank {
            rank = None;
        }
    }
    splitter.finish();
    (busy, rank)
}

/// The group of each blame.
struct ByCauseAndRange(Vec<(Cause, Option<SiteId>)>);

impl ByCauseAndRange {
    fn new(events: &Events, step_names: StepNames) -> Self {
        let paths = &events.index.paths;
        let site = |path| {
            if step_names == StepNames::Together { paths.site_across_steps(path) } else { paths.site(path) }
        };
        Self(events.idle.blames().iter().map(|blame| (blame.cause, site(blame.path))).collect())
    }
}

/// The same groups, of the gaps whose work was submitted at a time that the function accepts.
struct Among<F>(ByCauseAndRange, RefCell<F>);

impl<F: FnMut(u64) -> bool> Grouping for Among<F> {
    type Key = (Cause, Option<SiteId>);

    fn keys(&self, gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<Self::Key>>) {
        if self.1.borrow_mut()(gap.submitted) {
            self.0.keys(gap, parts, keys);
        } else {
            keys.extend(parts.iter().map(|_| None));
        }
    }

    fn is_lazy(key: Self::Key) -> bool {
        ByCauseAndRange::is_lazy(key)
    }
}

impl Grouping for ByCauseAndRange {
    type Key = (Cause, Option<SiteId>);

    #[inline]
    fn keys(&self, _gap: &RawGap, parts: &[RawPart], keys: &mut Vec<Option<Self::Key>>) {
        keys.extend(parts.iter().map(|part| Some(self.0[part.blame])));
    }

    fn is_lazy((cause, _): Self::Key) -> bool {
        cause == Cause::ModuleLoad
    }
}

fn cause_total(
    events: &Events,
    (cause, site): (Cause, Option<SiteId>),
    mut split: Split,
    step_names: StepNames,
) -> CauseTotal {
    let (sites, frequency) = (&events.index.paths.sites, split.overall());
    let mut all = split.once;
    all.take_from(&mut split.again);
    CauseTotal {
        cause,
        range: site.map(|site| match step_names {
            StepNames::Together => sites.describe_across_steps(site),
            StepNames::Apart => sites.describe(site),
        }),
        ns: all.ns,
        count: all.gaps,
        recurring: frequency.recurs(),
        bytes: all.bytes,
        frequency,
        detail: detail(events, cause, &all).unwrap_or_default(),
    }
}

fn detail(events: &Events, cause: Cause, tally: &Tally) -> Option<CauseDetail> {
    match cause {
        Cause::Host => tally.mostly(&events.idle, |blame| blame.host?.reason)?.map(CauseDetail::Waiting),
        Cause::CopyCall => {
            tally.mostly(&events.idle, |blame| blame.pageable)?.then_some(CauseDetail::PageableCopies)
        }
        Cause::Sync | Cause::Memory | Cause::OtherCall => {
            let call = tally.top_call(&events.idle, &events.capture.strings, cause)?;
            call.is_alone.then_some(CauseDetail::InsideCall(call.name))
        }
        Cause::LaunchCall => {
            let api = &events.capture.strings[tally.mostly(&events.idle, |blame| blame.api)?];
            (api == FULL_QUEUE).then_some(CauseDetail::FullQueue)
        }
        Cause::Unknown => tally.longest?.gap.after.is_migration().then_some(CauseDetail::PageMigration),
        Cause::ModuleLoad if tally.gaps == 1 => {
            let after = tally.longest?.gap.after;
            (after.kind == WorkKind::Kernel)
                .then(|| CauseDetail::LoadingKernel(events.index.work_names.get(after).to_owned()))
        }
        _ => None,
    }
}
