//! The top of the page: what a step takes, how idle each GPU was, and the warnings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_analysis::{Cause, Steps, add, sum};

use super::links::{Keep, Links};
use super::markup::{Html, html, prose};
use super::table::{share, swatch};
use crate::document::Document;
use crate::words::units::{counted, percent, time};
use crate::words::{self, causes, device_name};

/// The step with no profiler, the straggler, each GPU's busy and idle time, and then the warnings.
pub(super) fn summary(document: &Document, links: &mut Links<'_>) -> Html {
    let devices: Html = (0..document.devices().len()).map(|index| device(document, index)).collect();
    let mut parts = vec![match document.devices() {
        [] => {
            let known = if document.analysis().summary().is_advice_withdrawn() { " is known" } else { "" };
            html!("<p class='card pad'><b>No GPU work{}.</b> {}.</p>", known, document.ranges_and_duration())
        }
        _ => html!("<div class=devices>{}</div>", devices),
    }];
    if document.ranks().len() > 1 {
        let verdict = words::verdict_on_ranks(document.ranks().len(), document.straggler());
        parts.insert(0, html!("<p class='card pad verdict'>{}</p>", verdict));
    }
    let step = document.steps().map(|steps| step_bar(steps, links)).unwrap_or_default();
    let answer = words::step::unprofiled_step(document.analysis().summary());
    let mut sentences = document.about_the_step();
    sentences.extend(words::memory::level(&document.tables().memory));
    parts.insert(0, verdict(answer, &sentences, step));
    parts.push(warnings(document.warnings()));
    parts.extend(document.folding_note().map(|note| html!("<p class=note>{}</p>", note)));
    parts.into_iter().collect()
}

/// A card with an answer in bold, then sentences, then a picture. Nothing, if there are no words.
pub(super) fn verdict(answer: Option<String>, sentences: &[String], picture: Html) -> Html {
    let answer = answer.map(|answer| html!("<p><b>{}</b></p>", answer));
    let lines = answer.into_iter().chain(sentences.iter().map(|line| html!("<p>{}</p>", prose(line))));
    let lines: Html = lines.collect();
    if lines.0.is_empty() { lines } else { html!("<div class='card pad answer'>{}{}</div>", lines, picture) }
}

/// What the GPU does in the median step, and a link to a step like that.
fn step_bar(steps: &Steps, links: &mut Links<'_>) -> Html {
    let link = links.to(links.instances.typical_step(), Keep::Surroundings);
    if link.0.is_empty() || steps.busy_ns == 0 {
        return Html::default();
    }
    let mut slices = vec![
        Slice { color: "busy", name: "computes", ns: steps.compute_ns },
        Slice { color: "memset", name: "only runs collectives", ns: steps.collective_ns },
        Slice { color: "copy", name: "only copies", ns: steps.copy_ns },
        Slice { color: "unknown", name: "waits", ns: steps.idle_ns },
    ];
    slices.retain(|slice| slice.ns > 0);
    html!(
        "<div class=step>{}<button class=action {}>Show a typical step</button></div>",
        stacked_bar(&slices),
        link
    )
}

pub(super) fn warnings(warnings: &[String]) -> Html {
    if warnings.is_empty() {
        return Html::default();
    }
    let items = warnings.iter().map(|warning| html!("<li>{}</li>", prose(warning)));
    html!("<ul class='card warnings' aria-label=Warnings>{}</ul>", items.collect::<Html>())
}

fn device(document: &Document, index: usize) -> Html {
    let device = &document.devices()[index];
    let span = sum([device.busy_ns, device.idle_ns]);
    let mut slices = vec![Slice { color: "busy", name: "busy", ns: device.busy_ns }];
    slices.extend(by_cause(device.causes.iter().map(|row| (row.cause, row.ns))));
    let legend = slices.iter().map(|&Slice { color, name, ns }| {
        html!("<span>{}{} <b>{}</b></span>", swatch(color), name, time(ns))
    });
    html!(
        "<div class='card pad device'><p><b>{}</b> idle{}{}</p>\
         <p><b>{}</b> worked for {} and waited for {}, in {}.{}</p>{}<div class=legend>{}</div></div>",
        percent(device.idle_ns, span),
        document.as_recorded(),
        if document.steps().is_some() { ", over the whole run" } else { "" },
        device_name(document.devices(), index),
        time(device.busy_ns),
        time(device.idle_ns),
        counted(device.gap_count, "gap"),
        document.busy_parts(index).map(|parts| format!(" {parts}")).unwrap_or_default(),
        stacked_bar(&slices),
        legend.collect::<Html>()
    )
}

/// One colour of a stacked bar.
pub(super) struct Slice {
    color: &'static str,
    name: &'static str,
    ns: u64,
}

/// Sums by cause, largest first.
pub(super) fn by_cause(times: impl Iterator<Item = (Cause, u64)>) -> Vec<Slice> {
    let mut sums = BTreeMap::new();
    for (cause, ns) in times {
        add(sums.entry(cause).or_default(), ns);
    }
    let slice = |(cause, ns): (Cause, u64)| Slice { color: cause.as_str(), name: causes::phrase(cause), ns };
    let mut slices: Vec<_> = sums.into_iter().map(slice).collect();
    slices.sort_by_key(|slice| Reverse(slice.ns));
    slices
}

pub(super) fn stacked_bar(slices: &[Slice]) -> Html {
    let whole = sum(slices.iter().map(|slice| slice.ns));
    let slices = slices.iter().map(|&Slice { color, name, ns }| {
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
