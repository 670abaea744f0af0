//! Who recorded a capture, and what recording was measured to cost on its machine.

/// The profiler that recorded a capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Recorder {
    /// The capture does not say, or was merged from those of several profilers.
    #[default]
    Unknown = 0,
    /// `cargo nvtx` or `nvtx-kit-profile`.
    NvtxKit = 1,
    /// Nsight Systems.
    Nsight = 2,
    /// PyTorch's profiler.
    PyTorch = 3,
}

impl Recorder {
    /// The one with this number in a file. One that a later release added is unknown.
    pub(crate) fn from_code(code: u64) -> Self {
        let known = [Self::NvtxKit, Self::Nsight, Self::PyTorch];
        known.into_iter().find(|&recorder| recorder as u64 == code).unwrap_or_default()
    }
}

/// How long one operation takes in a tight loop, with and without the recorder.
/// `docs/internals/capture-format.md` lists the operations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// In a process that has never had a profiler.
    pub bare_ns: f64,
    /// Under the recorder, with the options of the run.
    pub recorded_ns: f64,
    /// The median length of the operation's own record, or 0 if it has none.
    pub inside_ns: f64,
}

impl Cost {
    /// Whether every figure is finite and not negative.
    pub fn is_sound(&self) -> bool {
        [self.bare_ns, self.recorded_ns, self.inside_ns].iter().all(|ns| ns.is_finite() && *ns >= 0.0)
    }
}
