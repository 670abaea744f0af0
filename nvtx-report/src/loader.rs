//! One report of many inputs, such as the ranks of a cluster job.

mod merge;
mod ranks;
mod sum;

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, panic, thread};

pub use ranks::{Rank, Straggler};

use self::merge::Footprint;
use self::ranks::Profile;
use self::sum::Sum;
use crate::import;
use crate::render::units::counted;
use crate::{Error, ErrorKind, Filter, Report};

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
            [path] => {
                let capture =
                    import::open_with_progress(path, self.progress.as_deref().unwrap_or(&|_, _| {}))?;
                let report = self.filter.analyse(capture).map_err(|error| error.at(path))?;
                self.each.as_ref().map_or(Ok(()), |each| each(0, &report))?;
                Ok(report)
            }
            _ => self.load_many(&paths),
        }
    }

    fn load_many(&self, paths: &[&Path]) -> Result<Report, Error> {
        let done = AtomicU64::new(0);
        // The outer error ends the loading; the inner one is an input that the filter leaves out.
        let read = |&index: &usize| {
            let report =
                self.filter.analyse(import::open(paths[index])?).map_err(|error| error.at(paths[index]));
            if let Some(progress) = &self.progress {
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, paths.len() as u64);
            }
            let report = match report {
                Ok(report) => report,
                Err(miss) => return Ok(Err(miss)),
            };
            self.each.as_ref().map_or(Ok(()), |each| each(index, &report))?;
            let profiles = Profile::all(&report, &self.filter, index as u32);
            Ok::<_, Error>(Ok((index, profiles, Footprint::new(&report), report.tables)))
        };

        let (mut sum, mut profiles, mut footprints, mut misses) =
            (Sum::default(), Vec::new(), Vec::new(), Vec::new());
        let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_AT_ONCE);
        for batch in (0..paths.len()).collect::<Vec<_>>().chunks(workers) {
            for outcome in in_parallel(batch, read) {
                match outcome? {
                    Ok((index, own, footprint, tables)) => {
                        sum.add(index, own.first().map_or(index as u32, |own| own.rank.rank), tables);
                        profiles.extend(own);
                        footprints.push((index, footprint));
                    }
                    Err(miss) => misses.push(miss),
                }
            }
        }
        if misses.len() == paths.len() {
            return Err(misses.swap_remove(0));
        }
        if let Some(first) = misses.first() {
            sum.warn(format!(
                "The filter left out {}, such as {first}.",
                counted(misses.len() as u64, "input")
            ));
        }
        for group in merge::sharing_a_device(&footprints) {
            // A pipe cannot be read a second time.
            if group.len() > MOST_SHARING || group.iter().any(|&index| !paths[index].is_file()) {
                let inputs = counted(group.len() as u64, "input");
                sum.warn(format!(
                    "{inputs} share a GPU but were analysed apart: each counts the others' work as idle time."
                ));
                continue;
            }
            let captures = group.iter().map(|&index| import::open(paths[index])).collect::<Result<_, _>>()?;
            sum.replace_devices(&group, self.filter.analyse(merge::merge(captures))?.tables);
        }
        let mut tables = sum.finish();
        ranks::compare(profiles, &mut tables);
        Ok(Report { events: Default::default(), tables, whole: None })
    }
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
