//! GPU time as a criterion measurement.

use criterion::measurement::{Measurement, ValueFormatter, WallTime};

use crate::Error;
use crate::timers::Stopwatch;

/// Has criterion measure [`gpu_time`](crate::gpu_time) in place of the wall clock, so that a kernel's
/// figure is free of launch noise. Throughput and baselines work as they do for wall time.
///
/// ```no_run
/// use criterion::{Criterion, Throughput};
/// # fn launch() {}
///
/// let mut criterion = Criterion::default().with_measurement(nvtx_profile::GpuTime::new()?).configure_from_args();
/// let mut group = criterion.benchmark_group("saxpy");
/// group.throughput(Throughput::Bytes(12 << 20));
/// group.bench_function("1M", |bencher| bencher.iter(launch));
/// # Ok::<(), nvtx_profile::Error>(())
/// ```
///
/// Each sample waits for the GPU once, so a routine need not. A benchmark panics if something else
/// starts profiling the process while it runs, or if records of its work are lost.
#[derive(Debug)]
#[non_exhaustive]
pub struct GpuTime;

/// A [`GpuTime`] measurement that is under way.
#[derive(Debug)]
pub struct Measuring(Stopwatch);

impl GpuTime {
    /// Checks that GPU time can be measured.
    ///
    /// # Errors
    /// If there is no GPU or CUPTI, or a profiler is already using them.
    pub fn new() -> Result<Self, Error> {
        Stopwatch::start().map(|_| Self)
    }
}

impl Measurement for GpuTime {
    type Intermediate = Measuring;
    type Value = std::time::Duration;

    fn start(&self) -> Measuring {
        Measuring(Stopwatch::start().unwrap_or_else(|error| panic!("{error}")))
    }

    fn end(&self, measuring: Measuring) -> Self::Value {
        measuring.0.stop().unwrap_or_else(|error| panic!("{error}"))
    }

    fn add(&self, first: &Self::Value, second: &Self::Value) -> Self::Value {
        WallTime.add(first, second)
    }

    fn zero(&self) -> Self::Value {
        WallTime.zero()
    }

    fn to_f64(&self, value: &Self::Value) -> f64 {
        WallTime.to_f64(value)
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        WallTime.formatter()
    }
}
