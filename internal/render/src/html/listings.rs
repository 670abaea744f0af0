//! The sections that list what ran.

use std::cmp::Reverse;

use super::markup::{Html, html};
use super::table::{self, Cell, MOST_ROWS, Row, named, site, table};
use crate::render::payloads;
use crate::render::units::{self, counted, time};
use crate::{Frame, HostStack, Report, TreeNode, analysis};

const MOST_PATHS: usize = 25;

fn plain<const N: usize>(cells: [(&'static str, Cell); N]) -> Row<N> {
    (Html::default(), cells)
}

fn frame(frame: &Frame) -> Html {
    named(&frame.function, frame.location())
}

fn state(blocked: bool) -> Html {
    let (color, word) = if blocked { ("asleep", "blocked") } else { ("host", "running") };
    html!("{}{}", table::swatch(color), word)
}

pub(super) fn stacks_scope(report: &Report) -> &'static str {
    if report.devices().is_empty() { "over the whole run" } else { "what the host ran while the GPU waited" }
}

pub(super) fn stacks(report: &Report) -> Html {
    if report.host_stacks().is_empty() {
        return Html::default();
    }
    let functions = table("", report.hot_functions(), |row| {
        plain([
            ("Function", Cell::Text(frame(&row.frame))),
            ("Called from", Cell::text(row.callers.first().map_or("", |caller| &caller.function))),
            ("Inside", Cell::text(row.inside.as_deref().unwrap_or_default())),
            ("Range", Cell::text(row.range.as_ref().map_or("", |range| &range.name))),
            ("State", Cell::Text(state(row.blocked))),
            ("Samples", Cell::count(row.samples)),
            ("Time", Cell::Meter(row.ns)),
        ])
    });
    let path = |stack: &HostStack| {
        html!(
            "<details><summary><span class=num>{}</span>{} {} <span class=muted>{}</span></summary><ol>{}</ol></details>",
            time(stack.ns),
            state(stack.blocked),
            stack
                .frames
                .first()
                .map_or_else(Html::default, |innermost| html!("in <code>{}</code>", &innermost.function)),
            counted(stack.samples, "sample"),
            stack.frames.iter().map(|each| html!("<li>{}</li>", frame(each))).collect::<Html>()
        )
    };
    html!(
        "{}<details><summary class='note action'>Whole call paths</summary><div class='card pad paths'>{}{}</div></details>",
        functions,
        report.host_stacks().iter().take(MOST_PATHS).map(path).collect::<Html>(),
        table::left_out(report.host_stacks().len(), MOST_PATHS)
    )
}

pub(super) fn tree(report: &Report) -> Html {
    let all = report.tree();
    // Of a large tree, the paths with the most time are kept, so each keeps its parent.
    let mut kept: Vec<(usize, &TreeNode)> = all.iter().enumerate().collect();
    kept.sort_by_key(|(_, node)| Reverse(node.total_ns));
    kept.truncate(MOST_ROWS);
    kept.sort_by_key(|&(index, _)| index);
    let listed = table("tree", &kept, |(_, node)| {
        let cells = [
            ("Range", Cell::Text(site(Some(&node.site)))),
            ("Calls", Cell::count(node.count)),
            ("Self", Cell::time(node.self_ns)),
            ("GPU", Cell::time(node.gpu_ns)),
            ("Idle caused", Cell::time(node.idle_ns)),
            ("Host", Cell::Meter(node.total_ns)),
        ];
        (html!("data-depth={} style='--depth:{}'", node.depth, node.depth), cells)
    });
    html!("{}{}", listed, table::left_out(all.len(), MOST_ROWS))
}

pub(super) fn ranges(report: &Report) -> Html {
    table("", report.ranges(), |row| {
        plain([
            ("Range", Cell::Text(site(Some(&row.site)))),
            ("Category", Cell::text(row.categories.join(", "))),
            ("Payload", Cell::text(payloads(row.payloads.as_ref()))),
            ("Calls", Cell::count(row.count)),
            ("Cut short", Cell::count(row.cut_short)),
            ("Polls", Cell::count(row.polls)),
            ("Lifetime", Cell::time(row.lifetime_ns.unwrap_or(0))),
            ("Min", Cell::time(row.min_ns)),
            ("Median", Cell::time(row.median_ns)),
            ("Max", Cell::time(row.max_ns)),
            ("Self", Cell::time(row.self_ns)),
            ("GPU", Cell::time(row.gpu_ns)),
            ("GPU meanwhile", Cell::time(row.meanwhile_gpu_ns)),
            ("Idle caused", Cell::time(row.idle_ns)),
            ("Total", Cell::Meter(row.total_ns)),
        ])
    })
}

pub(super) fn kernels(report: &Report) -> Html {
    let listed = table("", report.kernels(), |row| {
        plain([
            ("Kernel", Cell::text(analysis::without_return_type(&row.name))),
            ("Calls", Cell::count(row.count)),
            ("Min", Cell::time(row.min_ns)),
            ("Median", Cell::time(row.median_ns)),
            ("Max", Cell::time(row.max_ns)),
            ("Total", Cell::Meter(row.total_ns)),
        ])
    });
    let hint = |command| html!("<p class=note>To look inside the top kernel: <code>{}</code></p>", command);
    html!("{}{}", listed, report.ncu_command().map_or_else(Html::default, hint))
}

pub(super) fn copies(report: &Report) -> Html {
    table("", report.copies(), |row| {
        let rate = row.bytes as f64 / row.total_ns.max(1) as f64;
        plain([
            ("Direction", Cell::text(row.kind.replace('_', " "))),
            ("Calls", Cell::count(row.count)),
            ("Pageable", Cell::count(row.pageable)),
            ("Size", Cell::bytes(row.bytes)),
            ("Rate", Cell::Number(units::rate(rate), rate)),
            ("Total", Cell::Meter(row.total_ns)),
        ])
    })
}

pub(super) fn api_calls(report: &Report) -> Html {
    table("", report.api_calls(), |row| {
        plain([
            ("Function", Cell::text(&row.name)),
            ("Calls", Cell::count(row.count)),
            ("Max", Cell::time(row.max_ns)),
            ("Total", Cell::Meter(row.total_ns)),
        ])
    })
}

pub(super) fn marks(report: &Report) -> Html {
    table("", report.marks(), |row| {
        plain([
            ("Mark", Cell::Text(site(Some(&row.site)))),
            ("Category", Cell::text(row.categories.join(", "))),
            ("Payload", Cell::text(payloads(row.payloads.as_ref()))),
            ("Count", Cell::count(row.count)),
        ])
    })
}

pub(super) fn counters(report: &Report) -> Html {
    table("", report.counters(), |row| {
        plain([
            ("Counter", Cell::Text(site(Some(&row.site)))),
            ("Process", Cell::Number(row.pid.to_string(), row.pid.into())),
            ("Values", Cell::count(row.count)),
            ("Min", Cell::number(row.min)),
            ("Max", Cell::number(row.max)),
            ("Last", Cell::number(row.last)),
        ])
    })
}

pub(super) fn threads(report: &Report) -> Html {
    table("", report.threads(), |row| {
        plain([
            ("Thread", Cell::Text(named(row.name.as_deref().unwrap_or("(unnamed)"), [row.tid.to_string()]))),
            ("Process", Cell::Text(named(row.process.as_deref().unwrap_or_default(), [row.pid.to_string()]))),
            ("Ranges", Cell::count(row.ranges)),
            ("CUDA calls", Cell::count(row.api_calls)),
            ("GPU", Cell::time(row.gpu_ns)),
        ])
    })
}

pub(super) fn resources(report: &Report) -> Html {
    table("", report.resources(), |row| {
        let id = if row.id > u32::MAX.into() { format!("{:#x}", row.id) } else { row.id.to_string() };
        plain([
            ("Name", Cell::text(&row.name)),
            ("Kind", Cell::text(row.kind)),
            ("Id", Cell::Number(id, row.id as f64)),
            ("GPU", Cell::time(row.gpu_ns.unwrap_or(0))),
        ])
    })
}
