//! Shares a terminal's width among the columns of a table.

use nvtx_analysis::tables::columns::{Column, Content, Priority};

use super::fit::{clean, width};

/// The spaces before a row, and between two columns.
pub(super) const INDENT: usize = 2;
pub(super) const GUTTER: usize = 2;

/// Optional columns are dropped before text is cut narrower than this.
const COMFORTABLE: usize = 34;
/// Even essential columns are dropped before text is cut narrower than this.
const NARROWEST: usize = 10;

/// How far the first heading stands out to the left. Over names, it is the table's title.
pub(super) fn overhang(columns: &[Column]) -> usize {
    if columns[0].content == Content::Number { 0 } else { INDENT }
}

/// The width of each column, which is 0 for one that is blank or is dropped.
pub(super) fn column_widths<'a>(
    columns: &[Column],
    rows: impl Iterator<Item = &'a [String]>,
    room: usize,
) -> Vec<usize> {
    let mut wanted = uncut_widths(columns, rows);
    let fits = |widths: &[usize]| {
        let total: usize = widths.iter().filter(|&&width| width > 0).map(|width| width + GUTTER).sum();
        INDENT + total <= room.saturating_add(GUTTER)
    };

    // Columns are dropped from the right.
    for priority in [Priority::Minor, Priority::Optional] {
        for index in (0..columns.len()).rev().filter(|&index| columns[index].priority == priority) {
            if !fits(&cut_to(COMFORTABLE, columns, &wanted)) {
                wanted[index] = 0;
            }
        }
    }
    for index in (1..columns.len()).rev() {
        if !fits(&cut_to(NARROWEST, columns, &wanted)) {
            wanted[index] = 0;
        }
    }

    let widest = wanted.iter().copied().max().unwrap_or(0).min(room);
    let limit = (NARROWEST..=widest).rfind(|&limit| fits(&cut_to(limit, columns, &wanted)));
    let mut widths = cut_to(limit.unwrap_or(NARROWEST), columns, &wanted);

    // A location gets back whatever room is left.
    if let Some(index) = columns.iter().position(|column| column.content == Content::Location) {
        while widths[index] < wanted[index].min(widest) {
            widths[index] += 1;
            if !fits(&widths) {
                widths[index] -= 1;
                break;
            }
        }
    }
    widths
}

/// The width at which nothing in each column is cut.
fn uncut_widths<'a>(columns: &[Column], rows: impl Iterator<Item = &'a [String]>) -> Vec<usize> {
    let mut widths = vec![0; columns.len()];
    for row in rows {
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = width(&clean(cell)).max(*widest);
        }
    }
    for (index, widest) in widths.iter_mut().enumerate().filter(|(_, widest)| **widest > 0) {
        let outside = if index == 0 { overhang(columns) } else { 0 };
        *widest = width(columns[index].heading).saturating_sub(outside).max(*widest);
    }
    widths
}

/// The widths once no text is wider than `limit`. Numbers are never cut.
fn cut_to(limit: usize, columns: &[Column], widths: &[usize]) -> Vec<usize> {
    let cut = |(column, &width): (&Column, &usize)| match column.content {
        Content::Number => width,
        // A location loses its folders before other text loses words.
        Content::Location if limit < COMFORTABLE => width.min((limit * 2 / 3).max(NARROWEST)),
        _ => width.min(limit),
    };
    columns.iter().zip(widths).map(cut).collect()
}
