//! Stack samples in the text report.

use super::page::{Column, Ink, LOCATION, Page, name, number, subheading, text};
use super::text::site_name;
use super::units::{count, counted, time};
use crate::analysis::{hot_functions, hot_in_dependencies, sum};
use crate::{HotFunction, Report};

const COLUMNS: [Column; 6] =
    [number("time"), number("samples"), text(""), name("function"), LOCATION, text("range").optional()];

pub(super) fn write(page: &mut Page, report: &Report) {
    let most = page.layout.rows;
    if !report.devices().is_empty() {
        table(page, "What the host ran while the GPU waited", report.hot_functions(), most);
        hottest_path(page, report.hot_functions());
        return dependencies(page, report);
    }
    let whole_run = hot_functions(report.host_stacks(), false);
    let (blocked, running): (Vec<_>, Vec<_>) = whole_run.into_iter().partition(|hot| hot.blocked);
    table(page, "Hot functions", &running, most);
    hottest_path(page, &running);
    dependencies(page, report);
    table(page, "Where threads slept", &blocked, most.div_ceil(3));
    by_range(page, report);
}

fn row(hot: &HotFunction) -> [String; 6] {
    let state = if hot.blocked { "blocked" } else { "running" }.to_owned();
    let at = hot.frame.location().unwrap_or_default();
    [time(hot.ns), count(hot.samples), state, hot.frame.function.clone(), at, site_name(hot.range.as_ref())]
}

fn table(page: &mut Page, title: &str, functions: &[HotFunction], most: usize) {
    if !functions.is_empty() {
        page.heading(&format!(
            "{title} ({})",
            counted(functions.iter().map(|hot| hot.samples).sum(), "sample")
        ));
        page.table(COLUMNS, &functions.iter().take(most).map(row).collect::<Vec<_>>());
        page.more(functions.len().saturating_sub(most));
    }
}

fn hottest_path(page: &mut Page, functions: &[HotFunction]) {
    let Some(hottest) = functions.first().filter(|hot| hot.inside.is_some() || !hot.callers.is_empty())
    else {
        return;
    };
    page.line("  ", "The hottest path:", Ink::Dim);
    hottest.inside.iter().for_each(|inside| page.line("    ", inside, Ink::Dim));
    for frame in [&hottest.frame].into_iter().chain(&hottest.callers).take(page.layout.rows.div_ceil(2)) {
        let at = frame.location().map(|location| format!("  {location}")).unwrap_or_default();
        page.line("    ", &format!("{}{at}", frame.function), Ink::Dim);
    }
}

/// A program that is a thin layer over a framework learns little from its own lines.
fn dependencies(page: &mut Page, report: &Report) {
    let counts = |blocked: bool| !(blocked && report.devices().is_empty());
    let mut functions = hot_in_dependencies(report.host_stacks());
    functions.retain(|hot| counts(hot.blocked));
    let all = sum(report.host_stacks().iter().filter(|stack| counts(stack.blocked)).map(|stack| stack.ns));
    if sum(functions.iter().map(|hot| hot.ns)) > all / 4 {
        table(page, "Of that, inside dependencies", &functions, page.layout.rows.div_ceil(2));
    }
}

fn by_range(page: &mut Page, report: &Report) {
    let mut ranges: Vec<(_, Vec<_>)> = Vec::new();
    for hot in report.hot_functions() {
        let Some(site) = &hot.range else { continue };
        match ranges.iter().position(|(known, _)| *known == site) {
            Some(index) => ranges[index].1.push(hot),
            None if ranges.len() < page.layout.rows => ranges.push((site, vec![hot])),
            None => {}
        }
    }
    let mut rows = Vec::new();
    for (site, mut functions) in ranges {
        functions.sort_by_key(|hot| std::cmp::Reverse(hot.ns));
        rows.push(subheading(site.name.clone()));
        let shown = functions.into_iter().take(page.layout.rows.div_ceil(4));
        rows.extend(shown.map(|hot| row(&HotFunction { range: None, ..hot.clone() })));
    }
    if !rows.is_empty() {
        page.heading("Hot functions of each range");
        page.table(COLUMNS, &rows);
    }
}
