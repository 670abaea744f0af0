//! Shares the time before a node among the edges that lead to it.

use nvtx_trace::FastMap;

use crate::base::calls::CallKind;
use crate::graph::costs::Costs;
use crate::graph::load::Loaded;
use crate::graph::model::{Edge, Graph, Link, NodeId, UsualLags};

/// Work on an idle stream begins within this of its call's return.
const LONGEST_SUBMIT_NS: i64 = 5_000;
/// Work that began this long after its call was in the queue when its turn came.
const QUEUED_NS: i64 = 20_000;
/// The most time between queued pieces of work that wait for nothing else.
const LONGEST_STREAM_NS: i64 = 3_000;
/// The lag to the GPU and the lag back. Clocks that disagree move time from one to the other.
const THERE_AND_BACK_NS: i64 = 5_000;

pub(super) fn usual(loaded: &Loaded, costs: &Costs) -> UsualLags {
    let (mut submits, mut gaps, mut stream_ends) = (Vec::new(), Vec::new(), FastMap::default());
    for operation in &loaded.operations {
        for piece in &loaded.work[operation.work.clone()] {
            let work = &piece.work;
            let before = stream_ends.insert((piece.device, work.process, work.stream), work.end);
            if operation.kind == CallKind::Launch {
                let since = |time: u64| work.start.wrapping_sub(time) as i64;
                submits.push(since(operation.time.end));
                gaps.extend(before.filter(|_| since(operation.time.end) > QUEUED_NS).map(since));
            }
        }
    }
    let quantile = |values: &mut Vec<i64>, part: usize| {
        let index = values.len() / part;
        (!values.is_empty()).then(|| *values.select_nth_unstable(index).1)
    };
    let submit_ns = quantile(&mut submits, 4).map_or(LONGEST_SUBMIT_NS, |ns| ns.min(LONGEST_SUBMIT_NS));
    gaps.retain(|ns| (0..=LONGEST_STREAM_NS).contains(ns));
    UsualLags {
        submit_ns,
        stream_ns: quantile(&mut gaps, 2)
            .unwrap_or((costs.kernel.recorded_ns - costs.kernel.inside_ns) as i64)
            .max(0),
        wait_ns: THERE_AND_BACK_NS.saturating_sub(submit_ns),
    }
}

/// What a node that began at `time` waited for. Each edge has its usual lag, or less if the node began sooner.
pub(super) struct Awaited {
    time: u64,
    edges: Vec<Edge>,
    /// The edge that allowed it last, and how much later it began.
    last: (usize, u64),
}

impl Awaited {
    pub(super) fn new(time: u64) -> Self {
        Self { time, edges: Vec::new(), last: (0, u64::MAX) }
    }

    pub(super) fn add(&mut self, graph: &Graph, from: NodeId, link: Link) {
        let usual_ns = match link {
            Link::Order | Link::Wake => 0,
            Link::Submit => graph.usual.submit_ns,
            Link::Stream | Link::Event | Link::Inferred => graph.usual.stream_ns,
            Link::Wait => graph.usual.wait_ns,
        };
        let slack = graph.slack(from, self.time);
        let lag_ns = usual_ns.min(slack);
        if slack.abs_diff(lag_ns) < self.last.1 {
            self.last = (self.edges.len(), slack.abs_diff(lag_ns));
        }
        self.edges.push(Edge { from, link, lag_ns });
    }

    /// How long it went on waiting when every edge allowed it.
    pub(super) fn unexplained_ns(&self) -> u64 {
        self.last.1.min(self.time)
    }

    /// The edges alone, for a node that takes the unexplained time itself.
    pub(super) fn edges(self) -> Vec<Edge> {
        self.edges
    }

    /// The edges, with the unexplained time added to the one that allowed it last.
    pub(super) fn stretched_edges(mut self) -> Vec<Edge> {
        let unexplained_ns = self.unexplained_ns() as i64;
        if let Some(edge) = self.edges.get_mut(self.last.0) {
            edge.lag_ns += unexplained_ns;
        }
        self.edges
    }
}
