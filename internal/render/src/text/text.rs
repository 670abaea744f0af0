//! The text report: the answer, then what to do, then the evidence.

use std::fmt;

use super::page::{Ink, LOCATION, Page, name, number, text};
use super::units::{count, counted, percent, time};
use super::{Layout, details, gaps, samples};
use crate::analysis::{add, sum};
use crate::{CauseTotal, Device, Finding, Report, Site, Steps};

impl Report {
    /// The report as text. `Display` gives the same with the default [`Layout`].
    pub fn to_text(&self, layout: &Layout) -> String {
        let page = &mut Page::new(layout);
        let devices = shown_devices(self, layout);
        ranks(page, self);
        if self.devices().is_empty() {
            let ranges = counted(sum(self.ranges().iter().map(|range| range.count)), "range");
            page.heading(&format!("No GPU work: {ranges} in {}", time(self.duration_ns())));
            self.steps().inspect(|found| steps(page, found, false));
        }
        for (place, &(_, device)) in devices.iter().enumerate() {
            headline(page, self, device);
            self.steps().filter(|_| place == 0).inspect(|found| steps(page, found, true));
            causes(page, device);
        }
        if devices.len() < self.devices().len() {
            page.blank();
            let others = counted((self.devices().len() - devices.len()) as u64, "more GPU");
            page.paragraph("", &format!("{others} not shown."), Ink::Dim);
        }
        samples::write(page, self);
        findings(page, self);
        for (index, device) in devices {
            gaps::write(page, self, index, device);
        }
        details::write(page, self);
        warnings(page, self.warnings());
        page.take()
    }
}

/// Fits 100 columns, or as many as a width such as `{:80}` gives.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_text(&Layout::of(f)).trim_end())
    }
}

/// All of a few devices. Of many, or of a job's, the straggler's or else those that waited longest.
fn shown_devices<'a>(report: &'a Report, layout: &Layout) -> Vec<(usize, &'a Device)> {
    let mut devices: Vec<_> = report.devices().iter().enumerate().collect();
    let most = layout.rows.div_ceil(if report.ranks().is_empty() { 3 } else { 12 }).max(1);
    if devices.len() > most {
        let straggles = |device: &Device| report.straggler().is_some_and(|it| device.rank == Some(it.rank));
        devices.sort_by_key(|(_, device)| std::cmp::Reverse((straggles(device), device.idle_ns)));
        devices.truncate(most);
    }
    devices
}

fn ranks(page: &mut Page, report: &Report) {
    let mut ranks: Vec<_> = report.ranks().iter().collect();
    if ranks.is_empty() {
        return;
    }
    let straggler = report.straggler();
    match straggler {
        Some(straggler) => page.heading(&straggler.to_string()),
        None => {
            page.heading(&format!("None of the {} holds the others up.", counted(ranks.len() as u64, "rank")))
        }
    }
    if ranks.len() > page.layout.rows {
        ranks.sort_by_key(|rank| {
            std::cmp::Reverse((straggler.is_some_and(|it| it.rank == rank.rank), rank.own_ns))
        });
    }
    let [step, busy, idle] = ["step", "GPU busy", "idle"].map(|title| number(title).optional());
    let columns = [
        name("Ranks"),
        text("host"),
        number("own time"),
        number("waiting"),
        step,
        busy,
        idle,
        text("top cause").optional(),
    ];
    page.section(columns, ranks, |rank| {
        let range = rank.range.as_ref().map(|range| format!(" in {range}")).unwrap_or_default();
        let cause = rank.cause.map(|cause| format!("{}{range}", cause.phrase())).unwrap_or_default();
        let times = [rank.own_ns, rank.waiting_ns, rank.step_ns.unwrap_or(0), rank.busy_ns, rank.idle_ns];
        let [own, waiting, step, busy, idle] = times.map(details::some_time);
        [rank.rank.to_string(), rank.host.clone().unwrap_or_default(), own, waiting, step, busy, idle, cause]
    });
}

pub(super) fn site_name(site: Option<&Site>) -> String {
    site.map(|site| site.name.clone()).unwrap_or_default()
}

pub(super) fn location(site: Option<&Site>) -> String {
    site.and_then(Site::location).unwrap_or_default()
}

pub(super) fn warnings(page: &mut Page, warnings: &[String]) {
    if !warnings.is_empty() {
        page.heading("Warnings");
        warnings.iter().for_each(|warning| page.paragraph("  ! ", warning, Ink::Yellow));
    }
}

pub(crate) fn device_name(report: &Report, device: &Device) -> String {
    let name = device.name.as_deref().unwrap_or("GPU");
    if report.devices().len() == 1 {
        return name.to_owned();
    }
    let hosts_differ = report.devices().iter().any(|other| other.host != device.host);
    let host = device.host.as_ref().filter(|_| hosts_differ).map(|host| format!(" of {host}"));
    let rank = device.rank.map(|rank| format!("rank {rank}, "));
    format!("{name} ({}device {}{})", rank.unwrap_or_default(), device.id, host.unwrap_or_default())
}

fn headline(page: &mut Page, report: &Report, device: &Device) {
    page.heading(&format!(
        "{}: busy {}, idle {} ({}) in {}",
        device_name(report, device),
        time(device.busy_ns),
        time(device.idle_ns),
        percent(device.idle_ns, sum([device.busy_ns, device.idle_ns])),
        counted(device.gap_count, "gap"),
    ));
}

fn steps(page: &mut Page, steps: &Steps, has_gpu: bool) {
    let of = steps.range.as_ref().map(|range| format!(" of {range}")).unwrap_or_default();
    let (median, spread) = (time(steps.median_ns), time(steps.spread_ns));
    let mut line =
        format!("{}{of}: median {median}, spread {spread}", counted(steps.all.len() as u64, "step"));
    if has_gpu {
        line += &format!(" (GPU busy {}, idle {})", time(steps.busy_ns), time(steps.idle_ns));
    }
    page.paragraph("", &line, Ink::Plain);

    let mut apart = Vec::new();
    if steps.warm_up > 0 {
        let ns = sum(steps.all[..steps.warm_up].iter().map(|step| step.ns));
        apart.push(format!("Warm-up: {}, {}.", counted(steps.warm_up as u64, "step"), time(ns)));
    }
    let mut outliers: Vec<_> = (1..).zip(&steps.all).filter(|(_, step)| step.outlier).collect();
    outliers.sort_by_key(|(_, step)| std::cmp::Reverse(step.ns));
    if !outliers.is_empty() {
        let worst = outliers
            .iter()
            .take(3)
            .map(|(number, step)| format!("step {} ({})", count(*number), time(step.ns)));
        let more = if outliers.len() > 3 { ", …" } else { "." };
        apart.push(format!(
            "{}: {}{more}",
            counted(outliers.len() as u64, "outlier"),
            worst.collect::<Vec<_>>().join(", ")
        ));
    }
    if !apart.is_empty() {
        page.paragraph("", &apart.join(" "), Ink::Plain);
    }
}

/// Recurring causes apart from one-off ones, and a row for the rest, so that the rows sum to the idle time.
fn causes(page: &mut Page, device: &Device) {
    let row = |cause: &CauseTotal| {
        let range = cause.range.as_ref();
        let share = percent(cause.ns, device.idle_ns);
        [
            time(cause.ns),
            share,
            cause.frequency.to_string(),
            cause.phrase.clone(),
            site_name(range),
            location(range),
        ]
    };
    let (mut rows, mut shown) = (Vec::new(), 0);
    let (mut recurring, mut one_off): (Vec<_>, Vec<_>) =
        device.ranked_causes().iter().partition(|cause| cause.recurring);
    // Keeps the rows worth showing, and gives the largest that it left out.
    let trim = |half: &mut Vec<&CauseTotal>, least: u64| {
        let wanted = |cause: &&&CauseTotal| cause.ns >= least || page.layout.rows > Layout::new().rows;
        let kept = half.iter().take_while(wanted).take(page.layout.rows).count();
        half.split_off(kept).first().map_or(0, |cause| cause.ns)
    };
    // Recurring causes are measured against each other, so that a long warm-up hides none.
    let least = sum(recurring.iter().map(|cause| cause.ns)) / 50;
    let largest_hidden = trim(&mut recurring, least);
    let largest_hidden = trim(&mut one_off, largest_hidden.max(device.idle_ns / 500)).max(largest_hidden);
    let mut halves = [recurring, one_off];
    halves.sort_by_key(|half| std::cmp::Reverse(half.first().map(|cause| cause.ns)));
    for half in halves.iter().filter(|half| !half.is_empty()) {
        rows.extend((!rows.is_empty()).then(Default::default));
        rows.extend(half.iter().map(|cause| row(cause)));
        add(&mut shown, sum(half.iter().map(|cause| cause.ns)));
    }
    let (rest, others) =
        (device.idle_ns - shown, device.ranked_causes().len() - halves[0].len() - halves[1].len());
    if rest > 0 {
        let are_smaller = halves.iter().flatten().all(|cause| cause.ns >= largest_hidden);
        let what = counted(others as u64, if are_smaller { "smaller cause" } else { "other cause" });
        rows.push([
            time(rest),
            percent(rest, device.idle_ns),
            String::new(),
            what,
            String::new(),
            String::new(),
        ]);
    }
    if !rows.is_empty() {
        page.heading("Why the GPU waited");
        let share = number("").ink(Ink::Dim).optional();
        page.table([number("").ink(Ink::Bold), share, text(""), text(""), name(""), LOCATION], &rows);
    }
}

fn findings(page: &mut Page, report: &Report) {
    if report.devices().is_empty() {
        return;
    }
    page.heading("What to do");
    let mut advised: Vec<&str> = Vec::new();
    let mut shown = 0;
    for recurring in [true, false] {
        let half = report.findings().iter().filter(|found| found.recurring == recurring);
        for found in half.take(page.layout.rows.div_ceil(4)) {
            shown += 1;
            page.paragraph(&format!("{shown:>3}. "), &finding_title(found), Ink::Yellow);
            page.paragraph("     ", &found.evidence, Ink::Plain);
            match advised.iter().position(|advice| *advice == found.advice) {
                Some(same) => page.paragraph("     ", &format!("Same advice as {}.", same + 1), Ink::Green),
                None => page.paragraph("     ", &found.advice, Ink::Green),
            }
            advised.push(&found.advice);
        }
    }
    page.more(report.findings().len() - shown);
    if report.findings().is_empty() {
        page.paragraph("  ", "Nothing: no wait is long enough to be worth fixing.", Ink::Green);
    }
    if let Some(command) = report.ncu_command() {
        page.command("To look inside the top kernel:", &command);
    }
}

fn finding_title(found: &Finding) -> String {
    let mut title = found.kind.title().to_owned();
    if let Some(range) = &found.range {
        title += &format!(" in {range}");
        title += &range.location().map(|location| format!(" ({location})")).unwrap_or_default();
    }
    format!("{title}, {}: save up to {}", found.frequency, time(found.saving_ns))
}
