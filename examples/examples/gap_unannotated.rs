//! The `gap` lesson with no annotations at all. Sampling names the function, and its line.
//!
//! `cargo nvtx run --sample --example gap_unannotated`

use std::hint::black_box;
use std::time::Instant;

use cudarc::driver::PushKernelArg;
use lessons::{Gpu, Result, threads};

const LEN: usize = 4096;
const STEPS: u32 = 3000;

fn lookup(tunings: &[(&str, usize, u32)], wanted: &str) -> u32 {
    tunings
        .iter()
        .find(|(kernel, len, _)| format!("{kernel}/f64/{len}") == wanted)
        .map_or(32, |entry| entry.2)
}

fn main() -> Result {
    let gpu = Gpu::required();
    let (stream, trig) = (&gpu.stream, gpu.kernel("trig.cu", include_str!("../kernels/trig.cu"), "trig")?);
    let tunings: Vec<_> = (1..=LEN).map(|len| ("trig", len, 256)).collect();
    let (mut host, mut device) = (vec![0.5_f64; LEN], stream.alloc_zeros::<f64>(LEN)?);

    let start = Instant::now();
    for _ in 0..STEPS {
        stream.memcpy_htod(&host, &mut device)?;
        let shape = threads(LEN as u32, lookup(black_box(&tunings), "trig/f64/4096"));
        // SAFETY: the kernel takes a pointer to one `f64` for each thread.
        unsafe { stream.launch_builder(&trig).arg(&mut device).launch(shape) }?;
        stream.memcpy_dtoh(&device, &mut host)?;
    }
    println!("{} ns a step", (start.elapsed() / STEPS).as_nanos());
    Ok(())
}
