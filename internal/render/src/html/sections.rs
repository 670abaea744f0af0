//! Which sections the page has, from top to bottom.

use std::cmp::Reverse;

use nvtx_analysis::instances::Instances;
use nvtx_analysis::tables::columns::{About, Columns, Shown};
use nvtx_analysis::tables::{CopyStats, KernelStats, RangeStats, TreeNode, wait_view};

use super::links::Links;
use super::markup::{Html, html};
use super::rows::{self, OnDevice};
use super::{findings, gaps, stacks, steps, timeline};
use crate::document::Document;
use crate::tables;
use crate::tables::slowest_calls::Line;
use crate::words::device_name;

pub(super) struct Section {
    pub id: &'static str,
    pub title: &'static str,
    /// A few words after the title.
    pub about: &'static str,
    pub content: Html,
}

/// The sections that have any content. The timeline has room for about this many `events`.
pub(super) fn all(document: &Document, mut links: Links<'_>, events: usize) -> Vec<Section> {
    let section = |id, title, about, content| Section { id, title, about, content };
    let links = &mut links;
    let above = [
        section("ranks", "Ranks", "", ranks(document, links)),
        section("findings", "Findings", "most worth fixing first", findings::section(document, links)),
        section(
            "slowest_calls",
            "Slowest calls",
            "and where their time went",
            slowest_calls(document, links),
        ),
    ];
    let mut below = vec![
        section(
            "critical_path",
            "Critical path",
            "of a step, with no profiler",
            critical_path(document, links),
        ),
        section("causes", "Causes", "every nanosecond of idle time", causes(document, links)),
        section("waits", "Waits", "who was behind each sleep", waits(document, links)),
        section("stacks", "Host stacks", stacks::scope(document), stacks::section(document, links)),
        section("steps", "Steps", "", steps::section(document, links)),
        section("gaps", "Longest gaps", "", gaps::section(document, links)),
    ];
    below.extend(listed(document, links));
    // It is made last, since it holds the event of every link.
    let timeline = section("timeline", "Timeline", "", timeline::section(document, links, events));
    above.into_iter().chain([timeline]).chain(below).filter(|section| !section.content.0.is_empty()).collect()
}

fn ranks(document: &Document, links: &mut Links<'_>) -> Html {
    let ranks = document.ranks();
    rows::linked(&tables::ranks::view(ranks).rows_about(|row| About::Rank(ranks[row].rank)), &[], links)
}

fn slowest_calls(document: &Document, links: &mut Links<'_>) -> Html {
    let lines = tables::slowest_calls::lines(document);
    let event = |line: &Line| line.part.map_or_else(|| Instances::slow_call(line.call), Instances::call_part);
    let events: Vec<_> = lines.iter().map(event).collect();
    rows::leading_to(&tables::slowest_calls::view(&lines), &events, links)
}

fn critical_path(document: &Document, links: &mut Links<'_>) -> Html {
    let path = document.critical_path();
    let about = |row: usize| About::OnPath(path[row].kind, path[row].name.clone(), path[row].range.clone());
    rows::linked(&tables::critical_path::view(path).rows_about(about), &[], links)
}

/// The causes of all devices together.
fn causes(document: &Document, links: &mut Links<'_>) -> Html {
    let mut causes = Vec::new();
    for (index, device) in document.devices().iter().enumerate() {
        causes.extend(device.causes.iter().map(|row| (index, row)));
    }
    causes.sort_by_key(|(_, row)| Reverse(row.ns));
    let view = tables::causes::view(document.devices(), causes.iter().copied()).rows_about(|row| {
        let (device, total) = causes[row];
        About::Cause(device, total.cause, total.range.clone())
    });
    rows::linked(&view, &[], links)
}

fn waits(document: &Document, links: &mut Links<'_>) -> Html {
    let waits = &document.tables().waits;
    rows::linked(&wait_view(waits).rows_about(|row| waits[row].about()), &[], links)
}

/// A section for each of the tables that follow the answer.
fn listed(document: &Document, links: &mut Links<'_>) -> Vec<Section> {
    let devices = document.devices();
    let by_device = if devices.len() > 1 { document.analysis().work_by_device() } else { Default::default() };
    let views = document.listed_views().into_iter().filter(|(_, view)| view.shown != Shown::InText);
    let sections = views.map(|(key, view)| {
        let on_devices = by_device.iter().enumerate().filter_map(|(index, tables)| {
            let (_, view) = document.views_of(tables).into_iter().find(|(own, _)| *own == key)?;
            Some(OnDevice { name: device_name(devices, index), view })
        });
        let mut content = rows::linked(&view, &on_devices.collect::<Vec<_>>(), links);
        if let Some(ncu) = (key == KernelStats::KEY).then(|| document.ncu_suggestion()).flatten() {
            content = html!("{}<p class=note>{} <code>{}</code></p>", content, ncu.purpose, ncu.command);
        }
        let about = match key {
            RangeStats::KEY if !devices.is_empty() => "by name; self and idle caused leave children out",
            TreeNode::KEY if !devices.is_empty() => {
                "by call path; host, GPU and idle caused include children"
            }
            TreeNode::KEY => "by call path; host includes children",
            KernelStats::KEY | CopyStats::KEY if devices.len() > 1 => "in all, and by GPU",
            _ => "",
        };
        Section { id: view.anchor.unwrap_or(key), title: view.title, about, content }
    });
    sections.collect()
}
