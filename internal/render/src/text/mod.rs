//! Reports, diffs and listings for a terminal.

mod causes;
mod diff;
mod fit;
mod gaps;
mod listing;
mod report;
mod samples;
mod terminal;
mod views;
mod widths;

pub use self::diff::diff;
pub use self::listing::Listing;
pub use self::report::report;
