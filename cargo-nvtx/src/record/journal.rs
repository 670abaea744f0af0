//! The file that the recorded processes append to as they run.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nvtx_trace::Capture;
use nvtx_record::Options;
use tempfile::TempDir;

use crate::exit::{Context, Error, Result};
use crate::progress::Progress;
use crate::{output, report, tools};

/// It is removed when dropped. If this process is killed it stays, and `report` can read it.
pub(super) struct Journal {
    folder: TempDir,
    path: PathBuf,
    is_temporary: bool,
}

impl Journal {
    /// Makes one beside the capture that is to be saved, or else in the temporary folder.
    pub(super) fn create(save: Option<&Path>, options: &Options) -> Result<Self> {
        let folder = match save.filter(|path| !path.exists() || path.is_file()) {
            Some(path) => {
                let name = path.file_name().unwrap_or_default().display();
                tools::scratch_named(output::folder_of(path), &format!("{name}.partial-"))?
            }
            None => tools::scratch(&env::temp_dir())?,
        };
        let path = folder.path().join("journal.nvtx");
        nvtx_record::create_journal(&path, options)
            .context(format_args!("cannot create {}", path.display()))?;
        Ok(Self { folder, path, is_temporary: save.is_none() })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn read(&self) -> Result<Capture> {
        if !self.is_temporary {
            return report::open(&self.path);
        }
        // Removed while open, so that Ctrl-C during a long analysis leaves nothing behind.
        let file = File::open(&self.path).context("cannot read the recording")?;
        let _ = fs::remove_dir_all(&self.folder);
        Progress::during("Reading", "the recording", |_| Capture::read(file))
            .context("cannot read the recording")
    }

    /// Removes it, unless saving failed and so it is the only copy.
    pub(super) fn finish<T>(self, saved: Result<T>) -> Result<T> {
        saved.map_err(|error| match error {
            Error::Failed(cause) => {
                let _ = self.folder.keep();
                Error::Failed(format!("{cause}; the recording is kept as {}", self.path.display()))
            }
            other => other,
        })
    }
}
