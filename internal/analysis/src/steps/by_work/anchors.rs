//! Picks the symbols that may come once in each turn of a loop, and finds where they come.

use std::cmp::Reverse;

use nvtx_trace::{FastMap, enumerate};

use super::likeness::is_about;
use super::sequence::{Item, Role, Sequence, Symbol};
use crate::steps::input::{FEWEST_STEPS, MOST_STEPS};

/// How many symbols are tried for the loop that is longest, and how many more for the one that is last.
const TRIED: usize = 16;
/// Symbols that come equally often are mostly of one loop, so few of them are needed.
const TRIED_OF_ONE_COUNT: usize = 2;

/// A symbol that recurs.
pub(super) struct Anchor {
    pub symbol: Symbol,
    /// Where it comes in the sequence.
    pub indices: Vec<u32>,
}

/// The likeliest anchors.
pub(super) fn find(sequence: &Sequence) -> Vec<Anchor> {
    let mut anchors: Vec<_> =
        likeliest(sequence).into_iter().map(|symbol| Anchor { symbol, indices: Vec::new() }).collect();
    if anchors.is_empty() {
        return anchors;
    }
    let mut anchor_of = vec![None; sequence.symbols()];
    anchors.iter().enumerate().for_each(|(index, anchor)| anchor_of[anchor.symbol] = Some(index as u8));
    for item in occurrences(sequence) {
        if let Some(anchor) = anchor_of[item.symbol] {
            anchors[usize::from(anchor)].indices.push(item.index as u32);
        }
    }
    anchors
}

/// The items, but for a copy or a wait that comes again with no kernel between. So a step's uploads count
/// as one, and so do those of a model's weights.
fn occurrences(sequence: &Sequence) -> impl Iterator<Item = Item> {
    let (has_kernels, mut since_kernel) = (sequence.has_kernels(), Vec::new());
    sequence.iter().filter(move |item| {
        if !has_kernels || sequence.role(item.symbol) == Role::Kernel {
            since_kernel.clear();
        } else if since_kernel.contains(&item.symbol) {
            return false;
        } else {
            since_kernel.push(item.symbol);
        }
        true
    })
}

/// How regularly a symbol comes. A turn is from one of its occurrences to the next.
#[derive(Clone, Copy, Default)]
struct Rhythm {
    count: u32,
    last_index: u32,
    last_turn: u32,
    /// How many items are in turns that are about as long as the one before.
    steady_items: u32,
    /// Where the last such turn ends.
    steady_until: u32,
}

fn likeliest(sequence: &Sequence) -> Vec<Symbol> {
    let mut rhythms = vec![Rhythm::default(); sequence.symbols()];
    for item in occurrences(sequence) {
        let (rhythm, index) = (&mut rhythms[item.symbol], item.index as u32);
        let turn = if rhythm.count == 0 { 0 } else { index - rhythm.last_index };
        if is_about(turn as usize, rhythm.last_turn as usize) {
            (rhythm.steady_items, rhythm.steady_until) = (rhythm.steady_items + turn, index);
        }
        (rhythm.count, rhythm.last_index, rhythm.last_turn) = (rhythm.count + 1, index, turn);
    }
    // Start-up may use a step's kernels too, so there is room for more than the most steps.
    let counts = FEWEST_STEPS..=2 * MOST_STEPS;
    let mut recurring: Vec<(Symbol, Rhythm)> =
        enumerate(rhythms).filter(|(_, rhythm)| counts.contains(&(rhythm.count as usize))).collect();
    let mut symbols = Vec::new();
    let merits: [fn(&Rhythm) -> u32; 2] = [|rhythm| rhythm.steady_items, |rhythm| rhythm.steady_until];
    for merit in merits {
        recurring.sort_by_key(|(_, rhythm)| Reverse(merit(rhythm)));
        let mut tried = FastMap::<u32, usize>::default();
        let varied = recurring.iter().filter(|(_, rhythm)| {
            let of_its_count = tried.entry(rhythm.count).or_default();
            *of_its_count += 1;
            *of_its_count <= TRIED_OF_ONE_COUNT
        });
        symbols.extend(varied.take(TRIED).map(|&(symbol, _)| symbol));
    }
    symbols.sort_unstable();
    symbols.dedup();
    symbols
}
