//! Platforms without perf events, where a sampler can never start.

use std::path::Path;

use nvtx_trace::{Capture, Frame, Strings};

use crate::{Access, Error, Target};

pub(crate) enum Sampler {}

pub(crate) enum Samples {}

impl Sampler {
    pub(crate) fn start(_: Target, _: &[u32], _: u32) -> Result<Self, Error> {
        Err(unsupported())
    }

    pub(crate) fn stop(self) -> Samples {
        match self {}
    }
}

impl Samples {
    pub(crate) fn add_to(self, _: &mut Capture) {
        match self {}
    }
}

pub(crate) fn probe() -> Result<Access, Error> {
    Err(unsupported())
}

pub(crate) fn frames_at(_: &Path, offsets: &[u64], _: &mut Strings) -> Vec<Vec<Frame>> {
    vec![Vec::new(); offsets.len()]
}

/// The recorder takes no stacks here.
pub(crate) fn name_frames(_: &mut Capture) {}

fn unsupported() -> Error {
    Error::new("sampling needs Linux on x86-64 or aarch64", "annotate the code with ranges instead")
}
