//! A process has one recording at a time, and its tests run side by side. So a check waits for its turn.

use std::thread;
use std::time::{Duration, Instant};

use nvtx_record::Options;

use crate::active::{Active, Claim};

/// How long one other recording is waited for. It may be waiting for this thread in turn.
pub(super) const PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(1);

/// Starts recording once no other is under way, or says in a sentence why it will not.
pub(super) fn wait(options: &Options, patience: Duration) -> Result<Active, String> {
    let (mut awaited, mut since) = (Claim::count(), Instant::now());
    loop {
        if let Ok(active) = Active::start(options) {
            return Ok(active);
        }
        if Claim::is_this_threads() {
            return Err(
                "This thread is already profiling the process, or checking another budget.".to_owned()
            );
        }
        if Claim::count() != awaited {
            (awaited, since) = (Claim::count(), Instant::now());
        } else if since.elapsed() >= patience {
            return Err(format!("Another thread's recording did not end in {} s.", patience.as_secs()));
        }
        thread::sleep(PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_that_waits_for_the_waiter_is_not_waited_for_for_ever() {
        let wait = |patience| wait(&Options::default(), patience).map(drop);
        let (refusals, _) =
            crate::profile(|| [wait(PATIENCE), thread::spawn(move || wait(PAUSE)).join().unwrap()]).unwrap();
        let [own, other] = refusals.map(Result::unwrap_err);
        assert!(own.starts_with("This thread") && other.starts_with("Another thread"), "{own} {other}");
        assert_eq!(wait(Duration::ZERO), Ok(()));
    }
}
