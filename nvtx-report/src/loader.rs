//! One report of many inputs, such as the ranks of a cluster job.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, panic, thread};

use nvtx_analysis::{Combination, Filter, Input, Warning};
use nvtx_render::{Document, filter_error};
use nvtx_trace::{Error, ErrorKind};

use crate::report::Report;

/// At most this many inputs are in memory at once.
const MOST_AT_ONCE: usize = 8;
/// The exception: up to this many inputs that share a GPU are analysed as one.
const MOST_SHARING: usize = 16;

type Each<'a> = dyn Fn(usize, &Report) -> Result<(), Error> + Send + Sync + 'a;

/// Reads one input or many into one [`Report`].
///
/// Many inputs are analysed in parallel, a few at a time, and only their tables are kept. So their
/// report has [`ranks`](Report::ranks), but no events to list, narrow or save, and only the 100
/// longest gaps of each device.
///
/// ```no_run
/// use nvtx_report::{Filter, Loader};
///
/// let report = Loader::new().filter(Filter::new().skip_warm_up(true)).load(&["0.nvtx", "1.nvtx"])?;
/// if let Some(straggler) = report.straggler() {
///     println!("{straggler}");
/// }
/// # Ok::<(), nvtx_report::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Loader<'a> {
    filter: Filter,
    progress: Option<Arc<dyn Fn(u64, u64) + Send + Sync + 'a>>,
    each: Option<Arc<Each<'a>>>,
}

impl<'a> Loader<'a> {
    /// Reads everything, silently.
    pub fn new() -> Self {
        Self::default()
    }

    /// Narrows every input. Of many, those that lack what it names are left out with a warning.
    #[must_use]
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Now and then, calls `progress` with how much is done and how much there is, in any one unit.
    /// A total of 0 is unknown.
    #[must_use]
    pub fn progress(self, progress: impl Fn(u64, u64) + Send + Sync + 'a) -> Self {
        Self { progress: Some(Arc::new(progress)), ..self }
    }

    /// Calls `each` with every input's index and own report, while its events are in memory. It is
    /// called from several threads, and its error ends the loading. `io::Error::other(…).into()` makes one.
    #[must_use]
    pub fn each(self, each: impl Fn(usize, &Report) -> Result<(), Error> + Send + Sync + 'a) -> Self {
        Self { each: Some(Arc::new(each)), ..self }
    }

    /// Reads and analyses the inputs, each of which [`Report::load`] could read.
    pub fn load(&self, paths: &[impl AsRef<Path>]) -> Result<Report, Error> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        match paths[..] {
            [] => Err(Error::new(ErrorKind::NotFound, "there is no input; name at least one file")),
            [path] => self.load_one(path),
            _ => self.load_several(&paths),
        }
    }

    fn load_one(&self, path: &Path) -> Result<Report, Error> {
        let capture = nvtx_import::open_with_progress(path, self.progress.as_deref().unwrap_or(&|_, _| {}))?;
        let report = Report::narrowed(capture, &self.filter).map_err(|error| error.at(path))?;
        if let Some(each) = &self.each {
            each(0, &report)?;
        }
        Ok(report)
    }

    fn load_several(&self, paths: &[&Path]) -> Result<Report, Error> {
        let (mut combination, mut left_out, done) = (Combination::default(), Vec::new(), AtomicU64::new(0));
        let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_AT_ONCE);
        for batch in (0..paths.len()).collect::<Vec<_>>().chunks(workers) {
            for outcome in in_parallel(batch, |&index| self.read(paths, index, &done)) {
                match outcome? {
                    Outcome::Kept(input) => combination.add(*input),
                    Outcome::LeftOut(error) => left_out.push(error),
                }
            }
        }
        if left_out.len() == paths.len() {
            return Err(left_out.swap_remove(0));
        }
        if let Some(first) = left_out.first() {
            combination
                .warn(Warning::InputsLeftOut { count: left_out.len() as u64, first: first.to_string() });
        }
        for group in combination.sharing_a_gpu() {
            // A pipe cannot be read a second time.
            if group.len() > MOST_SHARING || group.iter().any(|&index| !paths[index].is_file()) {
                combination.warn(Warning::SharedGpuAnalysedApart { count: group.len() as u64 });
            } else {
                let captures =
                    group.iter().map(|&index| nvtx_import::open(paths[index])).collect::<Result<_, _>>()?;
                combination.analyse_together(&group, captures, &self.filter).map_err(filter_error)?;
            }
        }
        Ok(Report(Document::new(combination.finish())))
    }

    /// Reads one of several inputs, and counts it in `done`.
    fn read(&self, paths: &[&Path], index: usize, done: &AtomicU64) -> Result<Outcome, Error> {
        let report = Report::narrowed(nvtx_import::open(paths[index])?, &self.filter);
        if let Some(progress) = &self.progress {
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, paths.len() as u64);
        }
        let report = match report {
            Ok(report) => report,
            Err(error) => return Ok(Outcome::LeftOut(error.at(paths[index]))),
        };
        if let Some(each) = &self.each {
            each(index, &report)?;
        }
        Ok(Outcome::Kept(Box::new(Input::new(index, report.0.into_analysis()))))
    }
}

/// What the filter makes of one of several inputs.
enum Outcome {
    Kept(Box<Input>),
    /// It lacks what the filter names.
    LeftOut(Error),
}

fn in_parallel<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let jobs: Vec<_> = items.iter().map(|item| scope.spawn(|| job(item))).collect();
        jobs.into_iter().map(|job| job.join().unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}

impl fmt::Debug for Loader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("filter", &self.filter).finish_non_exhaustive()
    }
}
