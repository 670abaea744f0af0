//! Reports, diffs, predictions and listings for a terminal.

pub mod budget;
mod causes;
mod critical_path;
mod diff;
mod findings;
mod fit;
mod gaps;
mod listing;
mod prediction;
mod report;
mod samples;
mod short;
mod tails;
mod terminal;
mod views;
mod widths;

pub use self::diff::diff;
pub use self::listing::Listing;
pub use self::prediction::prediction;
pub use self::report::report;
