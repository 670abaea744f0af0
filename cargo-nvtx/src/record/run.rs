//! Records programs from their start, and reports when they end or when `--duration` is up.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nvtx_record::JOURNAL_VARIABLE;
use nvtx_stacks::Sampler;
use nvtx_trace::{Capture, Warning};

use super::journal::Journal;
use super::ranks::Destinations;
use super::{Recording, calibrate, displaced_tool, run_all, stacks};
use crate::exit::{Context, Error, Exit, Result};
use crate::output::Stream;
use crate::program::{Program, Runner};
use crate::signals::Postponement;
use crate::terminal;

/// When the time is up, the recorder needs this long to write its last GPU records, if that work has finished.
const LAST_FLUSH: Duration = Duration::from_millis(60);
/// Otherwise the journal is read again, each time after twice as long, for this long in all.
const LONGEST_DRAIN: Duration = Duration::from_secs(4);

/// A recording that has yet to be reported on.
struct Run<'a> {
    recording: Recording,
    library: &'a Path,
    journal: Journal,
    files: Destinations,
    sampler: Option<Result<Sampler, nvtx_stacks::Error>>,
}

impl Recording {
    pub(super) fn record(self, programs: &[Program], library: &Path, keep_going: bool) -> Result<Exit> {
        // The runner comes before any thread, and before the sampler, which would sample the runner's own process.
        let mut runner = Runner::new(programs)?;
        let options = self.scope.options();
        let journal = Journal::create(self.results.save.as_deref(), &options)?;
        let time_is_up =
            options.duration.and_then(|duration| Instant::now().checked_add(options.delay + duration));
        let (path, files) = (journal.path().to_owned(), self.results.destinations());
        let sampler = self.sampling.rate().map(Sampler::children);
        let run = &Mutex::new(Some(Run { recording: self, library, journal, files, sampler }));
        let take = || run.lock().unwrap_or_else(PoisonError::into_inner).take();

        // This thread has to go on passing signals to the program.
        let (status, early) = thread::scope(|scope| -> Result<_> {
            let (running, ended) = mpsc::channel::<()>();
            let timer = time_is_up.map(|time| {
                thread::Builder::new().spawn_scoped(scope, move || {
                    let left = time.saturating_duration_since(Instant::now()) + LAST_FLUSH;
                    let is_running = ended.recv_timeout(left) == Err(RecvTimeoutError::Timeout);
                    is_running.then(take).flatten().map(Run::report_while_running)
                })
            });
            let timer = timer.transpose().context("cannot start a thread")?;
            let status = run_all(&mut runner, programs, library, (JOURNAL_VARIABLE, &path), keep_going)?;
            drop(running);
            Ok((status, timer.and_then(|timer| timer.join().unwrap_or(Some(Exit::Failure)))))
        })?;
        Ok(match take() {
            Some(run) => Exit::after(status, run.report_after_end(status, runner)),
            None => early.filter(|_| status.success()).unwrap_or(Exit::Like(status)),
        })
    }
}

impl Run<'_> {
    fn report_after_end(mut self, status: ExitStatus, runner: Runner) -> Result {
        self.journal.recording_ended(status);
        // Saving to a pipe may never end, so only a file is waited for.
        let mut until_saved = self.journal.is_beside_capture().then(Postponement::begin);
        drop(runner);
        let samples = self.stop_sampling();
        let mut capture = self.journal.read().map_err(|error| self.journal.keep(error))?;
        let is_sampled = matches!(samples, Some(Ok(_)));
        stacks::name(&mut capture, samples);
        if !self.recording.no_calibration {
            calibrate::add_costs(&mut capture, &self.recording.scope.detail, is_sampled, self.library);
        }
        self.save_and_show(capture, status, &mut until_saved)
    }

    /// What recording costs is not measured, since that would take the GPU from the program.
    fn report_while_running(mut self) -> Exit {
        let (samples, status) = (self.stop_sampling(), ExitStatus::default());
        let is_for_people = self.recording.results.view.leaves_stderr_to_people();
        self.journal.recording_ended(status);
        let reported = self.read_when_drained().and_then(|mut capture| {
            stacks::name(&mut capture, samples);
            self.save_and_show(capture, status, &mut None)
        });
        let exit = reported.map_or_else(Error::report, |()| Exit::Success);
        if is_for_people {
            terminal::status("Running", "the program, which is no longer recorded, until it ends");
        }
        exit
    }

    fn read_when_drained(&mut self) -> Result<Capture> {
        let (start, mut pause) = (Instant::now(), LAST_FLUSH);
        loop {
            let capture = self.journal.read_while_running().map_err(|error| self.journal.keep(error))?;
            let awaits_work =
                capture.warnings.iter().any(|warning| matches!(warning, Warning::StillRunning { .. }));
            if !awaits_work || start.elapsed() + pause > LONGEST_DRAIN {
                return Ok(capture);
            }
            thread::sleep(pause);
            pause *= 2;
        }
    }

    fn stop_sampling(&mut self) -> stacks::Sampled {
        self.sampler.take().map(|sampler| sampler.map(Sampler::stop))
    }

    fn save_and_show(
        self,
        mut capture: Capture,
        status: ExitStatus,
        until_saved: &mut Option<Postponement>,
    ) -> Result {
        self.recording.scope.warn_of_unused_domains(&mut capture);
        displaced_tool(self.library).into_iter().for_each(|displaced| capture.warn(displaced));
        self.recording.results.save_and_show(
            capture,
            self.journal,
            &self.files,
            Stream::Stderr,
            status,
            until_saved,
        )
    }
}
