//! The longest gaps in the text report.

use super::page::{LOCATION, Page, name, number, subheading, text};
use super::text::{device_name, location, site_name};
use super::units::{counted, instant, time};
use crate::analysis::{function_name, host_phrase, sum};
use crate::{Cause, Device, Gap, Part, Report};

pub(super) fn write(page: &mut Page, report: &Report, index: usize, device: &Device) {
    let mut gaps = report.longest_gaps(index, page.layout.gaps.unwrap_or(3)).peekable();
    if gaps.peek().is_none() {
        return;
    }
    let of = if report.devices().len() > 1 {
        format!(" of {}", device_name(report, device))
    } else {
        String::new()
    };
    page.heading(&format!("Longest gaps{of}"));
    let (mut rows, mut shown, mut listed) = (Vec::new(), 0, 0);
    for gap in gaps {
        (shown, listed) = (shown + gap.ns(), listed + 1);
        let [before, after] = [&gap.before, &gap.after].map(|work| function_name(work));
        rows.push(subheading(format!(
            "{} at {}, from {before} to {after}",
            time(gap.ns()),
            instant(gap.start_ns)
        )));
        rows.extend(part_rows(&gap, page.layout.rows.div_ceil(2)));
        if !gap.meanwhile.is_empty() {
            let open = gap.meanwhile.iter().map(|site| site.name.as_str()).collect::<Vec<_>>().join(", ");
            rows.push([String::new(), "meanwhile, on other threads".to_owned(), open, String::new()]);
        }
    }
    if listed < device.gap_count {
        let others = counted(device.gap_count - listed, "other gap");
        rows.push(subheading(format!("{} in {others}", time(device.idle_ns - shown))));
    }
    page.table([number(""), text(""), name(""), LOCATION], &rows);
}

/// A gap's parts, summed by name so that many short calls show, in the order in which they began.
fn part_rows(gap: &Gap, most: usize) -> Vec<[String; 4]> {
    let mut places = std::collections::HashMap::new();
    let mut sums: Vec<Part> = Vec::new();
    for part in &gap.parts {
        let place = *places.entry((part.cause, &part.range, &part.api, &part.mark)).or_insert(sums.len());
        match sums.get_mut(place) {
            Some(sum) => {
                sum.ns += part.ns;
                sum.bytes = sum.bytes.into_iter().chain(part.bytes).reduce(u64::saturating_add);
            }
            None => sums.push(part.clone()),
        }
    }
    let mut lengths: Vec<_> = sums.iter().map(|part| part.ns).collect();
    lengths.sort_unstable_by_key(|&ns| std::cmp::Reverse(ns));
    let least = lengths.get(most).map_or(0, |ns| ns + 1).max(gap.ns() / 50);
    sums.retain(|part| part.ns >= least);

    let rest = gap.ns() - sum(sums.iter().map(|part| part.ns));
    let rows = sums.iter().map(|part| {
        let what = match (&part.api, &part.mark) {
            (_, Some(mark)) => format!("{} after \"{mark}\"", host_phrase(part.range.as_ref(), part.bytes)),
            _ if part.cause == Cause::Host => host_phrase(part.range.as_ref(), part.bytes),
            (Some(api), _) if part.cause == Cause::Profiler => format!("profiler: {api}"),
            (Some(api), _) if part.cause != Cause::LaunchLatency => api.clone(),
            _ => part.cause.phrase().to_owned(),
        };
        [format!("{:>9}", time(part.ns)), what, site_name(part.range.as_ref()), location(part.range.as_ref())]
    });
    let rest = (rest > 0).then(|| [time(rest), "the rest".to_owned(), String::new(), String::new()]);
    rows.chain(rest).collect()
}
