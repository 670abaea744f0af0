//! The chart of steps.

use nvtx_analysis::instances::{Holder, Instance};
use nvtx_analysis::{Step, sum};

use super::links::{Keep, Links};
use super::markup::{Html, html};
use super::table::{share, swatch};
use crate::document::Document;
use crate::words::units::{counted, time};

/// With more steps than this, a bar stands for several.
const MOST_BARS: usize = 240;

pub(super) fn section(document: &Document, links: &mut Links<'_>) -> Html {
    let Some(steps) = document.steps() else { return Html::default() };
    let has_gpu = !document.devices().is_empty();
    // Warm-up can be a hundred times longer, and would flatten everything else.
    let tallest =
        steps.steady().iter().map(|step| step.ns).max().unwrap_or(0).min(steps.median_ns.saturating_mul(4));
    let tallest = tallest.saturating_add(tallest / 8);
    let per_bar = steps.all.len().div_ceil(MOST_BARS).max(1);
    let numbered: Vec<(usize, &Step)> = steps.all.iter().enumerate().collect();
    let slowest = numbered.chunks(per_bar).filter_map(|chunk| chunk.iter().max_by_key(|(_, step)| step.ns));
    let bars = slowest.map(|&(index, step)| {
        let color = if step.outlier { "outlier" } else { "step" };
        let instance = document.has_events().then(|| Instance::new(Holder::Steps, step.time()));
        html!(
            "<i style='height:{};background:var(--{})' {} title='Step {}: {}'><b style='height:{}'></b></i>",
            share(step.ns.min(tallest), tallest),
            if index < steps.warm_up { "asleep" } else { color },
            links.to(instance, Keep::Event(index / per_bar)),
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
        .filter(|(_, applies, _)| *applies)
        .map(|(color, _, text)| html!("<span>{}{}</span>", swatch(color), text));
    html!(
        "<div class='card pad'><p><b>{}</b>{} <span class=muted>· {}the scale ends at {}</span></p>\
         <div class=steps aria-hidden=true>{}</div><div class=legend>{}</div></div>",
        counted(steps.all.len() as u64, "step"),
        steps.range.as_ref().map_or_else(Html::default, |range| html!(" of <code>{}</code>", range)),
        if per_bar > 1 { format!("each bar is the slowest of {per_bar}, and ") } else { String::new() },
        time(tallest),
        bars.collect::<Html>(),
        legend.collect::<Html>()
    )
}
