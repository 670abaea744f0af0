//! The tables that follow the answer in the text report.

use super::page::{Ink, LOCATION, Page, name, number, signature, text};
use super::text::location;
use super::units::{self, bytes, count, time};
use crate::analysis::{sum, without_return_type};
use crate::{Payloads, RangeStats, Report, TreeNode};

pub(super) fn write(page: &mut Page, report: &Report) {
    ranges(page, report);
    tree(page, report.tree());
    work(page, report);
    annotations(page, report);
    names(page, report);
}

/// A time that is left blank when there is none, so that an empty column goes.
pub(super) fn some_time(ns: u64) -> String {
    if ns == 0 { String::new() } else { time(ns) }
}

/// The minimum, median, maximum and spread, which say nothing new of a single call.
fn statistics(calls: u64, figures: [u64; 4]) -> [String; 4] {
    figures.map(|ns| if calls > 1 { time(ns) } else { String::new() })
}

fn ranges(page: &mut Page, report: &Report) {
    let [min, median, max, spread] = ["min", "median", "max", "spread"].map(|title| number(title).optional());
    let (own, gpu) = (number("self"), number("GPU"));
    let columns = [
        name("Ranges"),
        number("calls"),
        number("total"),
        own,
        gpu,
        median,
        spread,
        min.minor(),
        max.minor(),
        LOCATION.optional(),
    ];
    page.section(columns, report.ranges(), |row| {
        let [min, median, max, spread] =
            statistics(row.count, [row.min_ns, row.median_ns, row.max_ns, row.spread_ns]);
        let name = format!("{}{}", row.site, if row.cut_short > 0 { " (cut short)" } else { "" });
        let (total, own, at) = (time(row.total_ns), time(row.self_ns), location(Some(&row.site)));
        [name, count(row.count), total, own, some_time(row.gpu_ns), median, spread, min, max, at]
    });

    let futures = report.ranges().iter().filter_map(|row| Some((row, row.lifetime_ns?)));
    let columns =
        [name("Async ranges"), number("calls"), number("polls"), number("busy"), number("lifetime")];
    page.section(columns, futures, |(row, lifetime)| {
        [row.site.name.clone(), count(row.count), count(row.polls), time(row.total_ns), time(lifetime)]
    });

    // Only where the range's own figure misleads: it submits little, and much is submitted beside it.
    let all = sum(report.threads().iter().map(|thread| thread.gpu_ns));
    let misleads = |row: &&RangeStats| row.polls == 0 && row.meanwhile_gpu_ns > row.gpu_ns.max(all / 10);
    let columns = [name("Open while other threads submitted"), number("own GPU"), number("meanwhile")];
    page.section(columns, report.ranges().iter().filter(misleads), |row| {
        [row.site.name.clone(), time(row.gpu_ns), time(row.meanwhile_gpu_ns)]
    });
}

/// The paths with the most time. A parent has at least its child's, so the rows stay a tree.
fn tree(page: &mut Page, tree: &[TreeNode]) {
    if tree.iter().all(|node| node.depth == 0 && node.idle_ns == 0) {
        return;
    }
    let most = page.layout.rows.saturating_mul(2);
    let mut totals: Vec<_> = tree.iter().map(|node| std::cmp::Reverse(node.total_ns)).collect();
    let least = if most < totals.len() { totals.select_nth_unstable(most).1.0 } else { 0 };
    let mut shown_depth = 0;
    let shown = tree.iter().filter(|node| {
        let is_shown = node.depth <= shown_depth && node.total_ns >= least;
        shown_depth = if is_shown { node.depth + 1 } else { shown_depth.min(node.depth) };
        is_shown
    });
    let rows = shown.take(most).map(|node| {
        let name = format!("{}{}", "  ".repeat(node.depth.min(12)), node.site);
        [
            name,
            count(node.count),
            time(node.total_ns),
            time(node.self_ns),
            some_time(node.gpu_ns),
            some_time(node.idle_ns),
        ]
    });
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        page.blank();
        let own = number("self").optional();
        page.table(
            [name("Range tree"), number("calls"), number("host"), own, number("GPU"), number("idle caused")],
            &rows,
        );
        page.more(tree.len() - rows.len());
    }
}

fn work(page: &mut Page, report: &Report) {
    let [min, median, max, spread] = ["min", "median", "max", "spread"].map(|title| number(title).optional());
    page.section(
        [signature("Kernels"), number("calls"), number("total"), median, spread, min, max],
        report.kernels(),
        |row| {
            let [min, median, max, spread] =
                statistics(row.count, [row.min_ns, row.median_ns, row.max_ns, row.spread_ns]);
            let name = without_return_type(&row.name).to_owned();
            [name, count(row.count), time(row.total_ns), median, spread, min, max]
        },
    );

    let [rate, pageable] = ["rate", "pageable"].map(|title| number(title).optional());
    let columns = [name("Copies"), number("calls"), number("total"), number("size"), rate, pageable];
    page.section(columns, report.copies(), |row| {
        let rate = units::rate(row.bytes as f64 / row.total_ns.max(1) as f64);
        let pageable = if row.pageable == 0 { String::new() } else { count(row.pageable) };
        [row.kind.replace('_', " "), count(row.count), time(row.total_ns), bytes(row.bytes), rate, pageable]
    });

    page.section([name("CUDA calls"), number("calls"), number("total"), max], report.api_calls(), |row| {
        [row.name.clone(), count(row.count), time(row.total_ns), time(row.max_ns)]
    });
}

pub(crate) fn payloads(payloads: Option<&Payloads>) -> String {
    match payloads {
        None => String::new(),
        Some(&Payloads { min: Some(min), max: Some(max), sum: Some(sum), .. }) if min != max => {
            format!("{} to {}, sum {}", units::number(min), units::number(max), units::number(sum))
        }
        Some(payloads) => payloads.last.clone(),
    }
}

fn annotations(page: &mut Page, report: &Report) {
    let tagged = report.ranges().iter().filter(|row| row.payloads.is_some() || !row.categories.is_empty());
    page.section(
        [name("Range details"), text("domain").optional(), text("category"), text("payload")],
        tagged,
        |row| {
            let domain = row.site.domain.clone().unwrap_or_default();
            [row.site.name.clone(), domain, row.categories.join(", "), payloads(row.payloads.as_ref())]
        },
    );
    let columns = [name("Marks"), number("count"), text("category"), text("payload"), LOCATION.optional()];
    page.section(columns, report.marks(), |row| {
        let (categories, at) = (row.categories.join(", "), location(Some(&row.site)));
        [row.site.name.clone(), count(row.count), categories, payloads(row.payloads.as_ref()), at]
    });
    let columns =
        [name("Counters"), number("values").optional(), number("min"), number("max"), number("last")];
    page.section(columns, report.counters(), |row| {
        let [min, max, last] = [row.min, row.max, row.last].map(units::number);
        [row.site.name.clone(), count(row.count), min, max, last]
    });
}

fn names(page: &mut Page, report: &Report) {
    let threads = report.threads();
    if threads.len() > 1 || threads.iter().any(|thread| thread.name.is_some()) {
        let several = threads.iter().any(|thread| thread.pid != threads[0].pid);
        let process = text("process").ink(Ink::Dim);
        let columns = [
            name("Threads"),
            number("id"),
            process,
            number("ranges"),
            number("CUDA calls").optional(),
            number("GPU"),
        ];
        page.section(columns, threads, |row| {
            let process = format!("{} {}", row.process.as_deref().unwrap_or("pid"), row.pid);
            [
                row.name.clone().unwrap_or_else(|| "(unnamed)".to_owned()),
                row.tid.to_string(),
                if several { process } else { String::new() },
                count(row.ranges),
                if row.api_calls == 0 { String::new() } else { count(row.api_calls) },
                some_time(row.gpu_ns),
            ]
        });
    }
    page.section(
        [name("Named resources"), text("kind"), number("id"), number("GPU")],
        report.resources(),
        |row| {
            let id = if row.id > u32::MAX.into() { format!("{:#x}", row.id) } else { row.id.to_string() };
            [row.name.clone(), row.kind.to_owned(), id, some_time(row.gpu_ns.unwrap_or(0))]
        },
    );
}
