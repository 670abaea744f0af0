//! Lays out cells as an HTML table, which the page's script makes sortable.

use nvtx_analysis::Site;
use nvtx_analysis::tables::columns::{Cell, Column, Content, Role};

use super::markup::{Html, html};
use crate::words::{capitalised, cells, units};

/// A longer path loses its first folders, and has them in its tooltip.
const LONGEST_PATH: usize = 34;

pub(super) struct Row {
    pub attributes: Html,
    /// One for each column.
    pub entries: Vec<Entry>,
}

/// What is in one place of a table.
#[derive(Default)]
pub(super) struct Entry {
    pub shown: Html,
    /// What it sorts by, in a column of numbers.
    pub value: f64,
}

impl Entry {
    pub(super) fn markup(shown: Html) -> Self {
        Self { shown, value: 0.0 }
    }
}

impl From<Cell<'_>> for Entry {
    fn from(cell: Cell<'_>) -> Self {
        let value = sort_value(&cell);
        let shown = match cell {
            Cell::Site(site) | Cell::CutShort(site) => self::site(site),
            Cell::Function(frame) => named(&frame.function, frame.location()),
            Cell::Cause(cause, words) => html!("{}{}", swatch(cause.as_str()), words),
            Cell::Blocked(blocked) => thread_state(blocked),
            Cell::Count(0) | Cell::Time(0) | Cell::Statistic { ns: 0, .. } => Html::default(),
            // Unlike text, the page has the statistics of a single call, so that it sorts with the rest.
            Cell::Statistic { ns, .. } => units::time(ns).into(),
            cell => cells::text(cell).into(),
        };
        Self { shown, value }
    }
}

/// What a cell sorts by, in a column of numbers.
pub(super) fn sort_value(cell: &Cell<'_>) -> f64 {
    match *cell {
        Cell::Count(value) | Cell::Time(value) | Cell::Statistic { ns: value, .. } | Cell::Bytes(value) => {
            value as f64
        }
        Cell::Id(value) | Cell::Handle(value) => value as f64,
        Cell::Rate(value) | Cell::Number(value) if !value.is_nan() => value.clamp(f64::MIN, f64::MAX),
        Cell::Share(part, whole) => part as f64 / whole.max(1) as f64,
        _ => 0.0,
    }
}

/// A table without the columns that are blank all the way down. Nothing, if there are no rows.
pub(super) fn table(attributes: Html, columns: &[Column], rows: &[Row]) -> Html {
    if rows.is_empty() {
        return Html::default();
    }
    let entries = |column: usize| rows.iter().map(move |row| &row.entries[column]);
    let is_shown = |&column: &usize| column == 0 || entries(column).any(|entry| !entry.shown.0.is_empty());
    let shown: Vec<_> = (0..columns.len()).filter(is_shown).collect();
    let largest: Vec<_> = (0..columns.len())
        .map(|column| entries(column).map(|entry| entry.value).fold(1.0, f64::max))
        .collect();

    let headings = shown.iter().map(|&column| {
        let heading = capitalised(columns[column].heading);
        match columns[column] {
            Column { role: Role::Measure, .. } => html!("<th class='num meter'>{}</th>", heading),
            Column { content: Content::Number, .. } => html!("<th class=num>{}</th>", heading),
            _ => html!("<th>{}</th>", heading),
        }
    });
    let body = rows.iter().map(|row| {
        let entries = shown.iter().map(|&column| {
            let Entry { shown, value } = &row.entries[column];
            match columns[column] {
                Column { role: Role::Measure, .. } => html!(
                    "<td class='num meter' data-v={} style='--share:{}'>{}</td>",
                    value,
                    format!("{:.3}", value / largest[column]),
                    shown.clone()
                ),
                Column { content: Content::Number, .. } => {
                    html!("<td class=num data-v='{}'>{}</td>", value, shown.clone())
                }
                _ => html!("<td><div>{}</div></td>", shown.clone()),
            }
        });
        html!("<tr {}>{}</tr>", row.attributes.clone(), entries.collect::<Html>())
    });
    html!(
        "<div class='card wide'><table {}><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>",
        attributes,
        headings.collect::<Html>(),
        body.collect::<Html>()
    )
}

/// A note that a list was cut, if it was.
pub(super) fn left_out(len: usize, shown: usize) -> Html {
    match len.saturating_sub(shown) {
        0 => Html::default(),
        rest => html!(
            "<p class=note>{} more are left out; the JSON report has them.</p>",
            units::count(rest as u64)
        ),
    }
}

/// A CSS percentage.
pub(super) fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// A small square of the colour that `page.css` gives this name.
pub(super) fn swatch(color: &str) -> Html {
    html!("<i class=swatch style='background:var(--{})'></i>", color)
}

pub(super) fn thread_state(blocked: bool) -> Html {
    html!("{}{}", swatch(if blocked { "asleep" } else { "host" }), cells::thread_state(blocked))
}

/// A name, with lesser facts after it.
pub(super) fn named(name: &str, facts: impl IntoIterator<Item = String>) -> Html {
    html!("{}{}", name, facts.into_iter().map(|fact| aside(&fact)).collect::<Html>())
}

/// A lesser fact, with its leading space. Of a long path it shows the end.
pub(super) fn aside(fact: &str) -> Html {
    let mut tails = fact.match_indices('/').map(|(at, _)| &fact[at..]);
    match tails.find(|tail| tail.len() < LONGEST_PATH).filter(|_| fact.len() > LONGEST_PATH) {
        Some(tail) => html!(" <small title='{}'>…{}</small>", fact, tail),
        None => html!(" <small>{}</small>", fact),
    }
}

fn site(site: &Site) -> Html {
    named(&site.name, site.domain.clone().into_iter().chain(site.location()))
}
