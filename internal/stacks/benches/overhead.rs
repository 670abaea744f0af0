//! What sampling costs the sampled thread: `cargo bench -p nvtx-kit-stacks`.
//!
//! Each figure is the median ratio of neighbouring runs with and without a sampler.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use nvtx_stacks::{DEFAULT_RATE, Error, Sampler};
use nvtx_trace::Capture;

const PAIRS: usize = 41;
const MOST_AT_DEFAULT_RATE: f64 = 1.05;

/// Seconds for some arithmetic, beneath enough stack that each sample copies all it may.
#[inline(never)]
fn work() -> f64 {
    let ballast = black_box([0_u8; 40 << 10]);
    let start = Instant::now();
    black_box(
        (0..black_box(30_000_000)).fold(1_u64, |state, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9)),
    );
    black_box(&ballast);
    start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<ExitCode, Error> {
    let mut met = true;
    for rate in [DEFAULT_RATE, 10_000] {
        let (mut ratios, mut finishing) = (Vec::new(), Vec::new());
        for _ in 0..PAIRS {
            let plain = work();
            let sampler = Sampler::this_process(rate)?;
            ratios.push(work() / plain);
            let stopped = Instant::now();
            sampler.stop().add_to(&mut Capture::default());
            finishing.push(stopped.elapsed().as_secs_f64() * 1e3);
        }
        let ratio = median(ratios);
        println!(
            "{rate:>6} Hz: {:+.1}% run time, {:.0} ms to stop and symbolise",
            (ratio - 1.0) * 100.0,
            median(finishing)
        );
        met &= rate != DEFAULT_RATE || ratio < MOST_AT_DEFAULT_RATE;
    }
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
