//! Follows each process's device memory through the run: how much is live, who allocated it, and whether it
//! grows with every step.
//!
//! A level rests on everything before it, so each ledger reads from the capture's start however the analysis is
//! narrowed, and only what it notes is limited to the scope.

mod account;
mod counters;
mod growth;
mod ledger;
mod origins;

use nvtx_trace::{
    Capture, Event, EventKind, FastMap, FastSet, Interval, List, MemoryArguments, MemoryOperation, Owner,
    ProcessId, Str,
};

use self::account::Account;
pub(crate) use self::counters::{Curve, name_counters};
pub use self::growth::Growth;
pub use self::ledger::MemoryCoverage;
use self::origins::Origins;
use crate::base::{Frame, Site};
use crate::index::Index;
use crate::narrow::Selection;
use crate::steps::Steps;
use crate::tables::{AllocationStats, MemoryStats};

/// What a capture says of device memory.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// One for each process on each GPU.
    pub usage: Vec<MemoryStats>,
    /// Not yet merged.
    pub allocations: Vec<AllocationStats>,
    pub curves: Vec<Curve>,
    pub leaks: Vec<Leak>,
}

/// One process's memory on one GPU grows with the steps.
#[derive(Clone, Debug)]
pub(crate) struct Leak {
    pub growth: Growth,
    /// Where the most of it is allocated, if that can be told.
    pub range: Option<Site>,
    pub call_site: Option<Frame>,
    pub device_index: usize,
    /// The start of a step in which it grows.
    pub start_ns: u64,
}

/// What the ledgers are kept from.
pub(crate) struct MemoryInput<'a> {
    pub selection: &'a Selection,
    pub index: &'a Index,
    /// None if growth is not asked about.
    pub steps: Option<&'a Steps>,
    /// From the first event in scope to the last.
    pub extent: Interval,
    /// Records of any kind are known to be missing.
    pub lacks_records: bool,
}

/// An event of memory, with its fields named.
#[derive(Clone, Copy, Debug)]
struct Change {
    time: u64,
    operation: MemoryOperation,
    arguments: MemoryArguments,
}

impl Memory {
    pub(crate) fn new(input: &MemoryInput) -> Self {
        let (Selection { capture, scope, whole, device: wanted, .. }, mut memory) =
            (input.selection, Self::default());
        let on_devices = capture.tracks.iter().filter_map(|track| match track.owner {
            Owner::Device(ordinal) => Some((track.process, ordinal, track.events.of(EventKind::Memory))),
            _ => None,
        });
        let in_scope =
            on_devices.filter(|(process, _, own)| !own.is_empty() && !scope.processes[*process].is_empty());
        let mut tracks: Vec<_> = in_scope.collect();
        if tracks.is_empty() {
            return memory;
        }
        tracks.sort_by_key(|&(process, ordinal, _)| (process, ordinal));
        let (users, names) = (users_of_devices(whole), operation_names(capture));
        for (process, ordinal, own) in tracks {
            let device = device_of(whole, &users, process, ordinal).map(|index| &whole.devices[index]);
            if wanted.is_some_and(|wanted| wanted != device.map_or(ordinal, |device| device.ordinal)) {
                continue;
            }
            let device_index = device.and_then(|own| {
                let identity = (own.ordinal, own.uuid, own.host);
                capture.devices.iter().position(|kept| (kept.ordinal, kept.uuid, kept.host) == identity)
            });
            let of_process =
                capture.tracks.iter().find(|track| (track.process, track.owner) == (process, Owner::Process));
            let shared =
                of_process.map(|track| track.events.of(EventKind::Memory).clone()).unwrap_or_default();
            let has_missed =
                changes(&shared, &names).any(|change| change.operation == MemoryOperation::Missed);
            let mut account = Account::new(input, process, Origins::new(capture, process, input.index));
            for change in in_order(changes(&shared, &names), changes(own, &names)) {
                if change.time >= scope.time.end {
                    break;
                }
                account.enter(change);
            }
            account.close(ordinal, device_index.unwrap_or(0), has_missed || input.lacks_records, &mut memory);
        }
        memory
    }
}

fn operation_names(capture: &Capture) -> FastMap<Str, MemoryOperation> {
    let names = MemoryOperation::NAMES.into_iter();
    names.filter_map(|(operation, name)| Some((capture.strings.find(name)?, operation))).collect()
}

fn changes(events: &List<Event>, names: &FastMap<Str, MemoryOperation>) -> impl Iterator<Item = Change> {
    events.iter().map(|event| Change {
        time: event.start,
        // What a later release added may have changed anything.
        operation: names.get(&event.name.text()).copied().unwrap_or(MemoryOperation::Missed),
        arguments: std::array::from_fn(|index| event.unsigned(index)).into(),
    })
}

/// Both sequences as one. At the same instant, those of the `first` come first.
fn in_order(
    first: impl Iterator<Item = Change>,
    second: impl Iterator<Item = Change>,
) -> impl Iterator<Item = Change> {
    let (mut first, mut second) = (first.peekable(), second.peekable());
    std::iter::from_fn(move || {
        first
            .next_if(|own| second.peek().is_none_or(|other| own.time <= other.time))
            .or_else(|| second.next())
    })
}

/// The processes that have work on each device, or nothing where a process's ordinals are the capture's.
fn users_of_devices(capture: &Capture) -> Vec<FastSet<ProcessId>> {
    if capture.processes.len() < 2 || capture.devices.len() < 2 {
        return Vec::new();
    }
    capture.devices.iter().map(|device| device.work.iter().map(|work| work.process).collect()).collect()
}

/// The index of the device that a process knows by this ordinal. Each process may number them differently.
fn device_of(
    capture: &Capture,
    users: &[FastSet<ProcessId>],
    process: ProcessId,
    ordinal: u32,
) -> Option<usize> {
    let is_used = |index: &usize| users.get(*index).is_none_or(|users| users.contains(&process));
    let used: Vec<_> = (0..capture.devices.len()).filter(is_used).collect();
    let same = used.iter().copied().find(|&index| capture.devices[index].ordinal == ordinal);
    same.or(used.first().copied().filter(|_| used.len() == 1 && !users.is_empty()))
}
