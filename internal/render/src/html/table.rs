//! Tables, which the page's script makes sortable.

use super::markup::{Html, html};
use crate::render::units;
use crate::{Cause, Site};

/// A table keeps this many rows. They come most important first.
pub(super) const MOST_ROWS: usize = 1000;

pub(super) enum Cell {
    Text(Html),
    /// What is shown, and what it sorts by.
    Number(String, f64),
    /// A time, beside a bar that shows its share of the column's largest.
    Meter(u64),
}

impl Cell {
    pub(super) fn text(text: impl Into<Html>) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn count(count: u64) -> Self {
        Self::Number(if count == 0 { String::new() } else { units::count(count) }, count as f64)
    }

    pub(super) fn time(ns: u64) -> Self {
        Self::Number(if ns == 0 { String::new() } else { units::time(ns) }, ns as f64)
    }

    pub(super) fn bytes(bytes: u64) -> Self {
        Self::Number(units::bytes(bytes), bytes as f64)
    }

    pub(super) fn number(value: f64) -> Self {
        Self::Number(units::number(value), value)
    }

    fn is_blank(&self) -> bool {
        match self {
            Self::Text(Html(text)) | Self::Number(text, _) => text.is_empty(),
            Self::Meter(_) => false,
        }
    }
}

/// A row's attributes, and each of its cells under its heading.
pub(super) type Row<const N: usize> = (Html, [(&'static str, Cell); N]);

/// A table of `items`, without the columns that are blank all the way down. Nothing, if there are none.
pub(super) fn table<T, const N: usize>(class: &str, items: &[T], row: impl FnMut(&T) -> Row<N>) -> Html {
    let rows: Vec<Row<N>> = items.iter().take(MOST_ROWS).map(row).collect();
    let Some((_, first)) = rows.first() else { return Html::default() };
    let cells = |column: usize| rows.iter().map(move |(_, cells)| &cells[column].1);
    let columns: Vec<_> =
        (0..N).filter(|&column| column == 0 || !cells(column).all(Cell::is_blank)).collect();
    let largest: [u64; N] = std::array::from_fn(|column| {
        cells(column).map(|cell| if let Cell::Meter(ns) = cell { *ns } else { 0 }).max().unwrap_or(0)
    });

    let headings = columns.iter().map(|&column| match &first[column] {
        (heading, Cell::Text(_)) => html!("<th>{}</th>", heading),
        (heading, Cell::Meter(_)) => html!("<th class='num meter'>{}</th>", heading),
        (heading, _) => html!("<th class=num>{}</th>", heading),
    });
    let body = rows.iter().map(|(attributes, cells)| {
        let cells = columns.iter().map(|&column| match &cells[column].1 {
            Cell::Text(text) => html!("<td>{}</td>", text.clone()),
            Cell::Number(text, value) => html!("<td class=num data-v='{}'>{}</td>", value, text),
            &Cell::Meter(ns) => html!(
                "<td class='num meter' data-v={} style='--share:{}'>{}</td>",
                ns,
                format!("{:.3}", ns as f64 / largest[column].max(1) as f64),
                units::time(ns)
            ),
        });
        html!("<tr {}>{}</tr>", attributes.clone(), cells.collect::<Html>())
    });
    html!(
        "<div class='card wide'><table class='{}'><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>{}",
        class,
        headings.collect::<Html>(),
        body.collect::<Html>(),
        left_out(items.len(), MOST_ROWS)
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

pub(super) fn swatch(color: &str) -> Html {
    html!("<i class=swatch style='background:var(--{})'></i>", color)
}

/// A cause's colour beside some words for it.
pub(super) fn cause(cause: Cause, words: &str) -> Html {
    html!("{}{}", swatch(cause.as_str()), words)
}

/// A name, with lesser facts after it.
pub(super) fn named(name: &str, facts: impl IntoIterator<Item = String>) -> Html {
    html!("{}{}", name, facts.into_iter().map(|fact| html!(" <small>{}</small>", fact)).collect::<Html>())
}

pub(super) fn site(site: Option<&Site>) -> Html {
    site.map_or_else(Html::default, |site| {
        named(&site.name, site.domain.clone().into_iter().chain(site.location()))
    })
}
