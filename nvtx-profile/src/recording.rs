//! A recording that the program starts and stops.

use nvtx_report::Report;

use crate::active::{self, Active};
use crate::{Error, Profiler};

/// A recording of the whole process that is under way, from [`Profiler::start`].
///
/// Any thread may [`stop`](Self::stop) it. Dropping it discards what it recorded. Both wait for the GPU work that is
/// in flight, so in async code do them where a thread may block.
#[derive(Debug)]
#[must_use = "dropping it discards the recording: keep it, and call `stop`"]
pub struct Recording {
    #[cfg(feature = "sample")]
    sampler: Option<Result<nvtx_stacks::Sampler, nvtx_stacks::Error>>,
    active: Active,
}

impl Recording {
    pub(crate) fn start(profiler: &Profiler) -> Result<Self, Error> {
        let active = Active::start(&profiler.options)?;
        Ok(Self {
            #[cfg(feature = "sample")]
            sampler: profiler.sample_rate.map(nvtx_stacks::Sampler::this_process),
            active,
        })
    }

    /// Ends the recording, and returns its report. Whatever went wrong is in [`Report::warnings`].
    #[must_use = "to discard a recording, drop it"]
    pub fn stop(self) -> Report {
        #[cfg(feature = "sample")]
        let samples = self.sampler.map(|sampler| sampler.map(nvtx_stacks::Sampler::stop));
        #[cfg_attr(not(any(feature = "sample", feature = "call-sites")), expect(unused_mut))]
        let mut capture = active::finish(self.active.detach());
        #[cfg(feature = "call-sites")]
        nvtx_stacks::name_frames(&mut capture);
        #[cfg(feature = "sample")]
        match samples {
            Some(Ok(samples)) => samples.add_to(&mut capture),
            Some(Err(refusal)) => capture.warn(refusal.warning()),
            None => {}
        }
        Report::new(capture)
    }
}
