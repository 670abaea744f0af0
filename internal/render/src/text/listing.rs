//! Every event in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::iter::Peekable;

use nvtx_analysis::idle::{RawGap, RawPart};
use nvtx_analysis::index::site_of_label;
use nvtx_trace::{
    Capture, Event, EventKind, Interval, LabelId, Payload, Range, Thread, Work, WorkKind, enumerate,
};

use super::terminal::{PLAIN, Terminal};
use super::views::DEEPEST_INDENT;
use crate::document::Document;
use crate::events;
use crate::layout::display_layout;
use crate::words::causes;
use crate::words::units::{bytes, instant, time};

/// Lists a report's events, one a line. It fits 100 columns, or as many as a width such as `{:120}` gives.
#[derive(Debug)]
pub struct Listing<'a>(pub &'a Document);

/// One line of the listing.
struct Line {
    time: Interval,
    shape: Shape,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// It has no length.
    Instant,
    Flat,
    /// What happens during it in the same lane is indented under it.
    Enclosing,
}

type Lines<'a> = Box<dyn Iterator<Item = Line> + 'a>;

/// What the events belong to, and the lists of them, each of which is in time order.
#[derive(Default)]
struct Lanes<'a> {
    names: Vec<String>,
    /// Each with the index of its lane.
    lists: Vec<(usize, Peekable<Lines<'a>>)>,
}

impl<'a> Lanes<'a> {
    fn of(document: &'a Document) -> Self {
        let (capture, mut lanes) = (document.capture(), Self::default());
        for thread in &capture.threads {
            lanes.names.push(format!("thread {}", thread.tid));
            lanes.add_thread(capture, thread);
        }
        for track in &capture.tracks {
            for (kind, list) in track.events.lists() {
                if !list.is_empty() && !events::is_counter(track, kind) {
                    let title = events::track_name(capture, track, kind);
                    lanes.names.push(format!("process {}", capture.processes[track.process].pid));
                    lanes.add(list.iter().map(move |event| event_line(capture, &title, kind, &event)));
                }
            }
        }
        for (id, device) in enumerate(&capture.devices) {
            lanes.names.push(format!("GPU {}", device.ordinal));
            lanes.add(device.work.iter().map(|work| work_line(document, &work)));
            lanes.add(document.idle().with_parts(id).map(|(gap, parts)| gap_line(document, &gap, &parts)));
        }
        lanes
    }

    /// Adds a list to the latest lane.
    fn add(&mut self, lines: impl Iterator<Item = Line> + 'a) {
        let lines: Lines<'a> = Box::new(lines);
        self.lists.push((self.names.len() - 1, lines.peekable()));
    }

    /// Of events that start together, those of an earlier list come first.
    fn add_thread(&mut self, capture: &'a Capture, thread: &'a Thread) {
        self.add(thread.spans.iter().map(|range| range_line(capture, &range, Shape::Flat)));
        self.add(thread.ranges.iter().map(|range| range_line(capture, &range, Shape::Enclosing)));
        self.add(thread.events.marks().map(|mark| Line {
            time: Interval::new(mark.time, mark.time),
            shape: Shape::Instant,
            text: format!("* {}", labelled(capture, mark.label, mark.payload)),
        }));
        self.add(thread.calls.iter().map(|call| Line {
            time: Interval::new(call.start, call.end),
            shape: Shape::Enclosing,
            text: capture.strings[call.name].to_owned(),
        }));
        for (kind, list) in thread.events.lists().filter(|&(kind, _)| events::is_shown(kind)) {
            match kind {
                // Marks are added above, and samples would bury everything else.
                EventKind::Mark | EventKind::Sample => {}
                EventKind::Overhead => self.add(list.iter().map(|event| Line {
                    time: Interval::new(event.start, event.end),
                    shape: Shape::Flat,
                    text: capture.name(event.name).to_owned(),
                })),
                _ => self.add(list.iter().map(move |event| event_line(capture, kind.as_str(), kind, &event))),
            }
        }
    }
}

fn labelled(capture: &Capture, label: LabelId, payload: Option<Payload>) -> String {
    let site = site_of_label(capture, label);
    let category = capture.strings.non_empty(capture.labels[label].category).map(|name| format!(" [{name}]"));
    let payload = payload.map(|payload| format!(" = {}", payload.to_text(&capture.strings)));
    let location = site.location().map(|location| format!("  {location}"));
    [Some(site.name), category, payload, location].into_iter().flatten().collect()
}

fn range_line(capture: &Capture, range: &Range, shape: Shape) -> Line {
    let text =
        labelled(capture, range.label, range.payload) + if range.cut_short { " (cut short)" } else { "" };
    Line { time: Interval::new(range.start, range.end), shape, text }
}

fn event_line(capture: &Capture, title: &str, kind: EventKind, event: &Event) -> Line {
    let arguments = events::arguments_text(capture, kind, event);
    let details: Vec<_> =
        [capture.name(event.name), &arguments].into_iter().filter(|detail| !detail.is_empty()).collect();
    let text = if details.is_empty() { title.to_owned() } else { format!("{title}: {}", details.join(", ")) };
    let shape = if event.start == event.end { Shape::Instant } else { Shape::Flat };
    Line { time: Interval::new(event.start, event.end), shape, text }
}

fn work_line(document: &Document, work: &Work) -> Line {
    let name = document.index().work_names.get(work.into());
    let text = match work.kind {
        WorkKind::Kernel if work.blocks > 0 => {
            format!("{name} <<<{}, {}>>>", work.blocks, work.block_threads)
        }
        WorkKind::Kernel => name.to_owned(),
        _ if work.is_migration() => format!("{name}, {}, {}", bytes(work.bytes), Work::MIGRATION),
        _ => format!("{name}, {}", bytes(work.bytes)),
    };
    Line { time: Interval::new(work.start, work.end), shape: Shape::Flat, text }
}

/// A gap is described by its longest part.
fn gap_line(document: &Document, gap: &RawGap, parts: &[RawPart]) -> Line {
    let idle = document.idle();
    let longest = parts.iter().max_by_key(|part| part.ns).map(|part| {
        let range = document.index().paths.range_at(idle.position(part));
        causes::in_range(idle.blame(part.blame).cause, range.as_ref())
    });
    Line { time: gap.time, shape: Shape::Flat, text: format!("(idle: {})", longest.unwrap_or_default()) }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Lanes { names, mut lists } = Lanes::of(self.0);
        let lane_width = names.iter().map(String::len).max().unwrap_or(0);
        let start_width = instant(self.0.extent().end).len();
        let mut out = Terminal::new(&display_layout(f));
        // For each lane, when each of the events that enclose the next one ends.
        let mut open = vec![Vec::new(); names.len()];

        let mut next = BinaryHeap::new();
        for (index, (_, lines)) in lists.iter_mut().enumerate() {
            next.extend(lines.peek().map(|line| Reverse((line.time.start, index))));
        }
        while let Some(Reverse((start, index))) = next.pop() {
            let (lane, lines) = &mut lists[index];
            let Some(line) = lines.next() else { continue };
            next.extend(lines.peek().map(|line| Reverse((line.time.start, index))));

            let open = &mut open[*lane];
            while open.last().is_some_and(|&end| end <= start) {
                open.pop();
            }
            let length = if line.shape == Shape::Instant { String::new() } else { time(line.time.ns()) };
            let prefix =
                format!("{:>start_width$}  {length:>7}  {:lane_width$}  ", instant(start), names[*lane]);
            out.line(&prefix, &("  ".repeat(open.len().min(DEEPEST_INDENT)) + &line.text), PLAIN);
            f.write_str(&out.take())?;
            if line.shape == Shape::Enclosing {
                open.push(line.time.end);
            }
        }
        Ok(())
    }
}
