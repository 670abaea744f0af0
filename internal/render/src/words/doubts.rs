//! What is said of records that are missing or cannot be right, and of the figures that rest on them.

use nvtx_analysis::{LostLaunches, SLIGHT_SKEW_NS, Summary, Warning, sum};

use super::units::{count, counted, instant, percent, time};

/// Idle time in doubt is worth a sentence above the figures from one part in this many on.
const NOTABLE_DOUBT: u64 = 10;

pub(super) const ADVICE_WITHDRAWN: &str = "Too much of the run rests on missing or wrong records, so there are no \
    findings, and no estimate or prediction can be trusted.";

/// The sentence that comes before any figure, if the figures may be far off.
pub(super) fn caution(summary: &Summary) -> Option<String> {
    let in_doubt = sum(summary.warnings.iter().map(|warning| match (warning, warning.without_ranks()) {
        (Warning::OfRanks { others, .. }, Warning::IdleInDoubt { ns }) => ns.saturating_mul(others + 1),
        (_, Warning::IdleInDoubt { ns }) => *ns,
        _ => 0,
    }));
    let idle_ns = sum(summary.devices.iter().map(|device| device.idle_ns));
    if in_doubt > idle_ns / NOTABLE_DOUBT {
        let share = percent(in_doubt.min(idle_ns), idle_ns);
        Some(format!(
            "Records are missing or wrong, so {share} of the idle time is in doubt: see the warnings."
        ))
    } else {
        let caution = "Records are missing or wrong, so the GPU's figures are in doubt: see the warnings.";
        summary.is_advice_withdrawn().then(|| caution.to_owned())
    }
}

/// `4 of 6 launches, the first at 1.005 ms, have no GPU work in the capture`.
fn without_work(lost: LostLaunches) -> String {
    let all = if lost.all == 1 { "1 launch".to_owned() } else { format!("{} launches", count(lost.all)) };
    let (first, have) = if lost.count == 1 { ("", "has") } else { ("the first ", "have") };
    let when = instant(lost.from_ns.unwrap_or(0));
    format!("{} of {all}, {first}at {when}, {have} no GPU work in the capture", count(lost.count))
}

pub(super) fn lost_work(lost: LostLaunches) -> String {
    format!("{}. The records were lost or left out, or the launches failed.", without_work(lost))
}

pub(super) fn cut_off(
    pid: u32,
    is_running: bool,
    lost: LostLaunches,
    recorded_until_ns: Option<u64>,
    unrecorded_ns: u64,
) -> String {
    let (state, not_done) = match is_running {
        true => ("is still running", "has not finished or been written yet"),
        false => ("did not exit normally", "had not finished or been written when it died"),
    };
    let Some(until) = recorded_until_ns.map(instant) else {
        return format!("Process {pid} {state}, and none of its CUDA calls or GPU work is in the capture.");
    };
    let launches = match lost {
        LostLaunches { all: 0, .. } => String::new(),
        LostLaunches { count: 0, .. } => " Every launch that was recorded has its GPU work.".to_owned(),
        LostLaunches { at_end: 0, .. } => format!(" {}: it {not_done}, or was lost.", without_work(lost)),
        LostLaunches { at_end, .. } if at_end == lost.count => {
            format!(" {}: it {not_done}.", without_work(lost))
        }
        LostLaunches { at_end, .. } => {
            format!(" {}. That of the last {} {not_done}.", without_work(lost), count(at_end))
        }
    };
    let seen = match unrecorded_ns {
        0 => String::new(),
        ns => format!(", {} before it was last seen", time(ns)),
    };
    format!(
        "Process {pid} {state}.{launches} Its CUDA calls and GPU work end at {until}{seen}; any later ones are missing."
    )
}

pub(super) fn early_work(count: u64, most_ns: u64) -> String {
    let how = match most_ns {
        ..=SLIGHT_SKEW_NS => "a little, and so may the causes of short gaps",
        _ => "too much to tell what the host did in the gaps there",
    };
    format!(
        "{} of GPU work began up to {} before the submitting call did: the GPU's clock and the host's disagree {how}.",
        counted(count, "piece"),
        time(most_ns)
    )
}

pub(super) fn overlong_work(count: u64, ns: u64, from_ns: u64) -> String {
    format!(
        "The duration cannot be right for {} of GPU work, from {} on: later work on the same stream began and \
         ended meanwhile. Up to {} of the busy time may have been idle.",
        counted(count, "piece"),
        instant(from_ns),
        time(ns)
    )
}

pub(super) fn idle_in_doubt(ns: u64) -> String {
    format!(
        "{} of the idle time is where records are missing or wrong. It may not have been idle, or had other \
         causes, so no finding rests on it.",
        time(ns)
    )
}
