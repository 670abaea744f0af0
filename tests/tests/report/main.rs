//! The analysis, on recordings from real GPUs.

mod figures;
mod findings;
