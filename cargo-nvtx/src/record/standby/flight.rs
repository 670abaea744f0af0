//! The flight recorder's side of `--standby`: it waits for slow calls, and limits how many are saved.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use nvtx_record::{SlowCall, Standby, Trigger};

use super::slow_call;
use crate::exit::{Context, Result, fail};
use crate::record::Recording;
use crate::record::ranks::tagged;
use crate::terminal;

const DEFAULT_FILE: &str = "slow-call.nvtx";
const DEFAULT_SAVES: u32 = 10;
const DEFAULT_COOLDOWN: Duration = Duration::from_secs(60);
const DEFAULT_WINDOW: Duration = Duration::from_secs(2);
const DEFAULT_WINDOW_BYTES: u64 = 256 << 20;

const POLL: Duration = Duration::from_millis(50);
const POLLS_PER_SWEEP: u64 = 40;
/// A misspelt name looks like a quick program, so one that has not been seen by now is pointed out.
const UNSEEN_FOR: Duration = Duration::from_secs(60);

pub(super) struct Flight<'a> {
    standby: &'a Standby,
    trigger: &'a Trigger,
    /// The files are named after this.
    path: PathBuf,
    /// The options of the GPU window that follows a slow call.
    window: Vec<String>,
    most_saves: u32,
    cooldown: Duration,
}

impl<'a> Flight<'a> {
    pub(super) fn new(standby: &'a Standby, trigger: &'a Trigger, recording: &Recording) -> Result<Self> {
        let Recording { results, scope, sampling, on_demand, .. } = recording;
        let (path, options) = (results.save.clone().unwrap_or(DEFAULT_FILE.into()), scope.options());
        if path.exists() && !path.is_file() {
            fail!("--save names the files of slow calls, and {} is not a plain file", path.display());
        }
        // A folder that cannot be written to is better found now than in a week.
        let trial = claim_file(&path)?;
        fs::remove_file(&trial).context(format_args!("cannot remove {}", trial.display()))?;

        let length = options.duration.unwrap_or(DEFAULT_WINDOW);
        let mut window = vec![format!("--max-size={}", scope.max_size.unwrap_or(DEFAULT_WINDOW_BYTES))];
        window.push(format!("--duration={}ns", length.as_nanos().max(1)));
        window.extend(length.is_zero().then(|| "--ranges-only".to_owned()));
        window.extend(sampling.rate().map(|rate| format!("--sample-rate={rate}")));
        window.extend(scope.detail.flags().map(str::to_owned));
        standby.await_slow_call(options.delay);
        let (most_saves, cooldown) =
            (on_demand.max_saves.unwrap_or(DEFAULT_SAVES), on_demand.cooldown.unwrap_or(DEFAULT_COOLDOWN));
        Ok(Self { standby, trigger, path, window, most_saves, cooldown })
    }

    /// Saves slow calls until the limit is reached, or the program has `ended`.
    pub(super) fn watch(&self, ended: &Receiver<()>) {
        let (mut saves, mut unseen_since) = (0, Some(Instant::now()));
        for polls in 1.. {
            let has_ended = ended.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
            if unseen_since.take_if(|since| has_ended || since.elapsed() > UNSEEN_FOR).is_some() {
                self.warn_if_unseen();
            }
            if let Some(call) = self.standby.slow_call() {
                self.save(call, has_ended).unwrap_or_else(|error| _ = error.report());
                saves += 1;
                if saves == self.most_saves {
                    terminal::status("Stopped", "the flight recorder, which has reached its --max-saves");
                    return self.standby.stop_watching();
                }
                self.standby.await_slow_call(self.cooldown);
            }
            if has_ended {
                return;
            } else if polls % POLLS_PER_SWEEP == 0 {
                self.standby.sweep();
            }
        }
    }

    fn warn_if_unseen(&self) {
        if !self.standby.has_seen_range() {
            terminal::warning(format_args!(
                "--when watches `{}`, and no range has had that name",
                self.trigger.range
            ));
        }
    }

    /// Another process does the work, since the program would not outlive a failure of this one.
    fn save(&self, call: SlowCall, has_ended: bool) -> Result {
        let (Trigger { range, limit }, SlowCall { pid, length, .. }) = (self.trigger, call);
        terminal::status(
            "Slow",
            format_args!("`{range}` took {length:.1?} in process {pid}, which is over {limit:?}"),
        );
        let file = claim_file(&self.path)?;
        // The executable may have been replaced since this process started.
        let mut command = Command::new("/proc/self/exe");
        command.args([slow_call::SUBCOMMAND, &process::id().to_string(), &call.start_ns.to_string()]);
        command.args(&self.window).args(has_ended.then_some("--ranges-only")).arg("--").arg(&file);
        let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status();
        if fs::metadata(&file).is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(&file);
        }
        // If it exits with a failure, it has said why.
        match status.context("cannot start the process that saves a slow call")? {
            status if status.code().is_none() => {
                fail!("the process that saves a slow call ended with {status}")
            }
            _ => Ok(()),
        }
    }
}

/// Makes the first of `NAME.1.nvtx`, `NAME.2.nvtx` and so on that does not exist, so that a restart overwrites nothing.
fn claim_file(path: &Path) -> Result<PathBuf> {
    let mut number = 0;
    loop {
        number += 1;
        let file = tagged(path, &number.to_string());
        match File::create_new(&file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.context(format_args!("cannot write {}", file.display())).map(|_| file),
        }
    }
}
