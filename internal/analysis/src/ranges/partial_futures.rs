//! Tells the futures that were recorded whole from those that an edge of the recording cut.
//!
//! No range is open between two polls, so nothing marks a future that was waiting when the recording
//! began or ended. It is told by what it lacks beside the other futures of its site.

use nvtx_trace::FastMap;
use nvtx_trace::list::Row;

use super::edges::Edges;
use super::futures::{Future, Futures};
use crate::base::Durations;
use crate::index::SiteId;

/// With fewer futures than this, a site has no usual number of polls.
const FEWEST_TO_COMPARE: u64 = 20;

/// What the futures of each site are usually like.
pub(super) struct UsualFutures(FastMap<SiteId, Usual>);

#[derive(Default)]
struct Usual {
    has_lives: bool,
    /// How many have a payload, and how many have none.
    with_payload: u64,
    without_payload: u64,
    /// A future with fewer polls than this may have lost some.
    polls: u64,
    median_life_ns: u64,
    /// The longest that any went unpolled in all. One that is further than this from an edge was not cut.
    waiting_ns: u64,
}

impl UsualFutures {
    pub(super) fn new(futures: &Futures, edges: &Edges) -> Self {
        let mut sites: FastMap<SiteId, (Usual, Durations, Durations)> = FastMap::default();
        for future in futures.iter() {
            let (usual, polls, lives) = sites.entry(future.site).or_default();
            usual.has_lives |= future.has_life && edges.keeps_lives;
            match future.call.range.payload {
                Some(_) => usual.with_payload += 1,
                None => usual.without_payload += 1,
            }
            if !future.call.range.cut_short {
                usual.waiting_ns =
                    usual.waiting_ns.max(future.call.latency_ns().saturating_sub(future.busy_ns));
                polls.add(future.polls);
                lives.add(future.call.latency_ns());
            }
        }
        let finished = sites.into_iter().map(|(site, (mut usual, polls, lives))| {
            if polls.count() >= FEWEST_TO_COMPARE {
                // A life is seldom wrong: only where a tool attached in the middle of it. So it takes more to doubt one.
                usual.polls = polls.percentile(if usual.has_lives { 10 } else { 50 });
                usual.median_life_ns = lives.percentile(50);
            }
            (site, usual)
        });
        Self(finished.collect())
    }

    pub(super) fn is_cut(&self, future: &Future, edges: &Edges) -> bool {
        let (usual, range) = (&self.0[&future.site], &future.call.range);
        if range.cut_short || (usual.has_lives && !future.has_life) {
            return true;
        }
        // One that was made before a tool attached never evaluated its payload.
        let lacks_payload = range.payload.is_none() && usual.with_payload > usual.without_payload * 4;
        let lacks_something = lacks_payload || future.polls < usual.polls;
        // What was seen of a long future is true, whatever else there was of it.
        if !lacks_something || future.call.latency_ns() >= usual.median_life_ns {
            return false;
        }
        let (before, after) = edges.margins(range.interval());
        before <= usual.waiting_ns || (!future.has_life && after <= usual.waiting_ns)
    }
}
