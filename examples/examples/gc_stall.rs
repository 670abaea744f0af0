//! Was it a GC stall? The hooks answer: a pool's sweep, and a fresh buffer in every step.
//!
//! `cargo run --release --example gc_stall`

use std::alloc::System;
use std::hint::black_box;
use std::time::Duration;

use lessons::{Gpu, Result, Spin, show};
use nvtx::gc::{self, Collection};

#[global_allocator]
static ALLOCATOR: nvtx::alloc::Traced<System> = nvtx::alloc::Traced::new(System);

const STEPS: usize = 20;
const SCRATCH_BYTES: usize = 48 << 20;

/// Objects that the program is done with, freed many at a time.
struct Garbage(Vec<String>);

impl Garbage {
    fn collect(&mut self) {
        let pause = gc::begin(Collection::Incremental);
        let freed = self.0.drain(self.0.len() - 50_000..).map(|object| object.capacity()).sum();
        pause.end(freed);
    }
}

/// The flaw: both pauses come when the GPU has nothing to do.
#[nvtx::annotate]
fn step(gpu: &Gpu, spin: &Spin, garbage: &mut Garbage) -> Result {
    spin.launch(gpu, Duration::from_millis(2))?;
    gpu.stream.synchronize()?;
    garbage.collect();
    let mut scratch = vec![0_u8; SCRATCH_BYTES];
    black_box(&mut scratch[..1 << 20]).fill(1);
    Ok(())
}

/// The buffer is kept, and the collector runs while the GPU is busy.
#[nvtx::annotate]
fn fixed_step(gpu: &Gpu, spin: &Spin, garbage: &mut Garbage, scratch: &mut [u8]) -> Result {
    spin.launch(gpu, Duration::from_millis(2))?;
    garbage.collect();
    black_box(&mut scratch[..1 << 20]).fill(1);
    Ok(gpu.stream.synchronize()?)
}

fn main() -> Result {
    nvtx::alloc::set_enabled(true); // Or run with NVTX_HOOKS=alloc,gc.
    gc::set_enabled(true);
    let gpu = Gpu::required();
    let (spin, mut garbage) =
        (gpu.spin()?, Garbage((0..2 * STEPS * 50_000).map(|id| id.to_string()).collect()));

    let (outcome, report) =
        nvtx_profile::profile(|| (0..STEPS).try_for_each(|_| step(&gpu, &spin, &mut garbage)))?;
    outcome?;
    show("flawed", "Collecting between launches", &report)?;

    let mut scratch = vec![1; SCRATCH_BYTES];
    let (outcome, report) = nvtx_profile::profile(|| {
        (0..STEPS).try_for_each(|_| fixed_step(&gpu, &spin, &mut garbage, &mut scratch))
    })?;
    outcome?;
    show("fixed", "Collecting behind a kernel", &report)
}
