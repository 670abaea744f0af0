//! The timeline's section: its controls, and every event as JSON for `web/data.js`.

use nvtx_analysis::fields;
use nvtx_analysis::idle::ORDERED_PARTS;
use nvtx_analysis::tables::columns::{Value, list};
use nvtx_trace::{DeviceId, Id, Interner, Interval, Strings, ids};

use super::kinds::{self, Kind, Note};
use super::lanes::{self, Merging};
use super::markup::{Html, displayable, html, script_data};
use super::tracks::{self, TimelineTrack};
use crate::document::Document;
use crate::words::units;

ids! {
    /// A place in the page's list of kinds.
    struct KindId;
}

/// The timeline, with about `budget` blocks at most. Nothing, if the report has no events.
/// `linked_gaps` are those that the page links to, around which nothing is merged.
pub(super) fn section(
    document: &Document,
    linked_gaps: impl Iterator<Item = Interval>,
    budget: usize,
) -> Html {
    let surroundings = |gap: Interval| {
        Interval::new(gap.start.saturating_sub(gap.ns() / 3), gap.end.saturating_add(gap.ns() / 3))
    };
    let exempt = Interval::union(linked_gaps.map(surroundings).collect());
    let (tracks, resolution) = finest_that_fits(document, &exempt, budget);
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
        omissions(document, &tracks, resolution),
        data(document, &tracks, whole, gpu.unwrap_or(whole)),
    )
}

/// The tracks, merged no more than they must be, and the resolution that this took.
fn finest_that_fits<'a>(
    document: &'a Document,
    exempt: &'a [Interval],
    budget: usize,
) -> (Vec<TimelineTrack<'a>>, u64) {
    let (span, mut resolution) = (document.extent().ns(), 0);
    loop {
        // Once the resolution covers the run, no coarser one would help.
        let room = if resolution > span { usize::MAX } else { budget };
        if let Ok(tracks) = tracks::all(document, Merging { resolution, exempt }, room) {
            return (tracks, resolution);
        }
        resolution = resolution.saturating_mul(2).max(span / budget as u64).max(1);
    }
}

/// The gap that a finding points at, if the report has its device's events.
pub(super) fn gap_at(document: &Document, device: usize, start: u64) -> Option<Interval> {
    let idle = document.idle();
    let mut gaps = idle.gaps(idle.devices().find(|&id| id == DeviceId::new(device))?).lookup();
    let mut place = gaps.find(|other| other < start);
    gaps.next(&mut place).map(|gap| gap.time)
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
             except around the findings and the longest gaps. Narrow the report to see them apart.",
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

/// The `TimelineData` of `web/data.js`.
fn data(document: &Document, tracks: &[TimelineTrack<'_>], extent: Interval, focus: Interval) -> Html {
    let (mut kinds, mut notes) = (Interner::<KindId, Kind>::default(), Strings::default());
    let mut encoded = Vec::new();
    for track in tracks {
        let mut lanes = Vec::new();
        for lane in &track.lanes.lanes {
            let note = |note: &Note| notes.intern(&note.text(document.capture())).0;
            let base64 = lanes::encode(lane, |kind| kinds.intern(kind).0, note);
            lanes.push(list::<Value>([lane.len().into(), base64.into()]));
        }
        encoded.push(fields![
            "group" => displayable(&track.group),
            "name" => displayable(&track.name),
            "role" => track.role,
            "owner" => track.owner,
            "lanes" => list(lanes),
        ]);
    }
    script_data(Value::Object(fields![
        "extent" => list([extent.start, extent.end]),
        "focus" => list([focus.start, focus.end]),
        "kinds" => list(kinds::describe(kinds.as_slice(), document)),
        "notes" => list(notes.iter().map(displayable)),
        "tracks" => list(encoded),
    ]))
}
