//! What an analysis says was lost, cut short or guessed. The renderer makes the sentences.

use crate::audit::{GpuFailure, LostLaunches};
use crate::graph::Change;

/// Something that limits how far an analysis can be trusted.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant's text explains its fields")]
pub enum Warning {
    /// What the capture says of itself.
    Capture(nvtx_trace::Warning),
    /// Warm-up was to be skipped, but no step was found.
    NoWarmUpToSkip,
    /// There is GPU work, and not one CUDA call.
    NoApiCalls,
    /// The submitting call is missing for `count` pieces of work.
    WorkWithoutCall { count: u64 },
    /// `count` pieces of work have no call, because a graph's conditional nodes ran them.
    ConditionalWork { count: u64 },
    /// `count` pieces of work began before their call did, by up to `most_ns`.
    WorkBeforeCall { count: u64, most_ns: u64 },
    /// `count` pieces of work, the first at `from_ns`, outlast later ones on their own streams, by `ns` in all.
    OverlongWork { count: u64, ns: u64, from_ns: u64 },
    /// The end of the recording cut `count` ranges short, and the capture does not say so itself.
    CutShort { count: u64 },
    /// The profiler's overhead records fill most of a step. It then also slows the program in ways that it
    /// does not record.
    MostlyOverhead,
    /// Only `count` windows of the run were recorded.
    Windows { count: u64 },
    /// Of several inputs, the one with rank `first` and as many `others` have this `warning`.
    OfRanks { first: u32, others: u64, warning: Box<Self> },
    /// The filter left out `count` inputs. `first` is the error of one of them.
    InputsLeftOut { count: u64, first: String },
    /// `count` inputs share a GPU, but could not be analysed together.
    SharedGpuAnalysedApart { count: u64 },
    /// `change` names something that the capture has, but alters nothing in the time that was replayed.
    ChangeHadNoEffect { change: Change },
    /// What `count` waits waited for is not in the capture, and was inferred from their times.
    InferredDependencies { count: u64 },
    /// The changes matter in some steps more than in others, and take the mean step from `before_ns` to `after_ns`.
    UnevenChange { before_ns: u64, after_ns: u64 },
    /// A shorter kernel changed nothing, but no call waits for the GPU either, so the host may wait in a
    /// way that the capture lacks.
    NoWaitWasRecorded,
    /// A run with no steps was too long to replay whole, so `replayed_ns` of it were scaled up to `whole_ns`.
    ReplayedInPart { replayed_ns: u64, whole_ns: u64 },
    /// `count` copies are migrations of managed memory, which no call submits.
    PageMigrations { count: u64 },
    /// The stacks of `count` calls could not be followed as far as the program's own code.
    CutStacks { count: u64 },
    /// Of `all_ns` of work that has a call site, `ns` came from stacks with no line of the program's own.
    WorkWithoutLine { ns: u64, all_ns: u64 },
    /// A GPU failed for good.
    GpuFailed(Box<GpuFailure>),
    /// Some launches have no work, in processes that ended normally.
    LostWork(LostLaunches),
    /// The process `pid` died or `is_running` still, and `lost` says which of its launches have no work. Its
    /// calls and work end at `recorded_until_ns`, if it has any, and it was seen for `unrecorded_ns` more.
    /// This stands in place of the capture's own warning.
    CutOff {
        pid: u32,
        is_running: bool,
        lost: LostLaunches,
        recorded_until_ns: Option<u64>,
        unrecorded_ns: u64,
    },
    /// `ns` of the idle time is where records are missing or wrong. No finding counts it.
    IdleInDoubt { ns: u64 },
    /// So much rests on missing or wrong records that there are no findings and no estimates.
    AdviceWithdrawn,
}

impl Warning {
    /// The warning itself, whichever ranks have it.
    pub fn without_ranks(&self) -> &Self {
        if let Self::OfRanks { warning, .. } = self { warning } else { self }
    }
}
