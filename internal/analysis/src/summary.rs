//! The figures of an analysis, which do not grow with the number of events.

use nvtx_trace::Interval;

use crate::findings::Finding;
use crate::graph::PathPart;
use crate::idle::Gap;
use crate::steps::Steps;
use crate::tables::{Device, Rank, Straggler, Tables};
use crate::tails::Tail;
use crate::warning::Warning;

/// What people read. Names are folded, and a device's causes take numbered steps as one range.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// From the first event to the last.
    pub extent: Interval,
    /// The tables of sums.
    pub tables: Tables,
    /// The GPUs.
    pub devices: Vec<Device>,
    /// For each of them, its longest gaps, longest first. Their ranges have their own names.
    pub longest_gaps: Vec<Vec<Gap>>,
    /// For each of them, its kernels and copies. Only several inputs have these here: the events tell those of one.
    pub work_by_device: Vec<Tables>,
    /// The loop that the program repeats.
    pub steps: Option<Steps>,
    /// What sets the length of the median step, with no profiler. Empty if there are no steps.
    pub critical_path: Vec<PathPart>,
    /// What tracing graphs node by node adds to a step or, if there are no steps, to the run.
    pub node_tracing_ns: u64,
    /// What is worth fixing.
    pub findings: Vec<Finding>,
    /// The slowest calls of the ranges that are most like requests, most like one first.
    pub tails: Vec<Tail>,
    /// The ranks side by side, if there are several.
    pub ranks: Vec<Rank>,
    /// The rank that holds the others up.
    pub straggler: Option<Straggler>,
    /// The names of ranges, marks and kernels that each stand for more than
    /// [`FOLD_LIMIT`](crate::index::FOLD_LIMIT) names.
    pub folded_names: Vec<String>,
    /// Whatever was lost, cut short or guessed.
    pub warnings: Vec<Warning>,
}

impl Summary {
    /// Whether the records of any input are too bad to advise on.
    pub fn is_advice_withdrawn(&self) -> bool {
        self.warnings.iter().any(|warning| *warning.without_ranks() == Warning::AdviceWithdrawn)
    }
}

/// What programs read, where it differs from the [`Summary`]: a row for each name.
#[derive(Clone, Debug, Default)]
pub(crate) struct EachName {
    /// None if no names were folded.
    pub tables: Option<Tables>,
    /// None if, besides, there are no numbered steps.
    pub devices: Option<Vec<Device>>,
}
