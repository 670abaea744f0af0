//! A recording that the `nvtx` crate is attached to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nvtx_record::{Options, Recording};
use nvtx_trace::Capture;

use crate::Error;

/// Dropping it, as a panic does, leaves the process as it was. The fields drop in order.
#[derive(Debug)]
pub(crate) struct Active {
    _attached: Attached,
    _claim: Claim,
    recording: Recording,
}

#[derive(Debug)]
struct Attached;

impl Drop for Attached {
    fn drop(&mut self) {
        nvtx::__private::detach();
    }
}

/// Notes which thread started the current recording, for those that wait for its end. Drop it before that end.
#[derive(Debug)]
pub(crate) struct Claim(());

/// That thread's id, or 0.
static CLAIMANT: AtomicU64 = AtomicU64::new(0);
static CLAIMS: AtomicU64 = AtomicU64::new(0);

impl Claim {
    /// Starts a recording.
    pub(crate) fn start(options: &Options) -> Result<(Self, Recording), Error> {
        let recording = Recording::start(options).ok_or(Error::AlreadyProfiling)?;
        CLAIMANT.store(nvtx_record::thread_id(), Relaxed);
        CLAIMS.fetch_add(1, Relaxed);
        Ok((Self(()), recording))
    }

    pub(crate) fn is_this_threads() -> bool {
        CLAIMANT.load(Relaxed) == nvtx_record::thread_id()
    }

    /// How many there have been.
    pub(crate) fn count() -> u64 {
        CLAIMS.load(Relaxed)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMANT.store(0, Relaxed);
    }
}

impl Active {
    pub(crate) fn start(options: &Options) -> Result<Self, Error> {
        let (claim, recording) = Claim::start(options)?;
        recording.attach(nvtx::__private::attach);
        nvtx::__private::name_live_objects();
        Ok(Self { _attached: Attached, _claim: claim, recording })
    }

    /// Why GPU work is not being recorded, as a sentence, if it is not.
    pub(crate) fn without_gpu(&self) -> Option<&str> {
        self.recording.without_gpu()
    }

    pub(crate) fn detach(self) -> Recording {
        self.recording
    }
}

/// Waits for the GPU work that is in flight, and decodes everything recorded.
pub(crate) fn finish(recording: Recording) -> Capture {
    Capture::read(recording.finish().as_slice()).unwrap_or_else(|error| {
        let mut capture = Capture::default();
        capture.warn(format!("The recording was lost: {error}."));
        capture
    })
}
