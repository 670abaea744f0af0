//! Kernels that are over before the next can be launched, and a graph that launches them all at once.
//!
//! `cargo run --release --example tiny_kernels`

use std::time::Duration;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use lessons::{Gpu, Result, show};

const STEPS: u32 = 20;

fn main() -> Result {
    let gpu = Gpu::required();
    let spin = gpu.spin()?;
    let layers = || (0..200).try_for_each(|_| spin.launch(&gpu, Duration::from_nanos(500)));

    let (outcome, report) =
        nvtx_profile::profile(|| (0..STEPS).try_for_each(|_| nvtx::range!("forward", { layers() })))?;
    outcome?;
    show("flawed", "200 launches a step", &report)?;

    gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    layers()?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = gpu.stream.end_capture(flags)?.ok_or("the graph is empty")?;
    graph.launch()?;
    let (outcome, report) =
        nvtx_profile::profile(|| (0..STEPS).try_for_each(|_| nvtx::range!("forward", { graph.launch() })))?;
    outcome?;
    show("fixed", "One graph launch a step", &report)
}
