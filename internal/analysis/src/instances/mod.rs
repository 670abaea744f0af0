//! Finds the longest event behind each row of the tables, so that a timeline can show it.
//!
//! This reads every event again, and so it runs only when a format asks. Each reading keeps the longest
//! event for every combination of ids, and only then gives those ids their names.

mod gpu;
mod host;
mod sampled;

use std::cmp::Reverse;
use std::hash::Hash;

use nvtx_trace::{DeviceId, EventKind, FastMap, Id, Interval, LabelId, ProcessId, ThreadId};

use crate::analysis::Analysis;
use crate::base::Site;
use crate::events::Events;
use crate::graph::PathKind;
use crate::index::{PathId, Paths};
use crate::tables::columns::About;
use crate::tails::{self, CallPart, SlowCall};

/// One event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The list that it is in.
    pub holder: Holder,
    /// From when to when.
    pub time: Interval,
    /// For a piece of work, the thread that submitted it, and when.
    pub submitted: Option<(ThreadId, u64)>,
}

/// A list of events of one sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// The steps.
    Steps,
    /// A device's gaps.
    Gaps(DeviceId),
    /// The parts of those.
    Parts(DeviceId),
    /// The work of a process on one stream of a device.
    Stream(DeviceId, ProcessId, u32),
    /// A thread's CUDA calls.
    Calls(ThreadId),
    /// Its push/pop ranges.
    Ranges(ThreadId),
    /// Its start/end ranges.
    Spans(ThreadId),
    /// Its general events of one kind.
    Events(ThreadId, EventKind),
    /// Its sleeps.
    Sleeps(ThreadId),
    /// The values of a counter.
    Counter(ProcessId, LabelId),
}

impl Instance {
    /// An event that is no piece of work.
    pub fn new(holder: Holder, time: Interval) -> Self {
        Self { holder, time, submitted: None }
    }

    /// Orders events from the shortest, and of equal ones from the last.
    fn rank(&self) -> impl Ord + use<> {
        (self.time.ns(), Reverse((self.time.start, self.holder)))
    }
}

impl From<tails::Event> for Instance {
    fn from(event: tails::Event) -> Self {
        match event {
            tails::Event::Range(place) if place.is_span => Self::new(Holder::Spans(place.thread), place.time),
            tails::Event::Range(place) => Self::new(Holder::Ranges(place.thread), place.time),
            tails::Event::Work(device, launch) => gpu::instance_of(device, &launch),
        }
    }
}

/// The longest event for each key.
#[derive(Debug)]
struct Longest<K>(FastMap<K, Instance>);

impl<K> Default for Longest<K> {
    fn default() -> Self {
        Self(FastMap::default())
    }
}

impl<K: Eq + Hash> Longest<K> {
    #[inline]
    fn offer(&mut self, key: K, instance: Instance) {
        let longest = self.0.entry(key).or_insert(instance);
        if instance.rank() > longest.rank() {
            *longest = instance;
        }
    }
}

/// The events that stand for the rows and the findings of an analysis. Several inputs have none.
#[derive(Debug)]
pub struct Instances<'a> {
    analysis: &'a Analysis,
    events: &'a Events,
    /// Those of the index, and any others that are met.
    paths: Paths,
    /// From the end of warm-up to the end of the last step.
    steady: Interval,
    longest: Longest<About>,
    /// For the rows that have no event of the sort that they are mainly about.
    second_choices: Longest<About>,
}

impl<'a> Instances<'a> {
    /// Reads the events.
    pub fn new(analysis: &'a Analysis) -> Self {
        let (events, steps) = (analysis.events(), analysis.summary().steps.as_ref());
        let mut instances = Self {
            analysis,
            events,
            paths: events.index.paths.clone(),
            steady: steps.map(|steps| steps.steady_time()).unwrap_or_default(),
            longest: Longest::default(),
            second_choices: Longest::default(),
        };
        instances.add_work();
        instances.add_gaps();
        instances.add_ranges();
        instances.add_calls();
        instances.add_general_events();
        instances.add_counters();
        instances.add_samples();
        instances.add_waits();
        instances
    }

    /// The longest event of a row or, of a counter, its greatest value. For a part of the critical path it
    /// is the longest past warm-up or, if the part is no event, its range or a typical step.
    pub fn longest(&self, about: &About) -> Option<Instance> {
        let own = self.longest.0.get(about).or_else(|| self.second_choices.0.get(about));
        own.copied().or_else(|| match about {
            About::OnPath(kind, name, range) => {
                self.nearest_to_path(*kind, name, range).or_else(|| self.typical_step())
            }
            About::Wait(sleeps) => self.sleep_of_the_same_culprit(sleeps),
            _ => None,
        })
    }

    /// The same call or work in any range, or else the range. The replay places work that has no call of its own.
    fn nearest_to_path(&self, kind: PathKind, name: &str, range: &Option<Site>) -> Option<Instance> {
        let same_name = match kind {
            PathKind::Call => self.longest.0.get(&About::Call(name.to_owned())),
            PathKind::Kernel | PathKind::Collective | PathKind::Copy => {
                self.longest.0.get(&About::Work(name.to_owned(), None))
            }
            _ => None,
        };
        let the_range = About::OnPath(PathKind::Host, String::new(), range.clone());
        same_name.or_else(|| self.second_choices.0.get(&the_range)).copied()
    }

    /// See [`Steps::typical`](crate::Steps::typical).
    pub fn typical_step(&self) -> Option<Instance> {
        let step = self.analysis.summary().steps.as_ref()?.typical()?;
        Some(Instance::new(Holder::Steps, step.time()))
    }

    /// The gap of the device at this index that begins at `start`, as a finding's does.
    pub fn gap(&self, device_index: usize, start: u64) -> Option<Instance> {
        let mut gaps = self.events.idle.gaps(self.device(device_index)?).lookup();
        let mut place = gaps.find(|other| other < start);
        let gap = gaps.next(&mut place).filter(|gap| gap.time.start == start)?;
        Some(Instance::new(Holder::Gaps(DeviceId::new(device_index)), gap.time))
    }

    /// The same for the longest piece of work that begins then.
    pub fn work(&self, device_index: usize, start: u64) -> Option<Instance> {
        let device = self.device(device_index)?;
        let launches = self.events.index.launches.of(device).iter();
        let until_then = launches.take_while(|launch| launch.work.start <= start);
        let starting = until_then.filter(|launch| launch.work.start == start);
        starting.map(|launch| gpu::instance_of(device, &launch)).max_by_key(Instance::rank)
    }

    /// A slow call's range or, for a future that has no range for its life, its longest poll.
    pub fn slow_call(call: &SlowCall) -> Option<Instance> {
        call.event.map(Instance::from)
    }

    /// The event with the longest stretch of a part of one.
    pub fn call_part(part: &CallPart) -> Option<Instance> {
        part.event.map(Instance::from)
    }

    fn device(&self, index: usize) -> Option<DeviceId> {
        self.events.idle.devices().find(|device| device.index() == index)
    }

    fn on_path(&self, kind: PathKind, name: &str, path: PathId) -> About {
        About::OnPath(kind, name.to_owned(), self.paths.describe_across_steps(path))
    }
}
