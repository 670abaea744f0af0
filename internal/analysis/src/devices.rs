//! Each device's totals, and its gaps in their public form.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nvtx_trace::{Capture, FastMap, Work, WorkKind};

use super::cursor::RangeCursor;
use super::group::Group;
use super::idle::RawGap;
use super::recurrence::{Share, Split, total};
use super::{Events, function_name, owned, sum};
use crate::render::units;
use crate::{Cause, CauseTotal, Device, Gap, Part, Site, Steps};

/// How many of a device's longest gaps are kept whole.
pub(crate) const KEPT_GAPS: usize = 100;

pub(super) fn devices(events: &mut Events, steps: Option<&Steps>, time: (u64, u64)) -> Vec<Device> {
    let capture = events.capture.clone();
    let devices = capture.devices.iter().enumerate().map(|(index, device)| Device {
        id: device.id,
        uuid: owned(&capture, device.uuid),
        host: owned(&capture, device.host),
        name: owned(&capture, device.name),
        rank: only_rank(&capture, &device.work),
        busy_ns: sum(
            fresh(&device.work).map(|(start, end)| end.min(time.1).saturating_sub(start.max(time.0)))
        ),
        idle_ns: sum(events.idle.gaps[index].iter().map(RawGap::ns)),
        gap_count: events.idle.gaps[index].len() as u64,
        causes: causes(events, index, steps, false),
        causes_across_steps: events.paths.has_numbered_steps().then(|| causes(events, index, steps, true)),
        longest: longest(events, index),
    });
    devices.collect()
}

fn only_rank(capture: &Capture, work: &[Work]) -> Option<u32> {
    let mut ranks = work.iter().map(|work| capture.processes[work.process as usize].rank);
    ranks.next()?.filter(|&first| ranks.all(|rank| rank == Some(first)))
}

/// For each piece of work, the stretch of it that no earlier piece covers. Together they are the union.
pub(super) fn fresh(work: &[Work]) -> impl Iterator<Item = (u64, u64)> {
    work.iter().scan(0, |reach: &mut u64, work| {
        let start = work.start.max(*reach);
        *reach = work.end.max(start);
        Some((start, *reach))
    })
}

fn causes(events: &Events, device: usize, steps: Option<&Steps>, across_steps: bool) -> Vec<CauseTotal> {
    let Events { paths, capture, .. } = events;
    let mut groups: FastMap<(Cause, Option<u32>), Group> = FastMap::default();
    for (index, gap) in events.idle.gaps[device].iter().enumerate() {
        for part in events.idle.parts(gap) {
            let share =
                Share { device: device as u32, gap: index as u32, submitted: gap.submitted, ns: part.ns };
            let site = if across_steps { paths.family(part.blame.path) } else { paths.site(part.blame.path) };
            groups.entry((part.blame.cause, site)).or_default().add(share, part.id, part.bytes);
        }
    }
    let rows = groups.into_iter().map(|((cause, site), group)| {
        let range = site.map(|site| {
            if across_steps { paths.describe_family(capture, site) } else { paths.describe(capture, site) }
        });
        let phrase = phrase(events, cause, range.as_ref(), &group);
        let (ns, count) = (total(&group.shares), group.shares.len() as u64);
        let frequency = Split::new(group.shares, cause == Cause::ModuleLoad, &events.idle, steps).overall();
        CauseTotal {
            cause,
            range,
            ns,
            count,
            recurring: frequency.recurs(),
            bytes: group.bytes,
            frequency,
            phrase,
        }
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_unstable_by(|a, b| (b.ns, a.cause, &a.range).cmp(&(a.ns, b.cause, &b.range)));
    rows
}

fn phrase(events: &Events, cause: Cause, range: Option<&Site>, group: &Group) -> String {
    match cause {
        Cause::Host => host_phrase(range, group.bytes),
        Cause::CopyCall if group.mostly(events, |blame| blame.pageable) == Some(true) => {
            "copying pageable memory".to_owned()
        }
        Cause::Sync | Cause::Memory | Cause::OtherCall => match group.top_call(events, cause) {
            Some((call, true)) => format!("inside {call}"),
            _ => cause.phrase().to_owned(),
        },
        Cause::ModuleLoad => match group.shares[..] {
            [share] if share.gap(&events.idle).after.kind == WorkKind::Kernel => {
                format!(
                    "loading the module of {}",
                    function_name(events.names.get(share.gap(&events.idle).after))
                )
            }
            _ => cause.phrase().to_owned(),
        },
        _ => cause.phrase().to_owned(),
    }
}

/// What host time in a range is called.
pub(crate) fn host_phrase(range: Option<&Site>, bytes: Option<u64>) -> String {
    let what = match range.and_then(|range| range.domain.as_deref()) {
        Some("alloc") => "host allocator",
        Some("gc") => "garbage collection",
        _ => Cause::Host.phrase(),
    };
    bytes.map_or_else(|| what.to_owned(), |bytes| format!("{what}, {}", units::bytes(bytes)))
}

/// The longest gaps, longest first, with what the other threads had open.
fn longest(events: &mut Events, device: usize) -> Vec<Gap> {
    let raw = &events.idle.gaps[device];
    let mut chosen = longest_indices(raw, KEPT_GAPS);
    chosen.sort_unstable();
    let mut gaps: Vec<_> = chosen.iter().map(|&index| events.gap(device, &raw[index])).collect();
    for (index, thread) in events.capture.threads.iter().enumerate() {
        let mut ranges = RangeCursor::new(thread);
        for (gap, raw) in gaps.iter_mut().zip(chosen.iter().map(|&index| &raw[index])) {
            if raw.process == thread.process && raw.thread != Some(index as u32) {
                let path = ranges.path_at(raw.start + raw.ns() / 2, &mut events.paths);
                gap.meanwhile.extend(events.paths.innermost(&events.capture, path));
            }
        }
    }
    for gap in &mut gaps {
        gap.meanwhile.sort_unstable();
        gap.meanwhile.dedup();
    }
    gaps.sort_by_key(|gap| Reverse(gap.ns()));
    gaps
}

/// Longest first; of equal ones, the earlier.
pub(crate) fn longest_indices(gaps: &[RawGap], count: usize) -> Vec<usize> {
    let mut heap = BinaryHeap::new();
    for (index, gap) in gaps.iter().enumerate() {
        if heap.len() < count {
            heap.push((Reverse(gap.ns()), index));
        } else if let Some(mut shortest) = heap.peek_mut().filter(|shortest| gap.ns() > shortest.0.0) {
            *shortest = (Reverse(gap.ns()), index);
        }
    }
    heap.into_sorted_vec().into_iter().map(|(_, index)| index).collect()
}

impl Events {
    pub(crate) fn gap(&self, device: usize, raw: &RawGap) -> Gap {
        let parts = self.idle.parts(raw).map(|part| Part {
            cause: part.blame.cause,
            range: self.paths.innermost(&self.capture, part.blame.path),
            api: owned(&self.capture, part.blame.api),
            mark: owned(&self.capture, part.blame.mark),
            bytes: part.bytes,
            ns: part.ns,
        });
        Gap {
            device_index: device,
            start_ns: raw.start,
            end_ns: raw.end,
            before: self.names.get(raw.before).to_owned(),
            after: self.names.get(raw.after).to_owned(),
            parts: parts.collect(),
            meanwhile: Vec::new(),
        }
    }
}
