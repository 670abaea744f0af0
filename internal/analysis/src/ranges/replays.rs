//! Credits the work of a replayed graph to the ranges that were open when its nodes were captured.

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Capture, EventKind, FastMap, Interval, List, ProcessId, ThreadId, enumerate};

use super::submissions::{Submission, accumulate, during};
use crate::base::add;
use crate::index::{Launches, SiteId, Sites};

/// How many nodes' sums are held before they are traced back. A program may make a graph in every step.
const MOST_HELD: usize = 1 << 16;
/// How many clones of clones are followed. It ends a cycle in a damaged capture.
const MOST_CLONES: usize = 64;

/// Gives `credit` the site of each range in which nodes were captured, and the summed duration of their
/// work among `launches`. `whole` is the capture before any narrowing, which may leave those ranges out.
pub(super) fn credit_ranges(
    whole: &Capture,
    launches: &Launches,
    sites: &Sites,
    mut credit: impl FnMut(SiteId, u64),
) {
    let nodes = nodes_of(whole);
    if nodes.is_empty() {
        return;
    }
    for (thread, mut captured) in whole.threads.iter().zip(captured_by_thread(whole, launches, &nodes)) {
        let Some(made) = thread.events.of(EventKind::GraphNode).extent() else { continue };
        accumulate(&mut captured);
        let (mut captured, made) = (captured.lookup(), Interval::new(made.start, made.end.saturating_add(1)));
        let [ranges, spans] = [&thread.ranges, &thread.spans].map(|list| list.within(made, |range| range));
        // A future is not running for most of the start/end range that spans its life.
        for range in ranges.iter().chain(spans.iter().filter(|span| span.task == 0)) {
            credit(sites.of(range.label), during(&mut captured, &range));
        }
    }
}

fn nodes_of(capture: &Capture) -> List<Node> {
    let nodes = enumerate(&capture.threads).flat_map(|(id, thread)| {
        thread.events.of(EventKind::GraphNode).iter().filter_map(move |event| {
            let (node, original) = (event.unsigned(0)?, event.unsigned(1).unwrap_or(0));
            Some(Node { process: thread.process, id: node, original, thread: id, made: event.start })
        })
    });
    nodes.collect()
}

/// For each thread, the work of the nodes that it captured, as if it had submitted that work then.
fn captured_by_thread(whole: &Capture, launches: &Launches, nodes: &List<Node>) -> Vec<List<Submission>> {
    let (mut threads, mut nodes) = (vec![List::new(); whole.threads.len()], nodes.lookup());
    let mut trace_back = |held: &mut FastMap<(ProcessId, u64), u64>| {
        let mut sums: Vec<_> = held.drain().collect();
        sums.sort_unstable();
        for ((process, id), ns) in sums {
            if let Some(node) = first_original(&mut nodes, process, id) {
                threads[node.thread].push(Submission { time: node.made, ns });
            }
        }
    };
    let mut held = FastMap::default();
    for work in launches.all().map(|launch| launch.work).filter(|work| work.graph_node != 0) {
        add(held.entry((work.process, work.graph_node)).or_default(), work.interval().ns());
        if held.len() == MOST_HELD {
            trace_back(&mut held);
        }
    }
    trace_back(&mut held);
    threads
}

/// The node that this one is a clone of, through any others. None if that was made before the recording.
fn first_original(nodes: &mut Lookup<'_, Node>, process: ProcessId, mut id: u64) -> Option<Node> {
    for _ in 0..MOST_CLONES {
        // A clone may also be reported without its original. That row sorts first.
        let place = nodes.find(|key| key <= (process, id, u64::MAX));
        let node = nodes.before(place).filter(|node| (node.process, node.id) == (process, id))?;
        if node.original == 0 {
            return Some(node);
        }
        id = node.original;
    }
    None
}

/// The making of a graph's node.
#[derive(Clone, Copy, Debug)]
struct Node {
    process: ProcessId,
    id: u64,
    /// The node that it is a clone of, or 0.
    original: u64,
    thread: ThreadId,
    made: u64,
}

impl Row for Node {
    type Key = (ProcessId, u64, u64);

    fn key(&self) -> Self::Key {
        (self.process, self.id, self.original)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.serial::<0>(self.id);
        out.serial::<1>(self.original);
        out.uint(self.thread.0);
        out.instant(self.made);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (process, id, original) = (ProcessId(input.u32()?), input.serial::<0>()?, input.serial::<1>()?);
        Some(Self { process, id, original, thread: ThreadId(input.u32()?), made: input.instant()? })
    }
}
