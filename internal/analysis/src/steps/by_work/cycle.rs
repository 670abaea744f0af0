//! A stretch in which an anchor comes regularly, with much the same work between.

use std::ops::Range;

use super::anchors::Anchor;
use super::likeness::{is_about, percent_in_order, percent_present, shortest_period};
use super::sequence::{Reader, Role, Symbol};
use crate::base::low_median;
use crate::steps::input::{FEWEST_STEPS, MOST_STEPS};

/// With fewer turns than this, they may be regular by chance, and more is asked of them.
pub(super) const MANY_TURNS: usize = 8;
/// How many turns are looked into, where not all can be.
const SAMPLED: usize = 5;

/// A loop at any level: of a model's layers, of steps, or of epochs. A turn is from one occurrence of the
/// anchor to the next, wherever in the program's own turn that is.
#[derive(Debug)]
pub(super) struct Cycle {
    pub anchor: Symbol,
    /// Where the anchor comes.
    pub indices: Vec<u32>,
    /// The anchor comes several times in a turn, and `indices` has one of them.
    pub skips_occurrences: bool,
    /// A turn of the usual length.
    pub typical: Range<usize>,
    /// From the first turn through the last.
    pub span: Range<usize>,
    /// The duration of the work in `span`.
    pub gpu_ns: u64,
    /// How many waits the typical turn has.
    pub waits: usize,
    /// The typical turn takes data from the host, or gives it results. A layer of a model seldom does.
    pub meets_host: bool,
}

impl Cycle {
    /// The cycle in which the anchor comes once in each turn, and any in which it comes several times.
    pub(super) fn of(
        Anchor { symbol, indices }: Anchor,
        reader: &mut Reader,
    ) -> impl Iterator<Item = Self> + use<> {
        let outer =
            occurrences_per_turn(&indices).map(|stride| indices.iter().copied().step_by(stride).collect());
        let outer = outer.and_then(|indices| {
            Some(Self { skips_occurrences: true, ..Self::new(symbol, indices, reader)? })
        });
        Self::new(symbol, indices, reader).into_iter().chain(outer)
    }

    fn new(anchor: Symbol, mut indices: Vec<u32>, reader: &mut Reader) -> Option<Self> {
        // The earlier turns are the likelier to be those of start-up.
        let usual =
            low_median(turns(&indices[indices.len().saturating_sub(1) / 2..]).map(|turn| turn.len() as u64))
                as usize;
        let mut run = regular_run(&indices, usual);
        if !(FEWEST_STEPS..=MOST_STEPS).contains(&run.len()) || !are_alike(&indices[run.clone()], reader) {
            return None;
        }
        let (early, late) = (&indices[run.clone()], &indices[run.start + run.len() / 2..run.end]);
        let typical = turns(late).chain(turns(early)).find(|turn| turn.len() == usual)?;
        // Another loop, such as one that evaluates, may adjoin this one and upload or wait as often.
        let mut is_foreign = |at| percent_present(reader, typical.clone(), turn(&indices, at)) <= 50;
        while run.len() > FEWEST_STEPS && is_foreign(run.start) {
            run.start += 1;
        }
        while run.len() > FEWEST_STEPS && is_foreign(run.end - 2) {
            run.end -= 1;
        }
        // The first turns may have work of their own besides. A very short turn is too easily matched.
        let earliest = if usual < 4 { run.start } else { run.start.saturating_sub(3) };
        while let Some(earlier) = (run.start > earliest).then(|| turn(&indices, run.start - 1))
            && earlier.len() > usual
            && percent_present(reader, typical.clone(), earlier.start..earlier.start + usual) >= 75
        {
            run.start -= 1;
        }
        indices.truncate(run.end);
        indices.drain(..run.start);

        let sequence = reader.sequence;
        let span = indices[0] as usize..(indices[indices.len() - 1] as usize + usual).min(sequence.len());
        let mut count = |wanted: fn(Role) -> bool| {
            reader.items(typical.clone()).filter(|item| wanted(sequence.role(item.symbol))).count()
        };
        let waits = count(|role| role == Role::Wait);
        let meets_host = count(|role| role == Role::Upload || role.returns_to_host()) > 0;
        Some(Self {
            anchor,
            indices,
            gpu_ns: reader.gpu_ns(span.clone()),
            typical,
            span,
            waits,
            meets_host,
            skips_occurrences: false,
        })
    }

    /// How many turns it has, the last of which has no occurrence to end it.
    pub(super) fn turns(&self) -> usize {
        self.indices.len()
    }

    /// How many turns are far shorter than usual, as when the anchor comes once too often.
    pub(super) fn short_turns(&self) -> usize {
        turns(&self.indices)
            .filter(|turn| turn.len() < self.length() && !is_about(turn.len(), self.length()))
            .count()
    }

    /// How many items a turn usually has.
    pub(super) fn length(&self) -> usize {
        self.typical.len()
    }

    /// A few turns from all through it, and then the first and the last whole one.
    pub(super) fn some_turns(&self) -> impl Iterator<Item = Range<usize>> {
        samples(self.turns() - 1).chain([0, self.turns() - 2]).map(|at| turn(&self.indices, at))
    }

    /// For a few of its turns that `inner` lasts through, the lengths of the turns of `inner` that begin in it.
    pub(super) fn inner_lengths(&self, inner: &Self) -> Vec<Vec<usize>> {
        let lengths = samples(self.turns() - 1).filter_map(|at| {
            let turn = turn(&self.indices, at);
            let [first, end] = [turn.start, turn.end]
                .map(|index| inner.indices.partition_point(|&own| (own as usize) < index));
            let within = inner
                .indices
                .get(first..=end)
                .filter(|_| turn.start + 2 * inner.length() > inner.span.start)?;
            Some(turns(within).map(|turn| turn.len()).collect())
        });
        lengths.collect()
    }
}

fn turn(indices: &[u32], at: usize) -> Range<usize> {
    indices[at] as usize..indices[at + 1] as usize
}

fn turns(indices: &[u32]) -> impl Iterator<Item = Range<usize>> {
    (1..indices.len()).map(|end| turn(indices, end - 1))
}

/// A few numbers that are spread evenly below `count`.
fn samples(count: usize) -> impl Iterator<Item = usize> {
    let taken = SAMPLED.min(count);
    (0..taken).map(move |sample| (2 * sample + 1) * count / (2 * taken))
}

/// The occurrences around the best run of turns of about the usual length. At most one turn in four of
/// the run is odd.
fn regular_run(indices: &[u32], usual: usize) -> Range<usize> {
    let (mut best, mut best_score, mut start, mut score) = (0..0, 0, 0, 0);
    for (at, turn) in turns(indices).enumerate() {
        score += if is_about(turn.len(), usual) { 1 } else { -3 };
        if score < 0 {
            (start, score) = (at + 1, 0);
        } else if score >= best_score {
            (best, best_score) = (start..at + 2, score);
        }
    }
    best
}

/// Whether most turns have much the same work as the next.
fn are_alike(indices: &[u32], reader: &mut Reader) -> bool {
    let percents = samples(indices.len() - 2)
        .map(|at| percent_in_order(reader, [turn(indices, at), turn(indices, at + 1)]) as u64);
    // The more there is to compare, the less likely it is to be alike by chance.
    let needed = match (indices.len(), turn(indices, 0).len()) {
        (MANY_TURNS.., _) => 60,
        (_, 24..) => 75,
        _ => 85,
    };
    low_median(percents) >= needed
}

/// How often an anchor comes in each turn, if the distances between its occurrences show it to be more
/// than once. That finds a loop in which no symbol comes just once.
fn occurrences_per_turn(indices: &[u32]) -> Option<usize> {
    // Start-up and the end may use the anchor too.
    let margin = if indices.len() < 24 { 0 } else { indices.len() / 6 };
    let middle: Vec<_> =
        turns(&indices[margin..indices.len() - margin]).map(|turn| turn.len() as u32).collect();
    // Distances that differ only a little may repeat twice by chance.
    let is_even = middle.windows(2).all(|pair| is_about(pair[0] as usize, pair[1] as usize));
    let repeats = if is_even { 4 } else { 2 };
    Some(shortest_period(&middle)).filter(|&period| period > 1 && repeats * period <= middle.len())
}
