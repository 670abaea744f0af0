//! Why a budget did not pass.

use std::{error, fmt};

/// Why a [`Budget`](crate::Budget) did not pass. `Debug` prints the message too, so `unwrap` and `?` show it as it is.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum BudgetError {
    /// The range broke the budget.
    #[non_exhaustive]
    Exceeded {
        /// Each broken limit, with its lines.
        message: String,
    },
    /// It could not be checked, because there is no GPU or CUPTI, or another profiler has them.
    #[non_exhaustive]
    NoGpu {
        /// That, and which it is.
        message: String,
    },
    /// It could not be checked for another reason: records were lost, or the range never ran, for example.
    #[non_exhaustive]
    Unchecked {
        /// That, and the reason.
        message: String,
    },
}

impl fmt::Display for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Exceeded { message } | Self::NoGpu { message } | Self::Unchecked { message }) = self;
        f.write_str(message)
    }
}

impl fmt::Debug for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for BudgetError {}
