//! Samples and symbolises host stacks for nvtx-kit.
//!
//! The kernel copies the top of a thread's stack at each tick of its CPU time and each time it goes
//! to sleep, and tells who woke it. A thread of ours unwinds those copies as they arrive, and names are looked up once, at
//! the end. This crate is internal to nvtx-kit: programs use `nvtx-kit-profile` or `cargo nvtx`.
//!
//! ```
//! use nvtx_stacks::{DEFAULT_RATE, Sampler};
//!
//! let mut capture = nvtx_trace::Capture::default();
//! let sampler = Sampler::this_process(DEFAULT_RATE);
//! std::thread::sleep(std::time::Duration::from_millis(5));
//! match sampler {
//!     Ok(sampler) => sampler.stop().add_to(&mut capture),
//!     Err(error) => capture.warn(error.warning()),
//! }
//! ```

#[cfg_attr(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "linux/mod.rs"
)]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
#[cfg_attr(
    target_arch = "aarch64",
    allow(dead_code, reason = "what reads x86-64's registers and machine code")
)]
mod platform;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use nvtx_trace::{Capture, Frame, Strings};

/// Samples a second, unless the user chooses. It is prime so as not to keep step with a 1 ms loop.
pub const DEFAULT_RATE: u32 = 1009;

/// The rates that a [`Sampler`] accepts, in samples a second of a thread's CPU time.
pub const RATES: RangeInclusive<u32> = 1..=10_000;

/// Samples stacks until it is stopped or dropped.
pub struct Sampler(platform::Sampler);

impl Sampler {
    /// Starts on every thread of this process, present and future.
    pub fn this_process(rate: u32) -> Result<Self, Error> {
        Self::start(Target::ThisProcess, &[std::process::id()], rate)
    }

    /// Starts on every program that the *calling thread* spawns from now on, from its first
    /// instruction, with all its threads and descendants.
    pub fn children(rate: u32) -> Result<Self, Error> {
        Self::start(Target::Children, &[], rate)
    }

    /// Starts on every thread of other processes, which are running already, and on those that they start.
    pub fn running(pids: &[u32], rate: u32) -> Result<Self, Error> {
        Self::start(Target::Others, pids, rate)
    }

    fn start(target: Target, running: &[u32], rate: u32) -> Result<Self, Error> {
        if !RATES.contains(&rate) {
            let cure = format!("choose a rate from {} to {} Hz", RATES.start(), RATES.end());
            return Err(Error::new(format!("{rate} Hz is out of range"), cure));
        }
        platform::Sampler::start(target, running, rate).map(Self)
    }

    /// Stops. Nothing from the moment of this call is in the result.
    pub fn stop(self) -> Samples {
        Samples(self.0.stop())
    }
}

/// What a [`Sampler`] saw.
#[must_use = "samples are of no use until they are added to a capture"]
pub struct Samples(platform::Samples);

impl Samples {
    /// Names the functions and adds the samples to a capture that is otherwise complete, with a
    /// warning for whatever was lost. A finished capture stays finished.
    ///
    /// Samples from before the capture's start or outside its windows are left out. If it has no
    /// start, it is given ours.
    pub fn add_to(self, capture: &mut Capture) {
        self.0.add_to(capture);
    }
}

/// The frames at each of some sorted offsets from where an executable or library was loaded,
/// innermost first. There are none where nothing is known.
pub fn frames_at(module: &Path, offsets: &[u64], strings: &mut Strings) -> Vec<Vec<Frame>> {
    platform::frames_at(module, offsets, strings)
}

/// Gives functions, files and lines to the stacks of a capture that has just been read from a journal. It
/// reads the recorded program's files, and warns of any that has changed since.
pub fn name_frames(capture: &mut Capture) {
    platform::name_frames(capture);
}

/// Finds out, by trying, how much this user may sample on this machine.
pub fn probe() -> Result<Access, Error> {
    platform::probe()
}

/// How much the kernel lets us see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// Everything.
    Full,
    /// Every stack, but not the wake-ups.
    Untraced(Error),
    /// Running code, and how long each sleep lasts, but not what the error describes.
    Limited(Error),
}

/// Why sampling is impossible or limited, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What is wrong, as a clause.
    pub cause: String,
    /// What to do, as a clause.
    pub cure: String,
}

impl Error {
    fn new(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { cause: cause.into(), cure: cure.into() }
    }

    /// A sentence for the report of a run that went ahead without sampling.
    pub fn warning(&self) -> String {
        format!("Host stacks were not sampled: {self}.")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.cure)
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    ThisProcess,
    Children,
    Others,
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}

impl fmt::Debug for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Samples").finish_non_exhaustive()
    }
}
