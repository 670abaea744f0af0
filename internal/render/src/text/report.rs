//! The text report in full: the answer, then what to do, then the evidence.

use std::cmp::Reverse;

use nvtx_analysis::index::step_name;
use nvtx_analysis::tables::columns::Shown;
use nvtx_analysis::{Steps, sum};

use super::findings::Section;
use super::terminal::{DIM, PLAIN, Terminal, YELLOW};
use super::{causes, critical_path, findings, gaps, samples, short, tails, views};
use crate::document::Document;
use crate::layout::Layout;
use crate::tables;
use crate::words::units::{count, counted, percent, time};
use crate::words::{self, device_name};

/// The report as text.
pub fn report(document: &Document, layout: &Layout) -> String {
    if !layout.full {
        return short::write(document, layout);
    }
    let out = &mut Terminal::for_report(layout, document);
    let (devices, shown) = (document.devices(), shown_devices(document, layout));
    unprofiled_step(out, document);
    memory(out, document);
    ranks(out, document);
    if devices.is_empty() {
        no_gpu_work(out, document);
    }
    for &index in &shown {
        headline(out, document, index, &device_name(devices, index));
        if let Some(found) = document.steps().filter(|_| index == shown[0]) {
            steps(out, found, true);
        }
        causes::write(out, document, index);
    }
    hidden_devices(out, devices.len() - shown.len());
    samples::write(out, document);
    if !devices.is_empty() {
        findings(out, document);
    }
    let path_rows = layout.rows.div_ceil(2);
    critical_path::write(
        out,
        "Critical path of a step, with no profiler",
        document.critical_path(),
        path_rows,
    );
    for index in shown {
        gaps::write(out, document, index);
    }
    tails::write_all(out, document);
    for (_, view) in document.listed_views().iter().filter(|(_, view)| view.shown != Shown::InHtml) {
        views::write(out, view);
    }
    if let Some(note) = document.folding_note() {
        out.blank();
        out.paragraph("", &note, DIM);
    }
    warnings(out, document.warnings());
    out.take()
}

/// The indices of all of a few devices. Of many, or of a job's, the straggler's or else those that waited longest.
fn shown_devices(document: &Document, layout: &Layout) -> Vec<usize> {
    let devices = document.devices();
    let mut shown: Vec<_> = (0..devices.len()).collect();
    let most = layout.rows.div_ceil(if document.ranks().is_empty() { 3 } else { 12 }).max(1);
    if shown.len() > most {
        shown.sort_by_key(|&index| {
            Reverse((is_straggler(document, devices[index].rank), devices[index].idle_ns))
        });
        shown.truncate(most);
    }
    shown
}

pub(super) fn hidden_devices(out: &mut Terminal, count: usize) {
    if count > 0 {
        out.blank();
        out.paragraph("", &format!("{} not shown.", counted(count as u64, "more GPU")), DIM);
    }
}

pub(super) fn is_straggler(document: &Document, rank: Option<u32>) -> bool {
    document.straggler().is_some_and(|straggler| Some(straggler.rank) == rank)
}

pub(super) fn unprofiled_step(out: &mut Terminal, document: &Document) {
    if let Some(line) = words::step::unprofiled_step(document.analysis().summary()) {
        out.heading(&line);
    }
    for sentence in document.about_the_step() {
        out.paragraph("", &sentence, PLAIN);
    }
}

pub(super) fn no_gpu_work(out: &mut Terminal, document: &Document) {
    let recorded = if document.analysis().summary().is_advice_withdrawn() { " is known" } else { "" };
    out.heading(&format!("No GPU work{recorded}: {}", document.ranges_and_duration()));
    // What repeats in a server is a stage of its requests, whose latency says more than that stage's rhythm.
    let is_server = document.tails().first().is_some_and(|tail| tail.is_async && tail.count >= 100);
    let is_named = |steps: &Steps| steps.range.as_ref().is_some_and(|range| step_name(&range.name).is_some());
    if let Some(found) = document.steps().filter(|found| out.layout.full || !is_server || is_named(found)) {
        steps(out, found, false);
    }
}

pub(super) fn memory(out: &mut Terminal, document: &Document) {
    if let Some(sentence) = words::memory::level(&document.tables().memory) {
        out.paragraph("", &sentence, PLAIN);
    }
}

pub(super) fn ranks(out: &mut Terminal, document: &Document) {
    let mut ranks: Vec<_> = document.ranks().iter().collect();
    if ranks.len() < 2 {
        return;
    }
    out.heading(&words::verdict_on_ranks(ranks.len(), document.straggler()));
    if ranks.len() > out.layout.rows {
        ranks.sort_by_key(|rank| Reverse((is_straggler(document, Some(rank.rank)), rank.own_ns)));
    }
    views::write(out, &tables::ranks::view(ranks));
}

pub(super) fn headline(out: &mut Terminal, document: &Document, index: usize, name: &str) {
    let device = &document.devices()[index];
    out.heading(&format!(
        "{name}: busy {}, idle {} ({}) in {}{}",
        time(device.busy_ns),
        time(device.idle_ns),
        percent(device.idle_ns, sum([device.busy_ns, device.idle_ns])),
        counted(device.gap_count, "gap"),
        document.as_recorded(),
    ));
    if let Some(parts) = document.busy_parts(index) {
        out.paragraph("", &parts, PLAIN);
    }
}

fn steps(out: &mut Terminal, steps: &Steps, has_gpu: bool) {
    let of = steps.range.as_ref().map(|range| format!(" of {range}")).unwrap_or_default();
    let (median, spread) = (time(steps.median_ns), time(steps.spread_ns));
    let mut line =
        format!("{}{of}: median {median}, spread {spread}", counted(steps.all.len() as u64, "step"));
    if has_gpu {
        line += &format!(" (GPU busy {}, idle {})", time(steps.busy_ns), time(steps.idle_ns));
    }
    out.paragraph("", &line, PLAIN);

    let mut unusual = Vec::new();
    if steps.warm_up > 0 {
        let ns = sum(steps.all[..steps.warm_up].iter().map(|step| step.ns));
        unusual.push(format!("Warm-up: {}, {}.", counted(steps.warm_up as u64, "step"), time(ns)));
    }
    let mut outliers: Vec<_> = (1..).zip(&steps.all).filter(|(_, step)| step.outlier).collect();
    outliers.sort_by_key(|(_, step)| Reverse(step.ns));
    if !outliers.is_empty() {
        let worst = outliers
            .iter()
            .take(3)
            .map(|(number, step)| format!("step {} ({})", count(*number), time(step.ns)));
        let (worst, end) =
            (worst.collect::<Vec<_>>().join(", "), if outliers.len() > 3 { ", …" } else { "." });
        unusual.push(format!("{}: {worst}{end}", counted(outliers.len() as u64, "outlier")));
    }
    if !unusual.is_empty() {
        out.paragraph("", &unusual.join(" "), PLAIN);
    }
}

fn findings(out: &mut Terminal, document: &Document) {
    let (all, most) = (document.findings(), out.layout.rows.div_ceil(4));
    let first = |recurring: bool| all.iter().filter(move |found| found.recurring == recurring).take(most);
    let mut shown: Vec<_> = first(true).chain(first(false)).collect();
    words::show_growth(&mut shown, all);
    let (others, ncu) = (all.len() - shown.len(), document.ncu_suggestion());
    findings::write(out, document, Section { shown: &shown, others, outside: &[], ncu: ncu.as_ref() });
}

pub(super) fn warnings(out: &mut Terminal, warnings: &[String]) {
    if !warnings.is_empty() {
        out.heading("Warnings");
    }
    for warning in warnings {
        out.paragraph("  ! ", warning, YELLOW);
    }
}
