//! One figure of two runs, and what to make of it.

use crate::base::Cause;

/// One figure of both runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// What is measured.
    pub subject: Subject,
    /// The range or the kernel; for an idle cause, its range.
    pub name: Option<String>,
    /// That range's domain.
    pub domain: Option<String>,
    /// For an idle cause, which.
    pub cause: Option<Cause>,
    /// Whether the times are those of one step, or of the whole run. A latency's and a tail's are those of one call.
    pub per_step: bool,
    /// The time in the first run.
    pub before_ns: u64,
    /// The time in the second.
    pub after_ns: u64,
    /// The larger of the runs' interquartile ranges; 0 where there is only one sample. For a latency or a tail,
    /// how far it could move by chance.
    pub spread_ns: u64,
    /// What to make of it.
    pub verdict: Verdict,
    /// It is at least 2% of a step or of the run, or it is a total.
    pub(super) matters: bool,
    /// It is a range or a kernel that one run lacks.
    pub(super) is_in_one_run: bool,
    /// For a server, times of both runs as they would be with the second's traffic. Each pair must move too.
    pub(super) at_same_traffic: Vec<[u64; 2]>,
}

/// What a [`Comparison`] measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The length of a step.
    #[default]
    Step,
    /// The busy time of all GPUs.
    Busy,
    /// The idle time of all GPUs.
    Idle,
    /// The idle time with one cause in one range.
    Cause,
    /// The host time of a range.
    Range,
    /// The GPU time of a kernel, or of a kind of copy.
    Kernel,
    /// The 99th percentile of a range's latency: of one call or, for a future, of its lifetime.
    Tail,
    /// The median lifetime of a future, or of a start/end range.
    Latency,
}

/// What a [`Comparison`] comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It moved by no more than the threshold, or is too small to matter.
    #[default]
    Same,
    /// It moved by more than the threshold, but no more than its spread, or only with a server's traffic.
    Noise,
    /// It grew.
    Slower,
    /// It shrank.
    Faster,
    /// Only the second run has it.
    Added,
    /// Only the first run has it.
    Removed,
}

impl Subject {
    /// Its name in JSON and CSV.
    pub fn as_str(self) -> &'static str {
        ["step", "busy", "idle", "cause", "range", "kernel", "tail", "latency"][self as usize]
    }
}

impl Verdict {
    /// Its name in JSON and CSV.
    pub fn as_str(self) -> &'static str {
        ["same", "noise", "slower", "faster", "added", "removed"][self as usize]
    }
}

impl Comparison {
    /// Whether it should fail a build: more GPU busy time, more idle time, a slower range, or a longer tail or
    /// latency.
    pub fn is_regression(&self) -> bool {
        use Subject::{Busy, Idle, Latency, Range, Tail};
        self.verdict == Verdict::Slower && matches!(self.subject, Busy | Idle | Range | Tail | Latency)
    }

    /// Sets the verdict. A figure must move by more than `threshold`, as a fraction of the first run's.
    pub(super) fn judge(&mut self, threshold: f64) {
        let (moved, grew) = (self.before_ns.abs_diff(self.after_ns), self.after_ns > self.before_ns);
        let has_moved = self.matters && moved > 0 && moved as f64 > self.before_ns as f64 * threshold;
        let is_traffic = self.at_same_traffic.iter().any(|&[before, after]| {
            let (less, more) = if grew { (before, after) } else { (after, before) };
            let moved = more.saturating_sub(less);
            moved <= self.spread_ns || moved as f64 <= before as f64 * threshold
        });
        self.verdict = match grew {
            _ if !has_moved => Verdict::Same,
            true if self.is_in_one_run => Verdict::Added,
            false if self.is_in_one_run => Verdict::Removed,
            _ if moved <= self.spread_ns || is_traffic => Verdict::Noise,
            true => Verdict::Slower,
            false => Verdict::Faster,
        };
    }
}
