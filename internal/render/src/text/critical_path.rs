//! The longest parts of a critical path, and a row for the rest, so that the rows sum to the step.

use nvtx_analysis::graph::PathPart;
use nvtx_analysis::sum;

use super::terminal::{BOLD, DIM, Row, Terminal};
use super::views;
use crate::tables::critical_path::view;
use crate::words::units::{counted, percent, time};

/// Writes at most `most` parts under a heading, or nothing if there are none.
pub(super) fn write(out: &mut Terminal, heading: &str, path: &[PathPart], most: usize) {
    if path.is_empty() {
        return;
    }
    // A row that stands for one other would save no line.
    let (shown, others) = path.split_at(if path.len() - 1 <= most { path.len() } else { most });
    let view = view(path);
    let mut rows = views::rows(&view, 0..shown.len());
    if !others.is_empty() {
        let [rest, whole] = [others, path].map(|parts| sum(parts.iter().map(|part| part.ns)));
        rows.push(Row::Cells(vec![time(rest), percent(rest, whole), counted(others.len() as u64, "other")]));
    }
    let mut columns = views::columns(&view);
    columns.styles[..2].copy_from_slice(&[BOLD, DIM]);
    out.heading(heading);
    out.table(&columns, &rows);
}
