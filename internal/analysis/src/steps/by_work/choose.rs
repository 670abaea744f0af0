//! Chooses the cycle whose turns are the program's steps.

use super::cycle::{Cycle, MANY_TURNS};
use super::likeness::is_about;
use super::sequence::{Item, Reader, Role};
use crate::base::low_median;

/// No model has more layers than this, so a loop with more turns is not one over layers.
const MOST_LAYERS: usize = 128;

/// The cycle of the steps, if any holds enough of the run.
pub(super) fn step_cycle(mut cycles: Vec<Cycle>, reader: &mut Reader) -> Option<Cycle> {
    cycles.retain(|cycle| holds_enough(cycle, reader));
    let phase = main_phase(&cycles)?.span.clone();
    let overlap = |cycle: &Cycle| (cycle.span.start.max(phase.start)..cycle.span.end.min(phase.end)).len();
    cycles.retain(|cycle| 2 * overlap(cycle) >= phase.len());
    cycles.sort_by_key(Cycle::length);

    // A level is the cycles of one loop, each by another anchor. They come from the innermost out.
    let levels = cycles.chunk_by(|a, b| is_about(a.length(), b.length()));
    let fullest = levels.filter_map(|level| fullest(level, reader));
    let chosen =
        fullest.reduce(|inner, outer| if is_the_step_around(outer, inner) { outer } else { inner })?;
    let index = cycles.iter().position(|cycle| std::ptr::eq(cycle, chosen))?;
    Some(cycles.swap_remove(index))
}

/// A cycle must hold half of the GPU's time. What comes before it is start-up, and does not count, if the
/// cycle is long and plainly a phase of its own.
fn holds_enough(cycle: &Cycle, reader: &mut Reader) -> bool {
    let sequence = reader.sequence;
    let holds_half_of = |ns: u64| cycle.gpu_ns >= ns / 2;
    if sequence.has_kernels()
        && reader.items(cycle.typical.clone()).all(|item| sequence.role(item.symbol) != Role::Kernel)
    {
        return false;
    }
    let is_long = cycle.turns() >= MANY_TURNS
        && (cycle.gpu_ns >= sequence.gpu_ns / 50 || cycle.span.len() >= sequence.len() / 50);
    let just_before = cycle.span.start.saturating_sub(cycle.length())..cycle.span.start;
    let stands_apart = cycle.meets_host
        || reader.items(just_before).any(|item| sequence.role(item.symbol).returns_to_host());
    holds_half_of(sequence.gpu_ns)
        || (is_long && stands_apart && holds_half_of(reader.gpu_ns(cycle.span.start..sequence.len())))
}

/// A cycle of the phase that the program is run for. That is the one with the most work, unless a later
/// one shows it to be start-up.
fn main_phase(cycles: &[Cycle]) -> Option<&Cycle> {
    let largest = cycles.iter().max_by_key(|cycle| (cycle.gpu_ns, cycle.span.len()))?;
    let later = cycles.iter().filter(|cycle| cycle.span.start + largest.length() >= largest.span.end);
    let Some(later) = later.max_by_key(|cycle| (cycle.gpu_ns, cycle.span.len())) else {
        return Some(largest);
    };
    // An autotuner either waits for nearly every kernel, to time it, or launches one over and over.
    let times_kernels = largest.waits >= 3 && 8 * largest.waits >= largest.length();
    let is_tuning = times_kernels || (later.meets_host && !largest.meets_host);
    let is_as_large = later.gpu_ns >= largest.gpu_ns / 2 || later.span.len() >= largest.span.len();
    Some(if is_tuning || is_as_large { later } else { largest })
}

/// The cycle of a level that has the most whole turns. Start-up may copy, wait or launch a common kernel
/// once more, so a kernel that comes once in each turn is the surest anchor.
fn fullest<'a>(level: &'a [Cycle], reader: &Reader) -> Option<&'a Cycle> {
    level.iter().max_by_key(|cycle| {
        let is_sure = !cycle.skips_occurrences && reader.sequence.role(cycle.anchor) == Role::Kernel;
        ((cycle.turns() + usize::from(is_sure)).saturating_sub(2 * cycle.short_turns()), is_sure)
    })
}

/// Whether `outer` is a step and `inner` its layers. If not, `inner` is a step, and `outer` comes of
/// logging, of epochs or of kernels that take turns.
fn is_the_step_around(outer: &Cycle, inner: &Cycle) -> bool {
    let lasts_as_long =
        |one: &Cycle, other: &Cycle| 4 * (one.span.len() + one.length()) >= 3 * other.span.len();
    if lasts_as_long(outer, inner) != lasts_as_long(inner, outer) {
        return lasts_as_long(outer, inner);
    }
    let lengths = outer.inner_lengths(inner);
    // A rare kernel may come at much the same distance a few times by chance, but a model keeps its depth.
    let depths = lengths.iter().map(Vec::len);
    if outer.turns() < MANY_TURNS && depths.clone().max() > depths.min().map(|least| least + least / 16) {
        return false;
    }
    let usual = |figure: &dyn Fn(&[usize]) -> usize| {
        low_median(lengths.iter().map(|own| figure(own) as u64)) as usize
    };
    let (length, is_deep) = (inner.length(), outer.length() > MOST_LAYERS * inner.length());
    if inner.meets_host {
        let most_besides =
            usual(&|lengths| lengths.iter().max().map_or(0, |most| most.saturating_sub(length)));
        !is_deep && most_besides >= (length / 4).max(4)
    } else {
        let odd_turns = usual(&|lengths| lengths.iter().filter(|&&own| own != length).count());
        // A step may well launch the same few kernels thousands of times.
        odd_turns > 0 && !(is_deep && length >= 8)
    }
}

/// Whether a cycle is the layers of a model that ran only once or twice: they are few, never meet the
/// host, and right before and right after them are kernels that ran only once or twice.
pub(super) fn is_layers(cycle: &Cycle, reader: &mut Reader) -> bool {
    if cycle.meets_host || cycle.turns() > 2 * MOST_LAYERS {
        return false;
    }
    let (sequence, reach) = (reader.sequence, 3 * cycle.length());
    let mut counts = vec![0_u32; sequence.symbols()];
    sequence.iter().for_each(|item| counts[item.symbol] += 1);
    let leads_to_another_kernel = |items: Vec<Item>| {
        let mut unbroken = items.iter().take_while(|item| !sequence.role(item.symbol).returns_to_host());
        unbroken.any(|item| sequence.role(item.symbol) == Role::Kernel && counts[item.symbol] <= 2)
    };
    let (first, last) = (cycle.span.start, cycle.indices[cycle.turns() - 1] as usize);
    let mut before: Vec<_> = reader.items(first.saturating_sub(reach)..first).collect();
    before.reverse();
    leads_to_another_kernel(before) && leads_to_another_kernel(reader.items(last..last + reach).collect())
}
