//! How alike two stretches of a sequence are.

use std::ops::Range;

use nvtx_trace::FastMap;

use super::sequence::{Reader, Symbol};

/// How many items at the start of two turns are compared in order, which takes quadratic time.
const COMPARED: usize = 128;

/// Whether neither length is half as much again as the other.
#[inline]
pub(super) fn is_about(a: usize, b: usize) -> bool {
    2 * a < 3 * b && 2 * b < 3 * a
}

/// How many in a hundred of the shorter stretch's items are in the longer one too, in the same order.
pub(super) fn percent_in_order(reader: &mut Reader, stretches: [Range<usize>; 2]) -> usize {
    let [a, b] = stretches
        .map(|indices| reader.items(indices).take(COMPARED).map(|item| item.symbol).collect::<Vec<_>>());
    if a == b { 100 } else { 100 * longest_common_subsequence(&a, &b) / a.len().min(b.len()).max(1) }
}

/// How many in a hundred of the items of `model` are in `stretch` too, in any order.
pub(super) fn percent_present(reader: &mut Reader, model: Range<usize>, stretch: Range<usize>) -> usize {
    let mut missing = FastMap::<Symbol, usize>::default();
    reader.items(model.clone()).for_each(|item| *missing.entry(item.symbol).or_default() += 1);
    for item in reader.items(stretch) {
        missing.entry(item.symbol).and_modify(|count| *count = count.saturating_sub(1));
    }
    100 - 100 * missing.values().sum::<usize>() / model.len().max(1)
}

fn longest_common_subsequence(a: &[Symbol], b: &[Symbol]) -> usize {
    let mut row = vec![0; b.len() + 1];
    for symbol in a {
        let mut diagonal = 0;
        for (at, other) in b.iter().enumerate() {
            let length = if symbol == other { diagonal + 1 } else { row[at].max(row[at + 1]) };
            diagonal = std::mem::replace(&mut row[at + 1], length);
        }
    }
    row[b.len()]
}

/// The length of the shortest sequence that `items` repeats, by the prefix function of Knuth, Morris and Pratt.
pub(super) fn shortest_period<T: PartialEq>(items: &[T]) -> usize {
    let mut borders = vec![0; items.len()];
    for at in 1..items.len() {
        let mut border = borders[at - 1];
        while border > 0 && items[at] != items[border] {
            border = borders[border - 1];
        }
        borders[at] = border + usize::from(items[at] == items[border]);
    }
    items.len() - borders.last().unwrap_or(&0)
}
