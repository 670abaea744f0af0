//! The file that the recorded processes append to as they run.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, thread};

use nvtx_record::{JournalFile, Options};
use nvtx_trace::Capture;
use tempfile::TempDir;

use crate::exit::{Context, Error, Result, fail};
use crate::signals::RemoveOnSignal;
use crate::{memory, output, report, terminal, tools};

const FILE_NAME: &str = "journal.nvtx";

/// A program's workers often end just after it does. They are looked for this many times, [`POLL`] apart.
const POLLS_FOR_WRITERS: u32 = 40;
const POLL: Duration = Duration::from_millis(5);

const NOBODY_JOINED: &str = "No process loaded the recorder. The program may make no NVTX or CUDA call, or be \
    32-bit or linked statically. Or, before its first call, it may have cleared its environment, or changed \
    its user or its root folder.";
const WRITERS_LEFT: &str = "The program left a process running. What that does from now on is not recorded, so \
    keep a daemon in the foreground.";
const REMOVED: &str = "Something removed the recording's file while the program ran. Processes that made their \
    first NVTX or CUDA call after that were not recorded.";

/// It is removed when dropped. If this process is killed, panics or runs out of memory it stays, and
/// `report` can read it.
pub(super) struct Journal {
    folder: TempDir,
    path: PathBuf,
    file: JournalFile,
    /// It is in the temporary folder, because no capture is to be saved or that is not a plain file.
    is_temporary: bool,
    is_kept: bool,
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
        let path = folder.path().join(FILE_NAME);
        let file =
            JournalFile::create(&path, options).context(format_args!("cannot create {}", path.display()))?;
        Ok(Self {
            folder,
            path,
            file,
            is_temporary: beside.is_none(),
            is_kept: false,
            remove_on_signal: None,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file(&self) -> &JournalFile {
        &self.file
    }

    /// Whether the capture is to be saved to a plain file, beside which this one is.
    pub(super) fn is_beside_capture(&self) -> bool {
        !self.is_temporary
    }

    /// Call this as soon as the recording has ended. From then on, running out of memory names this
    /// file, and Ctrl-C during a long analysis removes it if it is temporary.
    pub(super) fn recording_ended(&mut self, status: ExitStatus) {
        if self.is_temporary {
            self.remove_on_signal = RemoveOnSignal::file_and_folder(&self.path);
        }
        memory::recording_is_in(self.path.display(), status);
    }

    /// Reads what has been recorded of a program that has ended, with warnings of what could not be.
    pub(super) fn read(&mut self) -> Result<Capture> {
        let has_writers = self.writers_linger();
        let mut capture = self.read_while_running()?;
        if has_writers {
            capture.warn(WRITERS_LEFT);
        }
        Ok(capture)
    }

    /// The same for a program that is meant to run on.
    pub(super) fn read_while_running(&mut self) -> Result<Capture> {
        if self.file.has_lost_its_header() {
            fail!("something emptied or overwrote {} while the program ran", self.path.display());
        }
        let was_removed = !self.path.exists();
        if was_removed {
            self.rescue()?;
        }
        let mut capture = report::open(&self.path, "the recording")?;
        if was_removed {
            capture.warn(REMOVED);
        } else if !self.file.was_joined() {
            capture.warn(NOBODY_JOINED);
        }
        Ok(capture)
    }

    /// Waits a little for the last recorded processes to end, and says whether any is left.
    fn writers_linger(&self) -> bool {
        for _ in 0..POLLS_FOR_WRITERS {
            if !self.file.has_writers() {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }

    /// Copies a file that has lost its name into the temporary folder.
    fn rescue(&mut self) -> Result {
        let (folder, mut nameless) = (tools::scratch(&env::temp_dir())?, self.file.file());
        let path = folder.path().join(FILE_NAME);
        let copied = nameless.rewind().and_then(|()| io::copy(&mut nameless, &mut File::create_new(&path)?));
        copied.context(format_args!(
            "cannot copy {}, which was removed, to {}",
            self.path.display(),
            path.display()
        ))?;
        (self.folder, self.path, self.remove_on_signal) = (folder, path, None);
        Ok(())
    }

    /// Leaves the file in place, if it still holds the only copy of the recording, and adds its name to the error.
    pub(super) fn keep(&mut self, error: Error) -> Error {
        if self.file.has_lost_its_header() || !self.path.exists() {
            return error;
        }
        let Error::Failed(cause) = error else { return error };
        self.remove_on_signal = None;
        self.is_kept = true;
        Error::Failed(format!("{cause}; the recording is kept as {}", self.path.display()))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // A thread that cannot start for want of memory is a panic, and not a failed allocation.
        if thread::panicking() {
            self.is_kept = true;
            terminal::error(format_args!("the recording is kept as {}", self.path.display()));
        }
        self.folder.disable_cleanup(self.is_kept);
        if !self.is_kept {
            // A daemon would otherwise go on filling a file that has no name.
            let _ = self.file.stop_writers();
            if self.file.has_writers() {
                self.file.discard();
            }
        }
    }
}
