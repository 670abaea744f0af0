//! Packs a track's events into lanes in which none overlap, merging short ones if asked.
//!
//! A lane is a run of LEB128 numbers, which `web/lane.js` reads. For each event:
//!
//! | numbers | when |
//! | --- | --- |
//! | start less the previous start; duration; kind × 8 + flags | always |
//! | how many events were merged; their summed duration | flag 1 |
//! | note | flag 2 |
//! | the thread that submitted or ended it; twice the time from then to its start, plus 1 if that is negative | flag 4 |
//! | how many figures it has; each of them | a step, or merged parts of gaps |

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use nvtx_analysis::{Cause, add};
use nvtx_trace::{Interval, ThreadId};

/// Events that overlap more deeply than this are left out.
const MOST_LANES: usize = 32;

/// How many events of a track may be exempt from merging in one interval.
const MOST_EXEMPT: u32 = 3000;

/// An event as the timeline draws it. Many share a `kind`, whereas a `note` is about one alone.
#[derive(Debug)]
pub(super) struct Bar<K, N> {
    pub time: Interval,
    pub kind: K,
    pub note: Option<N>,
    /// The thread that submitted this work or the work after this gap, or that ended this wait; and when.
    pub origin: Option<(ThreadId, u64)>,
    /// Of the bars that are merged, the heaviest lends its kind and note.
    pub weight: f64,
    /// For a part of a gap, its cause. A merged block keeps its time by cause.
    pub cause: Option<Cause>,
}

impl<K, N> Bar<K, N> {
    pub(super) fn new(time: Interval, kind: K) -> Self {
        Self { time, kind, note: None, origin: None, weight: time.ns() as f64, cause: None }
    }

    pub(super) fn with_note(self, note: Option<N>) -> Self {
        Self { note, ..self }
    }
}

/// What to merge.
#[derive(Clone, Copy)]
pub(super) struct Merging<'a> {
    /// Neighbours are merged as long as together they span fewer nanoseconds than this.
    pub resolution: u64,
    /// Ordered, disjoint intervals in which bars are kept apart.
    pub exempt: &'a [Interval],
}

/// One bar, or several that were merged.
#[derive(Debug)]
pub(super) struct Block<K, N> {
    pub bar: Bar<K, N>,
    pub count: u64,
    /// The summed duration of the bars.
    busy: u64,
    is_exempt: bool,
    /// The same by cause, if the bars have causes and are several.
    pub by_cause: Box<[(Cause, u64)]>,
}

impl<K, N> Block<K, N> {
    fn add_cause(&mut self, cause: Option<Cause>, ns: u64) {
        let Some(cause) = cause else { return };
        match self.by_cause.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, sum)) => add(sum, ns),
            None => self.by_cause = self.by_cause.iter().copied().chain([(cause, ns)]).collect(),
        }
    }
}

/// There are more blocks than the page has room for.
#[derive(Debug)]
pub(super) struct TooMany;

/// The lanes of one track.
pub(super) struct Lanes<'a, K, N> {
    pub lanes: Vec<Vec<Block<K, N>>>,
    /// How many bars found no lane.
    pub too_deep: u64,
    /// Its exempt intervals are those that are not yet over.
    merging: Merging<'a>,
    /// How many bars the first of those has exempted.
    exempted: u32,
    /// The end of the last one that is over. No block grows across it.
    exempt_until: u64,
}

impl<'a, K, N> Lanes<'a, K, N> {
    pub(super) fn new(merging: Merging<'a>) -> Self {
        Self { lanes: Vec::new(), too_deep: 0, merging, exempted: 0, exempt_until: 0 }
    }

    /// Adds a bar. They must come in order of start, outer first. A new block takes one from `room`.
    pub(super) fn push(&mut self, bar: Bar<K, N>, room: &mut usize) -> Result<(), TooMany> {
        let is_exempt = self.exempts(bar.time);
        let is_free =
            |lane: &Vec<Block<K, N>>| lane.last().is_none_or(|last| last.bar.time.end <= bar.time.start);
        let depth = self.lanes.iter().position(is_free).unwrap_or(self.lanes.len());
        if depth == MOST_LANES {
            self.too_deep += 1;
            return Ok(());
        }
        if depth == self.lanes.len() {
            self.lanes.push(Vec::new());
        }
        let lane = &mut self.lanes[depth];
        if let Some(last) = lane.last_mut().filter(|last| !is_exempt && !last.is_exempt) {
            let time = last.bar.time.hull(bar.time);
            if time.ns() < self.merging.resolution && time.start >= self.exempt_until {
                if last.count == 1 && bar.cause.is_some() {
                    // The times by cause are as large as a block.
                    *room = room.checked_sub(1).ok_or(TooMany)?;
                    last.add_cause(last.bar.cause, last.busy);
                }
                last.add_cause(bar.cause, bar.time.ns());
                last.count += 1;
                last.busy += bar.time.ns();
                if bar.weight > last.bar.weight {
                    last.bar = bar;
                }
                (last.bar.time, last.bar.origin) = (time, None);
                return Ok(());
            }
        }
        *room = room.checked_sub(1).ok_or(TooMany)?;
        lane.push(Block { busy: bar.time.ns(), bar, count: 1, is_exempt, by_cause: Box::default() });
        Ok(())
    }

    fn exempts(&mut self, time: Interval) -> bool {
        let exempt = &mut self.merging.exempt;
        while let Some(over) = exempt.first().filter(|interval| interval.end < time.start) {
            self.exempt_until = over.end;
            *exempt = &exempt[1..];
            self.exempted = 0;
        }
        let is_exempt =
            self.exempted < MOST_EXEMPT && exempt.first().is_some_and(|interval| interval.start <= time.end);
        if is_exempt {
            self.exempted += 1;
        }
        is_exempt
    }
}

/// The numbers that stand for what a block refers to.
pub(super) struct Numbers {
    pub kind: u32,
    pub note: Option<u32>,
    /// For a step, its own. For merged parts of gaps, the kind and the time of each cause.
    pub figures: Option<Vec<u64>>,
}

/// A lane in base64.
pub(super) fn encode<K, N>(lane: &[Block<K, N>], mut numbers: impl FnMut(&Block<K, N>) -> Numbers) -> String {
    let mut bytes = Vec::with_capacity(8 * lane.len());
    let mut put = |mut number: u64| {
        while number >= 128 {
            bytes.push(number as u8 | 128);
            number >>= 7;
        }
        bytes.push(number as u8);
    };
    let mut previous_start = 0;
    for block @ &Block { ref bar, count, busy, .. } in lane {
        let Numbers { kind, note, figures } = numbers(block);
        let start = bar.time.start;
        let flags =
            u64::from(count > 1) | u64::from(note.is_some()) << 1 | u64::from(bar.origin.is_some()) << 2;
        put(start - previous_start);
        put(bar.time.ns());
        put(u64::from(kind) << 3 | flags);
        if count > 1 {
            put(count);
            put(busy);
        }
        if let Some(note) = note {
            put(note.into());
        }
        if let Some((thread, time)) = bar.origin {
            put(thread.0.into());
            put(start.abs_diff(time) << 1 | u64::from(time > start));
        }
        if let Some(figures) = figures {
            put(figures.len() as u64);
            figures.into_iter().for_each(&mut put);
        }
        previous_start = start;
    }
    BASE64_STANDARD_NO_PAD.encode(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const EXEMPT: Interval = Interval::new(5000, 5500);

    fn pack(lengths: &[u64], resolution: u64, mut room: usize) -> Result<Lanes<'static, (), ()>, TooMany> {
        let mut lanes = Lanes::new(Merging { resolution, exempt: &[EXEMPT] });
        for (start, length) in (0..).step_by(20).zip(lengths) {
            lanes.push(Bar::new(Interval::new(start, start + length), ()), &mut room)?;
        }
        Ok(lanes)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn packing_accounts_for_every_bar_and_never_overlaps(
            lengths in (1..3000_u64).prop_flat_map(|longest| prop::collection::vec(0..longest, 500)),
            resolution in prop::sample::select(vec![0, 10, 1000, u64::MAX]),
        ) {
            let Lanes { lanes, too_deep, .. } = pack(&lengths, resolution, 500).unwrap();
            prop_assert_eq!(lanes.iter().flatten().map(|block| block.count).sum::<u64>() + too_deep, 500);
            for pair in lanes.iter().flat_map(|lane| lane.windows(2)) {
                prop_assert!(pair[0].bar.time.end <= pair[1].bar.time.start);
            }
            for Block { bar, .. } in lanes.iter().flatten().filter(|block| block.count > 1) {
                prop_assert!(bar.time.ns() < resolution && !EXEMPT.meets(bar.time));
            }
            prop_assert!(pack(&lengths, resolution, 10).is_err());
        }
    }
}
