//! What a row is about, in a form that its events can be matched with.

use crate::base::{Cause, Frame, Site};
use crate::graph::PathKind;
use crate::waits::{WaitEvidence, WaitReason};

/// What a row is about. [`Instances`](crate::instances::Instances) has the longest event of each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum About {
    /// The calls of a range.
    Range(Site),
    /// The calls along the path at this index of the range tree.
    TreeNode(usize),
    /// The occurrences of a mark.
    Mark(Site),
    /// The values of a counter in the process with this id.
    Counter(Site, u32),
    /// A kernel's runs or a kind of copy, on the device at this index or on all.
    Work(String, Option<usize>),
    /// The calls of a CUDA function.
    Call(String),
    /// Those that one line made.
    CallSite(Frame, String),
    /// The events of a thread, by the ids of its process and itself.
    Thread(u32, u64),
    /// The work of a stream, by the ids of its process and itself.
    Stream(u32, u64),
    /// The work on a device, by the id of the process and the device's ordinal.
    Device(u32, u64),
    /// The gaps of a rank or, with none, its ranges.
    Rank(u32),
    /// The idle time of the device at this index that has one cause in one range.
    Cause(usize, Cause, Option<Site>),
    /// A part of the critical path, by its kind, name and range.
    OnPath(PathKind, String, Option<Site>),
    /// The samples of a function, by its name and, in Python, its file.
    Function(String, Option<String>, Sampled),
    /// The samples of a call path.
    Stack(Vec<Frame>, Sampled),
    /// The sleeps in one place that have one explanation.
    Wait(Box<Sleeps>),
}

impl About {
    /// The same without what an event's name does not tell: the range of a sample, or the device of a cause.
    #[must_use]
    pub fn by_name(mut self) -> Self {
        match &mut self {
            Self::Function(_, _, sampled) => sampled.range = None,
            Self::Cause(device, ..) => *device = 0,
            _ => {}
        }
        self
    }
}

/// The circumstances of some samples.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sampled {
    pub(crate) range: Option<Site>,
    pub(crate) blocked: bool,
}

/// What tells one row of waits from the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sleeps {
    pub(crate) thread: String,
    pub(crate) frame: Option<Frame>,
    pub(crate) range: Option<Site>,
    pub(crate) reason: WaitReason,
    pub(crate) evidence: WaitEvidence,
    /// The name of the culprit's thread, and the id of its process.
    pub(crate) culprit: Option<(String, u32)>,
    /// Its function, without a line, and its range.
    pub(crate) culprit_code: (Option<String>, Option<Site>),
}
