//! Stack samples in the text report.

use std::cmp::Reverse;

use nvtx_analysis::sum;
use nvtx_analysis::tables::{
    HostStack, HotFunction, Wait, hot_function_view, hot_functions, hot_in_dependencies, wait_view,
};
use nvtx_analysis::waits::WaitReason;

use super::terminal::{DIM, Row, Terminal};
use super::views;
use crate::document::Document;
use crate::words::units::counted;

pub(super) fn write(out: &mut Terminal, document: &Document) {
    let (most, tables) = (out.layout.rows, document.tables());
    if !document.devices().is_empty() {
        table(out, "What the host ran while the GPU waited", &tables.hot_functions, most);
        hottest_path(out, &tables.hot_functions);
        dependencies(out, &tables.host_stacks, true);
        waits(out, "What the host waited for", tables.waits.iter());
        return;
    }
    let whole_run = hot_functions(&tables.host_stacks, false);
    let (blocked, running): (Vec<_>, Vec<_>) = whole_run.into_iter().partition(|hot| hot.blocked);
    table(out, "Hot functions", &running, most);
    hottest_path(out, &running);
    dependencies(out, &tables.host_stacks, false);
    table(out, "Where threads slept", &blocked, most.div_ceil(3));
    waits(out, "Who threads waited for", tables.waits.iter().filter(|wait| wait.culprit.is_some()));
    by_range(out, &tables.hot_functions);
}

/// Only the hottest functions and, with no GPU work, who threads waited for.
pub(super) fn write_top(out: &mut Terminal, document: &Document) {
    let (most, tables) = (out.layout.rows, document.tables());
    if most == 0 {
        return;
    }
    if !document.devices().is_empty() {
        return table(out, "What the host ran while the GPU waited", &tables.hot_functions, most.min(4));
    }
    let mut running = hot_functions(&tables.host_stacks, false);
    running.retain(|hot| !hot.blocked);
    table(out, "Hot functions", &running, most);
    hottest_path(out, &running);
    waits(out, "Who threads waited for", tables.waits.iter().filter(|wait| wait.culprit.is_some()));
}

fn table(out: &mut Terminal, title: &str, functions: &[HotFunction], most: usize) {
    if functions.is_empty() {
        return;
    }
    let (view, shown) = (hot_function_view(functions), functions.len().min(most));
    out.heading(&format!("{title} ({})", counted(functions.iter().map(|hot| hot.samples).sum(), "sample")));
    out.table(&views::columns(&view), &views::rows(&view, 0..shown));
    out.more(functions.len() - shown);
}

/// Rows that have next to none of the time are left to the other formats.
fn waits<'a>(out: &mut Terminal, title: &str, rows: impl Iterator<Item = &'a Wait> + Clone) {
    let (view, least_ns) = (wait_view(rows.clone()), sum(rows.clone().map(|row| row.ns)) / 100);
    if rows.clone().all(|row| row.reason == WaitReason::Unknown) {
        return;
    }
    let shown = rows.take(out.layout.rows.div_ceil(2)).take_while(|row| row.ns >= least_ns).count().max(1);
    out.heading(title);
    out.table(&views::columns(&view), &views::rows(&view, 0..shown));
    out.more(view.rows - shown);
}

fn hottest_path(out: &mut Terminal, functions: &[HotFunction]) {
    let Some(hottest) = functions.first().filter(|hot| hot.inside.is_some() || !hot.callers.is_empty())
    else {
        return;
    };
    out.line("  ", "The hottest path:", DIM);
    if let Some(inside) = &hottest.inside {
        out.line("    ", inside, DIM);
    }
    for frame in [&hottest.frame].into_iter().chain(&hottest.callers).take(out.layout.rows.div_ceil(2)) {
        let location = frame.location().map(|location| format!("  {location}")).unwrap_or_default();
        out.line("    ", &format!("{}{location}", frame.function), DIM);
    }
}

/// A program that is a thin layer over a framework learns little from its own lines.
fn dependencies(out: &mut Terminal, stacks: &[HostStack], counts_sleep: bool) {
    let mut functions = hot_in_dependencies(stacks);
    functions.retain(|hot| counts_sleep || !hot.blocked);
    let all = sum(stacks.iter().filter(|stack| counts_sleep || !stack.blocked).map(|stack| stack.ns));
    if sum(functions.iter().map(|hot| hot.ns)) > all / 4 {
        table(out, "Of that, inside dependencies", &functions, out.layout.rows.div_ceil(2));
    }
}

fn by_range(out: &mut Terminal, all: &[HotFunction]) {
    let mut ranges: Vec<(_, Vec<_>)> = Vec::new();
    for hot in all {
        let Some(site) = &hot.range else { continue };
        // The subheading names the range.
        let mut row = hot.clone();
        row.range = None;
        match ranges.iter().position(|(known, _)| *known == site) {
            Some(index) => ranges[index].1.push(row),
            None if ranges.len() < out.layout.rows => ranges.push((site, vec![row])),
            None => {}
        }
    }
    let mut rows = Vec::new();
    for (site, mut functions) in ranges {
        functions.sort_by_key(|hot| Reverse(hot.ns));
        functions.truncate(out.layout.rows.div_ceil(4));
        rows.push(Row::Subheading(site.name.clone()));
        rows.extend(views::rows(&hot_function_view(&functions), 0..functions.len()));
    }
    if !rows.is_empty() {
        out.heading("Hot functions of each range");
        out.table(&views::columns(&hot_function_view([])), &rows);
    }
}
