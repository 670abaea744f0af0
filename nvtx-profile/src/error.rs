//! Why a closure was not run.

use std::{error, fmt};

/// Why profiling could not begin. The closure has not run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// This process is already being profiled, by an enclosing call or on another thread.
    AlreadyProfiling,
    /// GPU time was asked for and cannot be measured.
    #[non_exhaustive]
    NoGpu {
        /// Why not, as a sentence.
        reason: String,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyProfiling => f.write_str(
                "this process is already being profiled, by an enclosing call or on another thread; \
                 one call records every thread, so use `nvtx::range!` inside it",
            ),
            Self::NoGpu { reason } => f.write_str(reason),
        }
    }
}

impl error::Error for Error {}
