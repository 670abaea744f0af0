//! Packs a track's events into lanes in which none overlap, merging short ones if asked.
//!
//! A lane is a run of LEB128 numbers, which `web/data.js` reads. For each event:
//!
//! | numbers | when |
//! | --- | --- |
//! | start less the previous start; duration; kind × 8 + flags | always |
//! | how many events were merged; their summed duration | flag 1 |
//! | note | flag 2 |
//! | submitting thread; twice the time since submission, plus 1 if that is negative | flag 4 |

/// Events that overlap more deeply than this are left out.
const MOST_LANES: usize = 32;

/// How many events of a track may be spared from merging in one stretch.
const MOST_SPARED: u32 = 3000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Event<K, N> {
    pub start: u64,
    pub end: u64,
    pub kind: K,
    pub note: Option<N>,
    /// The thread that submitted it, and when.
    pub link: Option<(u32, u64)>,
    /// Of the events that are merged, the heaviest lends its kind and note.
    pub weight: f64,
}

impl<K, N> Event<K, N> {
    pub(super) fn new(start: u64, end: u64, kind: K) -> Self {
        Self { start, end, kind, note: None, link: None, weight: (end - start) as f64 }
    }
}

/// What to merge.
#[derive(Clone, Copy)]
pub(super) struct Thinning<'a> {
    /// Neighbours are merged as long as together they span less than this.
    pub grain: u64,
    /// Ordered, disjoint stretches in which events are kept apart.
    pub spared: &'a [(u64, u64)],
}

/// One event, or several that were merged.
#[derive(Debug)]
pub(super) struct Block<K, N> {
    pub event: Event<K, N>,
    pub count: u64,
    busy: u64,
    spared: bool,
}

/// The lanes of a track, and how many events were too deep for them.
pub(super) struct Packed<K, N> {
    pub lanes: Vec<Vec<Block<K, N>>>,
    pub too_deep: u64,
}

/// Packs events that are ordered by start, outer first. Gives up if that takes more than `room` blocks.
pub(super) fn pack<K: Copy, N: Copy>(
    events: impl Iterator<Item = Event<K, N>>,
    Thinning { grain, mut spared }: Thinning<'_>,
    room: &mut usize,
) -> Option<Packed<K, N>> {
    let mut packed = Packed { lanes: Vec::<Vec<Block<K, N>>>::new(), too_deep: 0 };
    let mut spared_here = 0;
    for event in events {
        while spared.first().is_some_and(|stretch| stretch.1 < event.start) {
            (spared, spared_here) = (&spared[1..], 0);
        }
        let spare = spared_here < MOST_SPARED && spared.first().is_some_and(|stretch| stretch.0 <= event.end);
        spared_here += u32::from(spare);

        let is_free = |lane: &Vec<Block<K, N>>| lane.last().is_none_or(|last| last.event.end <= event.start);
        let depth = packed.lanes.iter().position(is_free).unwrap_or(packed.lanes.len());
        if depth == MOST_LANES {
            packed.too_deep += 1;
            continue;
        } else if depth == packed.lanes.len() {
            packed.lanes.push(Vec::new());
        }
        let (lane, busy) = (&mut packed.lanes[depth], event.end - event.start);
        match lane.last_mut() {
            Some(last) if !spare && !last.spared && event.end - last.event.start < grain => {
                let heaviest = if event.weight > last.event.weight { event } else { last.event };
                last.event = Event { start: last.event.start, end: event.end, link: None, ..heaviest };
                last.count += 1;
                last.busy += busy;
            }
            _ => {
                *room = room.checked_sub(1)?;
                lane.push(Block { event, count: 1, busy, spared: spare });
            }
        }
    }
    Some(packed)
}

/// A lane in base64, given a way to number its kinds and notes.
pub(super) fn encode<K: Copy, N: Copy>(
    lane: &[Block<K, N>],
    mut kind: impl FnMut(K) -> u32,
    mut note: impl FnMut(N) -> u32,
) -> String {
    let mut bytes = Vec::with_capacity(8 * lane.len());
    let mut put = |mut number: u64| {
        while number >= 128 {
            bytes.push(number as u8 | 128);
            number >>= 7;
        }
        bytes.push(number as u8);
    };
    let mut previous = 0;
    for &Block { ref event, count, busy, .. } in lane {
        let flags = u64::from(count > 1)
            | u64::from(event.note.is_some()) << 1
            | u64::from(event.link.is_some()) << 2;
        put(event.start - std::mem::replace(&mut previous, event.start));
        put(event.end - event.start);
        put(u64::from(kind(event.kind)) << 3 | flags);
        if count > 1 {
            put(count);
            put(busy);
        }
        if let Some(text) = event.note {
            put(note(text).into());
        }
        if let Some((thread, submitted)) = event.link {
            put(thread.into());
            put(event.start.abs_diff(submitted) << 1 | u64::from(submitted > event.start));
        }
    }
    base64(&bytes)
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut text = String::with_capacity(bytes.len() / 3 * 4 + 4);
    for chunk in bytes.chunks(3) {
        let bits =
            chunk.iter().zip([16, 8, 0]).fold(0, |bits, (&byte, shift)| bits | usize::from(byte) << shift);
        text.extend(
            [18, 12, 6, 0][..=chunk.len()].iter().map(|shift| char::from(DIGITS[bits >> shift & 63])),
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_needs_no_padding() {
        assert_eq!([&b"M"[..], b"Ma", b"Many\xff"].map(base64), ["TQ", "TWE", "TWFuef8"]);
    }

    #[test]
    fn packing_accounts_for_every_event_and_never_overlaps() {
        let mut seed = 1_u64;
        let mut random = |below: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % below
        };
        for grain in [0, 10, 1000, u64::MAX] {
            let longest = 1 + random(3000);
            let events: Vec<Event<(), ()>> =
                (0..5000).map(|n| Event::new(n * 20, n * 20 + random(longest), ())).collect();
            let thinning = Thinning { grain, spared: &[(50_000, 51_000)] };
            let Packed { lanes, too_deep } = pack(events.iter().copied(), thinning, &mut 5000).unwrap();
            assert_eq!(lanes.iter().flatten().map(|block| block.count).sum::<u64>() + too_deep, 5000);
            assert!(
                lanes
                    .iter()
                    .flat_map(|lane| lane.windows(2))
                    .all(|two| two[0].event.end <= two[1].event.start)
            );
            for Block { event, .. } in lanes.iter().flatten().filter(|block| block.count > 1) {
                assert!(event.end - event.start < grain && (event.end < 50_000 || event.start > 51_000));
            }
            assert!(pack(events.into_iter(), thinning, &mut 10).is_none());
        }
    }
}
