//! A copy from an ordinary `Vec` goes through a staging buffer, and the GPU waits for it.
//!
//! `cargo run --release --example pageable`

use std::time::Duration;

use cudarc::driver::{CudaSlice, HostSlice};
use lessons::{Gpu, Result, Spin, show};

const LEN: usize = 4 << 20;

#[nvtx::annotate]
fn step(gpu: &Gpu, spin: &Spin, batch: &impl HostSlice<f32>, device: &mut CudaSlice<f32>) -> Result {
    nvtx::range!("upload", payload = LEN * 4, { gpu.stream.memcpy_htod(batch, device) })?;
    spin.launch(gpu, Duration::from_micros(300))
}

fn main() -> Result {
    let gpu = Gpu::required();
    let (spin, mut device) = (gpu.spin()?, gpu.stream.alloc_zeros(LEN)?);

    let pageable = vec![1.0; LEN];
    let (outcome, report) =
        nvtx_profile::profile(|| (0..20).try_for_each(|_| step(&gpu, &spin, &pageable, &mut device)))?;
    outcome?;
    show("flawed", "From a Vec", &report)?;

    // SAFETY: it is filled before it is read.
    let mut pinned = unsafe { gpu.stream.context().alloc_pinned(LEN) }?;
    pinned.as_mut_slice()?.fill(1.0);
    let (outcome, report) =
        nvtx_profile::profile(|| (0..20).try_for_each(|_| step(&gpu, &spin, &pinned, &mut device)))?;
    outcome?;
    show("fixed", "From pinned memory", &report)
}
