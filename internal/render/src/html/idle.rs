//! The sections that answer the question: how idle each GPU was, why, and what to do.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::markup::{Html, html};
use super::table::{self, Cell, share, swatch, table};
use crate::analysis::{function_name, sum};
use crate::render::device_name;
use crate::render::units::{self, counted, percent, time};
use crate::{Cause, Device, Finding, Gap, Report, Step};

/// The findings that stand above the timeline. The others are folded away.
const FIRST_FINDINGS: usize = 3;
const MOST_FINDINGS: usize = 60;
const MOST_GAPS: usize = 50;
const MOST_STEP_BARS: usize = 240;

pub(super) fn summary(report: &Report) -> Html {
    let mut summary: Html = report.devices().iter().map(|row| device(report, row)).collect();
    if report.devices().is_empty() {
        let ranges = counted(sum(report.ranges().iter().map(|range| range.count)), "range");
        summary = html!(
            "<p class='card pad'><b>No GPU work.</b> {} in {}.</p>",
            ranges,
            time(report.duration_ns())
        );
    }
    if report.warnings().is_empty() {
        return summary;
    }
    let warnings: Html =
        report.warnings().iter().map(|warning| html!("<li>{}</li>", prose(warning))).collect();
    html!("{}<ul class='card warnings' aria-label=Warnings>{}</ul>", summary, warnings)
}

fn device(report: &Report, device: &Device) -> Html {
    let span = sum([device.busy_ns, device.idle_ns]);
    let mut slices = vec![("busy", "busy", device.busy_ns)];
    slices.extend(by_cause(device.causes.iter().map(|row| (row.cause, row.ns))));
    let legend = slices
        .iter()
        .map(|&(color, name, ns)| html!("<span>{}{} <b>{}</b></span>", swatch(color), name, time(ns)));
    html!(
        "<div class='card pad device'><p><b>{}</b> idle</p>\
         <p><b>{}</b> worked for {} and waited for {}, in {}.</p>{}<div class=legend>{}</div></div>",
        percent(device.idle_ns, span),
        device_name(report, device),
        time(device.busy_ns),
        time(device.idle_ns),
        counted(device.gap_count, "gap"),
        stacked_bar(&slices),
        legend.collect::<Html>()
    )
}

/// A colour, a name and a time.
type Slice = (&'static str, &'static str, u64);

/// Sums by cause, largest first.
fn by_cause(times: impl Iterator<Item = (Cause, u64)>) -> Vec<Slice> {
    let mut sums = BTreeMap::new();
    for (cause, ns) in times {
        sums.entry(cause).and_modify(|total| *total = sum([*total, ns])).or_insert(ns);
    }
    let mut slices: Vec<_> =
        sums.into_iter().map(|(cause, ns)| (cause.as_str(), cause.phrase(), ns)).collect();
    slices.sort_by_key(|slice| Reverse(slice.2));
    slices
}

fn stacked_bar(slices: &[Slice]) -> Html {
    let whole = sum(slices.iter().map(|slice| slice.2));
    let slices = slices.iter().map(|&(color, name, ns)| {
        html!(
            "<i style='width:{};background:var(--{})' title='{}: {}'></i>",
            share(ns, whole),
            color,
            name,
            time(ns)
        )
    });
    html!("<div class=stack>{}</div>", slices.collect::<Html>())
}

pub(super) fn findings(report: &Report) -> Html {
    let all = report.findings();
    if all.is_empty() && report.devices().is_empty() {
        return Html::default();
    } else if all.is_empty() {
        return html!("<p class='card pad'>None: no wait is long enough to be worth fixing.</p>");
    }
    // Recurring findings come first, but the largest one-off is not folded away behind them.
    let mut all: Vec<_> = all.iter().collect();
    if let Some(once) = all.iter().position(|found| !found.recurring).filter(|&at| at >= FIRST_FINDINGS)
        && all[once].saving_ns > all[FIRST_FINDINGS - 1].saving_ns
    {
        all[FIRST_FINDINGS - 1..=once].rotate_right(1);
    }
    let cards = |findings: &[&Finding]| {
        let cards = findings.iter().map(|found| finding(report, found));
        html!("<div class=findings>{}</div>", cards.collect::<Html>())
    };
    match all[..all.len().min(MOST_FINDINGS)].split_at(all.len().min(FIRST_FINDINGS)) {
        (first, []) => cards(first),
        (first, rest) => html!(
            "{}<details><summary class='note action'>{}</summary>{}{}</details>",
            cards(first),
            counted((all.len() - first.len()) as u64, "more finding"),
            cards(rest),
            table::left_out(all.len(), MOST_FINDINGS)
        ),
    }
}

fn finding(report: &Report, found: &Finding) -> Html {
    let place = found.range.as_ref().map_or_else(Html::default, |range| {
        html!(
            "<p><code>{}</code> <span class=muted>{}</span></p>",
            range,
            range.location().unwrap_or_default()
        )
    });
    let target = gap_target(report, found.device_index, found.gap_start_ns);
    let button = if target.0.is_empty() {
        Html::default()
    } else {
        html!("<button class=action>Show the gap</button>")
    };
    html!(
        "<article class='card pad finding' style='--cause:var(--{})' {}>\
         <div><h3>{}</h3><span class=muted style='flex:none'>save up to <b class=num>{}</b></span></div>\
         {}<p class=muted>{}</p><p>{}</p><div><span class=muted>{}</span>{}</div></article>",
        found.cause,
        target,
        found.kind.title(),
        time(found.saving_ns),
        place,
        prose(&found.evidence),
        prose(&found.advice),
        found.frequency,
        button
    )
}

/// Text in which backticks mark code.
fn prose(text: &str) -> Html {
    if !text.matches('`').count().is_multiple_of(2) {
        return text.into();
    }
    let pieces = text.split('`').enumerate();
    pieces
        .map(|(at, piece)| if at % 2 == 1 { html!("<code>{}</code>", piece) } else { piece.into() })
        .collect()
}

/// The attribute that makes a click show a gap, if the timeline has that device's gaps.
fn gap_target(report: &Report, device: usize, start: u64) -> Html {
    let has_gaps = report.events.idle.gaps.get(device).is_some_and(|gaps| !gaps.is_empty());
    if has_gaps { html!("data-gap='{} {}'", device, start) } else { Html::default() }
}

/// A cell that is blank unless there are several devices.
fn device_cell(report: &Report, device: usize) -> Cell {
    Cell::text(if report.devices().len() > 1 {
        device_name(report, &report.devices()[device])
    } else {
        String::new()
    })
}

pub(super) fn causes(report: &Report) -> Html {
    let devices = report.devices().iter().enumerate();
    let mut rows: Vec<_> =
        devices.flat_map(|(index, device)| device.causes.iter().map(move |row| (index, row))).collect();
    rows.sort_by_key(|(_, row)| Reverse(row.ns));
    table("", &rows, |&(device, row)| {
        let idle = report.devices()[device].idle_ns;
        let cells = [
            ("Cause", Cell::Text(table::cause(row.cause, &row.phrase))),
            ("Range", Cell::Text(table::site(row.range.as_ref()))),
            ("GPU", device_cell(report, device)),
            ("When", Cell::text(row.frequency)),
            ("Gaps", Cell::count(row.count)),
            ("Share", Cell::Number(percent(row.ns, idle), row.ns as f64 / idle.max(1) as f64)),
            ("Idle", Cell::Meter(row.ns)),
        ];
        (Html::default(), cells)
    })
}

/// The longest gaps of all devices together.
pub(super) fn longest_gaps(report: &Report) -> Vec<Gap> {
    let devices = 0..report.devices().len();
    let mut gaps: Vec<_> = devices.flat_map(|device| report.longest_gaps(device, MOST_GAPS)).collect();
    gaps.sort_by_key(|gap| Reverse(gap.ns()));
    gaps.truncate(MOST_GAPS);
    gaps
}

pub(super) fn gaps(report: &Report) -> Html {
    let gaps = longest_gaps(report);
    let listed = table("", &gaps, |gap| {
        let mut sums = BTreeMap::<_, u64>::new();
        gap.parts
            .iter()
            .for_each(|part| *sums.entry((part.cause, part.range.as_ref())).or_default() += part.ns);
        let (cause, range) = sums.into_iter().max_by_key(|sum| sum.1).unwrap_or_default().0;
        let mostly = table::named(cause.phrase(), range.map(|range| range.name.clone()));
        let meanwhile: Vec<_> = gap.meanwhile.iter().map(|site| site.name.as_str()).collect();
        let slices = by_cause(gap.parts.iter().map(|part| (part.cause, part.ns)));
        let between = [&gap.before, &gap.after].map(|work| function_name(work));
        let cells = [
            ("Mostly", Cell::Text(html!("<button>{}{}</button>", swatch(cause.as_str()), mostly))),
            ("Causes", Cell::Text(stacked_bar(&slices))),
            ("Between", Cell::text(between.join(" → "))),
            ("Meanwhile", Cell::text(meanwhile.join(", "))),
            ("GPU", device_cell(report, gap.device_index)),
            ("At", Cell::Number(units::instant(gap.start_ns), gap.start_ns as f64)),
            ("Length", Cell::Meter(gap.ns())),
        ];
        (gap_target(report, gap.device_index, gap.start_ns), cells)
    });
    let others = sum(report.devices().iter().map(|device| device.gap_count)) - gaps.len() as u64;
    if others == 0 {
        return listed;
    }
    let idle = sum(report.devices().iter().map(|device| device.idle_ns));
    let rest = time(idle.saturating_sub(sum(gaps.iter().map(Gap::ns))));
    html!("{}<p class=note>The rest: {} in {}.</p>", listed, rest, counted(others, "shorter gap"))
}

pub(super) fn steps(report: &Report) -> Html {
    let Some(steps) = report.steps() else { return Html::default() };
    let has_gpu = !report.devices().is_empty();
    // Warm-up can be a hundred times longer, and would flatten everything else.
    let tallest =
        steps.steady().iter().map(|step| step.ns).max().unwrap_or(0).min(steps.median_ns.saturating_mul(4));
    let tallest = tallest.saturating_add(tallest / 8);
    let each = steps.all.len().div_ceil(MOST_STEP_BARS).max(1);
    let numbered: Vec<(usize, &Step)> = steps.all.iter().enumerate().collect();
    let slowest = numbered.chunks(each).filter_map(|chunk| chunk.iter().max_by_key(|(_, step)| step.ns));
    let bars = slowest.map(|&(index, step)| {
        let color = if step.outlier { "outlier" } else { "step" };
        html!(
            "<i style='height:{};background:var(--{})' data-span='{} {}' title='Step {}: {}'><b style='height:{}'></b></i>",
            share(step.ns.min(tallest), tallest),
            if index < steps.warm_up { "asleep" } else { color },
            step.start_ns,
            step.start_ns + step.ns,
            index + 1,
            time(step.ns),
            share(step.busy_ns.min(step.ns).min(tallest), step.ns.min(tallest))
        )
    });

    let warm_up = time(sum(steps.all[..steps.warm_up].iter().map(|step| step.ns)));
    let outliers = steps.all.iter().filter(|step| step.outlier).count() as u64;
    let legend = [
        ("step", true, format!("median {}, spread {}", time(steps.median_ns), time(steps.spread_ns))),
        ("busy", has_gpu, format!("GPU busy {}, idle {}", time(steps.busy_ns), time(steps.idle_ns))),
        (
            "asleep",
            steps.warm_up > 0,
            format!("warm-up: {}, {warm_up}", counted(steps.warm_up as u64, "step")),
        ),
        ("outlier", outliers > 0, counted(outliers, "outlier")),
    ];
    let legend = legend
        .iter()
        .filter(|entry| entry.1)
        .map(|(color, _, text)| html!("<span>{}{}</span>", swatch(color), text));
    html!(
        "<div class='card pad'><p><b>{}</b>{} <span class=muted>· {}the scale ends at {}</span></p>\
         <div class=steps aria-hidden=true>{}</div><div class=legend>{}</div></div>",
        counted(steps.all.len() as u64, "step"),
        steps.range.as_ref().map_or_else(Html::default, |range| html!(" of <code>{}</code>", range)),
        if each > 1 { format!("each bar is the slowest of {each}, and ") } else { String::new() },
        time(tallest),
        bars.collect::<Html>(),
        legend.collect::<Html>()
    )
}
