//! What a replay with changes came to, as sentences.

use nvtx_analysis::Basis;
use nvtx_analysis::graph::{Change, Prediction};

use super::units::{number, time};

/// A prediction that differs by less than this part of the time is the same as it.
const SAME: f64 = 0.001;
/// Below this part, the two times may well read the same, so only their difference is given.
const SLIGHT: f64 = 0.01;

/// The answer, such as `A step would take 812 µs, not 1.01 ms: 198 µs (20%) less`.
pub(crate) fn verdict(changes: &[Change], prediction: &Prediction) -> String {
    let subject = if prediction.per_step { "A step" } else { "The run" };
    let (before, after) = (prediction.unprofiled_ns, prediction.predicted_ns);
    let difference = before.abs_diff(after);
    let share = difference as f64 / before.max(1) as f64;
    let direction = if after < before { "less" } else { "more" };
    if changes.is_empty() {
        format!("{subject} takes {} as it is", time(before))
    } else if share < SAME {
        format!("{subject} would still take {}", time(after))
    } else if share < SLIGHT {
        format!("{subject} would take {}, only {} {direction}", time(after), time(difference))
    } else {
        format!(
            "{subject} would take {}, not {}: {} ({:.0}%) {direction}",
            time(after),
            time(before),
            time(difference),
            share * 100.0
        )
    }
}

/// What was assumed, and what the times are of.
pub(crate) fn assumptions(changes: &[Change], prediction: &Prediction) -> String {
    let mut sentences = Vec::new();
    if !changes.is_empty() {
        let each: Vec<_> = changes.iter().map(condition).collect();
        sentences.push(format!("That is if {}.", each.join(", and ")));
    }
    let basis = match prediction.basis {
        Basis::Measured => "",
        _ => ", modelled from its typical costs",
    };
    sentences
        .push(format!("Times are with no profiler{basis} (recorded: {}).", time(prediction.recorded_ns)));
    if !prediction.per_step {
        sentences.push("No repeating step was found.".to_owned());
    }
    sentences.join(" ")
}

fn condition(change: &Change) -> String {
    match change {
        Change::Scale { name, factor: 0.0 } => format!("`{name}` took no time"),
        Change::Scale { name, factor } => format!("`{name}` took {} times as long", number(*factor)),
        Change::Graph { range } => format!("`{range}` launched its work as one graph"),
        Change::Pin => "every copy used pinned memory".to_owned(),
        Change::NoSync { range } => format!("`{range}` did not wait for the GPU"),
    }
}
