//! Tells a process that is still running from one that died. In a journal the two look alike: neither
//! has said that its GPU records are complete.

use std::fs;
use std::time::{Duration, SystemTime};

/// A process that records GPU work reports progress several times a second.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// Whether the program `name`, which last reported progress at `progress_unix_ns`, runs on this machine.
pub(super) fn is_running(pid: u32, name: &str, progress_unix_ns: u64) -> bool {
    let progress = SystemTime::UNIX_EPOCH + Duration::from_nanos(progress_unix_ns);
    if progress.elapsed().unwrap_or_default() > LONGEST_SILENCE {
        return false;
    }
    // A process that has ended has no such link, even before its parent has waited for it.
    fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program.ends_with(name))
}
