//! Finds the steps from the order of the GPU's work, which need not be quite the same in each.
//!
//! The work and the waits make a [sequence] of symbols. Some symbols are [anchors], which may come once
//! in each turn of a loop, and an anchor that comes regularly gives a [cycle]. A run has cycles of
//! layers, of steps, of logging and of autotuning, so [choose] picks one, and [starts] finds where its
//! steps begin. The sequence is a packed list, and is read a fixed number of times.

mod anchors;
mod choose;
mod cycle;
mod likeness;
mod sequence;
mod starts;

use nvtx_trace::{Capture, Interval};

use self::cycle::Cycle;
use self::sequence::{Item, Reader, Role, Sequence};
use super::input::FEWEST_STEPS;
use crate::index::Launches;

/// What repeats in the work of the device that has the most.
pub(super) enum Repetition {
    /// Each from its start to the end of its last call, or only to its start.
    Steps(Vec<Interval>),
    /// The layers of a model that ran once or twice.
    Layers,
    None,
}

/// In the work that runs during `time`.
pub(super) fn find(capture: &Capture, all: &Launches, time: Interval) -> Repetition {
    let Some(launches) = all.by_device().iter().max_by_key(|launches| launches.len()) else {
        return Repetition::None;
    };
    let launches = launches.within(time, |launch| launch);
    // A loop inside a graph is not the program's step.
    let launches = &match all.unlinked.without_call {
        0 => launches,
        _ => launches.iter().filter(|launch| !all.is_conditional(launch)).collect(),
    };
    let together = Sequence::new(capture, launches, time, None);
    let cycle = step_cycle(&together);
    // Threads that hand a step on make one sequence. Threads that each run a loop jumble it.
    if let Some(thread) = together.busiest_thread
        && cycle.as_ref().is_none_or(|cycle| is_jumbled(cycle, &mut together.reader()))
    {
        let alone = Sequence::new(capture, launches, time, Some(thread));
        if let Some(cycle) = step_cycle(&alone) {
            return repetition(&cycle, &alone);
        }
    }
    cycle.map_or(Repetition::None, |cycle| repetition(&cycle, &together))
}

fn step_cycle(sequence: &Sequence) -> Option<Cycle> {
    let mut reader = sequence.reader();
    let cycles =
        anchors::find(sequence).into_iter().flat_map(|anchor| Cycle::of(anchor, &mut reader)).collect();
    choose::step_cycle(cycles, &mut reader)
}

/// Whether threads launch kernels with no regard to each other. Several that launch the anchor then take
/// turns all the time. Where one does, how often the others break in differs from turn to turn.
fn is_jumbled(cycle: &Cycle, reader: &mut Reader) -> bool {
    let sequence = reader.sequence;
    let (mut shares_anchor, mut changes) = (false, Vec::new());
    for turn in cycle.some_turns() {
        let items: Vec<_> = reader.items(turn.start..turn.end + 1).collect();
        let changes_of_thread = |counts: &dyn Fn(&Item) -> bool| {
            let threads = items.iter().filter(|item| counts(item)).map(|item| item.thread);
            threads.clone().zip(threads.skip(1)).filter(|(one, next)| one != next).count()
        };
        shares_anchor |= changes_of_thread(&|item| item.symbol == cycle.anchor) > 0;
        changes.push(changes_of_thread(&|item| sequence.role(item.symbol) == Role::Kernel));
    }
    // The first and the last turn may be odd for other reasons.
    changes.truncate(changes.len() - 2);
    if shares_anchor {
        changes.iter().any(|&count| count > 3)
    } else {
        changes.iter().any(|&count| count != changes[0])
    }
}

fn repetition(cycle: &Cycle, sequence: &Sequence) -> Repetition {
    let mut reader = sequence.reader();
    if choose::is_layers(cycle, &mut reader) {
        return Repetition::Layers;
    }
    let steps = starts::steps(cycle, &mut reader);
    if steps.len() >= FEWEST_STEPS { Repetition::Steps(steps) } else { Repetition::None }
}
