//! `profile`, and its options.

use std::hint::black_box;

use nvtx_record::Options;
use nvtx_report::Report;

use crate::{Error, Recording};

/// Runs `work`, and returns its value with a report of what the whole process did meanwhile. It prints
/// nothing.
///
/// It initialises CUDA if need be, and waits for GPU work that `work` left in flight. Under Nsight
/// Systems it records ranges only, and calls `cuProfilerStart` and `cuProfilerStop` around `work`. If
/// `work` panics, the recording is discarded and the panic goes on.
///
/// ```
/// let ((), report) = nvtx_profile::profile(|| nvtx::mark!("checkpoint"))?;
/// assert_eq!(report.marks()[0].site.name, "checkpoint");
/// # Ok::<(), nvtx_profile::Error>(())
/// ```
///
/// # Errors
/// Only before `work` runs, if the process is already being profiled. Later failures, and the lack of a
/// GPU, are in [`Report::warnings`].
pub fn profile<T>(work: impl FnOnce() -> T) -> Result<(T, Report), Error> {
    Profiler::new().profile(work)
}

/// How a [`Profiler`] times CUDA graphs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Graphs {
    /// Each kernel, copy and memset by itself. That can double the time of a graph of short kernels.
    #[default]
    Nodes,
    /// Each launch as one kernel, named `CUDA graph N`. That slows a graph far less.
    ///
    /// CUPTI can do this only for graphs that are instantiated inside the closure. If an older one is
    /// launched, the recording goes back to nodes, and a warning says so.
    Whole,
}

/// [`profile`], with options.
///
/// ```
/// let (_, report) = nvtx_profile::Profiler::new().api_calls(false).profile(|| 6 * 7)?;
/// assert!(report.api_calls().is_empty());
/// # Ok::<(), nvtx_profile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Profiler {
    pub(crate) options: Options,
    warm_up: u32,
    #[cfg(feature = "sample")]
    pub(crate) sample_rate: Option<u32>,
}

impl Default for Profiler {
    fn default() -> Self {
        Self::new()
    }
}

impl Profiler {
    /// The options of [`profile`].
    pub fn new() -> Self {
        Self {
            options: Options::default(),
            warm_up: 3,
            #[cfg(feature = "sample")]
            sample_rate: None,
        }
    }

    /// Whether to record CUDA API calls, as is the default. Without them a launch costs less, but gaps
    /// have no cause and ranges no GPU time.
    pub fn api_calls(self, api_calls: bool) -> Self {
        Self { options: Options { api_calls, ..self.options }, ..self }
    }

    /// Whether to record even the calls that only read state, such as `cudaGetDevice`. By default they are
    /// left out, since a record costs more than such a call, and their time counts as the program's own.
    pub fn all_calls(self, all_calls: bool) -> Self {
        Self { options: Options { all_calls, ..self.options }, ..self }
    }

    /// Whether to find the source line of every launch, copy, wait and allocation, for [`Report::call_sites`].
    /// It needs API calls, and a program that was built with `debug = "line-tables-only"` or more.
    ///
    /// ```
    /// let (_, report) = nvtx_profile::Profiler::new().call_sites(true).profile(|| 6 * 7)?;
    /// for site in report.call_sites() {
    ///     println!("{:?}: {} ns on the GPU", site.frame.location(), site.gpu_ns);
    /// }
    /// # Ok::<(), nvtx_profile::Error>(())
    /// ```
    #[cfg(feature = "call-sites")]
    pub fn call_sites(self, call_sites: bool) -> Self {
        Self { options: Options { call_sites, ..self.options }, ..self }
    }

    /// How to time CUDA graphs. The default is node by node.
    ///
    /// ```
    /// use nvtx_profile::{Graphs, Profiler};
    ///
    /// let (_, report) = Profiler::new().graphs(Graphs::Whole).profile(|| 6 * 7)?;
    /// assert!(report.kernels().is_empty());
    /// # Ok::<(), nvtx_profile::Error>(())
    /// ```
    pub fn graphs(self, graphs: Graphs) -> Self {
        Self { options: Options { whole_graphs: graphs == Graphs::Whole, ..self.options }, ..self }
    }

    /// How many unrecorded runs [`benchmark`](Self::benchmark) makes first. The default is 3.
    pub fn warm_up(self, runs: u32) -> Self {
        Self { warm_up: runs, ..self }
    }

    /// Samples host stacks about a thousand times a second, to name the functions that ran in each gap.
    /// Where perf events are forbidden, the report says how to allow them.
    #[cfg(feature = "sample")]
    pub fn sample(self) -> Self {
        self.sample_rate(nvtx_stacks::DEFAULT_RATE)
    }

    /// [`sample`](Self::sample), from 1 to 10,000 times a second.
    #[cfg(feature = "sample")]
    pub fn sample_rate(self, hertz: u32) -> Self {
        Self { sample_rate: Some(hertz), ..self }
    }

    /// Does what [`profile`] does.
    ///
    /// # Errors
    /// Only before `work` runs, if the process is already being profiled.
    pub fn profile<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Report), Error> {
        let recording = self.start()?;
        let value = work();
        Ok((value, recording.stop()))
    }

    /// Starts to record the whole process, until the handle is stopped or dropped, on any thread.
    ///
    /// ```
    /// let recording = nvtx_profile::Profiler::new().start()?;
    /// nvtx::mark!("request");
    /// let report = std::thread::spawn(|| recording.stop()).join().unwrap();
    /// assert_eq!(report.marks()[0].site.name, "request");
    /// # Ok::<(), nvtx_profile::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the process is already being profiled.
    pub fn start(&self) -> Result<Recording, Error> {
        Recording::start(self)
    }

    /// Warms up, then records `runs` runs of `work`, each in a range named `run` that ends when the GPU
    /// has finished. The report has the minimum, median and spread of each kernel and range, and
    /// `{report:#}` prints them.
    ///
    /// ```
    /// let report = nvtx_profile::Profiler::new().benchmark(20, || nvtx::range!("sum", { (0..1000).sum::<u64>() }))?;
    /// let sum = report.range("sum").unwrap();
    /// println!("{} ns at best, {} ± {} ns", sum.min_ns, sum.median_ns, sum.spread_ns);
    /// assert_eq!(sum.count, 20);
    /// # Ok::<(), nvtx_profile::Error>(())
    /// ```
    ///
    /// # Errors
    /// Before any recorded run, if the process is already being profiled.
    pub fn benchmark<T>(&self, runs: u32, mut work: impl FnMut() -> T) -> Result<Report, Error> {
        let mut repeat = |runs| {
            for _ in 0..runs {
                let _run = nvtx::range!("run");
                black_box(work());
                let _ = nvtx_record::synchronize();
            }
        };
        if nvtx_record::Recording::is_under_way() {
            return Err(Error::AlreadyProfiling);
        }
        repeat(self.warm_up);
        Ok(self.profile(|| repeat(runs))?.1)
    }
}
