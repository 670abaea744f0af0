//! One number for a closure.

use std::time::{Duration, Instant};

use nvtx_record::Recording;
use nvtx_report::Report;
use nvtx_trace::Warning;

use crate::Error;
use crate::active::{self, Claim};

/// Runs `work`, and returns how long it and the GPU work that it submitted took, by the wall clock.
///
/// It waits for the GPU before and after, and uses no profiler, so it works under one and without a
/// GPU. A CUDA error that the waiting meets is left for the program's next CUDA call to report.
///
/// ```
/// let (sum, time) = nvtx_profile::wall_time(|| (1..=100).sum::<u32>());
/// println!("{sum} in {time:?}");
/// ```
pub fn wall_time<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let _ = nvtx_record::synchronize();
    let start = Instant::now();
    let value = work();
    let _ = nvtx_record::synchronize();
    (value, start.elapsed())
}

/// Runs `work`, and returns how long the GPU was busy with what the process submitted meanwhile.
///
/// That is the union of the kernels, copies and memsets on each device, summed over devices. Launch
/// costs and the gaps between work do not count.
///
/// ```
/// # fn launch() {}
/// match nvtx_profile::gpu_time(launch) {
///     Ok(((), busy)) => println!("the GPU worked for {busy:?}"),
///     Err(error) => println!("{error}"),
/// }
/// ```
///
/// # Errors
/// Before `work` runs, if there is no GPU or CUPTI, or a profiler is already using them. After it, if
/// records of its work were lost or the GPU failed.
pub fn gpu_time<T>(work: impl FnOnce() -> T) -> Result<(T, Duration), Error> {
    let stopwatch = Stopwatch::start()?;
    Ok((work(), stopwatch.stop()?))
}

/// A recording of GPU work alone, which slows the program least.
#[derive(Debug)]
pub(crate) struct Stopwatch(Claim, Recording);

impl Stopwatch {
    pub(crate) fn start() -> Result<Self, Error> {
        // Earlier work would not be counted, but it would compete for the GPU.
        let _ = nvtx_record::synchronize();
        let options = nvtx_record::Options { api_calls: false, ..Default::default() };
        let (claim, recording) = Claim::start(&options)?;
        let stopwatch = Self(claim, recording);
        match stopwatch.1.without_gpu() {
            Some(why) => Err(Error::NoGpu { reason: why.to_owned() }),
            None => Ok(stopwatch),
        }
    }

    pub(crate) fn stop(self) -> Result<Duration, Error> {
        let Self(claim, mut recording) = self;
        drop(claim);
        if let Some(reason) = recording.stop_and_check() {
            return Err(Error::Incomplete { reason });
        }
        let capture = active::finish(recording);
        if capture.warnings.iter().any(|warning| matches!(warning, Warning::StoppedEarly { .. })) {
            return Err(Error::Incomplete { reason: "Its records did not fit in memory.".to_owned() });
        }
        let report = Report::new(capture);
        Ok(Duration::from_nanos(report.devices().iter().map(|device| device.busy_ns).sum()))
    }
}
