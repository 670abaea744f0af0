//! The sentences and phrases that the formats share.

mod advice;
pub(crate) mod causes;
pub(crate) mod cells;
mod doubts;
mod errors;
mod evidence;
mod failure;
mod finding;
mod kernels;
pub(crate) mod memory;
mod names;
pub(crate) mod prediction;
pub(crate) mod step;
mod straggler;
pub(crate) mod tails;
pub(crate) mod units;
pub(crate) mod waits;
pub(crate) mod warnings;

pub use self::errors::{filter_error, what_if_error};
pub(crate) use self::finding::show_growth;
pub use self::finding::{Finding, FindingKind};
pub(crate) use self::kernels::KernelNames;
pub(crate) use self::names::{
    capitalised, device_name, folded_names, group_name, in_function_at, in_range_at, is_obeyed, ncu_command,
};
pub use self::straggler::Straggler;
pub(crate) use self::straggler::verdict_on_ranks;
