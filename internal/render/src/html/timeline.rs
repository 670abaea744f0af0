//! The timeline's section: its controls, and every event as JSON for `web/data.js`.

use nvtx_trace::{Interner, Strings};

use super::kinds::{self, Note};
use super::lanes::{self, Thinning};
use super::markup::{Html, array, html, json};
use super::tracks::{self, Track};
use crate::Report;
use crate::analysis::{Events, ORDERED_PARTS};
use crate::render::units;

/// The timeline, with about `budget` events at most. Nothing, if the report has no events.
pub(super) fn section(report: &Report, budget: usize) -> Html {
    let spared = spared(report);
    let span = report.duration_ns();
    let attempt = |grain: u64| {
        // Once the grain covers the run, no coarser one would help.
        let room = if grain > span { usize::MAX } else { budget };
        Some((tracks::all(report, Thinning { grain, spared: &spared }, room)?, grain))
    };
    let finest = (span / budget as u64).max(1);
    let mut grains = [0].into_iter().chain((0..64).map(|doublings| finest.saturating_mul(1 << doublings)));
    let (tracks, grain) = grains.find_map(attempt).unwrap_or_default();
    let Some(whole) = extent(tracks.iter()) else { return Html::default() };
    let gpu = extent(tracks.iter().filter(|track| track.role == "work"));

    html!(
        "<div class=card><div class=toolbar>\
         <button class=tool id=zoom-in aria-label='Zoom in'>+</button>\
         <button class=tool id=zoom-out aria-label='Zoom out'>−</button>{}\
         <button class=tool id=fit-all>Whole run</button><span id=span class=muted></span>\
         <input class=tool id=search type=search placeholder='Find by name' aria-label='Find by name'></div>\
         <canvas id=overview aria-hidden=true></canvas>\
         <div id=scroller tabindex=-1><div><canvas id=lanes tabindex=0 role=application aria-label=Timeline \
         aria-describedby=keys></canvas></div></div>\
         <div id=details class=pad aria-live=polite><noscript>The timeline needs JavaScript.</noscript></div></div>\
         <div id=tip class=card hidden></div>{}\
         <p class=note id=keys>Drag or <kbd>A</kbd> <kbd>D</kbd> to pan · <kbd>Ctrl</kbd> + wheel, <kbd>Shift</kbd> + drag \
         or <kbd>W</kbd> <kbd>S</kbd> to zoom · click or arrow keys to select · double-click or <kbd>Enter</kbd> to fit · \
         <kbd>L</kbd> between a launch and its work · <kbd>0</kbd> to reset</p>\
         <script type=application/json id=events>{}</script>",
        gpu.map_or_else(Html::default, |_| html!("<button class=tool id=fit-gpu>GPU work</button>")),
        thinned(&tracks, grain, &report.events),
        Html(data(&tracks, whole, gpu.unwrap_or(whole), &report.events)),
    )
}

/// The surroundings of the gaps that the page links to, where nothing should be merged.
fn spared(report: &Report) -> Vec<(u64, u64)> {
    let shown = report.findings().iter().filter_map(|finding| {
        let gaps = report.events.idle.gaps.get(finding.device_index)?;
        gaps.get(gaps.partition_point(|gap| gap.start < finding.gap_start_ns)).map(|gap| (gap.start, gap.end))
    });
    let longest = super::idle::longest_gaps(report).into_iter().map(|gap| (gap.start_ns, gap.end_ns));
    let widen = |(start, end): (u64, u64)| {
        (start.saturating_sub((end - start) / 3), end.saturating_add((end - start) / 3))
    };
    let mut stretches: Vec<_> = shown.chain(longest).map(widen).collect();
    stretches.sort_unstable();
    stretches.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        kept.1 = if overlaps { kept.1.max(next.1) } else { kept.1 };
        overlaps
    });
    stretches
}

fn extent<'a>(tracks: impl Iterator<Item = &'a Track>) -> Option<(u64, u64)> {
    let lanes = tracks.flat_map(|track| &track.packed.lanes);
    let extents = lanes.filter_map(|lane| Some((lane.first()?.event.start, lane.last()?.event.end)));
    extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Says what is not shown one by one.
fn thinned(tracks: &[Track], grain: u64, source: &Events) -> Html {
    let blocks = || tracks.iter().flat_map(|track| track.packed.lanes.iter().flatten());
    let merged: u64 = blocks().map(|block| block.count).filter(|&count| count > 1).sum();
    let too_deep: u64 = tracks.iter().map(|track| track.packed.too_deep).sum();
    let mut sentences = Vec::new();
    if merged > 0 {
        sentences.push(format!(
            "To keep this page small, {} of {} events are merged with their neighbours into blocks shorter than {}, \
             except around the findings and the longest gaps. Narrow the report to see them apart.",
            units::count(merged),
            units::count(blocks().map(|block| block.count).sum::<u64>() + too_deep),
            units::time(grain)
        ));
    }
    if too_deep > 0 {
        sentences
            .push(format!("{} events that overlap too many others are not drawn.", units::count(too_deep)));
    }
    let gaps = source.idle.gaps.iter().flatten();
    let summed = gaps.filter(|gap| source.idle.parts(gap).nth(ORDERED_PARTS).is_some()).count() as u64;
    if summed > 0 {
        sentences.push(format!(
            "In {}, the causes after the first {} are summed by name, and not drawn in order.",
            units::counted(summed, "gap"),
            units::count(ORDERED_PARTS as u64)
        ));
    }
    match sentences.join(" ") {
        text if text.is_empty() => Html::default(),
        text => html!("<p class=note id=thinned>{} Findings and tables count every event.</p>", text),
    }
}

fn data(tracks: &[Track], extent: (u64, u64), focus: (u64, u64), source: &Events) -> String {
    let (mut kinds, mut notes) = (Interner::default(), Strings::default());
    let tracks = array(tracks.iter().map(|Track { group, name, role, owner, packed }| {
        let lanes = array(packed.lanes.iter().map(|lane| {
            let note = |note: Note| notes.intern(&note.text(source)).index() as u32;
            format!("[{},\"{}\"]", lane.len(), lanes::encode(lane, |kind| kinds.intern(kind), note))
        }));
        format!(
            r#"{{"group":{},"name":{},"role":"{role}","owner":{owner},"lanes":{lanes}}}"#,
            json(group),
            json(name)
        )
    }));
    let [extent, focus] = [extent, focus].map(|(start, end)| format!("[{start},{end}]"));
    let (kinds, notes) = (kinds::describe(kinds.as_slice(), source), array(notes.iter().map(json)));
    format!(r#"{{"extent":{extent},"focus":{focus},"kinds":{kinds},"notes":{notes},"tracks":{tracks}}}"#)
}
