//! The table of the longest gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_analysis::idle::Gap;
use nvtx_analysis::index::function_name;
use nvtx_analysis::tables::columns::{Cell, Column};
use nvtx_analysis::{Cause, sum};

use super::answer::{by_cause, stacked_bar};
use super::links::{Keep, Links};
use super::markup::{Html, html};
use super::table::{self, Entry, Row, swatch};
use crate::document::Document;
use crate::tables;
use crate::words::causes;
use crate::words::units::{self, counted, time};

const MOST_GAPS: usize = 50;

/// The longest gaps of all devices together.
fn longest_gaps(document: &Document) -> Vec<Gap> {
    let devices = 0..document.devices().len();
    let mut gaps: Vec<_> = devices.flat_map(|device| document.longest_gaps(device, MOST_GAPS)).collect();
    gaps.sort_by_key(|gap| Reverse(gap.ns()));
    gaps.truncate(MOST_GAPS);
    gaps
}

pub(super) fn section(document: &Document, links: &mut Links<'_>) -> Html {
    let gaps = longest_gaps(document);
    let words = ["mostly", "causes", "between", "meanwhile", "GPU"].map(Column::text);
    let columns = [&words[..], &[Column::number("at"), Column::measure("length")]].concat();
    let listed = table::table(
        Html::default(),
        &columns,
        &gaps.iter().map(|gap| gap_row(document, gap, links)).collect::<Vec<_>>(),
    );
    let others = sum(document.devices().iter().map(|device| device.gap_count)) - gaps.len() as u64;
    if others == 0 {
        return listed;
    }
    let idle = sum(document.devices().iter().map(|device| device.idle_ns));
    let rest = time(idle.saturating_sub(sum(gaps.iter().map(Gap::ns))));
    html!("{}<p class=note>The rest: {} in {}.</p>", listed, rest, counted(others, "shorter gap"))
}

fn gap_row(document: &Document, gap: &Gap, links: &mut Links<'_>) -> Row {
    let mut sums = BTreeMap::<_, u64>::new();
    for part in &gap.parts {
        *sums.entry((part.cause, part.range.as_ref())).or_default() += part.ns;
    }
    let ((cause, range), _) = sums.into_iter().max_by_key(|&(_, ns)| ns).unwrap_or_default();
    let what =
        if cause == Cause::Host { causes::host(range, None) } else { causes::phrase(cause).to_owned() };
    let mostly = table::named(&what, range.map(|range| range.name.clone()));
    let meanwhile: Vec<_> = gap.meanwhile.iter().map(|site| site.name.as_str()).collect();
    let entries = vec![
        Entry::markup(html!("{}{}", swatch(cause.as_str()), mostly)),
        Entry::markup(stacked_bar(&by_cause(gap.parts.iter().map(|part| (part.cause, part.ns))))),
        Cell::text([&gap.before, &gap.after].map(|work| function_name(work)).join(" → ")).into(),
        Cell::text(meanwhile.join(", ")).into(),
        tables::causes::device_cell(document.devices(), gap.device_index).into(),
        Entry { shown: units::instant(gap.start_ns).into(), value: gap.start_ns as f64 },
        Cell::Time(gap.ns()).into(),
    ];
    let instance = links.instances.gap(gap.device_index, gap.start_ns);
    Row { attributes: links.to(instance, Keep::Surroundings), entries }
}
