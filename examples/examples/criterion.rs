//! Has criterion measure GPU time. The kernel spins for 1 ms, however long its launch takes.
//!
//! `cargo run --release --example criterion --features criterion -- --bench`

use std::time::Duration;

use criterion::{Criterion, Throughput};
use lessons::{Gpu, Result};

fn main() -> Result {
    let gpu = Gpu::required();
    let spin = gpu.spin()?;
    let mut criterion =
        Criterion::default().with_measurement(nvtx_profile::GpuTime::new()?).configure_from_args();
    let mut group = criterion.benchmark_group("spin");
    group.throughput(Throughput::Elements(1));
    group.bench_function("1ms", |bencher| {
        bencher.iter(|| spin.launch(&gpu, Duration::from_millis(1)).expect("it launches"))
    });
    group.finish();
    Ok(())
}
