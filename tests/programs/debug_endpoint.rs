use std::sync::{Mutex, PoisonError};

use nvtx_profile::{Profiler, Recording};

/// Keep one in the server's state.
#[derive(Default)]
pub(crate) struct Profiling(Mutex<Option<Recording>>);

impl Profiling {
    /// The status and the body of the answer to a POST. It blocks, so call it in `spawn_blocking`.
    pub(crate) fn answer(&self, path: &str) -> (u16, String) {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match path {
            "/debug/profile/start" => match Profiler::new().start() {
                Ok(recording) => {
                    *current = Some(recording);
                    (200, "recording".to_owned())
                }
                Err(error) => (409, error.to_string()),
            },
            "/debug/profile/stop" => match current.take() {
                Some(recording) => (200, recording.stop().to_string()),
                None => (409, "nothing is being recorded".to_owned()),
            },
            _ => (404, "no such page".to_owned()),
        }
    }
}
