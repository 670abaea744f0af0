//! The words for slow calls.

use nvtx_analysis::Site;
use nvtx_analysis::tails::{CallPart, CallPartKind, SlowCall, Tail};

use super::units::{count, counted, time};

/// A longer payload would bury the sentence that it is in.
const LONGEST_PAYLOAD: usize = 60;

/// How many calls were slow, and what is usual.
pub(crate) fn heading(tail: &Tail) -> String {
    let p99 = if tail.count >= 100 { format!(", p99 {}", time(tail.p99_ns)) } else { String::new() };
    let (name, all, median) = (&tail.site.name, counted(tail.count, "call"), time(tail.median_ns));
    match tail.outliers {
        0 => format!("Slowest of {all} of {name} (median {median}{p99})"),
        slow => {
            let least = time(tail.outlier_ns);
            format!(
                "Slow calls of {name}: {} of {} took over {least} (median {median}{p99})",
                count(slow),
                count(tail.count)
            )
        }
    }
}

/// Which call it is, and the parts that have most of what it took beyond a median call.
pub(crate) fn sentence(tail: &Tail, call: &SlowCall) -> String {
    let mut facts = vec![time(call.ns)];
    facts.extend((call.range.name != tail.site.name).then(|| call.range.name.clone()));
    facts.extend(call.payload.as_deref().map(|payload| format!("payload {}", shortened(payload))));
    facts.extend(call.rank.map(|rank| format!("rank {rank}")));
    facts.push(format!("at {}", time(call.start_ns)));
    let facts = facts.join(", ");
    let Some(first) = call.parts.first() else {
        return format!("{facts}: too many events to break it down.");
    };
    let notable = call.parts.iter().skip(1).take(2).filter(|part| part.excess_ns() > first.excess_ns() / 3);
    let parts = [first].into_iter().chain(notable).map(|part| {
        let usual = if part.median_ns == 0 { "none".to_owned() } else { time(part.median_ns) };
        format!("{} (usually {usual}) {}", time(part.ns), place(tail, part))
    });
    let mut sentence = format!("{facts}: {}.", parts.collect::<Vec<_>>().join("; "));
    // Work that is shared with other calls, as a batch is, may be what it waited for.
    if first.thread.is_none() && first.kind != CallPartKind::Gpu && call.meanwhile_gpu_ns > call.ns / 2 {
        sentence += &format!(
            " Meanwhile the GPU ran for {}, on work not tied to this call.",
            time(call.meanwhile_gpu_ns)
        );
    }
    sentence
}

fn place(tail: &Tail, part: &CallPart) -> String {
    let Some(range) = &part.range else {
        return match part.kind {
            CallPartKind::Waiting => what(tail, part.kind).to_owned(),
            kind => format!("in {}", what(tail, kind)),
        };
    };
    let thread = match (part.kind, &part.thread) {
        (CallPartKind::Linked, Some(thread)) => format!(" on thread {thread}"),
        _ => String::new(),
    };
    format!("in {}{thread}", located(range))
}

fn located(range: &Site) -> String {
    range.location().map_or_else(|| range.name.clone(), |place| format!("{range} ({place})"))
}

/// What a kind of part is, in a call of this tail.
pub(crate) fn what(tail: &Tail, kind: CallPartKind) -> &'static str {
    match kind {
        CallPartKind::Own if tail.is_async => "its own polls",
        CallPartKind::Own => "its own code",
        CallPartKind::Inner => "inside it",
        CallPartKind::Linked => "carries its payload",
        CallPartKind::Gpu => "its GPU work",
        _ => "waiting, in no range tied to it",
    }
}

fn shortened(payload: &str) -> String {
    match payload.char_indices().nth(LONGEST_PAYLOAD) {
        Some((end, _)) => format!("{}…", &payload[..end]),
        None => payload.to_owned(),
    }
}
