//! Tells the futures that were recorded whole from those that an edge of the recording cut.
//!
//! No range is open between two polls, so nothing marks a future that was waiting when the recording
//! began or ended. It is told by what it lacks beside the other futures of its site. A cache hit lacks the
//! same, so only as many are taken for cut as an edge has beyond those that are usual away from it.

use nvtx_trace::FastMap;

use super::edges::Recording;
use super::futures::Future;
use crate::base::Durations;
use crate::index::SiteId;

/// With fewer futures than this, a site has no usual number of polls.
const FEWEST_TO_COMPARE: u64 = 20;
/// By how many standard deviations an edge must exceed the usual number of futures that look cut.
const BEYOND_CHANCE: f64 = 3.0;

/// What the futures of each site are usually like, in a capture that is not narrowed.
#[derive(Default)]
pub(super) struct UsualFutures {
    sites: FastMap<SiteId, Usual>,
    recording: Recording,
}

#[derive(Default)]
struct Usual {
    has_lives: bool,
    /// How many have a payload, and how many have none.
    with_payload: u64,
    without_payload: u64,
    /// A future with fewer polls than this may have lost some.
    polls: u64,
    median_life_ns: u64,
    /// Few go unpolled for longer than this in all.
    waiting_ns: u64,
    /// For the start and for the end of the recording, up to what distance one that looks cut is.
    reach_ns: [Option<u64>; 2],
}

/// The futures of one site, near the two edges and away from them.
#[derive(Default)]
struct Census {
    near: [Near; 2],
    far: u64,
    far_looking_cut: u64,
}

#[derive(Default)]
struct Near {
    count: u64,
    /// How far from the edge each is that looks cut.
    distances: Durations,
}

impl UsualFutures {
    pub(super) fn new<I: Iterator<Item = Future>>(futures: impl Fn() -> I, recording: Recording) -> Self {
        let mut all = Self { sites: describe(futures()), recording };
        if !all.sites.values().any(|usual| usual.polls > 1 || usual.has_payloads_but_for_some()) {
            return all;
        }
        let mut censuses: FastMap<SiteId, Census> = FastMap::default();
        for future in futures() {
            let (usual, census) = (&all.sites[&future.site], censuses.entry(future.site).or_default());
            if usual.is_surely_cut(&future) {
                continue;
            }
            let (looks_cut, start) = (usual.looks_cut(&future), future.call.range.start);
            for (near, distance) in
                census.near.iter_mut().zip(all.distances(usual, &future, future.call.range.end))
            {
                near.count += u64::from(distance.is_some());
                distance.filter(|_| looks_cut).into_iter().for_each(|ns| near.distances.add(ns));
            }
            // By its start alone, or long futures would be too rare among these.
            if all.distances(usual, &future, start) == [None; 2] {
                census.far += 1;
                census.far_looking_cut += u64::from(looks_cut);
            }
        }
        for (site, census) in censuses {
            let usual_share = census.far_looking_cut as f64 / census.far.max(1) as f64;
            all.sites.entry(site).or_default().reach_ns = census.near.map(|near| near.reach_ns(usual_share));
        }
        all
    }

    pub(super) fn is_cut(&self, future: &Future) -> bool {
        let usual = &self.sites[&future.site];
        let is_in_reach = || {
            let distances = self.distances(usual, future, future.call.range.end);
            distances.into_iter().zip(usual.reach_ns).any(|(ns, reach)| ns.is_some() && ns <= reach)
        };
        usual.is_surely_cut(future) || (usual.looks_cut(future) && is_in_reach())
    }

    /// How long the recording had run when a future began, and how long it ran on after `end`. Each is
    /// there only if that edge is near enough to have cut the future.
    fn distances(&self, usual: &Usual, future: &Future, end: u64) -> [Option<u64>; 2] {
        let start = future.call.range.start;
        let (first, last) = (self.recording.window_at(start), self.recording.window_at(end));
        // The middle of a recording is near neither edge, however long its futures wait.
        let near = |ns: u64, window_ns: u64| (ns <= usual.waiting_ns.min(window_ns / 5 * 2)).then_some(ns);
        [
            near(start.saturating_sub(first.start), first.ns())
                .filter(|_| !self.recording.began_with_program),
            near(last.end.saturating_sub(end), last.ns()).filter(|_| !future.has_life),
        ]
    }
}

fn describe(futures: impl Iterator<Item = Future>) -> FastMap<SiteId, Usual> {
    let mut sites: FastMap<SiteId, (Usual, [Durations; 3])> = FastMap::default();
    for future in futures {
        let (usual, [polls, lives, waits]) = sites.entry(future.site).or_default();
        usual.has_lives |= future.has_life;
        match future.call.range.payload {
            Some(_) => usual.with_payload += 1,
            None => usual.without_payload += 1,
        }
        if !future.call.range.cut_short {
            polls.add(future.polls);
            lives.add(future.call.latency_ns());
            waits.add(rounded_up(future.call.latency_ns().saturating_sub(future.busy_ns)));
        }
    }
    let finished = sites.into_iter().map(|(site, (mut usual, [polls, lives, waits]))| {
        if polls.count() >= FEWEST_TO_COMPARE {
            // A life is seldom wrong: only where a tool attached in the middle of it. So it takes more to doubt one.
            usual.polls = polls.percentile(if usual.has_lives { 10 } else { 50 });
            usual.median_life_ns = lives.percentile(50);
            usual.waiting_ns = waits.percentile(90).saturating_mul(2).min(waits.percentile(100));
        }
        (site, usual)
    });
    finished.collect()
}

/// To six binary digits, so that there are few distinct values to count.
fn rounded_up(ns: u64) -> u64 {
    ns | u64::MAX.unbounded_shr(ns.leading_zeros() + 6)
}

impl Usual {
    fn is_surely_cut(&self, future: &Future) -> bool {
        future.call.range.cut_short || (self.has_lives && !future.has_life)
    }

    fn has_payloads_but_for_some(&self) -> bool {
        self.without_payload > 0 && self.with_payload > self.without_payload * 4
    }

    fn looks_cut(&self, future: &Future) -> bool {
        // One that was made before a tool attached never evaluated its payload.
        let lacks_payload = future.call.range.payload.is_none() && self.has_payloads_but_for_some();
        // What was seen of a long future is true, whatever else there was of it.
        (lacks_payload || future.polls < self.polls) && future.call.latency_ns() < self.median_life_ns
    }
}

impl Near {
    /// The distance that takes in as many as look cut beyond the `usual_share`, unless chance explains them.
    fn reach_ns(&self, usual_share: f64) -> Option<u64> {
        let (count, looking_cut) = (self.count as f64, self.distances.count() as f64);
        let expected = count * usual_share;
        if looking_cut <= expected + BEYOND_CHANCE * (expected * (1.0 - usual_share)).sqrt() {
            return None;
        }
        // Those that were cut come on top of the usual ones, and so are no part of what the share is of.
        let cut = ((looking_cut - expected) / (1.0 - usual_share)).round().min(looking_cut);
        Some(self.distances.by_rank()((cut as u64).checked_sub(1)?))
    }
}
