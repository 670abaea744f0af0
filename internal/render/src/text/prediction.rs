//! A prediction as text.

use super::terminal::{PLAIN, Terminal};
use super::{critical_path, report};
use crate::document::PredictionDocument;
use crate::layout::Layout;

/// The time after the changes, and what it would then consist of.
pub fn prediction(document: &PredictionDocument, layout: &Layout) -> String {
    let out = &mut Terminal::new(layout);
    out.heading(&document.verdict());
    out.paragraph("", &document.assumptions(), PLAIN);
    critical_path::write(out, document.path_title(), &document.figures().critical_path, layout.rows);
    report::warnings(out, document.warnings());
    out.take()
}
