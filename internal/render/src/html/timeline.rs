//! The timeline's section: its controls, its events, and what it leaves out.

use nvtx_analysis::idle::ORDERED_PARTS;
use nvtx_trace::Interval;

use super::data::data;
use super::links::{Exempt, Links};
use super::markup::{Html, html};
use super::tracks::{self, TimelineTrack};
use crate::document::Document;
use crate::words::units;

/// A link may keep about this many blocks from being merged, at the expense of the others.
const BLOCKS_FOR_A_LINK: usize = 100;

/// The timeline, with about `budget` blocks at most. Nothing, if the report has no events.
pub(super) fn section(document: &Document, links: &Links<'_>, budget: usize) -> Html {
    let exempt = links.exempt(budget / BLOCKS_FOR_A_LINK);
    let (tracks, resolution) = finest_that_fits(document, &exempt, budget);
    let Some(whole) = extent(tracks.iter()) else { return Html::default() };
    let gpu = extent(tracks.iter().filter(|track| track.role == "work"));

    html!(
        "<div class=card><div class=toolbar>\
         <button class=tool id=zoom-in aria-label='Zoom in'>+</button>\
         <button class=tool id=zoom-out aria-label='Zoom out'>−</button>{}{}\
         <button class=tool id=fit-all>Whole run</button><span id=span class=muted></span>\
         <div id=finder><output id=matches class=muted></output>\
         <input class=tool id=search type=search placeholder='Find by name' aria-label='Find by name'>\
         <button class=tool id=previous aria-label='Previous match'>↑</button>\
         <button class=tool id=next aria-label='Next match'>↓</button></div></div>\
         <canvas id=overview aria-hidden=true></canvas>\
         <div id=scroller tabindex=-1><div><canvas id=lanes tabindex=0 role=application aria-label=Timeline \
         aria-describedby=keys></canvas></div></div>\
         <div id=details class=pad aria-live=polite><noscript>The timeline needs JavaScript.</noscript></div></div>\
         <div id=tip class=card hidden></div>{}\
         <p class=note id=keys>Drag or <kbd>A</kbd> <kbd>D</kbd> to pan · <kbd>Ctrl</kbd> + wheel or <kbd>W</kbd> <kbd>S</kbd> \
         to zoom · click an event, or <kbd>Shift</kbd> + drag over a stretch · <kbd>Enter</kbd> to fit · \
         <kbd>←</kbd> <kbd>→</kbd> along, <kbd>↑</kbd> <kbd>↓</kbd> out and in · \
         <kbd>L</kbd> between a launch and its work · <kbd>/</kbd> to find · <kbd>0</kbd> to reset</p>\
         <script type=application/json id=events>{}</script>",
        document
            .steps()
            .map_or_else(Html::default, |_| html!("<button class=tool id=fit-steps>Steady steps</button>")),
        gpu.map_or_else(Html::default, |_| html!("<button class=tool id=fit-gpu>GPU work</button>")),
        omissions(document, &tracks, resolution),
        data(document, &tracks, links, whole, gpu.unwrap_or(whole)),
    )
}

/// The tracks, merged no more than they must be, and the resolution that this took.
fn finest_that_fits<'a>(
    document: &'a Document,
    exempt: &'a Exempt,
    budget: usize,
) -> (Vec<TimelineTrack<'a>>, u64) {
    let (span, mut resolution) = (document.extent().ns(), 0);
    loop {
        // Once the resolution covers the run, no coarser one would help.
        let room = if resolution > span { usize::MAX } else { budget };
        if let Ok(tracks) = tracks::all(document, resolution, exempt, room) {
            return (tracks, resolution);
        }
        resolution = resolution.saturating_mul(2).max(span / budget as u64).max(1);
    }
}

fn extent<'a, 'b: 'a>(tracks: impl Iterator<Item = &'a TimelineTrack<'b>>) -> Option<Interval> {
    let lanes = tracks.flat_map(|track| &track.lanes.lanes);
    lanes.filter_map(|lane| Some(lane.first()?.bar.time.hull(lane.last()?.bar.time))).reduce(Interval::hull)
}

/// Says what is not shown one by one.
fn omissions(document: &Document, tracks: &[TimelineTrack<'_>], resolution: u64) -> Html {
    let counts =
        || tracks.iter().flat_map(|track| track.lanes.lanes.iter().flatten()).map(|block| block.count);
    let merged: u64 = counts().filter(|&count| count > 1).sum();
    let too_deep: u64 = tracks.iter().map(|track| track.lanes.too_deep).sum();
    let mut with_summed_parts = 0;
    for device in document.idle().devices() {
        document
            .idle()
            .for_each_gap(device, |_, parts| with_summed_parts += u64::from(parts.len() > ORDERED_PARTS));
    }

    let mut sentences = Vec::new();
    if merged > 0 {
        sentences.push(format!(
            "To keep this page small, {} of {} events are merged with their neighbours into blocks shorter than {}, \
             except where a finding, a gap or a row leads. Narrow the report to see them apart.",
            units::count(merged),
            units::count(counts().sum::<u64>() + too_deep),
            units::time(resolution)
        ));
    }
    if too_deep > 0 {
        sentences
            .push(format!("{} events that overlap too many others are not drawn.", units::count(too_deep)));
    }
    if with_summed_parts > 0 {
        sentences.push(format!(
            "In {}, the causes after the first {} are summed by name, and not drawn in order.",
            units::counted(with_summed_parts, "gap"),
            units::count(ORDERED_PARTS as u64)
        ));
    }
    if sentences.is_empty() {
        return Html::default();
    }
    html!("<p class=note id=thinned>{} Findings and tables count every event.</p>", sentences.join(" "))
}
