//! A diff as text.

use nvtx_analysis::compare::{Comparison, Subject, Verdict};

use super::terminal::{DIM, GREEN, RED, Terminal};
use super::{report, views};
use crate::document::DiffDocument;
use crate::layout::Layout;
use crate::tables::comparisons;
use crate::words::units::counted;

/// The changes, or nothing if there are none.
pub fn diff(document: &DiffDocument, layout: &Layout) -> String {
    let out = &mut Terminal::new(layout);
    let changes = document.changes().count() as u64;
    if changes == 0 {
        return String::new();
    }
    let percent = (document.threshold() * 1e6).round() / 1e4;
    let (found, style) = match document.regressions().count() as u64 {
        0 => ("No regression".to_owned(), GREEN),
        count => (counted(count, "regression"), RED),
    };
    out.paragraph(
        "",
        &format!("{found} among {} of more than {percent}%", counted(changes, "change")),
        style,
    );

    // The totals are the frame for the rest, so they show even where they stayed the same.
    let is_shown = |row: &&Comparison| {
        row.subject < Subject::Cause || !matches!(row.verdict, Verdict::Same | Verdict::Noise)
    };
    for (title, subjects) in [
        ("Totals", Subject::Step..=Subject::Idle),
        ("Idle causes", Subject::Cause..=Subject::Cause),
        ("Ranges", Subject::Range..=Subject::Range),
        ("Latency, median", Subject::Latency..=Subject::Latency),
        ("Tails, p99", Subject::Tail..=Subject::Tail),
        ("Kernels and copies", Subject::Kernel..=Subject::Kernel),
    ] {
        let rows = document.comparisons().iter().filter(|row| subjects.contains(&row.subject));
        views::write(out, &comparisons::view(title, rows.filter(is_shown)));
    }
    let noisy = document.comparisons().iter().filter(|row| row.verdict == Verdict::Noise).count() as u64;
    if noisy > 0 {
        out.blank();
        out.paragraph("", &format!("{} moved by less than the spread.", counted(noisy, "figure")), DIM);
    }
    report::warnings(out, document.warnings());
    out.take()
}
