//! Saves a capture that has just been recorded, and reports on it.

use std::path::PathBuf;
use std::process::ExitStatus;

use nvtx_trace::Capture;

use super::journal::Journal;
use super::ranks::Destinations;
use crate::exit::Result;
use crate::output::{self, Stream};
use crate::report::View;
use crate::signals::Postponement;
use crate::{memory, terminal};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recording")]
pub(super) struct Results {
    /// Keep the capture. Under mpirun, srun or torchrun, each rank's number is added to the name
    #[arg(long, value_name = "CAPTURE")]
    pub(super) save: Option<PathBuf>,
    #[command(flatten)]
    pub(super) view: View,
}

impl Results {
    /// Finds what would fail later before any time is spent.
    pub(super) fn check(&self, stream: Stream) -> Result {
        self.view.check(stream, self.save.as_slice())?;
        self.save.as_deref().map_or(Ok(()), output::check_writable)
    }

    /// Call this before the recording starts.
    pub(super) fn destinations(&self) -> Destinations {
        Destinations::new(self.save.as_deref(), self.view.output.file())
    }

    /// The journal stays until the capture is saved or, if it is not to be, until the report is written.
    pub(super) fn save_and_show(
        mut self,
        mut capture: Capture,
        mut journal: Journal,
        files: &Destinations,
        stream: Stream,
        program: ExitStatus,
        until_saved: &mut Option<Postponement>,
    ) -> Result {
        let saved = match &files.capture {
            Some(files) => files.save(&mut capture).map_err(|error| journal.keep(error)),
            None => Ok(Vec::new()),
        };
        // A pipe or a device, such as `/dev/null`, does not keep what was written to it.
        if let Ok(files @ [first, ..]) = saved.as_deref()
            && first.is_file()
        {
            let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
            memory::recording_is_in(names.join(", "), program);
            drop(journal);
            *until_saved = None;
        }

        let shown = match (files.rank, &mut self.view.output.path, &files.report) {
            (_, Some(path), Some(files)) => {
                let claim = files.claim_own();
                *path = claim.path().to_owned();
                self.view.show(capture, stream)
            }
            // The ranks share one terminal, and their files are best read side by side.
            (Some(1..), None, _) if self.save.is_some() && saved.is_ok() => Ok(()),
            _ => self.view.show(capture, stream),
        };
        for path in saved?.iter().filter(|_| stream == Stream::Stdout || self.view.leaves_stderr_to_people())
        {
            terminal::status("Saved", path.display());
        }
        shown
    }
}
