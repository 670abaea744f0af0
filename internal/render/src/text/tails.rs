//! The slowest calls, in the text report.

use nvtx_analysis::tails::{SlowCall, Tail};

use super::terminal::{PLAIN, Terminal};
use crate::document::Document;
use crate::words::tails::{heading, sentence};

/// The slowest calls of the first few ranges. Unless there is room for all, only the first may be no outlier.
pub(super) fn write_all(out: &mut Terminal, document: &Document) {
    let most = out.layout.rows.div_ceil(4);
    for tail in document.tails().iter().take(most) {
        let outliers = tail.calls.iter().filter(|call| call.outlier).count();
        let shown = if tail.calls.len() <= most { most } else { outliers.clamp(1, most) };
        write(out, tail, tail.calls.iter().take(shown));
    }
}

/// For the first screen: up to `most` outliers of the range that is most like a request, if there are any.
/// Another range gets its slowest call shown if that is a worse one.
pub(super) fn write_top<'a>(out: &mut Terminal, document: &'a Document, most: usize) {
    // With a GPU, the findings tell of start-up and of slow steps.
    let has_gpu = !document.devices().is_empty();
    let steady_ns = document.steps().filter(|_| has_gpu).map_or(0, |steps| steps.steady_time().start);
    let is_shown = |call: &&SlowCall| call.outlier && call.start_ns + call.ns / 2 >= steady_ns;
    let mut tails = document.tails().iter().filter(|tail| !tail.is_stage && (tail.is_request || !has_gpu));
    let with_worst = |tail: &'a Tail| Some((tail, tail.calls.iter().find(is_shown)?));
    let Some((first, worst)) = tails.by_ref().find_map(with_worst) else { return };
    write(out, first, first.calls.iter().filter(is_shown).take(most));

    let peers = tails.filter(|tail| tail.is_request == first.is_request).filter_map(with_worst);
    let excess = |call: &SlowCall| call.ns - call.median_ns;
    if let Some((tail, call)) = peers.max_by_key(|(_, call)| excess(call))
        && excess(call) > excess(worst)
    {
        write(out, tail, [call]);
    }
}

fn write<'a>(out: &mut Terminal, tail: &Tail, calls: impl IntoIterator<Item = &'a SlowCall>) {
    out.heading(&heading(tail));
    for (number, call) in (1..).zip(calls) {
        out.paragraph(&format!("{number:>3}. "), &sentence(tail, call), PLAIN);
    }
}
