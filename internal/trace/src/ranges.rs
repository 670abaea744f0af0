//! A thread's ranges, packed into 16 bytes each, since a capture may hold a hundred million.

use std::cmp::Reverse;

use crate::Payload;

/// A named stretch of a thread's time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    /// When it opened.
    pub start: u64,
    /// When it closed; never before `start`.
    pub end: u64,
    /// Its id in [`Capture::labels`](crate::Capture::labels).
    pub label: u32,
    /// The value attached to it.
    pub payload: Option<Payload>,
    /// Unless 0, a number unique in the process to one future. A push/pop range with one is a poll
    /// of that future; a start/end range with one spans its life, and is never blamed for a gap.
    pub task: u64,
    /// It was still open when the recording ended, and `end` is that moment.
    pub cut_short: bool,
}

#[derive(Clone, Copy, Debug)]
struct Packed {
    start: u64,
    /// The duration or, if `label` has [`SPILLED`], an index into `Ranges::spilled`.
    word: u32,
    label: u32,
}

const SPILLED: u32 = 1 << 31;

/// A list of [`Range`]s. In a finished capture they are ordered by start, outer before inner.
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    packed: Vec<Packed>,
    /// The ranges that do not fit in a [`Packed`].
    spilled: Vec<Range>,
}

impl Ranges {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.packed.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    /// The range at `index`, which must be below [`len`](Self::len).
    #[inline]
    pub fn get(&self, index: usize) -> Range {
        unpack(self.packed[index], &self.spilled)
    }

    /// Every range, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range> + DoubleEndedIterator + Clone {
        self.packed.iter().map(|&packed| unpack(packed, &self.spilled))
    }

    /// Adds a range. One that ends before it starts is given no duration.
    #[inline]
    pub fn push(&mut self, range: Range) {
        let packed = self.pack(range);
        self.packed.push(packed);
    }

    /// Replaces the range at `index`.
    #[inline]
    pub(crate) fn set(&mut self, index: usize, range: Range) {
        let old = self.packed[index];
        if old.label & SPILLED == 0 {
            self.packed[index] = self.pack(range);
        } else {
            self.packed[index].start = range.start;
            self.spilled[old.word as usize] = Range { end: range.end.max(range.start), ..range };
        }
    }

    /// Orders by start, longest first. Equal ranges keep their order.
    pub(crate) fn sort(&mut self) {
        let key = |packed: &Packed| (packed.start, Reverse(unpack(*packed, &self.spilled).end));
        if !self.packed.is_sorted_by_key(key) {
            self.packed.sort_by_key(key);
        }
    }

    #[inline]
    fn pack(&mut self, range: Range) -> Packed {
        let Range { start, label, .. } = range;
        let plain = range.payload.is_none() && range.task == 0 && !range.cut_short && label < SPILLED;
        match u32::try_from(range.end.saturating_sub(start)) {
            Ok(word) if plain => Packed { start, word, label },
            _ => {
                self.spilled.push(Range { end: range.end.max(start), ..range });
                Packed { start, word: self.spilled.len() as u32 - 1, label: SPILLED }
            }
        }
    }
}

#[inline]
fn unpack(Packed { start, word, label }: Packed, spilled: &[Range]) -> Range {
    if label & SPILLED == 0 {
        Range { start, end: start + u64::from(word), label, ..Range::default() }
    } else {
        spilled[word as usize]
    }
}

impl PartialEq for Ranges {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl FromIterator<Range> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Self {
        let mut list = Self::default();
        ranges.into_iter().for_each(|range| list.push(range));
        list
    }
}
