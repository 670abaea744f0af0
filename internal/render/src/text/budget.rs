//! Why a range broke its budget, or could not be held to it.

use std::collections::BTreeSet;

use nvtx_analysis::FilterError;
use nvtx_analysis::budget::{Doubt, Excess, Limited, Line, Unknown};

use super::fit::clean;
use crate::words::units::{count, counted};
use crate::words::warnings::sentences;
use crate::words::{in_function_at, in_range_at};

/// How many lines are listed for one limit.
const MOST_LINES: usize = 20;

/// The limits that `range` broke, each with its lines.
pub fn exceeded(range: &str, excesses: &[Excess]) -> String {
    let mut lines = vec![format!("`{range}` is over its budget.")];
    for excess in excesses {
        let Excess { calls_over, calls, most, limit, .. } = *excess;
        let (made, allowed) = (amount(excess.limited, most), allowed(limit));
        lines.push(match (calls, calls_over) {
            (1, _) => format!("It made {made}, and may make {allowed}:"),
            (_, 1) => format!("Of its {} calls, 1 made {made}, and may make {allowed}:", count(calls as u64)),
            _ => format!(
                "Of its {} calls, {} made up to {made} each, and may make {allowed}:",
                count(calls as u64),
                count(calls_over as u64)
            ),
        });
        lines.extend(listing(&excess.lines));
    }
    if excesses.iter().all(|excess| excess.is_only_at_first) {
        lines.push(
            "Its later calls kept the budget. If the first are warm-up, leave them out with `warm_up`."
                .into(),
        );
    }
    if excesses.iter().flat_map(|excess| &excess.lines).all(|(line, _)| line.caller.is_none()) {
        lines.push(
            "Those are the lines of ranges. The feature `call-sites` gives the line of each call.".into(),
        );
    }
    joined(&lines)
}

/// That the budget of `range` was not checked, for a `reason` that is one or more sentences.
pub fn unchecked(range: &str, reason: &str) -> String {
    joined(&[heading(range, reason)])
}

/// The same, for a reason that the analysis found.
pub fn unknown(range: &str, unknown: &Unknown) -> String {
    let reason = match unknown {
        Unknown::NoLimit => "It has no limit; add one, such as `no_syncs`.".to_owned(),
        Unknown::Lost(warning) => sentences(std::slice::from_ref(warning)).concat(),
        Unknown::GpuFailed => "The GPU failed; `profile` names the kernel and the call.".to_owned(),
        Unknown::NeverRan { present } => never_ran(present),
        Unknown::RanElsewhere => {
            "It ran only on other threads, which may be another test's. If they are this \
                                  test's, say so with `threads(Threads::All)`."
                .to_owned()
        }
        Unknown::OnlyWarmUp { calls } => {
            format!("It had {}, and none after the warm-up.", counted(*calls as u64, "call"))
        }
        Unknown::StillOpen => "It was still open when the check ended.".to_owned(),
        Unknown::NoCudaCall => {
            "The test made no CUDA call at all, so it may not have used the GPU.".to_owned()
        }
        Unknown::InDoubt(excesses) => return in_doubt(range, excesses),
    };
    unchecked(range, &reason)
}

fn heading(range: &str, reason: &str) -> String {
    format!("The budget of `{range}` could not be checked. {reason}")
}

fn never_ran(present: &[String]) -> String {
    let mut names: Vec<_> =
        present.iter().take(FilterError::LISTED).map(|name| format!("`{name}`")).collect();
    names.extend((present.len() > FilterError::LISTED).then(|| "…".to_owned()));
    if names.is_empty() {
        "It never ran, and nor did any other range.".to_owned()
    } else {
        format!("It never ran. These did: {}.", names.join(", "))
    }
}

fn in_doubt(range: &str, excesses: &[Excess]) -> String {
    let mut lines = vec![heading(range, "That depends on calls that may or may not count.")];
    for excess in excesses {
        let (made, allowed) = (amount(excess.limited, excess.most), allowed(excess.limit));
        lines.push(format!("With them, one call made {made}, and may make {allowed}:"));
        lines.extend(listing(&excess.lines));
    }
    let doubts = excesses.iter().flat_map(|excess| &excess.lines).filter_map(|(line, _)| line.doubt);
    lines.extend(BTreeSet::from_iter(doubts).into_iter().map(|doubt| cure(doubt).to_owned()));
    joined(&lines)
}

fn cure(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Elsewhere => {
            "If the other threads and tasks work for this test, say so with `threads(Threads::All)`. If they do not, \
             say `threads(Threads::Own)`."
        }
        Doubt::Late => {
            "If the range queues work for another thread, have it wait until that is submitted, and say \
             `threads(Threads::All)`. If it does not, say `threads(Threads::Own)`."
        }
        Doubt::SeveralCalls => "Run the range's calls one at a time.",
        Doubt::NoCopyRecord => "A copy has no record if it is empty, fails, or is captured into a graph.",
    }
}

fn amount(limited: Limited, number: u64) -> String {
    let (one, many) = match limited {
        Limited::Syncs => ("synchronising call", "synchronising calls"),
        Limited::Allocations => ("allocation", "allocations"),
        Limited::PageableCopies => ("pageable copy", "pageable copies"),
        Limited::Launches => ("launch", "launches"),
    };
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

fn allowed(limit: u64) -> String {
    if limit == 0 { "none".to_owned() } else { count(limit) }
}

fn listing(lines: &[(Line, u64)]) -> impl Iterator<Item = String> {
    let rest = lines.len().saturating_sub(MOST_LINES) as u64;
    let listed =
        lines.iter().take(MOST_LINES).map(|(line, times)| format!("  {}× {}", count(*times), describe(line)));
    listed.chain((rest > 0).then(|| format!("  and {}", counted(rest, "more line"))))
}

fn describe(Line { api, caller, range, thread, doubt }: &Line) -> String {
    let place = match (caller, range) {
        (Some(caller), range) => in_function_at(caller, range.as_ref()),
        (None, Some(range)) => in_range_at(range),
        (None, None) => " outside any range".to_owned(),
    };
    let thread = match thread {
        Some((_, Some(name))) => format!(", on thread {name}"),
        Some((tid, None)) => format!(", on thread {tid}"),
        None => String::new(),
    };
    let doubt = match doubt {
        Some(Doubt::Elsewhere) => "; it may not be this test's",
        Some(Doubt::Late) => "; the range had closed",
        Some(Doubt::SeveralCalls) => "; several calls were open",
        Some(Doubt::NoCopyRecord) => "; the GPU has no record of it",
        None => "",
    };
    format!("{api}{place}{thread}{doubt}")
}

/// Lines are not wrapped, so that an editor finds each `file:line`.
fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| clean(line)).collect::<Vec<_>>().join("\n")
}
