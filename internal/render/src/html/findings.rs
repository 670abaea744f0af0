//! The cards of the findings.

use super::links::{Keep, Links};
use super::markup::{Html, html, prose};
use super::table;
use crate::document::Document;
use crate::words::units::counted;
use crate::words::{Finding, FindingKind, causes};

/// The findings that stand above the timeline. The others are folded away.
const FIRST_FINDINGS: usize = 3;
const MOST_FINDINGS: usize = 60;

pub(super) fn section(document: &Document, links: &mut Links<'_>) -> Html {
    let all = document.findings();
    if all.is_empty() && document.devices().is_empty() {
        return Html::default();
    } else if all.is_empty() {
        return html!("<p class='card pad'>{}</p>", document.no_findings());
    }
    // Recurring findings come first, but the largest one-off is not folded away behind them.
    let mut all: Vec<_> = all.iter().collect();
    if let Some(once) = all.iter().position(|found| !found.recurring).filter(|&at| at >= FIRST_FINDINGS)
        && all[once].saving_ns > all[FIRST_FINDINGS - 1].saving_ns
    {
        all[FIRST_FINDINGS - 1..=once].rotate_right(1);
    }
    // Memory that grows saves no time, and is not folded away for that.
    let growth = all
        .iter()
        .position(|found| found.kind == FindingKind::MemoryGrowth)
        .filter(|&at| at >= FIRST_FINDINGS);
    growth.inspect(|&at| all[FIRST_FINDINGS..=at].rotate_right(1));
    let unfolded = FIRST_FINDINGS + usize::from(growth.is_some());
    let mut cards = |findings: &[&Finding]| {
        let cards = findings.iter().map(|found| finding(found, links));
        html!("<div class=findings>{}</div>", cards.collect::<Html>())
    };
    match all[..all.len().min(MOST_FINDINGS)].split_at(all.len().min(unfolded)) {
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

fn finding(found: &Finding, links: &mut Links<'_>) -> Html {
    let function = found.function.iter().map(|frame| (&frame.function, frame.location()));
    let places = function.chain(found.range_to_fix.iter().map(|range| (&range.name, range.location())));
    let place: Html = places
        .map(|(name, at)| {
            html!("<p><code>{}</code>{}</p>", name, at.map(|at| table::aside(&at)).unwrap_or_default())
        })
        .collect();
    let (instances, device, start) = (&links.instances, found.device_index, found.gap_start_ns);
    let (color, instance, action) = match found.typical_gap {
        _ if found.kind == FindingKind::MemoryGrowth => ("memory", None, ""),
        _ if found.is_about_busy_time() => ("busy", instances.work(device, start), "Show the work"),
        Some((device, start)) => (found.cause.as_str(), instances.gap(device, start), "Show a typical gap"),
        None => (found.cause.as_str(), instances.gap(device, start), "Show the gap"),
    };
    let target = links.to(instance, Keep::Surroundings);
    let saving = found.saving.words().map_or_else(Html::default, |(before, figure, after)| {
        html!("<span class='muted saving'>{}<b class=num>{}</b>{}</span>", before, figure, after)
    });
    let button =
        if target.0.is_empty() { Html::default() } else { html!("<button class=action>{}</button>", action) };
    html!(
        "<article class='card pad finding' style='--cause:var(--{})' {}>\
         <div><h3>{}</h3>{}</div>\
         {}<p class=muted>{}</p><p>{}</p><div><span class=muted>{}</span>{}</div></article>",
        color,
        target,
        &found.title,
        saving,
        place,
        prose(&found.evidence),
        prose(&found.advice),
        causes::frequency(found.frequency),
        button
    )
}
