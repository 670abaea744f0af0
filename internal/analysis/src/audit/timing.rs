//! Finds work whose times cannot be right: a duration that is too long, or a clock that is behind the host's.

use nvtx_trace::{Capture, FastMap, Interval, List, Work};

use crate::base::{Scope, add};
use crate::index::Launches;
use crate::warning::Warning;

/// A kernel may let the next on its stream begin early. To outlast this many is another matter.
const FEWEST_OUTLASTED: u64 = 2;
/// Two clocks that disagree by no more than this blur only the shortest gaps.
pub const SLIGHT_SKEW_NS: u64 = 50_000;

/// The piece of work that reaches furthest on a stream, and the later ones that it outlasts.
struct Longest {
    work: Work,
    outlasted: u64,
    /// When the first of those began.
    overlap_from: u64,
}

/// A stream runs one piece of work after another, so none can last until several later ones have ended. Adds the
/// time in which one seems to do so to `doubt`.
pub(super) fn overlong_work(capture: &Capture, scope: &Scope, doubt: &mut List<Interval>) -> Option<Warning> {
    let (mut count, mut ns, mut from_ns) = (0, 0, u64::MAX);
    let mut judge = |Longest { work, outlasted, overlap_from }| {
        let excess = Interval::new(overlap_from, work.end);
        if outlasted >= FEWEST_OUTLASTED && scope.time.meets(excess) {
            (count, from_ns) = (count + 1, from_ns.min(work.start));
            add(&mut ns, excess.ns());
            doubt.push(excess);
        }
    };
    for device in &capture.devices {
        let mut streams = FastMap::<_, Longest>::default();
        // The nodes of a graph may run side by side whatever stream they name, and 0 may stand for any stream.
        let is_in_order = |work: &Work| work.graph_node == 0 && work.stream != 0 && !work.is_migration();
        for work in device.work.iter().filter(is_in_order) {
            let new = || Longest { work, outlasted: 0, overlap_from: u64::MAX };
            let longest = streams.entry((work.process, work.stream)).or_insert_with(new);
            if work.end > longest.work.end {
                judge(std::mem::replace(longest, new()));
            } else if work.correlation > longest.work.correlation && work.end < longest.work.end {
                longest.outlasted += 1;
                longest.overlap_from = longest.overlap_from.min(work.start);
            }
        }
        streams.into_values().for_each(&mut judge);
    }
    (count > 0).then_some(Warning::OverlongWork { count, ns, from_ns })
}

/// Work cannot begin before its call. Adds the time by which some does, unless that is slight, to `doubt`.
pub(super) fn early_work(launches: &Launches, doubt: &mut List<Interval>) -> Option<Warning> {
    let (count, mut most_ns) = (launches.unlinked.before_call, 0);
    if count == 0 {
        return None;
    }
    for lead in launches.all().map(|launch| Interval::new(launch.work.start, launch.submitted())) {
        most_ns = most_ns.max(lead.ns());
        if lead.ns() > SLIGHT_SKEW_NS {
            doubt.push(lead);
        }
    }
    Some(Warning::WorkBeforeCall { count, most_ns })
}
