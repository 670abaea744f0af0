//! A recording that the `nvtx` crate is attached to.

use nvtx_record::{Options, Recording};
use nvtx_trace::Capture;

use crate::Error;

/// Dropping it, as a panic does, leaves the process as it was. The fields drop in order.
#[derive(Debug)]
pub(crate) struct Active {
    _attached: Attached,
    recording: Recording,
}

#[derive(Debug)]
struct Attached;

impl Drop for Attached {
    fn drop(&mut self) {
        nvtx::__private::detach();
    }
}

impl Active {
    pub(crate) fn start(options: &Options) -> Result<Self, Error> {
        let recording = Recording::start(options).ok_or(Error::AlreadyProfiling)?;
        recording.attach(nvtx::__private::attach);
        nvtx::__private::name_live_objects();
        Ok(Self { _attached: Attached, recording })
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
