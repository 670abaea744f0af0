//! Why a closure was not run, or not measured.

use std::{error, fmt};

/// Why there is no result. The closure has not run, unless the error is [`Incomplete`](Self::Incomplete).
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
    /// The closure ran, but some of its GPU work was not recorded, so its GPU time would be too small.
    #[non_exhaustive]
    Incomplete {
        /// What was lost, as a sentence.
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
            Self::Incomplete { reason } => write!(f, "The GPU time is not known. {reason}"),
        }
    }
}

impl error::Error for Error {}
