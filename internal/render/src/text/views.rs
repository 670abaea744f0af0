//! Lays out any table's [`View`] as text.

use std::cmp::Reverse;

use nvtx_analysis::tables::columns::{Column, Content, Priority, View};

use super::terminal::{Columns, Row, Terminal};
use crate::words::cells;

/// A tree is indented no further than this many levels.
pub(super) const DEEPEST_INDENT: usize = 12;

/// The first rows of a view, if it has any, and a note of how many more there are.
pub(super) fn write(out: &mut Terminal, view: &View<'_>) {
    let shown = if view.depths.is_empty() {
        (0..view.rows.min(out.layout.rows)).collect()
    } else {
        largest_branches(view, out.layout.rows.saturating_mul(2))
    };
    if !shown.is_empty() {
        out.blank();
        out.table(&columns(view), &rows(view, shown.iter().copied()));
        out.more(view.rows - shown.len());
    }
}

/// The columns that text has. If the first holds names, its heading is the view's title.
pub(super) fn columns(view: &View<'_>) -> Columns {
    let columns = in_text(view).map(|(index, column)| {
        let heading = match column {
            _ if index == 0 && column.content != Content::Number => view.title,
            Column { is_self_evident: true, .. } => "",
            Column { heading, .. } => heading,
        };
        Column { heading, ..column }
    });
    columns.collect()
}

/// The rows at these indices.
pub(super) fn rows(view: &View<'_>, indices: impl IntoIterator<Item = usize>) -> Vec<Row> {
    let row = |row: usize| {
        let mut cells: Vec<_> =
            in_text(view).map(|(column, _)| cells::text(view.cell(row, column))).collect();
        if let Some(&depth) = view.depths.get(row) {
            cells[0].insert_str(0, &"  ".repeat(depth.min(DEEPEST_INDENT)));
        }
        Row::Cells(cells)
    };
    indices.into_iter().map(row).collect()
}

fn in_text(view: &View<'_>) -> impl Iterator<Item = (usize, Column)> {
    view.columns.iter().copied().enumerate().filter(|(_, column)| column.priority != Priority::HtmlOnly)
}

/// At most `most` rows of a tree: those with the most time, and none without its parent.
fn largest_branches(view: &View<'_>, most: usize) -> Vec<usize> {
    let mut times: Vec<_> = (0..view.rows).map(|row| Reverse(view.measure(row))).collect();
    let Reverse(least) = if most < times.len() { *times.select_nth_unstable(most).1 } else { Reverse(0) };
    // The greatest depth at which the next row would have a parent that is shown.
    let (mut shown, mut reach) = (Vec::new(), 0);
    for (row, &depth) in view.depths.iter().enumerate() {
        if shown.len() < most && depth <= reach && view.measure(row) >= least {
            shown.push(row);
            reach = depth + 1;
        } else {
            reach = reach.min(depth);
        }
    }
    shown
}
