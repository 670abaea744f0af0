//! Gives functions and lines to the addresses of a run that has just been recorded.

use nvtx_stacks::Samples;
use nvtx_trace::Capture;

use super::callbacks;
use crate::progress::Progress;

/// What a sampler saw, if one was asked for.
pub(super) type Sampled = Option<Result<Samples, nvtx_stacks::Error>>;

/// Call it at once, so that the program is given no time to be rebuilt.
pub(super) fn name(capture: &mut Capture, samples: Sampled) {
    if !capture.module_versions.is_empty() {
        Progress::during("Naming", "call sites", |_| nvtx_stacks::name_frames(capture));
    }
    callbacks::name_functions(capture);
    match samples {
        Some(Ok(samples)) => Progress::during("Naming", "sampled functions", |_| samples.add_to(capture)),
        Some(Err(error)) => capture.warn(error.warning()),
        None => {}
    }
}
