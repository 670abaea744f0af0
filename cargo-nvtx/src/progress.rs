//! A progress bar, for work that turns out to be long.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::terminal::{Ink, Look, clip};

const PATIENCE: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);
const BAR: usize = 24;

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
        if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
            return work(progress);
        }
        thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let (start, mut wait) = (Instant::now(), PATIENCE);
                while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    let line = progress.line(verb, subject, start.elapsed(), Look::stderr());
                    let _ = write!(io::stderr(), "\r{line}\x1b[K");
                    wait = FRAME;
                }
                if wait == FRAME {
                    let _ = write!(io::stderr(), "\r\x1b[K");
                }
            });
            work(progress)
        })
    }

    pub(crate) fn set(&self, done: u64, total: u64) {
        self.done.store(done, Relaxed);
        self.total.store(total, Relaxed);
    }

    fn line(&self, verb: &str, subject: &str, elapsed: Duration, look: Look) -> String {
        let (done, total) = (self.done.load(Relaxed), self.total.load(Relaxed));
        let bar = if done < total {
            "=".repeat((done as f64 / total as f64 * BAR as f64) as usize) + ">"
        } else {
            // How much is left is unknown, so the bar only shows life.
            " ".repeat((elapsed.as_millis() / FRAME.as_millis()) as usize % (BAR - 2)) + "<=>"
        };
        let rest = format!("[{bar:BAR$}] {} s, {subject}", elapsed.as_secs());
        format!(
            "{} {}",
            look.paint(Ink::Blue, format!("{verb:>12}")),
            clip(&rest, look.width.saturating_sub(14))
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
        let look = Look { width: 52, color: false };
        let line = progress.line("Reading", "a-long-name.nvtx", Duration::from_secs(3), look);
        assert_eq!(line, "     Reading [============>           ] 3 s, a-lon…");
    }
}
