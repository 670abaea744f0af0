//! Every event in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use nvtx_trace::{Payload, Range, WorkKind};

use super::Layout;
use super::page::{Ink, Page};
use super::units::{bytes, instant, time};
use crate::Report;
use crate::analysis::{describe, payload_text};

/// One line of the listing.
struct Line {
    start: u64,
    ns: Option<u64>,
    /// Its thread or device.
    lane: usize,
    nests: bool,
    text: String,
}

struct Listing<'a>(&'a Report);

impl Report {
    /// Every range, mark, CUDA call, overhead record, kernel, copy and gap, one a line, in time order.
    /// It fits 100 columns, or as many as a width such as `{:120}` gives.
    pub fn listing(&self) -> impl fmt::Display {
        Listing(self)
    }
}

impl<'a> Listing<'a> {
    /// Lists that are each in time order.
    fn sources(&self) -> Vec<Box<dyn Iterator<Item = Line> + 'a>> {
        let events = &self.0.events;
        let capture = &*events.capture;
        let labelled = move |label: u32, payload: Option<Payload>| {
            let site = describe(capture, &capture.labels[label]);
            let payload = payload.map(|payload| format!(" = {}", payload_text(capture, payload)));
            let category =
                capture.strings.non_empty(capture.labels[label].category).map(|name| format!(" [{name}]"));
            let at = site.location().map(|location| format!("  {location}"));
            [Some(site.name), category, payload, at].into_iter().flatten().collect::<String>()
        };
        let mut sources: Vec<Box<dyn Iterator<Item = Line>>> = Vec::new();
        for (lane, thread) in capture.threads.iter().enumerate() {
            let range = move |range: Range, nests| {
                let text =
                    labelled(range.label, range.payload) + if range.cut_short { " (cut short)" } else { "" };
                Line { start: range.start, ns: Some(range.end - range.start), lane, nests, text }
            };
            sources.push(Box::new(thread.spans.iter().map(move |span| range(span, false))));
            sources.push(Box::new(thread.ranges.iter().map(move |pushed| range(pushed, true))));
            sources.push(Box::new(thread.marks.iter().map(move |mark| {
                let text = format!("* {}", labelled(mark.label, mark.payload));
                Line { start: mark.time, ns: None, lane, nests: false, text }
            })));
            for (calls, nests) in [(&thread.calls, true), (&thread.overhead, false)] {
                sources.push(Box::new(calls.iter().map(move |call| {
                    let text = capture.strings[call.name].to_owned();
                    Line { start: call.start, ns: Some(call.end - call.start), lane, nests, text }
                })));
            }
        }
        for (index, device) in capture.devices.iter().enumerate() {
            let lane = capture.threads.len() + index;
            sources.push(Box::new(device.work.iter().map(move |work| {
                let name = events.names.get(work.into());
                let text = if work.kind == WorkKind::Kernel {
                    name.to_owned()
                } else {
                    format!("{name}, {}", bytes(work.bytes))
                };
                Line { start: work.start, ns: Some(work.end - work.start), lane, nests: false, text }
            })));
            sources.push(Box::new(events.idle.gaps[index].iter().map(move |gap| {
                let blame = events
                    .idle
                    .parts(gap)
                    .max_by_key(|part| part.ns)
                    .map(|part| *part.blame)
                    .unwrap_or_default();
                let range = events.paths.innermost(capture, blame.path).map(|range| format!(" in {range}"));
                let text = format!("(idle: {}{})", blame.cause.phrase(), range.unwrap_or_default());
                Line { start: gap.start, ns: Some(gap.ns()), lane, nests: false, text }
            })));
        }
        sources
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let capture = self.0.capture();
        let threads = capture.threads.iter().map(|thread| format!("thread {}", thread.tid));
        let lanes: Vec<_> =
            threads.chain(capture.devices.iter().map(|device| format!("GPU {}", device.id))).collect();
        let lane_width = lanes.iter().map(String::len).max().unwrap_or(0);
        let start_width = instant(self.0.tables.span.1).len();
        let mut open = vec![Vec::new(); lanes.len()];
        let mut page = Page::new(&Layout::of(f));

        let mut sources: Vec<_> = self.sources().into_iter().map(Iterator::peekable).collect();
        let starts =
            sources.iter_mut().enumerate().filter_map(|(at, lines)| Some(Reverse((lines.peek()?.start, at))));
        let mut next: BinaryHeap<_> = starts.collect();
        while let Some(Reverse((_, source))) = next.pop() {
            let Some(line) = sources[source].next() else { continue };
            next.extend(sources[source].peek().map(|line| Reverse((line.start, source))));
            let open = &mut open[line.lane];
            while open.pop_if(|&mut end| end <= line.start).is_some() {}
            let (start, ns) = (instant(line.start), line.ns.map(time).unwrap_or_default());
            let lead = format!("{start:>start_width$}  {ns:>7}  {:lane_width$}  ", lanes[line.lane]);
            page.line(&lead, &format!("{}{}", "  ".repeat(open.len().min(12)), line.text), Ink::Plain);
            open.extend(line.ns.filter(|_| line.nests).map(|ns| line.start + ns));
            f.write_str(&page.take())?;
        }
        Ok(())
    }
}
