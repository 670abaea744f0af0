//! Why a GPU waited: the recurring causes apart from the one-off ones, and a row for the rest, so that
//! the rows sum to the idle time.

use std::cmp::Reverse;

use nvtx_analysis::sum;
use nvtx_analysis::tables::CauseTotal;

use super::terminal::{BOLD, DIM, Row, Terminal};
use super::views;
use crate::document::Document;
use crate::layout::Layout;
use crate::tables::causes::view;
use crate::words::units::{counted, percent, time};

pub(super) fn write(out: &mut Terminal, document: &Document, index: usize) {
    let devices = document.devices();
    let (device, most) = (&devices[index], out.layout.rows);
    let (mut recurring, mut one_off): (Vec<_>, Vec<_>) =
        device.causes.iter().partition(|cause| cause.recurring);
    // Recurring causes are measured against each other, so that a long warm-up hides none.
    let least_recurring = total(&recurring) / 50;
    let mut largest_hidden = trim(&mut recurring, least_recurring, most);
    largest_hidden = trim(&mut one_off, largest_hidden.max(device.idle_ns / 500), most).max(largest_hidden);
    let mut groups = [recurring, one_off];
    groups.sort_by_key(|group| Reverse(group.first().map(|cause| cause.ns)));

    let shown = groups.concat();
    let view = view(devices, shown.iter().map(|&cause| (index, cause)));
    let mut rows = views::rows(&view, 0..shown.len());
    if !groups[1].is_empty() {
        rows.insert(groups[0].len(), Row::Blank);
    }
    let rest = device.idle_ns - total(&shown);
    if rest > 0 {
        let are_smaller = shown.iter().all(|cause| cause.ns >= largest_hidden);
        let others = (device.causes.len() - shown.len()) as u64;
        let what = counted(others, if are_smaller { "smaller cause" } else { "other cause" });
        rows.push(Row::Cells(vec![time(rest), percent(rest, device.idle_ns), String::new(), what]));
    }
    if !rows.is_empty() {
        let mut columns = views::columns(&view);
        columns.styles[..2].copy_from_slice(&[BOLD, DIM]);
        out.heading(&format!("Why the GPU waited{}", document.as_recorded()));
        out.table(&columns, &rows);
    }
}

/// The largest of some causes and a row for the rest, with no heading. With a number of `steps`, each is a mean.
pub(super) fn write_top(
    out: &mut Terminal,
    document: &Document,
    causes: &[&CauseTotal],
    steps: Option<u64>,
    most: usize,
) {
    let (all, mut shown) = (total(causes), causes.to_vec());
    trim(&mut shown, all / 50, most);
    let view = view(document.devices(), shown.iter().map(|&cause| (0, cause)));
    let figures = |ns: u64| [time(ns / steps.unwrap_or(1)), percent(ns, all)];
    let mut rows = views::rows(&view, 0..shown.len());
    for (row, cause) in rows.iter_mut().zip(&shown) {
        if let Row::Cells(cells) = row {
            cells[..2].clone_from_slice(&figures(cause.ns));
            if steps.is_some() {
                // How often it happens goes without saying.
                cells[2].clear();
            }
        }
    }
    if shown.len() < causes.len() && most > 0 {
        let others = counted((causes.len() - shown.len()) as u64, "smaller cause");
        rows.push(Row::Cells(
            figures(all - total(&shown)).into_iter().chain([String::new(), others]).collect(),
        ));
    }
    let mut columns = views::columns(&view);
    columns.styles[..2].copy_from_slice(&[BOLD, DIM]);
    out.table(&columns, &rows);
}

fn total(causes: &[&CauseTotal]) -> u64 {
    sum(causes.iter().map(|cause| cause.ns))
}

/// Keeps at most `most` causes, and returns the time of the largest that it left out. Those under
/// `least` go too, unless the user asked for more rows than usual.
fn trim(causes: &mut Vec<&CauseTotal>, least: u64, most: usize) -> u64 {
    let least = if most > Layout::new().rows { 0 } else { least };
    let kept = causes.iter().take_while(|cause| cause.ns >= least).take(most).count();
    causes.split_off(kept).first().map_or(0, |cause| cause.ns)
}
