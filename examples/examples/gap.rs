//! Upload, launch, download, and a hole in the timeline before the launch. Who made it?
//!
//! `cargo run --release --example gap`

use std::cell::Cell;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaFunction, CudaSlice, PushKernelArg};
use lessons::{Gpu, Result, show, threads};

const LEN: usize = 4096;
const STEPS: u32 = 10;

/// Launch settings that were tuned for many shapes of input.
struct Tunings {
    entries: Vec<(&'static str, usize, u32)>,
    /// How long the lookups have taken, by the program's own clock.
    spent: Cell<Duration>,
}

impl Tunings {
    /// The flaw: a linear search that builds a key for every entry, before every launch.
    #[nvtx::annotate]
    fn lookup(&self, wanted: &str) -> u32 {
        let start = Instant::now();
        let found = self.entries.iter().find(|(kernel, len, _)| format!("{kernel}/f64/{len}") == wanted);
        self.spent.set(self.spent.get() + start.elapsed());
        found.map_or(32, |entry| entry.2)
    }
}

struct Job {
    gpu: Gpu,
    trig: CudaFunction,
    host: Vec<f64>,
    device: CudaSlice<f64>,
}

impl Job {
    #[nvtx::annotate]
    fn step(&mut self, block_size: impl Fn() -> u32) -> Result {
        let stream = &self.gpu.stream;
        nvtx::range!("upload", {
            stream.memcpy_htod(&self.host, &mut self.device)?;
            stream.synchronize()?;
        });
        let shape = threads(LEN as u32, block_size());
        nvtx::range!("launch", {
            // SAFETY: the kernel takes a pointer to one `f64` for each thread.
            unsafe { stream.launch_builder(&self.trig).arg(&mut self.device).launch(shape) }?
        });
        nvtx::range!("download", { stream.memcpy_dtoh(&self.device, &mut self.host) })?;
        Ok(())
    }
}

fn main() -> Result {
    let tunings =
        Tunings { entries: (1..=LEN).map(|len| ("trig", len, 256)).collect(), spent: Cell::default() };
    let lookup = || tunings.lookup("trig/f64/4096");
    let gpu = match Gpu::open() {
        Ok(gpu) => gpu,
        Err(why) => {
            let (_, report) = nvtx_profile::profile(|| (0..STEPS).map(|_| lookup()).sum::<u32>())?;
            show("host", &format!("No GPU here: {why}. The host side, measured just now"), &report)?;
            return show(
                "recorded",
                "A recording of this program on a real GPU, not this machine",
                &lessons::recorded_gap()?,
            );
        }
    };
    let trig = gpu.kernel("trig.cu", include_str!("../kernels/trig.cu"), "trig")?;
    let mut job = Job { trig, host: vec![0.5; LEN], device: gpu.stream.alloc_zeros(LEN)?, gpu };
    job.step(|| 256)?; // The first launch loads the kernel, which is another lesson.

    let (outcome, report) = nvtx_profile::profile(|| (0..STEPS).try_for_each(|_| job.step(lookup)))?;
    outcome?;
    show("flawed", "With a lookup before every launch", &report)?;
    println!("The program itself timed its lookups at {} ns in all.\n", tunings.spent.get().as_nanos());

    let cached = lookup();
    let (outcome, report) = nvtx_profile::profile(|| (0..STEPS).try_for_each(|_| job.step(|| cached)))?;
    outcome?;
    show("fixed", "With the lookup cached", &report)
}
