//! A progress bar, for work that turns out to be long.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::terminal::{self, TextFormat, clip};

/// Work that ends sooner than this shows no bar.
const DELAY: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 24;

/// How much of the work is done, in any unit.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Runs `work`. If it is slow and standard error is a terminal, a bar shows there until it ends.
    pub(crate) fn during<T>(verb: &str, subject: &str, work: impl FnOnce(&Self) -> T) -> T {
        let progress = &Self::default();
        if !terminal::can_show_progress_bar() {
            return work(progress);
        }
        thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            // If there is no memory for a thread, the work goes on without a bar.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                let (start, mut wait) = (Instant::now(), DELAY);
                while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    let line = progress.line(verb, subject, start.elapsed(), TextFormat::stderr());
                    terminal::write_to_stderr(&format!("{}{line}", terminal::erase_progress_bar()));
                    wait = FRAME;
                }
                if wait == FRAME {
                    terminal::write_to_stderr(terminal::erase_progress_bar());
                }
            });
            work(progress)
        })
    }

    pub(crate) fn set(&self, done: u64, total: u64) {
        self.done.store(done, Relaxed);
        self.total.store(total, Relaxed);
    }

    fn line(&self, verb: &str, subject: &str, elapsed: Duration, text_format: TextFormat) -> String {
        let (done, total) = (self.done.load(Relaxed), self.total.load(Relaxed));
        let bar = if done < total {
            "=".repeat((done as f64 / total as f64 * BAR_WIDTH as f64) as usize) + ">"
        } else {
            // How much is left is unknown, so the bar only shows life.
            " ".repeat((elapsed.as_millis() / FRAME.as_millis()) as usize % (BAR_WIDTH - 2)) + "<=>"
        };
        let rest = format!("[{bar:BAR_WIDTH$}] {} s, {subject}", elapsed.as_secs());
        format!(
            "{} {}",
            text_format.paint(terminal::BLUE, format!("{verb:>12}")),
            clip(&rest, text_format.width.saturating_sub(14))
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_shows_the_share_done_and_fits_the_terminal() {
        let progress = Progress::default();
        progress.set(50, 100);
        let text_format = TextFormat { width: 52, color: false };
        let line = progress.line("Reading", "a-long-name.nvtx", Duration::from_secs(3), text_format);
        assert_eq!(line, "     Reading [============>           ] 3 s, a-lon…");
    }
}
