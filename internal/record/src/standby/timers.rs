//! How one thread times the calls of the watched range, while its other ranges keep to the fast path.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nvtx_journal::{Details, FastMap};

use super::watch::{self, Watch};
use crate::callsites::{self, CallsiteId};
use crate::os;
use crate::writer::Writer;

/// A *stamp* is a time in this many bits, counted in units of 2¹⁰ ns. It wraps after 52 days.
const STAMP_BITS: u32 = 42;
const STAMP_MASK: u64 = (1 << STAMP_BITS) - 1;
const UNIT_BITS: u32 = 10;

/// Any thread may end a start/end range, so a watched one has its start in its id: this bit, a stamp, and a serial number.
const WATCHED_ID: u64 = 1 << 63;
const SERIAL_BITS: u32 = 63 - STAMP_BITS;

/// A program may never pop some ranges. When this many are open, the outer half is forgotten.
const DEEPEST: usize = 4096;

/// By task, some more bits of its number and the stamp of its first poll. That is 0 if a start/end range spans its life.
static FIRST_POLLS: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; 1 << 16];

fn stamp(ns: u64) -> u64 {
    ns >> UNIT_BITS & STAMP_MASK
}

/// The latest time up to `now` that has this stamp.
fn time_of(earlier: u64, now: u64) -> u64 {
    now.saturating_sub((stamp(now).wrapping_sub(earlier) & STAMP_MASK) << UNIT_BITS)
}

/// A task's entry in [`FIRST_POLLS`], and what that holds but for the stamp.
fn first_poll(task: u64) -> (&'static AtomicU64, u64) {
    (&FIRST_POLLS[task as usize % FIRST_POLLS.len()], (task >> 16 | 1 << 21) << STAMP_BITS)
}

/// The ranges that one pop can close: those of one site in Rust, and of one domain through NVTX's C interface.
#[derive(Default)]
struct Lane {
    sites: Vec<CallsiteId>,
    /// Once any of them has had the watched name: for each that is open, when it began if it has that name.
    open: Option<Vec<Option<u64>>>,
}

#[derive(Clone, Copy)]
struct Site {
    lane: usize,
    is_named: bool,
}

pub(crate) struct Timers {
    watch: &'static Watch,
    sites: Vec<Option<Site>>,
    lanes: Vec<Lane>,
    lanes_of_domains: FastMap<Vec<u8>, usize>,
}

impl Timers {
    /// There are none unless the flight recorder runs.
    pub(crate) fn new() -> Option<Box<Self>> {
        let watch = watch::get()?;
        Some(Box::new(Self {
            watch,
            sites: Vec::new(),
            lanes: Vec::new(),
            lanes_of_domains: FastMap::default(),
        }))
    }

    /// Call it before `writer` first defines a site, after which the site's events may pass this by.
    pub(crate) fn notice(&mut self, id: CallsiteId, writer: &mut Writer) {
        self.site(id, writer);
    }

    fn site(&mut self, id: CallsiteId, writer: &mut Writer) -> Option<Site> {
        if let Some(&Some(site)) = self.sites.get(id.index()) {
            return Some(site);
        }
        let (callsite, new) = (callsites::registry().get(id)?, self.lanes.len());
        let is_from_c = callsite.file.is_empty();
        let lane = if is_from_c {
            *self.lanes_of_domains.entry(callsite.domain.clone()).or_insert(new)
        } else {
            new
        };
        self.lanes.resize_with(new.max(lane + 1), Lane::default);
        self.lanes[lane].sites.push(id);
        let site = Site { lane, is_named: self.watch.is_named(&callsite.name) };
        if site.is_named || self.lanes[lane].open.is_some() {
            self.follow(lane, writer);
            writer.keep_off_fast_path(id);
        }
        Some(*callsites::entry(&mut self.sites, id).insert(site))
    }

    /// Has every push and pop of the lane come here from now on. The pops of earlier pushes find it empty.
    fn follow(&mut self, lane: usize, writer: &mut Writer) -> &mut Vec<Option<u64>> {
        let Lane { sites, open } = &mut self.lanes[lane];
        open.get_or_insert_with(|| {
            sites.iter().for_each(|&site| writer.keep_off_fast_path(site));
            Vec::new()
        })
    }

    fn is_watched(&self, site: Site, details: &Details<'_>) -> bool {
        site.is_named || details.message.is_some_and(|message| self.watch.is_named(message))
    }

    pub(crate) fn push(&mut self, id: CallsiteId, details: &Details<'_>, writer: &mut Writer) {
        let Some(site) = self.site(id, writer) else { return };
        let start = self.is_watched(site, details).then(|| start_of_call(details.task));
        if start.is_some() || self.lanes[site.lane].open.is_some() {
            let open = self.follow(site.lane, writer);
            if open.len() == DEEPEST {
                open.drain(..DEEPEST / 2);
            }
            open.push(start);
        }
    }

    pub(crate) fn pop(&mut self, id: CallsiteId, writer: &mut Writer) {
        if let Some(start) =
            self.site(id, writer).and_then(|site| self.lanes[site.lane].open.as_mut()?.pop()?)
        {
            self.watch.ended(start, os::monotonic_ns());
        }
    }

    /// The id for a start/end range, which is `serial` unless it is watched.
    pub(crate) fn start(
        &mut self,
        id: CallsiteId,
        details: &Details<'_>,
        serial: u64,
        writer: &mut Writer,
    ) -> u64 {
        if !self.site(id, writer).is_some_and(|site| self.is_watched(site, details)) {
            return serial;
        }
        if details.task != 0 {
            let (entry, tag) = first_poll(details.task);
            entry.store(tag, Relaxed);
        }
        WATCHED_ID | stamp(os::monotonic_ns()) << SERIAL_BITS | (serial % (1 << SERIAL_BITS))
    }

    pub(crate) fn end(&self, id: u64) {
        if id & WATCHED_ID != 0 {
            let now = os::monotonic_ns();
            self.watch.ended(time_of(id >> SERIAL_BITS, now), now);
        }
    }
}

/// When the call began that a range, which opens now, is part of. A future's is timed from its first poll.
fn start_of_call(task: u64) -> u64 {
    let now = os::monotonic_ns();
    if task == 0 {
        return now;
    }
    let (entry, tag) = first_poll(task);
    match entry.load(Relaxed) ^ tag {
        0 => now,
        first @ ..=STAMP_MASK => time_of(first, now),
        _ => {
            entry.store(tag | stamp(now), Relaxed);
            now
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_gives_its_time_back_even_across_a_wrap() {
        let wrap = 1 << (STAMP_BITS + UNIT_BITS);
        for (start, length) in
            [(5_000, 0), (77_777, 20_000_000), (wrap - 3_000, 9_000), (3 * wrap + 1, wrap / 2)]
        {
            assert!(time_of(stamp(start), start + length).abs_diff(start) < 1 << UNIT_BITS, "{start}");
        }
    }
}
