//! Judges each call of one range against limits on the CUDA calls that it makes.
//!
//! `calls` finds the range's calls, `acts` says what each CUDA call does, `owners` whose it is, and `tally` counts.
//! What the records cannot settle is never taken to be within the budget.

mod acts;
mod calls;
mod owners;
mod tally;

use std::collections::BTreeMap;

use nvtx_trace::{Capture, EventKind, List, Warning as CaptureWarning};

use self::calls::RangeCalls;
use self::tally::Tally;
use crate::base::{Frame, Site};
use crate::index::{Index, Naming};
use crate::warning::Warning;

/// What a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limited {
    /// Calls that wait for the GPU.
    Syncs,
    /// Calls that allocate or pin memory.
    Allocations,
    /// Calls that copy to or from pageable memory.
    PageableCopies,
    /// Calls that launch a kernel or a graph.
    Launches,
}

/// Whose CUDA calls count against a budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threads {
    /// Those that the checking thread makes in the range. Another thread may be working for the range or for
    /// another test, so if its calls would break the budget, the budget cannot be checked.
    #[default]
    Unknown,
    /// Those that the checking thread makes in the range, which hands no GPU work to another.
    Own,
    /// Those that any thread makes while the range is open, on whichever thread. No other test runs meanwhile.
    All,
}

/// What each call of a range may do.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    /// The range's name, as a filter takes it.
    pub range: String,
    /// The most of each kind.
    pub limits: BTreeMap<Limited, u64>,
    /// How many of the first calls are not judged.
    pub warm_up: usize,
    /// Whose CUDA calls count.
    pub threads: Threads,
}

/// Whether a budget was kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// By every call that was judged, and there was one.
    Kept,
    /// These limits were surely broken.
    Exceeded(Vec<Excess>),
    /// It cannot be told.
    Unknown(Unknown),
}

/// Why it cannot be told whether a budget was kept.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant's text explains its fields")]
pub enum Unknown {
    /// The budget limits nothing.
    NoLimit,
    /// Records are missing.
    Lost(Warning),
    /// The GPU failed, so the program did not do what it usually does.
    GpuFailed,
    /// No range has that name. Some of those that ran are `present`.
    NeverRan { present: Vec<String> },
    /// It ran only on threads that may be another test's.
    RanElsewhere,
    /// All of its `calls` were warm-up.
    OnlyWarmUp { calls: usize },
    /// One of its calls had not ended.
    StillOpen,
    /// The test did not use CUDA at all.
    NoCudaCall,
    /// These limits were broken if the lines that are in doubt count.
    InDoubt(Vec<Excess>),
}

/// A limit that some calls of the range went over.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    /// What is limited.
    pub limited: Limited,
    /// How many a call may make.
    pub limit: u64,
    /// The most that one made.
    pub most: u64,
    /// How many calls went over.
    pub calls_over: usize,
    /// How many were judged.
    pub calls: usize,
    /// Those that went over are the first that were judged, and later ones did not.
    pub is_only_at_first: bool,
    /// Where they were made, most first: in every call if the limit is 0, and otherwise in the call with the most.
    pub lines: Vec<(Line, u64)>,
}

/// Where a CUDA call was made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// The CUDA function.
    pub api: String,
    /// The program's own function, if call sites were recorded.
    pub caller: Option<Frame>,
    /// The innermost range that was open on its thread.
    pub range: Option<Site>,
    /// Its thread's id and name, unless that is the checking one.
    pub thread: Option<(u64, Option<String>)>,
    /// Why it may not count.
    pub doubt: Option<Doubt>,
}

/// Why a CUDA call may not count against a call of the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Another thread or task made it, which may be another test's.
    Elsewhere,
    /// Another thread made it after the range had closed, and may have been handed it.
    Late,
    /// Several calls of the range were open.
    SeveralCalls,
    /// It is a copy with no record from the GPU, which alone tells what memory it used.
    NoCopyRecord,
}

impl Budget {
    /// Judges the finished capture of one process. `tid` is the thread that ran the test.
    pub fn judge(&self, capture: &Capture, tid: u64) -> Verdict {
        match self.excesses(capture, tid) {
            Ok(excesses) if excesses.is_empty() => Verdict::Kept,
            Ok(excesses) => Verdict::Exceeded(excesses),
            Err(unknown) => Verdict::Unknown(unknown),
        }
    }

    fn excesses(&self, capture: &Capture, tid: u64) -> Result<Vec<Excess>, Unknown> {
        if self.limits.is_empty() {
            return Err(Unknown::NoLimit);
        }
        check_records(capture)?;
        let calls = RangeCalls::new(capture, self, tid)?;
        let index = Index::new(capture, capture, &List::new(), Naming::Folded);
        let tally = Tally::new(capture, &index, &calls, self);
        let (sure, possible) = (tally.excesses(false), || tally.excesses(true));
        if !sure.is_empty() {
            return Ok(sure);
        }
        if calls.judged().any(|call| call.is_cut_short) {
            return Err(Unknown::StillOpen);
        }
        check_work(&index, calls.judged().next().map_or(0, |first| first.life.start))?;
        match possible() {
            excesses if !excesses.is_empty() => Err(Unknown::InDoubt(excesses)),
            _ if !tally.has_used_cuda() => Err(Unknown::NoCudaCall),
            _ => Ok(Vec::new()),
        }
    }
}

fn check_records(capture: &Capture) -> Result<(), Unknown> {
    // The recorder tells its caller which of its notes are losses.
    let is_loss = |warning: &&CaptureWarning| {
        !matches!(warning, CaptureWarning::Note { .. } | CaptureWarning::OpenRanges { .. })
    };
    if let Some(loss) = capture.warnings.iter().find(is_loss) {
        return Err(Unknown::Lost(Warning::Capture(loss.clone())));
    }
    let has_failed = capture.threads.iter().any(|thread| !thread.events.of(EventKind::Failure).is_empty());
    if has_failed { Err(Unknown::GpuFailed) } else { Ok(()) }
}

/// Work that has no call, from `start` on, shows that a call is missing. A graph's conditional nodes never have
/// one, and matter only if they copy pageable memory.
fn check_work(index: &Index, start: u64) -> Result<(), Unknown> {
    let unlinked = index.launches.all().filter(|launch| {
        let is_harmless = index.launches.is_conditional(launch) && !acts::is_pageable(&launch.work);
        launch.call.is_none() && launch.work.start >= start && !launch.work.is_migration() && !is_harmless
    });
    match unlinked.count() as u64 {
        0 => Ok(()),
        count => Err(Unknown::Lost(Warning::WorkWithoutCall { count })),
    }
}
