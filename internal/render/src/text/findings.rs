//! What to do, in the text report.

use nvtx_analysis::tables::Frame;

use super::terminal::{DIM, GREEN, PLAIN, Terminal, YELLOW};
use crate::document::Document;
use crate::ncu::NcuSuggestion;
use crate::words::{self, Finding};

/// What the section has.
pub(super) struct Section<'a> {
    pub shown: &'a [&'a Finding],
    /// How many more there are.
    pub others: usize,
    /// Those that are neither shown nor counted, since they are outside the steps.
    pub outside: &'a [&'a Finding],
    pub ncu: Option<&'a NcuSuggestion>,
}

pub(super) fn write(
    out: &mut Terminal,
    document: &Document,
    Section { shown, others, outside, ncu }: Section,
) {
    out.heading("What to do");
    for (index, found) in shown.iter().enumerate() {
        out.paragraph(&format!("{:>3}. ", index + 1), &title(found), YELLOW);
        // The title has just given the function's place.
        let place = found.function.as_ref().and_then(Frame::location).map(|place| format!(" ({place})"));
        out.paragraph(
            "     ",
            &place.map_or(found.evidence.clone(), |place| found.evidence.replace(&place, "")),
            PLAIN,
        );
        out.paragraph("     ", &new_advice(found, &shown[..index]), GREEN);
    }
    out.more(others);
    if shown.is_empty() {
        out.paragraph(
            if outside.is_empty() { "  " } else { "  In the steps: " },
            &document.no_findings(),
            GREEN,
        );
    } else if let Some(sentence) = words::waits::without_culprit(document.analysis().summary()) {
        out.paragraph("  ", &sentence, DIM);
    }
    let notable_ns = document.steps().map_or(0, |steps| steps.steady_time().ns() / 10);
    if let Some(top) =
        outside.iter().max_by_key(|found| found.saving_ns).filter(|top| top.saving_ns > notable_ns)
    {
        out.line("  ", &format!("Outside the steps: {}", title(top)), DIM);
    }
    if let Some(ncu) = ncu {
        out.command(ncu.purpose, &ncu.command);
    }
}

fn title(found: &Finding) -> String {
    let mut place = words::waits::in_code(found.function.as_ref(), found.range_to_fix.as_ref());
    if found.has_culprit && !place.is_empty() {
        place.insert_str(0, ", which is");
    }
    let (title, frequency) = (&found.title, words::causes::frequency(found.frequency));
    let saving = found.saving.words().map(|(before, figure, after)| format!(": {before}{figure}{after}"));
    format!("{title}{place}, {frequency}{}", saving.unwrap_or_default())
}

/// A finding's advice, with a reference in place of the sentences that an `earlier` one has had.
fn new_advice(found: &Finding, earlier: &[&Finding]) -> String {
    let (mut new, mut said_by) = (String::new(), None);
    for sentence in found.advice.split_inclusive(". ") {
        match earlier.iter().position(|earlier| earlier.advice.contains(sentence.trim_end())) {
            Some(index) => said_by = said_by.or(Some(index + 1)),
            None => new += sentence,
        }
    }
    match said_by {
        Some(number) if new.is_empty() => format!("Same advice as {number}."),
        Some(number) => format!("{} See also {number}.", new.trim_end()),
        None => new,
    }
}
