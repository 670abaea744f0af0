//! What a profiler adds to each operation: as the capture measured it, or else as is typical.

use nvtx_trace::{Capture, Cost, EventKind, Recorder};

use crate::steps::Basis;

/// The operations that `docs/internals/capture-format.md` lists.
#[derive(Clone, Copy, Debug)]
pub(super) struct Costs {
    pub basis: Basis,
    pub call: Cost,
    pub left_out_call: Cost,
    /// A call that allocates or frees.
    pub memory_call: Cost,
    pub launch: Cost,
    pub copy: Cost,
    pub event: Cost,
    pub kernel: Cost,
    pub queued_copy: Cost,
    pub graph_launch: Cost,
    pub graph_launch_node: Cost,
    pub graph_node: Cost,
    pub range: Cost,
    pub sample: Cost,
    pub pinned_mib: Cost,
    pub gpu_fault_mib: Cost,
    pub host_fault_mib: Cost,
    pub prefetch_mib: Cost,
    pub prefetch_back_mib: Cost,
}

const fn cost(bare_ns: f64, recorded_ns: f64, inside_ns: f64) -> Cost {
    Cost { bare_ns, recorded_ns, inside_ns }
}

/// Our own recorder on an H100 with CUDA 13.0.
const TYPICAL: Costs = Costs {
    basis: Basis::Modelled,
    call: cost(22.0, 180.0, 85.0),
    left_out_call: cost(13.0, 145.0, 0.0),
    memory_call: cost(22.0, 180.0, 85.0),
    launch: cost(3900.0, 4950.0, 4660.0),
    copy: cost(1350.0, 2200.0, 1900.0),
    event: cost(190.0, 450.0, 330.0),
    kernel: cost(3400.0, 3490.0, 2340.0),
    queued_copy: cost(2610.0, 3920.0, 2560.0),
    graph_launch: cost(1280.0, 2900.0, 2700.0),
    graph_launch_node: cost(4.0, 890.0, 890.0),
    graph_node: cost(2390.0, 2510.0, 2400.0),
    range: cost(10.0, 44.0, 0.0),
    sample: cost(0.0, 8000.0, 0.0),
    pinned_mib: cost(20_100.0, 20_200.0, 0.0),
    gpu_fault_mib: cost(260_000.0, 420_000.0, 0.0),
    host_fault_mib: cost(230_000.0, 360_000.0, 0.0),
    prefetch_mib: cost(51_000.0, 55_000.0, 0.0),
    prefetch_back_mib: cost(250_000.0, 280_000.0, 0.0),
};

/// What a record of device memory adds to its call, with the [`TYPICAL`] costs.
const MEMORY_RECORD_NS: f64 = 500.0;

impl Costs {
    /// They count as measured if a launch was. Whatever else the capture lacks is typical.
    pub(super) fn of(capture: &Capture) -> Self {
        let typical = match capture.recorder {
            Recorder::Nsight => Self { range: cost(10.0, 600.0, 0.0), ..TYPICAL },
            // Every operator is a range there, and recording one is dear.
            Recorder::PyTorch => Self { range: cost(0.0, 2800.0, 0.0), ..TYPICAL },
            _ => TYPICAL,
        };
        let or = |name, typical| capture.cost(name).unwrap_or(typical);
        let call = or("call", typical.call);
        // PyTorch's events of memory are its own allocator's, and cost no call of CUDA anything.
        let has_memory_records = capture.recorder != Recorder::PyTorch
            && capture.tracks.iter().any(|track| !track.events.of(EventKind::Memory).is_empty());
        let dearness = added(call) / added(TYPICAL.call);
        let record_ns = if has_memory_records { MEMORY_RECORD_NS * dearness } else { 0.0 };
        Self {
            basis: if capture.cost("launch").is_some() { Basis::Measured } else { Basis::Modelled },
            call,
            memory_call: cost(call.bare_ns, call.recorded_ns + record_ns, call.inside_ns + record_ns),
            left_out_call: or("left_out_call", typical.left_out_call),
            launch: or("launch", typical.launch),
            copy: or("copy", typical.copy),
            event: or("event", typical.event),
            kernel: or("kernel", typical.kernel),
            queued_copy: or("queued_copy", typical.queued_copy),
            graph_launch: or("graph_launch", typical.graph_launch),
            graph_launch_node: or("graph_launch_node", typical.graph_launch_node),
            graph_node: or("graph_node", typical.graph_node),
            range: or("range", typical.range),
            sample: or("sample", typical.sample),
            pinned_mib: or("pinned_mib", typical.pinned_mib),
            gpu_fault_mib: or("gpu_fault_mib", typical.gpu_fault_mib),
            host_fault_mib: or("host_fault_mib", typical.host_fault_mib),
            prefetch_mib: or("prefetch_mib", typical.prefetch_mib),
            prefetch_back_mib: or("prefetch_back_mib", typical.prefetch_back_mib),
        }
    }

    /// What the launch of a graph of this many nodes takes with no profiler.
    pub(super) fn graph_launch_ns(&self, nodes: usize) -> f64 {
        self.graph_launch.bare_ns + self.graph_launch_node.bare_ns * nodes.saturating_sub(1) as f64
    }

    /// About how many nodes a graph has, from what its launch took when it was timed whole.
    pub(super) fn nodes_of_whole_graph(&self, launch_ns: f64) -> usize {
        ((launch_ns - self.graph_launch.inside_ns) / self.graph_launch_node.inside_ns.max(1.0)) as usize + 1
    }

    /// The time between two nodes of a graph.
    pub(super) fn node_gap_ns(&self) -> f64 {
        (self.graph_node.recorded_ns - self.graph_node.inside_ns).max(0.0)
    }

    /// How much shorter a kernel is as a node of a graph than on a stream, gaps aside. Both costs are
    /// measured with the same kernel.
    pub(super) fn shorter_in_graph_ns(&self) -> f64 {
        let on_stream = self.kernel.inside_ns - (added(self.kernel) - added_outside(self.kernel));
        (on_stream - (self.graph_node.bare_ns - self.node_gap_ns())).max(0.0)
    }

    /// What a transfer to or from pinned memory takes.
    pub(super) fn pinned_ns(&self, bytes: u64) -> f64 {
        self.queued_copy.inside_ns + mib(bytes) * self.pinned_mib.bare_ns
    }
}

pub(super) fn mib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// What recording adds to an operation.
pub(super) fn added(cost: Cost) -> f64 {
    (cost.recorded_ns - cost.bare_ns).max(0.0)
}

/// The part of that which lies outside the operation's own record.
pub(super) fn added_outside(cost: Cost) -> f64 {
    (cost.recorded_ns - cost.inside_ns).clamp(0.0, added(cost))
}
