//! Chooses which of a [`View`]'s rows the page holds, and links each to the timeline.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use nvtx_analysis::instances::Instance;
use nvtx_analysis::tables::columns::{About, Cell, Column, Content, LOCATION, View};
use nvtx_trace::FastMap;

use super::links::{Keep, Links};
use super::markup::{Html, html};
use super::table::{self, Entry, Row, sort_value};
use crate::words::units::count;

/// A table keeps this many rows. They come most important first.
const MOST_ROWS: usize = 1000;
/// It also keeps this many from each end of each column of figures, so that sorting shows the true top.
const TOP_ROWS: usize = 100;
/// Rows are broken down by GPU until that has taken this many more.
const MOST_PARTS: usize = 2000;

/// The same view of one GPU's work alone.
pub(super) struct OnDevice<'a> {
    pub name: String,
    pub view: View<'a>,
}

/// A table with no links. Nothing, if the view has no rows.
pub(super) fn plain(view: &View<'_>) -> Html {
    listing(view, &[], &mut |_, _, _| Html::default())
}

/// A table whose rows lead to the timeline. With `devices`, a row has those of each GPU under it.
pub(super) fn linked(view: &View<'_>, devices: &[OnDevice<'_>], links: &mut Links<'_>) -> Html {
    listing(view, devices, &mut |_, about, place| links.row(about, place))
}

/// A table whose rows each lead to an event of their own.
pub(super) fn leading_to(view: &View<'_>, events: &[Option<Instance>], links: &mut Links<'_>) -> Html {
    listing(view, &[], &mut |row, _, place| links.to(events[row], Keep::Event(place)))
}

/// `link` is given a row's index, what it is about, and its place on the page.
fn listing(
    view: &View<'_>,
    devices: &[OnDevice<'_>],
    link: &mut dyn FnMut(usize, Option<About>, usize) -> Html,
) -> Html {
    let mut order: Vec<_> = (0..view.columns.len()).collect();
    // A name has its place in the source beside it.
    order.retain(|&column| view.columns[column].heading != LOCATION.heading);
    order.sort_by_key(|&column| view.columns[column].role);
    let columns: Vec<Column> = order.iter().map(|&column| view.columns[column]).collect();
    let entries = |view: &View<'_>, row| -> Vec<Entry> {
        order.iter().map(|&column| Entry::from(view.cell(row, column))).collect()
    };

    let (first, mut parts) = (most_important(view), parts(devices));
    let is_nested = !view.depths.is_empty() || !parts.is_empty();
    let held = with_the_top_of_each_column(view, &first);
    let (mut rows, mut room, mut not_broken_down) = (Vec::new(), MOST_PARTS, 0);
    for (place, &row) in held.iter().enumerate() {
        let depth = view.depths.get(row).copied().or(is_nested.then_some(0));
        let only_sorted = if first.contains(&row) { "" } else { " data-only-sorted" };
        let attributes = html!("{}{}{}", link(row, view.about(row), place), nesting(depth), only_sorted);
        rows.push(Row { attributes, entries: entries(view, row) });

        let Some(About::Work(name, _)) = view.about(row) else { continue };
        let own_parts = parts.remove(&name).unwrap_or_default();
        let Some(rest) = room.checked_sub(own_parts.len()) else {
            not_broken_down += 1;
            continue;
        };
        room = rest;
        for (device, row) in own_parts {
            let mut entries = entries(&devices[device].view, row);
            entries[0] = Cell::text(&devices[device].name).into();
            let link = link(row, Some(About::Work(name.clone(), Some(device))), place);
            rows.push(Row { attributes: html!("{}{} data-gpu", link, nesting(Some(1))), entries });
        }
    }

    let is_cut = first.len() < view.rows;
    let cut = if is_cut { html!(" data-rows={} data-top={}", view.rows, TOP_ROWS) } else { Html::default() };
    let class = if is_nested { "tree" } else { "" };
    let note = match not_broken_down {
        0 => Html::default(),
        rows => html!("<p class=note>{} of the smaller rows are not broken down by GPU.</p>", count(rows)),
    };
    let table = table::table(html!("class='{}'{}", class, cut), &columns, &rows);
    html!("{}{}{}", table, table::left_out(view.rows, MOST_ROWS), note)
}

fn nesting(depth: Option<usize>) -> Html {
    depth.map_or_else(Html::default, |depth| html!(" data-depth={} style='--depth:{}'", depth, depth))
}

/// For each kernel or kind of copy, the devices that have it, each with the index of its row there.
fn parts(devices: &[OnDevice<'_>]) -> FastMap<String, Vec<(usize, usize)>> {
    let mut parts = FastMap::<_, Vec<_>>::default();
    for (device, OnDevice { view, .. }) in devices.iter().enumerate() {
        for row in 0..view.rows {
            if let Some(About::Work(name, _)) = view.about(row) {
                parts.entry(name).or_default().push((device, row));
            }
        }
    }
    parts
}

/// The first rows or, of a tree, those with the most time.
fn most_important(view: &View<'_>) -> BTreeSet<usize> {
    let mut rows: Vec<_> = (0..view.rows).collect();
    if !view.depths.is_empty() {
        // A parent has at least the time of its child, so each row keeps its parent.
        rows.sort_by_cached_key(|&row| Reverse(view.measure(row)));
    }
    rows.into_iter().take(MOST_ROWS).collect()
}

/// Adds the rows at both ends of each column of figures and, in a tree, their parents.
fn with_the_top_of_each_column(view: &View<'_>, first: &BTreeSet<usize>) -> BTreeSet<usize> {
    let mut held = first.clone();
    if held.len() == view.rows {
        return held;
    }
    let parents = parents(&view.depths);
    // A row of a deep recursion would bring all the rows above it.
    let is_in_reach = |&row: &usize| view.depths.get(row).is_none_or(|&depth| depth < MOST_ROWS);
    for column in (0..view.columns.len()).filter(|&column| view.columns[column].content == Content::Number) {
        let values = (0..view.rows).filter(is_in_reach).map(|row| (sort_value(&view.cell(row, column)), row));
        let mut values: Vec<_> = values.collect();
        for sign in [1.0, -1.0] {
            let top = TOP_ROWS.min(values.len() - 1);
            values.select_nth_unstable_by(top, |a, b| {
                (sign * a.0).total_cmp(&(sign * b.0)).then(a.1.cmp(&b.1))
            });
            for &(_, row) in &values[..top] {
                let mut next = Some(row);
                while let Some(row) = next.filter(|&row| held.insert(row)) {
                    next = parents.get(row).copied().flatten();
                }
            }
        }
    }
    held
}

/// The parent of each row of a tree that is listed depth first.
fn parents(depths: &[usize]) -> Vec<Option<usize>> {
    let mut path = Vec::new();
    let parents = depths.iter().enumerate().map(|(row, &depth)| {
        path.truncate(depth);
        let parent = path.last().copied();
        path.push(row);
        parent
    });
    parents.collect()
}
