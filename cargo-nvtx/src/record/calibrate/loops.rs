//! The loops that are timed. `docs/internals/capture-format.md` says what each figure means.

use std::time::{Duration, Instant};

use nvtx_record::{Graph, Managed, Workbench, monotonic_ns};
use nvtx_trace::Interval;

const SMALL_COPY_BYTES: usize = 4096;
/// How many operations make one timed batch. So few never fill a stream's queue.
const BATCH: u32 = 100;
const LARGE_MIB: f64 = (Workbench::MOST_BYTES >> 20) as f64;
/// How many nodes the long graph has.
pub(super) const CHAIN: u32 = 200;

/// The records whose median length is a loop's `inside_ns`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Inside {
    Nothing,
    /// The calls that have one of these names.
    Calls(&'static [&'static str]),
    Kernels,
    Copies,
    /// The long graph's nodes, or an equal share of it if it is timed whole.
    Nodes,
}

/// The outcome of one loop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub(super) name: &'static str,
    /// The median nanoseconds of one operation.
    pub(super) ns: f64,
    /// When the loop ran, on `CLOCK_MONOTONIC`.
    pub(super) time: Interval,
    pub(super) inside: Inside,
}

/// The median, or 0 if there are none.
pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

/// The host's nanoseconds for each of `count` operations.
fn host_ns(count: u32, operation: impl Fn()) -> f64 {
    let start = Instant::now();
    (0..count).for_each(|_| operation());
    start.elapsed().as_nanos() as f64 / f64::from(count)
}

/// The nanoseconds from a launch until the wait for it returns.
pub(super) fn round_trip_ns(bench: &Workbench) -> f64 {
    host_ns(1, || {
        bench.launch_tiny();
        bench.synchronize();
    })
}

/// The loops, with graphs that were made under whatever is attached now.
pub(super) struct Loops<'a> {
    bench: &'a Workbench,
    single: Graph<'a>,
    chain: Graph<'a>,
}

impl<'a> Loops<'a> {
    /// Makes the graphs, and does each operation once, which loads code and starts the driver's threads.
    pub(super) fn prepare(bench: &'a Workbench) -> Result<Self, String> {
        let graph = |nodes| bench.capture(|| (0..nodes).for_each(|_| bench.launch_short()));
        let (single, chain) = (graph(1)?, graph(CHAIN)?);
        bench.gpu_ns(|| {});
        bench.launch_tiny();
        bench.upload(SMALL_COPY_BYTES);
        bench.record_and_wait();
        [&single, &chain].into_iter().for_each(|graph| bench.replay(graph));
        bench.synchronize();
        bench.outcome().map(|()| Self { bench, single, chain })
    }

    /// Times every loop. `graph_launch_node` is here the whole of a long graph's launch.
    pub(super) fn time(&self) -> Result<Vec<Timing>, String> {
        let Self { bench, single, chain } = self;
        let mut timings = Vec::new();
        let mut time = |name, batches: u32, inside, batch: &dyn Fn() -> f64| {
            let start = monotonic_ns();
            let ns = median((0..batches).map(|_| {
                let ns = batch();
                bench.synchronize();
                ns
            }));
            timings.push(Timing { name, ns, time: Interval::new(start, monotonic_ns()), inside });
        };
        let queued_ns = |operation: &dyn Fn()| {
            let ns = bench.gpu_ns(|| (0..BATCH).for_each(|_| operation())) - bench.gpu_ns(|| {});
            ns / f64::from(BATCH)
        };
        let graph_launch = Inside::Calls(&["cuGraphLaunch"]);

        time("range", 5, Inside::Nothing, &|| host_ns(5 * BATCH, || bench.range()));
        time("call", 7, Inside::Calls(&["cuCtxSetCurrent"]), &|| host_ns(BATCH, || bench.cheap_call()));
        time("left_out_call", 7, Inside::Nothing, &|| host_ns(BATCH, || bench.read_state()));
        time("launch", 11, Inside::Calls(&["cuLaunchKernel"]), &|| host_ns(BATCH, || bench.launch_tiny()));
        time("copy", 5, Inside::Calls(&["cuMemcpyHtoDAsync"]), &|| {
            host_ns(BATCH, || bench.upload(SMALL_COPY_BYTES))
        });
        time("event", 7, Inside::Calls(&["cuEventRecord", "cuStreamWaitEvent"]), &|| {
            // Each event follows new work, since CUDA has a short cut for one that does not.
            let pairs = (0..BATCH / 5).map(|_| {
                bench.launch_short();
                host_ns(1, || bench.record_and_wait())
            });
            median(pairs) / 2.0
        });
        time("kernel", 5, Inside::Kernels, &|| queued_ns(&|| bench.launch_short()));
        time("queued_copy", 3, Inside::Copies, &|| queued_ns(&|| bench.upload(SMALL_COPY_BYTES)));
        time("graph_launch", 51, graph_launch, &|| host_ns(1, || bench.replay(single)));
        time("graph_launch_node", 7, graph_launch, &|| host_ns(1, || bench.replay(chain)));
        time("graph_node", 3, Inside::Nodes, &|| {
            let [short, long] = [single, chain].map(|graph| bench.gpu_ns(|| bench.replay(graph)));
            (long - short) / f64::from(CHAIN - 1)
        });
        time("pinned_mib", 3, Inside::Nothing, &|| {
            bench.gpu_ns(|| bench.upload(Workbench::MOST_BYTES)) / LARGE_MIB
        });
        bench.outcome().map(|()| timings)
    }
}

/// Times moving managed memory to the GPU and back, by page faults and by prefetching. Each figure leaves
/// out what the same writes take when the memory is already there.
pub(super) fn time_managed(bench: &Workbench, memory: &Managed<'_>) -> Result<Vec<Timing>, String> {
    const NAMES: [&str; 4] = ["gpu_fault_mib", "host_fault_mib", "prefetch_mib", "prefetch_back_mib"];
    let extra_ns = |write: &dyn Fn()| host_ns(1, write) - host_ns(1, write);
    let on_host = || extra_ns(&|| memory.write_on_host());
    let on_gpu = || extra_ns(&|| memory.write_on_gpu());
    let prefetch = |to_gpu| host_ns(1, || memory.prefetch(to_gpu));
    let round = |_| {
        let (gpu_fault, host_fault, there) = (on_gpu(), on_host(), prefetch(true));
        memory.write_on_gpu();
        [gpu_fault, host_fault, there, prefetch(false) + on_host()]
    };
    memory.write_on_host();
    // The first round also gives the memory its pages on the GPU.
    let rounds: Vec<_> = (0..4).map(round).collect();
    let timing = |(index, name)| {
        let ns = median(rounds[1..].iter().map(|round: &[f64; 4]| round[index])) / LARGE_MIB;
        Timing { name, ns, time: Interval::default(), inside: Inside::Nothing }
    };
    bench.outcome().map(|()| NAMES.into_iter().enumerate().map(timing).collect())
}

/// What one stack sample takes from this thread, which is being sampled `rate` times a second. A thread
/// that does nothing but read the clock sees each sample as a jump.
pub(super) fn sample_ns(rate: u32) -> f64 {
    const SAMPLES: u32 = 100;
    let mut jumps = Vec::with_capacity(1 << 16);
    let mut last = Instant::now();
    let end = last + Duration::from_secs(1) * SAMPLES / rate;
    while last < end {
        let now = Instant::now();
        if now - last > Duration::from_nanos(500) {
            jumps.push(now - last);
        }
        last = now;
    }
    jumps.sort_unstable();
    median(jumps.iter().rev().take(SAMPLES as usize).map(|jump| jump.as_nanos() as f64))
}
