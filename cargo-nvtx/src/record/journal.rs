//! The file that the recorded processes append to as they run.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{env, thread};

use nvtx_record::Options;
use nvtx_trace::Capture;
use tempfile::TempDir;

use crate::exit::{Context, Error, Result};
use crate::signals::RemoveOnSignal;
use crate::{memory, output, report, terminal, tools};

/// It is removed when dropped. If this process is killed, panics or runs out of memory it stays, and
/// `report` can read it.
pub(super) struct Journal {
    folder: TempDir,
    path: PathBuf,
    /// It is in the temporary folder, because no capture is to be saved or that is not a plain file.
    is_temporary: bool,
    /// Declared after `folder`, so that it is dropped after the folder is removed.
    remove_on_signal: Option<RemoveOnSignal>,
}

impl Journal {
    /// Makes one beside the capture that is to be saved, or else in the temporary folder.
    pub(super) fn create(save: Option<&Path>, options: &Options) -> Result<Self> {
        let beside = save.filter(|path| !path.exists() || path.is_file());
        let folder = match beside {
            Some(path) => {
                let name = path.file_name().unwrap_or_default().display();
                tools::scratch_named(output::folder_of(path), &format!("{name}.partial-"))?
            }
            None => tools::scratch(&env::temp_dir())?,
        };
        let path = folder.path().join("journal.nvtx");
        nvtx_record::create_journal(&path, options)
            .context(format_args!("cannot create {}", path.display()))?;
        Ok(Self { folder, path, is_temporary: beside.is_none(), remove_on_signal: None })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Call this as soon as the program has ended. From then on, running out of memory names this
    /// file, and Ctrl-C during a long analysis removes it if it is temporary.
    pub(super) fn program_ended(&mut self, status: ExitStatus) {
        if self.is_temporary {
            self.remove_on_signal = RemoveOnSignal::file_and_folder(&self.path);
        }
        memory::recording_is_in(self.path.display(), status);
    }

    pub(super) fn read(&self) -> Result<Capture> {
        report::open(&self.path, "the recording")
    }

    /// Leaves the file in place, as the only copy of the recording, and adds its name to the error.
    pub(super) fn keep(&mut self, error: Error) -> Error {
        let Error::Failed(cause) = error else { return error };
        self.remove_on_signal = None;
        self.folder.disable_cleanup(true);
        Error::Failed(format!("{cause}; the recording is kept as {}", self.path.display()))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // A thread that cannot start for want of memory is a panic, and not a failed allocation.
        if thread::panicking() {
            self.folder.disable_cleanup(true);
            terminal::error(format_args!("the recording is kept as {}", self.path.display()));
        }
    }
}
