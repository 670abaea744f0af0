//! The explained gaps of a capture, stored compactly: there may be tens of millions.

use nvtx_trace::{FastMap, Interner, Str, Work, WorkKind};

use super::paths::Path;
use crate::Cause;

/// Everything that tells one part of a gap from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Blame {
    pub cause: Cause,
    /// The ranges open on the submitting thread.
    pub path: Path,
    /// The call or the overhead record.
    pub api: Str,
    /// The name of the last mark.
    pub mark: Str,
    /// The call copies to or from pageable memory.
    pub pageable: bool,
}

/// What work is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct WorkName {
    pub kind: WorkKind,
    pub name: Str,
}

impl From<&Work> for WorkName {
    fn from(work: &Work) -> Self {
        Self { kind: work.kind, name: work.name }
    }
}

/// What the work on both sides says about a gap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    #[default]
    Plain,
    /// Between kernels, of which the first was over before the second could be launched.
    TinyKernels,
    /// Between small copies in one direction.
    SmallCopies,
    /// Before the first run of a kernel that had to be looked up.
    FirstRun,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RawGap {
    pub start: u64,
    pub end: u64,
    /// When the work that ends it was submitted; failing that, when it began.
    pub submitted: u64,
    /// The submitting thread's index in the capture.
    pub thread: Option<u32>,
    /// The index of the submitting process.
    pub process: u32,
    pub before: WorkName,
    pub after: WorkName,
    pub shape: Shape,
    /// Its indices in [`Idle::parts`].
    pub(super) parts: (usize, usize),
}

impl RawGap {
    pub(crate) fn ns(&self) -> u64 {
        self.end - self.start
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RawPart<'a> {
    pub blame: &'a Blame,
    /// The id of `blame`, for keeping something beside each.
    pub id: u32,
    pub ns: u64,
    /// The payload of the allocator or GC range, if this is the first part in it.
    pub bytes: Option<u64>,
}

/// A gap keeps this many parts in time order. Later ones are added to a part that is like them.
pub(crate) const ORDERED_PARTS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Idle {
    /// For each device, its gaps in time order.
    pub gaps: Vec<Vec<RawGap>>,
    pub blames: Interner<Blame>,
    /// The blame and the length of every part.
    parts: Vec<(u32, u64)>,
    /// The bytes of the few parts that have any, by index.
    bytes: FastMap<usize, u64>,
    /// In the gap being built, where each blame is among the parts past the ordered ones.
    summed: FastMap<u32, usize>,
}

impl Idle {
    /// The parts of a gap, which sum to it.
    pub(crate) fn parts(&self, gap: &RawGap) -> impl Iterator<Item = RawPart<'_>> + Clone {
        (gap.parts.0..gap.parts.1).map(|index| {
            let (id, ns) = self.parts[index];
            let bytes = if self.bytes.is_empty() { None } else { self.bytes.get(&index).copied() };
            RawPart { blame: &self.blames[id], id, ns, bytes }
        })
    }

    /// Adds `start..end` to the last device: to its last gap if that is `like` this one and ends at
    /// `start`, and otherwise to a new one.
    pub(super) fn push(&mut self, like: &RawGap, (start, end): (u64, u64), blame: Blame, bytes: Option<u64>) {
        let Some(gaps) = self.gaps.last_mut() else { return };
        if start == like.start || gaps.last().is_none_or(|gap| gap.end != start) {
            gaps.push(RawGap { start, parts: (self.parts.len(), self.parts.len()), ..*like });
            if !self.summed.is_empty() {
                self.summed = FastMap::default();
            }
        }
        let Some(gap) = gaps.last_mut() else { return };
        let (id, next) = (self.blames.intern(blame), self.parts.len());
        let index = match next - gap.parts.0 {
            ORDERED_PARTS.. => *self.summed.entry(id).or_insert(next),
            1.. if self.parts[next - 1].0 == id => next - 1,
            _ => next,
        };
        if index == next {
            self.parts.push((id, 0));
        }
        self.parts[index].1 += end - start;
        if let Some(bytes) = bytes {
            let sum = self.bytes.entry(index).or_default();
            *sum = sum.saturating_add(bytes);
        }
        (gap.end, gap.parts.1) = (end, self.parts.len());
    }
}
