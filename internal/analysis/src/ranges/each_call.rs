//! Reads the calls of a capture again, one by one.

use nvtx_trace::{Capture, enumerate};

use super::edges::Edges;
use super::examples::RangeCall;
use super::futures::{Futures, Piece};
use crate::index::{PathId, SiteId, Sites};

/// Visits each call, in no particular order. One that an edge cut is `cut_short`.
pub(crate) fn for_each_call(
    capture: &Capture,
    sites: &Sites,
    edges: &Edges,
    mut visit: impl FnMut(SiteId, &RangeCall),
) {
    let mut futures = Futures::default();
    for (id, thread) in enumerate(&capture.threads) {
        for (list, is_span) in [(&thread.ranges, false), (&thread.spans, true)] {
            for mut range in list {
                range.cut_short = edges.cut(id, &range);
                let site = sites.of(range.label);
                if range.task != 0 {
                    let path = (!is_span).then_some(PathId::ROOT);
                    futures.add(Piece { process: thread.process, thread: id, site, range, path });
                } else {
                    visit(site, &RangeCall::new(id, is_span, range));
                }
            }
        }
    }
    futures.finish(edges, sites).iter().for_each(|future| visit(future.site, &future.call));
}
